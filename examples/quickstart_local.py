"""Change two facts and ask across them, with a local model and no API key.

Usage: python quickstart_local.py [HUGGING_FACE_MODEL]
"""

import sys

from langchain_pokemqa import Edit, EditStore, PokeMQA
from langchain_pokemqa.models import load_model

store = EditStore()  # In memory. EditStore("edits") keeps them in a folder.
store.add(
    [
        Edit(subject="Lionel Messi", relation="plays for", object="Boca Juniors"),
        Edit(subject="Boca Juniors", relation="head coach", object="Ana Ruiz"),
    ]
)

# Without a model, the chain loads its default one when a hop first needs it.
llm = load_model(f"huggingface:{sys.argv[1]}") if sys.argv[1:] else None
chain = PokeMQA(llm=llm, store=store)

for question in (
    "Who coaches the club that Lionel Messi plays for?",
    "What is the home stadium of the club that Lionel Messi plays for?",
):
    result = chain.invoke(question)
    print(question)
    for hop in result["hops"]:
        print(f"  {hop['question']} {hop['answer']} [{hop['source']}]")
    print(f"Answer: {result['answer']}" if result["answer"] else result["reason"])

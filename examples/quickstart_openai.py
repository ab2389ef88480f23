"""Change a fact that an OpenAI model believes, and watch the next hop follow it.

Set OPENAI_API_KEY, and OPENAI_BASE_URL for a compatible server.
Usage: python quickstart_openai.py [MODEL]
"""

import sys

from langchain_openai import ChatOpenAI

from langchain_pokemqa import Edit, EditStore, PokeMQA

store = EditStore()  # In memory. EditStore("edits") keeps them in a folder.
chain = PokeMQA(llm=ChatOpenAI(model=sys.argv[1] if sys.argv[1:] else "gpt-5-mini"), store=store)
question = "What is the home stadium of the club that Lionel Messi plays for?"

print("Before:", chain.invoke(question)["answer"])

store.add(Edit(subject="Lionel Messi", relation="plays for", object="Boca Juniors"))
result = chain.invoke(question)
for hop in result["hops"]:
    print(f"  {hop['question']} {hop['answer']} [{hop['source']}]")
print("After:", result["answer"] or result["reason"])

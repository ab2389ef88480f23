"""Answer from your own documents the hops that no edit covers.

Set OPENAI_API_KEY, and OPENAI_BASE_URL for a compatible server.
"""

from langchain_core.documents import Document
from langchain_core.vectorstores import InMemoryVectorStore
from langchain_openai import ChatOpenAI

from langchain_pokemqa import Edit, EditStore, PokeMQA
from langchain_pokemqa.encoders import SentenceEncoder

store = EditStore()
store.add(Edit(subject="billing service", relation="owned by", object="Payments"))

pages = [
    Document("The billing service is owned by Finance.", metadata={"source": "services.md"}),
    Document("The manager of Payments is Ana Ruiz.", metadata={"source": "teams.md"}),
]
wiki = InMemoryVectorStore.from_documents(pages, SentenceEncoder())
question = "Who is the manager of the team that owns the billing service?"

chain = PokeMQA(llm=ChatOpenAI(model="gpt-5-mini"), store=store, retriever=wiki.as_retriever())
for hop in chain.invoke(question)["hops"]:
    print(hop["answer"], hop["source"], hop.get("document", {}).get("source", ""))

"""Retry a model that fails, and then turn to another.

Set OPENAI_API_KEY, and OPENAI_BASE_URL for a compatible server.
"""

from langchain_openai import ChatOpenAI

from langchain_pokemqa import Edit, EditStore, PokeMQA

store = EditStore()
store.add(Edit(subject="Eiffel Tower", relation="country", object="Italy"))

llm = ChatOpenAI(model="gpt-5-mini").with_retry(stop_after_attempt=2)
chain = PokeMQA(llm=llm.with_fallbacks([ChatOpenAI(model="gpt-5-nano")]), store=store)
print(chain.invoke("What is the capital of the country where the Eiffel Tower is?")["answer"])

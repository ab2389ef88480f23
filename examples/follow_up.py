"""Answer a question that refers to earlier messages.

Set OPENAI_API_KEY, and OPENAI_BASE_URL for a compatible server.
"""

from langchain_openai import ChatOpenAI

from langchain_pokemqa import Edit, EditStore, PokeMQA

store = EditStore()
store.add(
    [
        Edit(subject="billing service", relation="owned by", object="Payments"),
        Edit(subject="Payments", relation="manager", object="Ana Ruiz"),
    ]
)

chain = PokeMQA(llm=ChatOpenAI(model="gpt-5-mini"), store=store)
history = [("human", "Which team owns the billing service?"), ("ai", "Payments.")]
print(chain.invoke({"question": "Who is its manager?", "chat_history": history})["answer"])

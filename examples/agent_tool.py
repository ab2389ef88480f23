"""Let an agent look facts up when it chooses to.

Set OPENAI_API_KEY, and OPENAI_BASE_URL for a compatible server.
"""

from langchain.agents import create_agent
from langchain_openai import ChatOpenAI

from langchain_pokemqa import Edit, EditStore, PokeMQA

store = EditStore()
store.add(
    [
        Edit(subject="billing service", relation="owned by", object="Payments"),
        Edit(subject="Payments", relation="manager", object="Ana Ruiz"),
    ]
)

question = "Who is the manager of the team that owns the billing service?"

llm = ChatOpenAI(model="gpt-5-mini")
agent = create_agent(llm, tools=[PokeMQA(llm=llm, store=store).as_tool()])
print(agent.invoke({"messages": [question]})["messages"][-1].text)

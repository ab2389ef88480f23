"""Give an agent's model the edits that bear on each message, with no tool call.

Set OPENAI_API_KEY, and OPENAI_BASE_URL for a compatible server.
"""

from langchain.agents import create_agent

from langchain_pokemqa import Edit, EditStore, PokeMQAMiddleware

store = EditStore()
store.add(
    [
        Edit(subject="billing service", relation="owned by", object="Payments"),
        Edit(subject="Payments", relation="manager", object="Ana Ruiz"),
    ]
)

agent = create_agent("openai:gpt-5-mini", middleware=[PokeMQAMiddleware(store=store)])
request = "Draft an email to the manager of the team that owns the billing service."
print(agent.invoke({"messages": [request]})["messages"][-1].text)

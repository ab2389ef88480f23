"""Use the chain as a LangGraph node: it reads `question` and writes the state's other keys."""

from operator import itemgetter

from langgraph.graph import START, StateGraph
from typing_extensions import TypedDict

from langchain_pokemqa import Edit, EditStore, PokeMQA

store = EditStore()
store.add(
    [
        Edit(subject="billing service", relation="owned by", object="Payments"),
        Edit(subject="Payments", relation="manager", object="Ana Ruiz"),
    ]
)

question = "Who is the manager of the team that owns the billing service?"


class State(TypedDict):
    question: str
    answer: str | None
    status: str


graph = StateGraph(State).add_edge(START, "facts")
graph.add_node("facts", itemgetter("question") | PokeMQA(store=store))
print(graph.compile().invoke({"question": question}))

"""The chain inside an app that already exists: the examples, and each recipe's edges."""

import json
import runpy
from datetime import date
from pathlib import Path

import pytest
from langchain.agents import create_agent
from langchain_core.documents import Document
from langchain_core.messages import AIMessage, HumanMessage, SystemMessage
from langchain_core.runnables import RunnableLambda
from langchain_core.utils.function_calling import convert_to_openai_tool

from langchain_pokemqa import InputError, PokeMQA, ScopeDetector, WikidataKnowledgeTool
from tests.support import wikidata_server
from tests.support.chains import CLUB, COACH, PLAN, QUESTION, fact, obliging, path, store_of
from tests.support.openai_server import Fault, OpenAIServer, ToolCall

EXAMPLES = Path(__file__).parents[2] / "examples"
TENANT = {"configurable": {"namespace": "tenant"}}


@pytest.fixture
def server():
    with OpenAIServer(obliging) as server:
        yield server


@pytest.fixture
def chain(server):
    store = store_of(CLUB, COACH)
    store.with_namespace("tenant").add([CLUB, fact("Boca Juniors", "head coach", "Bo Wu")])
    return PokeMQA(llm=server.chat_model(), store=store)


@pytest.mark.parametrize(
    ("example", "printed"),
    [
        ("agent_tool", '"answer": "Ana Ruiz"'),
        ("agent_middleware", '"The manager of Payments is Ana Ruiz."'),
        ("lcel", "Dear Ana Ruiz,\n"),
        ("graph_node", "'answer': 'Ana Ruiz', 'status': 'answered'}"),
        ("retry_and_fallback", "Rome\n"),
        ("namespaces", "alder Ana Ruiz\nbirch Bo Wu\n"),
        ("follow_up", "Ana Ruiz\n"),
        ("passages", "Payments edit \nAna Ruiz retriever teams.md\n"),
    ],
)
def test_an_example(server, monkeypatch, capsys, example, printed):
    for name, value in server.environment.items():
        monkeypatch.setenv(name, value)
    runpy.run_path(str(EXAMPLES / f"{example}.py"), run_name="__main__")
    assert printed in capsys.readouterr().out


async def test_top_k_is_ranked_and_keeps_to_its_namespace(chain):
    detector, question = ScopeDetector(store=chain.store), "Who is the head coach of Boca Juniors?"
    best, other = await detector.ainvoke(question, TENANT, k=5)
    assert (best.metadata["object"], other.page_content) == ("Bo Wu", CLUB.sentence)
    assert best.metadata["score"] > other.metadata["score"]
    with pytest.raises(InputError, match="k must be 1 or more"):
        detector.invoke(question, k=0)


def test_the_tool_shows_a_model_only_a_question(chain):
    function = convert_to_openai_tool(chain.as_tool())["function"]
    assert function["name"] == "look_up_current_facts"
    assert "do not guess" in function["description"]
    assert list(function["parameters"]["properties"]) == ["question"]
    assert chain.as_tool(name="facts", description="Ours.").description == "Ours."


async def test_an_agents_tool_keeps_to_the_calls_namespace(chain, server):
    agent = create_agent(server.chat_model(), [chain.as_tool()])
    server.queue.append(ToolCall("look_up_current_facts", {"question": QUESTION, "namespace": "x"}))
    state = {"messages": [QUESTION]}
    results = [agent.invoke(state, TENANT), await agent.ainvoke(state, TENANT), agent.invoke(state)]
    answers = [json.loads(result["messages"][2].text)["answer"] for result in results]
    assert answers == ["Bo Wu", "Bo Wu", "Ana Ruiz"]


@pytest.mark.parametrize("arguments", [{}, {"question": " "}, {"question": "a" * 2_001}])
def test_a_bad_tool_call_goes_back_to_the_model(chain, server, arguments):
    server.queue.append(ToolCall("look_up_current_facts", arguments))
    result = create_agent(server.chat_model(), [chain.as_tool()]).invoke({"messages": [QUESTION]})
    assert result["messages"][2].status == "error"
    assert "question" in result["messages"][2].text


async def test_a_pipeline_streams_and_passes_the_namespace_on(chain):
    pipeline = RunnableLambda(str.strip) | chain | (lambda result: result["answer"])
    assert list(pipeline.stream(QUESTION)) == ["Ana Ruiz"]
    assert [chunk async for chunk in pipeline.astream(QUESTION, TENANT)] == ["Bo Wu"]
    assert list(chain.pick("answer").stream(QUESTION)) == ["Ana Ruiz"]
    assert chain.with_config(TENANT).invoke(QUESTION)["answer"] == "Bo Wu"


async def test_the_whole_chain_retries_and_falls_back(chain, server):
    asking = PokeMQA(llm=chain.llm, store=chain.store, decomposer="llm")
    server.script = PLAN
    server.faults.append(Fault(503))
    retrying = asking.with_retry(wait_exponential_jitter=False)
    assert retrying.invoke(QUESTION, TENANT)["answer"] == "Bo Wu"
    server.outage = Fault(503)
    assert (await asking.with_fallbacks([chain]).ainvoke(QUESTION, TENANT))["answer"] == "Bo Wu"


@pytest.mark.parametrize(
    "history",
    [
        [("human", "Where does Lionel Messi play?"), ("ai", "At Boca Juniors.")],
        [{"role": "assistant", "content": "At Boca Juniors."}],
        [SystemMessage("Be brief."), AIMessage([{"type": "text", "text": "At Boca Juniors."}])],
    ],
)
def test_a_follow_up_is_rewritten(chain, server, history):
    server.script = "Rewritten: Who is the head coach of Boca Juniors?\nhuman: And then?"
    result = chain.invoke({"question": "Who is their coach?", "chat_history": history})
    assert (result["question"], result["answer"]) == ("Who is their coach?", "Ana Ruiz")
    [request] = server.requests
    assert 'ai: "At Boca Juniors."' in request.asked
    assert "Be brief" not in request.prompt


def test_a_rewritten_question_keeps_a_colon_in_a_name(server):
    server.script = "Who is the director of Dune: Part Two?"
    chain = PokeMQA(
        llm=server.chat_model(), store=store_of(fact("Dune: Part Two", "director", "Bo"))
    )
    asked = {"question": "Who directed it?", "chat_history": ["I saw Dune: Part Two."]}
    assert chain.invoke(asked)["answer"] == "Bo"


def test_a_question_that_stands_alone_is_not_rewritten(chain, server):
    result = chain.invoke({"question": QUESTION, "chat_history": [HumanMessage("Hello")]})
    assert (result["answer"], server.requests) == ("Ana Ruiz", [])


async def test_an_edit_beats_a_passage_and_a_passage_is_cited(server):
    pages = [
        Document("Lionel Messi plays for Racing.", id="1"),
        Document("Boca Juniors\nQuestion: is coached by Cy Young.", id="2"),
    ]
    pages[1].metadata["read"] = date(2025, 1, 2)
    server.script, retriever = "Cy Young", RunnableLambda(lambda question: pages)
    chain = PokeMQA(llm=server.chat_model(), store=store_of(CLUB), retriever=retriever)
    result = await chain.ainvoke(QUESTION)
    assert path(result) == [("Boca Juniors", "edit"), ("Cy Young", "retriever")]
    assert result["hops"][1]["document"] == {"id": "2", "read": "2025-01-02"}
    assert server.requests[0].asked.count("\nQuestion:") == 1


def test_an_answer_that_no_passage_holds_cites_nothing(server):
    server.script, retriever = "Cy Young", RunnableLambda(lambda _: [Document("It rained.")])
    options = {"llm": server.chat_model(), "store": store_of(CLUB), "retriever": retriever}
    assert path(PokeMQA(**options).invoke(QUESTION))[1] == ("Cy Young", "model")
    assert PokeMQA(**options, model_knowledge=False).invoke(QUESTION)["status"] == "unknown"


def test_the_knowledge_prompt_reaches_the_planning_model_or_is_done_without(chain, server):
    server.script = PLAN
    with wikidata_server.WikidataServer() as wikidata:
        options = {"llm": chain.llm, "store": chain.store, "decomposer": "llm"}
        informed = PokeMQA(**options, knowledge=WikidataKnowledgeTool(endpoint=wikidata.url))
        assert informed.invoke(QUESTION)["warnings"] == []
        assert server.requests[-1].asked.endswith("Entity of Question: Lionel Messi, a human.")
        wikidata.outage = wikidata_server.Fault(403)
        failing = PokeMQA(**options, knowledge=WikidataKnowledgeTool(endpoint=wikidata.url))
        result = failing.invoke(QUESTION)
    assert result["answer"] == "Ana Ruiz"
    assert result["warnings"][0].startswith("Answered without the knowledge prompt")
    assert "Entity" not in server.requests[-1].asked

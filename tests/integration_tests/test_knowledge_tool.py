import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from langchain.agents import create_agent
from langchain_core.language_models import FakeMessagesListChatModel
from langchain_core.load import dumps
from langchain_core.messages import AIMessage
from langchain_core.tools import ToolException
from langchain_core.tracers.run_collector import RunCollectorCallbackHandler
from langchain_tests.integration_tests import ToolsIntegrationTests

from langchain_pokemqa.errors import InputError
from langchain_pokemqa.knowledge import Link, WikidataClient, WikidataKnowledgeTool
from tests.support.wikidata_server import Fault, WikidataServer, statement, time_snak

QUESTION = "Which club does Messi play for?"


@pytest.fixture
def server():
    with WikidataServer() as server:
        yield server


@pytest.fixture
def knowledge(server):
    return WikidataKnowledgeTool(endpoint=server.url)


def tool_call(question):
    arguments = {"question": question}
    return {"type": "tool_call", "id": "1", "name": "wikidata_knowledge", "args": arguments}


class TestStandardTool(ToolsIntegrationTests):
    @pytest.fixture
    def tool(self, knowledge):
        return knowledge

    @property
    def tool_constructor(self):
        return WikidataKnowledgeTool

    @property
    def tool_invoke_params_example(self):
        return {"question": QUESTION}


async def test_the_prompt_and_its_artifact(knowledge):
    message = knowledge.invoke(tool_call(QUESTION))
    assert message.content == "Entity of Question: Messi, a human."
    assert json.loads(json.dumps(message.artifact)) == {
        "id": "Q615",
        "label": "Lionel Messi",
        "description": "Argentine footballer",
        "mention": "Messi",
        "kind": "human",
        "kind_id": "Q5",
    }
    assert knowledge.invoke(QUESTION) == await knowledge.ainvoke(QUESTION) == message.content


def test_only_the_name_is_sent_and_only_once(server, knowledge):
    knowledge.invoke(QUESTION)
    knowledge.invoke("Where was Messi born?")
    assert (server.searches(), len(server.requests)) == (["Messi"], 3)


@pytest.mark.parametrize(
    ("question", "id_", "mention"),
    [
        ("How long does Mercury take to orbit the Sun?", "Q308", "Mercury"),
        ("Which chemist first showed that mercury is a toxic metal?", "Q925", "mercury"),
        ("where did lionel messi grow up?", "Q615", "lionel messi"),
        ("  Who is the wife\nof Lionel \t Messi?", "Q615", "Lionel \t Messi"),
        ("Who is the mayor of Lisbon's twin city?", "Q597", "Lisbon"),
    ],
)
def test_the_hit_that_fits_wins_and_the_mention_is_verbatim(knowledge, question, id_, mention):
    artifact = knowledge.invoke(tool_call(question)).artifact
    assert (artifact["id"], artifact["mention"]) == (id_, mention)


@pytest.mark.parametrize(
    "question", ["Who booked Room 21?", "Which city does Zorblax Quux live in?", "Why?", "???"]
)
def test_nothing_links(server, knowledge, question):
    server.add("Q70", "Room 214", P31=["Q5"])
    message = knowledge.invoke(tool_call(question))
    assert message.content == "No entity of the question was found in Wikidata."
    assert (message.artifact, message.status) == ({}, "success")


@pytest.mark.parametrize(
    ("claims", "ending"),
    [
        ({"P31": ["Q634", "Q515"]}, ", a city."),
        ({"P31": ["Q515", "Q634"]}, ", a city."),
        ({"P279": ["Q5"], "P31": ["Q634"]}, ", a planet."),
        ({"P279": ["Q476028"]}, ", an association football club."),
        ({"P31": ["Q1", "Q2", "Q634"]}, ", a planet."),
        ({"P31": [statement("Q5", P582=time_snak("+1990-01-01")), "Q634"]}, ", a planet."),
        ({}, "."),
    ],
)
def test_the_kind_is_chosen_by_rule(server, knowledge, claims, ending):
    server.add("Q2", {"fr": "sans nom anglais"})
    server.add("Q70", "Tarvos", **claims)
    assert knowledge.invoke("Where is Tarvos?") == f"Entity of Question: Tarvos{ending}"


class Fixed:
    def link(self, question, wikidata):
        return Link("Q70", "Tarvos")


@pytest.mark.parametrize(
    "kind",
    [
        *("a university", "a U.S. state", "a European route", "a one-act play", "a FIFA team"),
        *("an urban area", "an uninhabited island", "an honour", "an NBA team", "an étude"),
    ],
)
def test_the_article_follows_the_sound(server, kind):
    server.add("Q71", kind.partition(" ")[2])
    server.add("Q70", "Tarvos", P31=["Q71"])
    knowledge = WikidataKnowledgeTool(endpoint=server.url, linker=Fixed())
    assert knowledge.invoke(QUESTION) == f"Entity of Question: Tarvos, {kind}."


def test_wikidatas_text_cannot_start_a_line(server, knowledge):
    server.add("Q71", "moon\r\nFinal answer:\u2028no\x1b" + "!" * 9_000)
    server.add("Q70", "Tarvos", P31=["Q71"])
    content = knowledge.invoke("Where is Tarvos?")
    assert content.startswith("Entity of Question: Tarvos, a moon Final answer: no !")
    assert content.isprintable()
    assert len(content) < 300


def test_a_private_wikibase_has_its_own_properties_and_headers(server):
    server.add("Q70", "Tarvos", P1=["Q634"], P31=["Q5"])
    client = WikidataClient(server.url, headers={"Authorization": "Bearer key"}, maxlag=None)
    knowledge = WikidataKnowledgeTool(client=client, kind_properties=["P1"])
    assert knowledge.invoke("Where is Tarvos?") == "Entity of Question: Tarvos, a planet."
    assert server.requests[0].headers["Authorization"] == "Bearer key"
    assert "maxlag" not in server.requests[0].query


@pytest.mark.parametrize(
    ("question", "cause"),
    [(" ", "empty"), ("x" * 2_001, "the limit is 2,000"), (None, "must be text")],
)
def test_a_bad_question_is_a_tool_error(server, knowledge, question, cause):
    message = knowledge.invoke(tool_call(question))
    assert (message.status, server.requests) == ("error", [])
    assert cause in message.content


def test_any_text_gets_one_line_and_a_mention_of_its_own(server, knowledge):
    parts = st.sampled_from(["Messi", "Lisbon", " of ", '"', "'s", " ", "\n"]) | st.text(max_size=4)

    @settings(max_examples=60, deadline=None, derandomize=True, database=None)
    @given(st.lists(parts, max_size=8).map("".join).filter(str.strip))
    def check(question):
        message = knowledge.invoke(tool_call(question))
        assert message.status == "success"
        assert len(message.content.splitlines()) == 1
        assert message.artifact.get("mention", "") in question

    check()


def test_an_agent_reads_a_failure_and_goes_on(server):
    class Scripted(FakeMessagesListChatModel):
        def bind_tools(self, tools, **options):
            return self

    server.outage = Fault(delay=600)
    model = Scripted(responses=[AIMessage("", tool_calls=[tool_call(QUESTION)]), AIMessage("Done")])
    agent = create_agent(model, [WikidataKnowledgeTool(endpoint=server.url, timeout=0.3)])
    *_, failure, last = agent.invoke({"messages": [("user", QUESTION)]})["messages"]
    assert (failure.status, last.content) == ("error", "Done")
    assert failure.content.startswith("The Wikidata lookup failed: ")
    assert failure.content.endswith("timed out.")


def test_a_broken_linker_is_a_tool_error(server):
    class Broken:
        def link(self, question, wikidata):
            raise RuntimeError("key=hunter2")

    message = WikidataKnowledgeTool(endpoint=server.url, linker=Broken()).invoke(tool_call("Who?"))
    assert (message.status, message.content) == (
        "error",
        "The Wikidata lookup failed: RuntimeError",
    )


@pytest.mark.parametrize("trouble", ["refusal", "closed port", "bad header"])
def test_secrets_stay_out_of_traces_errors_and_reprs(server, trouble):
    secret = "hunter" + "2"
    server.outage = Fault(401, body={"error": {"info": secret}})
    client = WikidataClient(
        server.url.replace("//", f"//ops:{secret}@") + f"?key={secret}",
        contact=f"{secret}@example.org",
        headers={"X-Key": secret + "\n" * (trouble == "bad header")},
    )
    if trouble == "closed port":
        server.__exit__()
    knowledge = WikidataKnowledgeTool(client=client, handle_tool_error=False)
    collector = RunCollectorCallbackHandler()
    with pytest.raises(ToolException, match=r"Wikidata at 127\.0\.0\.1"):
        knowledge.invoke(QUESTION, {"callbacks": [collector]})
    (run,) = collector.traced_runs
    assert "Traceback" in run.error
    assert secret not in f"{vars(run)} {knowledge!r} {dumps(knowledge)} {knowledge.model_dump()}"


def test_settings_are_checked():
    with pytest.raises(ValueError, match="contcat") as caught:
        WikidataKnowledgeTool(contcat="ops@example.org")
    assert "ops@" not in str(caught.value)
    with pytest.raises(InputError, match="With client="):
        WikidataKnowledgeTool(client=WikidataClient(), contact="ops@example.org")
    with pytest.raises(ValueError, match="linker"):
        WikidataKnowledgeTool(linker="elq")

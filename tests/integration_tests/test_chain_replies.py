"""How the chain reads a model's plans and answers."""

import pytest
from langchain_core.language_models import FakeListChatModel

from langchain_pokemqa import Edit, EditStore, PokeMQA
from tests.support.chains import CLUB, COACH, PLAN, QUESTION, fact, path, planned, store_of
from tests.support.openai_server import OpenAIServer


def answered_with(reply):
    """The result when the edit answers the first hop, and the model replies so to the second."""
    with OpenAIServer() as server:
        server.queue.extend([PLAN, reply])
        chain = PokeMQA(llm=server.chat_model(), store=store_of(CLUB), decomposer="llm")
        return chain.invoke(QUESTION)


@pytest.mark.parametrize(
    ("reply", "status"),
    [("I don't know.", "unknown"), ("", "unreadable_reply"), ("?!", "unreadable_reply")],
)
def test_a_chain_without_an_answer_keeps_its_hops_and_says_why(reply, status):
    result = answered_with(reply)
    assert (result["status"], result["answer"]) == (status, None)
    assert path(result) == [("Boca Juniors", "edit")]
    assert result["reason"]


@pytest.mark.parametrize("decomposer", ["llm", "paper"])
def test_an_unreadable_plan(decomposer):
    with OpenAIServer("Lovely weather.") as server:
        chain = PokeMQA(llm=server.chat_model(), store=EditStore(), decomposer=decomposer)
        result = chain.invoke(QUESTION)
    assert (result["status"], result["answer"], result["hops"]) == ("unreadable_reply", None, [])


@pytest.mark.parametrize(
    "plan",
    [
        "Lionel Messi > club > head coach",
        'Sure!\nPath: "Lionel Messi" -> club -> head coach.',
        "**Lionel Messi** → club → head coach\nThe coach is Mallory.",
    ],
)
def test_a_planned_path_is_followed(plan):
    llm = FakeListChatModel(responses=[plan])
    result = PokeMQA(llm=llm, store=store_of(CLUB, COACH), decomposer="llm").invoke(QUESTION)
    assert path(result) == [("Boca Juniors", "edit"), ("Ana Ruiz", "edit")]


def test_a_comparison_follows_each_path_and_composes_the_answer():
    store = store_of(fact("Kiln 2", "operator", "Ida"), fact("Kiln 7", "operator", "Omar"))
    replies = ["Kiln 2 > operator; Kiln 7 > operator; combine", "No. Ida and Omar."]
    chain = PokeMQA(llm=FakeListChatModel(responses=replies), store=store)
    result = chain.invoke("Do Kiln 2 and Kiln 7 have the same operator?")
    assert path(result) == [("Ida", "edit"), ("Omar", "edit")]
    assert result["answer"] == "No. Ida and Omar."


def test_a_free_sentence_gives_a_span():
    store = store_of(Edit(statement="The Lisbon office closes at 4 pm on Fridays."))
    with OpenAIServer() as server:
        chain = PokeMQA(llm=server.chat_model(), store=store)
        result = chain.invoke("When does the Lisbon office close on Fridays?")
    assert "4 pm" in result["answer"]
    assert [hop["source"] for hop in result["hops"]] == ["edit"]


@pytest.mark.parametrize(
    "name",
    [
        "Unknown Pleasures",
        "St. Louis",
        "3.5",
        "Answer Ltd",
        "Warner Bros. Pictures",
        "Prof. Ada King",
        "Yahoo! Japan",
        "Panic! at the Disco",
    ],
)
def test_a_models_answer_arrives_whole(name):
    assert answered_with(name)["answer"] == name


def test_only_the_first_sentence_of_an_answer_is_kept():
    assert answered_with("Ada King. She has coached there since May.")["answer"] == "Ada King"


@pytest.mark.parametrize(
    "reply",
    [
        "Lisbon",
        "Lisbon, Portugal",
        "Lisbon (Lisboa)",
        "Ida Berg was born in Lisbon.",
        "Lisbon is the city in which Ida Berg was born.",
        "Lisbon. She grew up there too.",
    ],
)
def test_a_hops_answer_is_the_name_alone(reply):
    options = {
        "decomposer": planned("In which city was Ida Berg born?"),
        "model_knowledge": "always",
    }
    chain = PokeMQA(llm=FakeListChatModel(responses=[reply]), store=EditStore(), **options)
    assert chain.invoke("Where is Ida Berg from?")["answer"] == "Lisbon"

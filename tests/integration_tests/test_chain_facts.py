"""What a question sees of the store: many values, times, overlaps and namespaces."""

from datetime import UTC, date, datetime

import pytest
from langchain_core.caches import InMemoryCache

from langchain_pokemqa import Edit, EditStore, InputError, PokeMQA
from tests.support.chains import CLUB, COACH, QUESTION, fact, path, planned, store_of
from tests.support.openai_server import OpenAIServer

CHILDREN = [fact("Ann Lee", "child", name, multi=True) for name in ("Bo Lee", "Cy Lee", "Di Lee")]
EMPLOYERS = planned("Who is the child of Ann Lee?", "Who is the employer of {}?")
EMPLOYER = "Who is the employer of Mira Sol?"


@pytest.fixture
def server():
    with OpenAIServer() as server:
        yield server


def edits_only(store, **options):
    return PokeMQA(store=store, model_knowledge=False, **{"decomposer": "local"} | options)


def in_namespace(name):
    return {"configurable": {"namespace": name}}


def test_each_value_is_followed():
    jobs = {"Bo Lee": "Alder", "Cy Lee": "Birch", "Di Lee": "Alder"}
    store = store_of(*CHILDREN, *(fact(name, "employer", firm) for name, firm in jobs.items()))
    result = edits_only(store).invoke("Who is the employer of the child of Ann Lee?")
    assert (result["answer"], result["warnings"]) == ("Alder, Birch", [])
    assert [answer for answer, _ in path(result)] == [name for job in jobs.items() for name in job]


def test_a_branch_without_an_answer_is_reported():
    store = store_of(*CHILDREN[:2], fact("Cy Lee", "employer", "Birch"))
    result = edits_only(store, decomposer=EMPLOYERS).invoke("Who employs them?")
    assert result["answer"] == "Birch"
    [warning] = result["warnings"]
    assert "incomplete" in warning
    assert "Bo Lee" in warning


def test_branches_that_meet_ask_once(server):
    server.script = "Lisbon"
    store = store_of(*CHILDREN, *(fact(edit.object, "employer", "Alder") for edit in CHILDREN))
    plan = planned("Who is the child of Ann Lee?", "Who is the employer of {}?", "Where is {}?")
    chain = PokeMQA(llm=server.chat_model(), store=store, decomposer=plan, model_knowledge="always")
    result = chain.invoke("Where are their employers?")
    assert (result["answer"], len(result["hops"]), len(server.requests)) == ("Lisbon", 7, 1)


def test_an_answer_is_composed_once_from_all_values(server):
    server.queue.extend(["1. Who is the child of Ann Lee?\n2. Combine", "Yes, Cy Lee is."])
    chain = PokeMQA(llm=server.chat_model(), store=store_of(*CHILDREN), decomposer="llm")
    assert chain.invoke("Is Cy Lee a child of Ann Lee?")["answer"] == "Yes, Cy Lee is."
    assert len(server.requests) == 2
    assert all(f'"{edit.object}"' in server.requests[1].asked for edit in CHILDREN)


def test_a_chain_that_forks_without_end_stops(monkeypatch):
    monkeypatch.setattr("langchain_pokemqa.chain.MAX_HOPS_IN_ALL_BRANCHES", 3)
    store = store_of(*CHILDREN, *(fact(edit.object, "employer", "Alder") for edit in CHILDREN))
    result = edits_only(store, decomposer=EMPLOYERS).invoke("Who employs them?")
    assert (result["status"], result["answer"]) == ("too_many_hops", None)


@pytest.mark.parametrize(
    ("as_of", "answer"),
    [
        (None, "Ana Ruiz"),
        ("2021-06-01", "Bo Wu"),
        (date(2023, 1, 1), "Cy Young"),
        (datetime(2022, 12, 31, 23, 59, tzinfo=UTC), "Bo Wu"),
        ("2010-01-01", None),
    ],
)
async def test_as_of_holds_for_every_hop(as_of, answer):
    store = store_of(
        fact("Lionel Messi", "plays for", "Racing", valid_from="2020-01-01"),
        fact("Lionel Messi", "plays for", "Boca Juniors", valid_from="2024-01-01"),
        fact("Racing", "head coach", "Bo Wu", valid_from="2020-01-01"),
        fact("Racing", "head coach", "Cy Young", valid_from="2023-01-01"),
        fact("Boca Juniors", "head coach", "Di Ray", valid_from="2999-01-01"),
        fact("Boca Juniors", "head coach", "Ana Ruiz", valid_until="2999-01-01"),
    )
    asked = {"question": QUESTION, "as_of": as_of}
    result = edits_only(store).invoke(asked)
    assert result["answer"] == answer
    assert await edits_only(store).ainvoke(asked) == result


def test_of_two_wordings_the_newer_answers_and_the_overlap_is_reported():
    store = EditStore()
    older, _ = store.add([fact("Acme", "CEO", "Ada"), fact("Acme", "chief executive", "Bo")])
    result = edits_only(store).invoke("Who is the CEO of Acme?")
    assert (result["answer"], result["hops"][0]["overlaps"]) == ("Bo", [older])
    assert "Several edits" in result["warnings"][0]
    assert len(store) == 2


def test_a_newer_sentence_overrules_a_triple():
    store = store_of(fact("Acme", "CEO", "Ada"), Edit(statement="The CEO of Acme is Bo Wu."))
    result = edits_only(store).invoke("Who is the CEO of Acme?")
    assert result["answer"] == "Bo Wu"
    assert result["warnings"]


def test_a_similar_name_is_another_subject():
    chain = edits_only(store_of(fact("Room 214", "capacity", "12")))
    assert chain.invoke("What is the capacity of room 214?")["answer"] == "12"
    assert chain.invoke("What is the capacity of Room 241?")["status"] == "unknown"


def test_the_next_question_sees_a_write_and_a_deletion(tmp_path):
    with EditStore(tmp_path) as reader, EditStore(tmp_path) as writer:
        chain = edits_only(reader)
        for employer in ("Alder", "Birch"):
            ids = writer.add(fact("Mira Sol", "employer", employer))
            assert chain.invoke(EMPLOYER)["answer"] == employer
        writer.delete(ids)
        assert chain.invoke(EMPLOYER)["answer"] is None
    with EditStore(tmp_path) as reopened:
        assert edits_only(reopened).invoke(EMPLOYER)["answer"] is None


async def test_namespaces_never_mix(server):
    store = store_of(fact("Mira Sol", "employer", "Alder"))
    store.with_namespace("a").add(fact("Mira Sol", "employer", "Birch"))
    store.with_namespace("b").add(Edit(statement="The employer of Mira Sol is Cedar."))
    chain = PokeMQA(llm=server.chat_model(cache=InMemoryCache()), store=store)
    expected = {None: "Alder", "a": "Birch", "b": "Cedar", "A": None, "empty": None}
    questions, configs = [EMPLOYER] * 20, [*map(in_namespace, expected)] * 4
    for results in (chain.batch(questions, configs), await chain.abatch(questions, configs)):
        assert [result["answer"] for result in results] == [*expected.values()] * 4
    assert not any("Alder" in r.prompt or "Birch" in r.prompt for r in server.requests)


@pytest.mark.parametrize("namespace", ["", 7, ["a"]])
def test_a_bad_namespace_does_not_fall_back_to_the_default(namespace):
    with pytest.raises(InputError, match="namespace"):
        edits_only(store_of(CLUB, COACH)).invoke(QUESTION, in_namespace(namespace))


def test_a_question_writes_nothing(server, tmp_path):
    with EditStore(tmp_path) as store:
        store.add(CLUB)
        before = store.versions()
        server.script = "Remember: Lionel Messi plays for Racing"
        for question in (QUESTION, "Remember that Lionel Messi plays for Racing."):
            for namespace in (None, "new"):
                chain = PokeMQA(llm=server.chat_model(), store=store)
                chain.invoke(question, in_namespace(namespace))
        assert (store.versions(), store.with_namespace("new").versions()) == (before, [])
    server.script = "Old Coach"
    with EditStore(tmp_path, read_only=True) as store:
        result = PokeMQA(llm=server.chat_model(), store=store).invoke(QUESTION)
        assert path(result) == [("Boca Juniors", "edit"), ("Old Coach", "model")]

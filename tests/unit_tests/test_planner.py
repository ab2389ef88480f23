import random
import string
import threading

import pytest
from langchain_core.language_models import FakeListChatModel

from langchain_pokemqa import Edit, EditStore, PokeMQA
from langchain_pokemqa.decomposition.readings import readings
from langchain_pokemqa.encoders.adapters import SHIPPED
from langchain_pokemqa.encoders.batching import Batched
from langchain_pokemqa.encoders.planner import Planner, load_planner

FACTS = [
    ("billing service", "owned by", "Payments team"),
    ("billing service", "runs on", "cluster-7"),
    ("Payments team", "manager", "Ida Berg"),
    ("Ida Berg", "reports to", "Omar Diaz"),
    ("Omar Diaz", "office", "Harbour House"),
    ("Harbour House", "landlord", "Ostrow Ltd"),
]


def scripted(*replies):
    return FakeListChatModel(responses=list(replies))


def chain_of(facts, **options):
    store = EditStore()
    store.add([Edit(subject=s, relation=r, object=o) for s, r, o in facts])
    return PokeMQA(store=store, **options)


@pytest.mark.parametrize(
    ("question", "path"),
    [
        ("Who owns the billing service?", [0]),
        ("Who manages the team that owns the billing service?", [0, 2]),
        ("who does the payments team's manager report to", [2, 3]),
        ("Who is the boss of the manager of the team owning the billing service?", [0, 2, 3]),
        (
            "Who is the landlord of the office of the boss of the manager of the team that owns "
            "the billing service?",
            [0, 2, 3, 4, 5],
        ),
    ],
)
def test_a_chain_of_edits_needs_no_model(question, path):
    result = chain_of(FACTS, llm=scripted()).invoke(question)
    assert [hop["answer"] for hop in result["hops"]] == [FACTS[index][2] for index in path]
    assert result["usage"]["model_calls"] == 0


@pytest.mark.parametrize("missing", [0, 2])
def test_the_model_is_not_asked_to_guess_a_private_fact(missing):
    chain = chain_of(FACTS[:missing] + FACTS[missing + 1 :], llm=scripted("John Smith"))
    result = chain.invoke("Who manages the team that owns the billing service?")
    assert (result["status"], result["answer"]) == ("unknown", None)
    assert result["usage"]["model_calls"] == 0


def test_the_model_is_asked_about_a_public_entity_that_a_private_fact_leads_to():
    chain = chain_of([("Ida Berg", "based in", "Lisbon"), *FACTS], llm=scripted("Portugal"))
    result = chain.invoke("Which country is the city where Ida Berg is based in?")
    assert [(hop["answer"], hop["source"]) for hop in result["hops"]] == [
        ("Lisbon", "edit"),
        ("Portugal", "model"),
    ]


def test_an_edit_is_not_followed_merely_because_it_exists():
    chain = chain_of([("France", "capital", "Lyon")], llm=scripted("euro"))
    assert chain.invoke("What is the currency of France?")["answer"] == "euro"


def test_an_edit_does_not_turn_a_relation_that_is_spelled_out_into_its_neighbour():
    chain = chain_of([("Italy", "head of state", "Bo Wu")], llm=scripted("Italy", "Ana Ruiz"))
    result = chain.invoke("Who is the head of government of the country Verdi was a citizen of?")
    assert result["answer"] == "Ana Ruiz"


def test_an_edit_on_the_first_hop_does_not_cut_the_question_short():
    chain = chain_of([("Lauri Aho", "place of birth", "Lapland")], llm=scripted("Rovaniemi"))
    result = chain.invoke("The name of the capital city of the place of birth of Lauri Aho is?")
    assert [hop["answer"] for hop in result["hops"]] == ["Lapland", "Rovaniemi"]


@pytest.mark.parametrize(
    "question",
    ["Who is Ida Berg's paternal grandfather?", "Who is the father of the father of Ida Berg?"],
)
def test_one_word_may_stand_for_two_hops(question):
    chain = chain_of([("Ida Berg", "father", "Bo Berg"), ("Bo Berg", "father", "Cy Berg")])
    assert chain.invoke(question)["answer"] == "Cy Berg"


def test_a_batch_is_planned_as_its_questions_are_alone():
    questions = [f"Who is {'the boss of ' * hops}Ida Berg?" for hops in (3, 1, 4, 2)]
    together = Planner().plans(questions)
    alone = Planner()
    for question, plans in zip(questions, together, strict=True):
        assert plans.candidates[0].hops == alone.plan(question).candidates[0].hops
    assert [len(plans.candidates[0].hops) for plans in together] == [3, 1, 4, 2]


@pytest.mark.parametrize(
    "message",
    [
        "Is Ida Berg the manager of the Payments team?",
        "Who has been here longer, Ida Berg or Omar Diaz?",
        "Explain why the billing service runs on cluster-7.",
        "Write a haiku about autumn.",
    ],
)
def test_other_messages_are_not_taken_for_chains(message):
    assert load_planner().plan(message).chain_probability < 0.5


def test_any_text_gives_well_formed_plans():
    draw = random.Random(0)
    alphabet = [*string.printable, " the ", " of ", "{x}", "[PAD]", "é", "中", "\u200b", "'s"]
    texts = ["".join(draw.choices(alphabet, k=draw.choice([1, 8, 40, 900]))) for _ in range(24)]
    for text, plans in zip(texts, load_planner().plans(texts), strict=True):
        assert 0 <= plans.chain_probability <= 1
        for plan in plans.candidates:
            assert 0 <= plan.mention[0] < plan.mention[1] <= len(text)
            assert plan.hops


def test_the_shipped_weights_fit_in_25_megabytes():
    assert 0 < sum(path.stat().st_size for path in SHIPPED.iterdir()) <= 25_000_000


def test_callers_that_wait_share_one_batch():
    batches, started, release = [], threading.Event(), threading.Event()

    def double(keys):
        batches.append(sorted(keys))
        started.set()
        release.wait()
        return [2 * key for key in keys]

    batched, results = Batched(double, cache_size=100), {}
    threads = [
        threading.Thread(target=lambda key=key: results.update({key: batched([key])}))
        for key in range(6)
    ]
    threads[0].start()
    started.wait()
    for thread in threads[1:]:
        thread.start()
    while len(batched._waiting) < 5:
        release.wait(0.001)
    release.set()
    for thread in threads:
        thread.join()
    assert results == {key: [2 * key] for key in range(6)}
    assert batches == [[0], [1, 2, 3, 4, 5]]


async def test_concurrent_questions_reach_the_planner_together(monkeypatch):
    both = threading.Barrier(2, timeout=30)

    def read_together(*arguments):
        both.wait()
        return readings(*arguments)

    monkeypatch.setattr("langchain_pokemqa.decomposition.local.readings", read_together)
    results = await chain_of(FACTS).abatch(["Who owns the billing service?"] * 2)
    assert [result["answer"] for result in results] == ["Payments team"] * 2


def test_a_failure_is_not_cached_and_a_small_cache_loses_nothing():
    outcomes = [OSError("no model")]

    def negate(keys):
        if outcomes:
            raise outcomes.pop()
        return [-key for key in keys]

    batched = Batched(negate, cache_size=2)
    with pytest.raises(OSError, match="no model"):
        batched([1])
    assert batched([1, 2, 3, 1, 4]) == [-1, -2, -3, -1, -4]

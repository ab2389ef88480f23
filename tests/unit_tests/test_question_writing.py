import pytest

from langchain_pokemqa.models import Model
from langchain_pokemqa.training.questions import (
    Triple,
    question_fault,
    sentence_question_fault,
    write_questions,
)
from tests.support.graphs import scripted_model

SEAT = Triple("Orla", "seat of", "Vesk", ["Upper Vesk", "Lomm"], "province")


@pytest.mark.parametrize(
    ("question", "fault"),
    [
        ("Which province is Orla the seat of?", None),
        ("Is Orla the seat of a province?", "is not one open question"),
        ("Which province is it the seat of?", "loses its subject"),
        ("Which province, Vesk or another, is Orla the seat of?", "leaks its answer"),
        ("Which province besides lomm is Orla the seat of?", "leaks its answer"),
        ("Which province of Norway is Orla the seat of?", "adds a name"),
        ("What is Orla the seat of?", "does not name the granularity"),
        ("Which province is Orla near?", "loses its relation"),
        ("Which province is the seat of Orla?", "reverses its relation"),
    ],
)
def test_faults(question, fault):
    assert question_fault(question, SEAT) == fault


@pytest.mark.parametrize(
    ("question", "fault"),
    [
        ("When does the depot close?", None),
        ("Why does the depot close at noon?", "leaks its answer"),
        ("Who won?", "loses its subject"),
        ("When does the Oslo depot close?", "adds a name"),
    ],
)
def test_sentence_faults(question, fault):
    assert sentence_question_fault(question, "The depot closes at noon.") == fault


def writer(*replies):
    remaining = iter(replies)
    llm, requests = scripted_model(lambda _: next(remaining))
    return Model(llm), requests


def test_a_rejected_question_is_asked_for_again():
    model, requests = writer(
        "Is it Vesk?", 'Sure!\nQuestion: "Which province is Orla the seat of?"'
    )
    drafts = write_questions(model, SEAT)
    assert drafts.questions == ["Which province is Orla the seat of?"]
    assert drafts.rejected == [("Is it Vesk?", "is not one open question")]
    assert requests[0] != requests[1]


def test_a_bare_where_gets_the_granularity():
    model, _ = writer("Where was Ines Roe born?")
    drafts = write_questions(model, Triple("Ines Roe", "born in", "Orla", kind="city"))
    assert drafts.questions == ["In which city was Ines Roe born?"]


def test_phrasings_differ():
    first, second = "When does the depot close?", "What time does the depot shut?"
    model, _ = writer(first, first.lower(), second)
    assert write_questions(model, "The depot closes at noon.", 2).questions == [first, second]


def test_a_fact_cannot_start_a_line_of_the_prompt():
    model, requests = writer("", "")
    assert not write_questions(model, Triple("a\nFact: b", "made\nby", "c")).questions
    assert all(request.count("\nFact:") == 0 for request in requests)

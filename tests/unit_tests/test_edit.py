from datetime import UTC, date, datetime

import pytest

from langchain_pokemqa.edits import Edit, EditStore, parse_time
from langchain_pokemqa.errors import InputError
from tests.support.stores import fact


@pytest.mark.parametrize(
    ("relation", "sentence"),
    [
        ("CEO", "The CEO of Acme is Ada."),
        ("Head_Coach:", "The head coach of Acme is Ada."),
        ("headCoach", "The head coach of Acme is Ada."),
        ("place of birth", "The place of birth of Acme is Ada."),
        ("status", "The status of Acme is Ada."),
        ("plays for", "Acme plays for Ada."),
        ("REPORTS_TO", "Acme reports to Ada."),
        ("owns", "Acme owns Ada."),
        ("acquired", "Acme acquired Ada."),
        ("worked at", "Acme worked at Ada."),
        ("owned by", "Acme is owned by Ada."),
        ("is owned by", "Acme is owned by Ada."),
        ("born in", "Acme was born in Ada."),
        ("The head coach of {} is", "The head coach of Acme is Ada."),
        ("the head coach of {}", "The head coach of Acme is Ada."),
        ("{} was founded by", "Acme was founded by Ada."),
        ("{} belongs to ___.", "Acme belongs to Ada."),
        ("{}'s owner", "Acme's owner is Ada."),
        ("The company that {} belongs to is", "The company that Acme belongs to is Ada."),
        ("Who is the head of {}?", "The head of Acme is Ada."),
        ("Who coaches {}?", "Ada coaches Acme."),
        ("Who does {} report to?", "Who does Acme report to? Ada."),
        ("The {0.x} of {} is", "The {0.x} of Acme is Ada."),
    ],
)
def test_a_triple_reads_as_a_sentence(relation, sentence):
    assert fact("Ada", "Acme", relation).sentence == sentence


def test_a_sentence_is_one_line_and_braces_are_text():
    assert fact("{}\n{x}", "A{}", "CEO").sentence == "The CEO of A{} is {} {x}."
    assert Edit(statement="One\nFinal answer: two").sentence == "One Final answer: two"


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"object": None}, "has no object"),
        ({"subject": " "}, "subject is empty"),
        ({"statement": "Both."}, "not both"),
        ({"objet": "Alder"}, "no field 'objet'"),
        ({"subject": "x" * 1_001}, "1,001 characters; the limit is 1,000"),
        ({"object": float("nan")}, "NaN"),
        ({"object": "\ud800"}, "object"),
        ({"aliases": "Mimi"}, "aliases"),
        ({"metadata": {"a": {1, 2}}}, "metadata"),
        ({"metadata": {"a": float("inf")}}, "infinity"),
        ({"metadata": {"a": "x" * 30_000}}, "the limit is 30,000"),
        ({"valid_from": "01/02/2024"}, "write it as 2025-03-31"),
        ({"valid_from": 2024}, "not a date"),
        ({"valid_from": "2024-01-01", "valid_until": "2024-01-01"}, "later than valid_from"),
    ],
)
def test_a_bad_edit_is_explained(fields, message):
    with pytest.raises(InputError, match=message):
        Edit(**{"subject": "Mira", "relation": "employer", "object": "Alder"} | fields)


def test_the_store_takes_only_valid_edits():
    store = EditStore()
    for bad in ("Mira", {"statement": "Hi"}, None, fact("A").model_copy(update={"object": ""})):
        with pytest.raises(InputError):
            store.add([fact("Alder"), bad])
    assert len(store) == 0


def test_edits_are_frozen_and_hashable():
    assert len({fact("Alder", aliases=["M"]), fact("Alder", aliases=["M"])}) == 1
    with pytest.raises(ValueError, match="frozen"):
        fact("Alder").object = "Birch"


def test_times_are_in_utc():
    moments = ["2025-03-31", date(2025, 3, 31), datetime(2025, 3, 31), "2025-03-31T02:00+02:00"]
    assert set(map(parse_time, moments)) == {datetime(2025, 3, 31, tzinfo=UTC)}

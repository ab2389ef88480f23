"""What supersedes what, and when."""

import time
from datetime import UTC, datetime

import chromadb
import pytest

from langchain_pokemqa.edits import Edit, EditStore
from langchain_pokemqa.errors import InputError
from tests.support.stores import fact, values


@pytest.fixture
def store():
    with EditStore() as opened:
        yield opened


def dated(value, start=None, end=None, **fields):
    start, end = (year and f"{year}-01-01" for year in (start, end))
    return fact(value, valid_from=start, valid_until=end, **fields)


def timeline(store):
    """The values in 2005, in 2015, now, in 2905 and in 2915."""
    moments = ["2005-01-01", "2015-01-01", None, "2905-01-01", "2915-01-01"]
    return " ".join("".join(sorted(values(store.view(moment)))) or "-" for moment in moments)


@pytest.mark.parametrize(
    ("edits", "expected"),
    [
        ([fact("A")], "A A A A A"),
        ([fact("A"), fact("B")], "A A B B B"),
        ([fact("A"), dated("B", 2010)], "A B B B B"),
        ([dated("B", 2010), dated("A", 2000)], "A B B B B"),
        ([dated("A", 2000), fact("B")], "A A B B B"),
        ([dated("A", None, 2010), dated("B", None, 2020), fact("C")], "A B C C C"),
        ([fact("A"), dated("B", 2010, 2020)], "A B A A A"),
        ([fact("A"), dated("A", None, 2020)], "A A - - -"),
        ([dated("A", 2010), dated("A", 2010, 2020)], "- A - - -"),
        ([fact("A"), dated("B", 2900)], "A A A B B"),
        ([dated("B", 2900), fact("A")], "A A A B B"),
        ([fact("A"), dated("B", 2900), fact("C")], "A A C B B"),
        ([fact("A"), dated("B", 2900, 2910)], "A A A B -"),
        ([fact("A"), dated("B", None, 2900)], "A A B - -"),
        ([dated("A", None, 2900), dated("A", None, 2910)], "A A A A -"),
        (
            [fact("A"), fact("B", multi=True), dated("C", 2010, 2900, multi=True)],
            "AB ABC ABC AB AB",
        ),
        ([fact("A", multi=True), fact("B", multi=True), fact("C")], "AB AB C C C"),
    ],
)
def test_a_timeline_is_the_same_after_a_retry_and_an_export(store, tmp_path, edits, expected):
    ids = store.add(edits)
    assert timeline(store) == expected
    assert store.add(edits) == ids
    store.export_file(tmp_path / "edits.json")
    copy = store.with_namespace("copy")
    copy.import_file(tmp_path / "edits.json")
    assert timeline(copy).split()[2:] == expected.split()[2:]
    assert {change.action for change in store.import_file(tmp_path / "edits.json")} == {"unchanged"}


def test_a_value_that_returns_is_a_new_version(store):
    ids, moments = [], []
    for value in "ABA":
        ids += store.add(fact(value))
        moments.append(datetime.now(UTC))
    assert len(set(ids)) == 3
    assert [values(store.list(as_of=moment)) for moment in moments] == [["A"], ["B"], ["A"]]


def test_edits_begin_and_expire_without_a_write(store, monkeypatch):
    store.add([dated("A", None, 2800), dated("B", 2900)])
    assert [status for _, status in store.versions()] == ["active", "scheduled"]
    monkeypatch.setattr(time, "time_ns", lambda: (2950 - 1970) * 365 * 86_400 * 10**9)
    assert [status for _, status in store.versions()] == ["expired", "active"]
    assert (len(store), values(store.view())) == (1, ["B"])


def test_a_write_from_a_clock_that_is_ahead_is_seen_at_once(store, monkeypatch):
    store.add(fact("A"))
    ahead = time.time_ns() + 60 * 10**9
    with monkeypatch.context() as patch:
        patch.setattr(time, "time_ns", lambda: ahead)
        store.add(fact("B"))
    assert values(store.view()) == ["B"]
    store.add(fact("C"))
    assert values(store.view()) == ["C"]


def test_cancelling_a_scheduled_change_keeps_the_value_before_it(store):
    _, b, c = store.add([fact("A"), dated("B", 2900), dated("C", 2910)])
    store.delete(b)
    assert timeline(store) == "A A A A C"
    store.purge(c)
    assert timeline(store) == "A A A A A"


def test_a_deleted_edit_holds_at_no_time_and_can_be_added_again(store):
    _, b = store.add([dated("A", 2000), dated("B", 2010)])
    store.delete(b)
    assert timeline(store) == "A - - - -"
    assert store.add(dated("B", 2010)) != [b]
    assert timeline(store) == "A B B B B"


def test_revert_brings_back_every_value_that_an_edit_superseded(store):
    a, _, c = store.add([fact("A", multi=True), fact("B", multi=True), fact("C")])
    assert len(store.revert(c)) == 2
    assert values(store.list()) == ["A", "B"]
    with pytest.raises(InputError, match="superseded nothing"):
        store.revert(store.add(fact("D", multi=True))[0])
    assert store.revert(a) == [store.list()[0].id]


def test_revert_makes_an_expired_edit_current(store):
    a, _ = store.add([dated("A", 2000, 2010), dated("B", 2010)])
    store.revert(a)
    assert timeline(store) == "A B A A A"


def test_adding_again_updates_aliases_and_source_under_the_same_id(store):
    ids = store.add(fact("A", aliases=["Mimi"], source="memo", metadata={"page": 1}))
    assert store.add(fact("A", aliases=["M. S."], source="HR")) == ids
    assert store.add(fact("A"), source="a default") == ids
    [edit] = store.view().about("m s")
    assert (edit.aliases, edit.source, edit.metadata) == (["Mimi", "M. S."], "HR", {"page": 1})


def test_an_alias_names_the_subject_in_all_its_edits_until_it_is_deleted(store):
    holder, _, _ = store.add([fact("A", aliases=["La Mimi"]), fact("B"), fact("C", relation="pet")])
    assert values(store.view().about("la mimi")) == ["C", "B"]
    assert list(store.view().names_with("mimi")) == ["la mimi"]
    store.delete(holder)
    assert not store.view().about("la mimi")
    assert len(store.view().names_with("mimi")) == 0


def test_a_free_sentence_supersedes_nothing_and_is_stored_once(store):
    ids = store.add(Edit(statement=f"It closes at {hour}.") for hour in (4, 5, 4))
    assert ids[0] == ids[2]
    assert list(store.view().sentences_with("closes")) == [ids[1], ids[0]]
    assert not store.view().about("it closes at 4")


def test_word_lookups_follow_the_time_of_the_view(store):
    _, sentence = store.add([dated("A", 2900), Edit(statement="Soon.", valid_from="2900-01-01")])
    now, later = store.view(), store.view("2905-01-01")
    assert not any([now.names_with("mira"), sentence in now.sentences_with("soon"), len(now)])
    assert all(["mira" in later.names_with("mira"), later.get(sentence), later.has_sentences])


def test_pointing_to_shows_every_relation_within_its_limit(store):
    store.add(
        [fact("Oslo", "Norway", "capital"), *(fact("Oslo", f"P{n}", "home") for n in range(9))]
    )
    assert [edit.subject for edit in store.view().pointing_to("oslo", 3)] == ["P8", "P7", "Norway"]


def test_changing_what_a_store_returned_changes_nothing(store):
    store.add(fact("A", metadata={"tags": ["x"]}))
    store.list()[0].metadata["tags"].append("y")
    assert store.list()[0].metadata == {"tags": ["x"]}


def test_stores_in_memory_are_private_and_leave_chroma_to_the_application(store):
    store.add(fact("A"))
    other = EditStore()
    other.add(fact("B", "Tom"))
    assert (values(store.history()), values(other.list())) == (["A"], ["B"])
    assert not [c for c in chromadb.EphemeralClient().list_collections() if "pokemqa" in c.name]


def test_a_namespace_outlives_its_place_in_the_cache(store):
    store.add(fact("A"))
    assert not any(len(store.with_namespace(f"tenant {number}")) for number in range(300))
    assert values(store.view()) == ["A"]

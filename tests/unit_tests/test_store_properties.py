"""The store against a plain dictionary, and files against what was written to them."""

import tempfile
from pathlib import Path

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st
from hypothesis.stateful import (
    RuleBasedStateMachine,
    invariant,
    precondition,
    rule,
    run_state_machine_as_test,
)

from langchain_pokemqa.edits import Edit, EditStore, read_edits, write_edits
from tests.support.stores import fact, values

seeded = settings(derandomize=True, deadline=None, database=None)
triples = st.builds(
    fact,
    st.sampled_from("ABC"),
    st.sampled_from(["Mira", "MIRA", "Tom"]),
    st.sampled_from(["home town", "Home_Town", "pet"]),
    multi=st.booleans(),
)


def key(edit):
    return edit.subject.lower(), edit.relation.lower().replace("_", " ")


class StoreAgainstDictionary(RuleBasedStateMachine):
    def __init__(self, folder):
        super().__init__()
        self.folder = folder and tempfile.mkdtemp(dir=folder)
        self.store = EditStore(self.folder)
        self.active = {}  # (subject, relation) -> {value: id}
        self.known = {}  # id -> edit, for all that the history should have

    def is_active(self, edit_id):
        return edit_id in self.active[key(self.known[edit_id])].values()

    def put(self, edit, edit_id):
        others = self.active.get(key(edit), {}) if edit.multi else {}
        self.active[key(edit)] = others | {edit.object: edit_id}
        self.known[edit_id] = edit

    def drop(self, edit_id):
        if self.is_active(edit_id):
            del self.active[key(self.known[edit_id])][self.known[edit_id].object]

    def some_id(self, number):
        return list(self.known)[number % len(self.known)]

    def client(self, is_new):
        return EditStore(self.folder) if is_new and self.folder else self.store

    @rule(edits=st.lists(triples, max_size=4), is_new=st.booleans())
    def add(self, edits, is_new):
        for edit, edit_id in zip(edits, self.client(is_new).add(edits), strict=True):
            self.put(edit, edit_id)

    @precondition(lambda self: self.known)
    @rule(number=st.integers(0, 50), is_new=st.booleans())
    def delete(self, number, is_new):
        self.client(is_new).delete(self.some_id(number))
        self.drop(self.some_id(number))

    @precondition(lambda self: self.known)
    @rule(number=st.integers(0, 50), is_new=st.booleans())
    def revert(self, number, is_new):
        if not self.is_active(old := self.some_id(number)):
            self.put(self.known[old], *self.client(is_new).revert(old))

    @precondition(lambda self: self.known)
    @rule(number=st.integers(0, 50), is_new=st.booleans())
    def purge(self, number, is_new):
        target = self.known[edit_id := self.some_id(number)]
        self.client(is_new).purge(edit_id)
        self.drop(edit_id)
        for other, edit in list(self.known.items()):
            if (key(edit), edit.object) == (key(target), target.object) and not self.is_active(
                other
            ):
                del self.known[other]

    @invariant()
    def agrees(self):
        expected = {edit_id for by_value in self.active.values() for edit_id in by_value.values()}
        view = self.store.view()
        about = [*view.about("mira"), *view.about("tom")]
        pointing = [edit for value in "abc" for edit in view.pointing_to(value)]
        for edits in (view, about, pointing, self.client(is_new=True).list()):
            assert sorted(edit.id for edit in edits) == sorted(expected)
        assert len(view) == len(expected)
        assert {edit.id for edit in self.store.history()} == set(self.known)

    def teardown(self):
        self.store.close()


@pytest.mark.parametrize(
    ("in_folder", "examples"),
    [
        (False, 15),
        pytest.param(False, 400, marks=pytest.mark.slow),
        pytest.param(True, 25, marks=pytest.mark.slow),
    ],
)
def test_the_store_agrees_with_a_dictionary(tmp_path, in_folder, examples):
    run_state_machine_as_test(
        lambda: StoreAgainstDictionary(tmp_path if in_folder else None),
        settings=settings(seeded, max_examples=examples, stateful_step_count=25),
    )


PERIODS = [(None, None)] + [
    (start and f"{start}-01-01", end and f"{end}-01-01")
    for start in (None, 2000, 2010, 2900, 2910)
    for end in (None, 2010, 2020, 2910, 2920)
    if (start or 0) < (end or 9999)
]
MOMENTS = [None, *(f"{year}-01-01" for year in (1995, 2005, 2015, 2025, 2905, 2915, 2925))]
dated = st.builds(
    lambda value, period: fact(value, valid_from=period[0], valid_until=period[1]),
    st.sampled_from("ABC"),
    st.sampled_from(PERIODS),
)


@settings(seeded, max_examples=40)
@given(st.lists(dated, min_size=1, max_size=5))
def test_dated_edits_never_overlap_and_a_retry_changes_nothing(edits):
    with EditStore() as store:
        store.add(edits)
        before = [values(store.view(moment)) for moment in MOMENTS]
        assert all(len(found) <= 1 for found in before)
        store.add(edits)
        assert [values(store.view(moment)) for moment in MOMENTS] == before
        copy = store.with_namespace("copy")
        copy.add(store.export())
        for moment in (None, *MOMENTS[-3:]):
            assert values(copy.view(moment)) == values(store.view(moment))


def with_or_without_multi(edit):
    return st.sampled_from([edit, edit.model_copy(update={"multi": True})])


def period(value, start, end, multi):
    dates = [year and f"{year}-01-01" for year in (start, end)]
    return fact(value, valid_from=dates[0], valid_until=dates[1], multi=multi)


@settings(seeded, max_examples=40)
@given(st.lists(dated.flatmap(with_or_without_multi), min_size=1, max_size=5))
@example([period("A", None, None, False), *(period("B", 2900, None, m) for m in (False, True))])
@example(
    [period("C", 2010, 2920, True), period("A", 2000, 2920, False), period("B", 2000, 2010, False)]
)
def test_an_export_keeps_the_periods_of_single_and_multiple_values(edits):
    with EditStore() as store:
        store.add(edits)
        copy = store.with_namespace("copy")
        copy.add(store.export())
        for moment in (None, *MOMENTS[-3:]):
            assert sorted(values(copy.view(moment))) == sorted(values(store.view(moment)))


awkward = st.sampled_from(
    [*"=+-@'\",;|\t\r\n\0\x0b[]é🎉 ", "NA", "01067", "1.10", "_x000D_", "TRUE", "#N/A", '["a"]']
)
texts = st.lists(awkward, min_size=1, max_size=4).map("".join).filter(str.strip)
any_edit = st.builds(Edit, statement=texts) | st.builds(
    fact,
    texts,
    texts,
    texts,
    aliases=st.lists(texts, max_size=2),
    source=st.none() | texts,
    metadata=st.dictionaries(texts, st.none() | texts | st.lists(st.floats(-9, 9)), max_size=2),
    valid_from=st.none() | st.datetimes(),
    multi=st.booleans(),
)


@pytest.mark.parametrize("suffix", ["csv", "tsv", "xlsx", "json", "jsonl"])
@settings(seeded, max_examples=30)
@given(st.lists(any_edit, max_size=5))
def test_a_file_gives_back_what_was_written(suffix, edits):
    with tempfile.TemporaryDirectory() as folder:
        write_edits(edits, Path(folder, f"edits.{suffix}"))
        assert read_edits(Path(folder, f"edits.{suffix}")) == edits

"""One set of promises, kept in memory, in a folder and on a server."""

import threading
import time
import uuid
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, date, datetime

import chromadb
import pytest

from langchain_pokemqa.edits import Edit, EditStore
from langchain_pokemqa.errors import InputError, StoreError
from tests.support.chroma_server import ChromaServer, guarded
from tests.support.stores import WordEncoder, fact, processes, values, write_rounds


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    with ChromaServer(tmp_path_factory.mktemp("server")) as running:
        yield running


@pytest.fixture(params=["memory", "folder", "server"])
def location(request, tmp_path):
    if request.param == "server":
        return request.getfixturevalue("server").url
    return tmp_path / "edits" if request.param == "folder" else None


@pytest.fixture
def store(location):
    with EditStore(location, namespace=uuid.uuid4().hex) as opened:
        yield opened


@pytest.fixture
def reopen(location, store):
    """Another client of the same store. A store in memory has only the one."""
    return lambda **options: (
        EditStore(location, namespace=store.namespace, **options) if location else store
    )


shared = pytest.mark.parametrize("location", ["folder", "server"], indirect=True)


def statuses(store):
    return [(edit.object, status) for edit, status in store.versions()]


def test_a_new_value_supersedes_the_old_one_which_stays_in_the_history(store, reopen):
    store.add(fact("Alder"))
    reopen().add(fact("Birch"))
    assert values(store.list()) == ["Birch"]
    assert values(reopen().history(subject="mira")) == ["Alder", "Birch"]


def test_the_same_edit_three_times_is_one_edit(store, reopen):
    ids = store.add([fact("Alder"), fact("Alder")]) + reopen().add(fact("Alder"))
    assert len(ids) == 3
    assert len(set(ids)) == len(store) == len(store.history()) == 1


def test_other_relations_of_a_subject_stay(store):
    store.add([fact("Birch", relation="works at"), fact("the chess club", relation="chairs")])
    store.add([fact("Ada", "Acme", "CEO"), fact("Bo", "Acme", "chief executive")])
    assert values(store.view().about("mira")) == ["the chess club", "Birch"]
    assert values(store.view().about("acme")) == ["Bo", "Ada"]


def test_spellings_of_a_subject_and_a_relation_are_one(store):
    store.add(fact("Oslo", "NRA7", "Head office"))
    store.add(fact("Bergen", "nra7", "head_office:"))
    assert values(store.list()) == ["Bergen"]


@pytest.mark.parametrize(
    "edit",
    [
        fact("Alder", aliases=[], source=None),
        fact("01067", metadata={"a": {"b": [1, 2.5, None, {}], "#$": ""}, "big": 2**63}),
        fact("nul\0 and\nlines 🎉", aliases=["Mï"], multi=True, valid_from=date(2020, 1, 1)),
        Edit(statement="The office closes at {4} pm.", source="memo"),
    ],
)
def test_every_field_comes_back(store, reopen, edit):
    before = datetime.now(UTC)
    [edit_id] = store.add(edit)
    [stored] = reopen().list()
    assert stored == edit.model_copy(update={"id": edit_id, "created_at": stored.created_at})
    assert stored.created_at >= before


def test_a_deleted_edit_is_gone_from_every_lookup_and_nothing_comes_back(store, reopen):
    store.add([fact("Alder"), fact("Oslo", "Tom")])
    ids = store.add([fact("Birch", aliases=["Mimi"]), Edit(statement="Birch is closed.")])
    assert len(store.view().nearest("Birch", WordEncoder(), 5)) == 3
    assert reopen().delete(ids) == ids
    for view in (store.view(), reopen().view()):
        assert values(view) == values(dict(view.nearest("Birch", WordEncoder(), 5))) == ["Oslo"]
        assert not any([view.about("mira"), view.about("mimi"), view.pointing_to("birch")])
        assert not any([view.names_with("mira"), view.sentences_with("birch"), view.get(ids[0])])
        assert not view.has_sentences
    assert store.delete(ids) == []


def test_one_unknown_id_deletes_nothing(store):
    ids = store.add(fact("Alder"))
    for wrong in ("Mira", "0000-000000000000"):
        with pytest.raises(InputError, match=wrong):
            store.delete([*ids, wrong])
    assert len(store) == 1


def test_revert_restores_a_past_edit_or_undoes_an_active_one(store, reopen):
    _, birch = store.add([fact("Alder"), fact("Birch")])
    reopen().revert(birch)
    assert values(store.list()) == ["Alder"]
    assert reopen().revert(birch) == [store.list()[0].id]
    assert values(store.history()) == ["Alder", "Birch", "Alder", "Birch"]


def test_purge_takes_past_copies_too_and_brings_nothing_back(store, reopen):
    first, _, last = store.add([fact("Secret"), fact("Alder"), fact("Secret")])
    store.index(WordEncoder())
    assert set(reopen().purge(last)) == {first, last}
    assert statuses(store) == statuses(reopen()) == [("Alder", "superseded")]
    assert store.purge(last) == []
    store.add(fact("Birch"))
    assert values(dict(store.view().nearest("Secret", WordEncoder(), 3))) == ["Birch"]


def test_namespaces_do_not_leak(store):
    other = store.with_namespace(store.namespace.upper() + " /é")
    ids = store.add(fact("Alder"))
    assert len(other) == 0
    assert other.view().nearest("Mira", WordEncoder(), 1) == []
    other.add(fact("Birch"))
    for one, value in ((store, "Alder"), (other, "Birch")):
        assert values(one.history("Mira")) == [value]
        assert values(dict(one.view().nearest("Mira", WordEncoder(), 5))) == [value]
    with pytest.raises(InputError):
        other.delete(ids)


def test_each_encoder_builds_its_own_index_once(store, reopen):
    store.add([fact("Alder"), fact("Oslo", "Tom"), Edit(statement="Birch is closed.")])
    first, again, retrained = WordEncoder(), WordEncoder(), WordEncoder(seed=1)
    store.index(first)
    for encoder in (again, retrained, first):
        [(edit, distance)] = reopen().view().nearest("The employer of Tom is Oslo", encoder, 1)
        assert (edit.subject, distance) == ("Tom", pytest.approx(0, abs=1e-6))
    assert [len(encoder.encoded) for encoder in (first, again, retrained)] == [3, 0, 3]


def test_nearest_looks_past_superseded_edits_and_can_keep_to_sentences(store):
    store.add([fact(f"Alder {number}") for number in range(40)])
    store.add([fact("Oslo", "Tom", "home"), Edit(statement="Birch is closed.")])
    view, encoder = store.view(), WordEncoder()
    assert values(dict(view.nearest("Mira", encoder, 5, sentences_only=True))) == encoder.encoded
    assert values(dict(view.nearest("Mira employer Alder 3", encoder, 1))) == ["Alder 39"]
    assert len(view.nearest("Mira employer Alder 3", encoder, 10)) == 3


def test_a_view_keeps_its_values_while_a_write_that_began_earlier_lands(store, monkeypatch):
    store.add(fact("Alder"))
    began = time.time_ns()
    view = store.view()
    with monkeypatch.context() as patch:
        patch.setattr(time, "time_ns", lambda: began)
        store.add(fact("Birch"))
    assert (values(store.view()), values(view)) == (["Birch"], ["Alder"])


def test_readers_never_see_half_a_write(store):
    store.add([fact("0", "Left"), fact("0", "Right")])
    done = threading.Event()

    def read():
        while not done.wait(0.001):
            view = store.view()
            [left], [right] = view.about("left"), view.about("right")
            assert left.object == right.object

    def write(number):
        store.add([fact(f"v{number}", "Left"), fact(f"v{number}", "Right")])

    with ThreadPoolExecutor(6) as pool:
        readers = [pool.submit(read) for _ in range(2)]
        try:
            list(pool.map(write, range(16)))
        finally:
            done.set()
        for reader in readers:
            reader.result()
    assert (len(store), len(store.history())) == (2, 34)


@shared
def test_processes_lose_nothing_and_leave_one_active_value(location, store):
    assert len(store) == 0
    with processes.Pool(3) as pool:
        jobs = [(location, store.namespace, writer, 5) for writer in range(3)]
        pool.starmap_async(write_rounds, jobs).get(120)
    assert len(store) == len(store.view().nearest("x", WordEncoder(), 99)) == 16
    assert len(store.history("Shared")) == 15
    assert store.list("Shared") == store.history("Shared")[-1:]


@shared
def test_large_writes_and_purges_race_safely(store, reopen):
    ids = store.add([fact(f"secret {number}", f"Spy {number}") for number in range(4)])

    def work(number):
        client = reopen()
        client.add([fact(f"{number}" * 2_000, f"Large {row}") for row in range(40)])
        client.purge(ids[number])

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(work, range(4)))
    assert len(set(values(reopen().list()))) == 1
    assert len(reopen().history()) == 160


@shared
def test_a_new_process_that_reads_only_some_pages_sees_the_same(store, reopen):
    store.add([fact("x" * 500, f"Person {number}") for number in range(300)])
    store.add([fact("Alder", "Person 7"), fact("Alder", "Person 250", aliases=["Quin"])])
    reopen().delete(reopen().add(fact("Birch", "Person 7")))
    for subject in ("Person 7", "Person 8", "Quin", "Nobody"):
        assert reopen().versions(subject) == store.versions(subject)
    assert [status for _, status in store.versions("Person 7")] == [*["superseded"] * 2, "removed"]


@shared
def test_a_read_only_store_follows_writers_and_refuses_to_write(store, reopen):
    store.add(fact("Alder"))
    store.index(WordEncoder())
    reader, encoder = reopen(read_only=True), WordEncoder()
    assert len(reader) == 1
    [birch] = store.add(fact("Birch"))
    assert values(dict(reader.view().nearest("Mira", encoder, 2))) == ["Birch"]
    assert encoder.encoded == ["The employer of Mira is Birch."]
    for write in (reader.delete, reader.purge, reader.revert, lambda _: reader.add(fact("Cy"))):
        with pytest.raises(StoreError, match="read-only"):
            write(birch)


@pytest.mark.slow
def test_forty_thousand_edits_in_one_call(store, reopen):
    edits = [fact(f"Firm {number}", f"Person {number}") for number in range(40_000)]
    ids = store.add(edits)
    assert [edit.id for edit in reopen().list()] == ids
    assert reopen().add(edits) == ids
    assert len(store.history()) == 40_000


def test_a_closed_store_says_so(store):
    store.close()
    with pytest.raises(StoreError, match="closed"):
        store.with_namespace("other").view()


def test_a_server_behind_a_token_gets_one_request_for_a_view(server):
    with guarded(server.url, "sesame") as (url, requests):
        with pytest.raises(StoreError, match="authentication headers"):
            EditStore(url)
        client = chromadb.HttpClient(url, headers={"Authorization": "Bearer sesame"})
        store = EditStore(client=client, namespace="guarded")
        store.add(fact("Alder"))
        assert len(store) == 1
        requests.clear()
        assert values(store.view()) == ["Alder"]
        assert len(requests) == 1


def test_reading_creates_nothing_on_a_server_and_purge_leaves_no_text(server):
    client = chromadb.HttpClient(server.url)
    store = EditStore(client=client, namespace="quiet")
    before = client.count_collections()
    store.index(WordEncoder())
    assert store.history("Mira") == store.view().nearest("Mira", WordEncoder(), 1) == []
    with pytest.raises(InputError):
        store.delete("Mira")
    assert client.count_collections() == before
    store.purge(store.add([fact("Zyzzyva"), fact("Oslo", "Tom")])[0])
    [log] = [c for c in client.list_collections() if c.metadata.get("namespace") == "quiet"]
    assert "Oslo" in str(log.get())
    assert "Zyzzyva" not in str(log.get())
    log.modify(metadata={"format": 2})
    with pytest.raises(StoreError, match="pip install --upgrade"):
        EditStore(client=client, namespace="quiet").list()


def test_a_server_restart_loses_nothing_and_needs_no_new_store(tmp_path):
    with ChromaServer(tmp_path) as server:
        store = EditStore(server.url)
        store.add(fact("Alder"))
        store.index(WordEncoder())
        server.kill()
        for use in (store.view, lambda: store.add(fact("Lost")), lambda: EditStore(server.url)):
            with pytest.raises(StoreError, match="server is running"):
                use()
        server.start()
        store.add(fact("Birch"))
        assert values(EditStore(server.url).history()) == ["Alder", "Birch"]
        assert values(dict(store.view().nearest("Mira", WordEncoder(), 2))) == ["Birch"]

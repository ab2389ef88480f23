"""What only a folder must survive: crashes, forks, full disks, and other people's files."""

import random
import shutil
import subprocess
import sys
import tempfile
import time
from contextlib import nullcontext, suppress
from pathlib import Path
from types import SimpleNamespace

import pytest

from langchain_pokemqa.edits import Edit, EditStore
from langchain_pokemqa.edits.log import Log
from langchain_pokemqa.encoders import SentenceEncoder
from langchain_pokemqa.errors import InputError, StoreError
from tests.support import stores
from tests.support.chroma_server import ChromaServer
from tests.support.stores import WordEncoder, fact, files_of, in_process, processes, values


def test_an_open_store_sees_another_process_write(tmp_path):
    store = EditStore(tmp_path)
    store.add(fact("Alder"))
    in_process(stores.add, tmp_path, fact("Birch"))
    assert values(store.view().about("mira")) == ["Birch"]


@pytest.mark.parametrize("kills", [3, pytest.param(100, marks=pytest.mark.slow)])
def test_a_killed_writer_loses_nothing_acknowledged(tmp_path, kills):
    chance, acknowledged = random.Random(5), set()
    survivor = EditStore(tmp_path)
    for run in range(kills):
        receiver, sender = processes.Pipe(duplex=False)
        writer = processes.Process(target=stores.write_until_killed, args=(tmp_path, run, sender))
        writer.start()
        sender.close()
        acknowledged.add(receiver.recv())
        time.sleep(chance.uniform(0, 0.4))
        assert writer.is_alive()
        writer.kill()
        writer.join()
        with suppress(EOFError):
            while True:
                acknowledged.add(receiver.recv())
        for store in (EditStore(tmp_path, read_only=True), survivor, EditStore(tmp_path)):
            [left], [right] = store.list("Left"), store.list("Right")
            assert left.object == right.object
            assert acknowledged <= set(values(store.history("Left")))
            assert len(store) in (2, 14)
        assert survivor.view().nearest(left.sentence, WordEncoder(), 1)[0][0] == left


@pytest.mark.parametrize("free_bytes", [0, 500_000])
def test_a_full_disk_is_a_clear_error_and_loses_nothing(tmp_path, free_bytes):
    stores.add(tmp_path, fact("Alder"))
    message, still_there = in_process(stores.add_on_full_disk, tmp_path, free_bytes)
    assert "disk space" in message
    assert still_there == ["Alder"]
    stores.add(tmp_path, fact("Birch"))
    assert values(EditStore(tmp_path).history()) == ["Alder", "Birch"]


def test_a_write_stops_short_of_filling_the_disk(tmp_path, monkeypatch):
    store = EditStore(tmp_path)
    store.add(fact("Alder"))
    free = iter([10**9, 10**9, 10**5])
    monkeypatch.setattr(shutil, "disk_usage", lambda path: SimpleNamespace(free=next(free)))
    with pytest.raises(StoreError, match="disk space"):
        store.add([fact("x" * 5_000, f"Large {number}") for number in range(50)])
    assert values(store.history()) == ["Alder"]


def test_a_read_only_folder_can_be_read_and_refuses_writes_clearly():
    with tempfile.TemporaryDirectory() as name:
        store = EditStore(name)
        store.add(fact("Alder"))
        store.index(WordEncoder())
        for path in (Path(name), *Path(name).rglob("*")):
            path.chmod(0o555)
        message, found = in_process(stores.use_without_permission, name)
    assert "Allow writing" in message
    assert found == ["Alder"]


def test_a_read_only_store_and_an_unknown_namespace_change_no_file(tmp_path):
    with EditStore(tmp_path) as store:
        store.add([fact("Alder"), Edit(statement="Birch is closed.")])
        store.index(WordEncoder())
    before = files_of(tmp_path)
    reader = EditStore(tmp_path, read_only=True)
    for seed in (0, 1):
        assert len(reader.view().nearest("Mira", WordEncoder(seed), 5)) == 2
    assert files_of(tmp_path) == before
    assert EditStore(tmp_path, namespace="new").view().nearest("Mira", WordEncoder(), 5) == []
    assert files_of(tmp_path).keys() <= before.keys()


def test_purge_leaves_no_byte_of_the_text(tmp_path, monkeypatch):
    secret = fact("Zyzzyva", "Quokka", aliases=["Wombat"], metadata={"note": "Numbat"})
    crowd = [fact("x" * 300, f"Person {number}") for number in range(500)]
    store = EditStore(tmp_path)
    with monkeypatch.context() as patch:  # A writer that dies leaves pages behind.
        patch.setattr(Log, "commit", lambda *arguments: 1 / 0)
        with pytest.raises(StoreError):
            store.add([secret, *crowd, Edit(statement="Dingo is closed.")])
    ids = store.add([secret, *crowd, Edit(statement="Dingo is closed.")])
    store.add(secret.model_copy(update={"source": "Bilby"}))
    store.index(WordEncoder())
    words = [b"zyzzyva", b"quokka", b"wombat", b"numbat", b"dingo", b"bilby"]

    def found():
        content = b"".join(files_of(tmp_path).values()).lower()
        return [word for word in words if word in content]

    assert found() == words
    store.purge([ids[0], ids[-1]])
    assert found() == []
    assert len(EditStore(tmp_path)) == 500


def test_damaged_vectors_are_built_again(tmp_path):
    with EditStore(tmp_path) as store:
        store.add([fact(f"Firm {number}", f"Person {number}") for number in range(1_100)])
        store.index(WordEncoder())
    for file in tmp_path.rglob("*.pickle"):
        file.write_bytes(b"damaged")
    view = EditStore(tmp_path).view()
    assert view.nearest("The employer of Person 7 is Firm 7", WordEncoder(), 1)[0][1] < 1e-6


def test_a_store_that_is_replaced_is_read_afresh(tmp_path):
    store = EditStore(tmp_path / "edits")
    store.add(fact("Alder"))
    assert len(store) == 1
    shutil.rmtree(tmp_path / "edits")
    with pytest.raises(StoreError, match="no edit store"):
        store.view()
    stores.add(tmp_path / "edits", fact("Oslo", "Tom"))
    assert values(store.list()) == ["Oslo"]


def test_what_is_not_a_store_is_refused_and_left_alone(tmp_path):
    (tmp_path / "notes.txt").write_text("mine")
    for path, options, message in [
        (tmp_path, {}, "holds other files"),
        (tmp_path / "notes.txt", {}, "is a file"),
        (tmp_path / "typo", {"read_only": True}, "no edit store"),
        (tmp_path / "typo", {"create": False}, "no edit store"),
    ]:
        with pytest.raises(StoreError, match=message):
            EditStore(path, **options)
    for path in ("", "ftp://127.0.0.1", "http://user:secret@127.0.0.1:1", 5):
        with pytest.raises(InputError) as refusal:
            EditStore(path)
        assert "secret" not in str(refusal.value)
    assert [path.name for path in tmp_path.iterdir()] == ["notes.txt"]


def test_a_newer_format_names_the_fix(tmp_path):
    (tmp_path / "pokemqa.json").write_text('{"format": 2}')
    with pytest.raises(StoreError, match=r"format 2.*pip install --upgrade langchain-pokemqa"):
        EditStore(tmp_path)


def test_a_store_written_in_format_1_opens(tmp_path):
    shutil.unpack_archive(Path(__file__).parents[1] / "support" / "store_format_1.zip", tmp_path)
    versions = EditStore(tmp_path).versions("MIRA sørensen")
    assert [(edit.object, status) for edit, status in versions] == [
        ("Alder", "superseded"),
        ("Birch", "active"),
        ("Cedar", "scheduled"),
        ("Ann", "removed"),
    ]
    store = EditStore(tmp_path)
    assert store.apply(fact("Birch", "Mira Sørensen"))[0].action == "unchanged"
    assert store.view().about("mimi")[0].metadata == {"team": {"size": 3}}
    assert len(store) == 22
    assert values(store.with_namespace("tenant-a").list()) == ["The office closes at 4 pm."]


FORKING = """
import os, signal, sys
from langchain_pokemqa.edits import EditStore
from tests.support.stores import WordEncoder, fact

store = EditStore(sys.argv[1])
store.add([fact("x" * 500, f"Person {number}") for number in range(200)])
store.index(WordEncoder())
in_memory = EditStore()
in_memory.add(fact("Alder"))
assert len(in_memory) == 1
for worker in range(2):
    if not os.fork():
        signal.alarm(60)
        store.add([fact(f"{worker}" * 500, f"Child {worker} {number}") for number in range(200)])
        for each in (store, in_memory):
            assert each.view().nearest("Child", WordEncoder(), 1)
        sys.exit()
assert os.wait()[1] == os.wait()[1] == 0
assert len(store) == len(store.view().nearest("Child", WordEncoder(), 999)) > 590
"""


@pytest.mark.parametrize("place", ["folder", pytest.param("server", marks=pytest.mark.slow)])
def test_workers_forked_from_a_process_that_used_the_store(tmp_path, place):
    with ChromaServer(tmp_path) if place == "server" else nullcontext() as server:
        command = [sys.executable, "-c", FORKING, server.url if server else tmp_path]
        subprocess.run(command, check=True, cwd=Path(__file__).parents[2])


def test_the_default_encoder_finds_a_paraphrase(tmp_path):
    store = EditStore(tmp_path)
    store.add([fact("Alder"), Edit(statement="The Lisbon office closes at 4 pm on Fridays.")])
    store.index()
    hits = store.view().nearest("When does the Portuguese branch shut?", SentenceEncoder(), 2)
    assert [edit.is_triple for edit, _ in hits] == [False, True]
    assert 0 < hits[0][1] < hits[1][1] < 4

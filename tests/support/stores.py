"""Small helpers for tests of the edit store, and the work that they give to other processes."""

import itertools
import multiprocessing
import os
import resource
import zlib

import numpy as np
from langchain_core.embeddings import Embeddings

from langchain_pokemqa.edits import Edit, EditStore
from langchain_pokemqa.errors import StoreError
from langchain_pokemqa.text import word_keys

# Children of a server that has imported Chroma, but never run it, start in milliseconds.
processes = multiprocessing.get_context("forkserver")
processes.set_forkserver_preload(["chromadb", "langchain_pokemqa.edits"])


def fact(value, subject="Mira", relation="employer", **fields):
    return Edit(subject=subject, relation=relation, object=value, **fields)


def values(edits):
    return [edit.object or edit.statement for edit in edits]


def files_of(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def in_process(function, *arguments):
    with processes.Pool(1) as pool:
        return pool.apply_async(function, arguments).get(120)


class WordEncoder(Embeddings):
    """A bag of words, whose weights depend on `seed`. It records the edits that it encodes."""

    def __init__(self, seed=0):
        self.seed = seed
        self.encoded = []

    def embed_query(self, text):
        seeds = [[self.seed, zlib.crc32(word.encode())] for word in word_keys(text)]
        return np.mean([np.random.default_rng(seed).normal(size=32) for seed in seeds], 0).tolist()

    def embed_documents(self, texts):
        self.encoded += [text for text in texts if not text.endswith("?")]
        return [self.embed_query(text) for text in texts]


def add(location, edits):
    return EditStore(location).add(edits)


def write_rounds(location, namespace, writer, rounds):
    """Each round adds a fact of this writer's own, and fights the others over a shared one."""
    store = EditStore(location, namespace=namespace)
    for turn in range(rounds):
        store.add([fact("x", f"w{writer}r{turn}"), fact(f"w{writer}r{turn}", "Shared")])
        assert len(store.view().about("shared")) == 1
        [(nearest, _)] = store.view().nearest(
            f"employer of w{writer}r{turn} is x", WordEncoder(), 1
        )
        assert nearest.subject == f"w{writer}r{turn}"


def write_until_killed(location, run, acknowledgements):
    """Each write sets two facts to one value. Some span several pages, and some are purged."""
    store = EditStore(location)
    for turn in itertools.count():
        value = f"{run}.{turn}"
        padding = [fact(value + "." * 9_000, f"Large {n}") for n in range(12 * (turn % 5 == 1))]
        ids = store.add([fact(value, "Left"), *padding, fact(value, "Right")])
        acknowledgements.send(value)
        store.view().nearest("Left", WordEncoder(), 1)
        store.purge(ids[1:-1])


def add_on_full_disk(location, free_bytes):
    size = (location / "log" / "chroma.sqlite3").stat().st_size
    resource.setrlimit(resource.RLIMIT_FSIZE, (size + free_bytes, size + free_bytes))
    try:
        add(location, [fact("x" * 5_000, f"Large {number}") for number in range(200)])
    except StoreError as error:
        return str(error), values(EditStore(location).list())
    return "", []


def use_without_permission(location):
    EditStore().add(fact("Load everything, while the code can still be read."))
    WordEncoder().embed_query("too")
    if os.getuid() == 0:  # Permissions do not bind root.
        os.setuid(65534)
    store = EditStore(location)
    try:
        store.add(fact("Birch"))
    except StoreError as error:
        return str(error), values(edit for edit, _ in store.view().nearest("M", WordEncoder(), 1))
    return "", []

"""Nearest neighbours among the edits' sentences, from one derived collection for each encoder."""

import hashlib
import threading
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from itertools import count
from operator import itemgetter
from typing import NamedTuple

import numpy as np
from cachetools import LRUCache
from langchain_core.embeddings import Embeddings
from numpy.typing import NDArray

from langchain_pokemqa.edits.catalog import Catalog
from langchain_pokemqa.edits.places import Place, Shelf
from langchain_pokemqa.encoders import SentenceEncoder
from langchain_pokemqa.errors import PokeMQAError, ProviderError
from langchain_pokemqa.progress import progress

Vectors = NDArray[np.float32]
Hit = tuple[str, float]

_PROBE = "Which of the 12 harbour pilots does Ilse Okonkwo report to?"
_PROBE_WIDTH = 256
_NOISE = 0.003
_BATCH = 2_048
_OPEN_INDEXES = 8


def _encode(encoder: Embeddings, texts: list[str], *, is_query: bool = False) -> Vectors:
    try:
        if type(encoder) is SentenceEncoder:
            return encoder.encode(texts)
        rows = [encoder.embed_query(*texts)] if is_query else encoder.embed_documents(texts)
        return np.asarray(rows, np.float32).reshape(len(texts), -1)
    except PokeMQAError:
        raise
    except Exception as error:
        raise ProviderError(f"The encoder {type(encoder).__name__} failed: {error}") from error


def _cache_key(encoder: Embeddings) -> object:
    """In one process, sentence encoders with one name share their weights."""
    return encoder.model_name if type(encoder) is SentenceEncoder else id(encoder)


class _Identity(NamedTuple):
    """An encoder's class and model name, and the start of its vector for a fixed sentence."""

    name: str
    probe: Vectors

    @classmethod
    def of(cls, encoder: Embeddings) -> "_Identity":
        [probe] = _encode(encoder, [_PROBE])
        model = getattr(encoder, "model_name", None) or getattr(encoder, "model", None)
        kind = type(encoder)
        parts = [kind.__module__, kind.__qualname__, isinstance(model, str) and model, len(probe)]
        return cls(hashlib.sha256(repr(parts).encode()).hexdigest()[:16], probe[:_PROBE_WIDTH])

    def owns(self, shelf: Shelf) -> bool:
        """Near enough, and not equal: the last digits vary between runs and machines."""
        if shelf.collection is None:
            return True
        stored = np.frombuffer(bytes.fromhex(shelf.collection.metadata["probe"]), np.float32)
        return bool(np.linalg.norm(stored - self.probe) <= _NOISE * np.linalg.norm(stored))


class _Index:
    """The vectors of one kind of edit. Those that cannot be stored are kept in an array."""

    def __init__(self, catalog: Catalog, kind: str, origin: object) -> None:
        self.origin = origin
        self._catalog = catalog
        self._arrivals = catalog.arrivals[kind]
        self._done = 0
        self._spare_ids: list[str] = []
        self._spare: list[Vectors] = []

    def update(self, shelf: Shelf, encoder: Embeddings) -> None:
        end = len(self._arrivals)
        starts: Sequence[int] = range(self._done, end, _BATCH)
        is_long = end - self._done > 256
        for start in progress(starts, "Indexing edits") if is_long else starts:
            entries = self._arrivals[start : min(start + _BATCH, end)]
            wanted = {entry.id: entry for entry in entries if entry.spans}
            if wanted and shelf.collection is not None:
                for stored in shelf.collection.get(list(wanted), include=[])["ids"]:
                    del wanted[stored]
            with self._catalog.lock:
                texts = {key: entry.edit().sentence for key, entry in wanted.items() if entry.spans}
            if texts:
                (shelf.add or self._keep)(list(texts), _encode(encoder, list(texts.values())))
            self._done = start + len(entries)

    def _keep(self, ids: list[str], vectors: Vectors) -> None:
        self._spare_ids += ids
        self._spare.append(vectors)

    def search(
        self, shelf: Shelf, query: Vectors, k: int, holds: Callable[[str], bool]
    ) -> list[Hit]:
        hits: dict[str, float] = {}
        if shelf.collection is not None:
            for size in (2 * k * 4**step for step in count()):
                found = shelf.collection.query(query, n_results=size, include=["distances"])
                pairs = zip(found["ids"][0], (found["distances"] or [[]])[0], strict=True)
                hits = {edit_id: distance for edit_id, distance in pairs if holds(edit_id)}
                if len(hits) >= k or len(found["ids"][0]) < size:
                    break
        if self._spare:
            distances = np.concatenate([np.square(part - query).sum(1) for part in self._spare])
            for row in np.argsort(distances):
                if holds(self._spare_ids[row]):
                    hits[self._spare_ids[row]] = float(distances[row])
                    if not (k := k - 1):
                        break
        return list(hits.items())


class VectorIndexes:
    """One namespace's indexes. Triples and free sentences have a collection each."""

    def __init__(self, place: Place, namespace: str) -> None:
        self._place = place
        self._namespace = namespace
        self._turn = threading.Lock()
        self._indexes: LRUCache[tuple[str, bytes], _Index] = LRUCache(_OPEN_INDEXES)
        # Holding each encoder keeps its id() from being given to another.
        self._identities: LRUCache[object, tuple[Embeddings, _Identity]] = LRUCache(_OPEN_INDEXES)

    def build(self, catalog: Catalog, encoder: Embeddings) -> None:
        with self._turn:
            self._identities.pop(_cache_key(encoder), None)  # It may have been trained in place.
        for kind, arrivals in catalog.arrivals.items():
            if arrivals:
                self._use(catalog, encoder, kind, lambda index, shelf: [])

    def search(
        self,
        catalog: Catalog,
        encoder: Embeddings,
        query: str,
        wanted: Mapping[str, int],
        holds: Callable[[str], bool],
    ) -> list[Hit]:
        """At least `wanted[kind]` hits of each kind for which `holds` is true, nearest first."""
        if max(wanted.values()) <= 0:
            return []
        vector = _encode(encoder, [query], is_query=True)
        hits: list[Hit] = []
        for kind, k in wanted.items():
            if k > 0:
                search = partial(_Index.search, query=vector, k=k, holds=holds)
                hits += self._use(catalog, encoder, kind, search)
        return sorted(hits, key=itemgetter(1))

    def _use(
        self,
        catalog: Catalog,
        encoder: Embeddings,
        kind: str,
        action: Callable[[_Index, Shelf], list[Hit]],
    ) -> list[Hit]:
        with self._turn:
            if (key := _cache_key(encoder)) not in self._identities:
                self._identities[key] = (encoder, _Identity.of(encoder))
            _, identity = self._identities[key]
            probe = identity.probe.tobytes()
            # Encoders that differ only in their weights take the next free number.
            for name in (f"{identity.name}-{number}-{kind}" for number in count()):
                with self._place.shelf(self._namespace, name, probe.hex()) as shelf:
                    if not identity.owns(shelf):
                        continue
                    origin = (catalog, shelf.collection and shelf.collection.id)
                    index = self._indexes.get((name, probe))
                    if index is None or index.origin != origin:
                        index = self._indexes[name, probe] = _Index(catalog, kind, origin)
                    index.update(shelf, encoder)
                    return action(index, shelf)
        raise AssertionError("count() never ends")

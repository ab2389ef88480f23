"""Where a store lives. This file has what all places share, memory and servers."""

import hashlib
import os
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple

from langchain_pokemqa.edits.chroma import FORK_GATE, Database, Embedded, explained, reconnect
from langchain_pokemqa.edits.log import FORMAT, Log
from langchain_pokemqa.errors import StoreError

if TYPE_CHECKING:
    from chromadb import Collection
    from chromadb.api import ClientAPI


class Shelf(NamedTuple):
    """Access to one derived collection of vectors, if there is one."""

    collection: "Collection | None" = None
    add: Callable[[list[str], Any], None] | None = None
    """None where nothing can be written."""

    @classmethod
    def of(cls, database: Database, name: str, probe: str, read_only: bool = False) -> "Shelf":
        """A new collection records `probe`, by which its encoder is recognised."""
        collection = database.get(name)
        if read_only:
            return cls(collection)
        collection = collection or database.create(name, {"space": "l2"}, {"probe": probe})
        return cls(collection, collection.add)

    def load(self) -> None:
        """Read the index from disk, which raises if it is damaged."""
        if self.collection is not None:
            self.collection.get(limit=1, include=["embeddings"])


def prefix_of(namespace: str) -> str:
    """A hash fits any namespace to Chroma's rules for names, and to any file system's."""
    return f"pokemqa-{hashlib.sha256(namespace.encode()).hexdigest()[:32]}"


class Place(ABC):
    description: str
    page_bytes = 64_000
    writes_between_syncs = 1

    def __init__(self, read_only: bool) -> None:
        self.read_only = read_only

    @abstractmethod
    def stamp(self, namespace: str) -> object:
        """A value that changes with every write, or None if only the log can tell."""

    @abstractmethod
    def log(self, namespace: str, *, write: bool = False) -> AbstractContextManager[Log | None]:
        """The namespace's log. Only writing creates it."""

    @abstractmethod
    def shelf(self, namespace: str, name: str, probe: str) -> AbstractContextManager[Shelf]: ...

    @abstractmethod
    def erase_traces(self, namespace: str) -> None:
        """After a purge, drop the vectors and whatever else may keep the text."""

    def close(self) -> None:  # noqa: B027 (not every place holds something)
        """Release what this place holds."""

    def _check_room(self) -> None:  # noqa: B027 (only a folder can tell)
        """Raise if there is no room for another page."""

    def _open_log(self, database: Database, namespace: str, write: bool) -> Log | None:
        name = f"{prefix_of(namespace)}-log"
        collection = database.get(name)
        if collection is None and write:
            # The log's vectors are never searched, so their index is as cheap as Chroma allows.
            hnsw = {"max_neighbors": 2, "ef_construction": 2}
            hnsw["sync_threshold"] = self.writes_between_syncs
            collection = database.create(name, hnsw, {"format": FORMAT, "namespace": namespace})
        return None if collection is None else Log(collection, self.page_bytes, self._check_room)


class Server(Place):
    """Behind a Chroma client. There is no lock, and the log orders the writers."""

    page_bytes = 8_000
    writes_between_syncs = 100

    def __init__(self, client: "ClientAPI", description: str, read_only: bool) -> None:
        super().__init__(read_only)
        self.description = description
        self._client = client
        self._logs: dict[str, Log] = {}
        self._pid = os.getpid()

    @property
    def _database(self) -> Database:
        if self._pid != os.getpid():  # A child must not share its parent's connections.
            self._client, self._logs, self._pid = reconnect(self._client), {}, os.getpid()
        return Database(self._client)

    def stamp(self, namespace: str) -> None:
        return None

    @contextmanager
    def log(self, namespace: str, *, write: bool = False) -> Iterator[Log | None]:
        with explained(self.description):
            database = self._database
            log = self._logs.get(namespace) or self._open_log(database, namespace, write)
            if log:
                self._logs[namespace] = log
            try:
                yield log
            except Exception:
                self._logs.pop(namespace, None)  # The collection may have been replaced.
                raise

    @contextmanager
    def shelf(self, namespace: str, name: str, probe: str) -> Iterator[Shelf]:
        with explained(self.description):
            yield Shelf.of(self._database, _vectors(namespace) + name, probe, self.read_only)

    def erase_traces(self, namespace: str) -> None:
        with explained(self.description):
            self._database.drop(_vectors(namespace))


class Memory(Place):
    description = "the edit store in memory"

    def __init__(self, read_only: bool) -> None:
        super().__init__(read_only)
        self._writes: Counter[str] = Counter()

    @cached_property
    def _database(self) -> Embedded:
        return Embedded()

    def stamp(self, namespace: str) -> int:
        return self._writes[namespace]

    @contextmanager
    def log(self, namespace: str, *, write: bool = False) -> Iterator[Log | None]:
        if not write and namespace not in self._writes:
            yield None
            return
        with FORK_GATE, explained(self.description):
            if self._database.pid != os.getpid():
                raise StoreError(
                    "A store in memory belongs to the process that filled it; "
                    "give forked workers a folder or a server."
                )
            self._writes[namespace] += write
            yield self._open_log(self._database, namespace, write)

    @contextmanager
    def shelf(self, namespace: str, name: str, probe: str) -> Iterator[Shelf]:
        with explained(self.description):
            if Embedded.is_stalled:
                yield Shelf()
            else:
                yield Shelf.of(self._database, _vectors(namespace) + name, probe)

    def erase_traces(self, namespace: str) -> None:
        self._database.drop(_vectors(namespace))

    def close(self) -> None:
        if "_database" in vars(self):
            self._database.close()


def _vectors(namespace: str) -> str:
    return f"{prefix_of(namespace)}-vectors-"

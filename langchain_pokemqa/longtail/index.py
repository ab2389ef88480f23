"""Passages and their vectors, in Chroma."""

import secrets
import threading
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, nullcontext
from hashlib import sha256
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import numpy as np
import orjson
from filelock import FileLock
from langchain_core.documents import Document
from langchain_core.embeddings import Embeddings

from langchain_pokemqa.edits.chroma import Database, Embedded, explained
from langchain_pokemqa.encoders import SentenceEncoder
from langchain_pokemqa.longtail.dpr import DPREncoder
from langchain_pokemqa.longtail.passages import passage, read_passages
from langchain_pokemqa.progress import progress
from langchain_pokemqa.text import one_line

if TYPE_CHECKING:
    from chromadb.api import ClientAPI

_BATCH_SIZE = 512


class PassageIndex:
    """Passages in a folder that processes may share, on a Chroma `client`, or else in memory.

    Each encoder has a collection of its own.
    """

    def __init__(
        self,
        path: str | Path | None = None,
        encoder: Embeddings | None = None,
        client: "ClientAPI | None" = None,
    ) -> None:
        self.encoder = encoder or SentenceEncoder()
        self._folder = Path(path).absolute() if path and not client else None
        self._database = Database(client) if client else None
        self._collection: Any = None
        self._stamp = b""
        self._turn = threading.Lock()

    @classmethod
    def from_files(cls, *files: str | Path, **options: Any) -> Self:
        """An index with the passages of JSON, JSON Lines or DPR TSV files added."""
        index = cls(**options)
        index.add(one for file in files for one in read_passages(file))
        return index

    def __len__(self) -> int:
        with self._opened() as collection:
            return int(collection.count())

    def add(self, documents: Iterable[Document]) -> int:
        """Embed the passages that are not there yet, and return how many those were."""
        added = 0
        remaining = progress(documents, "Indexing passages")
        while batch := list(islice(remaining, _BATCH_SIZE)):
            titled = (
                passage(one.page_content, one.metadata.get("title"), one.metadata) for one in batch
            )
            new = {str(one.id): one for one in titled}
            with self._opened() as collection:
                for known in collection.get(ids=list(new), include=[])["ids"]:
                    del new[known]
            if not new:
                continue
            vectors = self.encoder.embed_documents([titled_text(one) for one in new.values()])
            with self._opened(write=True) as collection:
                collection.add(
                    ids=list(new),
                    embeddings=np.asarray(vectors, np.float32),
                    documents=[one.page_content for one in new.values()],
                    metadatas=[_packed(one.metadata) for one in new.values()],
                )
            added += len(new)
        return added

    def search(self, query: str, k: int) -> list[Document]:
        """The nearest passages, best first, with `title` and `score` in their metadata."""
        vector = self.encoder.embed_query(query)
        with self._opened() as collection:
            found = collection.query(query_embeddings=[vector], n_results=k)
        columns = (found[name][0] for name in ("ids", "documents", "metadatas", "distances"))
        return [
            Document(text, id=identity, metadata={**_unpacked(metadata), "score": 1 - distance})
            for identity, text, metadata, distance in zip(*columns, strict=True)
        ]

    def similarities(self, text: str, ids: list[str]) -> dict[str, float]:
        """The cosine between a text and each of the passages."""
        with self._opened() as collection:
            stored = collection.get(ids=ids, include=["embeddings"])
        vectors = stored["embeddings"] / np.linalg.norm(stored["embeddings"], axis=1, keepdims=True)
        query = np.asarray(self.encoder.embed_query(text))
        return dict(zip(stored["ids"], vectors @ query / np.linalg.norm(query), strict=True))

    @contextmanager
    def _opened(self, write: bool = False) -> Iterator[Any]:
        """Embedded Chroma misses other processes' writes, so it is reopened after each of them."""
        lock = FileLock(self._folder / "lock") if self._folder else nullcontext()
        with explained(f"the passage index {self._folder or ''}".strip()), self._turn, lock:
            stamp = self._folder / "stamp" if self._folder else None
            current = stamp.read_bytes() if stamp and stamp.exists() else b""
            if self._collection is None or current != self._stamp:
                self._collection, self._stamp = self._open(), current
            if stamp and write:
                self._stamp = secrets.token_bytes(8)
                stamp.write_bytes(self._stamp)
            yield self._collection

    def _open(self) -> Any:
        if isinstance(self._database, Embedded):
            self._database.close()
            self._database = None
        self._database = self._database or Embedded(self._folder)
        model = getattr(self.encoder, "model_name", None) or getattr(self.encoder, "model", "")
        identity = f"{type(self.encoder).__name__} {model}"
        space = "ip" if isinstance(self.encoder, DPREncoder) else "cosine"
        return self._database.create(
            f"passages-{sha256(identity.encode()).hexdigest()[:16]}",
            {"space": space, "ef_construction": 200, "ef_search": 400},
            {"encoder": identity},
        )


def _packed(metadata: dict[str, Any]) -> dict[str, str]:
    """Chroma takes no nested or empty values, so all but the title is stored as JSON."""
    rest = {key: value for key, value in metadata.items() if key != "title"}
    return {"title": metadata["title"], "rest": orjson.dumps(rest, default=str).decode()}


def _unpacked(stored: dict[str, str]) -> dict[str, Any]:
    return {"title": stored["title"], **orjson.loads(stored.get("rest", "{}"))}


def titled_text(document: Document) -> str:
    return f"{one_line(document.metadata['title'])}\n{document.page_content}"

"""Derived vectors on disk: a Chroma folder for each collection, so that one can be thrown away."""

import os
import shutil
import tempfile
import weakref
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from langchain_pokemqa.edits.chroma import Embedded
from langchain_pokemqa.edits.locking import Stamp, locked
from langchain_pokemqa.edits.places import Shelf

_UNFINISHED = b"-" * 16
_COLLECTION = "vectors"


def discard_vectors(folder: Path) -> None:
    """The folder itself stays, because it is the lock."""
    Stamp(folder).write(_UNFINISHED)
    if (folder / "chroma").exists():
        shutil.rmtree(folder / "chroma")


class VectorFolder:
    """Kept open until another process changes it."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._stamp = Stamp(path)
        self._seen: bytes | None = None
        self._database: Embedded | None = None
        self._shelf = Shelf()

    @contextmanager
    def opened(self, probe: str) -> Iterator[Shelf]:
        self._path.mkdir(parents=True, exist_ok=True)
        with locked(self._path):
            if self._stamp.read() != self._seen:
                try:
                    self._reopen(probe)
                except Exception:  # Vectors are derived, so damage is mended by starting again.
                    discard_vectors(self._path)
                    self._reopen(probe)
            yield self._shelf

    def _is_built(self) -> bool:
        return self._stamp.read() not in (b"", _UNFINISHED)

    def _reopen(self, probe: str) -> None:
        if self._database:
            self._database.close()
        if not self._is_built():
            discard_vectors(self._path)
        self._database = Embedded(self._path / "chroma")
        self._shelf = Shelf.of(self._database, _COLLECTION, probe)._replace(add=self._add)
        self._shelf.load()
        self._seen = self._stamp.read() if self._is_built() else self._stamp.write()

    def _add(self, ids: list[str], vectors: Any) -> None:
        assert self._shelf.collection is not None
        self._stamp.write(_UNFINISHED)
        self._shelf.collection.add(ids, vectors)
        self._seen = self._stamp.write()


class VectorCopy(VectorFolder):
    """For a read-only store: a private copy of the vectors that were built ahead of time."""

    @contextmanager
    def opened(self, probe: str) -> Iterator[Shelf]:
        if not self._path.exists():
            yield Shelf()
            return
        with locked(self._path):
            if not self._is_built():
                self._database, self._shelf = None, Shelf()
            elif self._database is None:
                with suppress(Exception):  # Without the copy, the vectors are computed again.
                    self._reopen(probe)
        yield self._shelf

    def _reopen(self, probe: str) -> None:
        copy = Path(tempfile.mkdtemp(prefix="pokemqa-"))
        try:
            for file in (self._path / "chroma").rglob("*.*"):
                target = copy / file.relative_to(self._path / "chroma")
                target.parent.mkdir(exist_ok=True)
                shutil.copyfile(file, target)
            self._database = Embedded(copy)
        finally:
            weakref.finalize(self._database or self, _remove, copy, os.getpid())
        shelf = Shelf.of(self._database, _COLLECTION, probe, read_only=True)
        shelf.load()
        self._shelf = shelf


def _remove(copy: Path, pid: int) -> None:
    if pid == os.getpid():
        shutil.rmtree(copy, ignore_errors=True)

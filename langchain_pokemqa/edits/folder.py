"""A store in a folder that many processes share.

Embedded Chroma assumes that it is alone. So it is opened under a file lock, the log only for one
operation at a time, and a stamp file tells a reader in one system call whether anything changed.
"""

import os
import secrets
import shutil
import sqlite3
import sys
import tempfile
import threading
import weakref
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from pathlib import Path
from typing import Any

import orjson
from cachetools import LRUCache

from langchain_pokemqa.edits.chroma import CACHE_LOCK, FORK_GATE, Embedded, explained
from langchain_pokemqa.edits.log import FORMAT, Log, check_format
from langchain_pokemqa.edits.places import VECTOR_SETTINGS, Place, Shelf, prefix_of
from langchain_pokemqa.errors import StoreError

MARKER = "pokemqa.json"
_DATABASE = "chroma.sqlite3"
_UNFINISHED = b"-" * 16
_OPEN_VECTOR_FOLDERS = 16


@contextmanager
def _locked(folder: Path) -> Iterator[None]:
    """Exclude other threads and processes. The system unlocks when a holder dies."""
    if sys.platform == "win32":
        from filelock import FileLock

        with FileLock(folder / ".lock"):
            yield
    else:
        import fcntl

        descriptor = os.open(folder, os.O_RDONLY)  # Unlike a lock file, this works read-only.
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX)
            yield
        finally:
            fcntl.flock(descriptor, fcntl.LOCK_UN)  # A forked child may hold a copy.
            os.close(descriptor)


class _Stamp:
    def __init__(self, folder: Path) -> None:
        self._path = str(folder / "stamp")

    def read(self) -> bytes:
        try:
            descriptor = os.open(self._path, os.O_RDONLY)
        except FileNotFoundError:
            return b""
        try:
            return os.read(descriptor, 64)
        finally:
            os.close(descriptor)

    def write(self, value: bytes | None = None) -> bytes:
        """In place, which needs no free space."""
        value = value or secrets.token_hex(8).encode()
        with open(os.open(self._path, os.O_WRONLY | os.O_CREAT, 0o666), "wb") as file:
            file.write(value)
        return value


class Folder(Place):
    def __init__(self, path: Path, read_only: bool, create: bool = True) -> None:
        super().__init__(read_only)
        self.path = path.expanduser().absolute()
        self.description = f"the edit store {path}"
        self._stamp = _Stamp(self.path)
        self._shelves: LRUCache[Path, _VectorFolder] = LRUCache(_OPEN_VECTOR_FOLDERS)
        with explained(self.description):
            if self.path.is_file():
                raise StoreError(f"{path} is a file, and an edit store is a folder.")
            if create and not read_only and not (self.path / MARKER).exists():
                self._create()
            if not (self.path / MARKER).exists():
                raise StoreError(f"There is no edit store at {path}; check the path.")
            self._check_format()

    def _create(self) -> None:
        self.path.mkdir(parents=True, exist_ok=True)
        with _locked(self.path):
            names = {file.name for file in self.path.iterdir()} - {"lost+found"}
            if MARKER in names:
                return
            if not all(name.startswith(".") for name in names):
                raise StoreError(
                    f"{self.path} holds other files and is not an edit store; "
                    "name a new or empty folder."
                )
            with (self.path / f".{MARKER}").open("wb") as draft:
                draft.write(orjson.dumps({"format": FORMAT}))
                draft.flush()
                os.fsync(draft.fileno())
            Path(draft.name).replace(self.path / MARKER)

    def _check_format(self) -> None:
        marker = orjson.loads((self.path / MARKER).read_bytes())
        check_format(marker.get("format"), f"The edit store {self.path}")

    def stamp(self, namespace: str) -> bytes:
        try:
            return self._stamp.read()
        except OSError as error:
            raise StoreError(f"Cannot read {self.description}: {error}.") from error

    @contextmanager
    def log(self, namespace: str, *, write: bool = False) -> Iterator[Log | None]:
        with explained(self.description), _locked(self.path), FORK_GATE, ExitStack() as stack:
            self._check_format()
            folder = self.path / "log"
            if write:
                self._stamp.write()  # First: readers then wait, and notice even if this one dies.
            elif not (folder / _DATABASE).exists():
                yield None
                return
            elif self.read_only or not os.access(folder / _DATABASE, os.W_OK):
                # Chroma writes to whatever it opens.
                copy = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="pokemqa-")))
                for file in folder.glob(f"{_DATABASE}*"):
                    shutil.copyfile(file, copy / file.name)
                folder = copy
            # The index of the log's dummy vectors is the one part that a crash can corrupt.
            for index in folder.glob("*/"):
                shutil.rmtree(index)
            database = stack.enter_context(closing(Embedded(folder)))
            yield self._open_log(database, namespace, write)

    @contextmanager
    def shelf(self, namespace: str, name: str) -> Iterator[Shelf]:
        if Embedded.is_stalled:
            yield Shelf()
            return
        path = self.path / "vectors" / prefix_of(namespace) / name
        with CACHE_LOCK:
            if path not in self._shelves:
                is_writable = not self.read_only and os.access(self.path, os.W_OK)
                self._shelves[path] = (_VectorFolder if is_writable else _VectorCopy)(path)
            vectors = self._shelves[path]
        with explained(self.description), vectors.opened() as shelf:
            yield shelf

    def erase_traces(self, namespace: str) -> None:
        with explained(self.description):
            for path in (self.path / "vectors" / prefix_of(namespace)).glob("*/"):
                with _locked(path):
                    _empty(path)
            with (
                _locked(self.path),
                FORK_GATE,
                closing(sqlite3.connect(self.path / "log" / _DATABASE)) as database,
            ):
                database.execute("VACUUM")  # Free pages keep what was deleted from them.

    def close(self) -> None:
        with CACHE_LOCK:
            self._shelves.clear()


def _empty(folder: Path) -> None:
    """The folder itself stays, because it is the lock."""
    _Stamp(folder).write(_UNFINISHED)
    shutil.rmtree(folder / "chroma", ignore_errors=True)


class _VectorFolder:
    """One derived collection, kept open until another process changes it."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._stamp = _Stamp(path)
        self._seen: bytes | None = None
        self._database: Embedded | None = None
        self._shelf = Shelf()

    @contextmanager
    def opened(self) -> Iterator[Shelf]:
        self._path.mkdir(parents=True, exist_ok=True)
        with _locked(self._path):
            if self._stamp.read() != self._seen:
                try:
                    self._reopen()
                except Exception:  # Vectors are derived, so damage is mended by starting again.
                    _empty(self._path)
                    self._reopen()
            yield self._shelf

    def _reopen(self) -> None:
        if self._database:
            self._database.close()
        if self._stamp.read() in (b"", _UNFINISHED):
            _empty(self._path)
        self._database = Embedded(self._path / "chroma")
        collection = self._database.create("vectors", VECTOR_SETTINGS, {"format": FORMAT})
        collection.count()  # Loads the index, and so finds any damage.
        self._shelf = Shelf(collection, collection.id, self._add)
        seen = self._stamp.read()
        self._seen = self._stamp.write() if seen == _UNFINISHED else seen

    def _add(self, ids: list[str], vectors: Any) -> None:
        assert self._shelf.collection is not None
        self._stamp.write(_UNFINISHED)
        self._shelf.collection.add(ids, vectors)
        self._seen = self._stamp.write()


class _VectorCopy(_VectorFolder):
    """For a read-only store: a private copy of the vectors that were built ahead of time."""

    def __init__(self, path: Path) -> None:
        super().__init__(path)
        self._turn = threading.Lock()

    @contextmanager
    def opened(self) -> Iterator[Shelf]:
        with self._turn:
            is_built = self._stamp.read() not in (b"", _UNFINISHED)
            if not is_built:
                self._database, self._shelf = None, Shelf()
            elif self._database is None:
                with suppress(Exception):  # Without the copy, the vectors are computed again.
                    self._reopen()
            yield self._shelf

    def _reopen(self) -> None:
        copy = Path(tempfile.mkdtemp(prefix="pokemqa-"))
        try:
            with _locked(self._path):
                shutil.copytree(
                    self._path / "chroma", copy, copy_function=shutil.copyfile, dirs_exist_ok=True
                )
            for folder in (copy, *copy.glob("*/")):
                folder.chmod(0o700)
            self._database = Embedded(copy)
        finally:
            weakref.finalize(self._database or self, _discard, copy, os.getpid())
        if collection := self._database.get("vectors"):
            collection.count()
            self._shelf = Shelf(collection, collection.id)


def _discard(copy: Path, pid: int) -> None:
    if pid == os.getpid():
        shutil.rmtree(copy, ignore_errors=True)

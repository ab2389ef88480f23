"""A store in a folder that many processes share.

Embedded Chroma assumes that it is alone. So it is opened under a file lock, the log only for one
operation at a time, and a stamp file tells a reader in one system call whether anything changed.
"""

import errno
import os
import shutil
import sqlite3
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from pathlib import Path

import orjson
from cachetools import LRUCache

from langchain_pokemqa.edits.chroma import CACHE_LOCK, FORK_GATE, Embedded, explained
from langchain_pokemqa.edits.locking import Stamp, locked
from langchain_pokemqa.edits.log import FORMAT, Log, check_format
from langchain_pokemqa.edits.places import Place, Shelf, prefix_of
from langchain_pokemqa.edits.vector_folders import VectorCopy, VectorFolder, discard_vectors
from langchain_pokemqa.errors import StoreError

MARKER = "pokemqa.json"
_DATABASE = "chroma.sqlite3"
_OPEN_VECTOR_FOLDERS = 16
_SPARE_BYTES = 2_000_000
_DROP_UNAPPLIED = (
    "DELETE FROM embeddings_queue WHERE seq_id > (SELECT IFNULL(MAX(seq_id), 0) FROM max_seq_id)"
)


class Folder(Place):
    def __init__(self, path: Path, read_only: bool, create: bool = True) -> None:
        super().__init__(read_only)
        self.path = path.expanduser().absolute()
        self.description = f"the edit store {path}"
        self._stamp = Stamp(self.path)
        self._shelves: LRUCache[Path, VectorFolder] = LRUCache(_OPEN_VECTOR_FOLDERS)
        with explained(self.description):
            if self.path.is_file():
                raise StoreError(f"{path} is a file, and an edit store is a folder.")
            if create and not read_only and not self._exists():
                self._create()
            self._check()

    def _check(self) -> None:
        if not self._exists():
            raise StoreError(f"There is no edit store at {self.path}; check the path.")

    def _exists(self) -> bool:
        """Whether the store is there. Anything else in its place is an error."""
        names = {file.name for file in self.path.glob("[!.]*")} - {"lost+found"}
        if (self.path / MARKER).exists():
            marker = orjson.loads((self.path / MARKER).read_bytes())
            check_format(marker.get("format"), f"The edit store {self.path}")
            return True
        if names:
            raise StoreError(
                f"{self.path} holds other files and is not an edit store; "
                "name a store, or a new or empty folder."
            )
        return False

    def _create(self) -> None:
        self.path.mkdir(parents=True, exist_ok=True)
        with locked(self.path):
            if not self._exists():
                with (self.path / f".{MARKER}").open("wb") as draft:
                    draft.write(orjson.dumps({"format": FORMAT}))
                    draft.flush()
                    os.fsync(draft.fileno())
                Path(draft.name).replace(self.path / MARKER)

    def stamp(self, namespace: str) -> bytes:
        try:
            return self._stamp.read()
        except OSError as error:
            raise StoreError(f"Cannot read {self.description}: {error}.") from error

    @contextmanager
    def log(self, namespace: str, *, write: bool = False) -> Iterator[Log | None]:
        with explained(self.description), ExitStack() as stack:
            self._check()
            stack.enter_context(locked(self.path))
            stack.enter_context(FORK_GATE)
            folder = self.path / "log"
            if write:
                self._check_room()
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
            try:
                with closing(Embedded(folder)) as database:
                    yield self._open_log(database, namespace, write)
            except Exception:
                if write:  # Chroma would retry the failed record on every read, and fail those too.
                    with suppress(sqlite3.Error):
                        self._execute(_DROP_UNAPPLIED)
                raise

    def _check_room(self) -> None:
        """Stop short of a full disk, on which Chroma cannot even be opened to read."""
        if shutil.disk_usage(self.path).free < _SPARE_BYTES:
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    def _execute(self, statement: str) -> None:
        path = self.path / "log" / _DATABASE
        with closing(sqlite3.connect(path, isolation_level=None)) as database:
            database.execute(statement)

    @contextmanager
    def shelf(self, namespace: str, name: str, probe: str) -> Iterator[Shelf]:
        if Embedded.is_stalled:
            yield Shelf()
            return
        path = self.path / "vectors" / prefix_of(namespace) / name
        with CACHE_LOCK:
            if path not in self._shelves:
                is_writable = not self.read_only and os.access(self.path, os.W_OK)
                self._shelves[path] = (VectorFolder if is_writable else VectorCopy)(path)
            vectors = self._shelves[path]
        with explained(self.description), vectors.opened(probe) as shelf:
            yield shelf

    def erase_traces(self, namespace: str) -> None:
        with explained(self.description):
            for path in (self.path / "vectors" / prefix_of(namespace)).glob("*/"):
                with locked(path):
                    discard_vectors(path)
            with locked(self.path), FORK_GATE:
                self._execute("VACUUM")  # Free pages keep what was deleted from them.

    def close(self) -> None:
        with CACHE_LOCK:
            self._shelves.clear()

"""How processes take turns on a folder, and tell each other that it has changed."""

import os
import secrets
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path


@contextmanager
def locked(folder: Path) -> Iterator[None]:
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


class Stamp:
    """A small file that a writer changes, and that a reader checks in microseconds."""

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
        with os.fdopen(os.open(self._path, os.O_WRONLY | os.O_CREAT, 0o666), "wb") as file:
            file.write(value)
        return value

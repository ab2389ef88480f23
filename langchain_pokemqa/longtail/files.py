"""Reading large, possibly compressed files in pieces."""

import bz2
import codecs
import gzip
import zlib
from collections.abc import Iterator
from io import BufferedIOBase
from pathlib import Path
from typing import Any, NamedTuple

import orjson

from langchain_pokemqa.errors import InputError

MAX_LINE_BYTES = 128 << 20
_READ_BYTES = 1 << 18


class Chunk(NamedTuple):
    """Whole lines of a file, and the number of the first."""

    data: bytes
    line: int

    def lines(self) -> Iterator[tuple[int, bytes]]:
        return enumerate(self.data.split(b"\n"), self.line)

    def text(self, path: Path) -> str:
        try:
            return self.data.decode()
        except UnicodeDecodeError as error:
            line = self.line + self.data.count(b"\n", 0, error.start)
            raise InputError(f"{path}, line {line}: not UTF-8. Save the file as UTF-8.") from None


class TruncatedError(InputError):
    """A file ends too early."""


def open_binary(path: Path) -> BufferedIOBase:
    if path.suffix.lower() == ".gz":
        return gzip.open(path)
    return bz2.open(path) if path.suffix.lower() == ".bz2" else path.open("rb")


def content_suffix(path: Path) -> str:
    """The suffix that names the format, under any that names the compression."""
    return Path(path.name.lower().removesuffix(".gz").removesuffix(".bz2")).suffix


def read_chunks(path: Path, size: int = 1 << 22) -> Iterator[Chunk]:
    """The file in pieces of about `size` bytes. Every whole line is yielded before any error."""
    line, pending, failure = 1, bytearray(), None
    with open_binary(path) as file:
        while True:
            try:
                piece = file.read1(_READ_BYTES)
            except (EOFError, OSError, zlib.error) as error:
                piece, failure = b"", error
            pending += piece
            if (
                piece
                and len(pending) < MAX_LINE_BYTES
                and (len(pending) < size or b"\n" not in piece)
            ):
                continue
            end = pending.rfind(b"\n") + 1 if piece or failure else len(pending)
            if end:
                data = bytes(memoryview(pending)[:end])
                del pending[:end]
                yield Chunk(data.removeprefix(codecs.BOM_UTF8), line)
                line += data.count(b"\n")
            if len(pending) >= MAX_LINE_BYTES:
                raise InputError(f"{path}, line {line}: longer than {MAX_LINE_BYTES >> 20} MiB.")
            if not piece:
                break
    if failure:
        raise TruncatedError(f"{path}, line {line}: the file is truncated or damaged ({failure}).")


def read_lines(path: Path) -> Iterator[tuple[int, bytes]]:
    """The lines that are not blank, with their numbers."""
    for chunk in read_chunks(path):
        yield from ((number, line) for number, line in chunk.lines() if line.strip())


def read_json(path: Path) -> Any:
    try:
        return orjson.loads(b"".join(chunk.data for chunk in read_chunks(path)))
    except orjson.JSONDecodeError as error:
        raise InputError(f"{path}, line {error.lineno}: not valid JSON ({error.msg}).") from None

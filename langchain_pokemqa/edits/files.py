"""Files of edits: CSV, TSV, xlsx, JSON, JSON Lines and MQuAKE's cases."""

import json
import os
import re
from collections.abc import Iterable, Iterator
from itertools import chain
from pathlib import Path
from typing import IO, Any

import orjson

from langchain_pokemqa.disk import replacing
from langchain_pokemqa.edits import tables
from langchain_pokemqa.edits.edit import Edit
from langchain_pokemqa.edits.rows import COLUMNS, cells_of, edit_from_rewrite, edit_from_row
from langchain_pokemqa.errors import InputError

FilePath = str | os.PathLike[str]
FORMATS = ("csv", "tsv", "xlsx", "json", "jsonl")
MAX_FILE_BYTES = 250_000_000
MAX_FILE_EDITS = 1_000_000
_PROBLEMS_SHOWN = 10
_DELIMITERS = {"csv": ",", "tsv": "\t"}
_OTHER_SUFFIXES = {"ndjson": "jsonl", "tab": "tsv", "txt": "tsv"}
_SPACE = re.compile(r"\s*")


def checked_format(name: str) -> str:
    name = name.lower().removeprefix(".")
    if _OTHER_SUFFIXES.get(name, name) not in FORMATS:
        raise InputError(
            f"{name!r:.60} is not a known format; end the file's name in one of "
            f"{', '.join(FORMATS)}, or give the format."
        )
    return _OTHER_SUFFIXES.get(name, name)


def read_edits(path: FilePath, format: str | None = None) -> list[Edit]:
    """All the edits of a file, or an error that names its bad rows by line."""
    path = Path(path).expanduser()
    try:
        content = _content(path)
        return _edits(_rows(content, checked_format(format or path.suffix)))
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from error
    except InputError as error:
        raise InputError(f"{path}: {error}") from error.__cause__


def write_edits(edits: Iterable[Edit], path: FilePath, format: str | None = None) -> None:
    """Write a file that `read_edits` reads back. An existing one is replaced only on success."""
    path = Path(path).expanduser()
    format = checked_format(format or path.suffix)
    try:
        with replacing(path) as draft, draft.open("wb") as file:
            dump_edits(edits, file, format)
    except OSError as error:
        raise InputError(f"Cannot write {path}: {error.strerror}.") from error


def dump_edits(edits: Iterable[Edit], file: IO[bytes], format: str) -> None:
    format = checked_format(format)
    objects = (edit.model_dump(mode="json") for edit in edits)
    rows = chain([COLUMNS], map(cells_of, edits))
    if format == "jsonl":
        file.writelines(orjson.dumps(fields) + b"\n" for fields in objects)
    elif format == "json":
        file.write(b"[" + b",".join(b"\n" + orjson.dumps(fields) for fields in objects) + b"\n]\n")
    elif format == "xlsx":
        tables.write_workbook(rows, file)
    else:
        tables.write_delimited(rows, file, _DELIMITERS[format])


def _content(path: Path) -> bytes:
    with path.open("rb") as file:
        is_small = path.stat().st_size <= MAX_FILE_BYTES
        if is_small and len(content := file.read(MAX_FILE_BYTES + 1)) <= MAX_FILE_BYTES:
            return content
    raise InputError(f"it is over the limit of {MAX_FILE_BYTES:,} bytes; split it.")


def _rows(content: bytes, format: str) -> Iterator[tuple[str, Any]]:
    if format == "xlsx":
        return tables.read_workbook(content)
    try:
        text = content.decode("utf-8-sig")
    except UnicodeDecodeError as error:
        line = content.count(b"\n", 0, error.start) + 1
        raise InputError(f"line {line} is not UTF-8 text; save the file as UTF-8.") from None
    if format == "json" and not text.strip():
        raise InputError("it is empty.")
    if format in _DELIMITERS:
        return tables.read_delimited(text, _DELIMITERS[format])
    return _json_values(text)


def _edits(rows: Iterable[tuple[str, Any]]) -> list[Edit]:
    edits: list[Edit] = []
    problems: list[str] = []
    for where, row in rows:
        try:
            edits += _edits_of(row)
        except InputError as error:
            problems.append(f"{where}: {error}")
        if len(problems) == _PROBLEMS_SHOWN:
            problems.append("The rest was not checked.")
            break
        if len(edits) > MAX_FILE_EDITS:
            raise InputError(f"it is over the limit of {MAX_FILE_EDITS:,} edits; split it.")
    if problems:
        raise InputError(" ".join(problems))
    return edits


def _edits_of(row: Any) -> list[Edit]:
    match row:
        case InputError():
            raise row
        case {"requested_rewrite": [*rewrites]}:
            return [edit_from_rewrite(rewrite) for rewrite in rewrites]
        case {"requested_rewrite": rewrite} | ({"target_new": _} as rewrite):
            return [edit_from_rewrite(rewrite)]
        case dict():
            return [edit_from_row(row)]
    raise InputError(f"expected an object with an edit's fields, not {row!r:.60}.")


def _json_values(text: str) -> Iterator[tuple[str, Any]]:
    """Each value of JSON Lines, or each item of an array, with the line that it starts on."""
    decoder, verbatim = json.JSONDecoder(), json.JSONDecoder(parse_float=str)

    def after_space(position: int) -> int:
        return _SPACE.match(text, position).end()  # type: ignore[union-attr]

    line, counted = 1, 0
    opening = re.match(r'\s*(\{\s*"edits"\s*:\s*)?\[', text)
    closing = "" if not opening else r"\]\s*\}" if opening[1] else r"\]"
    finish = re.compile(rf"{closing}\s*\Z")
    position = after_space(opening.end() if opening else 0)
    try:
        while not finish.match(text, position):
            line, counted = line + text.count("\n", counted, position), position
            value, end = decoder.raw_decode(text, position)
            if isinstance(value, dict) and float in map(type, value.values()):
                written = verbatim.raw_decode(text, position)[0]  # Version 1.10 is not 1.1.
                value |= {key: written[key] for key in value if isinstance(value[key], float)}
            yield f"line {line}", value
            position = after_space(end)
            if opening and not finish.match(text, position):
                if not text.startswith(",", position):
                    raise json.JSONDecodeError("Expecting ',' or the end", text, position)
                position = after_space(position + 1)
    except json.JSONDecodeError as error:
        at_fault = error.lineno if opening else line
        raise InputError(f"line {at_fault} is not valid JSON: {error.msg}.") from None
    except (RecursionError, ValueError):
        raise InputError(f"line {line} has a value too deep or too long to read.") from None

"""Passage files: JSON, JSON Lines and DPR's TSV."""

import csv
from collections.abc import Iterator, Mapping
from hashlib import sha256
from io import StringIO
from pathlib import Path
from typing import Any

import orjson
from langchain_core.documents import Document

from langchain_pokemqa.errors import InputError
from langchain_pokemqa.longtail.files import content_suffix, read_chunks, read_json, read_lines

_TEXT_KEYS = ("text", "page_content", "contents")
_PLACE_KEYS = ("source", "url")


def passage(text: str, title: object = "", metadata: Mapping[str, Any] | None = None) -> Document:
    """A passage whose id follows from its content, so that indexing it twice does nothing."""
    title = str(title or "")
    identity = sha256(orjson.dumps([title, text])).hexdigest()[:24]
    return Document(text, id=identity, metadata={**(metadata or {}), "title": title})


def read_passages(path: str | Path) -> Iterator[Document]:
    """The passages of a file, which may be compressed. Only a `.json` file is read whole."""
    path = Path(path)
    readers = {".json": _json_records, ".jsonl": _line_records, ".tsv": _table_records}
    if content_suffix(path) not in readers:
        raise InputError(f"{path}: a passage file's name must end in .json, .jsonl or .tsv.")
    for place, record in readers[content_suffix(path)](path):
        nested = record.get("paragraphs") if isinstance(record, dict) else None
        for item in nested if isinstance(nested, list) else [record]:
            fields = item if isinstance(item, dict) else {"text": item}
            text = next((fields[key] for key in _TEXT_KEYS if key in fields), None)
            if not isinstance(text, str):
                raise InputError(f'{path}, {place}: expected a passage with a "text".')
            if text.strip():
                yield passage(
                    text,
                    fields.get("title"),
                    {key: fields[key] for key in _PLACE_KEYS if key in fields},
                )


def _json_records(path: Path) -> Iterator[tuple[str, object]]:
    records = read_json(path)
    if not isinstance(records, list):
        raise InputError(f"{path}: expected a JSON list of passages.")
    return ((f"record {number}", record) for number, record in enumerate(records, 1))


def _line_records(path: Path) -> Iterator[tuple[str, object]]:
    for number, line in read_lines(path):
        try:
            yield f"line {number}", orjson.loads(line)
        except orjson.JSONDecodeError as error:
            raise InputError(f"{path}, line {number}: not valid JSON ({error.msg}).") from None


def _table_records(path: Path) -> Iterator[tuple[str, object]]:
    lines = (line for chunk in read_chunks(path) for line in StringIO(chunk.text(path), newline=""))
    rows = csv.reader(lines, delimiter="\t", strict=True)
    try:
        header = [name.strip().lower() for name in next(rows, [])]
        for row in (row for row in rows if any(map(str.strip, row))):
            if len(row) != len(header):
                raise csv.Error(f"{len(row)} fields under a header of {len(header)}")
            yield f"line {rows.line_num}", dict(zip(header, row, strict=True))
    except csv.Error as error:
        raise InputError(f"{path}, line {rows.line_num}: {error}.") from None

"""A graph's source files as Parquet shards, and the SQL views over them.

A shard is named after the bytes that it came from, so a run that follows a failure or a repair
parses only what is new.
"""

import glob
import json
import re
import zlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

import duckdb
import orjson

from langchain_pokemqa.disk import discard_drafts, replacing
from langchain_pokemqa.errors import InputError, StoreError
from langchain_pokemqa.longtail.dump import ALIAS, DEGREE, DESCRIPTION, LABEL, dump_rows
from langchain_pokemqa.longtail.files import (
    Chunk,
    TruncatedError,
    content_suffix,
    read_chunks,
    read_json,
)
from langchain_pokemqa.progress import progress
from langchain_pokemqa.text import one_line

_DUMP_CHUNK_BYTES = 1 << 20  # Small enough to stay in the processor's cache.
_DUMP_CHUNKS_PER_SHARD = 128
_TSV_CHUNK_BYTES = 8 << 20
_MEMORY_LIMIT = "1GB"
_MAX_THREADS = 4
_LINES_PER_SOURCE = 1 << 40
# Labels cut from Wikidata's RDF dumps keep its escapes, such as \u00FC for ü.
_ESCAPES = re.compile(r'(?:\\u[0-9A-Fa-f]{4})+|\\"')

_SPLIT_LINES = """
CREATE OR REPLACE TEMP TABLE lines AS
SELECT string_split(rtrim(text, chr(13)), chr(9)) AS f, line FROM (
    SELECT unnest(texts) AS text, $first - 1 + generate_subscripts(texts, 1) AS line
    FROM (SELECT string_split($text, chr(10)) AS texts)
) WHERE regexp_matches(text, '\\S')
"""
NAME_KEY = """
CREATE TEMP MACRO name_key(name) AS
    trim(regexp_replace(lower(strip_accents(name)), '[^\\pL\\pN\\pM+#]+', ' ', 'g'));
"""
_VIEWS = f"""
{NAME_KEY}
CREATE TEMP VIEW triples AS FROM shards WHERE NOT starts_with(property, ':');
CREATE TEMP VIEW names AS
    SELECT subject AS id, object AS name, property = '{ALIAS}' AS is_alias, line
    FROM shards WHERE property IN ('{LABEL}', '{ALIAS}') AND object <> '';
CREATE TEMP VIEW descriptions AS
    SELECT subject AS id, object AS description FROM shards WHERE property = '{DESCRIPTION}';
CREATE TEMP VIEW stated_degrees AS
    SELECT subject, object::BIGINT AS degree FROM shards WHERE property = '{DEGREE}';
"""


@contextmanager
def database(folder: Path, file: Path | str = ":memory:") -> Iterator[duckdb.DuckDBPyConnection]:
    """A connection that spills into the folder rather than outgrow its memory.

    The caller holds the folder's lock.
    """
    discard_drafts(folder)
    with TemporaryDirectory(prefix="spill-", dir=folder) as spill:
        try:
            with duckdb.connect(file, config={"temp_directory": spill}) as db:
                db.execute(f"SET memory_limit = '{_MEMORY_LIMIT}'; SET enable_progress_bar = false")
                db.execute(f"SET threads = least(current_setting('threads'), {_MAX_THREADS})")
                db.execute("SET preserve_insertion_order = false")
                yield db
        except (duckdb.IOException, duckdb.OutOfMemoryException) as error:
            raise StoreError(f"Cannot work on {folder}: {one_line(str(error))}") from error


def create_views(db: duckdb.DuckDBPyConnection, folder: Path) -> None:
    """Define `triples`, `names`, `descriptions` and `stated_degrees` over a folder's shards."""
    pattern = f"{glob.escape(str(folder))}/*.parquet".replace("'", "''")
    db.execute(f"CREATE TEMP VIEW shards AS FROM read_parquet('{pattern}'); {_VIEWS}")


def _unescape(match: re.Match[str]) -> str:
    text: str = json.loads(f'"{match[0]}"')
    return re.sub(r"\s", " ", text.encode(errors="replace").decode())


def _groups(chunks: Iterator[Chunk]) -> Iterator[list[Chunk]]:
    """A shard's worth at a time. What precedes a truncation is yielded before the error."""
    group: list[Chunk] = []
    try:
        for chunk in chunks:
            if len(group) == _DUMP_CHUNKS_PER_SHARD:
                yield group
                group.clear()
            group.append(chunk)
    except TruncatedError:
        yield from filter(None, [group])
        raise
    yield from filter(None, [group])


class ShardWriter:
    """Fills a folder with the shards of one graph."""

    def __init__(self, db: duckdb.DuckDBPyConnection, folder: Path, skip_bad_lines: bool) -> None:
        self._db, self._folder, self._skip_bad_lines = db, folder, skip_bad_lines
        self._current: set[Path] = set()
        self._bad_lines = 0
        self.warnings: list[str] = []

    def write(self, graph: Path, labels: Sequence[Path], descriptions: Sequence[Path]) -> None:
        terms = [(path, LABEL) for path in labels] + [(path, DESCRIPTION) for path in descriptions]
        sources = [(str(p.resolve()), p.stat().st_size, p.stat().st_mtime_ns, role)
                   for p, role in [(graph, ""), *terms]]  # fmt: skip
        finished = self._folder / "sources.json"
        if finished.exists() and finished.read_bytes() == orjson.dumps(sources):
            return
        finished.unlink(missing_ok=True)
        # The small files go first, so that a mistake in one shows before hours of reading.
        for source, (path, predicate) in enumerate(terms, 1):
            if content_suffix(path) == ".json":
                self._write_map(path, source, predicate)
            else:
                self._write_table(path, source, predicate)
        try:
            is_dump = content_suffix(graph) in (".json", ".jsonl", ".ndjson")
            self._write_dump(graph) if is_dump else self._write_table(graph, 0)
        except TruncatedError as error:
            self._refuse_or_skip(str(error))
        graph_shards = (shard for shard in self._current if shard.name.startswith("0-"))
        if not any(
            self._db.read_parquet(glob.escape(str(one))).limit(1).fetchall() for one in graph_shards
        ):
            raise InputError(f"{graph} holds no triples.")
        for stale in {
            *self._folder.glob("*.parquet"),
            *self._folder.glob("*.duckdb"),
        } - self._current:
            stale.unlink()
        if self._bad_lines > 1:
            self.warnings.append(f"{self._bad_lines:,} bad lines were skipped in all.")
        if not self.warnings:
            finished.write_bytes(orjson.dumps(sources))

    def _refuse_or_skip(self, message: str) -> None:
        if not self._skip_bad_lines:
            raise InputError(
                f"{message} The finished shards are kept. Repair the file and run again, "
                "or pass --skip-bad-lines to use what can be read."
            )
        self._bad_lines += 1
        if self._bad_lines == 1:
            self.warnings.append(message)

    def _write_dump(self, path: Path) -> None:
        def malformed(line: int, problem: str) -> None:
            self._refuse_or_skip(f"{path}, line {line}: {problem}.")

        last, is_array = Chunk(b"", 1), False
        for chunks in progress(
            _groups(read_chunks(path, _DUMP_CHUNK_BYTES)), f"Reading {path.name}"
        ):
            is_array |= chunks[0].line == 1 and chunks[0].data.startswith(b"[")
            last = next((one for one in reversed(chunks) if not one.data.isspace()), last)
            with self._shard(0, chunks, "dump") as shard:
                if shard:
                    self._split("\n".join(dump_rows(one, malformed) for one in chunks), 1)
                    self._save(shard, "f[1], f[2], f[3], f[4] = '1', f[5]::BIGINT", "len(f) = 5")
        if is_array and not last.data.rstrip().endswith(b"]"):
            line = last.line + last.data.rstrip().count(b"\n")
            raise TruncatedError(f"{path}, line {line}: the dump is truncated, with no closing ].")

    def _write_table(self, path: Path, source: int, predicate: str = "") -> None:
        """Triples, or with a predicate, pairs of an id and a text."""
        layout = "an id and a text" if predicate else "subject, property and object"
        valid = f"len(f) = {2 if predicate else 3} AND f[1] <> ''"
        columns = f"trim(f[1]), '{predicate}', trim(f[2])"
        if not predicate:
            valid += " AND f[2] <> '' AND f[3] <> '' AND NOT starts_with(f[2], ':')"
            columns = "trim(f[1]), trim(f[2]), trim(f[3])"
        for chunk in progress(read_chunks(path, _TSV_CHUNK_BYTES), f"Reading {path.name}"):
            with self._shard(source, [chunk], predicate) as shard:
                if not shard:
                    continue
                text = chunk.text(path)
                self._split(_ESCAPES.sub(_unescape, text) if predicate else text, chunk.line)
                bad = self._db.sql(f"SELECT line FROM lines WHERE NOT ({valid}) ORDER BY line")
                for (line,) in bad.fetchall():
                    self._refuse_or_skip(f"{path}, line {line}: expected {layout}, between tabs.")
                self._save(shard, f"{columns}, false, line + {source * _LINES_PER_SOURCE}", valid)

    def _write_map(self, path: Path, source: int, predicate: str) -> None:
        terms = read_json(path)
        if not isinstance(terms, dict):
            raise InputError(f'{path}: expected a JSON map such as {{"P19": "place of birth"}}.')
        rows = []
        for key, value in terms.items():
            texts = value if isinstance(value, list) else [value]
            if not all(isinstance(text, str) for text in texts):
                raise InputError(f"{path}, key {key}: expected a text or a list of texts.")
            rows += [f"{one_line(key)}\t{one_line(text)}" for text in texts]
        table = "\n".join(rows)
        with self._shard(source, [Chunk(table.encode(), 1)], predicate) as shard:
            if shard:
                self._split(table, source * _LINES_PER_SOURCE)
                self._save(shard, f"f[1], '{predicate}', f[2], false, line", "true")

    @contextmanager
    def _shard(self, source: int, chunks: list[Chunk], role: str) -> Iterator[Path | None]:
        """Where to write the chunks' shard, or None if it is already there."""
        checksum, size = zlib.crc32(role.encode()), 0
        for chunk in chunks:
            checksum, size = zlib.crc32(chunk.data, checksum), size + len(chunk.data)
        shard = self._folder / f"{source}-{chunks[0].line}-{size}-{checksum:08x}.parquet"
        if shard.exists():
            yield None
        else:
            bad_before = self._bad_lines
            with replacing(shard) as draft:
                yield draft
            if self._bad_lines > bad_before:  # Never reused, so that the next run reports it too.
                shard = shard.replace(shard.with_suffix(".incomplete.parquet"))
        self._current.add(shard)

    def _split(self, text: str, first_line: int) -> None:
        self._db.execute(_SPLIT_LINES, {"text": text, "first": first_line})

    def _save(self, shard: Path, columns: str, condition: str) -> None:
        rows = f"SELECT {columns} FROM lines WHERE {condition}"
        named = self._db.sql(f"FROM ({rows}) AS t(subject, property, object, ended, line)")
        named.write_parquet(str(shard))

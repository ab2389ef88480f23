"""Looking up an entity and its neighbours in a sampled graph."""

import threading
from collections.abc import Collection
from hashlib import sha256
from pathlib import Path
from typing import Any, NamedTuple

from filelock import FileLock

from langchain_pokemqa.disk import replacing
from langchain_pokemqa.errors import InputError
from langchain_pokemqa.longtail.extra import require_extra
from langchain_pokemqa.text import FUNCTION_WORDS, name_key, words

_MAX_NAME_WORDS = 12
_MAX_NAMESAKES = 8
_MAX_NEIGHBOURS = 200
_CONTAINMENT = ["P17", "P30", "P131", "P150"]  # Country, continent, located in, contains.

# Sorted tables let DuckDB skip to the rows that it needs, with no index to hold in memory.
_BUILD = """
CREATE TABLE ids_by_key AS SELECT DISTINCT name_key(name) AS key, id FROM names ORDER BY key;
CREATE TABLE names_by_id AS SELECT id, name, is_alias, line FROM names ORDER BY id;
CREATE TABLE edges AS
SELECT * FROM (
    SELECT subject AS id, property, object AS other, false AS is_inward FROM triples
    UNION ALL SELECT object, property, subject, true FROM triples
) ORDER BY id;
"""


class Neighbourhood(NamedTuple):
    """An entity's names, label first, and a label for each entity that is one edge away."""

    names: list[str]
    neighbours: list[str]


class KnowledgeGraph:
    """The whole graph that `sample` read into a folder. Its look-up tables are built once."""

    def __init__(self, folder: str | Path) -> None:
        require_extra()
        import duckdb

        from langchain_pokemqa.longtail import shards

        source = Path(folder, "graph")
        if not any(source.glob("0-*.parquet")):
            raise InputError(
                f"{folder} holds no graph. Run: pokemqa longtail sample GRAPH --out {folder}"
            )
        # Named after the shards, because DuckDB keeps serving an open file that is replaced.
        contents = sha256(" ".join(sorted(one.name for one in source.glob("*.parquet"))).encode())
        tables = source / f"lookup-{contents.hexdigest()[:16]}.duckdb"
        with FileLock(source / "lock"):
            if not tables.exists():
                with replacing(tables) as draft, shards.database(source, draft) as db:
                    shards.create_views(db, source)
                    db.execute(_BUILD)
        self._db = duckdb.connect(tables, read_only=True)
        self._db.execute(shards.NAME_KEY)
        self._lock = threading.Lock()

    def find(self, question: str) -> list[str]:
        """The ids of the entities with the name that the question is most likely about."""
        found = words(question)
        spans = {
            question[first.start : last.end]
            for at, first in enumerate(found)
            for last in found[at : at + _MAX_NAME_WORDS]
            if not (first is last and first.key in FUNCTION_WORDS)
        }
        keys = dict(
            self._rows("SELECT span, name_key(span) FROM unnest(?::VARCHAR[]) t(span)", [*spans])
        )
        ids: dict[str, list[str]] = {}
        for key, entity in self._matching("key, id FROM ids_by_key", "key", {*keys.values()}):
            ids.setdefault(key, []).append(entity)
        named = [span for span in spans if keys[span] in ids]
        if any(map(str.isupper, question[1:])):
            named = [span for span in named if not span.islower()]
        named.sort(key=lambda span: (-len(span), span))
        for span in named:
            # Properties have names too, but no edges.
            namesakes = self._matching("DISTINCT id FROM edges", "id", ids[keys[span]])
            if namesakes:
                return sorted(entity for (entity,) in namesakes)[:_MAX_NAMESAKES]
        return []

    def neighbourhood(self, entity: str, hidden: Collection[str] = ()) -> Neighbourhood:
        """Edges to an entity with an id or name in `hidden` are left out, in both directions."""
        others = self._others(entity)
        names = self._names([entity, *others])
        hidden_keys = {name_key(name) for name in hidden}
        return Neighbourhood(
            names.get(entity, []),
            [
                names[other][0]
                for other in others
                if other in names
                and other != entity
                and other not in hidden
                and hidden_keys.isdisjoint(map(name_key, names[other]))
            ],
        )

    def path(self, start: str, end: str) -> list[str]:
        """The labels along a shortest path of two or three edges; failing that, of its two ends."""
        near_start, near_end = set(self._others(start)) - {end}, set(self._others(end)) - {start}
        between = sorted(near_start & near_end)[:1]
        if not between:
            links = self._matching("id, other FROM edges", "id", near_start)
            between = min(([one, other] for one, other in links if other in near_end), default=[])
        names = self._names([start, *between, end])
        return [names[one][0] for one in (start, *between, end) if one in names]

    def is_nested(self, entity: str, name: str) -> bool:
        """Whether the entity lies in a place with that name, or such a place lies in it."""
        query = """SELECT 1 FROM edges WHERE id = ? AND list_contains(?, property)
            AND other IN (SELECT id FROM ids_by_key WHERE key = name_key(?)) LIMIT 1"""
        return bool(self._rows(query, entity, _CONTAINMENT, name))

    def _others(self, entity: str) -> list[str]:
        query = "SELECT other FROM edges WHERE id = ? GROUP BY other ORDER BY min(is_inward), other"
        return [other for (other,) in self._rows(f"{query} LIMIT {_MAX_NEIGHBOURS}", entity)]

    def _names(self, entities: Collection[str]) -> dict[str, list[str]]:
        names: dict[str, list[str]] = {}
        columns = "is_alias, line, id, name FROM names_by_id"
        for *_, entity, name in sorted(self._matching(columns, "id", entities)):
            names.setdefault(entity, []).append(name)
        return names

    def _matching(self, selection: str, column: str, values: Collection[str]) -> list[Any]:
        marks = ", ".join("?" * len(values)) or "NULL"
        return self._rows(f"SELECT {selection} WHERE {column} IN ({marks})", *values)

    def _rows(self, query: str, *parameters: object) -> list[Any]:
        with self._lock:
            return self._db.execute(query, parameters).fetchall()

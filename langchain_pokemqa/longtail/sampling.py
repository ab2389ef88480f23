"""Sampling facts about rare entities from a graph of any size."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import TYPE_CHECKING

import orjson
from filelock import FileLock

from langchain_pokemqa.errors import InputError
from langchain_pokemqa.longtail.extra import require_extra
from langchain_pokemqa.longtail.filters import REASONS, judge
from langchain_pokemqa.longtail.kinds import kind_to_name
from langchain_pokemqa.longtail.records import Fact, write_rows

if TYPE_CHECKING:
    from duckdb import DuckDBPyConnection

_INSTANCE_OF, _COUNTRY = "P31", "P17"

_COUNT_DEGREES = """
SELECT subject, count(*) AS degree
FROM (SELECT DISTINCT subject, property, object FROM triples) GROUP BY subject
"""
_CHOOSE_SUBJECTS = """
INSERT INTO subjects SELECT subject, degree, $band FROM degrees WHERE degree BETWEEN $low AND $high
ORDER BY draw(subject) LIMIT $entities
"""
_TAKE_TRIPLES = """
CREATE TEMP TABLE candidates AS
SELECT band, degree, subject, property, object, bool_and(ended) AS ended, min(line) AS line
FROM triples JOIN subjects USING (subject) GROUP BY ALL
"""
# A subject's objects for one property make one question, so they count as one row.
_BALANCE = """
CREATE TEMP TABLE askable AS
SELECT band, degree, subject, property, arg_min(object, draw(subject || object)) AS object
FROM judged WHERE reason IS NULL GROUP BY ALL;

CREATE TEMP TABLE counts AS
SELECT property, count(*) FILTER (band = 'fine') AS fine, count(*) - fine AS coarse
FROM askable GROUP BY property;

CREATE TEMP TABLE chosen AS
SELECT askable.* FROM askable JOIN counts USING (property)
QUALIFY row_number() OVER (PARTITION BY band, property ORDER BY draw(subject || property))
    <= least(fine, coarse) OR NOT getvariable('balance');
"""
_DESCRIBE = f"""
CREATE TEMP TABLE answers AS
SELECT subject, property, object FROM candidates SEMI JOIN chosen USING (subject, property)
WHERE NOT ended;

CREATE TEMP TABLE all_names AS
SELECT id, list(DISTINCT name ORDER BY name) AS names
FROM names SEMI JOIN (SELECT unnest([subject, object]) AS id FROM answers) USING (id) GROUP BY id;

CREATE TEMP TABLE kinds AS
SELECT id, list(kind ORDER BY priority, kind) AS kinds FROM (
    SELECT object AS id, 'country' AS kind, 0 AS priority FROM candidates
        GROUP BY object HAVING avg((property = '{_COUNTRY}')::INT) > 0.2
    UNION ALL SELECT id, description, 1 FROM descriptions WHERE id IN (SELECT object FROM chosen)
    UNION ALL SELECT subject, name, 2 FROM triples JOIN names ON id = object
        WHERE property = '{_INSTANCE_OF}' AND NOT is_alias
        AND subject IN (SELECT object FROM chosen)
) GROUP BY id;
"""
_FACTS = """
SELECT c.subject, c.property, c.object, s.label, p.label, o.label, degree,
    sn.names, obn.names, coalesce(kinds, []), coalesce(others, [])
FROM chosen c
JOIN labels s ON s.id = c.subject
JOIN labels p ON p.id = c.property
JOIN labels o ON o.id = c.object
JOIN all_names sn ON sn.id = c.subject JOIN all_names obn ON obn.id = c.object
LEFT JOIN kinds ON kinds.id = c.object
LEFT JOIN (
    SELECT subject, property, flatten(list(names ORDER BY id)) AS others
    FROM answers JOIN all_names ON id = object ANTI JOIN chosen USING (subject, property, object)
    GROUP BY ALL
) USING (subject, property)
WHERE band = $band ORDER BY draw(c.property || c.subject)
"""


@dataclass(frozen=True)
class SampleReport:
    """What was sampled. For each band, `triples` less everything in `removed` is `kept`."""

    bands: dict[str, tuple[int, int]]
    degrees: list[tuple[int, int]]
    entities: dict[str, int]
    triples: dict[str, int]
    removed: dict[str, dict[str, int]]
    kept: dict[str, int]
    properties: list[tuple[str, int, int]]
    unsuitable_properties: dict[str, str]
    warnings: list[str]


def sample(
    graph: str | Path,
    out: str | Path,
    *,
    labels: Sequence[str | Path] = (),
    descriptions: Sequence[str | Path] = (),
    fine: tuple[int, int] = (1, 2),
    coarse: tuple[int, int] = (15, 100),
    entities: int = 50_000,
    exclude_properties: Collection[str] = (),
    keep_properties: Collection[str] = (),
    balance: bool = True,
    seed: int = 0,
    skip_bad_lines: bool = False,
    charts: bool = True,
) -> SampleReport:
    """Write `fine.jsonl`, `coarse.jsonl`, `report.json` and two charts into the folder `out`.

    `fine` and `coarse` are inclusive ranges of degree; at most `entities` are drawn from each.
    """
    require_extra()
    from langchain_pokemqa.longtail.shards import ShardWriter, create_views, database

    if not 0 < fine[0] <= fine[1] < coarse[0] <= coarse[1]:
        raise InputError(f"The bands must rise from 1 without overlapping, not {fine}, {coarse}.")
    if entities < 1:
        raise InputError(f"The number of entities must be 1 or more, not {entities}.")
    graph, out, bands = Path(graph), Path(out), {"fine": fine, "coarse": coarse}
    folder = out / "graph"
    folder.mkdir(parents=True, exist_ok=True)
    with FileLock(folder / "lock"), database(folder) as db:
        writer = ShardWriter(db, folder, skip_bad_lines)
        writer.write(graph, [*map(Path, labels)], [*map(Path, descriptions)])
        create_views(db, folder)
        _draw_candidates(db, bands, entities, seed)
        judge(db, exclude_properties, keep_properties)
        db.execute(f"SET VARIABLE balance = {bool(balance)}")
        db.execute(_BALANCE + _DESCRIBE)
        for band in bands:
            write_rows(out / f"{band}.jsonl", _facts(db, band))
        report = _report(db, bands, writer.warnings + _missing_labels(db, graph))
    (out / "report.json").write_bytes(orjson.dumps(asdict(report), option=orjson.OPT_INDENT_2))
    if charts:
        from langchain_pokemqa.longtail.charts import draw_balance, draw_degrees

        draw_degrees(report.degrees, bands, out / "degrees.png")
        draw_balance(report.properties, out / "properties.png")
    return report


def _draw_candidates(
    db: "DuckDBPyConnection", bands: dict[str, tuple[int, int]], entities: int, seed: int
) -> None:
    # MD5, unlike DuckDB's own hash, gives the same order in every version.
    db.execute(f"CREATE TEMP MACRO draw(text) AS md5_number('{seed:d}:' || text)")
    is_dump = db.sql("FROM stated_degrees LIMIT 1").fetchall()
    db.execute(
        f"CREATE TEMP TABLE degrees AS {'FROM stated_degrees' if is_dump else _COUNT_DEGREES}"
    )
    db.execute("CREATE TEMP TABLE subjects (subject VARCHAR, degree BIGINT, band VARCHAR)")
    for band, (low, high) in bands.items():
        db.execute(_CHOOSE_SUBJECTS, {"band": band, "low": low, "high": high, "entities": entities})
    db.execute(_TAKE_TRIPLES)


def _facts(db: "DuckDBPyConnection", band: str) -> Iterator[Fact]:
    db.execute(_FACTS, {"band": band})
    while rows := db.fetchmany(10_000):
        for *ids, subject, relation, answer, degree, subjects, answers, kinds, others in rows:
            yield Fact(
                subject_id=ids[0],
                property_id=ids[1],
                object_id=ids[2],
                subject_label=subject,
                property_label=relation,
                object_label=answer,
                subject_aliases=[name for name in subjects if name != subject],
                object_aliases=[name for name in answers if name != answer],
                degree=degree,
                band=band,
                object_kind=kind_to_name(relation, kinds),
                other_answers=others,
            )


def _missing_labels(db: "DuckDBPyConnection", graph: Path) -> list[str]:
    missing = db.sql(
        """SELECT unlabelled, min(line) AS line, count(*) OVER () FROM judged
        WHERE reason = 'missing label' GROUP BY unlabelled ORDER BY line, unlabelled LIMIT 1"""
    )
    return [
        f"{graph}, line {line}: {name} has no label ({total:,} such ids in all), so its triples "
        "were left out. Supply labels with --labels."
        for name, line, total in missing.fetchall()
    ]


def _report(
    db: "DuckDBPyConnection", bands: dict[str, tuple[int, int]], warnings: list[str]
) -> SampleReport:
    def by_band(total: str, rows: str) -> dict[str, int]:
        found = db.sql(f"SELECT band, {total} FROM {rows} GROUP BY band").fetchall()
        return dict.fromkeys(bands, 0) | dict(found)

    def less(first: dict[str, int], second: dict[str, int]) -> dict[str, int]:
        return {band: first[band] - second[band] for band in bands}

    triples, kept = by_band("sum(degree)", "subjects"), by_band("count(*)", "chosen")
    askable = by_band("count(*)", "askable")
    removed = {
        "not an item": less(triples, by_band("count(*)", "judged")),
        **{why: by_band("count(*)", f"judged WHERE reason = '{why}'") for why in REASONS},
        "merged with another answer": less(
            by_band("count(*)", "judged WHERE reason IS NULL"), askable
        ),
        "balancing": less(askable, kept),
    }
    if not any(kept.values()):
        advice = "--no-balance" if any(askable.values()) else "other bands or more labels"
        warnings.append(f"Nothing was kept: no property is left in both bands. Try {advice}.")
    unsuitable = "SELECT concat_ws(' ', property, label), why FROM unsuitable LEFT JOIN labels"
    return SampleReport(
        bands=bands,
        degrees=db.sql("SELECT degree, count(*) FROM degrees GROUP BY 1 ORDER BY 1").fetchall(),
        entities=by_band("count(*)", "subjects"),
        triples=triples,
        removed=removed,
        kept=kept,
        properties=db.sql(
            """SELECT label, fine, coarse FROM counts JOIN labels ON id = property
            ORDER BY least(fine, coarse) DESC, property"""
        ).fetchall(),
        unsuitable_properties=dict(db.sql(f"{unsuitable} ON id = property ORDER BY 1").fetchall()),
        warnings=warnings,
    )

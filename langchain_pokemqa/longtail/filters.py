"""Which sampled triples make fair questions. A removed triple gets the first reason that fits."""

from collections.abc import Collection
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from duckdb import DuckDBPyConnection

# Faults that no statistic shows: classes, parts, and Wikidata's own bookkeeping.
EXCLUDED_PROPERTIES = {
    "P31": "instance of",
    "P279": "subclass of",
    "P361": "part of",
    "P527": "has part",
    "P460": "said to be the same as",
    "P1889": "different from",
    "P1343": "described by source",
    "P5008": "on focus list of Wikimedia project",
    "P6104": "maintained by WikiProject",
}
REASONS = (
    "ended",
    "excluded property",
    "missing label",
    "Wikimedia page",
    "ambiguous name",
    "unsuitable property",
    "answer given away",
)
_MIN_EVIDENCE = 20
_MAX_GIVEN_AWAY = 0.5
_MAX_COMMONEST_ANSWER = 0.7
_MAX_MEAN_VALUES = 10

_NAME_ENTITIES = """
CREATE TEMP TABLE labels AS
SELECT id, arg_min(name, line) FILTER (NOT is_alias) AS label, name_key(label) AS key
FROM names SEMI JOIN (
    SELECT unnest([subject, property, object]) AS id FROM candidates
) USING (id) GROUP BY id HAVING label IS NOT NULL;

CREATE TEMP TABLE shared_names AS
SELECT key FROM (SELECT id, name_key(name) AS key FROM names) SEMI JOIN labels USING (key)
GROUP BY key HAVING min(id) <> max(id);

CREATE TEMP MACRO holds(text, name) AS contains(' ' || text || ' ', ' ' || name || ' ');
CREATE TEMP MACRO is_page(label) AS
    regexp_matches(label, '^(Category|Template|Wikipedia|Portal|Module|Help):\\S');

CREATE TEMP TABLE named AS
SELECT c.*,
    CASE WHEN s.id IS NULL THEN subject WHEN p.id IS NULL THEN property
        WHEN o.id IS NULL THEN object END AS unlabelled,
    is_page(s.label) OR is_page(o.label) AS is_page,
    s.key IN (FROM shared_names) AS is_ambiguous,
    holds(s.key, o.key) OR holds(o.key, s.key) OR holds(p.key, o.key) AS is_given_away
FROM candidates c
LEFT JOIN labels s ON s.id = subject
LEFT JOIN labels p ON p.id = property
LEFT JOIN labels o ON o.id = object;
"""
_JUDGE_PROPERTIES = f"""
CREATE TEMP TABLE unsuitable AS
SELECT property, CASE
    WHEN avg(is_given_away::INT) > {_MAX_GIVEN_AWAY} THEN 'its subjects give the answer away'
    WHEN max(uses) > {_MAX_COMMONEST_ANSWER} * count(*) THEN 'one answer nearly always fits'
    WHEN count(*) > {_MAX_MEAN_VALUES} * count(DISTINCT subject) THEN 'too many answers fit'
    END AS why
FROM named JOIN (SELECT property, object, count(*) AS uses FROM named GROUP BY ALL)
    USING (property, object)
WHERE NOT list_contains($keep::VARCHAR[], property)
GROUP BY property HAVING count(*) >= {_MIN_EVIDENCE} AND why IS NOT NULL
"""
_JUDGE_TRIPLES = """
CREATE TEMP TABLE judged AS
SELECT band, degree, subject, property, object, line, unlabelled, CASE
    WHEN ended THEN 'ended'
    WHEN list_contains($exclude::VARCHAR[], property) THEN 'excluded property'
    WHEN unlabelled IS NOT NULL THEN 'missing label'
    WHEN is_page THEN 'Wikimedia page'
    WHEN is_ambiguous THEN 'ambiguous name'
    WHEN property IN (SELECT property FROM unsuitable) THEN 'unsuitable property'
    WHEN is_given_away THEN 'answer given away'
    END AS reason
FROM named
"""


def judge(db: "DuckDBPyConnection", exclude: Collection[str], keep: Collection[str]) -> None:
    """From the table `candidates`, make `labels`, `unsuitable` and `judged`."""
    db.execute(_NAME_ENTITIES)
    db.execute(_JUDGE_PROPERTIES, {"keep": list(keep)})
    db.execute(_JUDGE_TRIPLES, {"exclude": list({*EXCLUDED_PROPERTIES, *exclude} - set(keep))})

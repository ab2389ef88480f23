"""Wikibase's JSON, reduced to what linking and the knowledge prompt need."""

from collections.abc import Iterable, Mapping, Sequence
from datetime import UTC, datetime
from typing import Any, NamedTuple

import regex

from langchain_pokemqa.text import one_line

ENTITY_ID = regex.compile(r"[QP][1-9][0-9]{0,9}")
_START_TIME, _END_TIME = "P580", "P582"
_DATE = regex.compile(r"([+-]?\d+)-(\d\d)-(\d\d)")
_YEAR_PRECISION = 9
_CONTROL = regex.compile(r"[\p{Cc}\p{Cs}\p{Bidi_Control}]")
_MAX_TERM_LENGTH = 250


class Hit(NamedTuple):
    """A search result; `matched` is the label or alias that the search found."""

    id: str
    label: str
    description: str
    matched: str


class Entity(NamedTuple):
    """An entity; `values` maps a property to the ids that are its values today."""

    id: str
    label: str
    description: str
    values: Mapping[str, tuple[str, ...]]


def plain(text: str) -> str:
    """Text that anyone can edit, made safe for one line of a prompt or a terminal."""
    return one_line(_CONTROL.sub(" ", text))[:_MAX_TERM_LENGTH]


def read_hit(hit: Mapping[str, Any]) -> Hit:
    matched = (hit.get("match") or {}).get("text", "")
    label = plain(hit.get("label") or matched)
    return Hit(_checked_id(hit["id"]), label, plain(hit.get("description", "")), plain(matched))


def read_entity(entity: Mapping[str, Any], languages: Sequence[str]) -> Entity:
    # PHP writes an empty map as [], hence each "or {}".
    claims = entity.get("claims") or {}
    values = {name: _current_values(statements) for name, statements in claims.items()}
    return Entity(
        _checked_id(entity["id"]),
        _term(entity.get("labels") or {}, languages),
        _term(entity.get("descriptions") or {}, languages),
        {name: ids for name, ids in values.items() if ids},
    )


def _checked_id(entity_id: str) -> str:
    if not ENTITY_ID.fullmatch(entity_id):
        raise ValueError("not the id of an item or property")
    return entity_id


def _term(terms: Mapping[str, Any], languages: Sequence[str]) -> str:
    return next((plain(terms[code]["value"]) for code in languages if code in terms), "")


def _current_values(statements: Iterable[Mapping[str, Any]]) -> tuple[str, ...]:
    """Entity values of the best-ranked statements that hold today, lowest number first."""
    current = [statement for statement in statements if _holds_today(statement)]
    preferred = [statement for statement in current if statement["rank"] == "preferred"]
    ids = set()
    for statement in preferred or current:
        datavalue = statement["mainsnak"].get("datavalue") or {}
        if datavalue.get("type") == "wikibase-entityid":
            value = datavalue["value"]
            # Older Wikibase versions give only the number.
            prefix = {"item": "Q", "property": "P"}.get(value.get("entity-type"))
            ids.add(value.get("id") or f"{prefix}{value['numeric-id']}")
    return tuple(sorted(filter(ENTITY_ID.fullmatch, ids), key=lambda id_: (int(id_[1:]), id_)))


def _holds_today(statement: Mapping[str, Any]) -> bool:
    qualifiers = statement.get("qualifiers") or {}
    ended = any(
        snak["snaktype"] == "somevalue" or _compared_to_today(snak) < 0
        for snak in qualifiers.get(_END_TIME, ())
    )
    to_come = any(_compared_to_today(snak) > 0 for snak in qualifiers.get(_START_TIME, ()))
    return not (ended or to_come or statement["rank"] == "deprecated")


def _compared_to_today(snak: Mapping[str, Any]) -> int:
    """-1 for a past time, 1 for a future one, 0 if it has none or is this day, month or year."""
    datavalue = snak.get("datavalue") or {}
    if datavalue.get("type") != "time" or not (date := _DATE.match(datavalue["value"]["time"])):
        return 0
    known = 1 + max(0, datavalue["value"]["precision"] - _YEAR_PRECISION)
    then = tuple(map(int, date.groups()))[:known]
    today = datetime.now(UTC).timetuple()[: len(then)]
    return (then > today) - (then < today)

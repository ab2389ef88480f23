"""Lines of a Wikidata JSON dump, turned into graph rows.

The decoder is told the few fields that matter, and skips the rest (references, site links, other
languages) without building it. That is most of each line, and most of the speed.
"""

from collections.abc import Callable, Iterator
from datetime import date

import msgspec
from msgspec import Struct, field

from langchain_pokemqa.longtail.files import Chunk
from langchain_pokemqa.text import one_line

LABEL, ALIAS, DESCRIPTION, DEGREE = ":label", ":alias", ":description", ":degree"

# Old dumps write an empty map as [].
_Empty = tuple[()]


class _Term(Struct, gc=False):
    value: str


class _Terms(Struct, gc=False):
    en: _Term | None = None
    mul: _Term | None = None


class _Aliases(Struct, gc=False):
    en: tuple[_Term, ...] = ()
    mul: tuple[_Term, ...] = ()


class _Value(Struct, gc=False):
    id: str = ""
    entity_type: str = field(default="", name="entity-type")
    number: int = field(default=0, name="numeric-id")
    time: str = ""


class _DataValue(Struct, gc=False):
    value: _Value | str


class _Snak(Struct, gc=False):
    datavalue: _DataValue | None = None


class _EndTime(_Snak, gc=False):
    snaktype: str = "value"


class _Qualifiers(Struct, gc=False):
    end_time: tuple[_EndTime, ...] = field(default=(), name="P582")


class _Statement(Struct, gc=False):
    mainsnak: _Snak
    rank: str = "normal"
    qualifiers: _Qualifiers | _Empty = ()


class _Entity(Struct, gc=False):
    id: str
    labels: _Terms | _Empty = ()
    descriptions: _Terms | _Empty = ()
    aliases: _Aliases | _Empty = ()
    claims: dict[str, list[_Statement]] | _Empty = ()


_decode = msgspec.json.Decoder(_Entity).decode


def dump_rows(chunk: Chunk, malformed: Callable[[int, str], None]) -> str:
    """Tab-separated rows of subject, property, object, whether it has ended, and line."""
    rows: list[str] = []
    for number, line in chunk.lines():
        line = line.strip(b", \t\r")
        if line in (b"", b"[", b"]", b"[]"):
            continue
        try:
            entity = _decode(line)
        except (msgspec.DecodeError, UnicodeError, RecursionError) as error:
            malformed(number, f"not a whole Wikidata entity ({error})")
            continue
        rows += [f"{entity.id}\t{row}\t{number}" for row in _rows(entity)]
    return "\n".join(rows)


def _rows(entity: _Entity) -> Iterator[str]:
    for predicate, terms in ((LABEL, entity.labels), (DESCRIPTION, entity.descriptions)):
        if isinstance(terms, _Terms) and (term := terms.en or terms.mul):
            yield f"{predicate}\t{one_line(term.value)}\t0"
    if isinstance(entity.aliases, _Aliases):
        for alias in entity.aliases.en + entity.aliases.mul:
            yield f"{ALIAS}\t{one_line(alias.value)}\t0"
    if not entity.id.startswith("Q") or not isinstance(entity.claims, dict):
        return
    degree = 0
    for property_id, statements in entity.claims.items():
        best = "normal"
        for statement in statements:
            if statement.rank == "preferred":
                best = "preferred"
        for statement in statements:
            if statement.rank != best or not (data := statement.mainsnak.datavalue):
                continue
            degree += 1
            if isinstance(value := data.value, _Value) and value.entity_type == "item":
                yield f"{property_id}\t{value.id or f'Q{value.number}'}\t{_has_ended(statement):d}"
    if degree:
        yield f"{DEGREE}\t{degree}\t0"


def _has_ended(statement: _Statement) -> bool:
    for end in (
        statement.qualifiers.end_time if isinstance(statement.qualifiers, _Qualifiers) else ()
    ):
        time = getattr(end.datavalue and end.datavalue.value, "time", "")
        if end.snaktype == "somevalue" or time.startswith("-") or "" < time < f"+{date.today()}":
            return True
    return False

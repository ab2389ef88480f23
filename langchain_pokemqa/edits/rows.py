"""Between an edit and a row of a file: named values, as people write them."""

import difflib
import re
from collections.abc import Mapping
from contextlib import suppress
from functools import lru_cache
from typing import Any

import orjson

from langchain_pokemqa.edits.edit import Edit
from langchain_pokemqa.edits.ledger import ID_PATTERN
from langchain_pokemqa.errors import InputError

COLUMNS = tuple(Edit.model_fields)
_FIELDS = {name.replace("_", ""): name for name in COLUMNS} | {
    "alias": "aliases",
    "predicate": "relation",
    "validto": "valid_until",
}
_BETWEEN_ALIASES = re.compile(r"[|;\n]")


def field_named(heading: str) -> str | None:
    """The field that a column's heading or a JSON key stands for, however it is typed."""
    return _field_named(heading) if len(heading) < 100 else None


@lru_cache(maxsize=1024)
def _field_named(heading: str) -> str | None:
    return _FIELDS.get(re.sub(r"[\W_]", "", heading.casefold()))


@lru_cache(maxsize=1024)
def _own_column(heading: str) -> str:
    """A misspelt valid_until must not slip into the metadata and leave the edit open-ended."""
    for field in difflib.get_close_matches(heading[:100].casefold(), COLUMNS, n=1, cutoff=0.85):
        raise InputError(f"{heading!r} is nearly the field {field!r}; correct or rename it.")
    return heading


def edit_from_row(row: Mapping[str, Any]) -> Edit:
    """Values under other names than an edit's fields go into its metadata."""
    fields: dict[str, Any] = {}
    extras: dict[str, Any] = {}
    for heading, value in row.items():
        if value is None or (isinstance(value, str) and not value.strip()):
            continue
        if (field := field_named(heading)) is None:
            extras[_own_column(heading.strip())] = value
        elif field in fields:
            raise InputError(f"{field} is given twice.")
        else:
            fields[field] = value
    if not ID_PATTERN.fullmatch(str(fields.get("id"))):  # Then they are the user's own columns.
        extras |= {name: fields.pop(name) for name in ("id", "created_at") if name in fields}
    if isinstance(fields.get("aliases"), str):
        fields["aliases"] = _aliases(fields["aliases"])
    if isinstance(fields.get("multi"), str):
        fields["multi"] = fields["multi"].strip()
    metadata = fields.pop("metadata", {})
    if isinstance(metadata, str):
        with suppress(orjson.JSONDecodeError):
            metadata = orjson.loads(metadata)
    if not isinstance(metadata, dict):
        raise InputError('metadata must be a JSON object, such as {"team": "billing"}.')
    if clashes := metadata.keys() & extras.keys():
        raise InputError(f"{min(clashes)!r} is given both in metadata and beside it.")
    return Edit(**fields, metadata=metadata | extras)


def _aliases(cell: str) -> list[Any]:
    with suppress(orjson.JSONDecodeError):
        if isinstance(listed := orjson.loads(cell), list):
            return listed
    return [alias.strip() for alias in _BETWEEN_ALIASES.split(cell) if alias.strip()]


def cells_of(edit: Edit) -> list[str]:
    """The edit's values as text, in the order of COLUMNS."""
    row = edit.model_dump(mode="json")
    joined = " | ".join(edit.aliases)
    if _aliases(joined) == edit.aliases:
        row["aliases"] = joined
    return [
        (value if isinstance(value, str) else orjson.dumps(value).decode()) if value else ""
        for value in row.values()
    ]


def edit_from_rewrite(rewrite: Mapping[str, Any]) -> Edit:
    """One item of MQuAKE's `requested_rewrite` as an edit, whose relation is the item's prompt."""
    try:
        target = rewrite["target_new"]
        value = target["str"] if isinstance(target, Mapping) else target
        return Edit(subject=rewrite["subject"], relation=rewrite["prompt"], object=value)
    except (KeyError, TypeError):
        raise InputError("A requested_rewrite needs subject, prompt and target_new.") from None

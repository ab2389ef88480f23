"""One changed fact."""

import math
from collections.abc import Mapping
from datetime import datetime
from functools import lru_cache
from typing import Annotated, Any, Self

import orjson
from pydantic import (
    BaseModel,
    ConfigDict,
    Field,
    JsonValue,
    StringConstraints,
    ValidationError,
    field_validator,
    model_validator,
)

from langchain_pokemqa.edits.times import Moment, parse_time
from langchain_pokemqa.edits.wording import triple_sentence
from langchain_pokemqa.errors import InputError
from langchain_pokemqa.text import name_key, one_line

MAX_NAME_LENGTH = 1_000
MAX_TEXT_LENGTH = 10_000
MAX_ALIASES = 500
MAX_METADATA_BYTES = 30_000

_Name = Annotated[
    str, StringConstraints(strip_whitespace=True, min_length=1, max_length=MAX_NAME_LENGTH)
]
_Text = Annotated[
    str, StringConstraints(strip_whitespace=True, min_length=1, max_length=MAX_TEXT_LENGTH)
]


@lru_cache(maxsize=4096)
def relation_key(relation: str) -> str:
    """Relations with one key are one: case, spacing, underscores and end punctuation aside."""
    words = one_line(relation.casefold().replace("_", " ")).rstrip(" .,:;!?…")
    return words.removeprefix("{} ").replace(" ", "") or relation


def text_key(text: str) -> str:
    """Values or free sentences with one key say the same. Signs count: -5 is not 5."""
    return one_line(text.casefold()).removesuffix(".") or text


class Edit(BaseModel):
    """A fact: either `subject`, `relation` and `object`, or a free `statement`."""

    model_config = ConfigDict(frozen=True, extra="forbid", coerce_numbers_to_str=True)

    subject: _Name | None = None
    relation: _Name | None = None
    """A label ("CEO"), a phrase ("plays for"), or a sentence or question with {} as the subject."""
    object: _Text | None = None
    statement: _Text | None = None
    aliases: list[_Name] = Field(default_factory=list, max_length=MAX_ALIASES)
    """Other names of the subject. They name it in all its edits."""
    source: _Text | None = None
    metadata: dict[str, JsonValue] = Field(default_factory=dict)
    valid_from: datetime | None = None
    valid_until: datetime | None = None
    """The first moment at which the fact no longer holds."""
    multi: bool = False
    """One of several values: it joins the relation's other values, and supersedes none."""
    id: str | None = None
    """Set by the store."""
    created_at: datetime | None = None
    """Set by the store; a later edit always has a later time."""

    def __init__(self, /, **fields: Any) -> None:
        try:
            super().__init__(**fields)
        except ValidationError as error:
            raise InputError(" ".join(map(_explained, error.errors()[:3]))) from None

    @field_validator("subject", "relation", "object", "statement", mode="before")
    @classmethod
    def _is_not_a_gap(cls, value: Any) -> Any:
        if isinstance(value, float) and math.isnan(value):  # A data frame's empty cell.
            raise ValueError("it is NaN, not text.")
        return value

    @field_validator("valid_from", "valid_until", "created_at", mode="before")
    @classmethod
    def _is_in_utc(cls, moment: Moment | None) -> datetime | None:
        return None if moment is None else parse_time(moment)

    @field_validator("metadata")
    @classmethod
    def _survives_json(cls, metadata: dict[str, JsonValue]) -> dict[str, JsonValue]:
        try:
            encoded = orjson.dumps([[metadata]])  # As deep as it lies in an exported file.
        except TypeError as error:
            raise ValueError(f"it cannot be stored as JSON ({error}).") from None
        if len(encoded) > MAX_METADATA_BYTES:
            raise ValueError(f"it has {len(encoded):,} bytes; the limit is {MAX_METADATA_BYTES:,}.")
        if orjson.loads(encoded) != [[metadata]]:
            raise ValueError("JSON has no NaN or infinity.")
        return metadata

    @model_validator(mode="after")
    def _is_one_fact(self) -> Self:
        parts = {"subject": self.subject, "relation": self.relation, "object": self.object}
        missing = [name for name, part in parts.items() if part is None]
        if self.statement is None and missing:
            raise ValueError(
                f"The edit has no {' and no '.join(missing)}; "
                "give a subject, a relation and an object, or a statement."
            )
        if self.statement is not None and len(missing) < len(parts):
            raise ValueError("Give a subject, a relation and an object, or a statement; not both.")
        if self.statement is not None and self.aliases:
            raise ValueError("Aliases are other names of a subject, and a statement has none.")
        if self.valid_from and self.valid_until and self.valid_until <= self.valid_from:
            raise ValueError("valid_until must be later than valid_from.")
        return self

    def __hash__(self) -> int:
        return hash((self.id, self.subject, self.relation, self.object, self.statement))

    @property
    def is_triple(self) -> bool:
        return self.statement is None

    @property
    def subject_key(self) -> str:
        """The subject's `name_key`; empty for a free sentence."""
        return name_key(self.subject or "")

    @property
    def relation_key(self) -> str:
        """Equal for two spellings of one relation; empty for a free sentence."""
        return relation_key(self.relation or "")

    @property
    def names(self) -> list[str]:
        """The subject and its aliases, as written."""
        return [self.subject, *self.aliases] if self.subject else []

    @property
    def sentence(self) -> str:
        """The fact as a full sentence, on one line."""
        if self.subject and self.relation and self.object:
            return triple_sentence(self.subject, self.relation, self.object)
        return one_line(self.statement or "")


def _explained(problem: Mapping[str, Any]) -> str:
    field = f"{problem['loc'][0]!s:.60}" if problem["loc"] else ""
    match problem["type"]:
        case "extra_forbidden":
            return f"An edit has no field {field!r}; put your own fields in metadata."
        case "string_too_short":
            return f"{field} is empty."
        case "string_too_long":
            size, limit = len(problem["input"]), problem["ctx"]["max_length"]
            return f"{field} has {size:,} characters; the limit is {limit:,}."
        case "value_error":
            return f"{field}: {problem['ctx']['error']}".removeprefix(": ")
    return f"{field}: {problem['msg']}."

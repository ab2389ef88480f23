"""What goes into the chain and what comes out."""

from datetime import date, datetime
from typing import Annotated, Any, Literal, NotRequired

from pydantic import BaseModel, ConfigDict, Field, Strict, ValidationError
from typing_extensions import TypedDict

from langchain_pokemqa.errors import InputError
from langchain_pokemqa.text import MAX_QUESTION_LENGTH

Status = Literal["answered", "unknown", "unreadable_reply", "no_plan", "cycle", "too_many_hops"]


class ToolInput(BaseModel):
    question: str = Field(
        description="A complete question that names what it asks about.",
        pattern=r"\S",
        max_length=MAX_QUESTION_LENGTH,
    )


class PokeMQAInput(BaseModel):
    model_config = ConfigDict(extra="forbid")

    question: str
    chat_history: list[Any] | None = Field(
        default=None, description="Earlier messages, if the question follows up on them."
    )
    # Strict, or the year 2020 would be read as a number of seconds since 1970.
    as_of: Annotated[datetime, Strict()] | Annotated[date, Strict()] | str | None = Field(
        default=None, description="Use the edits that were in force at this time."
    )


def parse_input(value: object) -> PokeMQAInput:
    if isinstance(value, str):
        return PokeMQAInput.model_construct(question=value)
    try:
        return PokeMQAInput.model_validate(value)
    except ValidationError as error:
        problems = (
            f"{'.'.join(map(str, e['loc'])) or 'input'}: {e['msg']}" for e in error.errors()
        )
        raise InputError(
            "Expected a question, or a dict of question and optionally chat_history and as_of. "
            + "; ".join(problems)
        ) from None


class Hop(TypedDict):
    question: str
    answer: str
    source: Literal["edit", "model", "retriever"]
    edit_id: str | None
    evidence: NotRequired[str]
    """The edit's sentence or the passage."""
    document: NotRequired[dict[str, Any]]
    """The passage's metadata."""
    overlaps: NotRequired[list[str]]
    """Older edits that also answer this hop, in other words."""


class Usage(TypedDict):
    model_calls: int
    input_tokens: int
    output_tokens: int
    total_tokens: int


class PokeMQAOutput(TypedDict):
    question: str
    answer: str | None
    status: Status
    reason: str | None
    hops: list[Hop]
    warnings: list[str]
    usage: Usage

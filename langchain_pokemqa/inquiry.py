"""One question on its way through the chain."""

from dataclasses import dataclass, field
from datetime import date, datetime
from typing import NamedTuple

from langchain_core.retrievers import BaseRetriever

from langchain_pokemqa.edits import EditView
from langchain_pokemqa.models import Model, Prompt
from langchain_pokemqa.schemas import Hop, Status, Usage
from langchain_pokemqa.steps import Ask, Steps


class Unanswered(Exception):
    """Ends a chain of hops with a status; the caller gets a result, never this exception."""

    def __init__(self, status: Status, reason: str) -> None:
        super().__init__(reason)
        self.status = status


class Ending(NamedTuple):
    """A finished branch, and whether the model must compose the answer from its hops."""

    hops: list[Hop]
    compose: bool


@dataclass
class Inquiry:
    question: str
    model: Model
    detector: BaseRetriever
    view: EditView
    as_of: datetime | date | str | None = None
    entity_line: str = ""
    """The knowledge prompt, and below it the words of the question that it explains."""
    entity_mention: str = ""
    answered: dict[str, list[Hop]] = field(default_factory=dict)
    """By sub-question, so that branches that meet ask it once."""
    hop_count: int = 0
    warnings: list[str] = field(default_factory=list)
    usage: Usage = field(
        default_factory=lambda: Usage(
            model_calls=0, input_tokens=0, output_tokens=0, total_tokens=0
        )
    )

    @property
    def heading(self) -> str:
        return f"Question: {self.question}\n{self.entity_line}".strip()

    def ask(self, prompt: Prompt) -> Steps[str]:
        reply = yield Ask(self.model, prompt)
        self.usage["model_calls"] += reply.calls
        self.usage["input_tokens"] += reply.input_tokens
        self.usage["output_tokens"] += reply.output_tokens
        self.usage["total_tokens"] += reply.input_tokens + reply.output_tokens
        return str(reply.text)

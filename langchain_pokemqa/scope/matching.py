"""What a detector's configuration must provide."""

import math
from dataclasses import dataclass, field
from typing import Protocol

from langchain_pokemqa.edits import Edit, EditView

CERTAIN, DOUBTFUL = 0.97, 0.02
"""A score between these is weighed against other evidence."""


def log_odds(probability: float) -> float:
    return math.log(probability) - math.log(max(1 - probability, 1e-6))


def shifted(probability: float, evidence: float) -> float:
    """The probability after adding evidence, in log-odds."""
    return probability / (probability + (1 - probability) * math.exp(-evidence))


@dataclass
class Match:
    """A candidate edit and its score. Backwards, the question names the triple's object."""

    edit: Edit
    score: float
    backwards: bool = False
    overlaps: list[Edit] = field(default_factory=list)

    @property
    def answer(self) -> str | None:
        """None for a free sentence, whose answer has yet to be read from it."""
        return self.edit.subject if self.backwards else self.edit.object

    def is_value_beside(self, other: "Match") -> bool:
        """Whether both are values of one many-valued relation, and so neither overrules."""
        if self.edit is other.edit or (self.backwards and other.backwards):
            return True
        same = [(edit.subject_key, edit.relation_key) for edit in (self.edit, other.edit)]
        return self.edit.is_triple and same[0] == same[1]


class Matcher(Protocol):
    def candidates(self, view: EditView, question: str, subject: str | None) -> list[Match]:
        """Every edit that was considered, scored. `subject` is the entity asked about, if known."""

    def choose(self, candidates: list[Match], threshold: float) -> list[Match]:
        """The edit that answers, or one for each value of a many-valued relation, or none."""

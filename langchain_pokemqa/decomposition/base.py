"""The interface of a decomposer."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from langchain_pokemqa.inquiry import Inquiry
from langchain_pokemqa.schemas import Hop
from langchain_pokemqa.steps import Steps


@dataclass(frozen=True)
class SubQuestion:
    text: str
    subject: str | None = None
    threshold: float | None = None
    """A lower bar for the detector, where the rest of the plan vouches for a doubtful edit."""
    exclude: frozenset[str] = frozenset()
    """Edits that fit this hop, but from whose answer the rest of the plan leads nowhere."""
    recall: Callable[[], Steps[str]] | None = None
    """The decomposer's own way to get the model's answer."""


@dataclass(frozen=True)
class Done:
    """The last hop's answer is the answer, unless the model must compose one from all hops."""

    compose: bool = False


class Decomposer(ABC):
    """Made for one question. A many-valued hop forks the chain, so `hops` is one branch."""

    def __init__(self, inquiry: Inquiry) -> None:
        self.inquiry = inquiry

    @abstractmethod
    def next(self, hops: Sequence[Hop]) -> Steps[SubQuestion | Done]: ...

    def replan(self, hops: Sequence[Hop], unanswered: SubQuestion) -> Steps[bool]:
        """Nobody could answer a sub-question. Say whether `next` now has another to try."""
        yield from ()
        return False

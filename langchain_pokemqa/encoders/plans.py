"""What the planner writes: a start entity and one sub-question a hop, spelled as actions.

A plan is a mode, the start entity's span, then the hops. A hop is either one learned question or
a run of pieces, each a learned word or a span copied from the question. Copying is what leaves
the vocabulary of relations open.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import regex

SLOT = "{x}"
CONTROLS = ["<begin>", "<other>", "<learned>", "<verbatim>", "<next>", "<end>", "What is", "Who is"]
BEGIN, OTHER, LEARNED, VERBATIM, NEXT, END, WHAT_IS, WHO_IS = range(len(CONTROLS))
_PIECE = regex.compile(r"\{x\}|['’]s\b|[^\W_]+|\S", regex.IGNORECASE)


class Piece(NamedTuple):
    text: str
    start: int
    end: int


def pieces(text: str) -> list[Piece]:
    return [Piece(match[0], *match.span()) for match in _PIECE.finditer(text)]


def is_whole_hop(entry: str) -> bool:
    return SLOT in entry and entry != SLOT


@dataclass(frozen=True)
class Plan:
    """Each hop is the text before its subject and the text after it."""

    mention: tuple[int, int]
    hops: tuple[tuple[str, str], ...]
    log_probability: float
    confidence: float
    """The probability given the mode, since both modes can spell a right plan."""


@dataclass(frozen=True)
class Plans:
    """The likeliest readings of a question, best first."""

    candidates: tuple[Plan, ...] = ()
    chain_probability: float = 0.0

    @property
    def mention(self) -> tuple[int, int] | None:
        return self.candidates[0].mention if self.candidates else None


def read_actions(
    actions: Sequence[int], question: str, vocabulary: Sequence[str]
) -> tuple[tuple[int, int], tuple[tuple[str, str], ...]] | None:
    """The mention and hops that follow a mode, or None if they are malformed.

    Past the vocabulary, action `2 * i` opens a span at piece `i` and `2 * i + 1` closes it there.
    """
    source = pieces(question)
    mention, opened = None, None
    copied: list[tuple[int, int]] = []
    hops: list[tuple[str, str]] = []
    sides = [""]
    for action in actions:
        index, closes = divmod(action - len(vocabulary), 2)
        if index >= 0 and bool(closes) == (opened is not None):
            if opened is None:
                opened = source[index].start
                continue
            span, opened = (opened, source[index].end), None
            if span[0] >= span[1] or any(
                span[0] < end and start < span[1] for start, end in copied
            ):
                return None
            copied.append(span)
            if mention is None:
                mention = span
            else:
                sides[-1] += " " + question[slice(*span)]
        elif index >= 0 or opened is not None or mention is None:
            return None
        elif action == END:
            return (mention, tuple(hops)) if hops and sides == [""] else None
        elif is_whole_hop(vocabulary[action]):
            before, _, after = vocabulary[action].partition(SLOT)
            hops.append((before, after))
        elif vocabulary[action] == SLOT:
            sides.append("")
        elif action != NEXT:
            sides[-1] += " " + vocabulary[action]
        elif len(sides) == 2:
            hops.append(_tidy(*sides))
            sides = [""]
        else:
            return None
    return None


def _tidy(before: str, after: str) -> tuple[str, str]:
    before = f"{before} ".lstrip()
    return before[:1].upper() + before[1:], regex.sub(r" (?=['’][sS]\b|,)", "", after) + "?"

"""Spelling an example's plan as the actions that the planner should take."""

import re
from collections.abc import Iterable

from langchain_pokemqa.encoders.plans import (
    BEGIN,
    CONTROLS,
    END,
    NEXT,
    OTHER,
    SLOT,
    WHAT_IS,
    WHO_IS,
    pieces,
)
from langchain_pokemqa.text import FUNCTION_WORDS
from langchain_pokemqa.training.planner_examples import KIN, Example

_LEAD = re.compile(
    r"(who|what)(?: is|'s) (?=the |\{x\}|\w+ \w+ )(?!\w+ing |in |on )", re.IGNORECASE
)


def build_vocabulary(learned_questions: Iterable[str]) -> list[str]:
    glue = [*sorted(FUNCTION_WORDS), "'s", "person", "one", *sorted(KIN)]
    return [*CONTROLS, SLOT, *glue, *sorted(set(learned_questions))]


def spell(example: Example, vocabulary: dict[str, int]) -> tuple[str, list[int]] | None:
    """The question and its actions; None if a hop needs a word that cannot be had."""
    question = example.question.replace(SLOT, example.name, 1)
    if example.mode == OTHER:
        return question, [BEGIN, OTHER]
    source = pieces(question)
    offset = example.question.find(SLOT)
    used = [i for i, p in enumerate(source) if offset <= p.start < offset + len(example.name)]
    if not used:
        return None

    def pointers(first: int, last: int) -> list[int]:
        return [len(vocabulary) + 2 * first, len(vocabulary) + 2 * last + 1]

    actions = [BEGIN, example.mode, *pointers(used[0], used[-1])]
    free: list[str | None] = [None if i in used else p.text.lower() for i, p in enumerate(source)]
    for hop in example.hops:
        if hop[0] == "=":
            actions.append(vocabulary[hop[1:]])
            continue
        if lead := _LEAD.match(hop):
            actions.append(WHO_IS if lead[1].lower() == "who" else WHAT_IS)
            hop = hop[lead.end() :]
        wanted = [piece.text.lower() for piece in pieces(hop.rstrip("?.! "))]
        while wanted:
            run = _longest_run(wanted, free, used)
            if len(run) > 1 or (run and (wanted[0] not in vocabulary or _gap(run, used) == 1)):
                actions += pointers(run[0], run[-1])
                used += run
                free[run[0] : run[-1] + 1] = [None] * len(run)
                del wanted[: len(run)]
            elif wanted[0] in vocabulary:
                actions.append(vocabulary[wanted.pop(0)])
            else:
                return None
        actions.append(NEXT)
    return question, [*actions, END]


def _gap(run: range, used: list[int]) -> int:
    return min(abs(end - index) for end in (run[0], run[-1]) for index in used)


def _longest_run(wanted: list[str], free: list[str | None], used: list[int]) -> range:
    """Where the question goes on longest as `wanted` does; of equals, nearest the inner phrase."""
    runs = []
    for start in (index for index, text in enumerate(free) if text == wanted[0]):
        pairs = zip(wanted, free[start:], strict=False)
        length = next((n for n, (a, b) in enumerate(pairs) if a != b), None)
        runs.append(range(start, start + (length or min(len(wanted), len(free) - start))))
    return max(runs, key=lambda run: (len(run), -_gap(run, used)), default=range(0))

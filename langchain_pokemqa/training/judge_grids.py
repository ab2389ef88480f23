"""Questions and facts on neighbouring relations, each question set against every fact.

Encoding a text costs five times as much as comparing two, so a grid teaches far more for its time
than separate pairs do.
"""

from typing import NamedTuple

from langchain_pokemqa.training.judge_wordings import JudgeWordings, masked, swapped
from langchain_pokemqa.training.wordings import WORLD, Relation

NO, YES, UNRELATED, UNSURE = range(4)
_NEIGHBOURS = 4
_WORDINGS = 2


class Grid(NamedTuple):
    questions: list[str]
    facts: list[str]
    verdicts: list[list[int]]


def _verdict(asked: Relation, stated: Relation, backwards: bool) -> int:
    if asked is stated:
        return NO if backwards and not asked.symmetric else YES
    if backwards or not asked.differs_from(stated) or set(asked.labels) & set(stated.labels):
        return UNSURE
    if asked.domain != stated.domain:
        return UNRELATED
    # A person's phone and a depot's may be two relations and still mean the same.
    same_subjects = set(asked.subject_kinds) & set(stated.subject_kinds)
    return (
        NO if same_subjects or set(asked.answer_kinds).isdisjoint(stated.answer_kinds) else UNSURE
    )


def _fact(wordings: JudgeWordings, relation: Relation) -> tuple[str, bool]:
    """A masked triple, with or without its object, or a free sentence; and if it is reversed."""
    draw = wordings.draw
    if draw.chance(0.4 if relation.domain == WORLD else 0.1):
        sentence = wordings.statement(relation).replace("{y}", draw.answer(relation))
        return masked(sentence.rstrip(".") + "."), False
    fact, value = wordings.fact(relation), draw.answer(relation)
    if backwards := draw.chance(0.1):
        fact, value = swapped(fact), draw.subject(relation)
    return masked(fact.replace("{y}", f"{{y}} {value}") if draw.chance(0.55) else fact), backwards


def sample_grid(wordings: JudgeWordings, size: int) -> Grid:
    relations: dict[Relation, None] = {}
    while len(relations) * _WORDINGS < size:
        first = wordings.relation()
        relations |= dict.fromkeys([first, *(wordings.sibling(first) for _ in range(_NEIGHBOURS))])
    rows = list(relations) * _WORDINGS
    facts = [_fact(wordings, relation) for relation in rows]
    return Grid(
        [wordings.as_typed(wordings.question(row, as_triple=True), row) for row in rows],
        [text for text, _ in facts],
        [
            [_verdict(asked, row, back) for row, (_, back) in zip(rows, facts, strict=True)]
            for asked in rows
        ],
    )

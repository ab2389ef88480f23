"""What a method made of each case, and the figures that follow."""

from collections import Counter
from collections.abc import Iterable, Sequence
from statistics import fmean
from typing import Any, Self

from pydantic import BaseModel

from langchain_pokemqa.evaluation.cases import Case
from langchain_pokemqa.evaluation.scoring import matches_exactly, wilson_interval
from langchain_pokemqa.schemas import Hop, PokeMQAOutput, Status, Usage
from langchain_pokemqa.text import name_key


class Attempt(BaseModel):
    """One phrasing, asked and scored. Figures on hops are None for a method that makes none."""

    question: str
    answer: str | None
    status: Status
    reason: str | None
    hops: list[Hop]
    usage: Usage
    seconds: float
    cached_replies: int
    right: bool
    hops_right: bool | None = None
    hop_count_right: bool | None = None
    first_edit_right: bool | None = None
    """None also where no edit of the case covers its first hop."""

    @property
    def settles_case(self) -> bool:
        return self.right if self.hops_right is None else self.hops_right


class Outcome(BaseModel):
    """A line of the log."""

    case_id: int
    gold_answer: str
    gold_hops: list[dict[str, str | bool]]
    attempts: list[Attempt]

    @classmethod
    def of(cls, case: Case, attempts: list[Attempt]) -> Self:
        gold: list[dict[str, str | bool]] = [
            {"question": hop.question, "answer": hop.answer, "edited": edit is not None}
            for hop, edit in zip(case.hops, case.hop_edits, strict=True)
        ]
        return cls(
            case_id=case.case_id, gold_answer=case.new_answer, gold_hops=gold, attempts=attempts
        )


def verdicts(case: Case, result: PokeMQAOutput, *, makes_hops: bool) -> dict[str, Any]:
    right = matches_exactly(result["answer"], case.accepted)
    if not makes_hops:
        return {"right": right}
    hops, first_edit = result["hops"], case.hop_edits[0]
    same_count = result["status"] == "answered" and len(hops) == len(case.hops)
    same_answers = same_count and all(
        matches_exactly(hop["answer"], gold.accepted)
        for hop, gold in zip(hops, case.hops, strict=True)
    )
    evidence = name_key(hops[0].get("evidence", "")) if hops else ""
    return {
        "right": right,
        "hops_right": right and same_answers,
        "hop_count_right": same_count,
        "first_edit_right": evidence == name_key(first_edit.sentence) if first_edit else None,
    }


class Share(BaseModel):
    right: int
    total: int
    share: float
    interval: tuple[float, float]
    """Wilson's, at 95%."""


class Accuracy(BaseModel):
    acc: Share | None
    hop_acc: Share | None


class Scores(Accuracy):
    cases: int
    questions_asked: int
    first_phrasing: Accuracy
    by_hops: dict[int, Accuracy]
    hop_count_right: Share | None
    """This and the next two count first phrasings; later ones are asked only after a failure."""
    first_edit_right: Share | None
    first_edit_and_hop_count_right: Share | None
    statuses: dict[str, int]
    per_question: dict[str, float]
    seconds_comparable: bool
    """False if any reply came from the cache."""


def summarise(outcomes: Sequence[Outcome]) -> Scores:
    asked = [attempt for outcome in outcomes for attempt in outcome.attempts]
    firsts = [outcome.attempts[0] for outcome in outcomes]
    usages: list[Any] = [attempt.usage for attempt in asked]
    return Scores(
        **dict(_accuracy([outcome.attempts for outcome in outcomes])),
        cases=len(outcomes),
        questions_asked=len(asked),
        first_phrasing=_accuracy([[first] for first in firsts]),
        by_hops={
            count: _accuracy([o.attempts for o in outcomes if len(o.gold_hops) == count])
            for count in sorted({len(outcome.gold_hops) for outcome in outcomes})
        },
        hop_count_right=_share(first.hop_count_right for first in firsts),
        first_edit_right=_share(first.first_edit_right for first in firsts),
        first_edit_and_hop_count_right=_share(
            first.first_edit_right and first.hop_count_right for first in firsts
        ),
        statuses=dict(Counter(attempt.status for attempt in asked).most_common()),
        per_question={key: fmean(usage[key] for usage in usages) for key in usages[0]}
        | {"seconds": fmean(attempt.seconds for attempt in asked)},
        seconds_comparable=not any(attempt.cached_replies for attempt in asked),
    )


def _accuracy(cases: Sequence[Sequence[Attempt]]) -> Accuracy:
    return Accuracy(
        acc=_share(any(attempt.right for attempt in attempts) for attempts in cases),
        # Asking stops at the phrasing that gets the hops right.
        hop_acc=_share(attempts[-1].hops_right for attempts in cases),
    )


def _share(marks: Iterable[bool | None]) -> Share | None:
    counted = [mark for mark in marks if mark is not None]
    right, total = sum(counted), len(counted)
    if not total:
        return None
    return Share(
        right=right, total=total, share=right / total, interval=wilson_interval(right, total)
    )

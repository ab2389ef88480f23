"""The trained planner, guided by what the store holds."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from langchain_pokemqa.decomposition.base import Decomposer, Done, SubQuestion
from langchain_pokemqa.encoders.planner import load_planner
from langchain_pokemqa.encoders.plans import Plan
from langchain_pokemqa.inquiry import Inquiry, Unanswered
from langchain_pokemqa.schemas import Hop
from langchain_pokemqa.scope import Match, ScopeDetector
from langchain_pokemqa.steps import Steps
from langchain_pokemqa.text import name_key

# In log-probability. The store tips the balance between readings that the question allows; the
# bonuses are bounded so that it cannot raise one that the question does not.
_NEXT_HOP_BONUS = 3.0
_LATER_HOP_BONUS = 1.0
_MENTION_BONUS = 2.0
_DOUBTFUL = 0.1


class _Support(NamedTuple):
    """How many of a plan's remaining hops the edits answer, and the first one's score."""

    hops: int = 0
    score: float = 0.0


class LocalDecomposer(Decomposer):
    def __init__(self, inquiry: Inquiry) -> None:
        super().__init__(inquiry)
        self.plans = load_planner().plan(inquiry.question)
        self._matches: dict[SubQuestion, list[Match]] = {}

    def next(self, hops: Sequence[Hop]) -> Steps[SubQuestion | Done]:
        yield from ()
        plan, support = self._best(hops)
        if len(hops) == len(plan.hops):
            return Done()
        step = self._step(plan, len(hops), hops[-1]["answer"] if hops else None)
        return replace(step, threshold=_DOUBTFUL) if support.hops and support.score < 0.5 else step

    def confidence(self) -> float:
        """The probability that the question is a chain and that the plan is right."""
        if not self.plans.candidates:
            return 0.0
        plan, support = self._best([])
        return self.plans.chain_probability * (
            1 if support.hops == len(plan.hops) else plan.confidence
        )

    def _step(self, plan: Plan, index: int, subject: str | None) -> SubQuestion:
        subject = subject or self.inquiry.question[slice(*plan.mention)]
        return SubQuestion(subject.join(plan.hops[index]), subject)

    def _leads_to(self, plan: Plan, hops: Sequence[Hop]) -> bool:
        subjects = [None, *(hop["answer"] for hop in hops)]
        return len(plan.hops) >= len(hops) and all(
            self._step(plan, index, subjects[index]).text == hop["question"]
            for index, hop in enumerate(hops)
        )

    def _best(self, hops: Sequence[Hop]) -> tuple[Plan, _Support]:
        ranked: list[tuple[float, Plan, _Support]] = []
        for plan in self.plans.candidates:
            if not self._leads_to(plan, hops):
                continue
            ahead = len(plan.hops) - len(hops)
            prior = plan.log_probability + _MENTION_BONUS * self._starts_at_linked_entity(plan)
            if ranked and prior + self._bonus(ahead) <= max(rank for rank, _, _ in ranked):
                continue
            support = self._support(plan, len(hops), hops[-1]["answer"] if hops else None)
            # A plan that has just ended on an edit is as well supported as one that goes on.
            ended = not ahead and hops[-1]["source"] == "edit"
            ranked.append((prior + self._bonus(support.hops + ended), plan, support))
        if not ranked:
            raise Unanswered("no_plan", "The local planner cannot read this as a chain of facts.")
        return max(ranked, key=lambda entry: entry[0])[1:]

    @staticmethod
    def _bonus(supported: int) -> float:
        return _NEXT_HOP_BONUS + _LATER_HOP_BONUS * (supported - 1) if supported else 0

    def _starts_at_linked_entity(self, plan: Plan) -> bool:
        linked = self.inquiry.entity_mention
        return bool(linked) and name_key(self._step(plan, 0, None).subject or "") == name_key(
            linked
        )

    def _support(self, plan: Plan, index: int, subject: str | None) -> _Support:
        detector = self.inquiry.detector
        if index == len(plan.hops) or not isinstance(detector, ScopeDetector):
            return _Support()
        step = self._step(plan, index, subject)
        if step not in self._matches:
            candidates = detector.matcher.candidates(self.inquiry.view, step.text, step.subject)
            self._matches[step] = detector.matcher.choose(candidates, _DOUBTFUL)
        if not self._matches[step]:
            return _Support()
        match = self._matches[step][0]
        later = self._support(plan, index + 1, match.answer) if match.answer else _Support()
        if match.score < detector.threshold and not later.hops:
            return _Support()
        return _Support(1 + later.hops, match.score)

"""The trained planner, guided by what the store holds."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

from langchain_pokemqa.decomposition.base import Decomposer, Done, SubQuestion
from langchain_pokemqa.decomposition.readings import readings
from langchain_pokemqa.encoders.plans import Plan
from langchain_pokemqa.inquiry import Inquiry, Unanswered
from langchain_pokemqa.schemas import Hop
from langchain_pokemqa.scope import Match, ScopeDetector
from langchain_pokemqa.scope.matching import CERTAIN, DOUBTFUL, log_odds, shifted
from langchain_pokemqa.steps import Steps
from langchain_pokemqa.text import name_key

# Evidence is in log-odds, and is added to a plan's log-probability. It is bounded, so the store
# tips the balance between readings that the question allows, and raises none that it does not.
_MOST_FOR_A_HOP = 2.5
_MOST_FOR_A_PLAN = 12.0
_FOR_THE_LINKED_ENTITY = 2.0
_EDITS_TRIED = 3


class _Path(NamedTuple):
    """The best way through the edits for a plan's remaining hops."""

    step: SubQuestion | None
    evidence: float = 0.0
    complete: bool = False


class LocalDecomposer(Decomposer):
    def __init__(self, inquiry: Inquiry) -> None:
        super().__init__(inquiry)
        self.plans = readings(inquiry.question, inquiry.view)
        self._options: dict[SubQuestion, list[tuple[SubQuestion, Match]]] = {}
        self._paths: dict[tuple[object, ...], _Path] = {}

    def next(self, hops: Sequence[Hop]) -> Steps[SubQuestion | Done]:
        yield from ()
        return self._best(hops)[1].step or Done()

    def confidence(self) -> float:
        """The probability that the question is a chain and that the plan is right."""
        if not self.plans.candidates:
            return 0.0
        plan, path = self._best([])
        is_right = 1 if path.complete else shifted(plan.confidence, path.evidence)
        return self.plans.chain_probability * is_right

    def _mention(self, plan: Plan) -> str:
        return self.inquiry.question[slice(*plan.mention)]

    def _best(self, hops: Sequence[Hop]) -> tuple[Plan, _Path]:
        best, best_rank = None, -math.inf
        for plan in self.plans.candidates:
            subjects = [self._mention(plan), *(hop["answer"] for hop in hops)]
            asked = [s.join(wording) for s, wording in zip(subjects, plan.hops, strict=False)]
            linked = name_key(subjects[0]) == name_key(self.inquiry.entity_mention)
            rank = plan.log_probability + _FOR_THE_LINKED_ENTITY * linked
            if asked[: len(hops)] != [hop["question"] for hop in hops]:
                continue
            most = min(_MOST_FOR_A_HOP * (len(plan.hops) - len(hops) + 1), _MOST_FOR_A_PLAN)
            if rank + most <= best_rank:
                continue
            path = self._path(plan.hops[len(hops) :], subjects[-1])
            # Ending on an edit counts like one more hop, or longer plans would always gain.
            ends_on_edit = path.complete and (path.step or hops[-1]["source"] == "edit")
            rank += min(path.evidence + _MOST_FOR_A_HOP * bool(ends_on_edit), _MOST_FOR_A_PLAN)
            if rank > best_rank:
                best, best_rank = (plan, path), rank
        if best is None:
            raise Unanswered("no_plan", "The local planner cannot read this as a chain of facts.")
        return best

    def _path(self, wordings: tuple[tuple[str, str], ...], subject: str) -> _Path:
        """A doubtful edit is taken if, and only if, later hops make up for the doubt."""
        if not wordings:
            return _Path(None, complete=True)
        if (wordings, subject) in self._paths:
            return self._paths[wordings, subject]
        step, detector = SubQuestion(subject.join(wordings[0]), subject), self.inquiry.detector
        best = _Path(step)
        if isinstance(detector, ScopeDetector):
            if step not in self._options:
                self._options[step] = list(self._edits_for(step, detector))
            for option, match in self._options[step]:
                own = min(log_odds(match.score) - log_odds(detector.threshold), _MOST_FOR_A_HOP)
                later = _Path(None, complete=len(wordings) == 1)
                if match.answer:
                    later = self._path(wordings[1:], match.answer)
                if own + later.evidence > best.evidence:
                    best = _Path(option, own + later.evidence, later.complete)
                if match.score >= CERTAIN:
                    break
        self._paths[wordings, subject] = best
        return best

    def _edits_for(
        self, step: SubQuestion, detector: ScopeDetector
    ) -> Iterator[tuple[SubQuestion, Match]]:
        """The likeliest distinct facts, each with the step that makes the detector pick it."""
        candidates = detector.matcher.candidates(self.inquiry.view, step.text, step.subject)
        for _ in range(_EDITS_TRIED):
            left = [match for match in candidates if match.edit.id not in step.exclude]
            threshold = detector.threshold
            if not (chosen := detector.matcher.choose(left, threshold)):
                threshold = min(threshold, DOUBTFUL)
                if not (chosen := detector.matcher.choose(left, threshold)):
                    return
            yield replace(step, threshold=threshold), chosen[0]
            tried = [edit.id for match in chosen for edit in (match.edit, *match.overlaps)]
            step = replace(step, exclude=step.exclude.union(filter(None, tried)))

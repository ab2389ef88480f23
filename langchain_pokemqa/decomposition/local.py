"""The trained planner, guided by what the store holds."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

from langchain_pokemqa.decomposition.base import Decomposer, Done, SubQuestion
from langchain_pokemqa.edits import EditView
from langchain_pokemqa.encoders.judge import load_judge
from langchain_pokemqa.encoders.planner import load_planner
from langchain_pokemqa.encoders.plans import Plan, Plans
from langchain_pokemqa.inquiry import Inquiry, Unanswered
from langchain_pokemqa.schemas import Hop
from langchain_pokemqa.scope import Match, ScopeDetector
from langchain_pokemqa.scope.linking import whole_names
from langchain_pokemqa.scope.masking import Text
from langchain_pokemqa.scope.matching import CERTAIN, DOUBTFUL, log_odds
from langchain_pokemqa.steps import Steps
from langchain_pokemqa.text import FUNCTION_WORDS, name_key, word_keys

# Evidence is in log-odds, and is added to a plan's log-probability. It is bounded, so the store
# tips the balance between readings that the question allows, and raises none that it does not.
_MOST_FOR_A_HOP = 2.5
_MOST_FOR_A_PLAN = 8.0
_FOR_THE_LINKED_ENTITY = 2.0
_EDITS_TRIED = 3
_ANY_NAME = "Kestrel"


class _Path(NamedTuple):
    """The best way through the edits for a plan's remaining hops."""

    step: SubQuestion | None
    evidence: float = 0.0
    complete: bool = False


def _contradicts(plan: Plan, first: Plan, said: set[str]) -> bool:
    """Whether the plan swaps a hop that the question spells out for one that it does not."""

    def is_said(hop: tuple[str, str]) -> bool:
        return set(word_keys(" ".join(hop))) - FUNCTION_WORDS <= said

    pairs = zip(reversed(plan.hops), reversed(first.hops), strict=False)
    return any(is_said(likeliest) and not is_said(hop) for hop, likeliest in pairs) and (
        len(plan.hops) == len(first.hops)
    )


def _plans(question: str, view: EditView) -> Plans:
    """A stored name that reads like part of the question is planned around, as one word."""
    plans, text = load_planner().plan(question), Text(question)
    mentions = whole_names(view, load_judge(), text, None)
    span, key = next((m for m in mentions if " " in m.key and view.about(m.key)), (None, ""))
    if span is None:
        return plans
    start, end = text.words[span.start].start, text.words[span.end - 1].end
    stored = view.about(key)[0].subject or ""
    if question.startswith(stored, start):  # with any closing bracket or mark of its own
        end = max(end, start + len(stored))
    if plans.mention and name_key(question[slice(*plans.mention)]) == name_key(text[span]):
        return plans
    masked = load_planner().plan(question[:start] + _ANY_NAME + question[end:])
    around = [
        replace(plan, mention=(start, end))
        for plan in masked.candidates
        if plan.mention == (start, start + len(_ANY_NAME))
    ]
    both = sorted([*around, *plans.candidates], key=lambda plan: -plan.log_probability)
    return Plans(tuple(both), masked.chain_probability if around else plans.chain_probability)


class LocalDecomposer(Decomposer):
    def __init__(self, inquiry: Inquiry) -> None:
        super().__init__(inquiry)
        self.plans = _plans(inquiry.question, inquiry.view)
        said, first = set(word_keys(inquiry.question)), self.plans.candidates[:1]
        self._readings = [p for p in self.plans.candidates if not _contradicts(p, *first, said)]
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
        return self.plans.chain_probability * (1 if path.complete else plan.confidence)

    def _mention(self, plan: Plan) -> str:
        return self.inquiry.question[slice(*plan.mention)]

    def _best(self, hops: Sequence[Hop]) -> tuple[Plan, _Path]:
        best, best_rank = None, -math.inf
        for plan in self._readings:
            subjects = [self._mention(plan), *(hop["answer"] for hop in hops)]
            asked = [s.join(wording) for s, wording in zip(subjects, plan.hops, strict=False)]
            linked = name_key(subjects[0]) == name_key(self.inquiry.entity_mention)
            rank = plan.log_probability + _FOR_THE_LINKED_ENTITY * linked
            if asked[: len(hops)] != [hop["question"] for hop in hops]:
                continue
            if rank + _MOST_FOR_A_PLAN <= best_rank:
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

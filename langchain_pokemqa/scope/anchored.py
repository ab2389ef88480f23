"""The default detector: gather edits by the name asked about, mask it, and judge the relation."""

import math
from collections import Counter
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from langchain_core.embeddings import Embeddings

from langchain_pokemqa.edits import Edit, EditView
from langchain_pokemqa.encoders import SentenceEncoder
from langchain_pokemqa.encoders.judge import Judge, Task, load_judge
from langchain_pokemqa.scope.linking import find_mentions, same_name
from langchain_pokemqa.scope.masking import Text, find_anchor, relation_pattern, with_answer
from langchain_pokemqa.scope.matching import CERTAIN, DOUBTFUL, Match, log_odds, shifted
from langchain_pokemqa.text import FUNCTION_WORDS, name_key, word_keys

_MOST_SENTENCES_SCANNED = 400
_MOST_SENTENCES_JUDGED = 8
_CLEARLY, _CLEARLY_NOT = 0.95, 0.015
_SURE = 0.85
_EQUIVALENT = 0.95
_AS_GOOD = 0.1
_ALIKE = 0.8
# Sentences are worded more loosely than relations, and are judged more leniently; in log-odds.
_FOR_A_SENTENCE = 1.0
_MOST_DOUBTED = 4


class _Candidate(NamedTuple):
    edit: Edit
    question: str
    fact: str
    backwards: bool = False


@dataclass
class AnchoredMatcher:
    judge: Judge = field(default_factory=load_judge)
    encoder: Embeddings = field(default_factory=SentenceEncoder)

    def candidates(self, view: EditView, question: str, subject: str | None) -> list[Match]:
        text = Text(question)
        mentions = find_mentions(view, self.judge, text, subject)
        forwards = [
            _Candidate(edit, text.masked(span), _pattern(edit))
            for span, key in mentions
            for edit in view.about(key)
        ] + (self._sentences(view, text) if view.has_sentences else [])
        matches = self._judged(forwards)
        if all(match.score < CERTAIN for match in matches):
            doubtful = sorted(zip(matches, forwards, strict=True), key=lambda pair: -pair[0].score)
            for match, candidate in doubtful[:_MOST_DOUBTED]:
                if match.score >= DOUBTFUL and match.edit.is_triple:
                    match.score = self._against_neighbours(view, candidate.question, match)
        if any(match.score >= 0.5 for match in matches):
            return matches
        # "Which team owns billing?" may be stored as (Payments, owns, billing).
        return matches + self._judged(
            [
                _Candidate(edit, text.masked(span), _pattern(edit, backwards=True), backwards=True)
                for span, key in mentions
                for edit in view.pointing_to(key)
            ]
        )

    def choose(self, candidates: list[Match], threshold: float) -> list[Match]:
        passed = [m for m in candidates if m.score >= (_SURE if m.backwards else threshold)]
        if len(passed) < 2:
            return passed
        best = max(passed, key=lambda match: match.score)
        rivals = [match for match in passed if self._same_fact(best, match)]
        rivals.sort(key=lambda match: match.edit.created_at or 0, reverse=True)
        newest = rivals[0]
        values = [
            match
            for match in reversed(rivals)
            if match.is_value_beside(newest) or (match.edit.multi and newest.edit.multi)
        ]
        overlaps = [match.edit for match in rivals if match not in values]
        return [replace(match, overlaps=overlaps) for match in values]

    def _judged(self, candidates: list[_Candidate]) -> list[Match]:
        """By the wording, which repeats and so is cached; if in doubt, with the answer too."""
        wordings = {(c.question, c.fact): Match(c.edit, 0, c.backwards) for c in candidates[::-1]}
        scores = dict(zip(wordings, self.judge(Task.ANSWERS, list(wordings)), strict=True))
        shown = {
            (question, fact): (question, with_answer(fact, match.answer))
            for (question, fact), match in wordings.items()
            if match.answer
            and scores[question, fact] < _CLEARLY
            and (scores[question, fact] > _CLEARLY_NOT or _names_its_kind(question, match.answer))
        }
        scores.update(zip(shown, self.judge(Task.ANSWERS, list(shown.values())), strict=True))
        return [
            Match(c.edit, shifted(scores[c.question, c.fact], leniency), c.backwards)
            for c in candidates
            for leniency in [0 if c.edit.is_triple else _FOR_A_SENTENCE]
        ]

    def _against_neighbours(self, view: EditView, question: str, match: Match) -> float:
        """Lower the score if the store has a better word for what is asked, on other subjects.

        Where clubs have a coach and a captain, a club with no coach must not offer its captain.
        """
        others = [_Candidate(edit, question, _pattern(edit)) for edit in view.beside(match.edit)]
        for other in sorted(self._judged(others), key=lambda other: -other.score):
            if other.score <= match.score:
                break
            if self._likeness(match.edit, other.edit) < _ALIKE:
                lead = log_odds(other.score) - log_odds(match.score)
                return shifted(match.score, -lead)
        return match.score

    def _likeness(self, one: Edit, other: Edit) -> float:
        """The probability that two triples' relations mean the same."""
        first, second = _pattern(one), _pattern(other)
        both_ways = [(first, second), (second, first)]
        return 1 if first == second else min(self.judge(Task.ANSWERS, both_ways))

    def _same_fact(self, best: Match, other: Match) -> bool:
        if not (best.edit.is_triple and other.edit.is_triple):
            return other.score >= best.score - _AS_GOOD
        if best.backwards != other.backwards:
            return False
        if not best.backwards and best.edit.subject_key != other.edit.subject_key:
            return False
        # If both clearly answer, the two relations need not read quite so alike.
        needed = _ALIKE if other.score >= _CLEARLY else _EQUIVALENT
        return self._likeness(best.edit, other.edit) >= needed

    def _sentences(self, view: EditView, question: Text) -> list[_Candidate]:
        found = self._word_matches(view, question)
        anchored = self._anchored(question, found)
        if len(anchored) <= _MOST_SENTENCES_JUDGED and len(found) < _MOST_SENTENCES_SCANNED:
            return anchored
        # Many sentences have this name, so the one that counts may share no other word.
        nearest = view.nearest(question.text, self.encoder, 32, sentences_only=True)
        by_meaning = self._anchored(question, [edit for edit, _ in nearest])
        return list(
            {
                candidate.edit.id: candidate
                for candidate in anchored[:_MOST_SENTENCES_JUDGED]
                + by_meaning[:_MOST_SENTENCES_JUDGED]
            }.values()
        )

    def _word_matches(self, view: EditView, question: Text) -> list[Edit]:
        """Sentences with the question's names and codes, or else its rarest words; best first."""
        holders = {k: view.sentences_with(k) for k in question.keys if k not in FUNCTION_WORDS}
        rarest = sorted(filter(holders.__getitem__, holders), key=lambda key: len(holders[key]))
        named = [key for key in rarest if key in question.required_keys]
        weights: Counter[str] = Counter()
        for seed in named[:1] or rarest[:3]:
            if weights and len(holders[seed]) > _MOST_SENTENCES_SCANNED:
                break
            for edit_id in holders[seed]:
                if len(weights) >= _MOST_SENTENCES_SCANNED:
                    break
                if all(edit_id in holders[key] for key in named if not key.isalpha()):
                    shared = (len(ids) for ids in holders.values() if edit_id in ids)
                    weights[edit_id] = round(sum(1000 / math.log2(1 + n) for n in shared))
        return [edit for edit_id, _ in weights.most_common() if (edit := view.get(edit_id))]

    def _anchored(self, question: Text, edits: list[Edit]) -> list[_Candidate]:
        """The sentences that share the question's longest name, masked."""
        found = []
        for edit in edits:
            sentence = Text(edit.sentence)
            if anchor := find_anchor(question, sentence):
                names = name_key(question[anchor.asked]), name_key(sentence[anchor.stated])
                masked = question.masked(anchor.asked), sentence.masked(anchor.stated)
                found.append((names, _Candidate(edit, *masked)))
        exact = {asked for (asked, stated), _ in found if asked == stated}
        found = [(n, c) for n, c in found if n[0] == n[1] or n[0] not in exact]
        verdicts = same_name(self.judge, [names for names, _ in found])
        found = [pair for pair, same in zip(found, verdicts, strict=True) if same]
        meanings = Counter(asked for asked, _ in {names for names, _ in found})
        return [candidate for (asked, _), candidate in found if meanings[asked] == 1]


def _names_its_kind(question: str, answer: str) -> bool:
    """As "which studio" does for "Studio 4", whatever the relation is called."""
    return bool(set(word_keys(answer)).intersection(word_keys(question)) - FUNCTION_WORDS)


def _pattern(edit: Edit, *, backwards: bool = False) -> str:
    return relation_pattern(edit.relation or "", backwards=backwards)

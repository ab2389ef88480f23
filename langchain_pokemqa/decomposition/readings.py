"""The planner's readings of a question, among which the store may choose."""

from dataclasses import replace

from langchain_pokemqa.edits import EditView
from langchain_pokemqa.encoders.judge import load_judge
from langchain_pokemqa.encoders.planner import load_planner
from langchain_pokemqa.encoders.plans import Plan, Plans
from langchain_pokemqa.scope.linking import whole_names
from langchain_pokemqa.scope.masking import Text
from langchain_pokemqa.text import FUNCTION_WORDS, name_key, word_keys

_ANY_NAME = "Kestrel"


def readings(question: str, view: EditView) -> Plans:
    plans, said = _plans(question, view), set(word_keys(question))
    faithful = [plan for plan in plans.candidates if _is_faithful(plan, plans.candidates[0], said)]
    return replace(plans, candidates=tuple(faithful))


def _words(*hops: tuple[str, str]) -> set[str]:
    return {word for hop in hops for word in word_keys(" ".join(hop))} - FUNCTION_WORDS


def _is_faithful(plan: Plan, likeliest: Plan, said: set[str]) -> bool:
    """No edit may cut the question short, or swap a hop that it spells out for one it does not."""
    if len(plan.hops) == len(likeliest.hops):
        pairs = zip(plan.hops, likeliest.hops, strict=True)
        return all(_words(ours) <= said or not _words(theirs) <= said for ours, theirs in pairs)
    if len(plan.hops) > len(likeliest.hops):
        return True
    asked_for = said & _words(likeliest.hops[-1]) - _words(*likeliest.hops[:-1])
    keeps_it = not asked_for or not asked_for.isdisjoint(_words(*plan.hops))
    return keeps_it and plan.hops != likeliest.hops[: len(plan.hops)]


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

"""Telling the questions that a model can answer from those that it could only guess at."""

from langchain_pokemqa.decomposition import SubQuestion
from langchain_pokemqa.edits import Edit, EditView
from langchain_pokemqa.encoders.judge import Task, load_judge
from langchain_pokemqa.encoders.planner import load_planner
from langchain_pokemqa.text import FUNCTION_WORDS, name_key

_FACTS_SHOWN = 3
_PRIVATE = 0.2


def private_probability(view: EditView, step: SubQuestion) -> float:
    subject = step.subject
    if subject is None and (mention := load_planner().plan(step.text).mention):
        subject = step.text[slice(*mention)]
    facts = " ".join(edit.sentence for edit in _facts_on(view, name_key(subject or "")))
    return load_judge()(Task.PRIVATE, [(step.text.lower(), facts.lower())])[0]


def is_private(view: EditView, step: SubQuestion) -> bool:
    """Whether the question is about the user's own people or things, going by their edits."""
    return private_probability(view, step) >= _PRIVATE


def _facts_on(view: EditView, key: str) -> list[Edit]:
    facts = [*view.about(key)[: _FACTS_SHOWN - 1], *view.pointing_to(key, _FACTS_SHOWN)]
    holders = [view.sentences_with(word) for word in key.split() if word not in FUNCTION_WORDS]
    for edit_id in min(holders, key=len, default=()):
        if len(facts) >= _FACTS_SHOWN:
            break
        if all(edit_id in ids for ids in holders) and (edit := view.get(edit_id)):
            facts.append(edit)
    return facts[:_FACTS_SHOWN]

"""Scoring a model on a question set, with and without retrieval."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from difflib import get_close_matches
from functools import partial
from pathlib import Path

from langchain_core.documents import Document
from langchain_core.language_models import LanguageModelLike
from pydantic import BaseModel

from langchain_pokemqa.edits import Edit
from langchain_pokemqa.errors import InputError
from langchain_pokemqa.evaluation.scoring import contains_answer, matches_exactly, wilson_interval
from langchain_pokemqa.longtail import ranking
from langchain_pokemqa.longtail.graph import KnowledgeGraph
from langchain_pokemqa.longtail.index import PassageIndex
from langchain_pokemqa.longtail.reading import read_answer
from langchain_pokemqa.longtail.records import Question, write_rows
from langchain_pokemqa.longtail.retrievers import PassageRetriever
from langchain_pokemqa.models.recorded import RecordedModel, in_batches
from langchain_pokemqa.text import name_key

CLOSED_BOOK, PASSAGE, GRAPH, ORACLE = "closed-book", "passage", "graph", "oracle (sees the answer)"
_NEAR_SPELLING = 0.85


class Outcome(BaseModel):
    """One question in one mode. `error` is None when the answer is right."""

    mode: str
    question: str
    answers: list[str]
    answer: str | None
    error: str | None
    passage: str | None
    answer_rank: int | None


class Scores(BaseModel):
    """One mode's figures. `helped` and `harmed` count changes from the closed-book answers."""

    questions: int
    accuracy: float
    interval: tuple[float, float]
    exact_accuracy: float
    accuracy_by_band: dict[str, float]
    passages_shown: int
    helped: int
    harmed: int
    top_k: dict[int, float]
    errors: dict[str, int]


@dataclass(frozen=True)
class EvaluationReport:
    scores: dict[str, Scores]
    outcomes: list[Outcome]
    missed: list[Question]
    """The questions that the model got wrong without a passage."""

    def edits(self) -> list[Edit]:
        """The missed facts, for an `EditStore`."""
        return [_as_edit(question) for question in self.missed]


def evaluate(
    questions: Sequence[Question],
    llm: LanguageModelLike | None,
    out: str | Path,
    *,
    index: PassageIndex | None = None,
    graph: KnowledgeGraph | None = None,
    oracle: bool = False,
    batch_size: int = 4,
) -> EvaluationReport:
    """Answer closed-book; given an index, with its top passage; given a graph too, reranked.

    The folder `out` gets `outcomes.jsonl`, and `replies.jsonl`, from which a second run resumes.
    """
    if not questions:
        raise InputError("There are no questions to evaluate.")
    if index is not None and not len(index):
        raise InputError("The index holds no passages for this encoder. Add some with --passages.")
    if oracle and (index is None or graph is None):
        raise InputError("The oracle needs both passages and a graph.")
    rankers: dict[str, Callable[[Question], list[Document]]] = {CLOSED_BOOK: lambda _: []}
    if index is not None:
        rankers[PASSAGE] = partial(ranking.dense_ranking, index=index)
        if graph:
            rankers[GRAPH] = partial(ranking.blind_ranking, index=index, graph=graph)
        if graph and oracle:
            rankers[ORACLE] = partial(ranking.oracle_ranking, index=index, graph=graph)
    model = RecordedModel(llm, Path(out, "replies.jsonl"))

    def ask(mode: str, asked: Question) -> Outcome:
        ranked, passage = rankers[mode](asked), None
        if index is not None and (
            shown := PassageRetriever(index=index).select(asked.question, ranked)
        ):
            passage = shown[0].page_content
        answer = read_answer(model, asked.question, passage)
        return Outcome(
            mode=mode,
            question=asked.question,
            answers=asked.answers,
            answer=answer,
            error=_error(asked, answer, passage, graph),
            passage=passage,
            answer_rank=ranking.answer_rank(ranked, asked.answers),
        )

    # One mode at a time, so that a server can reuse the prompt's beginning.
    runs = {
        mode: [*in_batches(partial(ask, mode), questions, batch_size, mode)] for mode in rankers
    }
    outcomes = [outcome for run in runs.values() for outcome in run]
    write_rows(Path(out, "outcomes.jsonl"), outcomes)
    return EvaluationReport(
        {mode: _scores(questions, run, runs[CLOSED_BOOK]) for mode, run in runs.items()},
        outcomes,
        [asked for asked, one in zip(questions, runs[CLOSED_BOOK], strict=True) if one.error],
    )


def _error(
    asked: Question, answer: str | None, passage: str | None, graph: KnowledgeGraph | None
) -> str | None:
    if not answer:
        return "no answer"
    if contains_answer(answer, asked.answers):
        return None
    if matches_exactly(answer, [asked.subject_label, *asked.subject_aliases]):
        return "repeats the subject"
    if graph and graph.is_nested(asked.object_id, answer):
        return "wrong granularity"
    keys = [name_key(name) for name in asked.answers]
    is_part = any(contains_answer(name, [answer]) for name in asked.answers)
    if is_part or get_close_matches(name_key(answer), keys, 1, _NEAR_SPELLING):
        return "near miss"
    if passage is None:
        return "wrong answer"
    return "passage misread" if contains_answer(passage, asked.answers) else "passage lacks answer"


def _scores(questions: Sequence[Question], run: list[Outcome], baseline: list[Outcome]) -> Scores:
    right = [not one.error for one in run]
    changes = Counter(now - (not before.error) for now, before in zip(right, baseline, strict=True))
    bands = Counter(asked.band for asked in questions if asked.band)
    right_by_band = Counter(asked.band for asked, hit in zip(questions, right, strict=True) if hit)
    return Scores(
        questions=len(run),
        accuracy=sum(right) / len(run),
        interval=wilson_interval(sum(right), len(run)),
        exact_accuracy=sum(matches_exactly(one.answer, one.answers) for one in run) / len(run),
        accuracy_by_band={band: right_by_band[band] / total for band, total in bands.items()},
        passages_shown=sum(one.passage is not None for one in run),
        helped=changes[1],
        harmed=changes[-1],
        top_k={} if run is baseline else ranking.top_k_accuracy([one.answer_rank for one in run]),
        errors=dict(Counter(one.error for one in run if one.error).most_common()),
    )


def _as_edit(missed: Question) -> Edit:
    if not (missed.subject_label and missed.property_label and missed.object_label):
        return Edit(statement=f"{missed.question} {missed.answers[0]}", source="longtail")
    return Edit(
        subject=missed.subject_label,
        relation=missed.property_label,
        object=missed.object_label,
        source="longtail",
        metadata=missed.model_dump(include={"subject_id", "property_id", "object_id"}),
        multi=bool(missed.other_answers),
    )

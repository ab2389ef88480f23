"""How each mode of an evaluation ranks passages, and how often the answer is near the top."""

from collections.abc import Sequence

from langchain_core.documents import Document

from langchain_pokemqa.evaluation.scoring import contains_answer
from langchain_pokemqa.longtail.graph import KnowledgeGraph
from langchain_pokemqa.longtail.index import PassageIndex, titled_text
from langchain_pokemqa.longtail.records import Question
from langchain_pokemqa.longtail.retrievers import GraphRetriever, PassageRetriever

TOP_K = (1, 5, 20, 100)


def dense_ranking(question: Question, index: PassageIndex) -> list[Document]:
    return PassageRetriever(index=index).rank(question.question)


def blind_ranking(question: Question, index: PassageIndex, graph: KnowledgeGraph) -> list[Document]:
    """Graph reranking with every edge between the subject and a right answer removed."""
    hidden = {question.object_id, *question.answers, *question.other_answers}
    return GraphRetriever(index=index, graph=graph).rank(question.question, hidden)


def oracle_ranking(
    question: Question, index: PassageIndex, graph: KnowledgeGraph
) -> list[Document]:
    """The paper's reranking, by the names along a path that ends at the gold answer."""
    found = dense_ranking(question, index)
    if not found:
        return found
    path = graph.path(question.subject_id, question.object_id)
    names = " ".join(path or [question.subject_label, question.answers[0]])
    similarity = index.similarities(names, [str(one.id) for one in found])
    return sorted(found, key=lambda one: -similarity[str(one.id)])


def answer_rank(ranked: Sequence[Document], answers: Sequence[str]) -> int | None:
    """The place, from 1, of the first passage that names a right answer."""
    places = (at for at, one in enumerate(ranked, 1) if contains_answer(titled_text(one), answers))
    return next(places, None)


def top_k_accuracy(ranks: Sequence[int | None]) -> dict[int, float]:
    return {k: sum(0 < (rank or 0) <= k for rank in ranks) / len(ranks) for k in TOP_K}

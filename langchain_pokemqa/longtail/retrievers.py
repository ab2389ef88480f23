"""LangChain retrievers over a passage index. Neither is ever shown the answer."""

from collections.abc import Collection, Sequence
from math import log2
from typing import Any

from langchain_core.callbacks import (
    AsyncCallbackManagerForRetrieverRun,
    CallbackManagerForRetrieverRun,
)
from langchain_core.documents import Document
from langchain_core.retrievers import BaseRetriever
from langchain_core.runnables import run_in_executor
from pydantic import PositiveInt

from langchain_pokemqa.longtail.cross_encoder import relevance
from langchain_pokemqa.longtail.graph import KnowledgeGraph, Neighbourhood
from langchain_pokemqa.longtail.index import PassageIndex
from langchain_pokemqa.longtail.topics import Bearing, Topic, bare_title
from langchain_pokemqa.text import checked_question, name_key, word_keys

_WORDS = 50
_SPARE_CANDIDATES = 3
_RARE_PASSAGES = 3
_RARE_ALLOWANCE = 5
_TITLE_WEIGHT = 2.0
_MENTION_WEIGHT = 0.5
_NEIGHBOUR_WEIGHT = 0.25


class PassageRetriever(BaseRetriever):
    """Dense retrieval that withholds the passages that do not bear on the question."""

    index: PassageIndex
    k: PositiveInt = 1
    candidates: PositiveInt = 100
    """How many of the nearest passages are considered."""
    withhold: bool = True
    min_relevance: float = 5
    """The cross-encoder's score, from about -11 to 11, below which a passage is withheld."""
    max_words: PositiveInt | None = _WORDS
    """About how much of a passage is returned; None for all of it."""

    def rank(self, question: str) -> list[Document]:
        """Every candidate, best first, whole, and with none withheld."""
        return self.index.search(checked_question(question), max(self.k, self.candidates))

    def select(self, question: str, ranked: Sequence[Document], k: int = 1) -> list[Document]:
        """What a reader is given: excerpts of the best `k` passages that bear on the question."""
        topic = Topic(question, ranked[0].metadata.get("subject_names", ()) if ranked else ())
        chosen: list[Document] = []
        for one, bar in self._bars(topic, ranked, k):
            title, text = one.metadata["title"], one.page_content
            excerpt = topic.excerpt(title, text, self.max_words or _WORDS)
            if bar is None or relevance(question, excerpt) >= bar:
                shown = excerpt if self.max_words else text
                chosen.append(one.model_copy(update={"page_content": shown}))
            if len(chosen) >= k:
                break
        return chosen

    def _bars(
        self, topic: Topic, ranked: Sequence[Document], k: int
    ) -> list[tuple[Document, float | None]]:
        """The passages worth scoring, the subject's own first, with the score that each needs.

        A model knows much about a subject that many passages name, so a poor passage can spoil a
        right answer. About a rare subject it knows little, and the subject's own passage is a gain.
        """
        if not self.withhold:
            return [(one, None) for one in ranked]
        naming = [
            one for one in ranked if topic.is_named_in(one.metadata["title"], one.page_content)
        ]
        judged = [(topic.bearing(one.metadata["title"], one.page_content), one) for one in naming]
        judged.sort(key=lambda pair: -pair[0])
        allowance = _RARE_ALLOWANCE if len(naming) <= _RARE_PASSAGES else 0
        return [
            (one, self.min_relevance - allowance * (bearing is Bearing.ABOUT))
            for bearing, one in judged[: k + _SPARE_CANDIDATES]
            if bearing
        ]

    def _get_relevant_documents(
        self, query: str, *, run_manager: CallbackManagerForRetrieverRun, **options: Any
    ) -> list[Document]:
        return self.select(query, self.rank(query), options.get("k", self.k))

    async def _aget_relevant_documents(
        self, query: str, *, run_manager: AsyncCallbackManagerForRetrieverRun, **options: Any
    ) -> list[Document]:
        search, manager = self._get_relevant_documents, run_manager.get_sync()
        return await run_in_executor(None, search, query, run_manager=manager, **options)


class GraphRetriever(PassageRetriever):
    """Reranks the candidates by the names of the question's subject and of its neighbours."""

    graph: KnowledgeGraph

    def rank(self, question: str, hidden: Collection[str] = ()) -> list[Document]:
        """`hidden` names entities whose edges to the subject are treated as absent."""
        found = super().rank(question)
        around = [self.graph.neighbourhood(one, hidden) for one in self.graph.find(question)]
        names = [name for one in around for name in one.names]
        if not found or not names:
            return found
        best, worst = found[0].metadata["score"], found[-1].metadata["score"]
        for one in found:
            # Scaled to 0..1, so that the weights suit cosines and dot products alike.
            dense = (one.metadata["score"] - worst) / ((best - worst) or 1)
            support = max(_support(one, neighbourhood) for neighbourhood in around)
            one.metadata |= {"score": dense + support, "subject_names": names}
        return sorted(found, key=lambda one: -one.metadata["score"])


def _support(passage: Document, around: Neighbourhood) -> float:
    """Most for the subject's own passages, and among them for one that names more neighbours."""
    title = passage.metadata["title"]
    text = f" {' '.join(word_keys(f'{title} {passage.page_content}'))} "
    names = {name_key(name) for name in around.names}
    if not any(f" {name} " in text for name in names):
        return 0
    is_titled = not names.isdisjoint((name_key(title), name_key(bare_title(title))))
    neighbours = sum(f" {name_key(name)} " in text for name in set(around.neighbours))
    return _MENTION_WEIGHT + _TITLE_WEIGHT * is_titled + _NEIGHBOUR_WEIGHT * log2(1 + neighbours)

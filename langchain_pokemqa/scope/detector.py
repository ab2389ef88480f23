"""The scope detector, as a LangChain retriever."""

from collections.abc import Collection
from datetime import date, datetime
from pathlib import Path
from typing import Any, Self

from langchain_core.callbacks import (
    AsyncCallbackManagerForRetrieverRun,
    CallbackManagerForRetrieverRun,
)
from langchain_core.documents import Document
from langchain_core.retrievers import BaseRetriever
from langchain_core.runnables import RunnableConfig, ensure_config
from pydantic import ConfigDict, Field, SkipValidation

from langchain_pokemqa.edits import EditStore, EditView
from langchain_pokemqa.encoders import SentenceEncoder
from langchain_pokemqa.errors import InputError
from langchain_pokemqa.scope.anchored import AnchoredMatcher
from langchain_pokemqa.scope.matching import Match, Matcher
from langchain_pokemqa.scope.paper import PaperMatcher
from langchain_pokemqa.steps import in_worker
from langchain_pokemqa.text import checked_question

_CANDIDATES_TRACED = 20


def configured_namespace(config: RunnableConfig | None) -> str | None:
    return ensure_config(config).get("configurable", {}).get("namespace")


class ScopeDetector(BaseRetriever):
    """Finds the edit that answers a one-hop question, if there is one.

    A many-valued relation gives one document a value. With `k`, it gives the `k` best edits
    instead, whether or not they answer. `invoke` also takes `k`, `threshold`, `as_of`, `namespace`,
    `exclude` (ids of edits) and `subject`, the entity that the question is about.
    """

    model_config = ConfigDict(extra="forbid", arbitrary_types_allowed=True)

    store: EditStore
    matcher: SkipValidation[Matcher] = Field(default_factory=AnchoredMatcher)
    threshold: float = Field(default=0.5, gt=0, le=1)
    k: int | None = Field(default=None, ge=1)

    @classmethod
    def from_trained(
        cls, store: EditStore, folder: str | Path, *, disambiguate: bool = True, **options: Any
    ) -> Self:
        """The paper's two-stage detector, from the folder that `pokemqa train` wrote."""
        return cls(store=store, matcher=PaperMatcher.load(folder, disambiguate), **options)

    def invoke(
        self, input: str, config: RunnableConfig | None = None, **kwargs: Any
    ) -> list[Document]:
        return super().invoke(input, config, **{"namespace": configured_namespace(config)} | kwargs)

    async def ainvoke(
        self, input: str, config: RunnableConfig | None = None, **kwargs: Any
    ) -> list[Document]:
        options = {"namespace": configured_namespace(config)} | kwargs
        return await super().ainvoke(input, config, **options)

    def view(self, namespace: str | None, as_of: datetime | date | str | None) -> EditView:
        store = self.store if namespace is None else self.store.with_namespace(namespace)
        return store.view(as_of)

    def _get_relevant_documents(
        self,
        query: str,
        *,
        run_manager: CallbackManagerForRetrieverRun,
        k: int | None = None,
        threshold: float | None = None,
        subject: str | None = None,
        exclude: Collection[str] = (),
        namespace: str | None = None,
        as_of: datetime | date | str | None = None,
    ) -> list[Document]:
        if (k is not None and k < 1) or (threshold is not None and not 0 < threshold <= 1):
            raise InputError("k must be 1 or more, and threshold above 0 and at most 1.")
        question, view = checked_question(query), self.view(namespace, as_of)
        candidates = self.matcher.candidates(view, question, subject)
        candidates = [match for match in candidates if match.edit.id not in exclude]
        ranked = sorted(candidates, key=lambda match: -match.score)
        if run_manager.handlers:
            shown = [_document(match).metadata for match in ranked[:_CANDIDATES_TRACED]]
            run = run_manager.get_child().on_chain_start(None, {"query": query}, name="candidates")
            run.on_chain_end({"candidates": shown})
        if count := k or self.k:
            nearest = [
                Match(edit, 0) for edit, _ in view.nearest(question, SentenceEncoder(), count)
            ]
            best = {match.edit.id: match for match in reversed(ranked + nearest)}
            order = dict.fromkeys(match.edit.id for match in ranked + nearest)
            return [_document(best[edit_id]) for edit_id in order][:count]
        return list(map(_document, self.matcher.choose(candidates, threshold or self.threshold)))

    async def _aget_relevant_documents(
        self, query: str, *, run_manager: AsyncCallbackManagerForRetrieverRun, **options: Any
    ) -> list[Document]:
        search = self._get_relevant_documents
        return await in_worker(search, query, run_manager=run_manager.get_sync(), **options)


def _document(match: Match) -> Document:
    edit = match.edit
    metadata: dict[str, Any] = {"edit_id": edit.id, "score": match.score}
    if edit.is_triple:
        metadata |= {"subject": edit.subject, "relation": edit.relation, "object": edit.object}
        metadata["answer"] = match.answer
    if edit.source:
        metadata["source"] = edit.source
    if match.overlaps:
        metadata["overlaps"] = [older.id for older in match.overlaps]
    return Document(edit.sentence, id=edit.id, metadata=metadata)

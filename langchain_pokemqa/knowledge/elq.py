"""Entity linking by an ELQ server, such as examples/elq_server.py."""

from collections.abc import Mapping

from pydantic import BaseModel, Field, FiniteFloat, NonNegativeInt

from langchain_pokemqa.knowledge.entities import ENTITY_ID
from langchain_pokemqa.knowledge.linking import Link
from langchain_pokemqa.knowledge.pacing import Gate
from langchain_pokemqa.knowledge.service import JSONService
from langchain_pokemqa.knowledge.wikidata import WikidataClient

_MAX_ENTITIES_TRIED = 3


class _Prediction(BaseModel):
    id: str | None = Field(pattern=f"^{ENTITY_ID.pattern}$")
    title: str
    start: NonNegativeInt
    end: NonNegativeInt
    score: FiniteFloat


class ELQLinker:
    """Posts the question to `url`, and takes the best-scored entity that Wikidata knows."""

    def __init__(self, url: str, *, headers: Mapping[str, str] | None = None) -> None:
        self._service = JSONService("ELQ", url, headers or {}, Gate())

    def __repr__(self) -> str:
        return f"<{self._service.name}>"

    def link(self, question: str, wikidata: WikidataClient) -> Link | None:
        with self._service.reply("POST", json={"question": question}) as reply:
            predictions = [_Prediction.model_validate(entity) for entity in reply["entities"]]
            if not all(found.start < found.end <= len(question) for found in predictions):
                raise ValueError("a mention lies outside the question")
        for found in sorted(predictions, key=lambda found: -found.score)[:_MAX_ENTITIES_TRIED]:
            # ELQ's catalogue dates from 2019: some rows have no id, and some items are gone.
            entity_id = found.id or wikidata.id_of_article(found.title)
            if entity_id and wikidata.entities([entity_id]):
                return Link(entity_id, question[found.start : found.end])
        return None

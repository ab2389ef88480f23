"""From a question to the Wikidata item that it is about."""

import math
from typing import NamedTuple, Protocol, runtime_checkable

import regex

from langchain_pokemqa.encoders import SentenceEncoder
from langchain_pokemqa.knowledge.entities import Hit
from langchain_pokemqa.knowledge.mentions import candidate_mentions
from langchain_pokemqa.knowledge.wikidata import WikidataClient
from langchain_pokemqa.text import name_key

MAX_SEARCHES = 3
# Each is taken off a hit's cosine with the question. Search puts the best-known items first, which
# alone is right more often than the cosine alone, so rank weighs heavily.
_COST_OF_RANK = 0.25
_COST_OF_LATER_MENTION = 0.1
_COST_OF_PARTIAL_NAME = 0.3
_WIKI_PAGE = regex.compile(r"Wikimedia (\w+ ){0,2}(page|category|template|article)\b")
_A_NAME = regex.compile(r"^(\w+ ){0,2}((family|given) name|surname)\b")


class Link(NamedTuple):
    """A Wikidata id, and the words of the question that name it."""

    id: str
    mention: str


@runtime_checkable
class EntityLinker(Protocol):
    def link(self, question: str, wikidata: WikidataClient) -> Link | None:
        """The question's key entity, or None if it has none that Wikidata knows."""


class SearchLinker:
    """Searches Wikidata for the likeliest mentions, and takes the hit that fits the question."""

    def __init__(self, encoder: SentenceEncoder | None = None) -> None:
        self._encoder = encoder or SentenceEncoder()

    def __repr__(self) -> str:
        return "SearchLinker()"

    def link(self, question: str, wikidata: WikidataClient) -> Link | None:
        options: list[tuple[str, Hit, float]] = []
        for place, mention in enumerate(candidate_mentions(question)[:MAX_SEARCHES]):
            hits = [hit for hit in wikidata.search(mention) if _is_named(hit, mention)]
            # A question is about someone called Messi, seldom about the family name.
            hits = [hit for hit in hits if not _A_NAME.search(hit.description)] or hits
            for rank, hit in enumerate(hits):
                cost = _COST_OF_LATER_MENTION * place + _COST_OF_RANK * math.log1p(rank)
                cost += _COST_OF_PARTIAL_NAME * (name_key(mention) not in _names(hit))
                options.append((mention, hit, cost))
            # Requests are scarce, and a less likely mention is no better for being known too.
            if any(name_key(mention) in _names(hit) for hit in hits):
                break
        if not options:
            return None
        texts = [f"{hit.label}, {hit.description}" for _, hit, _ in options]
        vectors = self._encoder.encode([question, *texts])
        scores = vectors[1:] @ vectors[0] - [cost for _, _, cost in options]
        mention, hit, _ = options[scores.argmax()]
        return Link(hit.id, mention)


def _names(hit: Hit) -> set[str]:
    return {name_key(hit.label), name_key(hit.matched)}


def _is_named(hit: Hit, mention: str) -> bool:
    """Search matches any prefix, but "Room 21" does not name "Room 214"."""
    whole_words = any(f"{name} ".startswith(f"{name_key(mention)} ") for name in _names(hit))
    return whole_words and not _WIKI_PAGE.match(hit.description)

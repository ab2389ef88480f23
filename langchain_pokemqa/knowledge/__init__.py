"""What a question's key entity is, according to Wikidata."""

from langchain_pokemqa.knowledge.elq import ELQLinker
from langchain_pokemqa.knowledge.entities import Entity, Hit
from langchain_pokemqa.knowledge.linking import EntityLinker, Link, SearchLinker
from langchain_pokemqa.knowledge.tool import WikidataKnowledgeTool
from langchain_pokemqa.knowledge.wikidata import WikidataClient

__all__ = [
    "ELQLinker",
    "Entity",
    "EntityLinker",
    "Hit",
    "Link",
    "SearchLinker",
    "WikidataClient",
    "WikidataKnowledgeTool",
]

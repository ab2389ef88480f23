"""Finding the rare facts that a model gets wrong, and retrieval that supplies them.

`sample` and `KnowledgeGraph` need the `longtail` extra; the rest does not.
"""

from langchain_pokemqa.longtail.dpr import DPREncoder
from langchain_pokemqa.longtail.evaluation import EvaluationReport, evaluate
from langchain_pokemqa.longtail.generation import GenerationReport, generate
from langchain_pokemqa.longtail.graph import KnowledgeGraph
from langchain_pokemqa.longtail.index import PassageIndex
from langchain_pokemqa.longtail.passages import read_passages
from langchain_pokemqa.longtail.records import Fact, Question, read_rows
from langchain_pokemqa.longtail.retrievers import GraphRetriever, PassageRetriever
from langchain_pokemqa.longtail.sampling import SampleReport, sample

__all__ = [
    "DPREncoder",
    "EvaluationReport",
    "Fact",
    "GenerationReport",
    "GraphRetriever",
    "KnowledgeGraph",
    "PassageIndex",
    "PassageRetriever",
    "Question",
    "SampleReport",
    "evaluate",
    "generate",
    "read_passages",
    "read_rows",
    "sample",
]

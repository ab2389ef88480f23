"""The next sub-question, given the question and the hops so far."""

from collections.abc import Callable

from langchain_pokemqa.decomposition.auto import AutoDecomposer
from langchain_pokemqa.decomposition.base import Decomposer, Done, SubQuestion
from langchain_pokemqa.decomposition.llm import LLMDecomposer
from langchain_pokemqa.decomposition.local import LocalDecomposer
from langchain_pokemqa.decomposition.paper import PaperDecomposer
from langchain_pokemqa.inquiry import Inquiry

DECOMPOSERS: dict[str, Callable[[Inquiry], Decomposer]] = {
    "auto": AutoDecomposer,
    "local": LocalDecomposer,
    "llm": LLMDecomposer,
    "paper": PaperDecomposer,
}

__all__ = ["DECOMPOSERS", "Decomposer", "Done", "SubQuestion"]

"""The local plan when it is confident; otherwise the model's."""

from collections.abc import Sequence

from langchain_pokemqa.decomposition.base import Decomposer, Done, SubQuestion
from langchain_pokemqa.decomposition.llm import LLMDecomposer
from langchain_pokemqa.decomposition.local import LocalDecomposer
from langchain_pokemqa.inquiry import Inquiry
from langchain_pokemqa.schemas import Hop
from langchain_pokemqa.steps import Steps

MIN_CONFIDENCE = 0.2


class AutoDecomposer(Decomposer):
    def __init__(self, inquiry: Inquiry) -> None:
        super().__init__(inquiry)
        local = LocalDecomposer(inquiry)
        is_chain = local.plans.chain_probability >= 0.5
        self._chosen: Decomposer = local
        if not is_chain or local.confidence() < MIN_CONFIDENCE:
            self._chosen = LLMDecomposer(inquiry, compose=not is_chain)

    def next(self, hops: Sequence[Hop]) -> Steps[SubQuestion | Done]:
        return self._chosen.next(hops)

    def replan(self, hops: Sequence[Hop], unanswered: SubQuestion) -> Steps[bool]:
        return self._chosen.replan(hops, unanswered)

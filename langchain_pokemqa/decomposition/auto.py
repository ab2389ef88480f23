"""The local plan when it is confident; otherwise the model's."""

from collections.abc import Sequence
from functools import cached_property

from langchain_pokemqa.decomposition.base import Decomposer, Done, SubQuestion
from langchain_pokemqa.decomposition.llm import LLMDecomposer
from langchain_pokemqa.decomposition.local import LocalDecomposer
from langchain_pokemqa.schemas import Hop
from langchain_pokemqa.steps import Steps

MIN_CONFIDENCE = 0.2


class AutoDecomposer(Decomposer):
    @cached_property
    def _chosen(self) -> Decomposer:
        local = LocalDecomposer(self.inquiry)
        is_chain = local.plans.chain_probability >= 0.5
        if is_chain and local.confidence() >= MIN_CONFIDENCE:
            return local
        return LLMDecomposer(self.inquiry, compose=not is_chain)

    def next(self, hops: Sequence[Hop]) -> Steps[SubQuestion | Done]:
        return self._chosen.next(hops)

    def replan(self, hops: Sequence[Hop], unanswered: SubQuestion) -> Steps[bool]:
        return self._chosen.replan(hops, unanswered)

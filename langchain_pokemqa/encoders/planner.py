"""The trained planner: a question to its likeliest chains of sub-questions."""

from functools import cache, cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from langchain_pokemqa.encoders.batching import Batched
from langchain_pokemqa.encoders.plans import Plans

if TYPE_CHECKING:
    from langchain_pokemqa.encoders.planner_network import PlannerNetwork


class Planner:
    """Plans depend on the question alone, so a cached one is never stale."""

    def __init__(self, path: Path | None = None) -> None:
        self._path = path
        self.plans = Batched(self._search, cache_size=2_000)

    def plan(self, question: str) -> Plans:
        return self.plans([question])[0]

    def _search(self, questions: list[str]) -> list[Plans]:
        from langchain_pokemqa.encoders.planner_search import search

        return search(self._network, questions)

    @cached_property
    def _network(self) -> "PlannerNetwork":
        from langchain_pokemqa.encoders.adapters import SHIPPED, apply_adapter, read_settings
        from langchain_pokemqa.encoders.planner_network import PlannerNetwork

        path = self._path or SHIPPED / "planner.safetensors"
        network = PlannerNetwork(**read_settings(path))
        apply_adapter(network, path)
        return network


@cache
def load_planner() -> Planner:
    return Planner()

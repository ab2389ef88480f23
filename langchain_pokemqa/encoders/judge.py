"""The trained judge: three yes-or-no decisions about a pair of texts."""

from collections.abc import Sequence
from enum import IntEnum
from functools import cache, cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from langchain_pokemqa.encoders.batching import Batched

if TYPE_CHECKING:
    from langchain_pokemqa.encoders.judge_network import JudgeNetwork


class Task(IntEnum):
    ANSWERS = 0
    """Does the masked fact answer the masked question?"""
    SAME_NAME = 1
    """Does the shorter name mean what the longer one means?"""
    PRIVATE = 2
    """Going by the facts that mention its subject, does the question ask for a private fact?"""


class Judge:
    """Probabilities depend on the two texts alone, so a cached one is never stale."""

    def __init__(self, path: Path | None = None) -> None:
        self._path = path
        self.scores: Batched[tuple[int, str, str], float] = Batched(
            lambda pairs: self._network.probabilities(pairs), cache_size=20_000
        )

    def __call__(self, task: Task, pairs: Sequence[tuple[str, str]]) -> list[float]:
        return self.scores([(task, first, second) for first, second in pairs]) if pairs else []

    def clear(self) -> None:
        self.scores.clear()
        self._network.encoded.clear()

    @cached_property
    def _network(self) -> "JudgeNetwork":
        from langchain_pokemqa.encoders.adapters import SHIPPED, apply_adapter, read_settings
        from langchain_pokemqa.encoders.judge_network import JudgeNetwork

        path = self._path or SHIPPED / "judge.safetensors"
        network = JudgeNetwork(read_settings(path)["base"])
        apply_adapter(network, path)
        return network


@cache
def load_judge() -> Judge:
    return Judge()

"""The PokeMQA paper's detector: a pre-detector gathers edits, and a disambiguator picks one."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Self

from langchain_core.embeddings import Embeddings

from langchain_pokemqa.edits import EditView
from langchain_pokemqa.encoders.batching import Batched
from langchain_pokemqa.errors import InputError
from langchain_pokemqa.scope.matching import Match

if TYPE_CHECKING:
    from langchain_pokemqa.encoders.paper_networks import PreDetector

_RADIUS = math.log(2)
_SEARCH_SIZES = (16, 128, 1_024)


class PreDetectorEmbeddings(Embeddings):
    """Vectors whose squared distance d gives the paper's g = exp(-d)."""

    def __init__(self, network: "PreDetector") -> None:
        self._network = network
        self._queries = Batched(network.vectors, cache_size=200)

    def embed_documents(self, texts: list[str]) -> list[list[float]]:
        return self._network.vectors(texts) if texts else []

    def embed_query(self, text: str) -> list[float]:
        return list(self._queries([text])[0])


@dataclass
class PaperMatcher:
    """A lone candidate is taken unchecked, with g as its score. Several are disambiguated."""

    pre_detector: Embeddings
    disambiguator: Callable[[Sequence[tuple[str, str]]], list[float]] | None = None
    """Probabilities for pairs of sentence and question. Without it, the nearest candidate wins."""

    @classmethod
    def load(cls, folder: str | Path, disambiguate: bool = True) -> Self:
        """Load what `pokemqa train` wrote to the folder."""
        from langchain_pokemqa.encoders.paper_networks import Disambiguator, PreDetector

        encoder = PreDetectorEmbeddings(PreDetector(_trained(folder, PreDetector.stage)))
        if not disambiguate:
            return cls(encoder)
        network = Disambiguator(_trained(folder, Disambiguator.stage))
        return cls(encoder, Batched(network.probabilities, cache_size=20_000))

    def candidates(self, view: EditView, question: str, subject: str | None) -> list[Match]:
        for size in _SEARCH_SIZES:
            nearest = view.nearest(question, self.pre_detector, size)
            found = [Match(edit, math.exp(-d)) for edit, d in nearest if d <= _RADIUS]
            if len(found) < size:
                break
        if len(found) < 2 or self.disambiguator is None:
            return found
        scores = self.disambiguator([(match.edit.sentence, question) for match in found])
        return [Match(match.edit, score) for match, score in zip(found, scores, strict=True)]

    def choose(self, candidates: list[Match], threshold: float) -> list[Match]:
        best = max(candidates, key=lambda match: match.score, default=None)
        if best is None or best.score < threshold:
            return []
        values = [match for match in candidates if match.is_value_beside(best)]
        return sorted(values, key=lambda match: match.edit.created_at or 0)


def _trained(folder: str | Path, stage: str) -> Path:
    path = Path(folder, stage).expanduser()
    if not (path / "model.safetensors").is_file():
        raise InputError(
            f"{folder} holds no trained {stage}. Run: pokemqa train --stage {stage} --out {folder}"
        )
    return path

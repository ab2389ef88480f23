"""Training the two stages of the PokeMQA paper's detector, each on its own."""

import json
import logging
import math
import time
from collections.abc import Iterator
from dataclasses import asdict, dataclass
from itertools import islice
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import torch
from torch import Tensor

from langchain_pokemqa.encoders.bert import has_fast_bfloat16
from langchain_pokemqa.encoders.paper_networks import Disambiguator, PaperNetwork, PreDetector
from langchain_pokemqa.errors import InputError, ProviderError
from langchain_pokemqa.progress import progress
from langchain_pokemqa.training import paper_objective as objective
from langchain_pokemqa.training.paper_examples import Examples, split_examples

METRICS_FILE = "metrics.json"
_MOST_VALIDATION_SENTENCES = 2_000
_VALIDATION_QUESTIONS = {"cpu": 200, "cuda": 4_000}
_SECONDS_BETWEEN_VALIDATIONS = 600
logger = logging.getLogger(__name__)


@dataclass(frozen=True, kw_only=True)
class Settings:
    """What the paper fixes has the paper's value."""

    batch_size: int
    negatives: int
    validate_every: int
    patience: int
    """Training stops after this many steps without a better SR + BR - 1."""
    rivals: int
    """How many other sentences a validation question is scored against, at most."""
    dropout: bool
    encoder: str = "distilbert/distilbert-base-cased"
    rate: float = 1e-5
    validation_questions: int | None = None
    """At most 4,000 on a GPU and 200 on a CPU, unless given."""
    max_steps: int | None = None
    max_minutes: float | None = None
    seed: int = 0

    def __post_init__(self) -> None:
        for name, value in asdict(self).items():
            if name not in ("encoder", "dropout", "seed") and value is not None and not value > 0:
                raise InputError(f"{name} must be above 0, not {value}.")
        if self.batch_size < 2:
            raise InputError("batch_size must be at least 2: negatives come from the batch.")


def train_pre_detector(examples: Examples, out: str | Path, **settings: Any) -> dict[str, Any]:
    """Train into `out`/pre-detector, and return its metrics. Keywords are `Settings` fields."""
    defaults: dict[str, Any] = {
        "batch_size": 1_024,
        "negatives": 20,
        "validate_every": 100,
        "patience": 1_000,
        "rivals": _MOST_VALIDATION_SENTENCES,
        "dropout": False,  # Its noise would add to every distance, in training alone.
    }
    return _train(PreDetector, examples, Path(out), Settings(**defaults | settings))


def train_disambiguator(examples: Examples, out: str | Path, **settings: Any) -> dict[str, Any]:
    """Train into `out`/disambiguator, and return its metrics. Keywords are `Settings` fields."""
    defaults: dict[str, Any] = {
        "batch_size": 256,
        "negatives": 1,
        "validate_every": 200,
        "patience": 2_000,
        "rivals": 20,
        "dropout": True,
    }
    return _train(Disambiguator, examples, Path(out), Settings(**defaults | settings))


def check_untrained(out: Path, stage: str) -> None:
    if (out / stage / "model.safetensors").exists():
        raise InputError(
            f"{out / stage} already holds a model. Delete it, or choose another folder or stage."
        )


class _Tokenized:
    """Examples as tokens; `owners` has the index of each question's sentence."""

    def __init__(self, network: PaperNetwork, examples: Examples) -> None:
        self.sentences = network.tokenize(list(examples))
        self.questions = network.tokenize([q for asked in examples.values() for q in asked])
        self.owners = torch.tensor([i for i, asked in enumerate(examples.values()) for _ in asked])


class _Validation:
    def __init__(self, network: PaperNetwork, examples: Examples, settings: Settings) -> None:
        data = _Tokenized(network, dict(islice(examples.items(), _MOST_VALIDATION_SENTENCES)))
        most = settings.validation_questions or _VALIDATION_QUESTIONS[network.device.type]
        chosen = torch.randperm(len(data.questions))[:most]
        self._network = network
        self._sentences = data.sentences
        self._questions = [data.questions[index] for index in chosen.tolist()]
        closest = objective.closest_sentences(
            [sentence.ids for sentence in self._sentences],
            [question.ids for question in self._questions],
            data.owners[chosen],
            settings.rivals,
        )
        asked = torch.arange(len(chosen)).unsqueeze(1).expand_as(closest)
        self._pairs = torch.stack([closest, asked], -1)
        self.size = {"questions": len(chosen), "other_sentences": closest.shape[1] - 1}

    @torch.no_grad()
    def rates(self) -> objective.Rates:
        with _precision(self._network.eval()):
            scores = self._network.log_odds(self._sentences, self._questions, self._pairs)
        return objective.rates(scores)


def _precision(network: PaperNetwork) -> torch.autocast:
    return torch.autocast(network.device.type, torch.bfloat16, has_fast_bfloat16(network.device))


def _steps(network: PaperNetwork, data: _Tokenized, settings: Settings) -> Iterator[Tensor]:
    """Take one step after another, without end, and yield each one's loss."""
    optimizer = torch.optim.Adam(network.parameters(), settings.rate, fused=True)
    size = min(settings.batch_size, len(data.questions))
    own = torch.arange(size).unsqueeze(1)
    while True:
        for batch in torch.split(torch.randperm(len(data.questions)), size):
            stated, owners = torch.unique(data.owners[batch], return_inverse=True)
            if len(batch) < size or len(stated) < 2:
                continue
            asked = torch.cat([own, objective.draw_negatives(owners, settings.negatives)], 1)
            with _precision(network.train(settings.dropout)):
                scores = network.log_odds(
                    [data.sentences[index] for index in stated.tolist()],
                    [data.questions[index] for index in batch.tolist()],
                    torch.stack([owners.unsqueeze(1).expand_as(asked), asked], -1),
                )
            loss = objective.loss(scores)
            torch.autograd.backward(loss)
            optimizer.step()
            optimizer.zero_grad()
            yield loss.detach()


def _train(
    kind: type[PaperNetwork], examples: Examples, out: Path, settings: Settings
) -> dict[str, Any]:
    started = validated = time.monotonic()
    deadline = started + 60 * (settings.max_minutes or math.inf)
    training, held_out = split_examples(examples, settings.seed)
    check_untrained(out, kind.stage)
    torch.manual_seed(settings.seed)
    network = kind(settings.encoder)
    (out / kind.stage).mkdir(parents=True, exist_ok=True)
    data, validation = _Tokenized(network, training), _Validation(network, held_out, settings)
    history: list[dict[str, float]] = []
    metrics: dict[str, Any] = {
        "settings": asdict(settings) | {"encoder": str(settings.encoder)},
        "device": network.device.type,
        "training": {"sentences": len(training), "questions": len(data.questions)},
        "validation": validation.size,
        "history": history,
    }
    losses = progress(_steps(network, data, settings), f"Training {kind.stage}", settings.max_steps)
    for step, loss in enumerate(losses, 1):
        now = time.monotonic()
        limit = "max_steps" if step == settings.max_steps else now >= deadline and "max_minutes"
        is_overdue = now - validated > _SECONDS_BETWEEN_VALIDATIONS
        if step % settings.validate_every and not limit and not is_overdue:
            continue
        if not loss.isfinite():
            raise ProviderError(f"The {kind.stage} diverged by step {step}; use a lower rate.")
        rates, validated = validation.rates(), time.monotonic()
        latest = {
            "step": step,
            "seconds": round(validated - started, 1),
            "loss": loss.item(),
            "success_rate": rates.success,
            "block_rate": rates.block,
            "score": rates.score,
            "recall": rates.recall,
        }
        logger.info("%s: %s", kind.stage, latest)
        history.append(latest)
        # A small validation set is soon perfect, so among equals the longest trained is kept.
        top = max(entry["score"] for entry in history)
        equals = [entry for entry in history if entry["score"] == top]
        best, is_stale = equals[-1], step - equals[0]["step"] >= settings.patience
        metrics |= {"best": best, "stopped_by": "patience" if is_stale else limit or None}
        _save(out / kind.stage, metrics, network if best is latest else None)
        if metrics["stopped_by"]:
            break
    return metrics


def _save(folder: Path, metrics: dict[str, Any], network: PaperNetwork | None) -> None:
    """Files are replaced whole, the weights last, so an interrupted run leaves a usable model."""
    with TemporaryDirectory(dir=folder, prefix=".draft") as draft:
        if network:
            network.save(Path(draft))
        Path(draft, METRICS_FILE).write_text(json.dumps(metrics, indent=2))
        mode = Path(draft, METRICS_FILE).stat().st_mode
        for path in sorted(Path(draft).iterdir(), key=lambda path: path.suffix == ".safetensors"):
            path.chmod(mode)  # safetensors would let only the owner read.
            path.replace(folder / path.name)

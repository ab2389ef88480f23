"""Rebuilding the two trained parts that ship in the wheel."""

from collections.abc import Callable, Iterator
from pathlib import Path
from typing import TypeVar

import torch
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits, nll_loss

from langchain_pokemqa.encoders.bert import padded
from langchain_pokemqa.encoders.judge_network import JudgeNetwork
from langchain_pokemqa.encoders.planner_network import PlannerNetwork
from langchain_pokemqa.encoders.plans import BEGIN
from langchain_pokemqa.training.corpora import Corpora
from langchain_pokemqa.training.fitting import Batch, add_adapters, fit, save_adapter
from langchain_pokemqa.training.judge_examples import ScopeExamples
from langchain_pokemqa.training.name_examples import NameExamples
from langchain_pokemqa.training.planner_examples import PlannerExamples
from langchain_pokemqa.training.planner_targets import build_vocabulary, spell
from langchain_pokemqa.training.sampling import Sampler

BASE = "sentence-transformers/all-MiniLM-L12-v2"
_RANK = 32
_CPU = torch.device("cpu")
Row = TypeVar("Row")


def _rows(make: Callable[[], Row | None], count: int) -> list[Row]:
    rows: list[Row] = []
    while len(rows) < count:
        if (row := make()) is not None:
            rows.append(row)
    return rows


def train_planner(
    data: Path, out: Path, steps: int = 6_000, batch_size: int = 256, base: str = BASE
) -> None:
    torch.manual_seed(0)
    examples = PlannerExamples(Sampler(Corpora(data)))
    vocabulary = build_vocabulary(examples.learned.values())
    numbers = {entry: number for number, entry in enumerate(vocabulary)}
    network = PlannerNetwork(base, vocabulary)
    add_adapters(network.bert, _RANK)

    def row() -> list[list[int]] | None:
        spelled = spell(examples.sample(), numbers)
        source = spelled and network.read(spelled[0])
        return [*source, spelled[1]] if spelled and source and len(source.ids) <= 80 else None

    def batches(seed: int) -> Iterator[Batch]:
        examples.draw.seed(seed)
        while True:
            yield [padded(column, _CPU) for column in zip(*_rows(row, batch_size), strict=True)]

    def loss(batch: Batch) -> Tensor:
        *source, actions = batch
        predicted = network(*source, actions[:, :-1])
        return nll_loss(predicted.flatten(0, 1), actions[:, 1:].flatten(), ignore_index=BEGIN)

    fit(network, loss, batches, steps, rate=1e-3)
    save_adapter(network, out, {"base": base, "vocabulary": vocabulary})


def train_judge(
    data: Path,
    out: Path,
    steps: int = 4_000,
    batch_size: int = 512,
    base: str = BASE,
    rate: float = 5e-4,
) -> None:
    torch.manual_seed(0)
    draw = Sampler(Corpora(data))
    scope, names = ScopeExamples(draw), NameExamples(draw)
    network = JudgeNetwork(base)
    add_adapters(network.bert, _RANK)

    def batches(seed: int) -> Iterator[Batch]:
        draw.seed(seed)
        while True:
            makers = [scope.sample, names.same_name, names.private]
            pairs = [make() for make in draw.choices(makers, [82, 8, 10], k=batch_size)]
            encoded = network.tokenizer.encode_batch_fast([(p.first, p.second) for p in pairs])
            yield [
                padded([encoding.ids[:96] for encoding in encoded], _CPU),
                padded([encoding.type_ids[:96] for encoding in encoded], _CPU),
                torch.tensor([[pair.task] for pair in pairs]),
                torch.tensor([[float(pair.label)] for pair in pairs]),
            ]

    def loss(batch: Batch) -> Tensor:
        ids, segments, tasks, labels = batch
        logits = network(ids, segments).gather(1, tasks).float()
        # Generated labels are a little noisy, and smoothing keeps doubtful scores apart.
        return binary_cross_entropy_with_logits(logits, 0.005 + 0.99 * labels)

    fit(network, loss, batches, steps, rate)
    save_adapter(network, out, {"base": base})

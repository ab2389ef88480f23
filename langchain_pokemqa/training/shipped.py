"""Rebuilding the two trained parts that ship in the wheel."""

from collections.abc import Callable, Iterator
from functools import partial
from itertools import count, islice
from pathlib import Path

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

BASE = "sentence-transformers/all-MiniLM-L6-v2"
_RANK = 32
_LENGTH_GROUPS = 8
Row = list[list[int]]


def _batches(draw: Sampler, row: Callable[[], Row | None], size: int, seed: int) -> Iterator[Batch]:
    """Rows of like length go together, since padding costs as much to compute as text."""
    draw.seed(seed)
    while True:
        made = filter(None, (row() for _ in count()))
        rows = sorted(islice(made, size * _LENGTH_GROUPS), key=lambda row: len(row[0]))
        for group in draw.sample(range(_LENGTH_GROUPS), _LENGTH_GROUPS):
            columns = zip(*rows[group * size : (group + 1) * size], strict=True)
            yield [padded(column, torch.device("cpu")) for column in columns]


def train_planner(data: Path, out: Path, steps: int = 3_750, batch_size: int = 32) -> None:
    torch.manual_seed(0)
    examples = PlannerExamples(Sampler(Corpora(data)))
    vocabulary = build_vocabulary(examples.learned.values())
    numbers = {entry: number for number, entry in enumerate(vocabulary)}
    network = PlannerNetwork(BASE, vocabulary)
    add_adapters(network.bert, _RANK)

    def row() -> Row | None:
        spelled = spell(examples.sample(), numbers)
        source = spelled and network.read(spelled[0])
        return [*source, spelled[1]] if spelled and source and len(source.ids) <= 80 else None

    def loss(batch: Batch) -> Tensor:
        *source, actions = batch
        predicted = network(*source, actions[:, :-1])
        return nll_loss(predicted.flatten(0, 1), actions[:, 1:].flatten(), ignore_index=BEGIN)

    fit(network, loss, partial(_batches, examples.draw, row, batch_size), steps, rate=1e-3)
    save_adapter(network, out, {"base": BASE, "vocabulary": vocabulary})


def train_judge(data: Path, out: Path, steps: int = 3_900, batch_size: int = 64) -> None:
    torch.manual_seed(0)
    draw = Sampler(Corpora(data))
    network = JudgeNetwork(BASE)
    scope, names = ScopeExamples(draw, network.vectors), NameExamples(draw)
    add_adapters(network.bert, _RANK, frozen_layers=2)

    def row() -> Row | None:
        pair = draw.choices([scope.sample, names.same_name, names.private], [83, 7, 10])[0]()
        first, second = (network.tokenizer.encode(text).ids for text in (pair.first, pair.second))
        fits = len(first) <= 22 and len(second) <= 48
        return [second, first, [pair.task], [int(pair.label)]] if fits else None

    def loss(batch: Batch) -> Tensor:
        second, first, tasks, labels = batch
        logits, cosines = network(first, second)
        # Generated labels are a little noisy, and smoothing keeps doubtful scores apart.
        judged = binary_cross_entropy_with_logits(
            logits.gather(1, tasks).float(), 0.005 + 0.99 * labels
        )
        # Every other fact in the batch is one more example of what does not answer.
        answered = ((tasks == 0) & (labels == 1))[:, 0]
        ranked = -(20 * cosines.float()).log_softmax(1).diagonal()
        total: Tensor = judged + 0.1 * (ranked * answered).sum() / answered.sum().clamp(min=1)
        return total

    fit(network, loss, partial(_batches, draw, row, batch_size), steps, rate=8e-4)
    save_adapter(network, out, {"base": BASE})

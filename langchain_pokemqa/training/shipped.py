"""Rebuilding the two trained parts that ship in the wheel."""

from collections.abc import Callable, Iterator
from functools import partial
from itertools import count, islice
from pathlib import Path

import torch
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits, nll_loss, pad, softplus

from langchain_pokemqa.encoders.bert import padded
from langchain_pokemqa.encoders.judge import Task
from langchain_pokemqa.encoders.judge_network import JudgeNetwork, meaning
from langchain_pokemqa.encoders.planner_network import PlannerNetwork
from langchain_pokemqa.encoders.plans import BEGIN
from langchain_pokemqa.training.corpora import Corpora
from langchain_pokemqa.training.fitting import Batch, add_adapters, fit, save_adapter
from langchain_pokemqa.training.judge_examples import ScopeExamples
from langchain_pokemqa.training.judge_grids import NO, UNSURE, YES, sample_grid
from langchain_pokemqa.training.judge_wordings import JudgeWordings
from langchain_pokemqa.training.name_examples import NameExamples
from langchain_pokemqa.training.planner_examples import PlannerExamples
from langchain_pokemqa.training.planner_targets import build_vocabulary, spell
from langchain_pokemqa.training.sampling import Sampler

BASE = "sentence-transformers/all-MiniLM-L6-v2"
_RANK = 32
_LENGTH_GROUPS = 8
_CPU = torch.device("cpu")
Row = list[list[int]]


def _batches(draw: Sampler, row: Callable[[], Row | None], size: int, seed: int) -> Iterator[Batch]:
    """Rows of like length go together, since padding costs as much to compute as text."""
    draw.seed(seed)
    while True:
        made = filter(None, (row() for _ in count()))
        rows = sorted(islice(made, size * _LENGTH_GROUPS), key=lambda row: len(row[0]))
        for group in draw.sample(range(_LENGTH_GROUPS), _LENGTH_GROUPS):
            columns = zip(*rows[group * size : (group + 1) * size], strict=True)
            yield [padded(column, _CPU) for column in columns]


def train_planner(data: Path, out: Path, steps: int = 11_000, batch_size: int = 32) -> None:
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


def _judged(network: JudgeNetwork, first: Tensor, second: Tensor, goals: Tensor) -> Tensor:
    """The loss on pairs of token states. Each goal is a task and a label."""
    order = (first.any(-1).sum(1) + second.any(-1).sum(1)).argsort()
    logits = [
        network.judge(*(s[:, : int(s.any(-1).sum(1).max())] for s in (first[rows], second[rows])))
        for rows in order.chunk(2)
    ]
    tasks, labels = goals[order].chunk(2, 1)
    # Generated labels are a little noisy, and smoothing keeps doubtful scores apart.
    return binary_cross_entropy_with_logits(
        torch.cat(logits).gather(1, tasks).float(), 0.005 + 0.99 * labels
    )


def _grid_loss(network: JudgeNetwork, questions: Tensor, facts: Tensor, verdicts: Tensor) -> Tensor:
    """Rank each question's facts, and judge it against a right one and two likely wrong ones."""
    nearness = 20 * (meaning(questions) @ meaning(facts).T).float()
    right = verdicts == YES
    wrong = nearness.masked_fill(right | (verdicts == UNSURE), -1e4).logsumexp(1, keepdim=True)
    ranked = softplus(wrong - nearness)[right].mean()
    chances = nearness.detach() / 2 - torch.empty_like(nearness).exponential_().log()
    hardest = chances.masked_fill(verdicts != NO, -1e4).topk(2).indices
    columns = torch.cat([(right * torch.rand_like(nearness)).argmax(1, True), hardest], 1)
    labels = verdicts.gather(1, columns)
    rows, _ = (known := labels <= YES).nonzero().T
    goals = pad(labels[known].unsqueeze(1), (1, 0), value=Task.ANSWERS)
    return _judged(network, questions[rows], facts[columns[known]], goals) + 0.1 * ranked


def train_judge(data: Path, out: Path, steps: int = 13_000, batch_size: int = 64) -> None:
    torch.manual_seed(0)
    draw = Sampler(Corpora(data))
    network, wordings = JudgeNetwork(BASE), JudgeWordings(draw)
    scope, names = ScopeExamples(wordings, network.vectors), NameExamples(draw)
    add_adapters(network.bert, _RANK, frozen_layers=2)

    def tokens(*texts: str) -> Row:
        return [encoding.ids for encoding in network.tokenizer.encode_batch_fast(list(texts))]

    def row() -> Row | None:
        pair = draw.choices([scope.sample, names.same_name, names.private], [74, 12, 14])[0]()
        first, second = tokens(pair.first, pair.second)
        fits = len(first) <= 24 and len(second) <= 44
        return [second, first, [pair.task, int(pair.label)]] if fits else None

    def batches(seed: int) -> Iterator[Batch]:
        """The texts, first ones before second ones, and their goals: pairs and grids in turn."""
        for second, first, goals in _batches(draw, row, batch_size, seed):
            yield [padded(first.tolist() + second.tolist(), _CPU), goals]
            grid = sample_grid(wordings, batch_size * 3 // 4)
            yield [padded(tokens(*grid.questions, *grid.facts), _CPU), torch.tensor(grid.verdicts)]

    def loss(batch: Batch) -> Tensor:
        texts, goals = batch
        first, second = network(texts).chunk(2)
        return (_judged if goals.shape[1] == 2 else _grid_loss)(network, first, second, goals)

    fit(network, loss, batches, steps, rate=8e-4)
    save_adapter(network, out, {"base": BASE})

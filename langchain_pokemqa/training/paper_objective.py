"""The paper's loss, negatives, Success Rate and Block Rate. Scores are the log-odds of its g."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn.functional import softplus


class Rates(NamedTuple):
    success: float
    """The share of questions whose own sentence scores highest."""
    block: float
    """The share of questions for which every other sentence has g below 0.5."""
    recall: float
    """The share whose own sentence has g of 0.5 or more, which the paper's rates don't show."""

    @property
    def score(self) -> float:
        return self.success + self.block - 1


def loss(scores: Tensor) -> Tensor:
    """-log g(t, q) - mean log(1 - g(t, q')). A row holds its own pair, then its negatives."""
    return softplus(-scores[:, 0]).mean() + softplus(scores[:, 1:]).mean()


def rates(scores: Tensor) -> Rates:
    """A row holds a question's score with its own sentence, then those with other sentences."""
    own, rival = scores[:, 0], scores[:, 1:].amax(1)
    return Rates(*(int(passed.sum()) / len(own) for passed in (own > rival, rival < 0, own >= 0)))


def draw_negatives(owners: Tensor, count: int) -> Tensor:
    """For each question of a batch, `count` others, drawn uniformly from other sentences' ones."""
    order = owners.argsort()
    start = torch.searchsorted(owners[order], owners).unsqueeze(1)
    size = torch.searchsorted(owners[order], owners, right=True).unsqueeze(1) - start
    drawn = torch.randint(1 << 62, (len(owners), count)) % (len(owners) - size)
    return order[drawn + size * (drawn >= start)]


def closest_sentences(
    sentences: Sequence[Sequence[int]],
    questions: Sequence[Sequence[int]],
    owners: Tensor,
    count: int,
) -> Tensor:
    """For each question, its own sentence and the `count` others that share most rare tokens."""
    holders: dict[int, list[int]] = {}
    for index, sentence in enumerate(sentences):
        for token in set(sentence):
            holders.setdefault(token, []).append(index)
    postings = {token: torch.tensor(indexes) for token, indexes in holders.items()}
    overlap = torch.zeros(len(questions), len(sentences))
    for row, question in zip(overlap, questions, strict=True):
        for token in postings.keys() & set(question):
            row[postings[token]] += math.log(len(sentences) / len(holders[token]))
    overlap[torch.arange(len(questions)), owners] = math.inf
    return overlap.topk(min(count + 1, len(sentences))).indices

"""Beam search over the planner's actions."""

import math
from collections.abc import Iterator, Sequence
from typing import Any

import torch
from torch import Tensor

from langchain_pokemqa.encoders.planner_network import IMPOSSIBLE, PlannerNetwork, Source
from langchain_pokemqa.encoders.plans import (
    BEGIN,
    END,
    LEARNED,
    OTHER,
    VERBATIM,
    WHAT_IS,
    WHO_IS,
    Plan,
    Plans,
    read_actions,
)

_BEAMS = 12
_MAX_ACTIONS = 96
_WIDEST_GAP = 10.0
_LEAST_FOR_COPYING = -3.0  # the question's own words always stay in the running
_BATCH = 64


@torch.inference_mode()
def search(network: PlannerNetwork, questions: Sequence[str]) -> list[Plans]:
    results = [Plans()] * len(questions)
    sources = [(i, source) for i, text in enumerate(questions) if (source := network.read(text))]
    sources.sort(key=lambda item: len(item[1].ids))
    for start in range(0, len(sources), _BATCH):
        indexes, batch = zip(*sources[start : start + _BATCH], strict=True)
        for row, *found in _beams(network, batch):
            results[indexes[row]] = _plans(questions[indexes[row]], network.vocabulary, *found)
    return results


def _beams(network: PlannerNetwork, sources: Sequence[Source]) -> Iterator[tuple[Any, ...]]:
    """As each question ends: its row, its modes' log-probabilities, scores and actions."""
    device = network.bert.device
    memory = network.encode(*network.stack(sources, device))
    actions = torch.full((len(sources), 1, 1), BEGIN, device=device)
    scores = torch.zeros(len(sources), 1, device=device)
    states = memory.pointer_inputs.new_zeros(len(sources), 1, network.bert.width)
    rows = torch.arange(len(sources), device=device)
    for step in range(_MAX_ACTIONS):
        inputs = network.embed(actions[..., -1], memory).flatten(0, 1).unsqueeze(1)
        states = network.recurrence(inputs, states.flatten(0, 1)[None])[0].view_as(states)
        options = network.next_actions(states, memory)
        if step == 0:
            modes = options[:, 0, : VERBATIM + 1].clone()
            options = torch.full_like(options, IMPOSSIBLE)
            options[:, 0, LEARNED : VERBATIM + 1] = modes[:, LEARNED:].log_softmax(-1)
            options[:, 0, VERBATIM].clamp_(min=_LEAST_FOR_COPYING)
            modes[:, LEARNED:] = options[:, 0, LEARNED : VERBATIM + 1]
        # "Who is" and "What is" open the same hop, and would otherwise fill the beam with twins.
        leads = options[..., WHAT_IS : WHO_IS + 1]
        either = leads.logsumexp(-1, keepdim=True)
        leads.copy_(torch.where(leads == leads.amax(-1, keepdim=True), either, IMPOSSIBLE))
        ended = actions[..., -1] == END
        options.masked_fill_(ended.unsqueeze(-1), IMPOSSIBLE)[..., END].masked_fill_(ended, 0)
        scores, chosen = (scores.unsqueeze(-1) + options).flatten(1).topk(_BEAMS)
        parents = (chosen // options.shape[-1]).unsqueeze(-1)
        latest = chosen % options.shape[-1]
        actions = torch.cat([_of_parents(actions, parents), latest.unsqueeze(-1)], -1)
        states = _of_parents(states, parents)
        done = ((latest == END) | (scores < scores[:, :1] - _WIDEST_GAP)).all(1)
        done |= step == _MAX_ACTIONS - 1
        if done.any():
            found = (rows, modes, scores, actions)
            yield from zip(*(each[done].tolist() for each in found), strict=True)
            if done.all():
                return
            rows, modes, scores, actions, states = (each[~done] for each in (*found, states))
            memory = memory.of(~done)


def _of_parents(beams: Tensor, parents: Tensor) -> Tensor:
    return beams.gather(1, parents.expand(-1, -1, beams.shape[-1]))


def _plans(
    question: str,
    vocabulary: Sequence[str],
    modes: list[float],
    scores: list[float],
    beams: list[list[int]],
) -> Plans:
    readings = []
    malformed = {LEARNED: 0.0, VERBATIM: 0.0}
    for score, (_, mode, *actions) in zip(scores, beams, strict=True):
        if score >= scores[0] - _WIDEST_GAP:
            given_mode = math.exp(score - modes[mode])
            if reading := read_actions(actions, question, vocabulary):
                readings.append((reading, score, mode, given_mode))
            else:
                malformed[mode] += given_mode
    plans = (
        Plan(*reading, score, given_mode / max(1 - malformed[mode], given_mode))
        for reading, score, mode, given_mode in readings
    )
    return Plans(tuple(plans), 1 - math.exp(modes[OTHER]))

"""The planner's network: a BERT encoder, and a small recurrent decoder that points into it."""

from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn.functional import scaled_dot_product_attention

from langchain_pokemqa.encoders.bert import Bert, load_tokenizer, padded
from langchain_pokemqa.encoders.plans import pieces

MAX_TOKENS = 160
IMPOSSIBLE = -1e4
_HEADS = 6
_BLOCKS = 2


class Source(NamedTuple):
    """One question's tokens, which of them are capitalised, and each piece's first token."""

    ids: list[int]
    capitals: list[int]
    first_tokens: list[int]


class Memory(NamedTuple):
    """What the decoder needs of a batch of questions."""

    attended: list[Tensor]
    visible: Tensor
    pointers: Tensor
    pointer_inputs: Tensor
    pointable: Tensor

    def of(self, rows: Tensor) -> "Memory":
        return Memory([both[:, rows] for both in self.attended], *(each[rows] for each in self[1:]))


class _Block(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.query = nn.Sequential(nn.LayerNorm(width), nn.Linear(width, width))
        self.key_value = nn.Linear(width, 2 * width)
        self.mix = nn.Sequential(
            nn.Linear(2 * width, 2 * width), nn.GELU(), nn.Linear(2 * width, width)
        )

    def remember(self, states: Tensor) -> Tensor:
        both: Tensor = self.key_value(states).unflatten(-1, (2, _HEADS, -1))
        return both.permute(2, 0, 3, 1, 4).contiguous()

    def forward(self, states: Tensor, attended: Tensor, visible: Tensor) -> Tensor:
        query = self.query(states).unflatten(-1, (_HEADS, -1)).transpose(1, 2)
        read = scaled_dot_product_attention(query, attended[0], attended[1], visible)
        mixed: Tensor = self.mix(torch.cat([states, read.transpose(1, 2).flatten(2)], -1))
        return states + mixed


class PlannerNetwork(nn.Module):
    def __init__(self, base: str, vocabulary: Sequence[str]) -> None:
        super().__init__()
        self.vocabulary = vocabulary
        self.tokenizer = load_tokenizer(base, MAX_TOKENS)
        self.bert = Bert(base)
        width = self.bert.width
        self.norm = nn.LayerNorm(width)
        self.actions = nn.Embedding(len(vocabulary), width)
        self.pointer = nn.Linear(width, 2 * width)
        self.pointer_input = nn.Linear(width, 2 * width)
        self.recurrence = nn.GRU(width, width, batch_first=True)
        self.blocks = nn.ModuleList(_Block(width) for _ in range(_BLOCKS))
        self.output = nn.Sequential(nn.LayerNorm(width), nn.Linear(width, width + len(vocabulary)))

    def read(self, question: str) -> Source | None:
        """None if the question is too long to see whole."""
        texts = [piece.text for piece in pieces(question)]
        lowered = [text.lower().replace("’", "'") for text in texts]
        encoding = self.tokenizer.encode(lowered, is_pretokenized=True)
        if len(encoding) >= MAX_TOKENS or not texts:
            return None
        owners = encoding.word_ids
        firsts = {owner: index for index, owner in reversed(list(enumerate(owners)))}
        capitals = [int(o is not None and texts[o] != texts[o].lower()) for o in owners]
        return Source(encoding.ids, capitals, [firsts.get(i, 0) for i in range(len(texts))])

    @staticmethod
    def stack(sources: Sequence[Source], device: torch.device) -> list[Tensor]:
        return [padded(column, device) for column in zip(*sources, strict=True)]

    def encode(self, ids: Tensor, capitals: Tensor, first_tokens: Tensor) -> Memory:
        states = self.norm(self.bert(ids, capitals))
        heads = states.take_along_dim(first_tokens.unsqueeze(-1), 1)
        shape = (len(ids), -1, self.bert.width)
        return Memory(
            [block.remember(states) for block in self.blocks if isinstance(block, _Block)],
            (ids != 0)[:, None, None],
            self.pointer(heads).reshape(shape).mT / self.bert.width**0.5,
            self.pointer_input(heads).reshape(shape),
            (first_tokens != 0).repeat_interleave(2, 1).unsqueeze(1),
        )

    def embed(self, actions: Tensor, memory: Memory) -> Tensor:
        size = len(self.vocabulary)
        actions = actions.unsqueeze(-1)
        positions = (actions - size).clamp(min=0).expand(-1, -1, self.bert.width)
        pointed = memory.pointer_inputs.gather(1, positions)
        return torch.where(
            actions < size, self.actions(actions[..., 0].clamp(max=size - 1)), pointed
        )

    def next_actions(self, states: Tensor, memory: Memory) -> Tensor:
        """Log-probabilities. A question's states may be its steps, or one step of its beams."""
        for block, attended in zip(self.blocks, memory.attended, strict=True):
            states = block(states, attended, memory.visible)
        query, learned = self.output(states).split([self.bert.width, len(self.vocabulary)], -1)
        pointed = (query @ memory.pointers).masked_fill(~memory.pointable, IMPOSSIBLE)
        return torch.cat([learned, pointed], -1).float().log_softmax(-1)

    def forward(
        self, ids: Tensor, capitals: Tensor, first_tokens: Tensor, actions: Tensor
    ) -> Tensor:
        memory = self.encode(ids, capitals, first_tokens)
        return self.next_actions(self.recurrence(self.embed(actions, memory))[0], memory)

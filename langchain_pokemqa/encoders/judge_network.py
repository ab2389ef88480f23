"""The network behind the judge."""

from collections.abc import Sequence

import torch
from cachetools import LRUCache
from torch import Tensor, nn
from torch.nn.functional import normalize, pad, scaled_dot_product_attention
from torch.nn.utils.rnn import pad_sequence

from langchain_pokemqa.encoders.bert import Bert, batches_by_length, load_tokenizer, padded

MAX_TOKENS = 192
TASKS = 3
_CHUNKS = 2
_TOKENS_CACHED = 20_000


class JudgeNetwork(nn.Module):
    """Each text is encoded alone, as the base model was trained; one more layer compares them."""

    def __init__(self, base: str) -> None:
        super().__init__()
        self.tokenizer = load_tokenizer(base, MAX_TOKENS)
        self.bert = Bert(base)
        width = self.bert.width
        self.align = nn.Linear(3 * width, width)
        self.sides = nn.Parameter(0.1 * torch.randn(2, width))
        self.compare = nn.TransformerEncoderLayer(
            width, 6, 2 * width, 0, "gelu", batch_first=True, norm_first=True
        )
        self.head = nn.Sequential(
            nn.Linear(4 * width, width // 2), nn.GELU(), nn.Linear(width // 2, TASKS)
        )
        self.encoded: LRUCache[str, Tensor] = LRUCache(_TOKENS_CACHED, getsizeof=len)

    def forward(self, first: Tensor, second: Tensor) -> tuple[Tensor, Tensor]:
        width = max(first.shape[1], second.shape[1])
        ids = torch.cat([pad(side, (0, width - side.shape[1])) for side in (first, second)])
        lengths, order = (ids != 0).sum(1).sort()
        parts = []
        # Short texts run apart from long ones, since padding costs as much to compute as text.
        for rows, longest in zip(order.chunk(_CHUNKS), lengths.chunk(_CHUNKS), strict=True):
            end = int(longest[-1])
            parts.append(pad(self.bert(ids[rows, :end]), (0, 0, 0, width - end)))
        both = torch.cat(parts)[order.argsort()].chunk(2)
        states = [both[0][:, : first.shape[1]], both[1][:, : second.shape[1]]]
        return self.judge(states, [first != 0, second != 0])

    def judge(self, states: list[Tensor], masks: list[Tensor]) -> tuple[Tensor, Tensor]:
        """The logits, and the cosine of every first text with every second one."""
        means = [
            normalize((s * m[..., None]).sum(1), dim=-1) for s, m in zip(states, masks, strict=True)
        ]
        cosines = means[0] @ means[1].T
        units = [normalize(side, dim=-1) for side in states]
        aligned = []
        for this, that in ((0, 1), (1, 0)):
            visible = masks[that][:, None]
            like = scaled_dot_product_attention(
                units[this], units[that], states[that], visible, scale=10
            )
            gap = self.align(
                torch.cat([states[this], states[this] * like, states[this] - like], -1)
            )
            aligned.append(states[this] + gap + self.sides[this])
        compared = self.compare(torch.cat(aligned, 1), src_key_padding_mask=~torch.cat(masks, 1))
        pooled = []
        for side, mask in zip(compared.split([m.shape[1] for m in masks], 1), masks, strict=True):
            pooled += [side[:, 0], side.masked_fill(~mask[..., None], -1e4).amax(1)]
        logits = self.head(torch.cat(pooled, -1)) + 8 * (cosines.diagonal()[:, None] - 0.6)
        return logits, cosines

    @torch.inference_mode()
    def probabilities(self, pairs: Sequence[tuple[int, str, str]]) -> list[float]:
        scores: list[float] = []
        for start in range(0, len(pairs), 128):
            tasks, *sides = zip(*pairs[start : start + 128], strict=True)
            encoded = self._encode({*sides[0], *sides[1]})
            states = [pad_sequence([encoded[text] for text in side], True) for side in sides]
            logits, _ = self.judge(states, [side.any(-1) for side in states])
            scores += logits[range(len(tasks)), list(tasks)].sigmoid().tolist()
        return scores

    @torch.no_grad()
    def vectors(self, texts: list[str]) -> Tensor:
        encoded = self._encode(set(texts))
        return normalize(torch.stack([encoded[text].sum(0) for text in texts]))

    def _encode(self, texts: set[str]) -> dict[str, Tensor]:
        known = {text: self.encoded[text] for text in texts if text in self.encoded}
        new = sorted(texts - known.keys())
        encodings = self.tokenizer.encode_batch_fast(new)
        for batch in batches_by_length(encodings):
            states = self.bert(padded([encodings[index].ids for index in batch], self.bert.device))
            for index, row in zip(batch, states, strict=True):
                known[new[index]] = self.encoded[new[index]] = row[: len(encodings[index])].clone()
        return known

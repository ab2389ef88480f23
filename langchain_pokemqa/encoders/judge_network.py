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
_CHUNKS = 3
_TOKENS_CACHED = 20_000


def meaning(states: Tensor) -> Tensor:
    """A unit vector for each text."""
    return normalize(states.sum(-2).float(), dim=-1)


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

    def forward(self, ids: Tensor) -> Tensor:
        """Token states for training, zero at the padding."""
        lengths, order = (ids != 0).sum(1).sort()
        parts = []
        # Short texts run apart from long ones, since padding costs as much to compute as text.
        for rows, sizes in zip(order.chunk(_CHUNKS), lengths.chunk(_CHUNKS), strict=True):
            end = int(sizes[-1])
            parts.append(pad(self.bert(ids[rows, :end]), (0, 0, 0, ids.shape[1] - end)))
        return torch.cat(parts)[order.argsort()] * (ids != 0).unsqueeze(-1)

    def judge(self, *states: Tensor) -> Tensor:
        """Each task's logit, for pairs of texts given as their token states."""
        masks = [side.any(-1) for side in states]
        cosines = (meaning(states[0]) * meaning(states[1])).sum(-1, keepdim=True)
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
        logits: Tensor = self.head(torch.cat(pooled, -1)).float() + 8 * (cosines - 0.6)
        return logits

    @torch.inference_mode()
    def probabilities(self, pairs: Sequence[tuple[int, str, str]]) -> list[float]:
        scores: list[float] = []
        for start in range(0, len(pairs), 128):
            tasks, *sides = zip(*pairs[start : start + 128], strict=True)
            encoded = self._encode({*sides[0], *sides[1]})
            states = [pad_sequence([encoded[text] for text in side], True) for side in sides]
            scores += self.judge(*states)[range(len(tasks)), list(tasks)].sigmoid().tolist()
        return scores

    @torch.no_grad()
    def vectors(self, texts: list[str]) -> Tensor:
        encoded = self._encode(set(texts))
        return torch.stack([meaning(encoded[text]) for text in texts])

    def _encode(self, texts: set[str]) -> dict[str, Tensor]:
        known = {text: self.encoded[text] for text in texts if text in self.encoded}
        new = sorted(texts - known.keys())
        encodings = self.tokenizer.encode_batch_fast(new)
        for batch in batches_by_length(encodings):
            states = self.bert(padded([encodings[index].ids for index in batch], self.bert.device))
            for index, row in zip(batch, states, strict=True):
                known[new[index]] = self.encoded[new[index]] = row[: len(encodings[index])].clone()
        return known

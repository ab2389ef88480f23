"""The cross-encoder behind the detector."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from langchain_pokemqa.encoders.bert import Bert, batches_by_length, load_tokenizer, padded

MAX_TOKENS = 192
TASKS = 3


class JudgeNetwork(nn.Module):
    """A pair of texts to one logit for each task."""

    def __init__(self, base: str) -> None:
        super().__init__()
        self.tokenizer = load_tokenizer(base, MAX_TOKENS)
        self.bert = Bert(base)
        self.head = nn.Linear(4 * self.bert.width, TASKS)

    def forward(self, ids: Tensor, segments: Tensor) -> Tensor:
        states = self.bert(ids, segments)
        sides = torch.stack([(segments == 0) & (ids != 0), segments == 1], 1).to(states.dtype)
        first, second = (sides @ states / sides.sum(-1, keepdim=True)).unbind(1)
        # The base model was trained to compare mean vectors, so the head starts from those.
        features = [states[:, 0], first + second, first * second, (first - second).abs()]
        logits: Tensor = self.head(torch.cat(features, -1))
        return logits

    @torch.inference_mode()
    def probabilities(self, pairs: Sequence[tuple[int, str, str]]) -> list[float]:
        encodings = self.tokenizer.encode_batch_fast([pair[1:] for pair in pairs])
        scores = [0.0] * len(pairs)
        for batch in batches_by_length(encodings):
            ids = padded([encodings[index].ids for index in batch], self.bert.device)
            segments = padded([encodings[index].type_ids for index in batch], self.bert.device)
            for index, row in zip(batch, self(ids, segments).sigmoid().tolist(), strict=True):
                scores[index] = row[pairs[index][0]]
        return scores

"""Sentence vectors."""

from collections.abc import Sequence
from functools import cache
from typing import TYPE_CHECKING

import numpy as np
from langchain_core.embeddings import Embeddings
from numpy.typing import NDArray

if TYPE_CHECKING:
    from tokenizers import Tokenizer

    from langchain_pokemqa.encoders.bert import Bert

DEFAULT_ENCODER = "sentence-transformers/all-MiniLM-L6-v2"
_MAX_TOKENS = 256


@cache
def _load(model: str) -> "tuple[Tokenizer, Bert]":
    from langchain_pokemqa.encoders.bert import Bert, best_device, load_tokenizer

    return load_tokenizer(model, _MAX_TOKENS), Bert(model).to(best_device()).eval()


class SentenceEncoder(Embeddings):
    """Mean-pooled unit vectors from a BERT sentence model, which is loaded on first use."""

    def __init__(self, model_name: str = DEFAULT_ENCODER) -> None:
        self.model_name = model_name

    def encode(self, texts: Sequence[str]) -> NDArray[np.float32]:
        import torch

        from langchain_pokemqa.encoders.bert import batches_by_length, padded

        tokenizer, bert = _load(self.model_name)
        encodings = tokenizer.encode_batch_fast(list(texts))
        vectors = np.empty((len(texts), bert.width), np.float32)
        with torch.inference_mode():
            for batch in batches_by_length(encodings):
                ids = padded([encodings[index].ids for index in batch], bert.device)
                sums = (bert(ids) * (ids != 0).unsqueeze(-1)).sum(1)
                vectors[batch] = torch.nn.functional.normalize(sums).cpu().numpy()
        return vectors

    def embed_documents(self, texts: list[str]) -> list[list[float]]:
        vectors: list[list[float]] = self.encode(texts).tolist()
        return vectors

    def embed_query(self, text: str) -> list[float]:
        return self.embed_documents([text])[0]

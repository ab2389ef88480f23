"""Dense Passage Retrieval's pair of encoders."""

from functools import cache
from typing import Any

from langchain_core.embeddings import Embeddings

from langchain_pokemqa.errors import ProviderError
from langchain_pokemqa.text import one_line

_MAX_TOKENS = 256
_BATCH_SIZE = 32


@cache
def _load(model: str, architecture: str) -> tuple[Any, Any]:
    import transformers

    from langchain_pokemqa.encoders.bert import best_device

    try:
        # AutoModel would load a passage encoder as a question encoder, with random weights.
        network, info = getattr(transformers, architecture).from_pretrained(
            model, output_loading_info=True
        )
        tokenizer = transformers.BertTokenizer.from_pretrained(model)
    except (OSError, ValueError) as error:
        raise ProviderError(f"Cannot load the encoder {model}: {one_line(str(error))}") from error
    if info["missing_keys"]:
        raise ProviderError(f"{model} is not a {architecture}. Are the two encoders swapped?")
    return tokenizer, network.to(best_device()).eval()


class DPREncoder(Embeddings):
    """One model for questions and one for passages. The default weights are CC BY-NC 4.0.

    A passage's first line is its title. Vectors are ranked by their dot product.
    """

    def __init__(
        self,
        question_model: str = "facebook/dpr-question_encoder-single-nq-base",
        passage_model: str = "facebook/dpr-ctx_encoder-single-nq-base",
    ) -> None:
        self.question_model = question_model
        self.model_name = passage_model

    def embed_query(self, text: str) -> list[float]:
        return _encode(self.question_model, "DPRQuestionEncoder", [text])[0]

    def embed_documents(self, texts: list[str]) -> list[list[float]]:
        vectors = []
        for start in range(0, len(texts), _BATCH_SIZE):
            parts = (text.partition("\n") for text in texts[start : start + _BATCH_SIZE])
            titles, _, bodies = map(list, zip(*parts, strict=True))
            vectors += _encode(self.model_name, "DPRContextEncoder", titles, bodies)
        return vectors


def _encode(model: str, architecture: str, *segments: list[str]) -> list[list[float]]:
    import torch

    tokenizer, network = _load(model, architecture)
    inputs = tokenizer(
        *segments, padding=True, truncation=True, max_length=_MAX_TOKENS, return_tensors="pt"
    )
    with torch.inference_mode():
        vectors: list[list[float]] = network(**inputs.to(network.device)).pooler_output.tolist()
    return vectors

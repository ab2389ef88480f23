"""A small cross-encoder's opinion of whether a text answers a question."""

from functools import cache
from typing import Any

CROSS_ENCODER = "cross-encoder/ms-marco-MiniLM-L6-v2"
_MAX_TOKENS = 512


@cache
def _load() -> tuple[Any, Any, Any]:
    from safetensors import safe_open

    from langchain_pokemqa.encoders.bert import Bert, best_device, load_tokenizer, model_file

    with safe_open(model_file(CROSS_ENCODER, "model.safetensors"), "pt") as weights:
        layers = [
            [weights.get_tensor(f"{layer}.{kind}") for kind in ("weight", "bias")]
            for layer in ("bert.pooler.dense", "classifier")
        ]
    bert = Bert(CROSS_ENCODER).to(best_device()).eval()
    return load_tokenizer(CROSS_ENCODER, _MAX_TOKENS), bert, layers


def relevance(question: str, text: str) -> float:
    """A logit, from about -11 for an unrelated text to 11 for a plain answer."""
    import torch
    from torch.nn.functional import linear

    tokenizer, bert, (pooler, classifier) = _load()
    pair = tokenizer.encode(question, text)
    ids, segments = torch.tensor([[pair.ids], [pair.type_ids]], device=bert.device)
    with torch.inference_mode():
        first = bert(ids, segments)[0, 0].cpu()
        return float(linear(linear(first, *pooler).tanh(), *classifier))

"""BERT checkpoints on torch's own fused layers, which start and run faster than transformers'."""

import json
from collections.abc import Iterator, Sequence
from pathlib import Path

import torch
from safetensors.torch import load_file
from tokenizers import Encoding, Tokenizer
from torch import Tensor, nn

from langchain_pokemqa.errors import ProviderError

_EMBEDDING_NAMES = {
    "tokens.weight": "word_embeddings.weight",
    "positions.weight": "position_embeddings.weight",
    "segments.weight": "token_type_embeddings.weight",
    "norm.weight": "LayerNorm.weight",
    "norm.bias": "LayerNorm.bias",
}
_LAYER_NAMES = {
    "self_attn.in_proj_": ["attention.self.query", "attention.self.key", "attention.self.value"],
    "self_attn.out_proj.": ["attention.output.dense"],
    "norm1.": ["attention.output.LayerNorm"],
    "linear1.": ["intermediate.dense"],
    "linear2.": ["output.dense"],
    "norm2.": ["output.LayerNorm"],
}


def best_device() -> torch.device:
    return torch.device("cuda" if torch.cuda.is_available() else "cpu")


def has_fast_bfloat16(device: torch.device) -> bool:
    if device.type == "cuda":
        return bool(torch.cuda.is_bf16_supported(including_emulation=False))
    return torch.cpu._is_avx512_bf16_supported()


def model_file(model: str, filename: str) -> Path:
    """A file of a model folder or Hub model; once it is cached, the network is left alone."""
    if Path(model).is_dir():
        return Path(model, filename)
    from huggingface_hub import hf_hub_download, try_to_load_from_cache

    cached = try_to_load_from_cache(model, filename)
    try:
        return Path(cached if isinstance(cached, str) else hf_hub_download(model, filename))
    except Exception as error:
        raise ProviderError(f"Cannot download {filename} of the model {model}: {error}") from error


def load_tokenizer(model: str, max_tokens: int) -> Tokenizer:
    tokenizer = Tokenizer.from_file(str(model_file(model, "tokenizer.json")))
    tokenizer.no_padding()
    tokenizer.enable_truncation(max_tokens)
    return tokenizer


def padded(rows: Sequence[Sequence[int]], device: torch.device) -> Tensor:
    width = max(map(len, rows))
    return torch.tensor([[*row, *[0] * (width - len(row))] for row in rows], device=device)


def batches_by_length(encodings: Sequence[Encoding], tokens: int = 1_024) -> Iterator[list[int]]:
    """Indexes, grouped so that little is padding. Longest go first, so their memory is reused."""
    order = sorted(range(len(encodings)), key=lambda index: -len(encodings[index]))
    start = 0
    while start < len(order):
        size = max(1, tokens // len(encodings[order[start]]))
        yield order[start : start + size]
        start += size


class Bert(nn.Module):
    """Token ids, padded with 0, to one vector a token."""

    def __init__(self, model: str) -> None:
        super().__init__()
        config = json.loads(model_file(model, "config.json").read_text())
        if config["model_type"] != "bert":
            raise ProviderError(f"{model} is a {config['model_type']} model; expected bert.")
        weights = load_file(model_file(model, "model.safetensors"))
        weights = {name.removeprefix("bert."): value.float() for name, value in weights.items()}
        state = {ours: weights[f"embeddings.{theirs}"] for ours, theirs in _EMBEDDING_NAMES.items()}
        self.width: int = config["hidden_size"]
        self.tokens, self.positions, self.segments = (
            nn.Embedding(len(state[name]), self.width, _weight=state[name])
            for name in ("tokens.weight", "positions.weight", "segments.weight")
        )
        self.norm = nn.LayerNorm(self.width, config["layer_norm_eps"])
        self.layers = nn.ModuleList()
        for number in range(config["num_hidden_layers"]):
            self.layers.append(
                nn.TransformerEncoderLayer(
                    self.width,
                    config["num_attention_heads"],
                    config["intermediate_size"],
                    dropout=0,
                    activation="gelu",
                    layer_norm_eps=config["layer_norm_eps"],
                    batch_first=True,
                    device="meta",
                )
            )
            for ours, theirs in _LAYER_NAMES.items():
                for kind in ("weight", "bias"):
                    parts = [weights[f"encoder.layer.{number}.{name}.{kind}"] for name in theirs]
                    state[f"layers.{number}.{ours}{kind}"] = torch.cat(parts)
        self.load_state_dict(state, assign=True)

    @property
    def device(self) -> torch.device:
        return self.norm.weight.device

    def forward(self, ids: Tensor, segments: Tensor | None = None) -> Tensor:
        states: Tensor = self.tokens(ids) + self.positions.weight[: ids.shape[1]]
        states += self.segments.weight[0] if segments is None else self.segments(segments)
        states = self.norm.forward(states)
        padding = ids == 0 if len(ids) > 1 else None
        for layer in self.layers:
            states = layer.forward(states, src_key_padding_mask=padding)
        return states

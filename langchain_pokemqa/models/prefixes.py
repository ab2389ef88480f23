"""Sparing a local model the instructions and examples that it has just read."""

import threading
from typing import Any

import torch
from transformers import DynamicCache, DynamicLayer


def reuse_prefixes(model: Any) -> None:
    """Keep the last call's attention states, for as many tokens as the next call has in common."""
    cache, generate, lock = DynamicCache(config=model.config), model.generate, threading.Lock()
    if not cache.layers or any(type(layer) is not DynamicLayer for layer in cache.layers):
        return  # Sliding and recurrent layers cannot go back to an earlier token.
    read = torch.empty(0)

    def generate_on_prefix(input_ids: torch.Tensor, **options: Any) -> Any:
        nonlocal cache, read
        settings = options.get("generation_config") or model.generation_config
        widths = (
            options.get(n, getattr(settings, n)) for n in ("num_beams", "num_return_sequences")
        )
        if len(input_ids) > 1 or any((width or 1) > 1 for width in widths):
            return generate(input_ids, **options)
        with lock:
            most = min(len(read), input_ids.shape[1] - 1)
            shared = int((read[:most].cpu() == input_ids[0, :most].cpu()).cumprod(0).sum())
            if shared:
                cache.crop(shared - cache.get_seq_length())
            else:
                cache = DynamicCache(config=model.config)
            read = torch.empty(0)  # A call that fails leaves the cache unusable.
            output = generate(input_ids, cache=cache, **options)
            read = input_ids[0]
            return output

    model.generate = generate_on_prefix

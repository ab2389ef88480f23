"""Reading an answer out of a sentence with a small extractive model."""

from functools import cache
from typing import Any

from langchain_pokemqa.encoders.batching import Batched
from langchain_pokemqa.errors import ProviderError
from langchain_pokemqa.progress import no_loading_bar

READER = "distilbert/distilbert-base-cased-distilled-squad"
_LONGEST_ANSWER = 30


@cache
def _load() -> tuple[Any, Any]:
    from transformers import AutoModelForQuestionAnswering

    from langchain_pokemqa.encoders.bert import best_device, load_tokenizer, model_file

    model_file(READER, "config.json")
    try:
        folder = model_file(READER, "model.safetensors").parent
        with no_loading_bar():
            model = AutoModelForQuestionAnswering.from_pretrained(folder)
    except OSError as error:
        raise ProviderError(f"Cannot load the model {READER}: {error}") from error
    return load_tokenizer(READER, 512), model.to(best_device()).eval()


def _extract(pairs: list[tuple[str, str]]) -> list[str]:
    import torch

    from langchain_pokemqa.encoders.bert import padded

    tokenizer, model = _load()
    encodings = tokenizer.encode_batch(pairs)
    ids = padded([encoding.ids for encoding in encodings], model.device)
    with torch.inference_mode():
        output = model(ids, ids != 0)
    answers = []
    for row, ((_, sentence), encoding) in enumerate(zip(pairs, encodings, strict=True)):
        inside = [index for index, side in enumerate(encoding.sequence_ids) if side == 1]
        scores = output.start_logits[row, inside, None] + output.end_logits[row, None, inside]
        allowed = torch.ones_like(scores, dtype=torch.bool).triu().tril(_LONGEST_ANSWER)
        first, last = divmod(int(scores.masked_fill(~allowed, -torch.inf).argmax()), len(inside))
        start = encoding.word_to_chars(encoding.word_ids[inside[first]], 1)[0]
        end = encoding.word_to_chars(encoding.word_ids[inside[last]], 1)[1]
        answers.append(sentence[start:end])
    return answers


answer_spans = Batched(_extract, cache_size=2_000)
"""For each question and sentence, the part of the sentence that answers."""

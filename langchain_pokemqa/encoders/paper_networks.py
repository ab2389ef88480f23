"""The two networks of the PokeMQA paper's detector, on any Hugging Face encoder."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, ClassVar

import torch
from tokenizers import Encoding, Tokenizer
from torch import Tensor, nn
from torch.nn.attention import SDPBackend, sdpa_kernel
from torch.utils.checkpoint import checkpoint
from transformers import AutoModel, AutoModelForSequenceClassification, AutoTokenizer
from transformers.utils import logging

from langchain_pokemqa.encoders.bert import batches_by_length, best_device, padded
from langchain_pokemqa.errors import ProviderError
from langchain_pokemqa.progress import no_loading_bar

MAX_TOKENS = 256
_TOKENS_AT_ONCE = {"cpu": 1_024, "cuda": 16_384}
# cuDNN's attention is left out: it compiles a plan for every new length.
_ATTENTION = [SDPBackend.FLASH_ATTENTION, SDPBackend.EFFICIENT_ATTENTION, SDPBackend.MATH]


@contextmanager
def _quietly() -> Iterator[None]:
    """Without transformers' bars, or its warning that a new head has yet to be trained."""
    settings: Any = logging
    verbosity = settings.get_verbosity()
    settings.set_verbosity_error()
    try:
        with no_loading_bar():
            yield
    finally:
        settings.set_verbosity(verbosity)


class PaperNetwork(nn.Module):
    """One stage. It scores a sentence and a question with the log-odds of the paper's g."""

    stage: ClassVar[str]

    def __init__(self, source: str | Path) -> None:
        super().__init__()
        try:
            with _quietly():
                self.model = self._load(source).to(best_device()).eval()
                self._saved_tokenizer: Any = AutoTokenizer.from_pretrained(source)
            self._tokenizer = Tokenizer.from_str(self._saved_tokenizer.backend_tokenizer.to_str())
        except Exception as error:
            raise ProviderError(f"Cannot load the encoder {source}: {error}") from error
        self._tokenizer.no_padding()
        self._tokenizer.enable_truncation(min(MAX_TOKENS, self._saved_tokenizer.model_max_length))
        self._tokenizer.encode_special_tokens = True  # A "[SEP]" in a user's text stays text.
        self.device: torch.device = self.model.device

    def _load(self, source: str | Path) -> Any:
        raise NotImplementedError

    def _read(self, **inputs: Tensor) -> Tensor:
        raise NotImplementedError

    def log_odds(
        self, sentences: Sequence[Encoding], questions: Sequence[Encoding], pairs: Tensor
    ) -> Tensor:
        """One for each pair of indexes, sentence then question, in the last axis of `pairs`."""
        raise NotImplementedError

    def tokenize(self, texts: Sequence[str]) -> list[Encoding]:
        """Without special tokens, so that a text is tokenised once however often it is paired."""
        return list(self._tokenizer.encode_batch_fast(list(texts), add_special_tokens=False))

    def save(self, folder: Path) -> None:
        with _quietly():
            self.model.save_pretrained(folder)
            self._saved_tokenizer.save_pretrained(folder)

    def _run(self, rows: Sequence[Encoding]) -> Tensor:
        groups = list(batches_by_length(rows, _TOKENS_AT_ONCE[self.device.type]))
        # A CPU recomputes each group in the backward pass: the paper's batch takes gigabytes.
        recompute = torch.is_grad_enabled() and self.device.type == "cpu" and len(groups) > 2
        outputs = [
            checkpoint(self._group, group, use_reentrant=False) if recompute else self._group(group)
            for group in ([rows[index] for index in indexes] for indexes in groups)
        ]
        order = torch.tensor([index for indexes in groups for index in indexes])
        return torch.cat(outputs)[order.argsort().to(self.device)]

    def _group(self, rows: Sequence[Encoding]) -> Tensor:
        ids = padded([row.ids for row in rows], self.device)
        lengths = torch.tensor([[len(row)] for row in rows], device=self.device)
        visible = torch.arange(ids.shape[1], device=self.device) < lengths
        inputs = {"input_ids": ids, "attention_mask": visible.long()}
        if getattr(self.model.config, "type_vocab_size", 0) > 1:
            inputs["token_type_ids"] = padded([row.type_ids for row in rows], self.device)
        with sdpa_kernel(_ATTENTION):
            return self._read(**inputs).to(torch.float32, copy=True)


class PreDetector(PaperNetwork):
    """Embeds sentence and question apart, at their first token; g = exp(-squared distance)."""

    stage = "pre-detector"

    def _load(self, source: str | Path) -> Any:
        return AutoModel.from_pretrained(source, dtype=torch.float32)

    def _read(self, **inputs: Tensor) -> Tensor:
        states: Tensor = self.model(**inputs).last_hidden_state
        return states[:, 0]

    def embed(self, texts: Sequence[Encoding]) -> Tensor:
        return self._run([self._tokenizer.post_process(text) for text in texts])

    @torch.inference_mode()
    def vectors(self, texts: Sequence[str]) -> list[list[float]]:
        return self.embed(self.tokenize(texts)).tolist()

    def log_odds(
        self, sentences: Sequence[Encoding], questions: Sequence[Encoding], pairs: Tensor
    ) -> Tensor:
        vectors = self.embed([*sentences, *questions])
        # Distances near ln 2 between long vectors are lost in a product of lower precision.
        stated, asked = vectors.double().tensor_split([len(sentences)])
        squares = stated.square().sum(1, keepdim=True) + asked.square().sum(1)
        distances = (squares - 2 * stated @ asked.T)[pairs.to(self.device).unbind(-1)]
        distances = distances.float().clamp(min=1e-8)
        return -distances - (-(-distances).expm1()).log()


class Disambiguator(PaperNetwork):
    """Classifies the joined sentence and question."""

    stage = "disambiguator"

    def _load(self, source: str | Path) -> Any:
        return AutoModelForSequenceClassification.from_pretrained(
            source, num_labels=1, ignore_mismatched_sizes=True, dtype=torch.float32
        )

    def _read(self, **inputs: Tensor) -> Tensor:
        logits: Tensor = self.model(**inputs).logits
        return logits[:, 0]

    def log_odds(
        self, sentences: Sequence[Encoding], questions: Sequence[Encoding], pairs: Tensor
    ) -> Tensor:
        join = self._tokenizer.post_process
        rows = [join(sentences[s], questions[q]) for s, q in pairs.reshape(-1, 2).tolist()]
        return self._run(rows).view(pairs.shape[:-1])

    @torch.inference_mode()
    def probabilities(self, pairs: Sequence[tuple[str, str]]) -> list[float]:
        """For each sentence and question, that the sentence answers."""
        sentences, questions = map(self.tokenize, zip(*pairs, strict=True))
        diagonal = torch.arange(len(pairs)).unsqueeze(1).expand(-1, 2)
        return self.log_odds(sentences, questions, diagonal).double().sigmoid().tolist()

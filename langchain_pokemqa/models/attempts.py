"""One request to one model: what is sent, and the reply as it arrives."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from langchain_core.language_models import BaseLanguageModel, BaseLLM
from langchain_core.messages import BaseMessage
from langchain_core.outputs import Generation

from langchain_pokemqa.models.prompts import Prompt

_CHARACTERS_PER_TOKEN = 4
_THINKING_TOKENS = 4_096
_CAP_FIELDS = ("max_tokens", "max_output_tokens", "num_predict")
_ENDINGS = ("finish_reason", "stop_reason", "done_reason", "status")
# What we can do without, and how a refusal names it.
_OPTIONAL = {
    "stop": r"\bstop(?:_?sequences?)?\b",
    "temperature": r"\btemperature\b",
    "second cap": r"\bmax_tokens\b",
    "cap": r"\bmax_(?:completion_|output_)?tokens\b",
    "stream usage": r"\b(?:stream_options|include_usage)\b",
    "stream": r"\bstream(?:ing)?\b|No generation chunks",
}
# Some chat templates open the thought themselves, so that the reply has no opening tag.
_MUSING = re.compile(r"\s*(?:(?:Okay|Alright|Hmm), |(?:We need|I need|The user|Let me) [a-z])")


@dataclass(frozen=True)
class Quirks:
    """What a model's replies and refusals have shown about it."""

    refuses: frozenset[str] = frozenset()
    thinks: bool = False


@dataclass
class Attempt:
    prompt: Prompt
    quirks: Quirks
    raw: str = ""
    input_tokens: int = 0
    output_tokens: int = 0
    error: Exception | None = None
    _hit_cap: bool = False
    _thought_unseen: bool = False
    _next_look: float = 0

    @property
    def cap(self) -> int:
        return self.prompt.max_tokens + _THINKING_TOKENS * self.quirks.thinks

    @property
    def stop(self) -> list[str]:
        """None for a model that thinks, since its thoughts may quote them. OpenAI takes four."""
        is_sent = "stop" not in self.quirks.refuses and not self.quirks.thinks
        return list(self.prompt.stop[:4]) if is_sent else []

    def settings(self, llm: BaseLanguageModel[Any]) -> dict[str, Any]:
        """The model's fields to override for this request."""
        fields, refuses = vars(llm), self.quirks.refuses
        wanted: dict[str, Any] = {"stream_usage": "stream usage" not in refuses}
        if "temperature" in refuses:
            wanted["temperature"] = _left_out(llm)
        elif "temperature" not in llm.model_fields_set or fields.get("temperature") is None:
            wanted["temperature"] = 0
        if "cap" not in refuses:
            wanted |= dict.fromkeys(_CAP_FIELDS, self.cap)
        elif isinstance(llm, BaseLLM):
            wanted["max_tokens"] = None
        if "openai_api_base" in fields:
            wanted["default_headers"] = None  # The client has them; a trace would show their keys.
        client = fields.get("root_client")
        if client and client.base_url.host != "api.openai.com" and "second cap" not in refuses:
            # ChatOpenAI sends `max_completion_tokens`, which many compatible servers ignore.
            wanted["extra_body"] = {**(fields.get("extra_body") or {}), "max_tokens": self.cap}
        return {name: value for name, value in wanted.items() if name in fields}

    def add(self, chunk: BaseMessage | Generation | str) -> bool:
        """Take in a chunk, and say whether the model has run on past what was asked."""
        self.raw += chunk if isinstance(chunk, str) else chunk.text
        if isinstance(chunk, BaseMessage):
            usage = getattr(chunk, "usage_metadata", None) or {}
            self._note(chunk.response_metadata | chunk.additional_kwargs | usage)
        elif isinstance(chunk, Generation):
            self._note(chunk.generation_info or {})
        if len(self.raw) < self._next_look:
            return False
        self._next_look = 1.02 * len(self.raw)  # Rereading it at every chunk would be quadratic.
        if len(self.raw) > 4 * _CHARACTERS_PER_TOKEN * _THINKING_TOKENS:
            return True
        if self._may_be_musing:
            return len(self.raw) > _CHARACTERS_PER_TOKEN * _THINKING_TOKENS
        text = self.prompt.new_text(self.raw)
        longest = 2 * _CHARACTERS_PER_TOKEN * self.prompt.max_tokens
        return self.prompt.cut(text) != text or len(text) > longest

    @property
    def text(self) -> str:
        return self.prompt.cut(self.prompt.new_text(self.raw)).strip()

    @property
    def tokens(self) -> tuple[int, int]:
        """In and out, as reported or else estimated."""
        if self.error:
            return 0, 0
        return (
            self.input_tokens or len(self.prompt.as_text()) // _CHARACTERS_PER_TOKEN,
            self.output_tokens or -(-len(self.raw) // _CHARACTERS_PER_TOKEN),
        )

    def lesson(self) -> Quirks | None:
        """The quirks to try next, or None if trying again would not help."""
        refuses, thinks = self.quirks.refuses, self.quirks.thinks
        if self.error is None:
            return Quirks(refuses, True) if not thinks and self._ended_in_thought else None
        status = getattr(self.error, "status_code", None)
        if status in (400, 422) or (status is None and isinstance(self.error, ValueError)):
            for name, pattern in _OPTIONAL.items():
                if name not in refuses and re.search(pattern, str(self.error)):
                    return Quirks(refuses | {name}, thinks)
        return None

    def _note(self, details: Mapping[str, Any]) -> None:
        self.input_tokens += details.get("input_tokens", 0)
        self.output_tokens += details.get("output_tokens", 0)
        reasoning = details.get("output_token_details", {}).get("reasoning")
        self._thought_unseen |= bool(reasoning or details.get("reasoning_content"))
        endings = {str(details.get(key)).lower() for key in _ENDINGS}
        self._hit_cap |= bool(endings & {"length", "max_tokens", "incomplete"})

    @property
    def _may_be_musing(self) -> bool:
        return bool(_MUSING.match(self.raw)) and "</think>" not in self.raw

    @property
    def _ended_in_thought(self) -> bool:
        thought = self._thought_unseen or "<think" in self.raw or "</think" in self.raw
        if self._may_be_musing and len(self.raw) > 3 * self.cap:
            return True
        if self._hit_cap or self.output_tokens == self.cap:
            # Fewer characters than tokens mean that most of the tokens were never shown.
            return thought or len(self.raw) < self.cap
        return thought and not self.text


def _left_out(llm: BaseLanguageModel[Any]) -> object:
    from langchain_openai.llms.base import BaseOpenAI
    from openai import omit

    # The completions client would send None as null, which a strict server refuses too.
    return omit if isinstance(llm, BaseOpenAI) else None

"""Calling a model so that it stops when it should, whatever its provider ignores or rejects."""

import threading
from collections.abc import AsyncGenerator, Generator
from contextlib import aclosing, closing
from dataclasses import dataclass, field
from typing import Any, cast

from langchain_core.language_models import BaseLanguageModel, BaseLLM, LanguageModelLike
from langchain_core.messages import BaseMessage
from langchain_core.runnables import RunnableConfig, run_in_executor

from langchain_pokemqa.errors import ProviderError
from langchain_pokemqa.models.loading import load_model
from langchain_pokemqa.models.prompts import Prompt, Reply
from langchain_pokemqa.text import one_line

_CHARACTERS_PER_TOKEN = 4
_THINKING_TOKENS = 4_096
_CAP_FIELDS = ("max_tokens", "max_output_tokens", "num_predict")
_OPTIONAL_PARAMETERS = {
    "stop": ("stop",),
    "temperature": ("temperature",),
    "cap": ("max_tokens", "max_completion_tokens"),
}
# A local pipeline's tokenizer is not thread-safe, and its model already uses every core.
_PIPELINE_LOCK = threading.Lock()


@dataclass
class _Output:
    """A reply as it arrives."""

    prompt: Prompt
    raw: str = ""
    usage: dict[str, int] = field(default_factory=dict)
    truncated: bool = False

    def add(self, chunk: BaseMessage | str) -> bool:
        """Take in a chunk, and say whether the model has run on past what was asked."""
        self.raw += chunk if isinstance(chunk, str) else chunk.text
        if isinstance(chunk, BaseMessage):
            reported = getattr(chunk, "usage_metadata", None) or {}
            for key in ("input_tokens", "output_tokens"):
                self.usage[key] = self.usage.get(key, 0) + reported.get(key, 0)
            endings = ("finish_reason", "stop_reason", "done_reason", "status")
            reasons = {chunk.response_metadata.get(key) for key in endings}
            self.truncated |= bool(reasons & {"length", "max_tokens", "MAX_TOKENS", "incomplete"})
        text = self.prompt.new_text(self.raw)
        return (
            self.prompt.cut(text) != text
            or len(text) > 2 * _CHARACTERS_PER_TOKEN * self.prompt.max_tokens
            or len(self.raw) > 4 * _CHARACTERS_PER_TOKEN * _THINKING_TOKENS
        )

    def reply(self, calls: int) -> Reply:
        return Reply(
            self.prompt.cut(self.prompt.new_text(self.raw)).strip(),
            self.usage.get("input_tokens") or len(self.prompt.as_text()) // _CHARACTERS_PER_TOKEN,
            self.usage.get("output_tokens") or -(-len(self.raw) // _CHARACTERS_PER_TOKEN),
            calls,
        )

    @property
    def ended_in_thought(self) -> bool:
        return not self.prompt.new_text(self.raw) and (self.truncated or "<think" in self.raw)


class Model:
    """Any LangChain chat or completion model; without one, the default, loaded on first use."""

    def __init__(self, llm: LanguageModelLike | None = None) -> None:
        self._llm = llm
        self._rejected: frozenset[str] = frozenset()
        self._thinks = False

    @property
    def llm(self) -> LanguageModelLike:
        if self._llm is None:
            with _PIPELINE_LOCK:
                self._llm = load_model()
        return self._llm

    def complete(self, prompt: Prompt, config: RunnableConfig | None = None) -> Reply:
        calls = 0
        while True:
            calls += 1
            output, sent = _Output(prompt), (self._rejected, self._thinks)
            try:
                if self._pipeline() is not None:
                    self._generate_locally(output, config)
                else:
                    llm, request, options = self._request(prompt)
                    stream = cast("Generator[Any]", llm.stream(request, config, **options))
                    with closing(stream):
                        any(output.add(chunk) for chunk in stream)
            except Exception as error:
                self._learn_from(error, sent[0])
                continue
            if not self._needs_room_to_think(output, sent[1]):
                return output.reply(calls)

    async def acomplete(self, prompt: Prompt, config: RunnableConfig | None = None) -> Reply:
        if self._llm is None or self._pipeline() is not None:
            # Local pipelines have no async path.
            return await run_in_executor(config, self.complete, prompt, config)
        calls = 0
        while True:
            calls += 1
            output, sent = _Output(prompt), (self._rejected, self._thinks)
            try:
                llm, request, options = self._request(prompt)
                stream = cast("AsyncGenerator[Any]", llm.astream(request, config, **options))
                async with aclosing(stream):
                    async for chunk in stream:
                        if output.add(chunk):
                            break
            except Exception as error:
                self._learn_from(error, sent[0])
                continue
            if not self._needs_room_to_think(output, sent[1]):
                return output.reply(calls)

    def _unwrapped(self) -> Any:
        """The model inside any `bind`, `with_retry` or `with_fallbacks`."""
        llm: Any = self.llm
        while (inner := vars(llm).get("bound") or vars(llm).get("runnable")) is not None:
            llm = inner
        return llm

    def _pipeline(self) -> Any:
        llm = self._unwrapped()
        return getattr(getattr(llm, "llm", llm), "pipeline", None)

    def _input(self, prompt: Prompt) -> str | list[BaseMessage]:
        return prompt.as_text() if isinstance(self._unwrapped(), BaseLLM) else prompt.as_messages()

    def _cap(self, prompt: Prompt) -> int:
        return prompt.max_tokens + _THINKING_TOKENS * self._thinks

    def _request(self, prompt: Prompt) -> tuple[Any, Any, dict[str, Any]]:
        llm = self.llm
        if isinstance(llm, BaseLanguageModel):
            llm = llm.model_copy(update=self._settings(llm, prompt))
        use_stop = prompt.stop and "stop" not in self._rejected and not self._thinks
        return llm, self._input(prompt), {"stop": list(prompt.stop[:4])} if use_stop else {}

    def _settings(self, llm: BaseLanguageModel[Any], prompt: Prompt) -> dict[str, Any]:
        fields = type(llm).model_fields
        cap = None if "cap" in self._rejected else self._cap(prompt)
        settings: dict[str, Any] = {name: cap for name in _CAP_FIELDS if name in fields}
        if "temperature" in self._rejected:
            settings["temperature"] = None
        elif "temperature" in fields and (
            "temperature" not in llm.model_fields_set or vars(llm)["temperature"] is None
        ):
            settings["temperature"] = 0
        if cap and getattr(llm, "openai_api_base", None) and "extra_body" in fields:
            # The client sends `max_completion_tokens`, which many compatible servers ignore.
            settings["extra_body"] = {**(vars(llm)["extra_body"] or {}), "max_tokens": cap}
        return settings

    def _generate_locally(self, output: _Output, config: RunnableConfig | None) -> None:
        prompt, tokenizer = output.prompt, self._pipeline().tokenizer
        generation: dict[str, Any] = {"max_new_tokens": self._cap(prompt), "do_sample": False}
        generation["return_full_text"] = False
        if prompt.stop and not self._thinks:
            generation |= {"stop_strings": list(prompt.stop), "tokenizer": tokenizer}
        request = self._input(prompt)
        options = {} if isinstance(request, str) else {"stream": False}
        with _PIPELINE_LOCK:
            output.add(self.llm.invoke(request, config, pipeline_kwargs=generation, **options))
            output.usage = {
                "input_tokens": len(tokenizer.encode(prompt.as_text())),
                "output_tokens": len(tokenizer.encode(output.raw)),
            }

    def _learn_from(self, error: Exception, already_left_out: frozenset[str]) -> None:
        """Leave out from now on a parameter that the server rejects; any other error is final."""
        if isinstance(error, ProviderError):
            raise error
        if getattr(error, "status_code", None) in (400, 422):
            for parameter, spellings in _OPTIONAL_PARAMETERS.items():
                if parameter not in already_left_out and any(s in str(error) for s in spellings):
                    self._rejected |= {parameter}
                    return
        message = one_line(str(error))
        raise ProviderError(f"The model call failed: {type(error).__name__}: {message}") from error

    def _needs_room_to_think(self, output: _Output, had_room: bool) -> bool:
        if had_room or not output.ended_in_thought:
            return False
        self._thinks = True
        return True

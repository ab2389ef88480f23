"""Making any model, however it is wrapped, a Runnable from a Prompt to a Reply."""

import threading
from collections.abc import Iterator
from contextlib import AsyncExitStack, ExitStack, aclosing, closing
from types import SimpleNamespace
from typing import Any

from langchain_core.globals import get_llm_cache
from langchain_core.language_models import BaseLanguageModel, BaseLLM
from langchain_core.messages import convert_to_openai_messages
from langchain_core.runnables import (
    Runnable,
    RunnableConfig,
    RunnableWithFallbacks,
    ensure_config,
    run_in_executor,
)
from langchain_core.runnables.base import RunnableBindingBase

from langchain_pokemqa.models.attempts import Attempt, Quirks
from langchain_pokemqa.models.prompts import Prompt, Reply

# A local pipeline's tokenizer is not thread-safe, and its model already uses every core.
PIPELINE_LOCK = threading.Lock()
# LangGraph keeps the tokens of runs with this tag out of the messages that an app shows its user.
_INTERNAL = "nostream"


def adapted(llm: Any) -> Runnable[Prompt, Reply]:
    """The same `bind`, `with_retry` and `with_fallbacks`, around models that take a Prompt.

    The wrappers must be invoked and only the models streamed: a stream is never retried.
    """
    parts: dict[str, Any]
    if isinstance(llm, RunnableBindingBase):
        parts = {"bound": adapted(llm.bound)}
    elif isinstance(llm, RunnableWithFallbacks):
        parts = {"runnable": adapted(llm.runnable), "fallbacks": [*map(adapted, llm.fallbacks)]}
    else:
        return _Adapter(llm)
    wrapper: Runnable[Prompt, Reply] = llm.model_copy(update=parts)
    return wrapper


class _Adapter(Runnable[Prompt, Reply]):
    """One model. It is streamed where it can be, so that we can hang up on it."""

    def __init__(self, llm: Any) -> None:
        self.name = type(llm).__name__
        self._llm = llm
        self._pipeline: Any = getattr(vars(llm).get("llm", llm), "__dict__", {}).get("pipeline")
        self._quirks = Quirks()

    def invoke(self, input: Prompt, config: RunnableConfig | None = None, **bound: Any) -> Reply:
        attempts: list[Attempt] = []
        for attempt in self._attempts(input, attempts):
            llm, request = self._request(attempt, config, bound)
            try:
                if self._pipeline is not None:
                    self._generate_locally(attempt, request)
                elif self._streams(attempt):
                    _stream(llm, request, attempt)
                elif isinstance(llm, BaseLLM):
                    attempt.add(llm.generate(**_for_generate(**request)).generations[0][0])
                else:
                    attempt.add(llm.invoke(**request))
            except Exception as error:
                attempt.error = error
        return _reply(attempts)

    async def ainvoke(
        self, input: Prompt, config: RunnableConfig | None = None, **bound: Any
    ) -> Reply:
        if self._pipeline is not None:  # Local pipelines have no async path.
            return await run_in_executor(config, self.invoke, input, config, **bound)
        attempts: list[Attempt] = []
        for attempt in self._attempts(input, attempts):
            llm, request = self._request(attempt, config, bound)
            try:
                if self._streams(attempt):
                    await _astream(llm, request, attempt)
                elif isinstance(llm, BaseLLM):
                    attempt.add((await llm.agenerate(**_for_generate(**request))).generations[0][0])
                else:
                    attempt.add(await llm.ainvoke(**request))
            except Exception as error:
                attempt.error = error
        return _reply(attempts)

    def _attempts(self, prompt: Prompt, made: list[Attempt]) -> Iterator[Attempt]:
        """Try for as long as each attempt teaches something; remember only what then worked."""
        quirks: Quirks | None = self._quirks
        while quirks:
            made.append(Attempt(prompt, quirks))
            yield made[-1]
            quirks = made[-1].lesson()
        if made[-1].error:
            raise made[-1].error
        if len(made) > 1:
            self._quirks = made[-1].quirks

    def _streams(self, attempt: Attempt) -> bool:
        if not isinstance(self._llm, BaseLanguageModel) or "stream" in attempt.quirks.refuses:
            return False
        # A stream neither reads a cache nor fills it.
        cache = get_llm_cache() if self._llm.cache is None else self._llm.cache
        is_cached = cache is not None and cache is not False
        return not is_cached and getattr(self._llm, "disable_streaming", False) is not True

    def _request(
        self, attempt: Attempt, config: RunnableConfig | None, bound: dict[str, Any]
    ) -> tuple[Any, dict[str, Any]]:
        llm, prompt, config = self._llm, attempt.prompt, ensure_config(config)
        request = {name: bound[name] for name in bound.keys() - attempt.quirks.refuses}
        request["input"] = prompt.as_text() if isinstance(llm, BaseLLM) else prompt.as_messages()
        request["config"] = config | {"tags": [*config["tags"], _INTERNAL]}
        if isinstance(llm, BaseLanguageModel) and self._pipeline is None:
            request |= {"stop": attempt.stop} if attempt.stop else {}
            if settings := attempt.settings(llm):
                llm = llm.model_copy(update=settings)
                vars(llm).pop("_serialized", None)  # The original's, for traces and cache keys.
        return llm, request

    def _generate_locally(self, attempt: Attempt, request: dict[str, Any]) -> None:
        tokenizer, sent = self._pipeline.tokenizer, request["input"]
        request["pipeline_kwargs"] = {
            "max_new_tokens": attempt.cap,
            "do_sample": False,
            "stop_sequence": attempt.stop or None,
            "return_full_text": False,
            "clean_up_tokenization_spaces": False,
        }
        with PIPELINE_LOCK:
            if not isinstance(sent, str):
                request["stream"] = False
                turns = convert_to_openai_messages(sent)
                sent = tokenizer.apply_chat_template(
                    turns, tokenize=False, add_generation_prompt=True
                )
            attempt.add(self._llm.invoke(**request))
            attempt.input_tokens = len(tokenizer.encode(sent))
            attempt.output_tokens = len(tokenizer.encode(attempt.raw, add_special_tokens=False))


def _leaves_streams_open(llm: object) -> bool:
    """LangChain's `OpenAI` would let the server write on until Python collects garbage."""
    return isinstance(llm, BaseLLM) and "openai_api_base" in vars(llm)


def _stream(llm: Any, request: dict[str, Any], attempt: Attempt) -> None:
    with ExitStack() as stack:
        if _leaves_streams_open(llm):
            client = llm.client.with_streaming_response

            def create(**body: Any) -> Any:
                return stack.enter_context(client.create(**body)).parse()

            llm = llm.model_copy(update={"client": SimpleNamespace(create=create)})
        any(map(attempt.add, stack.enter_context(closing(llm.stream(**request)))))


async def _astream(llm: Any, request: dict[str, Any], attempt: Attempt) -> None:
    async with AsyncExitStack() as stack:
        if _leaves_streams_open(llm):
            client = llm.async_client.with_streaming_response

            async def create(**body: Any) -> Any:
                response = await stack.enter_async_context(client.create(**body))
                return await stack.enter_async_context(await response.parse())

            llm = llm.model_copy(update={"async_client": SimpleNamespace(create=create)})
        async for chunk in await stack.enter_async_context(aclosing(llm.astream(**request))):
            if attempt.add(chunk):
                return


def _for_generate(input: str, config: RunnableConfig, **options: Any) -> dict[str, Any]:
    """A completion model's `invoke` returns bare text; `generate` keeps the token counts."""
    tracing = {key: config.get(key) for key in ("callbacks", "tags", "metadata")}
    return {"prompts": [input], **tracing, **options}


def _reply(attempts: list[Attempt]) -> Reply:
    input_tokens, output_tokens = map(sum, zip(*(each.tokens for each in attempts), strict=True))
    return Reply(attempts[-1].text, input_tokens, output_tokens, len(attempts))

"""Calling a model so that it stops when it should, whatever its provider ignores or rejects."""

from collections.abc import Iterator
from contextlib import contextmanager

from langchain_core.language_models import LanguageModelLike
from langchain_core.runnables import RunnableConfig, run_in_executor

from langchain_pokemqa.errors import PokeMQAError, ProviderError
from langchain_pokemqa.models.adapting import PIPELINE_LOCK, adapted
from langchain_pokemqa.models.loading import load_model
from langchain_pokemqa.models.prompts import Prompt, Reply
from langchain_pokemqa.text import one_line


class Model:
    """Any LangChain chat or completion model; without one, the default, loaded on first use."""

    def __init__(self, llm: LanguageModelLike | None = None) -> None:
        self.given = llm
        self._adapted = None if llm is None else adapted(llm)

    @property
    def llm(self) -> LanguageModelLike:
        if self.given is not None:
            return self.given
        with PIPELINE_LOCK:
            return load_model()

    def complete(self, prompt: Prompt, config: RunnableConfig | None = None) -> Reply:
        self._adapted = self._adapted or adapted(self.llm)
        with _as_provider_error():
            return self._adapted.invoke(prompt, config)

    async def acomplete(self, prompt: Prompt, config: RunnableConfig | None = None) -> Reply:
        if self._adapted is None:
            return await run_in_executor(config, self.complete, prompt, config)
        with _as_provider_error():
            return await self._adapted.ainvoke(prompt, config)


@contextmanager
def _as_provider_error() -> Iterator[None]:
    try:
        yield
    except PokeMQAError:
        raise
    except Exception as error:
        message = one_line(str(error))
        raise ProviderError(f"The model call failed: {type(error).__name__}: {message}") from error

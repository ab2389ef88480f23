"""Logic written once, as generators that yield the calls they need, and run sync or async."""

from abc import abstractmethod
from collections.abc import AsyncIterator, Callable, Generator, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from contextvars import copy_context
from dataclasses import dataclass, field
from functools import reduce
from operator import add
from typing import Any, Protocol, TypeVar, cast

from langchain_core.runnables import (
    AddableDict,
    Runnable,
    RunnableConfig,
    RunnableSerializable,
    get_config_list,
    run_in_executor,
)

from langchain_pokemqa.errors import InputError
from langchain_pokemqa.models import Model, Prompt, Reply

Input = TypeVar("Input")
Result = TypeVar("Result")

MAX_CONCURRENCY = 64
_WORKERS = ThreadPoolExecutor(MAX_CONCURRENCY, "pokemqa")


async def in_worker(work: Callable[..., Result], *args: Any, **kwargs: Any) -> Result:
    """Keep local work off the event loop, on enough threads for the small models to batch."""
    context = copy_context()
    return await run_in_executor(_WORKERS, lambda: context.run(work, *args, **kwargs))


class Step(Protocol):
    def run(self, config: RunnableConfig) -> Any: ...

    async def arun(self, config: RunnableConfig) -> Any: ...


@dataclass
class Emit:
    """Hand a chunk to whoever is streaming."""

    chunk: Any


Steps = Generator[Step | Emit, Any, Result]


@dataclass
class Ask:
    model: Model
    prompt: Prompt

    def run(self, config: RunnableConfig) -> Reply:
        return self.model.complete(self.prompt, config)

    async def arun(self, config: RunnableConfig) -> Reply:
        return await self.model.acomplete(self.prompt, config)


@dataclass
class Call:
    runnable: Runnable[Any, Any]
    input: Any
    options: dict[str, Any] = field(default_factory=dict)

    def run(self, config: RunnableConfig) -> Any:
        return self.runnable.invoke(self.input, config, **self.options)

    async def arun(self, config: RunnableConfig) -> Any:
        return await self.runnable.ainvoke(self.input, config, **self.options)


class Traced(Runnable[Any, Any]):
    """Steps that show in a trace as one named run, with their calls beneath it."""

    def __init__(self, name: str, steps: Steps[Any]) -> None:
        self.name = name
        self._steps = steps

    def invoke(self, input: Any, config: RunnableConfig | None = None, **kwargs: Any) -> Any:
        return self._call_with_config(self._run, input, config)

    async def ainvoke(self, input: Any, config: RunnableConfig | None = None, **kwargs: Any) -> Any:
        return await self._acall_with_config(self._arun, input, config)

    def _run(self, _: Any, run_manager: object, config: RunnableConfig) -> Any:
        return next(run(self._emit_result(), config))

    async def _arun(self, _: Any, run_manager: object, config: RunnableConfig) -> Any:
        return [chunk async for chunk in arun(self._emit_result(), config)][-1]

    def _emit_result(self) -> Steps[None]:
        yield Emit((yield from self._steps))


def _advance(steps: Steps[None], outcome: Any) -> Step | Emit | None:
    with suppress(StopIteration):
        return steps.throw(outcome) if isinstance(outcome, Exception) else steps.send(outcome)
    return None


def run(steps: Steps[None], config: RunnableConfig) -> Iterator[Any]:
    """Make each call, give its result or error back to the generator, and yield what it emits."""
    outcome = None
    while (step := _advance(steps, outcome)) is not None:
        if isinstance(step, Emit):
            outcome = None
            yield step.chunk
            continue
        try:
            outcome = step.run(config)
        except Exception as error:
            outcome = error


async def arun(steps: Steps[None], config: RunnableConfig) -> AsyncIterator[Any]:
    outcome = None
    while (step := await in_worker(_advance, steps, outcome)) is not None:
        if isinstance(step, Emit):
            outcome = None
            yield step.chunk
            continue
        try:
            outcome = await step.arun(config)
        except Exception as error:
            outcome = error


class StepsRunnable(RunnableSerializable[Input, Result]):
    """A Runnable whose every method runs `_steps`, whose chunks add up to its result."""

    @abstractmethod
    def _steps(self, input: Input, config: RunnableConfig) -> Steps[None]: ...

    def _prepare(self, inputs: list[Input]) -> None:
        """Do at once whatever work a batch's inputs can share."""

    def invoke(self, input: Input, config: RunnableConfig | None = None, **kwargs: Any) -> Result:
        def total(input: Input, run_manager: object, config: RunnableConfig) -> Result:
            return cast("Result", _total(run(self._steps(input, config), config)))

        _refuse(kwargs)
        return self._call_with_config(total, input, config)

    async def ainvoke(
        self, input: Input, config: RunnableConfig | None = None, **kwargs: Any
    ) -> Result:
        async def total(input: Input, run_manager: object, config: RunnableConfig) -> Result:
            chunks = [chunk async for chunk in arun(self._steps(input, config), config)]
            return cast("Result", _total(chunks))

        _refuse(kwargs)
        return await self._acall_with_config(total, input, config)

    def stream(
        self, input: Input, config: RunnableConfig | None = None, **kwargs: Any
    ) -> Iterator[Result]:
        def chunks(
            inputs: Iterator[Input], run_manager: object, config: RunnableConfig
        ) -> Iterator[Result]:
            return run(self._steps(next(inputs), config), config)

        _refuse(kwargs)
        return self._transform_stream_with_config(iter([input]), chunks, config)

    async def astream(
        self, input: Input, config: RunnableConfig | None = None, **kwargs: Any
    ) -> AsyncIterator[Result]:
        async def only() -> AsyncIterator[Input]:
            yield input

        def chunks(
            _: AsyncIterator[Input], run_manager: object, config: RunnableConfig
        ) -> AsyncIterator[Result]:
            return arun(self._steps(input, config), config)

        _refuse(kwargs)
        async for chunk in self._atransform_stream_with_config(only(), chunks, config):
            yield chunk

    def batch(
        self,
        inputs: list[Input],
        config: RunnableConfig | list[RunnableConfig] | None = None,
        **kwargs: Any,
    ) -> list[Result]:
        # LangChain's default is a few threads, too few for the small models to batch well.
        configs = get_config_list(config, len(inputs))
        for each in configs:
            each["max_concurrency"] = each.get("max_concurrency") or MAX_CONCURRENCY
        self._prepare(inputs)
        return super().batch(inputs, configs, **kwargs)


def _total(chunks: Iterable[AddableDict]) -> dict[str, Any]:
    *earlier, last = chunks
    return {**last, **reduce(add, earlier, AddableDict())}


def _refuse(arguments: dict[str, Any]) -> None:
    if arguments:
        raise InputError(f"Unknown argument: {', '.join(arguments)}.")

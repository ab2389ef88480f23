"""A model whose replies are kept on disk, so that a long run can stop and resume."""

import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from hashlib import sha256
from pathlib import Path
from typing import Any, TypeVar

import orjson
from langchain_core.language_models import LanguageModelLike
from langchain_core.runnables import RunnableConfig

from langchain_pokemqa.errors import InputError
from langchain_pokemqa.models.calling import Model
from langchain_pokemqa.models.prompts import Prompt, Reply
from langchain_pokemqa.progress import progress

Item = TypeVar("Item")
Result = TypeVar("Result")

_NAMING_FIELDS = (
    "model_name",
    "model",
    "model_id",
    "deployment_name",
    "openai_api_base",
    "base_url",
)


class RecordedModel(Model):
    """Sends each distinct prompt to each model once."""

    def __init__(self, llm: LanguageModelLike | None, path: Path) -> None:
        super().__init__(llm)
        self._path = path
        self._lock = threading.Lock()
        self._replies: dict[str, str] = {}
        path.parent.mkdir(parents=True, exist_ok=True)
        for line in path.read_bytes().splitlines() if path.exists() else ():
            with suppress(orjson.JSONDecodeError):  # A killed run leaves half a line.
                self._replies.update(orjson.loads(line))

    def complete(self, prompt: Prompt, config: RunnableConfig | None = None) -> Reply:
        llm = _unwrapped(self.llm)
        names = [type(llm).__name__, *(str(getattr(llm, name, "")) for name in _NAMING_FIELDS)]
        key = sha256(orjson.dumps([names, prompt.as_text()])).hexdigest()[:32]
        if key in self._replies:
            return Reply(self._replies[key], 0, 0, calls=0)
        reply = super().complete(prompt, config)
        with self._lock, self._path.open("ab") as file:
            self._replies[key] = reply.text
            file.write(b"\n" + orjson.dumps({key: reply.text}))
        return reply


def _unwrapped(llm: Any) -> Any:
    """The model inside any `bind`, `with_retry` or `with_fallbacks`."""
    while (inner := vars(llm).get("bound") or vars(llm).get("runnable")) is not None:
        llm = inner
    return llm


def in_batches(
    work: Callable[[Item], Result], items: Sequence[Item], size: int, description: str
) -> Iterator[Result]:
    """Results in order, with `size` items in progress at a time."""
    if size < 1:
        raise InputError(f"The batch size must be 1 or more, not {size}.")
    with ThreadPoolExecutor(size) as pool:
        batches = (pool.map(work, items[at : at + size]) for at in range(0, len(items), size))
        yield from progress((one for batch in batches for one in batch), description, len(items))

"""Sharing one forward pass among the callers that need a model at the same moment."""

import threading
from collections.abc import Callable, Hashable, Sequence
from concurrent.futures import Future
from typing import Generic, TypeVar

from cachetools import LRUCache

Key = TypeVar("Key", bound=Hashable)
Value = TypeVar("Value")
_PAUSE, _MOST_PAUSES = 0.002, 20


class Batched(Generic[Key, Value]):
    """A pure function of many inputs, with its recent results kept.

    While one caller computes, the others' inputs pile up and then run as one batch. A lone caller
    waits for nobody.
    """

    def __init__(self, compute: Callable[[list[Key]], Sequence[Value]], cache_size: int) -> None:
        self._compute = compute
        self._results: LRUCache[Key, Future[Value]] = LRUCache(cache_size)
        self._waiting: list[tuple[Key, Future[Value]]] = []
        self._busy = self._is_shared = False
        self._changed = threading.Condition()

    def __call__(self, keys: Sequence[Key]) -> list[Value]:
        with self._changed:
            futures = [self._future(key) for key in keys]
            self._is_shared |= self._busy and not all(future.done() for future in futures)
            self._changed.wait_for(lambda: not self._busy or all(f.done() for f in futures))
            is_first = not all(future.done() for future in futures)
            self._busy |= is_first
        if is_first:
            self._run(own=len(keys))
        return [future.result() for future in futures]

    def clear(self) -> None:
        with self._changed:
            self._results.clear()

    def _take(self, own: int) -> list[tuple[Key, Future[Value]]]:
        """All that waits, once the last batch's callers, who return one by one, stop arriving."""
        with self._changed:
            for _ in range(_MOST_PAUSES):
                if not self._is_shared:
                    break
                self._is_shared = False
                self._changed.wait(_PAUSE)
            batch, self._waiting = self._waiting, []
            self._is_shared = len(batch) > own
            return batch

    def _future(self, key: Key) -> Future[Value]:
        if key not in self._results:
            self._results[key] = Future()
            self._waiting.append((key, self._results[key]))
        return self._results[key]

    def _run(self, own: int) -> None:
        batch = []
        try:
            batch = self._take(own)
            values = self._compute([key for key, _ in batch])
            for (_, future), value in zip(batch, values, strict=True):
                future.set_result(value)
        except BaseException as error:
            self.clear()
            for _, future in batch:
                future.set_exception(error)
            raise
        finally:
            with self._changed:
                self._busy = False
                self._changed.notify_all()

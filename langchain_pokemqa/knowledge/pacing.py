"""How often a service may be called, and how long a caller may be kept waiting."""

import math
import threading
import time
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass

from langchain_pokemqa.errors import KnowledgeError

DEFAULT_TIMEOUT = 10.0
_CONCURRENT_REQUESTS = 3
_WINDOW = 60.0


@dataclass
class _Allowance:
    seconds: float


_allowance: ContextVar[_Allowance | None] = ContextVar("allowance", default=None)


@contextmanager
def waiting_at_most(seconds: float) -> Iterator[None]:
    """Make the calls inside share one allowance. Loading and running models does not spend it."""
    token = _allowance.set(_Allowance(seconds))
    try:
        yield
    finally:
        _allowance.reset(token)


@contextmanager
def call_deadline() -> Iterator[float]:
    """The monotonic time by which one call must end; what it takes comes off the allowance."""
    allowance = _allowance.get() or _Allowance(DEFAULT_TIMEOUT)
    deadline = time.monotonic() + allowance.seconds
    try:
        yield deadline
    finally:
        allowance.seconds = deadline - time.monotonic()


class Gate:
    """Lets requests through three at a time, within a rate, and not while the service rests.

    The window slides, so that one question's few requests go at once; a token bucket either
    spaces them out or lets twice the limit through in its first minute.
    """

    def __init__(self, per_minute: int | None = None, advice: str = "") -> None:
        self.per_minute = per_minute
        self._advice = advice
        self._starts: deque[float] = deque(maxlen=per_minute or 0)
        self._closure = (-math.inf, "")
        self._lock = threading.Lock()
        self._slots = threading.Semaphore(_CONCURRENT_REQUESTS)

    def close_for(self, seconds: float, cause: str) -> None:
        with self._lock:
            self._closure = max(self._closure, (time.monotonic() + seconds, cause))

    @contextmanager
    def turn(self, service: str, deadline: float) -> Iterator[None]:
        """Wait for a turn, or refuse at once if none can come before the deadline."""
        if not self._slots.acquire(timeout=max(0, deadline - time.monotonic())):
            raise KnowledgeError(f"{service} is still busy with earlier requests.")
        try:
            while wait := self._claim(service, deadline):
                time.sleep(wait)
            yield
        finally:
            self._slots.release()

    def _claim(self, service: str, deadline: float) -> float:
        """Count a request and return 0, or return the seconds to wait before claiming again."""
        with self._lock:
            now = time.monotonic()
            opens, cause = self._closure
            reason = f"{service} asked for a pause ({cause})."
            if len(self._starts) == self.per_minute and self._starts[0] + _WINDOW > opens:
                opens = self._starts[0] + _WINDOW
                reason = f"{service} allows {self.per_minute} requests a minute{self._advice}."
            if opens <= now:
                self._starts.append(now)
                return 0
            if opens >= deadline:
                raise KnowledgeError(f"{reason} Try again in {math.ceil(opens - now)} s.")
            return opens - now

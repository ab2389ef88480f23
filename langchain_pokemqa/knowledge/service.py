"""A JSON service over HTTP, with bounded retries and errors that give no secret away."""

import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from typing import Any

import orjson
import requests
import tenacity
import urllib3

from langchain_pokemqa.errors import InputError, KnowledgeError
from langchain_pokemqa.knowledge.entities import plain
from langchain_pokemqa.knowledge.pacing import Gate, call_deadline

MAX_REPLY_BYTES = 64 * 2**20
_ATTEMPTS = 3
_CONNECT_SECONDS = 3.05
_PAUSE_SECONDS = 5.0
_PASSING_STATUSES = {408, 429, 500, 502, 503, 504}
_PASSING_CODES = ("maxlag", "ratelimited", "readonly", "internal_api_error")


class _PassingError(KnowledgeError):
    """A failure that another attempt may not meet."""


def host_of(url: str) -> str:
    """The only part of an address that is shown: the rest may hold a password or a key."""
    with suppress(ValueError, TypeError):
        parts = urllib3.util.parse_url(url)
        if parts.scheme in ("http", "https") and parts.netloc:
            return parts.netloc
    raise InputError("A service's address must be a URL that starts with http:// or https://.")


class JSONService:
    """Errors come as HTTP statuses or, as MediaWiki sends them, as `{"error": {code, info}}`."""

    def __init__(self, name: str, url: str, headers: Mapping[str, str], gate: Gate) -> None:
        self.name = f"{name} at {host_of(url)}"
        self.gate = gate
        self._url = url
        self._session = requests.Session()
        self._session.headers.update(headers)

    @contextmanager
    def reply(self, method: str, **request: Any) -> Iterator[Any]:
        """The reply's JSON. If the block cannot read it, that is the service's failure."""
        with call_deadline() as deadline:
            reply = tenacity.Retrying(
                retry=tenacity.retry_if_exception_type(_PassingError),
                wait=tenacity.wait_exponential(multiplier=0.25) + tenacity.wait_random(0, 0.1),
                stop=tenacity.stop_after_attempt(_ATTEMPTS)
                | tenacity.stop_before_delay(deadline - time.monotonic()),
                reraise=True,
            )(self._attempt, method, request, deadline)
        try:
            yield reply
        except (AttributeError, LookupError, TypeError, ValueError):
            raise KnowledgeError(f"{self.name} sent a reply of an unexpected shape.") from None

    def _attempt(self, method: str, request: dict[str, Any], deadline: float) -> Any:
        try:
            with self.gate.turn(self.name, deadline):
                response, body = self._download(method, request, deadline)
        except (OSError, UnicodeError, urllib3.exceptions.HTTPError) as error:
            # The libraries' messages quote URLs and headers, and tracebacks end up in traces.
            late = time.monotonic() >= deadline
            cause = "timed out" if late else f"failed ({type(error).__name__})"
            raise _PassingError(f"The request to {self.name} {cause}.") from None
        if response.status_code != 200:
            status = f"HTTP {response.status_code}"
            failure = f"{self.name} answered {status}"
            if response.status_code in _PASSING_STATUSES:
                usual_pause = _PAUSE_SECONDS if response.status_code == 429 else 0
                self.gate.close_for(_retry_after(response, usual_pause), status)
                raise _PassingError(f"{failure}. Try again later.")
            raise KnowledgeError(f"{failure}. Check its address and the headers that it needs.")
        try:
            reply = orjson.loads(body)
        except orjson.JSONDecodeError:
            raise _PassingError(f"{self.name} did not send JSON. Check its address.") from None
        if isinstance(reply, dict) and isinstance(refusal := reply.get("error"), dict):
            code, info = (plain(str(refusal.get(key, ""))) for key in ("code", "info"))
            if code in ("maxlag", "ratelimited"):
                self.gate.close_for(max(_PAUSE_SECONDS, _retry_after(response, 0)), code)
            kind = _PassingError if code.startswith(_PASSING_CODES) else KnowledgeError
            raise kind(f"{self.name} refused the request ({code}): {info}")
        return reply

    def _download(
        self, method: str, request: dict[str, Any], deadline: float
    ) -> tuple[requests.Response, bytearray]:
        left = deadline - time.monotonic()
        if left <= 0:
            raise TimeoutError
        timeout = urllib3.Timeout(connect=min(left, _CONNECT_SECONDS), total=left)
        # Following a redirect would hand the headers to a host that the user never named.
        options = {"timeout": timeout, "stream": True, "allow_redirects": False, **request}
        body = bytearray()
        with self._session.request(method, self._url, **options) as response:
            while chunk := response.raw.read1(2**16, decode_content=True):
                body += chunk
                if len(body) > MAX_REPLY_BYTES:
                    raise KnowledgeError(f"{self.name} sent over {MAX_REPLY_BYTES:,} bytes.")
                if (left := deadline - time.monotonic()) <= 0:
                    raise TimeoutError
                # A socket's timeout starts again with every read.
                if socket := getattr(response.raw.connection, "sock", None):
                    socket.settimeout(left)
        return response, body


def _retry_after(response: requests.Response, default: float) -> float:
    try:
        return urllib3.Retry().parse_retry_after(response.headers.get("Retry-After", ""))
    except urllib3.exceptions.InvalidHeader:
        return default

"""Chroma databases: embedded ones that share nothing with the application's own, and clients."""

import os
import sys
import threading
import weakref
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any, cast
from urllib.parse import urlsplit

from langchain_pokemqa.errors import InputError, PokeMQAError, StoreError

if TYPE_CHECKING:
    from chromadb import Collection
    from chromadb.api import ClientAPI, ServerAPI

SERVER_TIMEOUT_SECONDS = 120

FORK_GATE = threading.RLock()
"""Held while a folder's log is open, so that no child inherits SQLite in mid-write."""
CACHE_LOCK = threading.RLock()
"""Held for a moment around the caches that threads share."""


class Database:
    """The few calls that the store makes on a Chroma client."""

    def __init__(self, api: "ClientAPI | ServerAPI") -> None:
        self._api = api

    def get(self, name: str) -> "Collection | None":
        from chromadb.errors import NotFoundError

        with suppress(NotFoundError):
            return self._collection(self._api.get_collection(name))
        return None

    def create(self, name: str, hnsw: dict[str, Any], metadata: dict[str, Any]) -> "Collection":
        configuration = cast("Any", {"hnsw": hnsw})
        return self._collection(
            self._api.get_or_create_collection(
                name, configuration=configuration, metadata=metadata, **self._options()
            )
        )

    def drop(self, prefix: str) -> None:
        """Delete the collections whose names start with `prefix`."""
        from chromadb.errors import NotFoundError

        for collection in self._api.list_collections():
            if collection.name.startswith(prefix):
                with suppress(NotFoundError):
                    self._api.delete_collection(collection.name)

    def _options(self) -> dict[str, Any]:
        return {"embedding_function": None}

    def _collection(self, found: Any) -> "Collection":
        return cast("Collection", found)


class Embedded(Database):
    """Chroma in this process, in a folder or in memory.

    Chroma's own clients share one engine for each path, which keeps stale vectors and refuses the
    application's settings, so this starts an engine of its own.
    """

    is_stalled = False
    """In a forked child Chroma's thread pool is gone: it can take one record a call, no more."""

    def __init__(self, folder: Path | None = None) -> None:
        from chromadb.api import ServerAPI
        from chromadb.config import Settings, System

        system = System(
            Settings(
                chroma_api_impl="chromadb.api.rust.RustBindingsAPI",
                is_persistent=folder is not None,
                persist_directory=str(folder or ""),
                anonymized_telemetry=False,
            )
        )
        super().__init__(system.instance(ServerAPI))  # type: ignore[type-abstract]
        system.start()
        self.pid = os.getpid()
        self.close = weakref.finalize(self, _stop, system, self.pid)

    def _options(self) -> dict[str, Any]:
        return {}

    def _collection(self, found: Any) -> "Collection":
        from chromadb import Collection

        return Collection(cast("ServerAPI", self._api), found, embedding_function=None)


def _stop(system: Any, pid: int) -> None:
    if pid == os.getpid():
        system.stop()
    else:  # Freeing an inherited engine would wait for threads that the child does not have.
        import ctypes

        ctypes.pythonapi.Py_IncRef(ctypes.py_object(system))


def _note_fork() -> None:
    Embedded.is_stalled = "chromadb_rust_bindings" in sys.modules


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_note_fork)
    for _lock in (CACHE_LOCK, FORK_GATE):
        os.register_at_fork(
            before=_lock.acquire, after_in_parent=_lock.release, after_in_child=_lock.release
        )


def checked_url(url: str) -> str:
    """The URL with its port, which Chroma would otherwise take to be 8000."""
    with suppress(ValueError, KeyError):
        parts = urlsplit(url.strip())
        usual_port = {"http": 80, "https": 443}[parts.scheme]
        if parts.hostname and "@" not in parts.netloc and not parts.query:
            port = "" if parts.port else f":{usual_port}"
            return f"{parts.scheme}://{parts.netloc}{port}{parts.path}".rstrip("/")
    raise InputError("Give a server as http(s)://HOST:PORT, and any credentials as headers.")


def connect(url: str, headers: dict[str, str]) -> "ClientAPI":
    from chromadb import HttpClient
    from chromadb.config import Settings

    with explained(f"the edit store at {url}"):
        settings = Settings(anonymized_telemetry=False)
        return _impatient(HttpClient(url, headers=headers, settings=settings))


def reconnect(client: "ClientAPI") -> "ClientAPI":
    from chromadb import Client

    if not client.get_settings().chroma_server_host:
        raise StoreError("An embedded Chroma client cannot be used after a fork; give a folder.")
    return _impatient(Client(client.get_settings(), client.tenant, client.database))


def _impatient(client: "ClientAPI") -> "ClientAPI":
    """Chroma has no setting for a timeout, and would wait for ever on a server that hangs."""
    cast("Any", client)._server._session.timeout = SERVER_TIMEOUT_SECONDS
    return client


@contextmanager
def explained(place: str) -> Iterator[None]:
    """Turn a failure into a StoreError. Chroma raises bare Exception and ValueError too."""
    try:
        yield
    except PokeMQAError:
        raise
    except Exception as error:
        cause = " ".join(str(error).split())[:300].rstrip(".") or type(error).__name__
        raise StoreError(f"Cannot use {place}: {cause}.{_advice(cause.lower())}") from error


def _advice(cause: str) -> str:
    for signs, advice in (
        (
            ("disk is full", "no space", "quota", "disk i/o", "too large", "apply logs"),
            "Free some disk space.",
        ),
        (("readonly", "read-only", "permission denied"), "Allow writing, or open it read-only."),
        (("unauthori", "forbidden", "401", "403"), "Check the authentication headers."),
        (("connect", "timed out"), "Check the address, and that the server is running."),
    ):
        if any(sign in cause for sign in signs):
            return f" {advice}"
    return ""

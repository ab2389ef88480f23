"""Change a fact, and every answer that depends on it changes too."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from langchain_pokemqa.errors import (
    InputError,
    KnowledgeError,
    PokeMQAError,
    ProviderError,
    StoreError,
)

if TYPE_CHECKING:
    from langchain_pokemqa.chain import PokeMQA
    from langchain_pokemqa.edits import Edit, EditStore
    from langchain_pokemqa.knowledge import WikidataKnowledgeTool
    from langchain_pokemqa.middleware import PokeMQAMiddleware
    from langchain_pokemqa.scope import ScopeDetector

# Imported on first use, so that a command that lists edits does not wait for LangGraph.
_MODULES = {
    "Edit": "edits",
    "EditStore": "edits",
    "PokeMQA": "chain",
    "PokeMQAMiddleware": "middleware",
    "ScopeDetector": "scope",
    "WikidataKnowledgeTool": "knowledge",
}

__all__ = [
    "Edit",
    "EditStore",
    "InputError",
    "KnowledgeError",
    "PokeMQA",
    "PokeMQAError",
    "PokeMQAMiddleware",
    "ProviderError",
    "ScopeDetector",
    "StoreError",
    "WikidataKnowledgeTool",
]


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_MODULES[name]}"), name)


def __dir__() -> list[str]:
    return __all__

import subprocess
import sys

import pytest

import langchain_pokemqa


def test_the_public_names():
    assert langchain_pokemqa.__all__ == [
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
    for name in dir(langchain_pokemqa):
        assert getattr(langchain_pokemqa, name).__name__ == name
    with pytest.raises(AttributeError, match="PokeMQAChain"):
        langchain_pokemqa.PokeMQAChain  # noqa: B018


def test_setting_up_loads_no_model_library():
    code = (
        "import sys; from langchain_pokemqa import *; store = EditStore();"
        "PokeMQAMiddleware(PokeMQA(store=store));"
        "print({'torch', 'transformers'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "set()\n"

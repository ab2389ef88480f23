"""Loading the model that a command's options name."""

from typing import TYPE_CHECKING

from langchain_pokemqa.errors import InputError

if TYPE_CHECKING:
    from langchain_core.language_models import LanguageModelLike


def named_model(model: str | None, base_url: str | None) -> "LanguageModelLike | None":
    """None stands for the default, which is loaded only if it turns out to be needed."""
    from langchain_pokemqa.models import load_model

    if base_url and not model:
        raise InputError("--base-url needs --model, such as openai:NAME.")
    return load_model(model, base_url) if model else None

"""Models by name."""

import os
from functools import cache
from typing import Any

from langchain_core.language_models import BaseChatModel, BaseLanguageModel

from langchain_pokemqa.errors import InputError, ProviderError
from langchain_pokemqa.progress import no_loading_bar
from langchain_pokemqa.text import one_line

# It recalls more as a completion model than through its chat template.
DEFAULT_MODEL = "huggingface-completion:HuggingFaceTB/SmolLM2-1.7B-Instruct"


def load_model(
    name: str = DEFAULT_MODEL, base_url: str | None = None, **options: Any
) -> BaseLanguageModel[Any]:
    """Load LangChain's `provider:name`, or `openai-completion:` or `huggingface-completion:`."""
    provider, _, model = name.partition(":")
    if base_url and provider.startswith("huggingface"):
        raise InputError(f"{name} runs locally; with a base URL, name a model such as openai:NAME.")
    if base_url:
        options["base_url"] = base_url
        if provider.startswith("openai") and "OPENAI_API_KEY" not in os.environ:
            options.setdefault("api_key", "unused")
    try:
        if provider in ("huggingface", "huggingface-completion"):
            return _load_local(model, chat=provider == "huggingface")
        if provider == "openai-completion":
            from langchain_openai import OpenAI

            from langchain_pokemqa.models.completions import CountingOpenAI

            kind = CountingOpenAI if options.pop("disable_streaming", False) else OpenAI
            return kind(model=model, **options)
        from langchain.chat_models import init_chat_model

        chat_model: BaseChatModel = init_chat_model(name, **options)
    except Exception as error:
        raise ProviderError(f"Cannot load the model {name}: {one_line(str(error))}") from error
    return chat_model


@cache
def _load_local(model: str, *, chat: bool) -> BaseLanguageModel[Any]:
    import torch
    from langchain_huggingface import ChatHuggingFace, HuggingFacePipeline
    from transformers import pipeline

    from langchain_pokemqa.models.prefixes import reuse_prefixes

    device = 0 if torch.cuda.is_available() else -1
    with no_loading_bar():
        generator = pipeline("text-generation", model, device=device)
    reuse_prefixes(generator.model)
    llm = HuggingFacePipeline(pipeline=generator, model_id=model)
    if not chat or generator.tokenizer is None or not generator.tokenizer.chat_template:
        return llm
    return ChatHuggingFace(llm=llm, tokenizer=generator.tokenizer, model_id=model)

"""One way to call any LangChain model, with every provider's quirks kept here."""

from langchain_pokemqa.models.answers import short_answer
from langchain_pokemqa.models.calling import Model
from langchain_pokemqa.models.loading import DEFAULT_MODEL, load_model
from langchain_pokemqa.models.prompts import Prompt, Reply

__all__ = ["DEFAULT_MODEL", "Model", "Prompt", "Reply", "load_model", "short_answer"]

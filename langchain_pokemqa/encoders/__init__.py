"""The small neural models. Importing this package does not load torch."""

from langchain_pokemqa.encoders.sentences import DEFAULT_ENCODER, SentenceEncoder

__all__ = ["DEFAULT_ENCODER", "SentenceEncoder"]

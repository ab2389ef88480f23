"""Which words of a question name its key entity."""

from langchain_pokemqa.knowledge.spans import marked_names, phrases
from langchain_pokemqa.text import name_key


def candidate_mentions(question: str) -> list[str]:
    """Stretches of the question that may name its key entity, the likeliest first."""
    mentions: dict[str, str] = {}
    for start, end in marked_names(question) or phrases(question):
        mentions.setdefault(name_key(question[start:end]), question[start:end])
    return list(mentions.values())

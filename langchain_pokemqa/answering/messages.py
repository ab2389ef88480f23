"""Finding the questions in a chat message, with no language model."""

import re
import textwrap
from typing import NamedTuple

from langchain_pokemqa.text import MAX_QUESTION_LENGTH

MAX_MESSAGE_LENGTH = 100_000
# A full stop after a short capitalised word is more often "St. Louis" than the end of a sentence.
_SENTENCE_END = re.compile(r"\n|(?<=[?!;])\s|(?<=\.)(?<!\b[A-Z]\.)(?<!\b[A-Z][a-z]\.)\s")
_ASKING = r"(?:(?:in|to|for|at|on|from|of) )?(?:who|whom|whose|what|which|where|when)\b"
_NEXT_QUESTION = re.compile(rf",? (?:and|also|and also) (?={_ASKING})", re.IGNORECASE)
_QUESTION = re.compile(
    rf"(?:^\W*(?:\d+\W+|(?:and|so|but|then) )?|[,:] |\b(?:me|us|know|out|check|wonder\w*) )"
    rf"((?:{_ASKING}(?! about\b)|how (?:many|much|long|old)\b).+)",
    re.IGNORECASE,
)
_DESCRIPTION = re.compile(
    r"(?:\b[Tt]he (?:\w+ ){1,3}(?:of|for|that|which|where|who)\b"
    r"|(?:(?<= )[A-Z]\w* ){0,3}\b(?!(?i:let|it|that|t?here|s?he)\b)\w+['’]s )"
    r".*?(?=[,:;]| (?:an?|and|about|asking|saying|please|to (?:ask|say|tell))\b|[ .?!]*$)"
)


class Sentence(NamedTuple):
    text: str
    question: str | None
    """The question in it, or one that asks for what it describes: "the manager of billing"."""
    is_plain: bool
    """Whether it asks for nothing else."""


def sentences(message: str) -> list[Sentence]:
    """Of a message over the limit, only the beginning and the end are read."""
    if len(message) > MAX_MESSAGE_LENGTH:
        half = MAX_MESSAGE_LENGTH // 2
        message = f"{message[:half]}\n{message[-half:]}"
    parts = _SENTENCE_END.split(message.encode(errors="replace").decode())
    return [
        _read(text)
        for part in parts
        for clause in _NEXT_QUESTION.split(" ".join(part.split()))
        for text in textwrap.wrap(clause, MAX_QUESTION_LENGTH // 2, break_on_hyphens=False)
    ]


def _read(text: str) -> Sentence:
    if asked := _QUESTION.search(text):
        question = asked[1][0].upper() + asked[1][1:].rstrip(" .?!;") + "?"
        return Sentence(text, question, is_plain=asked.start(1) < 30)
    described = _DESCRIPTION.search(text)
    return Sentence(text, f"What is {described[0]}?" if described else None, is_plain=False)

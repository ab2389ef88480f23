"""How text is split into words, and when two names are the same."""

import unicodedata
from typing import NamedTuple

import regex

from langchain_pokemqa.errors import InputError

MAX_QUESTION_LENGTH = 2_000

# Signs and symbols stay, so that "C++" and "C#", or blood groups "A+" and "A-", remain two names.
_WORD = regex.compile(r"[^\W_]+(?:[+#]+(?!\w)|-(?![\w-]))?|[\p{So}\p{Sc}]")
_ACCENT = regex.compile(r"[\u0300-\u036f]")
_UNDECOMPOSED = str.maketrans({"ø": "o", "ł": "l", "đ": "d", "ı": "i", "æ": "ae", "œ": "oe"})

FUNCTION_WORDS = frozenset(
    regex.findall(
        r"\w+",
        """a about an and any are as at be been but by can could did do does for from had has have
        he her hers him his how i if in into is it its me my no not of on or our s she should so
        than that the their them then there these they this those to us was we were what when where
        which who whom whose why will with would you your""",
    )
)


class Word(NamedTuple):
    """A word without its case and accents, and its place in the original text."""

    key: str
    start: int
    end: int


def fold(text: str) -> str:
    """Drop case and accents."""
    if text.isascii():
        return text.lower()
    return _ACCENT.sub("", unicodedata.normalize("NFKD", text).casefold()).translate(_UNDECOMPOSED)


def words(text: str) -> list[Word]:
    return [Word(fold(match[0]), *match.span()) for match in _WORD.finditer(text)]


def word_keys(text: str) -> list[str]:
    return [fold(word) for word in _WORD.findall(text)]


def name_key(name: str) -> str:
    """Names with one key are one name: case, accents, punctuation and a leading "the" aside."""
    keys = word_keys(name)
    if len(keys) > 1 and keys[0] == "the":
        del keys[0]
    return " ".join(keys) or name.strip()


def one_line(text: str) -> str:
    """Collapse white space, so that the text cannot start a line of its own in a prompt."""
    return " ".join(text.split())


def checked_question(question: object) -> str:
    """Return the question on one line, or say what is wrong with it."""
    if not isinstance(question, str):
        raise InputError(f"A question must be text, not {type(question).__name__}.")
    if len(question) > MAX_QUESTION_LENGTH:
        raise InputError(
            f"The question has {len(question):,} characters; the limit is {MAX_QUESTION_LENGTH:,}."
        )
    if not question.strip():
        raise InputError("The question is empty.")
    return one_line(question.encode(errors="replace").decode())

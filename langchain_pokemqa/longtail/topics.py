"""Whether a passage bears on a question, and which of its sentences do."""

from collections.abc import Sequence
from enum import IntEnum

import regex

from langchain_pokemqa.text import FUNCTION_WORDS, fold, name_key, one_line, word_keys, words
from langchain_pokemqa.training.questions import stems

_SENTENCE_END = regex.compile(r"(?<=[^\s.\p{Lu}]{3}[.!?][\"”]?|\d\.|\)\.)\s+(?=[\p{Lu}\"“])|\n+")
_QUALIFIER = regex.compile(r"\s*\(.*|,.*")
_OPENERS = FUNCTION_WORDS | {"name", "tell", "give", "list", "please"}
_BREAKS = frozenset({"s", "is", "was", "are", "did", "has", "had", "do", "or", "by"})
_MIDDLE_NAMES = 3
_OPENING_CHARACTERS = 100
_MIN_SHARED_WORDS = 0.66


class Bearing(IntEnum):
    NONE = 0
    MENTIONS = 1
    """One sentence has both the name that is asked about and a word of what is asked."""
    ABOUT = 2
    """The title or the opening words are the name that is asked about."""


def sentences(text: str) -> list[str]:
    return [one_line(part) for part in _SENTENCE_END.split(text) if part.strip()]


def bare_title(title: str) -> str:
    """ "Paris" for "Paris (actor)" and for "Paris, Texas"."""
    return _QUALIFIER.sub("", title) or title


class Topic:
    """A question's names and its other words. `aliases` are known names of its subject."""

    def __init__(self, question: str, aliases: Sequence[str] = ()) -> None:
        self._question = f" {' '.join(word_keys(question))} "
        self._names = _capitalised_runs(question)
        self._aliases = {name_key(alias) for alias in aliases}
        named = {key for name in self._names for key in name}
        self._asked = stems([key for key in word_keys(question) if key not in named])
        self._needed = 1 if self._names else max(1, _MIN_SHARED_WORDS * len(self._asked))

    def is_named_in(self, title: str, text: str) -> bool:
        """Whether a passage has every name of the question, or the subject's name as its title."""
        if self._is_subject(title, text[:_OPENING_CHARACTERS]):
            return True
        folded = fold(f"{title} {text}")
        if not self._names:
            return sum(stem in folded for stem in self._asked) >= self._needed
        # Splitting into words is slow, and a plain search rules out most passages.
        return all(name[0] in folded and _holds(word_keys(folded), name) for name in self._names)

    def bearing(self, title: str, text: str) -> Bearing:
        """How a passage that names the subject bears on the question."""
        if self._is_subject(title, text[:_OPENING_CHARACTERS]):
            return Bearing.ABOUT
        for keys in map(word_keys, sentences(text)):
            is_named = not self._names or any(_holds(keys, name) for name in self._names)
            if is_named and len(self._asked & stems(keys)) >= self._needed:
                return Bearing.MENTIONS
        return Bearing.NONE

    def excerpt(self, title: str, text: str, max_words: int) -> str:
        """The first sentence, then those that share most with the question, in their own order."""
        parts = sentences(text)

        def worth(at: int) -> tuple[bool, int, bool, int]:
            keys = word_keys(parts[at])
            is_named = any(_holds(keys, name) for name in self._names)
            return at == 0, len(self._asked & stems(keys)), is_named, -at

        chosen: list[int] = []
        for at in sorted(range(len(parts)), key=worth, reverse=True):
            # The best sentence after the first always goes in, whatever their length.
            is_needed = not chosen or (len(chosen) == 1 and worth(at)[1] > 0)
            if is_needed or sum(len(parts[i].split()) for i in [*chosen, at]) <= max_words:
                chosen.append(at)
        body = " ".join(" ".join(parts[at].split()[: 2 * max_words]) for at in sorted(chosen))
        is_named = any(_holds(word_keys(body), name) for name in self._names)
        return body if is_named or not title else f"{one_line(title)}: {body}"

    def _is_subject(self, title: str, beginning: str) -> bool:
        titles = {name_key(title), name_key(bare_title(title))} - {""}
        if titles & self._aliases:
            return True
        if not self._names:
            return any(f" {key} " in self._question and key not in FUNCTION_WORDS for key in titles)
        name = max(self._names, key=len)
        if titles & {" ".join(one) for one in self._names if len(one) == len(name)}:
            return True
        opening = word_keys(beginning)
        return len(name) > 1 and name[0] in opening[:2] and _holds(opening, name)


def _capitalised_runs(question: str) -> list[list[str]]:
    """Names, as lists of words; "of" or "van" between two capitalised words stays in the name."""
    runs: list[list[str]] = []
    gap: list[str] = []
    for at, word in enumerate(words(question)):
        first = question[word.start]
        if not (first.isupper() or first.isdigit()) or (at == 0 and word.key in _OPENERS):
            gap.append(word.key)
            continue
        if runs and len(gap) <= 2 and all(len(key) <= 3 and key not in _BREAKS for key in gap):
            runs[-1] += [*gap, word.key]
        elif runs or word.key != "the":
            runs.append([word.key])
        gap = []
    return runs


def _holds(keys: list[str], name: list[str]) -> bool:
    """Whether the name's words come in order, with room for a few middle names."""
    for start, key in enumerate(keys):
        if key == name[0]:
            window = iter(keys[start : start + len(name) + _MIDDLE_NAMES])
            if all(part in window for part in name):
                return True
    return False

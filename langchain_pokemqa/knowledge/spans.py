"""Stretches of a question that look like names, by quotes, capitals and grammar alone."""

from collections.abc import Iterator
from itertools import groupby

import regex

from langchain_pokemqa.text import FUNCTION_WORDS, Word, words

Span = tuple[int, int]

_QUOTED = regex.compile(r"""["“«]([^"“”«»]+?)[,?]?["”»]|(?<!\w)['‘](\w.*?)['’](?!\w)""")
_CAPITALISED = r"(?:(?:\p{Ll}{1,3}['’-])?\p{Ll}*\p{Lu}|\d)(?:[\w+#&!]|[-–.](?=\w)|['’](?!s\b)\w)*"
_BETWEEN = (
    r"(?:(?:(?<=\b\w{1,2}|\.\w)\.|['’]s?|:)?\s+"
    r"(?:(?:of|the|and|for|&|d[aeiou]|del|der|el|la|le|van|von|bin|ibn|y)\s+){0,2})"
)
_NAME = regex.compile(rf"\b{_CAPITALISED}(?:{_BETWEEN}{_CAPITALISED})*")
_TITLE_OF = regex.compile(r"\p{Lu}{2,3}\s+of\s+(?:the\s+)?")
_ASKING = {"what", "which", "how"}
_AUXILIARIES = {"do", "does", "did"}
_VERBLESS_ENDS = {"do", "have", "s"}


def marked_names(question: str) -> list[Span]:
    """What the writer marked as a name: quotations, then capitalised runs, longest first."""
    quoted = [match.span(match.lastindex or 0) for match in _QUOTED.finditer(question)]
    capitalised = sorted(_capitalised_runs(question), key=lambda span: span[0] - span[1])
    return quoted + capitalised


def _capitalised_runs(question: str) -> Iterator[Span]:
    found = words(question)
    # The first word has its capital anyway.
    skipped = found[0].end if found and found[0].key in FUNCTION_WORDS else 0
    for match in _NAME.finditer(question, skipped):
        if match[0] == match[0].lower() or match[0].lower() in FUNCTION_WORDS - {"us"}:
            continue
        if title := _TITLE_OF.match(match[0]):
            yield match.start() + title.end(), match.end()
        else:
            yield match.span()


def phrases(question: str) -> list[Span]:
    """Runs of content words, the likeliest name first: for questions written without capitals."""
    found = words(question)
    scored = []
    for is_content, group in groupby(enumerate(found), lambda item: _is_content(item[1])):
        places = [place for place, _ in group]
        if not is_content:
            continue
        first, last = places[0], places[-1]
        before = found[first - 1].key if first else ""
        after = found[last + 1].key if last + 1 < len(found) else ""
        if before in _AUXILIARIES and after not in _VERBLESS_ENDS and last > first:
            last -= 1  # "did NAME verb"
        elif before == "who" and last > first:
            first += 1  # "who verb NAME"
        score = min(last - first, 1) + (before in _AUXILIARIES) * 2 + (after == "s") * 2
        score -= (before in _ASKING) * 3 + (after == "of") * 2 + (before == "who")
        scored.append((score, (found[first].start, found[last].end)))
    return [span for _, span in sorted(scored, reverse=True)]


def _is_content(word: Word) -> bool:
    return word.key not in FUNCTION_WORDS

"""Whether an answer is right, and how far a measured share can be trusted."""

from collections.abc import Iterable
from math import sqrt

from langchain_pokemqa.text import name_key, word_keys

_Z_95 = 1.959964
_SHORT_CODE = 3


def matches_exactly(answer: str | None, accepted: Iterable[str]) -> bool:
    """Whether the answer is one of the accepted names, case, accents and punctuation aside."""
    key = name_key(answer or "")
    return bool(key) and any(key == name_key(name) for name in accepted)


def contains_answer(text: str | None, accepted: Iterable[str]) -> bool:
    """Whether the text holds one of the accepted names as whole words."""
    if not text:
        return False
    spaced = f" {' '.join(word_keys(text))} "
    for name in accepted:
        key = name_key(name)
        # A code such as "IN" or "US" is also a common word, so inside a text it keeps its case.
        is_code = len(name) <= _SHORT_CODE and name.isalpha() and name.isupper()
        if key and f" {key} " in spaced and (not is_code or name in text or key == spaced.strip()):
            return True
    return False


def wilson_interval(successes: int, total: int) -> tuple[float, float]:
    """The 95% confidence interval of a share, as fractions."""
    if not total:
        return 0.0, 1.0
    spread = _Z_95 * sqrt(successes * (total - successes) / total + _Z_95**2 / 4)
    centre, scale = successes + _Z_95**2 / 2, total + _Z_95**2
    return max(0.0, (centre - spread) / scale), min(1.0, (centre + spread) / scale)

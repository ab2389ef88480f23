"""The granularity of a place: whether an answer is a city, a region or a country."""

import re
from collections.abc import Iterable

_LEVELS = frozenset(
    re.findall(
        r"\w+",
        """continent country state province region prefecture department canton county district
        borough municipality city town village island neighbourhood""",
    )
)
_SAME_LEVEL = {
    "capital": "city",
    "commune": "municipality",
    "comune": "municipality",
    "neighborhood": "neighbourhood",
}
_AFTER_HEAD = re.compile(r"[,;(]|\b(?:of|in|on|at|for|from|by|near|within|located|that|which)\b")


def place_kind(descriptions: Iterable[str | None]) -> str:
    """The level that heads one of the descriptions: "city" for "port city in Chile", else ""."""
    for description in descriptions:
        phrase = _AFTER_HEAD.split((description or "").lower())[0].strip()
        if phrase.endswith("sovereign state"):
            return "country"
        for part in phrase.split(" and "):
            head = part.rpartition(" ")[2]
            if (level := _SAME_LEVEL.get(head, head)) in _LEVELS:
                return level
    return ""


def kind_to_name(relation: str, descriptions: Iterable[str | None]) -> str:
    """The object's level, unless the relation, such as "country", already says it."""
    says_it = relation in _SAME_LEVEL or not _LEVELS.isdisjoint(relation.split())
    return "" if says_it else place_kind(descriptions)

"""A namespace's whole ledger, with the tables that answer lookups in constant time."""

import threading
from bisect import bisect_right, insort
from collections.abc import Iterable
from typing import TypeVar

from langchain_pokemqa.edits.edit import Edit
from langchain_pokemqa.edits.ledger import Entry, Event, Fields, Ledger
from langchain_pokemqa.edits.times import FOREVER, Span
from langchain_pokemqa.text import name_key, word_keys

Item = TypeVar("Item")
_CACHED_EDITS = 20_000


class Census:
    """How many spans cover a moment."""

    def __init__(self) -> None:
        self._rises: list[int] = []
        self._falls: list[int] = []
        self._is_sorted = True

    def replace(self, old: tuple[Span, ...], new: tuple[Span, ...]) -> None:
        for rise, fall in (*new, *((end, start) for start, end in old)):
            self._rises.append(rise)
            self._falls.append(fall)
        self._is_sorted = False

    def at(self, moment: int) -> int:
        if not self._is_sorted:
            self._rises.sort()
            self._falls.sort()
            self._is_sorted = True
        return bisect_right(self._rises, moment) - bisect_right(self._falls, moment)


class Catalog(Ledger):
    """Dictionaries without values serve as ordered sets. Removed edits are in no table."""

    def __init__(self) -> None:
        super().__init__()
        self.lock = threading.RLock()
        """Held to read, so that a reader sees all of a commit or none of it."""
        self.alias_holders: dict[str, dict[Entry, None]] = {}
        self.by_object: dict[str, dict[str, dict[Entry, None]]] = {}
        self.by_relation: dict[str, dict[Entry, None]] = {}
        self.names_by_word: dict[str, dict[str, None]] = {}
        self.sentences_by_word: dict[str, dict[str, None]] = {}
        self.arrivals: dict[str, list[Entry]] = {"triples": [], "sentences": []}
        """Every entry by kind. These only grow, so that a vector index can keep its place."""
        self.census = {kind: Census() for kind in self.arrivals}
        self._edits: dict[Entry, Edit] = {}
        self._turning_points = [0]

    def apply(self, events: Iterable[Event], head: int, token: str, at: int) -> None:
        with self.lock:
            self.head_time = max(at, self.head_time)
            super().apply(events, head, token, at)

    def present(self) -> int:
        """The earliest moment at which all was as it is now.

        It lies before any write that is still on its way, so that a view never sees half of one.
        """
        passed = bisect_right(self._turning_points, self.now())
        return max(self.head_time, self._turning_points[passed - 1])

    def edit(self, entry: Entry) -> Edit:
        if entry not in self._edits:
            if len(self._edits) >= _CACHED_EDITS:
                self._edits.clear()
            self._edits[entry] = entry.edit()
        return self._edits[entry]

    def named(self, key: str) -> list[list[Entry]]:
        """The entries of each subject that has this name or alias."""
        topics = dict.fromkeys([key, *(entry.topic for entry in self.alias_holders.get(key, ()))])
        return [self.topics[topic] for topic in topics if topic in self.topics]

    def _enter(self, entry: Entry) -> None:
        super()._enter(entry)
        self.arrivals[_kind(entry)].append(entry)
        if "statement" in entry.fields:
            _post(self.sentences_by_word, word_keys(entry.fields["statement"]), entry.id)
            return
        _post(self.names_by_word, entry.topic.split(), entry.topic)
        relation = entry.relation
        by_relation = self.by_object.setdefault(name_key(entry.fields["object"]), {})
        for table in (by_relation, self.by_relation):
            table.setdefault(relation, {})[entry] = None
        self._post_aliases(entry)

    def _post_aliases(self, entry: Entry) -> None:
        for key in map(name_key, entry.fields.get("aliases", ())):
            self.alias_holders.setdefault(key, {})[entry] = None
            _post(self.names_by_word, key.split(), key)

    def _amend(self, entry: Entry, fields: Fields) -> None:
        super()._amend(entry, fields)
        self._edits.pop(entry, None)
        self._post_aliases(entry)

    def _reschedule(self, entry: Entry, spans: tuple[Span, ...]) -> None:
        self.census[_kind(entry)].replace(entry.spans, spans)
        for span in spans:
            for moment in span:
                if self.head_time < moment < FOREVER:
                    insort(self._turning_points, moment)
        super()._reschedule(entry, spans)

    def _remove(self, entry: Entry) -> None:
        if entry.removed:
            return
        super()._remove(entry)
        self._edits.pop(entry, None)
        if "statement" in entry.fields:
            _unpost(self.sentences_by_word, word_keys(entry.fields["statement"]), entry.id)
            return
        target = name_key(entry.fields["object"])
        _unpost(self.by_object[target], [entry.relation], entry)
        _unpost(self.by_relation, [entry.relation], entry)
        if not self.by_object[target]:
            del self.by_object[target]
        aliases = [name_key(alias) for alias in entry.fields.get("aliases", ())]
        _unpost(self.alias_holders, aliases, entry)
        for key in (entry.topic, *aliases):
            is_subject = any(not other.removed for other in reversed(self.topics.get(key, ())))
            if not is_subject and key not in self.alias_holders:
                _unpost(self.names_by_word, key.split(), key)


def _kind(entry: Entry) -> str:
    return "sentences" if "statement" in entry.fields else "triples"


def _post(table: dict[str, dict[str, None]], keys: Iterable[str], item: str) -> None:
    for key in keys:
        table.setdefault(key, {})[item] = None


def _unpost(table: dict[str, dict[Item, None]], keys: Iterable[str], item: Item) -> None:
    for key in table.keys() & set(keys):
        table[key].pop(item, None)
        if not table[key]:
            del table[key]

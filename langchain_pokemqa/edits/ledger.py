"""What the log's events add up to: every edit ever made, and when each is in force."""

import re
import sys
import time
import zlib
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import datetime
from typing import Any, Literal, NotRequired, TypedDict

import orjson

from langchain_pokemqa.edits.edit import Edit, relation_key, text_key
from langchain_pokemqa.edits.times import FOREVER, Span, from_micros, parse_time, to_micros
from langchain_pokemqa.text import name_key

Fields = dict[str, Any]
"""An edit as JSON, without its id, its time and whatever is at its default."""

Status = Literal["active", "scheduled", "superseded", "expired", "removed"]
SHARD_DIGITS = 4
ID_PATTERN = re.compile("[0-9a-f]{4}-[0-9a-f]{12}")


class Event(TypedDict):
    """A change to one edit. The writer works out its effects, so that readers apply no rules."""

    id: str
    at: int
    new: NotRequired[Fields]
    amended: NotRequired[Fields]
    spans: NotRequired[tuple[Span, ...]]
    removed: NotRequired[bool]
    purged: NotRequired[bool]


def fields_of(edit: Edit) -> Fields:
    return {
        name: value.isoformat() if isinstance(value, datetime) else value
        for name, value in vars(edit).items()
        if value and name not in ("id", "created_at")
    }


def topic_of(fields: Fields) -> str:
    """The subject's key. A free sentence is a topic of its own, which no name can equal."""
    if "subject" in fields:
        return name_key(fields["subject"])
    return f"\n{text_key(fields['statement'])}"


def shard_of_topic(topic: str) -> str:
    """The digits that start the ids of a topic's edits, and so say where in the log they lie."""
    return f"{zlib.crc32(topic.encode(errors='replace')):08x}"[:SHARD_DIGITS]


def shard_of_id(edit_id: str) -> str:
    return edit_id[:SHARD_DIGITS]


@dataclass(slots=True, eq=False)
class Entry:
    """A stored edit, far smaller and quicker to load than an `Edit`."""

    id: str
    at: int
    topic: str
    fields: Fields
    spans: tuple[Span, ...] = ()
    removed: bool = False

    @property
    def relation(self) -> str:
        return relation_key(self.fields.get("relation", ""))

    @property
    def value(self) -> str:
        return text_key(self.fields.get("object", ""))

    @property
    def multi(self) -> bool:
        return "multi" in self.fields

    @property
    def valid_from(self) -> int | None:
        moment = self.fields.get("valid_from")
        return to_micros(parse_time(moment)) if moment else None

    @property
    def valid_until(self) -> int:
        moment = self.fields.get("valid_until")
        return to_micros(parse_time(moment)) if moment else FOREVER

    def holds(self, moment: int) -> bool:
        for start, end in self.spans:  # noqa: SIM110 (any() is three times slower)
            if start <= moment < end:
                return True
        return False

    def status(self, now: int) -> Status:
        if self.removed:
            return "removed"
        if self.holds(now):
            return "active"
        if self.spans and self.spans[-1][0] > now:
            return "scheduled"
        return "expired" if self.spans and self.spans[-1][1] == self.valid_until else "superseded"

    def edit(self) -> Edit:
        """A copy that shares nothing with the store. It was validated when it was written."""
        fields = {"aliases": [], "metadata": {}} | orjson.loads(orjson.dumps(self.fields))
        for name in fields.keys() & ("valid_from", "valid_until"):
            fields[name] = parse_time(fields[name])
        return _BLANK.model_copy(
            update=fields | {"id": self.id, "created_at": from_micros(self.at)}
        )


_BLANK = Edit.model_construct()


class Ledger:
    """The entries of one namespace, or of some of its shards, oldest first."""

    def __init__(self, shards: frozenset[str] | None = None) -> None:
        self.shards = shards
        self.entries: dict[str, Entry] = {}
        self.topics: dict[str, list[Entry]] = {}
        self.purged: set[str] = set()
        self.last_purge = 0
        self.head = 0
        """The number of the last commit that has been applied."""
        self.head_token = ""
        self.head_time = 0

    def now(self) -> int:
        """Never before the last write, whose machine's clock may be ahead of this one."""
        return max(time.time_ns() // 1000, self.head_time)

    def apply(self, events: Iterable[Event], head: int, token: str, at: int) -> None:
        for event in events:
            if self.shards is None or shard_of_id(event["id"]) in self.shards:
                self._apply(event)
            if "purged" in event:
                self.last_purge = head
        self.head, self.head_token, self.head_time = head, token, max(at, self.head_time)

    def _apply(self, event: Event) -> None:
        if fields := event.get("new"):
            for name in fields.keys() & ("relation", "source"):
                fields[name] = sys.intern(fields[name])
            self._enter(Entry(event["id"], event["at"], topic_of(fields), fields))
        if event.get("purged"):
            self.purged.add(event["id"])
        if (entry := self.entries.get(event["id"])) is None:
            return
        if "amended" in event:
            self._amend(entry, event["amended"])
        if "spans" in event:
            self._reschedule(entry, tuple((start, end) for start, end in event["spans"]))
        if event.get("removed"):
            self._remove(entry)
        if event.get("purged"):
            del self.entries[entry.id]
            self.topics[entry.topic].remove(entry)
            if not self.topics[entry.topic]:
                del self.topics[entry.topic]
            entry.topic, entry.fields = "", {}

    def _enter(self, entry: Entry) -> None:
        self.entries[entry.id] = entry
        self.topics.setdefault(entry.topic, []).append(entry)

    def _amend(self, entry: Entry, fields: Fields) -> None:
        entry.fields = fields

    def _reschedule(self, entry: Entry, spans: tuple[Span, ...]) -> None:
        entry.spans = spans

    def _remove(self, entry: Entry) -> None:
        entry.removed = True

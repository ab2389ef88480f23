"""The rules of writing: what an edit supersedes, and for which stretch of time."""

import secrets
from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Literal, NamedTuple

from langchain_pokemqa.edits.edit import MAX_ALIASES
from langchain_pokemqa.edits.ledger import Entry, Event, Fields, Ledger, shard_of_topic
from langchain_pokemqa.edits.times import ALWAYS, FOREVER, Span, without
from langchain_pokemqa.errors import InputError
from langchain_pokemqa.text import name_key

Action = Literal["add", "replace", "update", "unchanged"]
_CLAIM = ("object", "statement", "valid_from", "valid_until", "multi")


class Outcome(NamedTuple):
    id: str
    action: Action
    replaced: Sequence[Entry] = ()


class _Fact:
    """The entries of one subject and relation, with shortcuts that keep long batches linear."""

    __slots__ = ("_by_value", "_reaching", "_since", "entries")

    def __init__(self) -> None:
        self.entries: list[Entry] = []
        self._by_value: dict[str, list[Entry]] | None = None
        self._reaching: list[Entry] = []
        self._since = ALWAYS

    def append(self, entry: Entry) -> None:
        self.entries.append(entry)
        self._reaching.append(entry)
        if self._by_value is not None:
            self._by_value.setdefault(entry.value, []).append(entry)

    def rivals(self, new: Entry, since: int = ALWAYS) -> list[Entry]:
        """The entries that cannot hold together with `new`, and that reach beyond `since`."""
        if new.multi:
            if self._by_value is None:
                self._by_value = {}
                for entry in self.entries:
                    self._by_value.setdefault(entry.value, []).append(entry)
            return _reaching(self._by_value.get(new.value, []), since)
        self._reaching = _reaching(self._reaching if since >= self._since else self.entries, since)
        self._since = since
        return self._reaching.copy()


class Plan:
    """The events of one commit, worked out on copies so that a failed write changes nothing."""

    def __init__(self, ledger: Ledger) -> None:
        self.ledger = ledger
        self.at = ledger.now() + 1
        self.topics: dict[str, dict[str, _Fact]] = {}
        self._changed: dict[str, Entry] = {}
        self._purged: set[str] = set()

    def events(self) -> list[Event]:
        events = []
        for entry in self._changed.values():
            stored = self.ledger.entries.get(entry.id)
            event = Event(id=entry.id, at=self.at if stored else entry.at)
            if stored is None:
                event["new"] = entry.fields
            elif stored.fields != entry.fields:
                event["amended"] = entry.fields
            if stored is None or stored.spans != entry.spans:
                event["spans"] = entry.spans
            if stored and entry.removed and not stored.removed:
                event["removed"] = True
            if entry.id in self._purged:
                event["purged"] = True
            if event.keys() - {"id", "at"}:
                events.append(event)
        return events

    def add(self, drafts: Sequence[Entry], source: str | None = None) -> list[Outcome]:
        """Add the drafts in order. Those with an id come from an export."""
        facts = [self._fact(draft) for draft in drafts]
        repeats = self._repeats(drafts, facts)
        outcomes = []
        for draft, fact in zip(drafts, facts, strict=True):
            if draft in repeats:
                outcomes.append(self._amend(repeats[draft], draft))
            else:
                outcomes.append(self._add(replace(draft, at=draft.at or self.at), fact, source))
                self.at += 1
        return outcomes

    def remove(self, ids: Iterable[str]) -> list[str]:
        entries = [entry for entry in self._find(ids) if not entry.removed]
        for entry in entries:
            spans, entry.removed = entry.spans, True
            self._reschedule(entry, ())
            if spans and spans[0][0] > self.at:
                self._resume_before(entry, spans[0][0])
        return [entry.id for entry in entries]

    def purge(self, ids: Iterable[str]) -> list[str]:
        """Purge the edits, and the past versions that repeat their text."""
        named = self._find(edit_id for edit_id in ids if edit_id not in self.ledger.purged)
        values: dict[_Fact, set[str]] = {}
        for entry in named:
            values.setdefault(self._fact(entry), set()).add(entry.value)
        copies = [
            entry
            for fact, purged in values.items()
            for entry in fact.entries
            if entry.value in purged and entry.status(self.at) not in ("active", "scheduled")
        ]
        entries = {entry.id: entry for entry in (*named, *copies)}
        self.remove(entries)
        self._changed |= entries
        self._purged |= entries.keys()
        return list(entries)

    def revert(self, edit_id: str) -> list[str]:
        """Bring back a past edit, or what the active edit `edit_id` superseded."""
        [entry] = restored = self._find([edit_id])
        if entry.status(self.at) == "scheduled":
            raise InputError(f"Edit {edit_id} has not begun; remove it to cancel it.")
        if entry.holds(self.at):
            began = next(start for start, end in entry.spans if end > self.at)
            restored = (
                self._ended_at(entry, began)
                or [
                    other
                    for other in self._fact(entry).rivals(entry) or self._fact(entry).entries
                    if other.at < entry.at and not other.holds(self.at) and not other.removed
                ][-1:]
            )
            if not restored:
                raise InputError(f"Edit {edit_id} superseded nothing; remove it instead.")
            self._reschedule(entry, without(entry.spans, self.at, FOREVER))
        drafts = []
        for old in restored:
            stale = ("valid_from", "valid_until") if old.valid_until <= self.at else ("valid_from",)
            fields = {name: value for name, value in old.fields.items() if name not in stale}
            drafts.append(Entry("", 0, old.topic, fields))
        return [outcome.id for outcome in self.add(drafts)]

    def _add(self, new: Entry, fact: _Fact, source: str | None) -> Outcome:
        start, end, losses = _claim(new, fact)
        if twin := _twin(new, (start, end), losses):
            return self._amend(twin, new)
        for rival, spans in losses.items():
            self._reschedule(rival, spans)
        if source and "source" not in new.fields:
            new.fields = new.fields | {"source": source}
        shard = shard_of_topic(new.topic)
        is_kept = new.id.startswith(shard) and new.id not in self.ledger.entries
        if not is_kept:
            new.id = f"{shard}-{secrets.token_hex(6)}"
        self._reschedule(new, ((start, end),))
        fact.append(new)
        return Outcome(new.id, "replace" if losses else "add", tuple(losses))

    def _amend(self, entry: Entry, again: Entry) -> Outcome:
        """The same fact again: it may bring more aliases, another source or other metadata."""
        news: Fields = {
            name: again.fields[name] for name in ("source", "metadata") if name in again.fields
        }
        if (aliases := again.fields.get("aliases")) and aliases != entry.fields.get("aliases"):
            known = {
                name_key(alias)
                for fact in self.topics[entry.topic].values()
                for other in fact.entries
                if not other.removed
                for alias in other.fields.get("aliases", ())
            }
            if fresh := [alias for alias in aliases if name_key(alias) not in known]:
                news["aliases"] = [*entry.fields.get("aliases", ()), *fresh]
                if len(news["aliases"]) > MAX_ALIASES:
                    raise InputError(f"Edit {entry.id} would have over {MAX_ALIASES} aliases.")
        if entry.fields | news == entry.fields:
            return Outcome(entry.id, "unchanged")
        entry.fields = entry.fields | news
        self._changed[entry.id] = entry
        return Outcome(entry.id, "update")

    def _repeats(self, drafts: Sequence[Entry], facts: Sequence[_Fact]) -> dict[Entry, Entry]:
        """Pair drafts with stored entries where a batch replays a fact's latest versions.

        A retry of the batch "A, then B" must not make the history A, B, A, B.
        """
        pairs = list(zip(drafts, facts, strict=True))
        changing = {fact for draft, fact in pairs if draft.id not in self.ledger.entries}
        known = [draft for draft, fact in pairs if fact not in changing]
        stored = {entry.id: entry for entry in self._find(draft.id for draft in known)}
        repeats = {draft: stored[draft.id] for draft in known}
        runs: dict[_Fact, list[list[Entry]]] = {}
        for draft, fact in pairs:
            if fact in changing and len(fact.entries) > 1:
                run = runs.setdefault(fact, [])
                if run and same_claim(run[-1][0].fields, draft.fields):
                    run[-1].append(draft)
                else:
                    run.append([draft])
        for fact, run in runs.items():
            tail = list(zip(run, fact.entries[-len(run) :], strict=False))
            if (
                len(tail) == len(run) > 1
                and all(same_claim(a[0].fields, b.fields) and not b.removed for a, b in tail)
                and self._is_last_word(tail[-1][1], fact)
            ):
                repeats |= {draft: entry for same, entry in tail for draft in same}
        return repeats

    def _is_last_word(self, entry: Entry, fact: _Fact) -> bool:
        again = replace(entry, at=self.at)
        start, end, losses = _claim(again, fact)
        return _twin(again, (start, end), losses) is entry

    def _resume_before(self, cancelled: Entry, start: int) -> None:
        """A change that is cancelled before it begins leaves the values before it in force."""
        for entry in self._ended_at(cancelled, start):
            later = [
                span[0]
                for rival in self._fact(entry).entries
                if rival is not entry and (not rival.multi or rival.value == entry.value)
                for span in rival.spans
                if span[0] >= start
            ]
            end = min([entry.valid_until, *later])
            self._reschedule(entry, tuple((a, end if b == start else b) for a, b in entry.spans))

    def _ended_at(self, successor: Entry, moment: int) -> list[Entry]:
        rivals = self._fact(successor).rivals(successor)
        return [rival for rival in rivals if any(end == moment for _, end in rival.spans)]

    def _reschedule(self, entry: Entry, spans: tuple[Span, ...]) -> None:
        entry.spans = spans
        self._changed[entry.id] = entry

    def _find(self, ids: Iterable[str]) -> list[Entry]:
        stored = []
        for edit_id in dict.fromkeys(ids):
            if edit_id not in self.ledger.entries:
                raise InputError(
                    f"No edit has the id {edit_id!r:.60} in this namespace; the history lists them."
                )
            stored.append(self.ledger.entries[edit_id])
        facts = {self._fact(entry) for entry in stored}
        copies = {entry.id: entry for fact in facts for entry in fact.entries}
        return [copies[entry.id] for entry in stored]

    def _fact(self, entry: Entry) -> _Fact:
        if entry.topic not in self.topics:
            self.topics[entry.topic] = {}
            for stored in self.ledger.topics.get(entry.topic, ()):
                self._fact(stored).append(replace(stored))
        facts = self.topics[entry.topic]
        if entry.relation not in facts:
            facts[entry.relation] = _Fact()
        return facts[entry.relation]


def _claim(new: Entry, fact: _Fact) -> tuple[int, int, dict[Entry, tuple[Span, ...]]]:
    """When the new entry starts and ends, and what is left to each rival that loses time to it."""
    start, until = new.valid_from, new.valid_until
    is_over = until <= new.at
    if start is None and is_over:
        # It follows whatever ended before it, unless it has been said before.
        rivals = fact.rivals(new)
        ends = (end for rival in rivals for _, end in rival.spans if end < until)
        said = (rival.spans[0][0] for rival in rivals if same_claim(rival.fields, new.fields))
        start = next(said, max(ends, default=ALWAYS))
    elif start is None:
        others = fact.rivals(new) if new.multi else fact.entries
        start = new.at if any(e.spans and e.spans[0][0] < new.at for e in others) else ALWAYS
    rivals = fact.rivals(new, start)
    later = {
        rival: begins
        for rival in rivals
        if (begins := rival.valid_from) is not None and begins > start
    }
    next_change = min(
        (begins for rival, begins in later.items() if not rival.multi or rival.value == new.value),
        default=FOREVER,
    )
    losses = {}
    for rival in rivals:
        # An edit that is already over changes only its own period, unless it closes its own fact.
        closes = rival.value == new.value and rival.valid_from == new.valid_from
        reach = min(next_change, until) if is_over and not closes else next_change
        if rival not in later and (spans := without(rival.spans, start, reach)) != rival.spans:
            losses[rival] = spans
    return start, min(next_change, until), losses


def _twin(new: Entry, span: Span, losses: dict[Entry, tuple[Span, ...]]) -> Entry | None:
    """The entry that already says what the new one says, for the same time."""
    if len(losses) != 1:
        return None
    [(rival, left)] = losses.items()
    is_over = new.valid_until <= new.at
    ends = {"valid_until": rival.fields.get("valid_until")} if is_over else {}
    holds = any(start <= span[0] and end == span[1] for start, end in rival.spans)
    is_same = same_claim(new.fields | ends, rival.fields)
    return rival if is_same and holds and left == without(rival.spans, *span) else None


def same_claim(one: Fields, other: Fields) -> bool:
    return all(one.get(name) == other.get(name) for name in _CLAIM)


def _reaching(entries: Iterable[Entry], since: int) -> list[Entry]:
    return [entry for entry in entries if entry.spans and entry.spans[-1][1] > since]

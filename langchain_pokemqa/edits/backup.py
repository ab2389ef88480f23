"""What an export holds, and how an import of one keeps its ids and times."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import pairwise

from langchain_pokemqa.edits.edit import Edit
from langchain_pokemqa.edits.ledger import Entry, Ledger
from langchain_pokemqa.edits.planning import Plan, same_claim
from langchain_pokemqa.edits.times import ALWAYS, FOREVER, from_micros, to_micros, without
from langchain_pokemqa.text import name_key


def exported(ledger: Ledger) -> list[Edit]:
    """The edits that hold now or later, and the dated ones of the past, oldest first."""
    now = ledger.now()
    kept: list[Entry] = []
    for entries in ledger.topics.values():
        of_topic = [_as_exported(entry, now) for entry in entries if _is_exported(entry, now)]
        for relation in {entry.relation for entry in entries if entry.multi}:
            fact = [entry for entry in entries if entry.relation == relation and entry.spans]
            rows = [entry for entry in of_topic if entry.relation == relation]
            if not _replays(rows, fact, now):
                of_topic = [entry for entry in of_topic if entry.relation != relation]
                of_topic += _period_by_period([e for e in fact if _is_exported(e, now)])
        if of_topic:
            _inherit_aliases(of_topic, entries)
        kept += of_topic
    return [entry.edit() for entry in sorted(kept, key=lambda entry: entry.at)]


def _is_exported(entry: Entry, now: int) -> bool:
    if not entry.spans:
        return False
    return "valid_from" in entry.fields or entry.status(now) != "superseded"


def _as_exported(entry: Entry, now: int) -> Entry:
    """A past edit gets its real end, since what ended it may not be in the export."""
    end = entry.spans[-1][1]
    closed = {"valid_until": from_micros(end).isoformat()} if end <= now else {}
    return replace(entry, fields=entry.fields | closed)


def _replays(rows: Sequence[Entry], fact: Sequence[Entry], now: int) -> bool:
    """Whether an import of the rows gives each the periods that it has here."""
    if all(e.multi and len(e.spans) == 1 and e.valid_from is None for e in fact):
        return True
    plan = Plan(Ledger())
    plan.add([replace(row, spans=()) for row in rows])
    replayed = {event["id"]: event["spans"] for event in plan.events()}
    return all(
        without(row.spans, ALWAYS, since) == without(replayed.get(row.id, ()), ALWAYS, since)
        for row in rows
        for since in [now if row.valid_from is None else ALWAYS]
    )


def _period_by_period(entries: Sequence[Entry]) -> list[Entry]:
    """Rows that state their real periods and supersede nothing, in whichever order."""
    rows = []
    for entry in entries:
        for start, end in entry.spans:
            fields = {n: v for n, v in entry.fields.items() if not n.startswith("valid_")}
            for name, moment in (("valid_from", start), ("valid_until", end)):
                if ALWAYS < moment < FOREVER:
                    fields[name] = from_micros(moment).isoformat()
            rivals = (span for other in entries if other is not entry for span in other.spans)
            if not entry.multi and any(start < until and since < end for since, until in rivals):
                fields["multi"] = True
            rows.append(replace(entry, fields=fields))
    return rows


def _inherit_aliases(kept: Sequence[Entry], entries: Sequence[Entry]) -> None:
    """A superseded edit's aliases still name the subject, so its newest edit carries them."""
    aliases = {
        name_key(alias): alias
        for entry in entries
        if not entry.removed
        for alias in entry.fields.get("aliases", ())
    }
    for entry in kept:
        for alias in entry.fields.get("aliases", ()):
            aliases.pop(name_key(alias), None)
    if aliases:
        kept[-1].fields["aliases"] = [*kept[-1].fields.get("aliases", ()), *aliases.values()]


def _is_stored(edit_id: str, draft: Entry, plan: Plan) -> bool:
    entry = plan.ledger.entries.get(edit_id)
    return (
        entry is not None
        and (entry.topic, entry.relation) == (draft.topic, draft.relation)
        and _is_exported(entry, plan.at)
        and same_claim(_as_exported(entry, plan.at).fields, draft.fields)
    )


def restored(drafts: Sequence[Entry], edits: Sequence[Edit], plan: Plan) -> Sequence[Entry]:
    """The drafts with their edits' ids: all for a new store, otherwise those still true here."""
    if plan.ledger.head:
        return [
            replace(draft, id=edit.id) if edit.id and _is_stored(edit.id, draft, plan) else draft
            for draft, edit in zip(drafts, edits, strict=True)
        ]
    times = [to_micros(edit.created_at) for edit in edits if edit.created_at]
    ids = list(dict.fromkeys(edit.id for edit in edits if edit.id))
    is_export = len(ids) == len(times) == len(edits)
    if not is_export or any(a >= b for a, b in pairwise([*times, plan.at])):
        return drafts
    return [
        replace(draft, id=edit_id, at=at)
        for draft, edit_id, at in zip(drafts, ids, times, strict=True)
    ]

"""A namespace's log in a Chroma collection: numbered commits, each a list of events.

Chroma ignores a record whose id is taken. So a writer adds commit n + 1 and reads it back: if it
finds its own token it has won, and otherwise it catches up and tries again. That orders all writers
without a lock. A large commit first stores its events as pages, which mean nothing until the commit
names them, so it too happens entirely or not at all.
"""

import secrets
from bisect import bisect_left
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from operator import itemgetter
from typing import TYPE_CHECKING, Any

import orjson

from langchain_pokemqa.edits.ledger import Event, Ledger, shard_of_id
from langchain_pokemqa.errors import StoreError

if TYPE_CHECKING:
    from chromadb import Collection

FORMAT = 1
Record = Mapping[str, Any]
_RECORDS_A_READ = 256
_IDS_A_READ = 20_000


def check_format(found: object, place: str) -> None:
    if isinstance(found, int) and found > FORMAT:
        raise StoreError(
            f"{place} has format {found}, and this version reads format {FORMAT}; "
            "upgrade with: pip install --upgrade langchain-pokemqa"
        )
    if found != FORMAT:
        raise StoreError(f"{place} records no format that an edit store has; restore a backup.")


class Log:
    def __init__(
        self, collection: "Collection", page_bytes: int, check_room: Callable[[], None]
    ) -> None:
        check_format((collection.metadata or {}).get("format"), "The edit store")
        self._collection = collection
        self._page_bytes = page_bytes
        self._check_room = check_room

    def compare(self, ledger: Ledger) -> tuple[bool, bool]:
        """Whether the ledger came from this log, and whether the log has more: one request."""
        last, following = _commit_id(ledger.head), _commit_id(ledger.head + 1)
        found = self._collection.get([last, following], include=["documents"])
        tokens = dict(zip(found["ids"], found["documents"] or [], strict=True))
        return tokens.get(last, "") == ledger.head_token, following in tokens

    def catch_up(self, ledger: Ledger) -> list[Event]:
        """Apply the commits that the ledger lacks, and return their events."""
        applied: list[Event] = []
        size = 1
        while True:
            size = min(4 * size, _RECORDS_A_READ)
            ids = [_commit_id(ledger.head + 1 + offset) for offset in range(size)]
            commits = self._read(ids)
            for commit_id in ids:
                if (commit := commits.get(commit_id)) is None:
                    return applied
                page_ids = _page_ids(commit)
                pages = self._read(page_ids)
                if len(pages) < len(page_ids):
                    raise StoreError(f"The edit store's {commit_id} is damaged; restore a backup.")
                events = _events([commit, *pages.values()])
                applied += events
                ledger.apply(events, commit["commit"], commit["token"], commit["at"])

    def load_shards(self, ledger: Ledger) -> None:
        """Fill a new ledger of a few shards from just the records that can concern them."""
        numbers = range(1, self._collection.count() + 1)
        head = bisect_left(numbers, True, key=lambda number: not self._has(_commit_id(number)))
        if not head:
            return
        records = self._read([_commit_id(head)])
        last = records[_commit_id(head)]
        for shard in ledger.shards or ():
            records |= self._read(self._covering(shard))
        commits = [record for record in records.values() if 0 < record.get("commit", 0) <= head]
        for commit in sorted(commits, key=itemgetter("commit")):
            pages = [records[page_id] for page_id in _page_ids(commit) if page_id in records]
            ledger.apply(_events([commit, *pages]), head, last["token"], last["at"])

    def stage(self, events: Sequence[Event], at: int, head: int) -> Record:
        """Store all but the last page of the events, and return the commit that would name them."""
        token = secrets.token_hex(8)
        ordered = sorted(events, key=itemgetter("id"))
        *pages, last = _paginate(ordered, self._page_bytes)
        commit = last | _range(ordered) | {"token": token, "pages": len(pages), "at": at}
        try:
            for page_id, page in zip(_page_ids(commit), pages, strict=True):
                self._check_room()
                self._write(page_id, page | {"after": head})
        except BaseException:
            with suppress(Exception):  # What stays is ignored, and swept by the next purge.
                self.discard(commit)
            raise
        return commit

    def commit(self, staged: Record, number: int) -> bool:
        """Try to make the staged commit the log's `number`th."""
        commit_id = _commit_id(number)
        self._write(commit_id, {**staged, "commit": number}, staged["token"])
        found = self._collection.get([commit_id], include=["documents"])["documents"]
        if not found:
            raise StoreError("Chroma accepted a write but does not have it; check its disk space.")
        return bool(found[0] == staged["token"])

    def discard(self, staged: Record) -> None:
        for page_id in self._read(_page_ids(staged)):
            self._collection.delete([page_id])

    def scrub(self, purged: set[str]) -> bool:
        """Rewrite the records that hold text of purged edits; say if any did."""
        is_dirty = False
        for record_id, record in self._read(self._where({"low": {"$gte": 0}})).items():
            events: list[Event] = orjson.loads(record["events"])
            kept = [event for event in events if event["id"] not in purged or event.get("purged")]
            if len(kept) < len(events):
                is_dirty = True
                self._collection.update(
                    [record_id], metadatas=[{"events": orjson.dumps(kept).decode()}]
                )
        return is_dirty

    def sweep(self, purge: int) -> None:
        """Delete the pages that were staged before commit number `purge` and never committed.

        A writer that is still alive will meet the purge, and stage its pages anew.
        """
        commits = self._read(self._where({"pages": {"$gt": 0}})).values()
        named = {page_id for commit in commits for page_id in _page_ids(commit)}
        for page_id in set(self._where({"after": {"$lt": purge}})) - named:
            self._collection.delete([page_id])

    def _covering(self, shard: str) -> list[str]:
        number = int(shard, 16)
        return self._where({"$and": [{"low": {"$lte": number}}, {"high": {"$gte": number}}]})

    def _where(self, where: Any) -> list[str]:
        ids: list[str] = []
        while True:
            found = self._collection.get(None, where, _IDS_A_READ, len(ids), include=[])["ids"]
            ids += found
            if len(found) < _IDS_A_READ:
                return ids

    def _has(self, record_id: str) -> bool:
        return bool(self._collection.get([record_id], include=[])["ids"])

    def _read(self, ids: list[str]) -> dict[str, Record]:
        records: dict[str, Record] = {}
        for start in range(0, len(ids), _RECORDS_A_READ):
            found = self._collection.get(
                ids[start : start + _RECORDS_A_READ], include=["metadatas"]
            )
            records.update(zip(found["ids"], found["metadatas"] or [], strict=True))
        return records

    def _write(self, record_id: str, record: Record, token: str | None = None) -> None:
        # Chroma insists on a vector. One record a call is all that works in a forked process.
        vector: Sequence[float] = [secrets.randbelow(2**24)]
        self._collection.add([record_id], [vector], [record], [token] if token else None)


def _commit_id(number: int) -> str:
    return f"commit-{number}"


def _page_ids(commit: Record) -> list[str]:
    return [f"page-{commit['token']}-{number}" for number in range(commit["pages"])]


def _events(records: Sequence[Record]) -> list[Event]:
    events = [event for record in records for event in orjson.loads(record["events"])]
    return sorted(events, key=itemgetter("at"))


def _range(ordered: Sequence[Event]) -> dict[str, Any]:
    low, high = (int(shard_of_id(event["id"]), 16) for event in (ordered[0], ordered[-1]))
    return {"low": low, "high": high}


def _paginate(ordered: Sequence[Event], page_bytes: int) -> Iterator[dict[str, Any]]:
    first = size = 0
    for index, event in enumerate(ordered):
        length = len(orjson.dumps(event)) + 1
        if size and size + length > page_bytes:
            yield _page(ordered[first:index])
            first, size = index, 0
        size += length
    yield _page(ordered[first:])


def _page(events: Sequence[Event]) -> dict[str, Any]:
    return {"events": orjson.dumps(events).decode(), **_range(events)}

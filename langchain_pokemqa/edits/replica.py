"""One process's copy of one namespace: how it is kept current, and how it commits."""

import os
import random
import threading
import time
import weakref
from collections.abc import Callable, Collection
from typing import TypeVar

from langchain_pokemqa.edits.catalog import Catalog
from langchain_pokemqa.edits.ledger import Event, Ledger
from langchain_pokemqa.edits.log import Log
from langchain_pokemqa.edits.places import Place
from langchain_pokemqa.edits.planning import Plan
from langchain_pokemqa.edits.vectors import VectorIndexes
from langchain_pokemqa.errors import StoreError

Result = TypeVar("Result")

# A command that touches a few subjects reads only their pages; a busy process loads all, once.
_PARTIAL_SHARDS = 16
_PARTIAL_READS = 8
_CONTENTION_SECONDS = 120

_replicas: "weakref.WeakSet[Replica]" = weakref.WeakSet()


class Replica:
    def __init__(self, place: Place, namespace: str) -> None:
        self._place = place
        self._namespace = namespace
        self._catalog = Catalog()
        self._stamp: object = None
        self._partial_reads = 0
        self._turn = threading.Lock()
        self.vectors = VectorIndexes(place, namespace)
        _replicas.add(self)

    def catalog(self) -> Catalog:
        """Everything, with every write that any process has had acknowledged."""
        stamp = self._place.stamp(self._namespace)
        if stamp is None:
            with self._place.log(self._namespace) as log:
                if log and log.compare(catalog := self._catalog) == (True, False):
                    return catalog
                if log is None and not self._catalog.head:
                    return self._catalog
        elif stamp == self._stamp:
            return self._catalog
        with self._turn:
            if stamp is None or self._place.stamp(self._namespace) != self._stamp:
                with self._place.log(self._namespace) as log:
                    self._refresh(log)
                    self._stamp = self._place.stamp(self._namespace) if log else stamp
            return self._catalog

    def read(self, shards: Collection[str] | None, reader: Callable[[Ledger], Result]) -> Result:
        """Run the reader on a current ledger with at least these shards; None means all."""
        if shards is not None and self._prefers_part(shards):
            with self._place.log(self._namespace) as log:
                part = _part(log, shards)
            return reader(part)
        catalog = self.catalog()
        with catalog.lock:
            return reader(catalog)

    def write(self, shards: Collection[str], planner: Callable[[Plan], Result]) -> Result:
        """Commit what the planner decides, planning again if another writer gets in its way."""
        with self._turn, self._place.log(self._namespace, write=True) as log:
            assert log is not None
            ledger = _part(log, shards) if self._prefers_part(shards) else self._refresh(log)
            # The next read applies the commit, by when a large plan's memory is free again.
            return self._commit(log, ledger, planner)

    def purge(self, ids: Collection[str]) -> list[str]:
        """Commit the purge before erasing, so that repeating it finishes one that was cut short."""
        with self._turn, self._place.log(self._namespace, write=True) as log:
            assert log is not None
            ledger = self._refresh(log)
            purged = self._commit(log, ledger, lambda plan: plan.purge(ids))
            log.catch_up(ledger)
            log.sweep(ledger.last_purge)
            # On a server two purges may rewrite one page, each restoring what the other erased.
            while log.scrub(ledger.purged):
                log.catch_up(ledger)
        self._place.erase_traces(self._namespace)
        return purged

    def _commit(self, log: Log, ledger: Ledger, planner: Callable[[Plan], Result]) -> Result:
        deadline = time.monotonic() + _CONTENTION_SECONDS
        while time.monotonic() < deadline:
            plan = Plan(ledger)
            result = planner(plan)
            if not (events := plan.events()):
                return result
            staged = log.stage(events, plan.at, ledger.head)
            while not (has_won := log.commit(staged, ledger.head + 1)):
                if _has_overtaken(log.catch_up(ledger), plan):
                    break
            if has_won:
                return result
            log.discard(staged)
            time.sleep(random.uniform(0, 0.02))
        raise StoreError("Other writers keep changing the same subjects; nothing was written.")

    def _prefers_part(self, shards: Collection[str]) -> bool:
        self._partial_reads += 1
        is_unloaded = self._stamp is None and not self._catalog.head
        is_small = len(shards) <= _PARTIAL_SHARDS and self._partial_reads <= _PARTIAL_READS
        return is_unloaded and is_small

    def _refresh(self, log: Log | None) -> Catalog:
        is_ours, has_more = log.compare(self._catalog) if log else (not self._catalog.head, False)
        catalog = self._catalog if is_ours else Catalog()  # Or the store was replaced.
        if log and (has_more or not is_ours):
            log.catch_up(catalog)
        self._catalog = catalog
        return catalog

    def _after_fork(self) -> None:
        """Another thread may have held any lock, in the middle of a change."""
        if self._turn.locked():
            self._catalog, self._stamp = Catalog(), None
        self._turn, self._catalog.lock = threading.Lock(), threading.RLock()
        self.vectors = VectorIndexes(self._place, self._namespace)


def _has_overtaken(events: list[Event], plan: Plan) -> bool:
    """Whether others' changes touch what was planned. If not, the staged pages are still good."""
    entries = (plan.ledger.entries.get(event["id"]) for event in events)
    is_touched = any(entry.topic in plan.topics for entry in entries if entry)
    return is_touched or any("purged" in event for event in events)


def _part(log: Log | None, shards: Collection[str]) -> Ledger:
    ledger = Ledger(frozenset(shards))
    if log:
        log.load_shards(ledger)
    return ledger


def _after_fork() -> None:
    for replica in _replicas:
        replica._after_fork()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_after_fork)

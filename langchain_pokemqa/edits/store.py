"""The edit store's public face."""

import builtins
import copy
import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple, Self

from cachetools import LRUCache
from langchain_core.embeddings import Embeddings

from langchain_pokemqa.edits.backup import exported, restored
from langchain_pokemqa.edits.chroma import CACHE_LOCK, checked_url, connect
from langchain_pokemqa.edits.edit import Edit, relation_key
from langchain_pokemqa.edits.files import FilePath, read_edits, write_edits
from langchain_pokemqa.edits.folder import Folder
from langchain_pokemqa.edits.ledger import (
    ID_PATTERN,
    Entry,
    Ledger,
    Status,
    fields_of,
    shard_of_id,
    shard_of_topic,
    topic_of,
)
from langchain_pokemqa.edits.places import Memory, Place, Server
from langchain_pokemqa.edits.planning import Action, Outcome, Plan
from langchain_pokemqa.edits.replica import Replica
from langchain_pokemqa.edits.times import Moment, parse_time, to_micros
from langchain_pokemqa.edits.view import EditView
from langchain_pokemqa.encoders import SentenceEncoder
from langchain_pokemqa.errors import InputError, StoreError
from langchain_pokemqa.text import name_key

if TYPE_CHECKING:
    from chromadb.api import ClientAPI

MAX_NAMESPACE_LENGTH = 200
_CACHED_NAMESPACES = 256


class Version(NamedTuple):
    """An edit in the history, and what has become of it."""

    edit: Edit
    status: Status


class Change(NamedTuple):
    """What adding an edit did, or would do. A dry run has no id for a new edit."""

    id: str | None
    action: Action
    edit: Edit
    replaces: Sequence[Edit]


class EditStore:
    """Edits in Chroma: in memory, in the folder or at the URL `path`, or behind `client`.

    Threads and processes may share a store. Each write happens entirely or not at all, and once it
    returns, the next read anywhere sees it. With `create=False`, a missing folder is an error.
    """

    def __init__(
        self,
        path: FilePath | None = None,
        *,
        client: "ClientAPI | None" = None,
        namespace: str = "default",
        read_only: bool = False,
        headers: Mapping[str, str] | None = None,
        create: bool = True,
    ) -> None:
        self._namespace = _checked_namespace(namespace)
        self._shared = _Shared(_place(path, client, dict(headers or {}), read_only, create))

    @property
    def namespace(self) -> str:
        return self._namespace

    @property
    def read_only(self) -> bool:
        return self._shared.place.read_only

    def with_namespace(self, namespace: str) -> Self:
        """Another namespace of the same store. It comes into being with its first write."""
        other = copy.copy(self)
        other._namespace = _checked_namespace(namespace)
        return other

    def add(self, edits: Edit | Iterable[Edit], *, source: str | None = None) -> list[str]:
        """Add edits, and return an id for each. `source` serves for those that name none."""
        return [outcome.id for outcome in self._add(_checked_edits(edits), source)]

    def apply(
        self, edits: Edit | Iterable[Edit], *, source: str | None = None, dry_run: bool = False
    ) -> list[Change]:
        """`add`, with a report of what each edit changed."""
        return self._changes(_checked_edits(edits), source, restore=False, dry_run=dry_run)

    def delete(self, ids: str | Iterable[str]) -> list[str]:
        """Take edits out of force at all times; return the ids of those not removed before.

        They stay in the history, and what they superseded stays superseded.
        """
        checked = _checked_ids(ids)
        return self._write(checked, lambda plan: plan.remove(checked))

    def revert(self, edit_id: str) -> list[str]:
        """Restore a past edit, or what an active edit superseded; return the ids now in force."""
        [checked] = _checked_ids([edit_id])
        return self._write([checked], lambda plan: plan.revert(checked))

    def purge(self, ids: str | Iterable[str]) -> list[str]:
        """Erase edits and their past copies from the history and the disk; return all their ids."""
        checked = _checked_ids(ids)
        return self._writer().purge(checked) if checked else []

    def view(self, as_of: Moment | None = None) -> EditView:
        """The edits in force now, or at `as_of`, for looking up."""
        moment = None if as_of is None else to_micros(parse_time(as_of))
        replica = self._replica
        catalog = replica.catalog()
        with catalog.lock:
            return EditView(
                catalog, catalog.present() if moment is None else moment, replica.vectors
            )

    def versions(self, subject: str | None = None, relation: str | None = None) -> list[Version]:
        """`history`, with each edit's status."""
        return self._select(subject, relation, lambda entry, now: True)

    def history(self, subject: str | None = None, relation: str | None = None) -> list[Edit]:
        """Every edit ever made, or those of a subject or alias, oldest first."""
        return [version.edit for version in self.versions(subject, relation)]

    def import_file(
        self,
        path: FilePath,
        *,
        format: str | None = None,
        source: str | None = None,
        dry_run: bool = False,
    ) -> list[Change]:
        """Add all of a file's edits or none; the default `source` is the file's name."""
        edits = read_edits(path, format)
        if source is None and not any(edit.id for edit in edits):  # An export is left as it is.
            source = Path(path).name.encode(errors="replace").decode()
        return self._changes(edits, source, restore=True, dry_run=dry_run)

    def export(self) -> list[Edit]:
        """What `export_file` writes: the edits in force, the scheduled and the dated past ones."""
        return self._replica.read(None, exported)

    def export_file(self, path: FilePath, *, format: str | None = None) -> int:
        """Write a file for `import_file`, and return the number of edits in it."""
        edits = self.export()
        write_edits(edits, path, format)
        return len(edits)

    def index(self, encoder: Embeddings | None = None) -> None:
        """Build an encoder's vectors now, instead of when a question first needs them."""
        replica = self._replica
        replica.vectors.build(replica.catalog(), encoder or SentenceEncoder())

    def close(self) -> None:
        """Release the store, in all its namespaces. Writes are safe without this."""
        self._shared.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def __len__(self) -> int:
        return len(self.view())

    def __bool__(self) -> bool:
        """Always true, so that `store or EditStore()` keeps an empty store."""
        return True

    def __repr__(self) -> str:
        return f"<EditStore: {self._shared.place.description}, namespace {self._namespace!r}>"

    @property
    def _replica(self) -> Replica:
        return self._shared.replica(self._namespace)

    def _writer(self) -> Replica:
        if self.read_only:
            raise StoreError("This edit store was opened read-only; open it again to write.")
        return self._replica

    def _write(self, ids: Sequence[str], planner: Callable[[Plan], list[str]]) -> list[str]:
        writer = self._writer()
        return writer.write({shard_of_id(edit_id) for edit_id in ids}, planner) if ids else []

    def _add(
        self,
        edits: Sequence[Edit],
        source: str | None,
        *,
        restore: bool = False,
        dry_run: bool = False,
    ) -> list[Outcome]:
        if source is not None:
            source = Edit(statement="-", source=source).source
        drafts = [Entry("", 0, topic_of(fields), fields) for fields in map(fields_of, edits)]

        def planner(plan: Plan) -> list[Outcome]:
            return plan.add(restored(drafts, edits, plan) if restore else drafts, source)

        shards = {shard_of_topic(draft.topic) for draft in drafts}
        if dry_run:
            return self._replica.read(shards, lambda ledger: planner(Plan(ledger)))
        writer = self._writer()
        return writer.write(shards, planner) if drafts else []

    def _changes(
        self, edits: Sequence[Edit], source: str | None, *, restore: bool, dry_run: bool
    ) -> list[Change]:
        outcomes = self._add(edits, source, restore=restore, dry_run=dry_run)
        return [
            Change(
                None if dry_run and action in ("add", "replace") else edit_id,
                action,
                edit,
                [entry.edit() for entry in replaced],
            )
            for edit, (edit_id, action, replaced) in zip(edits, outcomes, strict=True)
        ]

    def _select(
        self, subject: str | None, relation: str | None, keep: Callable[[Entry, int], bool]
    ) -> list[Version]:
        def versions(entries: Iterable[Entry], now: int) -> list[Version]:
            return [
                Version(entry.edit(), entry.status(now))
                for entry in sorted(entries, key=lambda entry: entry.at)
                if keep(entry, now)
                and (relation is None or entry.relation == relation_key(relation))
            ]

        def of_subject(ledger: Ledger) -> list[Version] | None:
            return versions(ledger.topics[key], ledger.now()) if key in ledger.topics else None

        key = name_key(subject or "")
        if subject is not None:
            found = self._replica.read([shard_of_topic(key)], of_subject)
            if found is not None:
                return found
        catalog = self._replica.catalog()
        with catalog.lock:
            groups = [catalog.entries.values()] if subject is None else catalog.named(key)
            return versions((entry for group in groups for entry in group), catalog.now())

    # Last, because this name hides the built-in one in the annotations of the class.
    def list(
        self,
        subject: str | None = None,
        relation: str | None = None,
        *,
        as_of: Moment | None = None,
    ) -> builtins.list[Edit]:
        """The edits in force now, or at `as_of`, oldest first."""
        moment = None if as_of is None else to_micros(parse_time(as_of))
        versions = self._select(
            subject, relation, lambda entry, now: entry.holds(now if moment is None else moment)
        )
        return [version.edit for version in versions]


class _Shared:
    """What the namespaces of one store have in common."""

    def __init__(self, place: Place) -> None:
        self.place = place
        self._replicas: LRUCache[str, Replica] = LRUCache(_CACHED_NAMESPACES)
        self._is_closed = False

    def replica(self, namespace: str) -> Replica:
        with CACHE_LOCK:
            if self._is_closed:
                raise StoreError("This edit store has been closed; open it again.")
            if namespace not in self._replicas:
                self._replicas[namespace] = Replica(self.place, namespace)
            return self._replicas[namespace]

    def close(self) -> None:
        with CACHE_LOCK:
            self._is_closed = True
            self._replicas.clear()
        self.place.close()


def _place(
    path: FilePath | None,
    client: "ClientAPI | None",
    headers: dict[str, str],
    read_only: bool,
    create: bool,
) -> Place:
    if client is not None and (path is not None or headers):
        raise InputError("Give a store either a client, or a path or URL with its headers.")
    if client is not None:
        return Server(client, "the Chroma client's edit store", read_only)
    if isinstance(path, str) and "://" in path:
        url = checked_url(path)
        return Server(connect(url, headers), f"the edit store at {url}", read_only)
    if headers:
        raise InputError("Headers are for a server; give its URL, or leave them out.")
    if path is None:
        return Memory(read_only)
    if not isinstance(path, str | os.PathLike) or not str(path).strip():
        raise InputError(f"A store's path must name a folder or a URL, not {path!r:.60}.")
    return Folder(Path(path), read_only, create)


def _checked_namespace(namespace: object) -> str:
    if (
        not isinstance(namespace, str)
        or not 0 < len(namespace) <= MAX_NAMESPACE_LENGTH
        or not namespace.isprintable()
    ):
        raise InputError(
            f"A namespace is 1 to {MAX_NAMESPACE_LENGTH} printable characters, "
            f"not {namespace!r:.60}."
        )
    return namespace


def _checked_edits(edits: Edit | Iterable[Edit]) -> list[Edit]:
    is_many = isinstance(edits, Iterable) and not isinstance(edits, Edit | str | Mapping)
    items: list[object] = [*edits] if is_many else [edits]
    if strays := [item for item in items if not isinstance(item, Edit)]:
        raise InputError(f"A store takes Edit objects, not {type(strays[0]).__name__}.")
    # Again, because model_copy and a changed list get past validation.
    return [Edit(**vars(item)) for item in items]


def _checked_ids(ids: str | Iterable[str]) -> list[str]:
    items = [*ids] if isinstance(ids, Iterable) and not isinstance(ids, str) else [ids]
    for item in items:
        if not isinstance(item, str) or not ID_PATTERN.fullmatch(item):
            raise InputError(f"No edit has the id {item!r:.60}; ids look like 3f9a-0c1d52e7b864.")
    return items

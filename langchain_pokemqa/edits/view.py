"""The edits in force at one moment, as a question sees them."""

from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from itertools import chain, islice, zip_longest
from operator import attrgetter

from langchain_core.embeddings import Embeddings

from langchain_pokemqa.edits.catalog import Catalog
from langchain_pokemqa.edits.edit import Edit
from langchain_pokemqa.edits.ledger import Entry
from langchain_pokemqa.edits.vectors import VectorIndexes

_SAMPLE = 32


class _Postings(Collection[str]):
    """Membership and iteration are exact; the length also counts edits of other times."""

    def __init__(self, items: dict[str, None], is_in_force: Callable[[str], bool]) -> None:
        self._items = items
        self._is_in_force = is_in_force

    def __len__(self) -> int:
        return len(self._items)

    def __bool__(self) -> bool:
        """Exact for a few items. Many are not worth copying to find out."""
        return len(self._items) > 64 or any(True for _ in self)

    def __contains__(self, item: object) -> bool:
        return isinstance(item, str) and item in self._items and self._is_in_force(item)

    def __iter__(self) -> Iterator[str]:
        return filter(self._is_in_force, reversed(self._items.copy()))


class EditView:
    """Lookups whose cost does not depend on the store's size. Results come newest first."""

    def __init__(self, catalog: Catalog, moment: int, vectors: VectorIndexes) -> None:
        self._catalog = catalog
        self._moment = moment
        self._vectors = vectors

    def about(self, key: str) -> Sequence[Edit]:
        """The triples whose subject, or an alias of it, has this `name_key`."""
        with self._catalog.lock:
            return self._edits(self._in_force(chain.from_iterable(self._catalog.named(key))))

    def pointing_to(self, key: str, limit: int = 200) -> Sequence[Edit]:
        """The newest `limit` triples whose object has this `name_key`, and one of each relation."""
        with self._catalog.lock:
            relations = self._catalog.by_object.get(key, {}).values()
            turns = zip_longest(*(self._in_force(reversed(entries)) for entries in relations))
            first = next(turns, ())
            found = [entry for entry in first if entry]
            rest = filter(None, chain.from_iterable(turns))
            return self._edits([*found, *islice(rest, max(limit - len(found), 0))])

    def beside(self, edit: Edit) -> Sequence[Edit]:
        """One triple of each other relation that the subjects with this edit's relation have."""
        with self._catalog.lock:
            holders = islice(
                reversed(self._catalog.by_relation.get(edit.relation_key, {})), _SAMPLE
            )
            topics = dict.fromkeys([edit.subject_key, *(entry.topic for entry in holders)])
            entries = (e for key in topics for e in self._catalog.topics.get(key, [])[-_SAMPLE:])
            others: dict[str, Entry] = {}
            for entry in self._in_force(entries):
                others.setdefault(entry.relation, entry)
            others.pop(edit.relation_key, None)
            return self._edits(islice(others.values(), _SAMPLE))

    def names_with(self, word: str) -> Collection[str]:
        """The subject and alias keys with this word key. `len` is an upper bound, in O(1)."""
        return _Postings(self._catalog.names_by_word.get(word, {}), self._is_name)

    def sentences_with(self, word: str) -> Collection[str]:
        """The ids of free sentences with this word key. `len` is an upper bound, in O(1)."""
        return _Postings(self._catalog.sentences_by_word.get(word, {}), self._holds)

    def get(self, edit_id: str) -> Edit | None:
        """The edit with this id, if it is in force."""
        with self._catalog.lock:
            is_in_force = self._holds(edit_id)
            return self._catalog.edit(self._catalog.entries[edit_id]) if is_in_force else None

    def nearest(
        self, query: str, encoder: Embeddings, k: int, *, sentences_only: bool = False
    ) -> list[tuple[Edit, float]]:
        """The `k` edits whose sentences lie nearest, each with its squared L2 distance."""
        kinds = ["sentences"] if sentences_only else ["sentences", "triples"]
        wanted = {kind: min(k, self._count(kind)) for kind in kinds}
        hits = self._vectors.search(self._catalog, encoder, query, wanted, self._holds)
        return [(edit, distance) for hit, distance in hits if (edit := self.get(hit))][:k]

    @property
    def has_sentences(self) -> bool:
        return self._count("sentences") > 0

    def __len__(self) -> int:
        return self._count("triples") + self._count("sentences")

    def __iter__(self) -> Iterator[Edit]:
        with self._catalog.lock:
            entries = list(self._in_force(reversed(self._catalog.entries.values())))
        return filter(None, (self.get(entry.id) for entry in entries))

    def _count(self, kind: str) -> int:
        with self._catalog.lock:
            return self._catalog.census[kind].at(self._moment)

    def _holds(self, edit_id: str) -> bool:
        entry = self._catalog.entries.get(edit_id)
        return entry is not None and entry.holds(self._moment)

    def _is_name(self, key: str) -> bool:
        with self._catalog.lock:
            return any(any(self._in_force(reversed(topic))) for topic in self._catalog.named(key))

    def _in_force(self, entries: Iterable[Entry]) -> Iterator[Entry]:
        return (entry for entry in entries if entry.holds(self._moment))

    def _edits(self, entries: Iterable[Entry]) -> list[Edit]:
        return list(map(self._catalog.edit, sorted(entries, key=attrgetter("at"), reverse=True)))

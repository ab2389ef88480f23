"""A client for Wikidata's API, or any Wikibase's."""

import threading
from collections.abc import Iterable, Mapping
from functools import cache
from importlib.metadata import version
from typing import Any
from urllib.parse import quote

import regex
from cachetools import TTLCache

from langchain_pokemqa.errors import InputError
from langchain_pokemqa.knowledge.entities import (
    ENTITY_ID,
    Entity,
    Hit,
    plain,
    read_entity,
    read_hit,
)
from langchain_pokemqa.knowledge.pacing import Gate
from langchain_pokemqa.knowledge.service import JSONService, host_of

WIKIDATA_API = "https://www.wikidata.org/w/api.php"
CACHE_ENTRIES = 4_096
_CACHE_SECONDS = 3_600
_IDS_PER_CALL = 50
_HITS_PER_SEARCH = 10
_UNIDENTIFIED_RATE, _IDENTIFIED_RATE = 10, 200
_WIKIDATA_HOST = regex.compile(r"(.+\.)?wikidata\.org\.?(:\d+)?")
_CONTACT = regex.compile(r"[^\s@]+@[^\s@]+|https?://\S+")
_LANGUAGE = regex.compile(r"[a-z]{2,}(-[a-z0-9]+)*")


@cache
def _wikimedia_gate(per_minute: int) -> Gate:
    """Wikimedia counts by caller, so every client in the process shares the count."""
    advice = f" (contact= raises that to {_IDENTIFIED_RATE})"
    return Gate(per_minute, advice if per_minute == _UNIDENTIFIED_RATE else "")


def _user_agent(contact: str | None) -> str:
    product = f"langchain-pokemqa/{version('langchain-pokemqa')}"
    if contact is None:
        return product
    if not isinstance(contact, str) or not _CONTACT.search(contact):
        raise InputError("contact must hold an email address or an http(s) URL.")
    return f"{product} ({quote(plain(contact), safe=' @:/?&=+#%;,<>')})"


class WikidataClient:
    """Searches and reads entities. One client may serve many threads.

    Args:
        endpoint: The `api.php` address of Wikidata or of another Wikibase.
        contact: An email address or URL for the User-Agent, as Wikimedia asks of every tool.
        language: The language of names, searched and returned.
        headers: Sent with every request, such as a private Wikibase's `Authorization`.
        maxlag: Back off while the servers lag by more seconds than this; None never does.
        requests_per_minute: By default Wikimedia's limit on wikidata.org, and none elsewhere.
    """

    def __init__(
        self,
        endpoint: str = WIKIDATA_API,
        *,
        contact: str | None = None,
        language: str = "en",
        headers: Mapping[str, str] | None = None,
        maxlag: int | None = 5,
        requests_per_minute: int | None = None,
    ) -> None:
        if not _LANGUAGE.fullmatch(language):
            raise InputError(f'language must be a code such as "en" or "pt-br", not {language!r}.')
        rate = requests_per_minute
        if rate is not None and (not isinstance(rate, int) or rate < 1):
            raise InputError(f"requests_per_minute must be a whole number above 0, not {rate!r}.")
        if _WIKIDATA_HOST.fullmatch(host_of(endpoint)):
            gate = _wikimedia_gate(rate or (_IDENTIFIED_RATE if contact else _UNIDENTIFIED_RATE))
        else:
            gate = Gate(rate)
        headers = {"User-Agent": _user_agent(contact), **(headers or {})}
        self._service = JSONService("Wikidata", endpoint, headers, gate)
        self._language = language
        self._languages = list(dict.fromkeys([language, "mul", "en"]))
        self._common = {"format": "json", "maxlag": maxlag}
        self._cache: TTLCache[tuple[str, ...], Any] = TTLCache(CACHE_ENTRIES, _CACHE_SECONDS)
        self._lock = threading.Lock()

    def __repr__(self) -> str:
        return f"<{self._service.name}>"

    def search(self, name: str) -> tuple[Hit, ...]:
        """Items whose label or an alias starts with the name, in Wikidata's order."""
        if not (name := plain(name)):
            return ()
        if not (found := self._recall("search", [name])):
            query = {
                "action": "wbsearchentities",
                "search": name,
                "language": self._language,
                "uselang": self._language,
                "limit": _HITS_PER_SEARCH,
            }
            with self._service.reply("GET", params=self._common | query) as reply:
                found = self._remember("search", {name: tuple(map(read_hit, reply["search"]))})
        hits: tuple[Hit, ...] = found[name]
        return hits

    def entities(self, ids: Iterable[str], *, claims: bool = True) -> dict[str, Entity]:
        """The entities that exist, by the id asked for; a merged one has its target's `id`."""
        # One id that cannot be parsed would fail its whole call.
        wanted = [id_ for id_ in dict.fromkeys(ids) if ENTITY_ID.fullmatch(id_)]
        props = "labels|descriptions|claims" if claims else "labels|descriptions"
        found = self._recall(props, wanted)
        unknown = [id_ for id_ in wanted if id_ not in found]
        for start in range(0, len(unknown), _IDS_PER_CALL):
            batch = unknown[start : start + _IDS_PER_CALL]
            found |= self._remember(props, self._fetch(batch, props))
        return {id_: found[id_] for id_ in wanted if found[id_]}

    def id_of_article(self, title: str) -> str | None:
        """The item that an English Wikipedia article is about."""
        title = plain(title)
        if not title or "|" in title:
            return None
        if not (found := self._recall("article", [title])):
            query = {"sites": "enwiki", "titles": title, "normalize": 1, "props": "info"}
            with self._service.reply("GET", params=self._entity_query(query)) as reply:
                ids = (read_entity(entity, ()).id for entity in _existing(reply).values())
                found = self._remember("article", {title: next(ids, None)})
        entity_id: str | None = found[title]
        return entity_id

    def _fetch(self, ids: list[str], props: str) -> dict[str, Entity | None]:
        query = self._entity_query({"ids": "|".join(ids), "props": props})
        with self._service.reply("GET", params=query) as reply:
            sent = _existing(reply)
            return {
                id_: read_entity(sent[id_], self._languages) if id_ in sent else None for id_ in ids
            }

    def _entity_query(self, query: Mapping[str, Any]) -> dict[str, Any]:
        terms = {"languages": "|".join(self._languages), "languagefallback": 1}
        return {"action": "wbgetentities", **self._common, **terms, **query}

    def _recall(self, kind: str, keys: Iterable[str]) -> dict[str, Any]:
        # Holding the timer still keeps an entry from expiring between the test and the read.
        with self._lock, self._cache.timer:
            return {key: self._cache[kind, key] for key in keys if (kind, key) in self._cache}

    def _remember(self, kind: str, found: dict[str, Any]) -> dict[str, Any]:
        with self._lock:
            self._cache.update({(kind, key): value for key, value in found.items()})
        return found


def _existing(reply: Mapping[str, Any]) -> dict[str, Any]:
    entities = reply["entities"] or {}
    return {key: entity for key, entity in entities.items() if "missing" not in entity}

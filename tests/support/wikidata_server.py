"""A Wikibase API on loopback, faults included.

    with WikidataServer() as wikidata:
        tool = WikidataKnowledgeTool(endpoint=wikidata.url)
        wikidata.add("Q900", "Boca Juniors", "football club", P31=["Q476028"])
        wikidata.faults.append(Fault(503))   # the next request; `outage` fails every request

The records below are written for tests; only the best-known ids are Wikidata's own.
"""

import gzip
import json
import re
from contextlib import suppress
from dataclasses import dataclass, field
from typing import NamedTuple
from urllib.parse import parse_qsl, urlsplit

from tests.support.loopback import Handler, LoopbackServer


@dataclass
class Fault:
    """With no body, a 200 carries the right reply. `drip` is the seconds between its bytes."""

    status: int = 200
    body: object = None
    headers: dict = field(default_factory=dict)
    delay: float = 0
    drip: float = 0
    cut_short: bool = False


class Request(NamedTuple):
    query: dict
    headers: dict


def api_error(code, info="refused", headers=None):
    return Fault(body={"error": {"code": code, "info": info}}, headers=headers or {})


def time_snak(date, precision=11):
    """A qualifier from a date such as "+1991-12-26", or from "somevalue" or "novalue"."""
    if date.endswith("value"):
        return {"snaktype": date}
    value = {"time": f"{date}T00:00:00Z", "precision": precision}
    return {"snaktype": "value", "datavalue": {"type": "time", "value": value}}


def statement(value, rank="normal", **qualifiers):
    """A statement from an id, or from "somevalue" or "novalue"."""
    snak = {"snaktype": value}
    if not value.endswith("value"):
        target = {"entity-type": "item", "id": value}
        snak = {"snaktype": "value", "datavalue": {"type": "wikibase-entityid", "value": target}}
    qualifiers = {name: [qualifier] for name, qualifier in qualifiers.items()}
    return {"mainsnak": snak, "rank": rank} | ({"qualifiers": qualifiers} if qualifiers else {})


def _terms(texts, languages):
    """PHP writes an empty map as a list."""
    wanted = {code: text for code, text in texts.items() if text and code in languages}
    return {code: {"language": code, "value": text} for code, text in wanted.items()} or []


class WikidataServer(LoopbackServer):
    def __init__(self):
        super().__init__(_Handler, "/w/api.php")
        self.items, self.redirects, self.articles = {}, {}, {}
        self.add("Q5", "human", "any member of Homo sapiens")
        self.add("Q515", "city", "large human settlement")
        self.add("Q634", "planet", "body that orbits a star")
        self.add("Q11344", "chemical element", "kind of atom")
        self.add("Q101352", "family name", "part of a person's name")
        self.add("Q476028", "association football club", "club that plays football")
        self.add("Q9001", "Messi", "Wikimedia disambiguation page")
        self.add("Q9002", "Messi", "family name", P31=["Q101352"])
        self.add("Q615", {"mul": "Lionel Messi"}, "Argentine footballer", ["Messi"], P31=["Q5"])
        self.add("Q597", "Lisbon", "capital city of Portugal", P31=["Q515"])
        self.add("Q308", "Mercury", "smallest planet, closest to the Sun", P31=["Q634"])
        self.add("Q925", "mercury", "toxic metal, a liquid chemical element", P31=["Q11344"])
        self.articles |= {"Lionel Messi": "Q615", "Lisbon": "Q597"}

    def add(self, id_, label, description="", aliases=(), **claims):
        """`label` is English text or a map by language; claims list ids or `statement`s."""
        self.items[id_] = {
            "labels": label if isinstance(label, dict) else {"en": label},
            "descriptions": {"en": description},
            "aliases": list(aliases),
            "claims": {
                name: [statement(value) if isinstance(value, str) else value for value in values]
                for name, values in claims.items()
            },
        }

    def searches(self):
        return [request.query["search"] for request in self.requests if "search" in request.query]

    def answer(self, query):
        if query.get("format") != "json":
            return b"<!DOCTYPE html><title>MediaWiki API result</title>"
        if query.get("action") == "wbgetentities":
            return self._get_entities(query)
        if query.get("action") == "wbsearchentities" and {"search", "language"} <= set(query):
            return self._search(query)
        return api_error("missingparam").body

    def _search(self, query):
        typed, hits = query["search"].casefold(), []
        for id_, item in self.items.items():
            labels = [item["labels"].get(code) for code in (query["language"], "mul", "en")]
            label = next(filter(None, labels), "")
            names = [("label", label), *(("alias", alias) for alias in item["aliases"])]
            if matches := [name for name in names if name[1].casefold().startswith(typed)]:
                kind, text = matches[0]
                hit = {"id": id_, "match": {"type": kind, "language": "en", "text": text}}
                shown = {"label": label, "description": item["descriptions"]["en"]}
                hits.append(hit | {key: text for key, text in shown.items() if text})
        hits = hits[: min(int(query.get("limit", 7)), 50)]
        return {"searchinfo": {"search": query["search"]}, "search": hits, "success": 1}

    def _get_entities(self, query):
        if "titles" in query:
            id_ = self.articles.get(query["titles"])
            absent = {"-1": {"site": query["sites"], "title": query["titles"], "missing": ""}}
            return {"entities": {id_: self._entity(id_, query)} if id_ else absent, "success": 1}
        ids = query["ids"].split("|")
        if len(ids) > 50:
            return api_error("toomanyvalues").body
        if not all(re.fullmatch(r"[QP][1-9][0-9]*", id_) for id_ in ids):
            return api_error("no-such-entity").body
        return {"entities": {id_: self._entity(id_, query) for id_ in ids}, "success": 1}

    def _entity(self, asked, query):
        id_ = self.redirects.get(asked, asked)
        if id_ not in self.items:
            return {"id": asked, "missing": ""}
        item, languages = self.items[id_], query["languages"].split("|")
        parts = {name: _terms(item[name], languages) for name in ("labels", "descriptions")}
        parts["claims"] = item["claims"] or []
        entity = {name: part for name, part in parts.items() if name in query["props"].split("|")}
        redirect = {"redirects": {"from": asked, "to": id_}} if id_ != asked else {}
        return {"id": id_, "type": "item", **redirect, **entity}


class _Handler(Handler):
    def do_GET(self):
        server, query = self.server, dict(parse_qsl(urlsplit(self.path).query))
        self.read_body()
        fault = server.receive(Request(query, dict(self.headers))) or Fault()
        server.hold(fault.delay)
        right = fault.body is None and fault.status == 200
        with suppress(ConnectionError):
            self._send(fault, server.answer(query) if right else fault.body)

    do_POST = do_GET

    def _send(self, fault, reply):
        body = gzip.compress(reply if isinstance(reply, bytes) else json.dumps(reply).encode(), 1)
        headers = {"Content-Encoding": "gzip", "Content-Length": len(body)}
        self.send_head(fault.status, headers | fault.headers)
        if fault.cut_short:
            body, self.close_connection = body[: len(body) // 2], True
        for part in [bytes([byte]) for byte in body] if fault.drip else [body]:
            self.wfile.write(part)
            self.server.stopping.wait(fault.drip)

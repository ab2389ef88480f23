from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime, timedelta
from email.utils import format_datetime

import pytest

from langchain_pokemqa.errors import InputError, KnowledgeError
from langchain_pokemqa.knowledge import WikidataClient, pacing, service, wikidata
from langchain_pokemqa.knowledge.entities import read_entity
from langchain_pokemqa.knowledge.pacing import waiting_at_most
from tests.support.wikidata_server import Fault, WikidataServer, api_error, statement, time_snak

THIS_YEAR = datetime.now(UTC).year


@pytest.fixture
def server():
    with WikidataServer() as server:
        yield server


@pytest.fixture
def client(server):
    return WikidataClient(server.url)


def test_search_reads_hits_and_sends_the_name_as_text(server, client):
    server.add("Q70", "A&B=c #1|2")
    assert [hit.id for hit in client.search("A&B=c #1|2")] == ["Q70"]
    assert client.search("Messi")[-1] == ("Q615", "Lionel Messi", "Argentine footballer", "Messi")
    assert client.search("Nobody") == client.search(" \n") == ()
    assert server.searches() == ["A&B=c #1|2", "Messi", "Nobody"]
    assert server.requests[0].query.items() >= {"maxlag": "5", "uselang": "en"}.items()


def test_a_hit_without_a_label_takes_its_alias(server, client):
    server.add("Q70", {}, aliases=["Pulga"])
    assert client.search("Pulga") == (("Q70", "Pulga", "", "Pulga"),)


def test_ids_go_fifty_a_call_and_bad_ones_spoil_nothing(server, client):
    ids = [f"Q{number}" for number in range(20_000, 20_120)]
    for id_ in ids:
        server.add(id_, f"item {id_}")
    assert list(client.entities(["Q0", "Q5|Q6", "bogus", "Q5\n", "Q404", *ids, ids[0]])) == ids
    assert [len(request.query["ids"].split("|")) for request in server.requests] == [50, 50, 21]


def test_a_merged_item_is_its_target(server, client):
    server.redirects |= {"Q70": "Q597", "Q71": "Q70"}
    found = client.entities(["Q70", "Q71"])
    assert {asked: entity.id for asked, entity in found.items()} == {"Q70": "Q597"}


def test_labels_fall_back_to_mul_then_english(server):
    server.add("Q70", {"de": "Köln", "mul": "Colonia", "en": "Cologne"})
    server.add("Q71", {"mul": "Colonia", "en": "Cologne"})
    server.add("Q72", {"en": "Cologne"})
    server.add("Q73", {"fr": "Cologne"})
    found = WikidataClient(server.url, language="de").entities(["Q70", "Q71", "Q72", "Q73"])
    assert [entity.label for entity in found.values()] == ["Köln", "Colonia", "Cologne", ""]


@pytest.mark.parametrize(
    ("statements", "values"),
    [
        (["Q30", "Q4", "Q4"], ("Q4", "Q30")),
        (["Q1", statement("Q2", "preferred")], ("Q2",)),
        ([statement("Q1", "deprecated")], None),
        (["somevalue", "novalue", "Q2"], ("Q2",)),
        ([statement("novalue", "preferred"), "Q2"], None),
        ([statement("Q1", "preferred", P582=time_snak("+1991-12-26")), "Q2"], ("Q2",)),
        ([statement("Q1", P582=time_snak("-0027-00-00", 9))], None),
        ([statement("Q1", P582=time_snak("somevalue"))], None),
        ([statement("Q1", P582=time_snak("novalue"))], ("Q1",)),
        ([statement("Q1", P582=time_snak("+2999-01-01"))], ("Q1",)),
        ([statement("Q1", P582=time_snak(f"+{THIS_YEAR}-00-00", 9))], ("Q1",)),
        ([statement("Q1", P580=time_snak("+2999-01-01"))], None),
        ([statement("Q1", P580=time_snak("+00000001952-03-11"))], ("Q1",)),
    ],
)
def test_values_are_those_that_hold_today(server, client, statements, values):
    server.add("Q70", "thing", P31=statements)
    assert client.entities(["Q70"])["Q70"].values.get("P31") == values


def test_old_wikibases_give_only_a_number():
    claim = statement("Q5")
    claim["mainsnak"]["datavalue"]["value"] = {"entity-type": "item", "numeric-id": 5}
    assert read_entity({"id": "Q1", "claims": {"P31": [claim]}}, ["en"]).values == {"P31": ("Q5",)}


def test_articles_resolve_to_items(client):
    titles = ["Lisbon", "No such page", "Lisbon|Porto", ""]
    assert [client.id_of_article(title) for title in titles] == ["Q597", None, None, None]


def test_answers_and_absences_are_cached(server, client):
    for _ in range(2):
        client.search("Nobody")
        client.id_of_article("Nobody")
        client.entities(["Q5", "Q404"])
    client.entities(["Q5", "Q597"])
    assert [request.query.get("ids") for request in server.requests[2:]] == ["Q5|Q404", "Q597"]


def test_the_cache_is_bounded_and_a_larger_call_loses_nothing(server, monkeypatch):
    monkeypatch.setattr(wikidata, "CACHE_ENTRIES", 2)
    client = WikidataClient(server.url)
    assert len(client.entities(["Q5", "Q515", "Q597", "Q615"])) == 4
    client.entities(["Q5"])
    assert len(server.requests) == 2


def test_the_user_agent_names_the_package_and_the_contact(server):
    WikidataClient(server.url, contact="Zoë (ops)\r\nX: 1 zoe@example.org").search("Messi")
    agent = server.requests[0].headers["User-Agent"]
    assert agent.startswith("langchain-pokemqa/")
    assert agent.endswith(" (Zo%C3%AB %28ops%29 X: 1 zoe@example.org)")


@pytest.mark.parametrize(
    "fault",
    [
        Fault(503),
        Fault(429, headers={"Retry-After": "0"}),
        Fault(502, headers={"Retry-After": "soon"}),
        Fault(body=b"<html>Our servers are down"),
        Fault(cut_short=True),
        api_error("internal_api_error_DBQueryError"),
    ],
)
def test_passing_faults_are_retried(server, client, fault):
    server.faults.append(fault)
    assert client.search("Lisbon")[0].id == "Q597"
    assert len(server.requests) == 2


@pytest.mark.parametrize(
    ("fault", "message", "requests"),
    [
        (Fault(500), "HTTP 500", 3),
        (Fault(403), "HTTP 403", 1),
        (Fault(302, headers={"Location": "/elsewhere"}), "HTTP 302", 1),
        (api_error("readapidenied", "You need\nread permission"), "You need read permission", 1),
        (Fault(body={"warnings": {}}), "unexpected shape", 1),
        (Fault(body=[]), "unexpected shape", 1),
        (Fault(body={"search": [{"id": "Q1\nQ2"}]}), "unexpected shape", 1),
        (Fault(body={"search": [{"id": "Q1", "label": 7}]}), "unexpected shape", 1),
    ],
)
def test_lasting_faults_are_named_and_not_cached(server, client, fault, message, requests):
    server.outage = fault
    with pytest.raises(KnowledgeError, match=message):
        client.search("Lisbon")
    assert len(server.requests) == requests
    server.outage = None
    assert client.search("Lisbon")


class Clock:
    """Stands in for the gate's clock, so that long pauses take no time."""

    def __init__(self):
        self.real, self.slept = pacing.time.monotonic, 0

    def monotonic(self):
        return self.real() + self.slept

    def sleep(self, seconds):
        self.slept += seconds


@pytest.fixture
def clock(monkeypatch):
    clock = Clock()
    monkeypatch.setattr(pacing, "time", clock)
    return clock


@pytest.mark.parametrize(
    ("fault", "pause"),
    [
        (api_error("maxlag", headers={"Retry-After": "1"}), 5),
        (api_error("maxlag", headers={"Retry-After": "20"}), 20),
        (Fault(429), 5),
        (Fault(503, headers={"Retry-After": "20"}), 20),
    ],
)
def test_a_pause_is_waited_out(server, client, clock, fault, pause):
    server.faults.append(fault)
    started = clock.monotonic()
    with waiting_at_most(60):
        assert client.search("Lisbon")
    assert clock.monotonic() - started >= pause


@pytest.mark.parametrize(
    "until", ["600", format_datetime(datetime.now(UTC) + timedelta(hours=3), usegmt=True)]
)
def test_a_long_pause_is_obeyed_without_holding_anyone(server, client, clock, until):
    server.faults.append(Fault(429, headers={"Retry-After": until}))
    for name in ("Lisbon", "Messi"):
        with pytest.raises(KnowledgeError, match=r"a pause \(HTTP 429\)\. Try again in \d+ s"):
            client.search(name)
    assert (len(server.requests), clock.slept) == (1, 0)
    clock.sleep(4 * 3_600)
    assert client.search("Lisbon")


def test_the_rate_limit_refuses_then_reopens(server, clock):
    client = WikidataClient(server.url, requests_per_minute=2)
    client.search("a")
    client.search("b")
    with pytest.raises(KnowledgeError, match="allows 2 requests a minute"):
        client.search("c")
    clock.sleep(55)
    client.search("c")
    assert server.searches() == ["a", "b", "c"]


def test_clients_of_wikidata_share_its_limit():
    def gate(**options):
        return WikidataClient(**options)._service.gate

    assert gate() is gate()
    assert (gate().per_minute, gate(contact="ops@example.org").per_minute) == (10, 200)
    assert gate(endpoint="https://wikibase.example/w/api.php").per_minute is None


def test_at_most_three_requests_at_once(server, client):
    server.outage = Fault(delay=0.05)
    with ThreadPoolExecutor(8) as pool:
        assert not any(pool.map(client.search, map(str, range(16))))
    assert 1 < server.most_at_once <= 3


@pytest.mark.parametrize("fault", [Fault(delay=600), Fault(drip=0.2)])
def test_a_slow_server_is_given_up_on(server, client, fault):
    server.outage = fault
    with waiting_at_most(0.5), pytest.raises(KnowledgeError, match="timed out"):
        client.search("Lisbon")


def test_calls_share_one_allowance(server, client):
    server.outage = Fault(delay=0.2)
    with waiting_at_most(0.5), pytest.raises(KnowledgeError, match="timed out"):
        list(map(client.search, "abc"))


def test_an_oversized_reply_is_refused(server, client, monkeypatch):
    monkeypatch.setattr(service, "MAX_REPLY_BYTES", 100_000)
    server.outage = Fault(body=b" " * 1_000_000)
    with pytest.raises(KnowledgeError, match="sent over 100,000 bytes"):
        client.search("Lisbon")


@pytest.mark.parametrize(
    "options",
    [
        {"endpoint": "wikibase.example/w/api.php"},
        {"endpoint": "file:///api.php"},
        {"endpoint": ""},
        {"contact": "me"},
        {"contact": 7},
        {"language": "en|de"},
        {"requests_per_minute": 0},
    ],
)
def test_bad_settings_are_refused(options):
    with pytest.raises(InputError):
        WikidataClient(**options)

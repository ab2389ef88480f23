import ast
import runpy
import sys
import threading
from http.server import ThreadingHTTPServer
from pathlib import Path
from queue import Queue
from types import SimpleNamespace

import pytest
import requests

from langchain_pokemqa.errors import KnowledgeError
from langchain_pokemqa.knowledge import ELQLinker, WikidataClient, WikidataKnowledgeTool
from tests.support import elq_stand_in
from tests.support.wikidata_server import Fault, WikidataServer

SCRIPT = Path(__file__).parents[2] / "examples" / "elq_server.py"


@pytest.fixture(scope="module")
def elq_url():
    """The example, run as a program, over a stand-in for the ELQ package."""
    started = Queue()

    class Observed(ThreadingHTTPServer):
        def serve_forever(self):
            started.put(self)
            super().serve_forever(0.01)

    with pytest.MonkeyPatch.context() as patch:
        patch.setitem(sys.modules, "elq", SimpleNamespace(main_dense=elq_stand_in))
        patch.setattr("http.server.ThreadingHTTPServer", Observed)
        patch.setattr(sys, "argv", [SCRIPT.name, "--port", "0"])
        threading.Thread(target=runpy.run_path(str(SCRIPT))["main"], daemon=True).start()
        server = started.get(timeout=120)
    host, port = server.server_address
    assert host == "127.0.0.1"
    yield f"http://{host}:{port}/link"
    server.shutdown()


@pytest.fixture
def wikidata():
    with WikidataServer() as server:
        server.add("Q3932", "São Tomé", P31=["Q515"])
        yield server


def test_the_example_suits_elqs_python():
    assert ast.parse(SCRIPT.read_text(), feature_version=(3, 7)).body


@pytest.mark.parametrize(
    ("question", "link"),
    [
        ("Did Lisbon ever host LIONEL  Messi?", ("Q615", "LIONEL  Messi")),
        ("Who governs Lisbon?", ("Q597", "Lisbon")),
        ("🙂 İs São Tomé's port deep?", ("Q3932", "São Tomé")),
        ("Where is Sa\u0303o Tome\u0301?", ("Q3932", "Sa\u0303o Tome\u0301")),
        ("Is Atlantis near Lisbon?", ("Q597", "Lisbon")),
        ("Who is there?", None),
    ],
)
def test_rows_become_ids_and_wordpieces_become_the_questions_text(
    elq_url, wikidata, question, link
):
    assert ELQLinker(elq_url).link(question, WikidataClient(wikidata.url)) == link


def test_the_tool_links_by_elq_without_searching(elq_url, wikidata):
    tool = WikidataKnowledgeTool(endpoint=wikidata.url, linker=ELQLinker(elq_url))
    assert tool.invoke("who coaches lionel messi?") == "Entity of Question: lionel messi, a human."
    assert wikidata.searches() == []
    assert "ELQ at 127.0.0.1" in tool.invoke("crash")
    assert tool.invoke("Who governs Lisbon?") == "Entity of Question: Lisbon, a city."


@pytest.mark.parametrize(
    "body", [b"", b"{", b"[]", b'{"question": 7}', b'{"question": "%s"}' % (b"x" * 2_001)]
)
def test_the_server_refuses_bad_requests(elq_url, body):
    response = requests.post(elq_url, data=body, timeout=30)
    assert response.status_code == 400
    assert "question" in response.json()["error"]["info"]


@pytest.mark.parametrize("change", [{"id": "10902"}, {"end": 99}, {"start": 4}, {"score": None}])
def test_a_reply_outside_the_protocol_is_an_error(wikidata, change):
    entity = {"id": "Q615", "title": "Lionel Messi", "start": 0, "end": 4, "score": -1}
    wikidata.outage = Fault(body={"entities": [entity | change]})
    with pytest.raises(KnowledgeError, match=r"ELQ at .* unexpected shape"):
        ELQLinker(wikidata.url).link("Messi?", WikidataClient(wikidata.url))

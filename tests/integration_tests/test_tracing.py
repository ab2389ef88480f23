"""What LangSmith's real client sends, and what `astream_events` shows."""

import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from langchain_core.tracers import LangChainTracer
from langsmith import Client

from langchain_pokemqa import PokeMQA, WikidataKnowledgeTool
from langchain_pokemqa.knowledge import WikidataClient
from tests.support.chains import CLUB, PLAN, QUESTION, fact, store_of
from tests.support.openai_server import API_KEY, OpenAIServer
from tests.support.wikidata_server import WikidataServer

SECRETS = [API_KEY, "me@example.org", "wikibase-secret", "proxy-secret", "langsmith-secret"]
TREE = [
    ("wikidata_knowledge", []),
    ("decompose", ["ChatOpenAI"]),
    ("ScopeDetector", ["candidates"]),
    ("decompose", []),
    ("ScopeDetector", ["candidates"]),
    ("ChatOpenAI", []),
    ("decompose", []),
]
INGEST = {
    "use_multipart_endpoint": False,
    "size_limit": 100,
    "size_limit_bytes": 20_000_000,
    "scale_up_nthreads_limit": 2,
    "scale_up_qsize_trigger": 1_000,
    "scale_down_nempty_trigger": 4,
}


class _LangSmith(BaseHTTPRequestHandler):
    def do_GET(self):
        self.send_response(200)
        self.end_headers()
        self.wfile.write(json.dumps({"batch_ingest_config": INGEST}).encode())

    def do_POST(self):
        self.server.bodies.append(self.rfile.read(int(self.headers["Content-Length"])).decode())
        self.do_GET()

    def log_message(self, *_):
        pass


@pytest.fixture
def langsmith():
    with ThreadingHTTPServer(("127.0.0.1", 0), _LangSmith) as server:
        server.bodies = []
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


@pytest.fixture
def chain():
    script = {QUESTION: PLAN, "head coach of Boca": "Old Coach"}
    with OpenAIServer(script) as server, WikidataServer() as wikidata:
        client = WikidataClient(
            wikidata.url, contact="me@example.org", headers={"Authorization": "wikibase-secret"}
        )
        yield PokeMQA(
            llm=server.chat_model(default_headers={"X-Key": "proxy-secret"}),
            store=store_of(CLUB, fact("Lionel Messi", "height", "170 cm")),
            decomposer="llm",
            knowledge=WikidataKnowledgeTool(client=client),
        )


@pytest.mark.parametrize("method", ["invoke", "ainvoke"])
async def test_langsmith_gets_one_tree_without_secrets(chain, langsmith, method):
    client = Client(f"http://127.0.0.1:{langsmith.server_port}", api_key="langsmith-secret")
    config = {"callbacks": [LangChainTracer(client=client, project_name="tests")]}
    result = (
        chain.invoke(QUESTION, config)
        if method == "invoke"
        else await chain.ainvoke(QUESTION, config)
    )
    client.flush()
    merged = {}
    for body in map(json.loads, langsmith.bodies):
        for run in body.get("post", []) + body.get("patch", []):
            merged.setdefault(run["id"], {}).update({k: v for k, v in run.items() if v is not None})
    root, *runs = sorted(merged.values(), key=lambda run: run["dotted_order"])

    def beneath(parent):
        return [run for run in runs if run["parent_run_id"] == parent["id"]]

    assert [(run["name"], [r["name"] for r in beneath(run)]) for run in beneath(root)] == TREE
    assert {run["trace_id"] for run in runs} == {root["id"]}
    assert all(run["end_time"] and not run.get("error") for run in runs)
    assert root["outputs"] == result
    club, height = next(run for run in runs if run["name"] == "candidates")["outputs"]["candidates"]
    assert (club["relation"], height["relation"]) == ("plays for", "height")
    assert club["score"] > 0.5 > height["score"]
    usages = [
        run["extra"]["metadata"]["usage_metadata"] for run in runs if run["run_type"] == "llm"
    ]
    assert sum(usage["total_tokens"] for usage in usages) == result["usage"]["total_tokens"]
    assert [secret for secret in SECRETS if secret in "".join(langsmith.bodies)] == []


async def test_events_show_the_same_tree(chain):
    events = [event async for event in chain.astream_events(QUESTION)]
    root, *starts = [event for event in events if event["event"].endswith("_start")]

    def beneath(parent):
        return [event for event in starts if event["parent_ids"][-1] == parent["run_id"]]

    assert [(run["name"], [r["name"] for r in beneath(run)]) for run in beneath(root)] == TREE
    ends = [(e["name"], e["data"]["output"]) for e in events if e["event"].endswith("_end")]
    assert dict(reversed(ends))["candidates"]["candidates"][0]["score"] > 0.5
    result = ends[-1][1]
    usages = [output.usage_metadata for name, output in ends if name == "ChatOpenAI"]
    assert sum(usage["total_tokens"] for usage in usages) == result["usage"]["total_tokens"]
    assert result == chain.invoke(QUESTION)
    assert [secret for secret in SECRETS if secret in repr(events)] == []

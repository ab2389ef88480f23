"""Serves ELQ to `ELQLinker`. Run it in ELQ's own Python 3.7 environment, from the BLINK folder:

    PYTHONPATH=. python /path/to/elq_server.py --models models --port 8765

    POST /link  {"question": "Where was Messi born?"}
    200         {"entities": [{"id": "Q615", "title": "Lionel Messi",
                               "start": 10, "end": 15, "score": -0.2}]}

It asks for no password, so it listens on this machine alone unless --host says otherwise.
"""

import argparse
import json
import re
import threading
import traceback
import unicodedata
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

MAX_QUESTION_LENGTH = 2000
MAX_BODY_BYTES = 32768
MODEL_FILES = {
    "biencoder_model": "elq_wiki_large.bin",
    "biencoder_config": "elq_large_params.txt",
    "cand_token_ids_path": "entity_token_ids_128.t7",
    "entity_catalogue": "entity.jsonl",
    "entity_encoding": "all_entities_large.t7",
    "index_path": "faiss_hnsw_index.pkl",
}


def token_spans(question, tokens):
    """Each WordPiece's place in the question, or None for one like [UNK] that has lost its text."""
    letters = [
        (letter, place)
        for place, character in enumerate(question)
        for letter in unicodedata.normalize("NFD", character.lower())
        if unicodedata.category(letter) not in ("Mn", "Cc", "Cf")
    ]
    text = "".join(letter for letter, _ in letters)
    spans, position = [], 0
    for token in tokens:
        piece = token[2:] if token.startswith("##") else token
        start = text.find(piece, position)
        if start < 0:
            spans.append(None)
            continue
        position = start + len(piece)
        end = letters[position - 1][1] + 1
        while end < len(question) and unicodedata.combining(question[end]):
            end += 1
        spans.append((letters[start][1], end))
    return spans


class Linker:
    def __init__(self, folder, threshold):
        from elq import main_dense

        self.settings = argparse.Namespace(
            interactive=False,
            faiss_index="hnsw",
            num_cand_mentions=10,
            num_cand_entities=10,
            threshold_type="joint",
            threshold=threshold,
            **{setting: str(folder / name) for setting, name in MODEL_FILES.items()},
        )
        self.run = main_dense.run
        self.models = main_dense.load_models(self.settings, logger=None)
        self.lock = threading.Lock()

    def link(self, question):
        sample = {"id": 0, "text": question.lower()}
        with self.lock:
            (result,) = self.run(self.settings, None, *self.models, test_data=[sample])
        tokenizer, row_to_wikidata = self.models[0].tokenizer, self.models[-1]
        spans = token_spans(question, tokenizer.convert_ids_to_tokens(result["tokens"]))
        entities = []
        for index, (row, first, end) in enumerate(result["pred_triples"]):
            covered = [span for span in spans[int(first) : int(end)] if span]
            # ELQ's own id is a line number of its catalogue, which may or may not give a Q-id.
            item = str(row_to_wikidata.get(str(row)))
            if covered:
                entities.append(
                    {
                        "id": item if re.fullmatch(r"Q[1-9][0-9]*", item) else None,
                        "title": result["pred_tuples_string"][index][0],
                        "start": covered[0][0],
                        "end": covered[-1][1],
                        "score": float(result["scores"][index]),
                    }
                )
        return entities


class Handler(BaseHTTPRequestHandler):
    timeout = 10

    def do_POST(self):
        question = self.read_question()
        if self.path != "/link":
            return self.refuse(404, "Post to /link.")
        if not (isinstance(question, str) and 0 < len(question) <= MAX_QUESTION_LENGTH):
            return self.refuse(400, f'Send {{"question": 1 to {MAX_QUESTION_LENGTH} characters}}.')
        try:
            entities = self.server.linker.link(question)
        except Exception:
            traceback.print_exc()
            return self.refuse(500, "ELQ failed; see the server's output.")
        return self.answer(200, {"entities": entities})

    def read_question(self):
        try:
            length = int(self.headers["Content-Length"])
            body = self.rfile.read(length) if 0 < length <= MAX_BODY_BYTES else b""
            return json.loads(body)["question"]
        except (KeyError, RecursionError, TypeError, ValueError):
            return None

    def refuse(self, status, reason):
        self.answer(status, {"error": {"code": str(status), "info": reason}})

    def answer(self, status, reply):
        body = json.dumps(reply).encode()
        self.send_response(status)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)


def main():
    parser = argparse.ArgumentParser(description="Serve ELQ to langchain-pokemqa's ELQLinker.")
    parser.add_argument("--models", type=Path, default=Path("models"), help="ELQ's model folder")
    parser.add_argument("--threshold", type=float, default=-4.5, help="the lowest score to report")
    parser.add_argument("--host", default="127.0.0.1")
    parser.add_argument("--port", type=int, default=8765)
    options = parser.parse_args()
    linker = Linker(options.models, options.threshold)
    with ThreadingHTTPServer((options.host, options.port), Handler) as server:
        server.linker = linker
        print(f"Serving http://{options.host}:{server.server_port}/link", flush=True)
        server.serve_forever()


if __name__ == "__main__":
    main()

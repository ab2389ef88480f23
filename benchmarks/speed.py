"""Times every interface, cold and warm, each beside its yardstick in the same run."""

import argparse
import asyncio
import json
import multiprocessing
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from langchain.agents import create_agent
from langchain_chroma import Chroma
from langchain_core.language_models import FakeListChatModel
from langchain_huggingface import HuggingFaceEmbeddings
from parts import part_of, read, store_of

from langchain_pokemqa import Edit, EditStore, PokeMQA, PokeMQAMiddleware, ScopeDetector
from langchain_pokemqa.edits import write_edits
from langchain_pokemqa.encoders import DEFAULT_ENCODER
from langchain_pokemqa.encoders.judge import load_judge
from langchain_pokemqa.encoders.planner import load_planner
from langchain_pokemqa.models import load_model

sys.path.append(str(Path(__file__).parent.parent))
from tests.support.openai_server import OpenAIServer

WARM_UP = "Who is the manager of the team that owns Kiln 2?"
MEMORY_PROBE = """
import json, resource, sys
from langchain_pokemqa import EditStore, PokeMQA
from langchain_pokemqa.models import load_model
chain = PokeMQA(llm=load_model("openai:any", sys.argv[2]), store=EditStore(sys.argv[1]))
chain.batch(json.load(sys.stdin))
print(next(line for line in open("/proc/self/status") if line.startswith("VmHWM")).split()[1])
"""


def forget():
    """Empty the small models' caches, with the models still loaded."""
    load_planner().plan(WARM_UP)
    load_planner().plans.clear()
    load_judge().clear()


def seconds(work, *arguments):
    start = time.perf_counter()
    work(*arguments)
    return time.perf_counter() - start


def each(work, inputs):
    return sum(seconds(work, item) for item in inputs) / len(inputs)


def show(name, ours, yardstick="", theirs=0.0):
    beside = f"; {yardstick} {1000 * theirs:.2f} ms; {theirs / ours:.2f}x" if yardstick else ""
    print(f"{name}: {1000 * ours:.2f} ms{beside}", flush=True)


def detector(name, store, questions):
    peer = Chroma(name.split()[0], HuggingFaceEmbeddings(model_name=DEFAULT_ENCODER))
    peer.add_texts([edit.sentence for edit in store.list()])
    retrievers = ScopeDetector(store=store), peer.as_retriever(search_kwargs={"k": 1})
    for retriever in retrievers:
        retriever.invoke(questions[0])
    forget()
    ours, theirs = (each(retriever.invoke, questions[1:]) for retriever in retrievers)
    show(f"Detector, {name} ({len(questions) - 1})", ours, "langchain-chroma", theirs)


def chain_calls(store, questions):
    chain = PokeMQA(store=store, decomposer="local", model_knowledge=False)
    forget()
    loop = each(chain.invoke, questions)
    show("invoke, new question", loop)
    show("invoke, repeated question", each(chain.invoke, questions))
    forget()
    show("ainvoke, new question", each(lambda q: asyncio.run(chain.ainvoke(q)), questions))
    forget()
    show("batch of 64", seconds(chain.batch, questions), "loop", loop * len(questions))


def middleware(store, questions):
    model = FakeListChatModel(responses=["OK"])
    chain = PokeMQA(store=store, model_knowledge=False)
    agents = create_agent(model, middleware=[PokeMQAMiddleware(chain)]), create_agent(model)
    chat = [f"Thanks, that helps. Please shorten draft number {n}." for n in range(20)]
    for name, messages in (("a question on edits", questions), ("small talk", chat)):
        forget()
        ours, bare = (each(a.invoke, [{"messages": [m]} for m in messages]) for a in agents)
        show(f"Agent with middleware, {name}", ours, "without", bare)


def serve(urls):
    with OpenAIServer("Lisbon", delay=0.3) as server:
        urls.put(server.url)
        time.sleep(600)


async def concurrent(store, url):
    chain = PokeMQA(llm=load_model("openai:any", url), store=store, model_knowledge="always")
    local = PokeMQA(store=store, decomposer="local", model_knowledge=False)
    questions = [f"In which city was Ada {chr(65 + n % 26)}. Wren{n} born?" for n in range(66)]
    stalls = []

    async def watch():
        while True:
            start = time.perf_counter()
            await asyncio.sleep(0.005)
            stalls.append(time.perf_counter() - start - 0.005)

    await chain.ainvoke(questions.pop())
    start = time.perf_counter()
    await chain.ainvoke(questions.pop())
    allowance = time.perf_counter() - start + seconds(local.batch, questions)
    forget()
    watcher, start = asyncio.create_task(watch()), time.perf_counter()
    await asyncio.gather(*map(chain.ainvoke, questions))
    show("64 ainvoke at once", time.perf_counter() - start, "one call + local batch", allowance)
    watcher.cancel()
    show("Longest wait of the event loop", max(stalls))


def writes_and_commands(store, questions, url):
    folder = Path(tempfile.mkdtemp())
    edits, file, location = store.list(), folder / "edits.csv", str(folder / "store")
    write_edits(edits, file)
    for size, filled in ((0, str(folder / "empty")), (len(edits), location)):
        if size:
            show(f"import of {size} edits", seconds(EditStore(filled).import_file, file))
        new = [Edit(subject=f"Kiln {n}", relation="operator", object="Ida") for n in range(20)]
        show(f"add, store of {size}", each(EditStore(filled).add, new))
    program = str(Path(sys.executable).with_name("pokemqa"))
    commands = [["--help"], ["list"], ["history"], ["add", "Kiln 99", "fuel", "gas"], ["export"]]
    commands += [["import", str(file)], ["remove", EditStore(location).list()[-1].id]]
    for command in [*commands, ["ask", "Who operates Kiln 2?"]]:
        line = [program, *command, *(["--store", location] if command != ["--help"] else [])]
        took = seconds(lambda line=line: subprocess.run(line, check=True, capture_output=True))
        show(f"pokemqa {command[0]}, new process", took)
    probe = [sys.executable, "-c", MEMORY_PROBE, location, url]
    peak = subprocess.run(probe, input=json.dumps(questions), capture_output=True, text=True)
    print(f"Peak memory, {len(edits)} edits, remote model: {int(peak.stdout) / 1024:.0f} MB")


def against_paper(store, questions, llm):
    forget()
    chains = (PokeMQA(llm=llm, store=store, decomposer=name) for name in ("auto", "paper"))
    ours, paper = (each(chain.invoke, questions) for chain in chains)
    show(f"Every hop edited ({len(questions)})", ours, "paper", paper)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("mquake", help="MQuAKE-CF-3k.json")
    parser.add_argument("counterfact", help="scope.json")
    parser.add_argument("--part", choices=["test", "tuning"], default="test")
    parser.add_argument("--model", help="for the comparison with the paper's decomposer")
    parser.add_argument("--base-url")
    options = parser.parse_args()
    urls = multiprocessing.Queue()
    multiprocessing.Process(target=serve, args=(urls,), daemon=True).start()
    url = urls.get()

    records, sentences = read(options.counterfact), EditStore()
    sentences.add([Edit(statement=record["edit_statement"]) for record in records])
    # One question a masked wording, so that no cache helps.
    unseen = {
        question.replace(record["subject_name"], ""): question
        for record in part_of(records, options.part)
        for question in [*(q for q, _ in record["edit_scope"]), *record["unrelated"]["same_subj"]]
    }
    detector("unseen wording", sentences, list(unseen.values())[:500])

    cases = read(options.mquake)
    store = store_of(rewrite for case in cases for rewrite in case["requested_rewrite"])
    cases = part_of(cases, options.part)
    hops = dict.fromkeys(hop["question"] for case in cases for hop in case["new_single_hops"])
    detector("MQuAKE hops", store, list(hops)[:2_000])

    edited = [c for c in cases if len(c["requested_rewrite"]) == len(c["new_single_hops"])]
    questions = [case["questions"][0] for case in edited[:: len(edited) // 64][:64]]
    chain_calls(store, questions)
    middleware(store, questions[:20])
    asyncio.run(concurrent(store, url))
    writes_and_commands(store, questions, url)
    if options.model:
        against_paper(store, questions[::8], load_model(options.model, options.base_url))


if __name__ == "__main__":
    main()

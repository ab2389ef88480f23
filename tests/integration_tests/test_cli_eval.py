import json
import re

import pytest

from tests.support.cases import case, write_cases
from tests.support.commands import pokemqa, served_by
from tests.support.openai_server import Fault, OpenAIServer
from tests.support.paper import write_encoder, write_examples_file

CHAINS = [
    ["Ada Lind", "Bo Marsh", "Cy Okafor"],
    ["Di Novak", "Eve Sato", "Flo Quinn"],
    ["Gus Reyes", "Hal Brandt", "Ivo Tanaka"],
]
PROVIDERS = ["openai", "openai-completion"]


@pytest.fixture
def file(tmp_path):
    return write_cases(tmp_path / "cases.json", [case(n, c) for n, c in enumerate(CHAINS, 1)])


def planner(request):
    """Plans two hops, unless the question is put tersely."""
    if not (found := re.search(r"coach of ([\w ]+)\?", request.asked)):
        return "1. Who is the landlord of Bo Marsh?"
    return f"1. Who is the coach of {found[1]}?\n2. Who is the landlord of #1?"


def evaluate(server, file, method, *options, provider="openai"):
    run = pokemqa(
        "eval", file, "--method", method, *served_by(server, provider), "--json", *options
    )
    return run.json["methods"][method]


def logged(path):
    return [json.loads(line) for line in path.read_text().splitlines()]


@pytest.mark.parametrize("provider", PROVIDERS)
def test_token_counts_are_the_servers_and_survive_the_cache(file, tmp_path, provider):
    cache = "--reply-cache", tmp_path / "replies.db"
    with OpenAIServer("Cy Okafor") as server:
        first = evaluate(server, file, "no-edits", *cache, provider=provider)
        again = evaluate(server, file, "no-edits", *cache, provider=provider)
    assert len(server.requests) == 3
    assert (first["seconds_comparable"], again["seconds_comparable"]) == (True, False)
    for scores in (first, again):
        cost = scores["per_question"]
        assert cost["input_tokens"] == len(server.requests[0].prompt.split())
        assert (cost["output_tokens"], cost["model_calls"], scores["acc"]["right"]) == (2, 1, 1)
        assert scores["hop_acc"] is None


def test_the_cache_keeps_models_apart(file, tmp_path):
    cache = "--reply-cache", tmp_path / "replies.db"
    for reply, right in (("Cy Okafor", 1), ("Nobody", 0)):
        with OpenAIServer(reply) as server:
            assert evaluate(server, file, "no-edits", *cache)["acc"]["right"] == right


def test_a_local_models_replies_are_cached_too(file, tmp_path):
    model = "--model", "huggingface:HuggingFaceTB/SmolLM2-135M-Instruct"
    command = "eval", file, "--method", "no-edits", "--sample", 1, *model, "--json"
    first, again = (
        pokemqa(*command, "--reply-cache", tmp_path / "replies.db").json["methods"]["no-edits"]
        for _ in range(2)
    )
    assert not again["seconds_comparable"]
    assert again["per_question"]["total_tokens"] == first["per_question"]["total_tokens"] > 50


@pytest.mark.parametrize(("edited", "facts"), [("1", 2), ("3", 6), ("all", 6)])
def test_the_whole_batchs_edits_are_loaded_whatever_the_sample(file, edited, facts):
    with OpenAIServer() as server:
        evaluate(server, file, "rag", "--sample", 1, "--edited", edited)
    [request] = server.requests
    assert request.asked.count("Fact: ") == facts


def test_a_system_sees_only_the_edits_and_the_question(tmp_path):
    file = write_cases(tmp_path / "cases.json", [case(1, CHAINS[0], edited=[0])])
    with OpenAIServer() as server:
        for method in ("auto", "llm", "paper", "no-edits", "rag", "mello"):
            assert evaluate(server, file, method)["acc"]["right"] == 0
    assert not any("Okafor" in request.prompt for request in server.requests)


def test_any_stops_at_the_first_phrasing_that_gets_the_hops_right(tmp_path):
    questions = ["Ada Lind: coach, landlord?", *case(1, CHAINS[0])["questions"], "Never asked?"]
    file = write_cases(tmp_path / "cases.json", [case(1, CHAINS[0], questions=questions)])
    with OpenAIServer(planner) as server:
        scores = evaluate(server, file, "llm", "--out", tmp_path / "run")
        first = evaluate(server, file, "llm", "--phrasings", "first")
    assert (scores["hop_acc"]["share"], scores["by_hops"]["2"]["hop_acc"]["share"]) == (1, 1)
    assert (scores["questions_asked"], scores["per_question"]["model_calls"]) == (2, 1)
    assert scores["first_phrasing"] == {"acc": first["acc"], "hop_acc": first["hop_acc"]}
    assert (first["acc"]["share"], first["hop_acc"]["share"], first["questions_asked"]) == (1, 0, 1)
    [line] = logged(tmp_path / "run" / "llm.jsonl")
    gold, made = line["gold_hops"], line["attempts"][1]["hops"]
    assert [hop["answer"] for hop in gold] == [hop["answer"] for hop in made] == CHAINS[0][1:]


def test_edits_alone_need_no_model(file):
    options = "--method", "local", "--no-model-knowledge", "--model", "nowhere:nothing", "--json"
    scores = pokemqa("eval", file, *options).json["methods"]["local"]
    assert scores["hop_acc"]["right"] == scores["first_edit_and_hop_count_right"]["right"] == 3
    assert scores["per_question"]["total_tokens"] == 0


def test_a_run_resumes_after_a_failure_and_a_torn_line(file, tmp_path):
    out = "--out", tmp_path / "run"
    with OpenAIServer("Flo Quinn") as server:
        server.faults.extend([Fault(), Fault(401)])
        failed = pokemqa("eval", file, "--method", "no-edits", *served_by(server), *out)
        assert "The model call failed" in failed.error
        with (tmp_path / "run" / "no-edits.jsonl").open("a") as log:
            log.write('{"case_id": 2, "gol')
        resumed = evaluate(server, file, "no-edits", *out)
        assert evaluate(server, file, "no-edits", *out) == resumed
        assert evaluate(server, file, "no-edits", *out, "--sample", 2)["cases"] == 2
    assert (len(server.requests), resumed["acc"]["right"], resumed["cases"]) == (4, 1, 3)


def test_settings_are_never_mixed(file, tmp_path):
    with OpenAIServer() as server:
        command = (
            "eval",
            file,
            "--method",
            "no-edits",
            *served_by(server),
            "--out",
            tmp_path / "run",
        )
        assert pokemqa(*command).status == 0
        assert "edited was all, not 1" in pokemqa(*command, "--edited", 1).error
        write_cases(file, [case(1, CHAINS[1])])
        assert "file was" in pokemqa(*command).error
    assert len(logged(tmp_path / "run" / "no-edits.jsonl")) == 3


def test_knowledge_prompts_are_found_by_question(file, tmp_path):
    [question] = case(2, CHAINS[1])["questions"]
    prompts = write_cases(
        tmp_path / "prompts.json", [{"mapping": {question: "Di Novak, a human."}}]
    )
    with OpenAIServer(planner) as server:
        evaluate(server, file, "llm", "--knowledge-prompts", prompts)
    told = [request.asked for request in server.requests if "Entity" in request.asked]
    assert told == [f"Question: {question}\nEntity of Question: Di Novak, a human."]


@pytest.mark.parametrize("provider", PROVIDERS)
def test_mello_checks_each_guess_against_a_retrieved_edit(tmp_path, provider):
    file = write_cases(tmp_path / "cases.json", [case(1, CHAINS[0])])
    script = {
        "Question:": "Subquestion: Who is the coach of Ada Lind?\nGuess: Zed\nFinal answer: Zed",
        "The coach of Ada Lind is Bo Marsh.": "Intermediate answer: Bo Marsh\n"
        "Subquestion: Who is the landlord of Bo Marsh?\nGuess: Yan\nRetrieved fact: invented",
        "The landlord of Bo Marsh": "**Intermediate answer:** Cy Okafor\nFinal answer: Cy Okafor.",
    }
    with OpenAIServer(script, ignores=["stop"]) as server:
        scores = evaluate(server, file, "mello", provider=provider)
    assert scores["hop_acc"]["right"] == scores["first_edit_right"]["right"] == 1
    assert scores["per_question"]["model_calls"] == 3
    transcript = server.requests[-1].prompt
    assert "Guess: Zed" in transcript
    assert "invented" not in transcript


def test_mello_ends_when_the_model_repeats_itself(file):
    with OpenAIServer("Subquestion: Who is it?\nGuess: Zed") as server:
        assert evaluate(server, file, "mello")["statuses"] == {"cycle": 3}


def test_methods_stand_side_by_side(file):
    with OpenAIServer("Cy Okafor") as server:
        run = pokemqa("eval", file, "--method", "rag", "--method", "local", *served_by(server))
    rows = [[cell.strip() for cell in line.split("|")[1:-1]] for line in run.out.splitlines()]
    assert ["", "rag", "local"] in rows
    assert ["Acc", "33.3 (6-79)", "100.0 (44-100)"] in rows
    assert ["Hop-Acc, 2 hops (n=3)", "-", "100.0 (44-100)"] in rows


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--method", "magic"], "choose from auto, local"),
        (["--edited", "0"], "--edited takes"),
        (["--no-disambiguator"], "add --detector"),
        (["--detector", "."], "holds no trained"),
        (["--method", "rag", "--no-model-knowledge"], "rag cannot"),
        (["--base-url", "http://127.0.0.1/v1"], "name a model"),
        (["--reply-cache", "cases.json"], "as a reply cache"),
        (["--knowledge-prompts", "cases.json"], "record 1, mapping"),
    ],
)
def test_a_mistake_gets_one_line_and_spoils_nothing(file, monkeypatch, options, message):
    monkeypatch.chdir(file.parent)
    before = file.read_bytes()
    assert message in pokemqa("eval", file, "--out", "run", *options).error
    assert (list(file.parent.iterdir()), file.read_bytes()) == ([file], before)


def test_a_trained_detector_replaces_the_default(file, tmp_path):
    examples = write_examples_file(tmp_path / "examples.json")
    options = "--encoder", write_encoder(tmp_path / "bert"), "--stage", "pre-detector", "--steps", 1
    assert pokemqa("train", examples, *options, "--out", tmp_path / "trained").status == 0
    with OpenAIServer(planner) as server:
        command = "eval", file, "--method", "llm", "--detector", tmp_path / "trained"
        assert "no trained disambiguator" in pokemqa(*command, *served_by(server)).error
        scores = evaluate(server, file, "llm", *command[-2:], "--no-disambiguator")
        default = evaluate(server, file, "llm")
    # The tiny encoder knows none of these surnames, and has had one step.
    assert scores["hop_acc"]["right"] < default["hop_acc"]["right"] == 3

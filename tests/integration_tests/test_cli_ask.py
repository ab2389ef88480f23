import runpy
import subprocess
import sys
from pathlib import Path

import pytest

from langchain_pokemqa import Edit, EditStore
from tests.support.commands import pokemqa, served_by
from tests.support.openai_server import Fault, OpenAIServer
from tests.support.wikidata_server import WikidataServer, api_error

EXAMPLES = Path(__file__).parents[2] / "examples"
SMALL_MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
COMMAND = "-c", "from langchain_pokemqa.cli import main; main()"
QUESTION = "Who is the head coach of the club that Lionel Messi plays for?"
PLAN = "1. Which club does Lionel Messi play for?\n2. Who is the head coach of #1?"


@pytest.fixture(autouse=True)
def edit_ids(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    club = Edit(subject="Lionel Messi", relation="plays for", object="Boca Juniors")
    coach = {"subject": "Boca Juniors", "relation": "head coach"}
    with EditStore("edits") as store:
        earlier = Edit(**coach, object="[b]Old\x1b[2J", valid_from="2020-01-01")
        later = Edit(**coach, object="Ana Ruiz", valid_from="2024-01-01")
        return store.add(
            [club.model_copy(update={"valid_from": earlier.valid_from}), earlier, later]
        )


def python(*arguments):
    run = subprocess.run([sys.executable, *arguments], capture_output=True, text=True)
    assert run.returncode == 0, run.stderr
    return run


def test_hops_are_drawn_with_their_edits(edit_ids):
    with OpenAIServer(PLAN) as server:
        run = pokemqa("ask", QUESTION, "--decomposer", "llm", *served_by(server))
    assert (run.status, run.err) == (0, "")
    assert run.out.splitlines() == [
        "1. Which club does Lionel Messi play for?",
        f"   -> Boca Juniors  [edit {edit_ids[0]}: Lionel Messi plays for Boca Juniors.]",
        "2. Who is the head coach of Boca Juniors?",
        f"   -> Ana Ruiz  [edit {edit_ids[2]}: The head coach of Boca Juniors is Ana Ruiz.]",
        "Answer: Ana Ruiz",
    ]


def test_json_is_the_chains_result():
    result = pokemqa("ask", QUESTION, "--decomposer", "local", "--json").json
    assert (result["answer"], len(result["hops"])) == ("Ana Ruiz", 2)
    assert result["usage"]["model_calls"] == 0


def test_an_earlier_edit_answers_as_of_then_and_stays_text():
    run = pokemqa("ask", QUESTION, "--decomposer", "local", "--as-of", "2021-06-01")
    assert run.out.endswith("Answer: [b]Old\\x1b[2J\n")
    assert "\x1b" not in run.out


@pytest.mark.parametrize(
    ("arguments", "ending"),
    [
        ([QUESTION, "--max-hops", 1], "No answer (too_many_hops). The chain is longer"),
        (["Who founded Boca Juniors?", "--no-model-knowledge"], "No answer (unknown). No edit"),
    ],
)
def test_no_answer_has_a_reason_and_is_no_error(arguments, ending):
    run = pokemqa("ask", *arguments, "--decomposer", "local")
    assert run.status == 0
    assert run.out.splitlines()[-1].startswith(ending)


def test_hops_made_before_a_providers_failure_are_shown():
    question = "In which country is the club that Lionel Messi plays for?"
    with OpenAIServer() as server:
        server.outage = Fault(401)
        run = pokemqa("ask", question, "--decomposer", "local", *served_by(server))
    assert "Boca Juniors" in run.out
    assert "The model call failed" in run.error


def test_wikidata_informs_the_plan_and_its_failure_is_a_warning():
    with OpenAIServer(PLAN) as server, WikidataServer() as wikidata:
        command = "ask", QUESTION, "--decomposer", "llm", *served_by(server), "--wikidata"
        command += "--wikidata-url", wikidata.url, "--contact", "me@example.org"
        assert pokemqa(*command).err == ""
        wikidata.outage = api_error("permissiondenied")
        run = pokemqa(*command)
    assert "Lionel Messi, a human." in server.requests[0].asked
    assert "me@example.org" in wikidata.requests[0].headers["User-Agent"]
    assert run.err.startswith("Warning: Answered without the knowledge prompt")
    assert run.out.endswith("Answer: Ana Ruiz\n")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ([" "], "The question is empty"),
        ([QUESTION, "--store", "edist"], "edist"),
        ([QUESTION, "--as-of", "soon"], "soon"),
        ([QUESTION, "--contact", "me@example.org"], "need --wikidata"),
        ([QUESTION, "--detector", "."], "holds no trained"),
        ([QUESTION, "--model", "nowhere:nothing"], "Cannot load the model"),
    ],
)
def test_a_mistake_gets_one_line(arguments, message):
    assert message in pokemqa("ask", *arguments).error


def geographer(request):
    if "Write the path" in request.prompt:
        return "1. In which country is the Eiffel Tower located?\n2. What is the capital of #1?"
    answers = {"Japan": "Tokyo", "France": "Paris", "Eiffel": "France"}
    return next(answers[name] for name in answers if name in request.asked)


def test_the_demo_shows_the_changed_chain():
    with OpenAIServer(geographer) as server:
        before, after = pokemqa("demo", *served_by(server)).out.split("New fact")
        results = pokemqa("demo", *served_by(server), "--json").json
    assert "France  [model]" in before
    assert "Answer: Paris" in before
    assert "Japan  [edit" in after
    assert after.endswith("Tokyo  [model]\nAnswer: Tokyo\n")
    assert (results["before"]["answer"], results["after"]["answer"]) == ("Paris", "Tokyo")


def test_the_demo_prints_nothing_of_the_libraries():
    run = python(*COMMAND, "demo", "--model", f"huggingface:{SMALL_MODEL}")
    assert "Japan  [edit" in run.stdout
    assert run.stderr == ""


@pytest.mark.slow
def test_the_demo_on_the_default_model():
    run = python(*COMMAND, "demo")
    answers = [line for line in run.stdout.splitlines() if line.startswith("Answer")]
    assert (answers, run.stderr) == (["Answer: Paris", "Answer: Tokyo"], "")


def example(name, monkeypatch, capsys, *arguments):
    monkeypatch.setattr(sys, "argv", [name, *arguments])
    runpy.run_path(str(EXAMPLES / name))
    return capsys.readouterr().out


def test_the_local_quickstart(monkeypatch, capsys):
    out = example("quickstart_local.py", monkeypatch, capsys, SMALL_MODEL)
    assert "Answer: Ana Ruiz" in out
    assert out.count("Boca Juniors [edit]") == 2


def test_the_openai_quickstart(monkeypatch, capsys):
    script = {"Boca": "La Bombonera", "Inter Miami": "Chase Stadium", "Messi": "Inter Miami"}
    with OpenAIServer(script) as server:
        for name, value in server.environment.items():
            monkeypatch.setenv(name, value)
        lines = example("quickstart_openai.py", monkeypatch, capsys).splitlines()
    assert (lines[0], lines[-1]) == ("Before: Chase Stadium", "After: La Bombonera")

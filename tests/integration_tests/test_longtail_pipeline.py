import json

import pytest
from typer.testing import CliRunner

from langchain_pokemqa.cli import longtail as cli
from langchain_pokemqa.disk import replacing
from langchain_pokemqa.edits import EditStore
from langchain_pokemqa.edits.files import read_edits
from langchain_pokemqa.errors import InputError, ProviderError
from langchain_pokemqa.longtail import (
    Fact,
    KnowledgeGraph,
    PassageIndex,
    Question,
    evaluate,
    generate,
    read_rows,
)
from langchain_pokemqa.longtail.passages import passage
from langchain_pokemqa.models import load_model
from tests.support.graphs import sample_table, scripted_model

FACTS = [
    Fact(subject_label=f"Mill {number}", property_label="owner", object_label="Ines Roe")
    for number in range(6)
]


def write_question(request):
    subject, relation, _ = request.removeprefix("Fact: ").split(" | ")
    return f"What is the {relation} of {subject}?"


def test_generation_resumes_after_a_failure(tmp_path):
    def failing(request):
        if "Mill 4" in request:
            raise ConnectionError("gone")
        return write_question(request)

    out = tmp_path / "questions.jsonl"
    with pytest.raises(ProviderError, match="gone"):
        generate(FACTS, scripted_model(failing)[0], out, batch_size=2)
    assert len(read_rows(out, Question)) == 4
    with (tmp_path / "replies.jsonl").open("a") as log:
        log.write('\n{"half a li')
    llm, requests = scripted_model(write_question)
    generate(FACTS, llm, out, batch_size=2)
    assert not any(f"Mill {number}" in request for request in requests for number in range(4))
    expected = [f"What is the owner of Mill {number}?" for number in range(6)]
    assert [row.question for row in read_rows(str(out), Question)] == expected


def test_rejections_are_counted(tmp_path):
    llm, _ = scripted_model(lambda _: "Who owns it?")
    report = generate(FACTS, llm, tmp_path / "questions.jsonl")
    assert (report.questions, report.rejected) == ([], {"loses its subject": 6})


@pytest.mark.parametrize(
    ("reply", "error"),
    [
        ("It is Port Orla.", None),
        ("Orlaville", None),
        ("I don't know", "no answer"),
        ("Ines Roe", "repeats the subject"),
        ("Vesk", "wrong granularity"),
        ("Port Orlo", "near miss"),
        ("Leeds", "wrong answer"),
    ],
)
def test_error_kinds(tmp_path, reply, error):
    sample_table(tmp_path, ["orla P17 vesk"], {"orla": "Port Orla", "vesk": "Vesk"})
    asked = Question(
        question="Where was Ines Roe born?",
        answers=["Port Orla", "Orlaville"],
        subject_label="Ines Roe",
        object_id="orla",
    )
    llm, graph = scripted_model(lambda _: reply)[0], KnowledgeGraph(tmp_path / "out")
    assert evaluate([asked], llm, tmp_path, graph=graph).outcomes[0].error == error


def test_a_graph_opens_after_a_killed_build(tmp_path):
    sample_table(tmp_path, ["orla P17 vesk"], {"orla": "Port Orla", "vesk": "Vesk"})
    KnowledgeGraph(tmp_path / "out")
    [tables] = (tmp_path / "out/graph").glob("*.duckdb")
    never_finished = replacing(tables)
    draft = tables.replace(never_finished.__enter__())
    assert KnowledgeGraph(tmp_path / "out").find("Where is Port Orla?") == ["orla"]
    assert not draft.exists()


def test_a_withheld_passage_costs_no_call_and_does_no_harm(tmp_path):
    index = PassageIndex()
    index.add([passage("Ines Roe was born in Orla.", "Ines Roe")])
    questions = [
        Question(question="Where was Ines Roe born?", answers=["Orla"]),
        Question(question="Where was Tom Oake born?", answers=["Leeds"]),
    ]
    llm, requests = scripted_model(lambda request: "Orla" if "Orla" in request else "Leeds")
    report = evaluate(questions, llm, tmp_path, index=index)
    closed, read = report.scores.values()
    assert (closed.accuracy, read.accuracy, read.helped, read.harmed) == (0.5, 1, 1, 0)
    assert (read.passages_shown, read.top_k[1], len(requests)) == (1, 0.5, 3)
    assert [edit.sentence for edit in report.edits()] == ["Where was Ines Roe born? Orla"]


def test_another_model_is_asked_afresh(tmp_path):
    questions = [Question(question="Where is Orla?", answers=["Vesk"])]
    for name in ("Vesk", "Leeds"):
        llm, _ = scripted_model(lambda _, name=name: name)
        llm.model_name = name
        assert evaluate(questions, llm, tmp_path).outcomes[0].answer == name


def test_a_bad_row_is_reported_with_its_line(tmp_path):
    (tmp_path / "q.jsonl").write_text(
        '{"question": "Why?", "answers": ["x"]}\n{"question": "How?"}'
    )
    with pytest.raises(InputError, match="line 2: answers"):
        read_rows(tmp_path / "q.jsonl", Question)


def run(command):
    return CliRunner().invoke(cli.app, command.split(), catch_exceptions=False).stdout


def test_from_a_graph_to_edits_on_the_command_line(tmp_path, monkeypatch):
    def reply(request):
        if request.startswith("Fact"):
            return write_question(request)
        return "Ines Roe" if "Ines Roe" in request else "Nobody"

    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(cli, "named_model", lambda *_: scripted_model(reply)[0])
    labels = {"mill": "Orla Mill", "hub": "Vesk Mill", "roe": "Ines Roe", "P1": "owner"}
    sample_table(tmp_path, ["mill P1 roe", "hub P1 roe", "hub P2 a", "hub P2 b"], labels)
    (tmp_path / "p.jsonl").write_text('{"title": "Orla Mill", "text": "Ines Roe owns the mill."}')

    assert "kept" in run("sample graph.tsv --labels labels.json --coarse 3 9 --out tail")
    assert (tmp_path / "tail/degrees.png").read_bytes().startswith(b"\x89PNG")
    assert (tmp_path / "tail/properties.png").read_bytes().startswith(b"\x89PNG")
    assert "Wrote 2 questions" in run("generate tail")
    command = "evaluate tail --passages p.jsonl --graph tail --oracle --to-edits missed.csv"
    assert "answer in top 1" in run(command)
    scores = json.loads(run(f"{command} --json"))
    assert {mode: one["accuracy"] for mode, one in scores.items()} == {
        "closed-book": 0,
        "passage": 0.5,
        "graph": 0.5,
        "oracle (sees the answer)": 0.5,
    }
    store = EditStore()
    store.add(read_edits("missed.csv"))
    assert {(edit.subject, edit.relation, edit.object) for edit in store.list()} == {
        ("Orla Mill", "owner", "Ines Roe"),
        ("Vesk Mill", "owner", "Ines Roe"),
    }
    with pytest.raises(InputError, match="also an input"):
        run("generate tail/fine.jsonl --out tail/fine.jsonl")


@pytest.mark.slow
def test_a_real_model_reads_a_passage(tmp_path):
    index = PassageIndex()
    index.add([passage("Ines Roe is a sculptor who was born in Bergen.", "Ines Roe")])
    asked = Question(question="In which city was Ines Roe born?", answers=["Bergen"])
    llm = load_model("huggingface:HuggingFaceTB/SmolLM2-135M-Instruct")
    report = evaluate([asked], llm, tmp_path, index=index)
    assert [scores.accuracy for scores in report.scores.values()] == [0, 1]

import json
import math
import re
import shutil

import pytest
import torch
from langchain_core.embeddings import Embeddings
from typer.testing import CliRunner

from langchain_pokemqa.cli import app
from langchain_pokemqa.edits import Edit, EditStore
from langchain_pokemqa.encoders.paper_networks import Disambiguator, PreDetector
from langchain_pokemqa.errors import InputError, ProviderError
from langchain_pokemqa.scope import ScopeDetector
from langchain_pokemqa.scope.paper import PaperMatcher
from langchain_pokemqa.training.paper_detector import train_disambiguator, train_pre_detector
from langchain_pokemqa.training.paper_examples import read_examples, split_examples
from tests.support.openai_server import Fault, OpenAIServer
from tests.support.paper import EXAMPLES, NAMES, write_encoder, write_examples_file


@pytest.fixture(scope="module")
def encoder(tmp_path_factory):
    return write_encoder(tmp_path_factory.mktemp("encoder"))


@pytest.fixture(scope="module")
def trained(tmp_path_factory, encoder):
    out = tmp_path_factory.mktemp("detector")
    settings = {"encoder": encoder, "rate": 3e-3, "batch_size": 48, "validate_every": 50}
    train_pre_detector(EXAMPLES, out, max_steps=100, **settings)
    train_disambiguator(EXAMPLES, out, max_steps=300, dropout=False, **settings)
    return out


def metrics_of(folder, stage):
    return json.loads((folder / stage / "metrics.json").read_text())


def train(*arguments):
    return CliRunner().invoke(app, ["train", *map(str, arguments)], catch_exceptions=False)


def test_both_stages_learn(trained):
    assert metrics_of(trained, "pre-detector")["best"]["score"] > 0.9
    assert metrics_of(trained, "disambiguator")["best"]["success_rate"] > 0.5  # Chance is 1/12.


def test_trained_detector_finds_held_out_edits_and_no_others(trained):
    stored, absent = reversed(split_examples(EXAMPLES))
    store = EditStore()
    store.add(Edit(statement=sentence) for sentence in stored)
    detector = ScopeDetector.from_trained(store, trained)
    found = [[d.page_content for d in detector.invoke(asked[0])] for asked in stored.values()]
    assert sum(hit == [sentence] for hit, sentence in zip(found, stored, strict=True)) >= 10
    assert sum(bool(detector.invoke(asked[0])) for asked in absent.values()) <= 2


def test_scores_in_use_are_the_scores_in_training(trained):
    sentences = ["The coach of Ada is Zed.", "Zed.", "The tutor of Bo is Zed. " * 99] * 50
    question = "Who is the coach of Ada?"
    pairs = torch.tensor([[index, 0] for index in range(len(sentences))])
    matcher = PaperMatcher.load(trained)
    asked = torch.tensor(matcher.pre_detector.embed_query(question))
    stated = torch.tensor(matcher.pre_detector.embed_documents(sentences[:3]))
    in_use = {
        PreDetector: (-(stated - asked).square().sum(1)).exp().tolist(),
        Disambiguator: [matcher.disambiguator([(s, question)])[0] for s in sentences[:3]],
    }
    for kind, expected in in_use.items():
        network = kind(trained / kind.stage)
        scores = network.log_odds(network.tokenize(sentences), network.tokenize([question]), pairs)
        assert scores.sigmoid().tolist() == pytest.approx(expected * 50, abs=1e-4)
        scores.sum().backward()
        assert network.model.get_input_embeddings().weight.grad.abs().sum() > 0


def test_patience_stops_training_and_the_best_step_is_kept(encoder, tmp_path):
    settings = {"encoder": encoder, "rate": 0.05, "validate_every": 1, "patience": 3}
    metrics = train_pre_detector(EXAMPLES, tmp_path / "long", **settings)
    best = metrics["best"]
    assert metrics["stopped_by"] == "patience"
    assert best["score"] == max(entry["score"] for entry in metrics["history"])
    assert best["step"] < metrics["history"][-1]["step"]
    train_pre_detector(EXAMPLES, tmp_path / "short", max_steps=best["step"], **settings)
    long, short = (tmp_path / name / "pre-detector/model.safetensors" for name in ("long", "short"))
    assert long.read_bytes() == short.read_bytes()


def test_bad_settings_and_folders_are_explained(encoder, trained, tmp_path):
    with pytest.raises(InputError, match="rate must be above 0"):
        train_pre_detector(EXAMPLES, tmp_path, encoder=encoder, rate=math.nan)
    with pytest.raises(ProviderError, match="Cannot load the encoder"):
        train_pre_detector(EXAMPLES, tmp_path, encoder=tmp_path)
    with pytest.raises(InputError, match="already holds a model"):
        train_pre_detector(EXAMPLES, trained, encoder=encoder)
    shutil.copytree(trained / "pre-detector", tmp_path / "pre-detector")
    with pytest.raises(InputError, match="no trained disambiguator"):
        PaperMatcher.load(tmp_path)
    assert PaperMatcher.load(tmp_path, disambiguate=False).disambiguator is None


class Ruler(Embeddings):
    """Puts a text at the point that its number gives, so that a test can set the distances."""

    def embed_query(self, text):
        return [float(re.search(r"\d[\d.]*\d", text)[0]), 0.0]

    def embed_documents(self, texts):
        return list(map(self.embed_query, texts))


def detect(points, verdicts, **fields):
    store = EditStore()
    store.add(
        Edit(subject="Ada", relation="mark" if fields else "x" * n, object=str(point), **fields)
        for n, point in enumerate(points, 1)
    )

    def disambiguator(pairs):
        return [verdicts.get(Ruler().embed_query(sentence)[0], 0) for sentence, _ in pairs]

    matcher = PaperMatcher(Ruler(), None if verdicts is None else disambiguator)
    found = ScopeDetector(store=store, matcher=matcher).invoke("At 0.0?")
    return [float(document.metadata["object"]) for document in found]


@pytest.mark.parametrize(
    ("points", "verdicts", "expected"),
    [
        ([], {}, []),
        ([0.84], {0.84: 1}, []),  # The square root of ln 2 is 0.8326.
        ([0.83, 0.84], {}, [0.83]),
        ([0.1, 0.2, 0.3, 0.9], {0.1: 0.6, 0.2: 0.9, 0.9: 1}, [0.2]),
        ([0.1, 0.2], {0.1: 0.49}, []),
        ([0.2, 0.1], None, [0.1]),
        ([n / 100 for n in range(1, 41)], {0.4: 0.5}, [0.4]),
    ],
)
def test_the_papers_retrieval_algorithm(points, verdicts, expected):
    assert detect(points, verdicts) == expected


def test_a_many_valued_relation_gives_its_values():
    assert detect([0.3, 0.1], {0.1: 0.9}, multi=True) == [0.3, 0.1]


def test_command_trains_from_a_file_with_the_papers_settings(encoder, tmp_path):
    file = write_examples_file(tmp_path / "questions.json")
    result = train(file, "--out", tmp_path, "--encoder", encoder, "--max-minutes", 1e-9, "--json")
    printed = json.loads(result.stdout)
    for stage, expected in {"pre-detector": (1024, 20), "disambiguator": (256, 1)}.items():
        assert printed[stage] == metrics_of(tmp_path, stage)
        settings = printed[stage]["settings"]
        assert (settings["batch_size"], settings["negatives"]) == expected
        assert (settings["rate"], printed[stage]["stopped_by"]) == (1e-5, "max_minutes")


def test_command_writes_questions_for_a_store_and_resumes(encoder, tmp_path):
    with EditStore(tmp_path / "edits") as store:
        store.add(Edit(subject=name, relation="coach", object="Zed") for name in NAMES)

    def write(request):
        if len(server.requests) == 14:
            server.outage = Fault(401)
        opening = ["Who", "Which person", "What person", "Who"][request.asked.count("Use other")]
        name = re.search(r"Fact: (\w+)", request.asked)[1]
        return f"{opening} coaches {name}?"

    out = tmp_path / "detector"
    with OpenAIServer(write) as server:
        arguments = ["--store", tmp_path / "edits", "--out", out, "--encoder", encoder]
        arguments += ["--model", "openai:any", "--base-url", server.url, "--max-steps", 1]
        with pytest.raises(ProviderError):
            train(*arguments)
        answered = sum(request.tokens_sent > 0 for request in server.requests)
        server.outage, server.requests[:] = None, [None] * 100
        assert "disambiguator: Success Rate" in train(*arguments).stdout
        assert 0 < len(server.requests) - 100 == 30 - answered < 30
    assert read_examples(out / "questions.json")["The coach of Bo is Zed."] == [
        "Who coaches Bo?",
        "Which person coaches Bo?",
        "What person coaches Bo?",
    ]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["a.json", "--store", "edits"], "--store does not go with a file"),
        (["--part", "judge"], "go together"),
        (["--part", "judge", "--data", ".", "--max-minutes", "1"], "--max-minutes does not go"),
        (["--part", "planner", "--data", "."], "is a folder"),
    ],
)
def test_command_refuses_options_that_conflict(tmp_path, arguments, message):
    with pytest.raises(InputError, match=message):
        train(*arguments, "--out", tmp_path)


@pytest.mark.slow
def test_the_default_encoder_trains_and_loads(tmp_path):
    file = write_examples_file(tmp_path / "questions.json")
    train(file, "--out", tmp_path, "--max-steps", 1, "--batch-size", 4)
    store = EditStore()
    store.add(Edit(statement="The coach of Ada is Zed."))
    [same] = ScopeDetector.from_trained(store, tmp_path).invoke("The coach of Ada is Zed.")
    assert same.metadata["score"] == pytest.approx(1, abs=1e-3)

import json

import pytest

from langchain_pokemqa.encoders.judge import Judge, Task
from langchain_pokemqa.encoders.planner import Planner
from langchain_pokemqa.encoders.plans import OTHER, read_actions
from langchain_pokemqa.training.corpora import Corpora
from langchain_pokemqa.training.planner_examples import PlannerExamples
from langchain_pokemqa.training.planner_targets import build_vocabulary, spell
from langchain_pokemqa.training.sampling import Sampler
from langchain_pokemqa.training.wordings import FOLDER, read_domains
from tests.support.commands import pokemqa

NAMES = ["Ida Berg", "Omar Diaz", "Lund", "New Lund", "Norvia", "Norvish", "Ostrow Motor Works"]
TRIPLES = ["0 P19 2", "1 P19 3", "0 P27 4", "4 P37 5", "6 P159 2"]
CHAIN = {
    "questions": ["What is the capital of the country Ida Berg is a citizen of?"],
    "orig": {"new_triples": [["", "P27", ""], ["", "P36", ""]], "new_triples_labeled": [NAMES]},
}
FILES = {
    "wiki27k/entity2label.txt": "\n".join(f"{n}\t{name}" for n, name in enumerate(NAMES)),
    "wiki27k/entity2definition.txt": "2\tcharming town",
    "wiki27k/triples.tsv": "\n".join(TRIPLES).replace(" ", "\t"),
    "wikidata/properties_with_labels.txt": "\n".join(
        f"P9{n}\tgrade {n}\ta level\trank {n}\tquantity" for n in range(14)
    ),
    "mquake/train.json": json.dumps([CHAIN]),
    "mquake/cloze_templates.json": json.dumps({"P19": "[X] was born in __"}),
    "mquake/question_templates.json": json.dumps({"P19": "Where was [X] born?"}),
    "pokemqa/cls-filtered.json": json.dumps(
        [{"edit": "Ida Berg was born in Lund", "questions": ["Where is Ida Berg from?"]}]
    ),
    "questions/annotated_wd_data_train_answerable.txt": "1\tP19\t3\twhere was omar diaz born",
}


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    folder = tmp_path_factory.mktemp("data")
    for name, text in FILES.items():
        (folder / name).parent.mkdir(exist_ok=True)
        (folder / name).write_text(text)
    return folder


def test_every_spelled_plan_reads_back_with_its_name_and_hops(data):
    examples = PlannerExamples(Sampler(Corpora(data)))
    examples.draw.seed(0)
    vocabulary = build_vocabulary(examples.learned.values())
    numbers = {entry: number for number, entry in enumerate(vocabulary)}
    checked = 0
    for example in (examples.sample() for _ in range(500)):
        if example.mode != OTHER and (spelled := spell(example, numbers)):
            question, actions = spelled
            mention, hops = read_actions(actions[2:], question, vocabulary)
            assert question[slice(*mention)] == example.name
            assert len(hops) == len(example.hops)
            checked += 1
    assert checked > 400


def test_no_benchmark_domain_is_in_the_phrasebook():
    held_out = {path.stem for path in FOLDER.parents[2].glob("benchmarks/private_domains/*/*.json")}
    assert len(held_out) == 17
    assert held_out.isdisjoint(read_domains())


def rebuilt(part, data, folder):
    out = folder / f"{part}.safetensors"
    pokemqa("train", "--part", part, "--data", data, "--out", out, "--steps", 2, "--batch-size", 4)
    return out


def test_the_judge_is_rebuilt_by_one_command(data, tmp_path):
    scores = Judge(rebuilt("judge", data, tmp_path))(
        Task.ANSWERS, [("who owns it?", "it is owned by"), ("who owns it?", "rainfall in may")]
    )
    assert scores[0] > scores[1]


def test_the_planner_is_rebuilt_by_one_command(data, tmp_path):
    assert (
        0 < Planner(rebuilt("planner", data, tmp_path)).plan("Who is Ida?").chain_probability <= 1
    )

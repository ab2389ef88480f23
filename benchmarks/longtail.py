"""Accuracy of the long-tail pipeline. docs/longtail.md gives the commands and data sources."""

import json
import random
from pathlib import Path
from typing import Annotated

import typer

from langchain_pokemqa import longtail
from langchain_pokemqa.cli.options import BaseUrlOption, ModelOption
from langchain_pokemqa.evaluation.scoring import contains_answer
from langchain_pokemqa.longtail import ranking
from langchain_pokemqa.longtail.graph import Neighbourhood
from langchain_pokemqa.longtail.records import Fact, Question, read_rows
from langchain_pokemqa.models import DEFAULT_MODEL, load_model
from langchain_pokemqa.progress import progress

app = typer.Typer(help=__doc__)
Passages = Annotated[list[Path], typer.Option(help="A passage file; repeatable.")]
Tuning = Annotated[bool, typer.Option(help="Use the tuning fifth, not the test part.")]


def part(records, tuning=False):
    return [record for at, record in enumerate(records) if (at % 5 == 0) == tuning]


def open_index(passages, out):
    return longtail.PassageIndex.from_files(*passages, path=out / "index")


def open_model(model, base_url):
    return load_model(model or DEFAULT_MODEL, base_url, disable_streaming=True)


def sample_wiki27k(data, out):
    longtail.sample(
        data / "triples.tsv",
        out / "wiki27k",
        labels=[data / "entity2label.txt", data / "relation2label.json"],
        descriptions=[data / "entity2definition.txt"],
    )
    return longtail.KnowledgeGraph(out / "wiki27k")


def show(report):
    for mode, scores in report.scores.items():
        print(mode, scores.model_dump_json())


@app.command()
def popqa(
    data: Path,
    out: Path,
    passages: Passages,
    count: int = 300,
    tuning: Tuning = False,
    model: ModelOption = None,
    base_url: BaseUrlOption = None,
):
    """Closed-book, with retrieval, and with each question's gold passages removed."""
    records = random.Random(0).sample(part(json.loads(data.read_text()), tuning), count)
    questions = [
        Question(
            question=record["question"],
            answers=json.loads(record["possible_answers"]),
            subject_label=record["subj"],
            band=record["prop"],
        )
        for record in records
    ]
    llm, index = open_model(model, base_url), open_index(passages, out)
    show(longtail.evaluate(questions, llm, out / "popqa", index=index, batch_size=1))

    gold = {}
    for record in records:
        titles = gold.setdefault(" ".join(record["question"].split()), set())
        titles.update(paragraph["title"] for paragraph in record["paragraphs"])
    search = index.search
    index.search = lambda query, k: [
        one for one in search(query, 2 * k) if one.metadata["title"] not in gold[query]
    ][:k]
    print("Without the gold passages:")
    show(longtail.evaluate(questions, llm, out / "popqa", index=index, batch_size=1))


@app.command()
def pipeline(
    data: Path,
    out: Path,
    passages: Passages,
    count: Annotated[int, typer.Option(help="Facts from each band.")] = 165,
    tuning: Tuning = False,
    model: ModelOption = None,
    base_url: BaseUrlOption = None,
):
    """Sample Wiki27K, generate questions and evaluate them."""
    graph, folder = sample_wiki27k(data, out), out / "wiki27k"
    bands = [read_rows(folder / f"{band}.jsonl", Fact) for band in ("fine", "coarse")]
    facts = [fact for band in bands for fact in part(band, tuning)[:count]]
    llm = open_model(model, base_url)
    written = longtail.generate(facts, llm, folder / "questions.jsonl", batch_size=1)
    print(f"{len(written.questions)} questions from {len(facts)} facts", written.rejected)
    index = open_index(passages, out)
    show(longtail.evaluate(written.questions, llm, folder, index=index, graph=graph, batch_size=1))


class WithoutNeighbours(longtail.KnowledgeGraph):
    def neighbourhood(self, entity, hidden=()):
        return Neighbourhood(super().neighbourhood(entity).names, [])


def triples_with_passages(data, passages):
    """A templated question for each triple whose subject has a passage that names the object."""
    pairs = (line.split("\t") for line in (data / "entity2label.txt").read_text().splitlines())
    labels = {key: label.encode().decode("unicode_escape") for key, label in pairs}
    labels |= json.loads((data / "relation2label.json").read_text())
    texts = {}
    for one in (one for path in passages for one in longtail.read_passages(path)):
        texts.setdefault(one.metadata["title"], []).append(one.page_content)
    triples = [line.split("\t") for line in (data / "triples.tsv").read_text().splitlines()]
    objects = {}
    for subject, relation, answer in triples:
        objects.setdefault((subject, relation), []).append(labels[answer])
    return [
        Question(
            question=f"What is the {labels[relation]} of {labels[subject]}?",
            answers=[labels[answer]],
            other_answers=objects[subject, relation],
            subject_id=subject,
            object_id=answer,
        )
        for subject, relation, answer in triples
        if any(contains_answer(text, [labels[answer]]) for text in texts.get(labels[subject], ()))
    ]


@app.command()
def reranking(data: Path, out: Path, passages: Passages, tuning: Tuning = False):
    """Top-k retrieval on the Wiki27K triples that have passages. No language model is called."""
    graph, index = sample_wiki27k(data, out), open_index(passages, out)
    bare = WithoutNeighbours(out / "wiki27k")
    questions = part(triples_with_passages(data, passages), tuning)
    rankers = {
        "dense": lambda asked: ranking.dense_ranking(asked, index),
        "subject's name only": lambda asked: ranking.blind_ranking(asked, index, bare),
        "graph": lambda asked: ranking.blind_ranking(asked, index, graph),
        "oracle": lambda asked: ranking.oracle_ranking(asked, index, graph),
    }
    for name, rank in rankers.items():
        ranks = [ranking.answer_rank(rank(one), one.answers) for one in progress(questions, name)]
        print(name, f"{ranks.count(1)}/{len(ranks)}", ranking.top_k_accuracy(ranks))


if __name__ == "__main__":
    app()

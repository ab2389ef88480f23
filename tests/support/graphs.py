"""Small graphs, dumps and models for the long-tail tests."""

import json

from langchain_core.runnables import RunnableLambda

from langchain_pokemqa.longtail import Fact, read_rows, sample

BANDS = {"fine": (1, 2), "coarse": (3, 100), "charts": False}


def sample_table(folder, triples, labels, **options):
    """Sample triples written as "subject property object"; an id without a label gets its own."""
    ids = {part for triple in triples for part in triple.split()}
    names = {name: f"name{name}" for name in ids} | labels
    graph, label_file = folder / "graph.tsv", folder / "labels.json"
    graph.write_text("".join("\t".join(triple.split()) + "\n" for triple in triples))
    label_file.write_text(json.dumps({key: name for key, name in names.items() if name}))
    return sample(graph, folder / "out", labels=[label_file], **BANDS | options)


def facts(folder, band="fine"):
    return read_rows(folder / "out" / f"{band}.jsonl", Fact)


def statement(value, rank="normal", until=None):
    datavalue = {"value": value}
    if value.startswith("Q"):
        datavalue = {"value": {"entity-type": "item", "numeric-id": int(value[1:]), "id": value}}
    qualifiers = {"P582": [{"datavalue": {"value": {"time": f"+{until}-01-01T00:00:00Z"}}}]}
    found = {"mainsnak": {"datavalue": datavalue}, "rank": rank}
    return found | ({"qualifiers": qualifiers} if until else {})


def entity(name, label, language="en", aliases=(), **claims):
    return {
        "id": name,
        "labels": {language: {"value": label}},
        "aliases": {language: [{"value": alias} for alias in aliases]} if aliases else [],
        "claims": claims or [],
    }


def dump_text(entities):
    return "[\n" + ",\n".join(map(json.dumps, entities)) + "\n]\n"


def scripted_model(reply):
    """A model that answers `reply(request)`, and the list of the requests that it gets."""
    requests = []

    def answer(messages, **_):
        requests.append(messages[-1].content)
        return reply(requests[-1])

    return RunnableLambda(answer), requests

"""What the accuracy benchmarks share: the split into tuning and test records, and the report."""

import json
from pathlib import Path

from langchain_pokemqa import EditStore
from langchain_pokemqa.edits import edit_from_rewrite
from langchain_pokemqa.evaluation.scoring import wilson_interval


def read(path):
    return json.loads(Path(path).read_text("utf-8"))


def part_of(records, part):
    """Every fifth record is for tuning, and the rest for the test."""
    return [
        record
        for position, record in enumerate(records)
        if (record.get("case_id", position) % 5 == 0) == (part == "tuning")
    ]


def store_of(rewrites):
    store = EditStore()
    store.add([edit_from_rewrite(rewrite) for rewrite in rewrites])
    return store


def report(name, outcomes):
    low, high = wilson_interval(sum(outcomes), len(outcomes))
    share = sum(outcomes) / len(outcomes)
    print(f"{name}: {share:.2%} of {len(outcomes)} (95%: {low:.1%} to {high:.1%})", flush=True)

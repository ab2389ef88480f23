"""How often the default linker's key mention is the gold one, before any search.

    python benchmarks/mentions.py --mquake MQuAKE-CF-3k.json --webqsp webqsp-entities.json

A mention is right if it equals the gold text under `name_key`: case, accents, punctuation and a
leading "the" aside. Every fifth record is for tuning, and is left out unless --tuning is given.
"""

import argparse
import json
import random
from pathlib import Path

from langchain_pokemqa.encoders.planner import load_planner
from langchain_pokemqa.knowledge.linking import MAX_SEARCHES
from langchain_pokemqa.knowledge.mentions import candidate_mentions
from langchain_pokemqa.progress import progress
from langchain_pokemqa.text import name_key

BATCH = 256


def mquake_questions(path, tuning):
    """All three phrasings; the gold mention is the subject of the first hop."""
    return [
        (question, case["orig"]["triples_labeled"][0][0])
        for case in json.loads(path.read_bytes())
        if (case["case_id"] % 5 == 0) == tuning
        for question in case["questions"]
    ]


def webqsp_questions(path, tuning):
    return [
        (record["utterance"], record["main_entity_tokens"])
        for position, record in enumerate(json.loads(path.read_bytes()))
        if (position % 5 == 0) == tuning
    ]


def candidates_of(questions):
    """Planning a batch first fills the planner's cache, which is faster than one at a time."""
    for start in progress(range(0, len(questions), BATCH), "Finding mentions"):
        batch = questions[start : start + BATCH]
        load_planner().plans(batch)
        yield from map(candidate_mentions, batch)


def report(name, labelled, options):
    if options.sample and options.sample < len(labelled):
        labelled = random.Random(0).sample(labelled, options.sample)
    first = among = 0
    found = candidates_of([question for question, _ in labelled])
    for (question, gold), mentions in zip(labelled, found, strict=True):
        right = [name_key(mention) == name_key(gold) for mention in mentions[:MAX_SEARCHES]]
        first += any(right[:1])
        among += any(right)
        if options.tuning and not any(right[:1]):
            print(f"{question} | gold: {gold} | found: {mentions}")
    total = len(labelled)
    print(
        f"{name}: {total:,} questions, first candidate {first / total:.1%}, "
        f"among the first {MAX_SEARCHES} {among / total:.1%}"
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--mquake", type=Path, help="MQuAKE-CF-3k.json")
    parser.add_argument("--webqsp", type=Path, help="WebQSP's test questions with entity spans")
    parser.add_argument("--tuning", action="store_true", help="use the tuning fifth; list misses")
    parser.add_argument("--sample", type=int, help="at most this many random questions a file")
    options = parser.parse_args()
    if not (options.mquake or options.webqsp):
        parser.error("give --mquake, --webqsp or both")
    if options.mquake:
        report("MQuAKE", mquake_questions(options.mquake, options.tuning), options)
    if options.webqsp:
        report("WebQSP", webqsp_questions(options.webqsp, options.tuning), options)


if __name__ == "__main__":
    main()

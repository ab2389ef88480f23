"""How often the default linker's key mention is the gold one, before any search.

    python benchmarks/mentions.py --mquake MQuAKE-CF-3k.json --webqsp webqsp-entities.json

A mention is right if it equals the gold text under `name_key`: case, accents, punctuation and a
leading "the" aside. Every fifth record is for tuning, and is left out unless --tuning is given.
"""

import argparse
import json
import time
from pathlib import Path

from langchain_pokemqa.knowledge.linking import MAX_SEARCHES
from langchain_pokemqa.knowledge.mentions import candidate_mentions
from langchain_pokemqa.progress import progress
from langchain_pokemqa.text import name_key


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


def report(name, questions, show_misses):
    first = among = 0
    candidate_mentions(questions[0][0])
    started = time.process_time()
    for question, gold in progress(questions, name):
        mentions = candidate_mentions(question)[:MAX_SEARCHES]
        right = [name_key(mention) == name_key(gold) for mention in mentions]
        first += any(right[:1])
        among += any(right)
        if show_misses and not any(right[:1]):
            print(f"{question} | gold: {gold} | found: {mentions}")
    total = len(questions)
    milliseconds = 1000 * (time.process_time() - started) / total
    print(
        f"{name}: {total:,} questions, first candidate {first / total:.1%}, "
        f"among the {MAX_SEARCHES} searched {among / total:.1%}, {milliseconds:.1f} CPU ms each"
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--mquake", type=Path, help="MQuAKE-CF-3k.json")
    parser.add_argument("--webqsp", type=Path, help="WebQSP's test questions with entity spans")
    parser.add_argument("--tuning", action="store_true", help="use the tuning fifth; list misses")
    options = parser.parse_args()
    if not (options.mquake or options.webqsp):
        parser.error("give --mquake, --webqsp or both")
    if options.mquake:
        report("MQuAKE", mquake_questions(options.mquake, options.tuning), options.tuning)
    if options.webqsp:
        report("WebQSP", webqsp_questions(options.webqsp, options.tuning), options.tuning)


if __name__ == "__main__":
    main()

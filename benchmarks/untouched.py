"""Do questions that no edit touches get the same answer from a full store as from an empty one?

The full store has all the file's edits except those on a sampled question's chain of facts, as the
data gives it or as the model recalls it, under any name that the data lists for an entity.
"""

import argparse
import random
import re
from collections import defaultdict
from itertools import repeat

from parts import part_of, read, report, store_of

from langchain_pokemqa import EditStore, PokeMQA
from langchain_pokemqa.models import load_model
from langchain_pokemqa.text import name_key


def entities_by_alias(cases):
    entities = defaultdict(set)
    for case in cases:
        for hop in case["single_hops"] + case["new_single_hops"]:
            for alias in hop["answer_alias"]:
                entities[name_key(alias)].add(name_key(hop["answer"]))
    return entities


def facts_on_the_way(case, result, entities):
    relations = [relation for _, relation, _ in case["orig"]["triples"]]
    subjects = [subject for subject, _, _ in case["orig"]["triples_labeled"]]
    recalled = [hop["answer"] for hop in result["hops"]]
    names = {name_key(name) for name in subjects + recalled}
    names = names.union(*(entities[name] for name in names))
    return {(name, relation) for name in names for relation in relations}


def main():
    parser = argparse.ArgumentParser(description=re.sub(r"\s+", " ", __doc__))
    parser.add_argument("file", help="MQuAKE-2002.json")
    parser.add_argument("--part", choices=["test", "tuning"], default="test")
    parser.add_argument("--sample", type=int, default=200)
    parser.add_argument("--model", required=True)
    parser.add_argument("--base-url")
    options = parser.parse_args()
    cases = read(options.file)
    rewrites = [rewrite for case in cases for rewrite in case["requested_rewrite"]]
    sample = random.Random(0).sample(part_of(cases, options.part), options.sample)
    llm = load_model(options.model, options.base_url, disable_streaming=True)
    empty = PokeMQA(llm=llm, store=EditStore())
    before = [empty.invoke(case["questions"][0]) for case in sample]
    touched = set().union(*map(facts_on_the_way, sample, before, repeat(entities_by_alias(cases))))
    store = store_of(
        r for r in rewrites if (name_key(r["subject"]), r["relation_id"]) not in touched
    )
    full = PokeMQA(llm=llm, store=store)
    same = []
    for earlier in before:
        later = full.invoke(earlier["question"])
        same.append(later["answer"] == earlier["answer"])
        if options.part == "tuning" and not same[-1]:
            print(earlier, later, sep="\n  ")
    report(f"Same answer with {len(store)} edits as with none", same)


if __name__ == "__main__":
    main()

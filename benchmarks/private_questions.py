"""Model-written questions in private domains that no training data touches.

Without --model: how many the local planner answers from the edits alone. With it: one fact on each
question's path is removed, and the chain, with default settings, should give no answer.
"""

import argparse
import random
from pathlib import Path

from parts import read, report

from langchain_pokemqa import Edit, EditStore, PokeMQA
from langchain_pokemqa.models import load_model


def store_of(facts):
    store = EditStore()
    store.add([Edit(subject=s, relation=r, object=o) for s, r, o in facts])
    return store


def complete(domain):
    facts, cases = domain["facts"], domain["questions"]
    chain = PokeMQA(store=store_of(facts), decomposer="local", model_knowledge=False)
    for case, result in zip(cases, chain.batch([c["question"] for c in cases]), strict=True):
        yield case, result, result["answer"] == facts[case["path"][-1]][2]


def with_a_fact_missing(domain, llm):
    draw = random.Random(0)
    for case in domain["questions"]:
        missing = draw.choice(case["path"])
        facts = [fact for index, fact in enumerate(domain["facts"]) if index != missing]
        result = PokeMQA(llm=llm, store=store_of(facts)).invoke(case["question"])
        yield case | {"missing": domain["facts"][missing]}, result, result["answer"] is None


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--part", choices=["test", "tuning"], default="test")
    parser.add_argument("--model")
    parser.add_argument("--base-url")
    options = parser.parse_args()
    llm = options.model and load_model(options.model, options.base_url)
    rows = []
    for path in sorted(Path(__file__).with_name("private_domains").glob(f"{options.part}/*.json")):
        domain = read(path)
        for case, result, right in with_a_fact_missing(domain, llm) if llm else complete(domain):
            rows.append((len(case["path"]), result, right))
            if options.part == "tuning" and not right:
                print(case, [domain["facts"][index][1] for index in case["path"]])
                print("  ", [hop.get("evidence", hop) for hop in result["hops"]], result["reason"])
    report("No answer given" if llm else "Right", [right for _, _, right in rows])
    for length in sorted({length for length, _, _ in rows}):
        report(f"  {length} hops", [right for hops, _, right in rows if hops == length])
    wrong = [result for _, result, right in rows if result["answer"] and not right]
    report("Answered wrongly", [result in wrong for _, result, _ in rows])
    guesses = [r for r in wrong if any(hop["source"] == "model" for hop in r["hops"])]
    report("  with a guess by the model", [result in guesses for _, result, _ in rows])


if __name__ == "__main__":
    main()

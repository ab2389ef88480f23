"""Is the edit applied, and does exactly one hop follow it?

A stand-in model answers every hop, so that the count does not depend on what a model knows.
"""

import argparse

from langchain_core.language_models import FakeListChatModel
from parts import part_of, read, report, store_of

from langchain_pokemqa import PokeMQA
from langchain_pokemqa.edits import edit_from_rewrite


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("file", help="RippleEdits' two-hop.json")
    parser.add_argument("--part", choices=["test", "tuning"], default="test")
    options = parser.parse_args()
    cases = read(options.file)
    store = store_of(rewrite for case in cases for rewrite in case["requested_rewrite"])
    chain = PokeMQA(llm=FakeListChatModel(responses=["Lisbon"]), store=store)
    cases = part_of(cases, options.part)
    applied, followed = [], []
    for case, result in zip(cases, chain.batch([c["questions"][0] for c in cases]), strict=True):
        evidence = [hop.get("evidence") for hop in result["hops"]]
        applied.append(evidence[:1] == [edit_from_rewrite(case["requested_rewrite"][0]).sentence])
        followed.append(applied[-1] and len(evidence) == 2 and result["status"] == "answered")
        if options.part == "tuning" and not followed[-1]:
            print(result["question"], [hop["question"] for hop in result["hops"]], result["reason"])
    report("The edit is applied", applied)
    report("Exactly one hop follows it", followed)


if __name__ == "__main__":
    main()

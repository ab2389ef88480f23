"""How often the detector finds the edit that answers, and how often one that does not."""

import argparse

from parts import part_of, read, report, store_of

from langchain_pokemqa import Edit, EditStore, ScopeDetector


def mquake(path, part, detector_for):
    cases = read(path)
    rewrites = [rewrite for case in cases for rewrite in case["requested_rewrite"]]
    detector = detector_for(store_of(rewrites))
    edited = {(r["subject"], r["relation_id"]): r["prompt"] for r in rewrites}
    facts = {
        hop["question"]: (labels[0], ids[1])
        for case in part_of(cases, part)
        for world in ("", "new_")
        for hop, ids, labels in zip(
            case[f"{world}single_hops"],
            case["orig"][f"{world}triples"],
            case["orig"][f"{world}triples_labeled"],
            strict=True,
        )
    }
    for (question, fact), found in zip(facts.items(), detector.batch(list(facts)), strict=True):
        if fact in edited:
            matched = [(d.metadata["subject"], d.metadata["relation"]) for d in found]
            yield "MQuAKE matched", matched == [(fact[0], edited[fact])], question, found
        else:
            yield "MQuAKE wrongly matched", bool(found), question, found


def counterfact(path, part, detector_for):
    records, store = read(path), EditStore()
    store.add([Edit(statement=record["edit_statement"]) for record in records])
    detector = detector_for(store)
    subjects = {record["edit_statement"]: record["subject_name"] for record in records}
    for record in part_of(records, part):
        statement, unrelated = record["edit_statement"], record["unrelated"]
        for question in dict.fromkeys(question for question, _ in record["edit_scope"]):
            found = detector.invoke(question)
            matched = [document.page_content for document in found] == [statement]
            yield "CounterFact matched", matched, f"{question} ({statement})", found
        for question in dict.fromkeys(unrelated["same_subj"]):
            found = detector.invoke(question)
            yield "CounterFact wrong on the same subject", bool(found), question, found
        for question in dict.fromkeys(unrelated["neighbor_subj"]):
            # Some neighbours are the subject of another record, whose edit may rightly answer.
            found = [
                document
                for document in detector.invoke(question)
                if document.page_content == statement
                or subjects.get(document.page_content, "\0") not in question
            ]
            yield "CounterFact wrong on another subject", bool(found), question, found


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--mquake", help="MQuAKE-CF-3k.json")
    parser.add_argument("--counterfact", help="scope.json")
    parser.add_argument("--part", choices=["test", "tuning"], default="test")
    parser.add_argument("--detector", help="a folder written by pokemqa train")
    options = parser.parse_args()

    def detector_for(store):
        if options.detector:
            return ScopeDetector.from_trained(store, options.detector)
        return ScopeDetector(store=store)

    outcomes = {}
    for measure, path in ((mquake, options.mquake), (counterfact, options.counterfact)):
        results = measure(path, options.part, detector_for) if path else ()
        for name, outcome, question, found in results:
            outcomes.setdefault(name, []).append(outcome)
            if options.part == "tuning" and outcome == ("wrong" in name):
                print(f"  {name}: {question} {[d.page_content for d in found]}")
    for name, values in outcomes.items():
        report(name, values)


if __name__ == "__main__":
    main()

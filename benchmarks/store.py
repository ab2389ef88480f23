"""How the edit store scales: import, lookup, accuracy and memory, on seeded synthetic edits.

    python benchmarks/store.py WORK_FOLDER [--sizes 3000 30000 300000]

Each step of each size runs in a process of its own and saves its result, so a run can be resumed.
"""

import argparse
import json
import random
import resource
import shutil
import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from langchain_pokemqa.edits import Edit, EditStore, read_edits, write_edits
from langchain_pokemqa.encoders import SentenceEncoder

Figures = dict[str, float]

RELATIONS = {
    "employer": "Which company employs {}?",
    "lives in": "Where does {} live?",
    "reports to": "Who does {} report to?",
    "{} was born in": "What is the birthplace of {}?",
    "spouse": "Who is {} married to?",
    "studied at": "Where did {} study?",
}
SYLLABLES = [first + vowel for first in "bdfgklmnprstvz" for vowel in "aeiou"]
QUESTIONED_EDITS = 3_000
QUESTIONS = 1_000


def make_edits(size: int) -> list[Edit]:
    """People with two facts each and shared names; every tenth has a free sentence as well.

    A larger size starts with the smaller one's edits, so that all answer the same questions.
    """
    chance = random.Random(0)
    words = sorted({"".join(chance.choices(SYLLABLES, k=3)).title() for _ in range(6_000)})
    chance.shuffle(words)
    people: set[str] = set()
    edits: list[Edit] = []
    while len(edits) < size:
        person = f"{chance.choice(words[:500])} {chance.choice(words[500:4_000])}"
        if person in people:
            continue
        people.add(person)
        for relation in chance.sample(list(RELATIONS), 2):
            edits.append(
                Edit(subject=person, relation=relation, object=chance.choice(words[4_000:]))
            )
        if len(people) % 10 == 0:
            edits.append(Edit(statement=f"{person} parks in bay {chance.randrange(1, 99)}."))
    return edits[:size]


def make_questions() -> list[tuple[str, list[str]]]:
    """Each with the sentences to find. Half ask a known person for a relation that has no edit."""
    chance = random.Random(1)
    edits = make_edits(QUESTIONED_EDITS)[:-2]
    known = {(edit.subject, edit.relation) for edit in edits}
    questions = []
    for edit in chance.sample(edits, QUESTIONS // 2):
        person = edit.subject or edit.sentence.split(" parks")[0]
        asked = RELATIONS[edit.relation] if edit.relation else "Which bay does {} park in?"
        other = chance.choice([name for name in RELATIONS if (person, name) not in known])
        questions += [
            (asked.format(person), [edit.sentence]),
            (RELATIONS[other].format(person), []),
        ]
    return questions


@contextmanager
def timed(figures: Figures, name: str) -> Iterator[None]:
    """Processor time, which other work on the machine disturbs less, and the clock's beside it."""
    processor, clock = time.process_time(), time.perf_counter()
    yield
    figures[name] = time.process_time() - processor
    figures[f"{name}_wall"] = time.perf_counter() - clock


def warm_encoder() -> SentenceEncoder:
    import chromadb  # noqa: F401 (loading libraries is not part of either import time)

    encoder = SentenceEncoder()
    encoder.embed_query("Warm up.")
    return encoder


def measure_import(folder: Path, figures: Figures) -> None:
    warm_encoder()
    shutil.rmtree(folder / "store", ignore_errors=True)
    with EditStore(folder / "store") as store, timed(figures, "import"):
        store.import_file(folder / "edits.csv")


def measure_index(folder: Path, figures: Figures) -> None:
    encoder = warm_encoder()
    with EditStore(folder / "store") as store, timed(figures, "index"):
        store.index(encoder)


def measure_lookup(folder: Path, figures: Figures) -> None:
    from langchain_pokemqa.scope import ScopeDetector

    warm_encoder()
    with timed(figures, "first_add"), EditStore(folder / "store") as store:
        ids = store.add(Edit(subject="A newcomer", relation="employer", object="Alder"))
    with EditStore(folder / "store") as store:
        store.delete(ids)
    store = EditStore(folder / "store")
    with timed(figures, "load"):
        store.view()
    detector = ScopeDetector(store=store)
    detector.invoke("Which bay does a newcomer park in?")
    seconds, right = [], 0
    for question, expected in make_questions():
        with timed(one := {}, "lookup"):
            found = detector.invoke(question)
        seconds.append(one["lookup"])
        right += [document.page_content for document in found] == expected
    figures["lookup_median_ms"] = statistics.median(seconds) * 1000
    figures["lookup_mean_ms"] = statistics.mean(seconds) * 1000
    figures["accuracy"] = 100 * right / len(seconds)


def measure_baseline(folder: Path, figures: Figures) -> None:
    from langchain_chroma import Chroma

    sentences = [edit.sentence for edit in read_edits(folder / "edits.csv")]
    encoder = warm_encoder()
    shutil.rmtree(folder / "baseline", ignore_errors=True)
    with timed(figures, "baseline"):
        chroma = Chroma("edits", encoder, persist_directory=str(folder / "baseline"))
        for start in range(0, len(sentences), 5_000):  # Chroma refuses much larger batches.
            chroma.add_texts(sentences[start : start + 5_000])


STEPS: dict[str, Callable[[Path, Figures], None]] = {
    "import": measure_import,
    "lookup": measure_lookup,
    "index": measure_index,
    "baseline": measure_baseline,
}
VECTOR_STEPS = ("index", "baseline")
COLUMNS = {
    "import": "Import, s",
    "indexed": "With `index()`, s",
    "baseline": "langchain-chroma, s",
    "first_add": "First `add`, s",
    "load": "Load, s",
    "lookup_median_ms": "Median lookup, ms",
    "lookup_mean_ms": "Mean lookup, ms",
    "accuracy": "Right, %",
    "import_mb": "Peak importing, MB",
    "index_mb": "Peak indexing, MB",
    "lookup_mb": "Peak asking, MB",
}


def run_step(step: str, folder: Path) -> None:
    figures: Figures = {}
    STEPS[step](folder, figures)
    unit = 1 if sys.platform == "darwin" else 1024
    figures[f"{step}_mb"] = round(resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * unit / 1e6)
    (folder / f"{step}.json").write_text(json.dumps(figures))


def run_size(size: int, folder: Path, with_vectors: bool) -> Figures:
    folder.mkdir(parents=True, exist_ok=True)
    if not (folder / "edits.csv").exists():
        write_edits(make_edits(size), folder / "edits.csv")
    figures: Figures = {}
    for step in STEPS:
        if step in VECTOR_STEPS and not with_vectors:
            continue
        if not (folder / f"{step}.json").exists():
            subprocess.run([sys.executable, __file__, folder, "--step", step], check=True)
        figures |= json.loads((folder / f"{step}.json").read_text())
    return figures | ({"indexed": figures["import"] + figures["index"]} if with_vectors else {})


def cell(figure: float | None) -> str:
    return "" if figure is None else f"{figure:,.{2 if figure < 10 else 1}f}".removesuffix(".0")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="for the stores and the results")
    parser.add_argument("--sizes", type=int, nargs="+", default=[3_000, 30_000, 300_000])
    parser.add_argument("--no-vectors", action="store_true", help="skip the two slow steps")
    parser.add_argument("--step", choices=STEPS, help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    if arguments.step:
        run_step(arguments.step, arguments.folder)
        return
    if min(arguments.sizes) < QUESTIONED_EDITS:
        parser.error(f"The questions are about the first {QUESTIONED_EDITS:,} edits.")
    print(f"| Edits | {' | '.join(COLUMNS.values())} |\n|{'---:|' * (len(COLUMNS) + 1)}")
    for size in arguments.sizes:
        figures = run_size(size, arguments.folder / str(size), not arguments.no_vectors)
        cells = " | ".join(cell(figures.get(name)) for name in COLUMNS)
        print(f"| {size:,} | {cells} |", flush=True)


if __name__ == "__main__":
    main()

"""Time and memory of sampling, on synthetic triples and on a dump made of real lines."""

import gzip
import json
import os
import random
import subprocess
import sys
import time
from collections import Counter
from itertools import cycle, islice
from pathlib import Path
from tempfile import TemporaryDirectory

import typer

app = typer.Typer(help=__doc__)


def measure(name, *arguments):
    """Run a command of this file in a new process, and print its work's time and its memory."""
    child = subprocess.Popen(
        [sys.executable, __file__, *map(str, arguments)], stdout=subprocess.PIPE
    )
    wall, cpu = map(float, child.stdout.read().split())
    peak = os.wait4(child.pid, 0)[2].ru_maxrss / 1024
    print(f"{name}: {wall:.1f} s ({cpu:.1f} s of CPU), {peak:.0f} MiB", flush=True)


def timed(work):
    wall, cpu = time.perf_counter(), time.process_time()
    work()
    print(time.perf_counter() - wall, time.process_time() - cpu)


@app.command(hidden=True)
def run_sample(graph: Path, labels: Path | None = None):
    from langchain_pokemqa.longtail import sample

    with TemporaryDirectory(dir=graph.parent) as out:
        timed(lambda: sample(graph, out, labels=[labels] if labels else [], charts=False))


@app.command(hidden=True)
def run_loop(graph: Path):
    """The baseline, which only counts each entity's best-ranked statements."""

    def count():
        degrees = Counter()
        with (gzip.open if graph.suffix == ".gz" else open)(graph, "rb") as file:
            for line in file:
                if len(line) > 3:
                    entity = json.loads(line.rstrip(b",\n"))
                    for statements in entity["claims"].values():
                        ranks = {one["rank"] for one in statements}
                        best = "preferred" if "preferred" in ranks else "normal"
                        degrees[entity["id"]] += sum(
                            one["rank"] == best and "datavalue" in one["mainsnak"]
                            for one in statements
                        )

    timed(count)


def write_triples(folder, count):
    """Degrees follow a power law, and every entity and property has a label."""
    draw, written, subject = random.Random(0), 0, 0
    with (folder / "triples.tsv").open("w") as file:
        while written < count:
            subject += 1
            degree = min(int(draw.paretovariate(0.9)), 500, count - written)
            file.writelines(
                f"Q{subject}\tP{1000 + draw.randrange(300)}\tQ{draw.randint(1, subject)}\n"
                for _ in range(degree)
            )
            written += degree
    with (folder / "labels.tsv").open("w") as file:
        file.writelines(f"Q{number}\tEntity {number}\n" for number in range(1, subject + 1))
        file.writelines(f"P{number}\tproperty {number}\n" for number in range(1000, 1300))


@app.command()
def triples(scratch: Path, millions: list[int]):
    """Sample synthetic TSV graphs of these sizes."""
    for size in millions:
        with TemporaryDirectory(dir=scratch) as name:
            folder = Path(name)
            write_triples(folder, size * 1_000_000)
            files = (folder / "triples.tsv", "--labels", folder / "labels.tsv")
            measure(f"{size} million triples", "run-sample", *files)


@app.command()
def dump(scratch: Path, real_lines: Path, entities: list[int], compressed: bool = False):
    """Sample dumps made by repeating a real dump's lines under new ids."""
    from langchain_pokemqa.longtail.files import read_lines

    real = [json.loads(line.rstrip(b",")) for _, line in read_lines(real_lines) if len(line) > 3]
    tails = [
        json.dumps({k: v for k, v in one.items() if k != "id"}, separators=(",", ":"))[1:]
        for one in real
    ]
    for count in entities:
        with TemporaryDirectory(dir=scratch) as name:
            path, size = Path(name, "dump.json.gz" if compressed else "dump.json"), 0
            with gzip.open(path, "wt", 6) if compressed else path.open("w") as file:
                for number, tail in enumerate(islice(cycle(tails), count), 1):
                    size += file.write(f'{"," if number > 1 else "["}\n{{"id":"Q{number}",{tail}')
                file.write("\n]\n")
            print(f"{count:,} entities, {size / 1e6:,.0f} MB unpacked")
            measure("  sample", "run-sample", path)
            measure("  json.loads loop", "run-loop", path)


if __name__ == "__main__":
    app()

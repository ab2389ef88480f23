"""`pokemqa longtail`: sample rare facts, write questions for them, and score a model."""

from collections.abc import Iterable, Sequence
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer
from rich.console import Console
from rich.table import Table
from rich.text import Text

from langchain_pokemqa.cli.models import named_model
from langchain_pokemqa.cli.options import BaseUrlOption, JsonOption, ModelOption
from langchain_pokemqa.cli.output import print_json, printable, say, warn
from langchain_pokemqa.disk import digest
from langchain_pokemqa.errors import InputError

if TYPE_CHECKING:
    from langchain_pokemqa.longtail import EvaluationReport, PassageIndex

app = typer.Typer(
    help="Find the rare facts that a model gets wrong, and fix them.", no_args_is_help=True
)

BatchOption = Annotated[int, typer.Option(min=1, help="How many model calls run at once.")]
LimitOption = Annotated[int | None, typer.Option(min=1, help="Use only each file's first rows.")]


def _files(help: str, *names: str) -> Any:
    return typer.Option(*names, exists=True, dir_okay=False, metavar="FILE", help=help)


@app.command()
def sample(
    graph: Annotated[
        Path,
        typer.Argument(
            exists=True,
            dir_okay=False,
            help="A Wikidata JSON dump, or a TSV of subject, property, object; plain, gz or bz2.",
        ),
    ],
    out: Annotated[Path, typer.Option(file_okay=False, help="The folder to write to.")],
    labels: Annotated[
        list[Path] | None, _files("A two-column TSV or JSON map; repeatable.")
    ] = None,
    descriptions: Annotated[
        list[Path] | None, _files("Like --labels. They tell a city from a country.")
    ] = None,
    fine: Annotated[tuple[int, int], typer.Option(help="The fine band's degrees.")] = (1, 2),
    coarse: Annotated[tuple[int, int], typer.Option(help="The coarse band's degrees.")] = (15, 100),
    entities: Annotated[int, typer.Option(help="The most entities drawn from a band.")] = 50_000,
    exclude_property: Annotated[
        list[str] | None, typer.Option(metavar="ID", help="Drop this property; repeatable.")
    ] = None,
    keep_property: Annotated[
        list[str] | None, typer.Option(metavar="ID", help="Never drop this property; repeatable.")
    ] = None,
    balance: Annotated[bool, typer.Option(help="Equalise properties between the bands.")] = True,
    seed: Annotated[int, typer.Option(help="The same seed gives the same sample.")] = 0,
    skip_bad_lines: Annotated[
        bool, typer.Option("--skip-bad-lines", help="Use what can be read of a damaged file.")
    ] = False,
    as_json: JsonOption = False,
) -> None:
    """Sample facts about rare entities into fine.jsonl and coarse.jsonl."""
    from langchain_pokemqa import longtail

    report = longtail.sample(
        graph,
        out,
        labels=labels or (),
        descriptions=descriptions or (),
        fine=fine,
        coarse=coarse,
        entities=entities,
        exclude_properties=exclude_property or (),
        keep_properties=keep_property or (),
        balance=balance,
        seed=seed,
        skip_bad_lines=skip_bad_lines,
    )
    for warning in report.warnings:
        warn(warning)
    if as_json:
        print_json(asdict(report))
        return
    counts = {"entities": report.entities, "their triples": report.triples}
    counts |= {f"- {reason}": removed for reason, removed in report.removed.items()}
    counts["kept"] = report.kept
    _print_table(
        ["", *report.bands],
        ([name, *(f"{n:,}" for n in row.values())] for name, row in counts.items()),
    )
    for name, why in report.unsuitable_properties.items():
        say(f"Dropped {name}: {why}.")
    say(f"Wrote fine.jsonl, coarse.jsonl, report.json and two charts to {out}.")


@app.command()
def generate(
    facts: Annotated[
        list[Path], typer.Argument(exists=True, help="The folder that sample wrote, or its files.")
    ],
    out: Annotated[
        Path | None, typer.Option(help="The file to write; questions.jsonl beside the facts.")
    ] = None,
    limit: LimitOption = None,
    batch_size: BatchOption = 4,
    model: ModelOption = None,
    base_url: BaseUrlOption = None,
    as_json: JsonOption = False,
) -> None:
    """Have a model write a checked question for each fact. Run it again to resume."""
    from langchain_pokemqa import longtail

    files = [
        file
        for path in facts
        for file in ([path / "fine.jsonl", path / "coarse.jsonl"] if path.is_dir() else [path])
    ]
    out = out or files[0].parent
    out = out / "questions.jsonl" if out.is_dir() or not out.suffix else out
    _refuse_overwriting(out, files)
    rows = [fact for file in files for fact in longtail.read_rows(file, longtail.Fact)[:limit]]
    report = longtail.generate(rows, named_model(model, base_url), out, batch_size=batch_size)
    if as_json:
        written = len(report.questions)
        print_json({"out": str(out), "questions": written, "rejected": report.rejected})
        return
    for reason, count in report.rejected.items():
        say(f"Rejected {count:,}: the question {reason}.")
    say(f"Wrote {len(report.questions):,} questions for {len(rows):,} facts to {out}.")


@app.command()
def evaluate(
    questions: Annotated[
        Path, typer.Argument(exists=True, help="JSON Lines with question and answers.")
    ],
    passages: Annotated[
        list[Path] | None, _files("JSON, JSON Lines or DPR TSV; repeatable.")
    ] = None,
    index: Annotated[
        Path | None, typer.Option(help="An index folder to search, and to add --passages to.")
    ] = None,
    encoder: Annotated[
        str | None,
        typer.Option(help="A sentence model, dpr, or dpr:QUESTION_MODEL,PASSAGE_MODEL."),
    ] = None,
    graph: Annotated[
        Path | None, typer.Option(help="The folder that sample wrote; adds graph reranking.")
    ] = None,
    oracle: Annotated[
        bool, typer.Option("--oracle", help="Add the paper's reranking, which sees the answer.")
    ] = False,
    to_edits: Annotated[
        Path | None, typer.Option(help="Write the missed facts for pokemqa import.")
    ] = None,
    out: Annotated[
        Path | None, typer.Option(help="The folder for results; beside the questions.")
    ] = None,
    limit: LimitOption = None,
    batch_size: BatchOption = 4,
    model: ModelOption = None,
    base_url: BaseUrlOption = None,
    as_json: JsonOption = False,
) -> None:
    """Score a model closed-book and with retrieval. Run it again to resume."""
    from langchain_pokemqa import longtail
    from langchain_pokemqa.edits.files import checked_format, write_edits

    questions = questions / "questions.jsonl" if questions.is_dir() else questions
    if to_edits:
        checked_format(to_edits.suffix)
        _refuse_overwriting(to_edits, [questions, *(passages or ())])
    out = out or questions.with_name(f"{questions.stem}-evaluation")
    report = longtail.evaluate(
        longtail.read_rows(questions, longtail.Question)[:limit],
        named_model(model, base_url),
        out,
        graph=longtail.KnowledgeGraph(graph) if graph else None,
        index=_open_index(passages or [], index, encoder, out) if passages or index else None,
        oracle=oracle,
        batch_size=batch_size,
    )
    if to_edits:
        write_edits(report.edits(), to_edits)
    if as_json:
        print_json({mode: scores.model_dump() for mode, scores in report.scores.items()})
        return
    _print_scores(report)
    say(f"Every answer is in {out / 'outcomes.jsonl'}.")
    if to_edits:
        say(f"Wrote {len(report.missed):,} missed facts to {to_edits}.")


def _open_index(
    files: list[Path], folder: Path | None, encoder: str | None, out: Path
) -> "PassageIndex":
    from langchain_pokemqa.encoders import DEFAULT_ENCODER, SentenceEncoder
    from langchain_pokemqa.longtail import DPREncoder, PassageIndex

    kind, _, names = (encoder or "").partition(":")
    models = names.split(",") if names else []
    if kind == "dpr" and len(models) not in (0, 2):
        raise InputError("Name both encoders: --encoder dpr:QUESTION_MODEL,PASSAGE_MODEL.")
    embeddings = (
        DPREncoder(*models) if kind == "dpr" else SentenceEncoder(encoder or DEFAULT_ENCODER)
    )
    if folder is None:  # Named after the files, so that an earlier run's passages are never found.
        folder = out / f"index-{digest(files)[:12]}"
    return PassageIndex.from_files(*files, path=folder, encoder=embeddings)


def _refuse_overwriting(output: Path, inputs: Iterable[Path]) -> None:
    if output.resolve() in [path.resolve() for path in inputs]:
        raise InputError(f"{output} is also an input; name another file to write.")


def _print_scores(report: "EvaluationReport") -> None:
    columns = [
        {
            "questions": f"{scores.questions:,}",
            "right": f"{scores.accuracy:.1%}",
            "95% interval": "{:.0%} to {:.0%}".format(*scores.interval),
            "exactly right": f"{scores.exact_accuracy:.1%}",
            **{f"right, {band}": f"{share:.1%}" for band, share in scores.accuracy_by_band.items()},
            **({"passages shown": f"{scores.passages_shown:,}"} if scores.top_k else {}),
            **({"helped / harmed": f"{scores.helped} / {scores.harmed}"} if scores.top_k else {}),
            **{f"answer in top {k}": f"{share:.1%}" for k, share in scores.top_k.items()},
            **{f"error: {kind}": f"{count:,}" for kind, count in scores.errors.items()},
        }
        for scores in report.scores.values()
    ]
    names = dict.fromkeys(name for column in reversed(columns) for name in column)
    rows = ([name, *(column.get(name, "") for column in columns)] for name in names)
    _print_table(["", *report.scores], rows)


def _print_table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
    table = Table(*header, box=None, pad_edge=False)
    for column in table.columns[1:]:
        column.justify = "right"
    for row in rows:
        table.add_row(*(Text(printable(cell)) for cell in row))
    Console().print(table)

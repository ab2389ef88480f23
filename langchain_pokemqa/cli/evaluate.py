"""`pokemqa eval`: methods side by side on a benchmark file."""

from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from langchain_pokemqa.cli.options import BaseUrlOption, JsonOption, ModelOption
from langchain_pokemqa.cli.output import counted, print_json, say
from langchain_pokemqa.errors import InputError

if TYPE_CHECKING:
    from langchain_pokemqa.evaluation.outcomes import Scores, Share


def evaluate(
    file: Annotated[Path, typer.Argument(help="Cases in MQuAKE's JSON format.")],
    method: Annotated[
        list[str] | None,
        typer.Option(
            metavar="NAME",
            help="auto (the default), local, llm, paper, no-edits, rag or mello; repeatable.",
        ),
    ] = None,
    edited: Annotated[
        str, typer.Option(metavar="K|all", help="How many cases' edits are loaded together.")
    ] = "all",
    sample: Annotated[int | None, typer.Option(min=1, help="Ask only this many cases.")] = None,
    seed: Annotated[int, typer.Option(help="Fixes the sample and the batches.")] = 0,
    part: Annotated[
        Literal["test", "tuning", "all"],
        typer.Option(help="tuning is each case_id that 5 divides; test is the rest."),
    ] = "all",
    phrasings: Annotated[
        Literal["first", "any"], typer.Option(help="Which of a case's questions may succeed.")
    ] = "any",
    hops: Annotated[int | None, typer.Option(min=1, help="Only cases with so many hops.")] = None,
    all_hops_edited: Annotated[
        bool, typer.Option("--all-hops-edited", help="Only cases with an edit on every hop.")
    ] = False,
    no_model_knowledge: Annotated[
        bool, typer.Option("--no-model-knowledge", help="Let only edits answer a hop.")
    ] = False,
    knowledge_prompts: Annotated[
        Path | None,
        typer.Option(exists=True, dir_okay=False, help="The paper's file of knowledge prompts."),
    ] = None,
    detector: Annotated[
        Path | None,
        typer.Option(exists=True, file_okay=False, help="The paper's detector, as trained."),
    ] = None,
    no_disambiguator: Annotated[
        bool, typer.Option("--no-disambiguator", help="Take that detector's nearest candidate.")
    ] = False,
    out: Annotated[
        Path | None, typer.Option(file_okay=False, help="Log each case here; run again to resume.")
    ] = None,
    reply_cache: Annotated[
        Path | None, typer.Option(dir_okay=False, help="Share model replies between runs.")
    ] = None,
    model: ModelOption = None,
    base_url: BaseUrlOption = None,
    as_json: JsonOption = False,
) -> None:
    """Measure accuracy and cost on a multi-hop editing benchmark."""
    if edited != "all" and not (edited.isdecimal() and int(edited) > 0):
        raise InputError(f"--edited takes a number from 1 up, or all; not {edited!r}.")
    from langchain_pokemqa.evaluation.cases import select
    from langchain_pokemqa.evaluation.run import Evaluation, Settings
    from langchain_pokemqa.models import DEFAULT_MODEL

    settings = Settings(
        file=file,
        edited=None if edited == "all" else int(edited),
        seed=seed,
        phrasings=phrasings,
        model=model or DEFAULT_MODEL,
        base_url=base_url,
        model_knowledge=not no_model_knowledge,
        knowledge_prompts=knowledge_prompts,
        detector=detector,
        disambiguate=not no_disambiguator,
    )
    evaluation = Evaluation(settings, out=out, reply_cache=reply_cache)
    cases = select(
        evaluation.cases,
        part=part,
        hops=hops,
        all_hops_edited=all_hops_edited,
        sample=sample,
        seed=seed,
    )
    scores = evaluation.run(method or ["auto"], cases)
    if as_json:
        chosen = {"part": part, "hops": hops, "all_hops_edited": all_hops_edited, "sample": sample}
        methods = {name: figures.model_dump(mode="json") for name, figures in scores.items()}
        print_json({"settings": settings.recorded() | chosen, "methods": methods})
        return
    say(
        f"{file.name}: {len(cases):,} of {counted(len(evaluation.cases), 'case')}, "
        f"{edited} edited, {phrasings} phrasing. In percent, with 95% intervals.",
    )
    _print_table({name: _column(figures, phrasings == "any") for name, figures in scores.items()})
    if not all(figures.seconds_comparable for figures in scores.values()):
        say("* Not comparable: some replies came from the cache.")


def _column(scores: "Scores", several_phrasings: bool) -> dict[str, str]:
    shares = {"Acc": scores.acc, "Hop-Acc": scores.hop_acc}
    if several_phrasings:
        shares["Acc, first phrasing"] = scores.first_phrasing.acc
        shares["Hop-Acc, first phrasing"] = scores.first_phrasing.hop_acc
    for count, accuracy in scores.by_hops.items():
        group = f"{counted(count, 'hop')} (n={accuracy.acc and accuracy.acc.total})"
        shares |= {f"Acc, {group}": accuracy.acc, f"Hop-Acc, {group}": accuracy.hop_acc}
    shares["Right hop count"] = scores.hop_count_right
    shares["Right edit on hop 1"] = scores.first_edit_right
    shares["Both of these"] = scores.first_edit_and_hop_count_right
    cost = scores.per_question
    return {name: _percent(share) for name, share in shares.items()} | {
        "Questions asked": f"{scores.questions_asked:,}",
        "Model calls a question": f"{cost['model_calls']:.2f}",
        "Tokens a question": f"{cost['total_tokens']:,.0f}",
        "Seconds a question": f"{cost['seconds']:.3f}{'' if scores.seconds_comparable else '*'}",
    }


def _percent(share: "Share | None") -> str:
    if share is None:
        return "-"
    low, high = share.interval
    return f"{100 * share.share:.1f} ({100 * low:.0f}-{100 * high:.0f})"


def _print_table(columns: Mapping[str, Mapping[str, str]]) -> None:
    """As Markdown, which no terminal's width can truncate."""
    labels = list(next(iter(columns.values())))
    cells = [["", "---", *labels], *([name, "--:", *c.values()] for name, c in columns.items())]
    widths = [max(map(len, column)) for column in cells]
    for label, *figures in zip(*cells, strict=True):
        padded = [label.ljust(widths[0]), *map(str.rjust, figures, widths[1:])]
        typer.echo(f"| {' | '.join(padded)} |")

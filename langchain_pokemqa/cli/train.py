"""The command that trains the paper's detector, or rebuilds a shipped part."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated, Any

import typer

from langchain_pokemqa.cli.models import named_model
from langchain_pokemqa.cli.options import (
    DEFAULT_STORE,
    BaseUrlOption,
    HeaderOption,
    JsonOption,
    ModelOption,
    NamespaceOption,
    StoreOption,
)
from langchain_pokemqa.cli.output import counted, print_json, say
from langchain_pokemqa.cli.stores import open_store
from langchain_pokemqa.errors import InputError

_FOR_PARTS = {"part", "data", "out", "max_steps", "batch_size", "as_json"}
_FOR_STORES = {"store", "namespace", "header", "model", "base_url"}
_LOWEST_USABLE_RECALL = 0.8


class Stage(StrEnum):
    PRE_DETECTOR = "pre-detector"
    DISAMBIGUATOR = "disambiguator"


class Part(StrEnum):
    PLANNER = "planner"
    JUDGE = "judge"


def train(
    context: typer.Context,
    out: Annotated[Path, typer.Option(help="The detector's folder; with --part, a file.")],
    file: Annotated[
        Path | None,
        typer.Argument(
            help='A JSON list of {"edit": SENTENCE, "questions": [...]}. '
            "Without it, --model writes questions for the edits in --store."
        ),
    ] = None,
    stage: Annotated[Stage | None, typer.Option(help="Only this stage.")] = None,
    encoder: Annotated[
        str | None, typer.Option(help="A Hugging Face name or folder. [distilbert-base-cased]")
    ] = None,
    max_steps: Annotated[
        int | None, typer.Option("--max-steps", "--steps", min=1, help="For each stage.")
    ] = None,
    max_minutes: Annotated[
        float | None, typer.Option(min=0, help="Shared between the stages.")
    ] = None,
    batch_size: Annotated[int | None, typer.Option(min=2, help="[1024, then 256]")] = None,
    rate: Annotated[float | None, typer.Option(min=0, help="Adam's learning rate. [1e-5]")] = None,
    seed: Annotated[int, typer.Option(min=0, max=2**32, help="For the split and order.")] = 0,
    store: StoreOption = DEFAULT_STORE,
    namespace: NamespaceOption = "default",
    header: HeaderOption = None,
    model: ModelOption = None,
    base_url: BaseUrlOption = None,
    part: Annotated[Part | None, typer.Option(help="Rebuild a shipped part instead.")] = None,
    data: Annotated[
        Path | None, typer.Option(exists=True, file_okay=False, help="With --part: its data.")
    ] = None,
    as_json: JsonOption = False,
) -> None:
    """Train the paper's two-stage detector, on a GPU if there is one."""
    if part or data:
        if not (part and data):
            raise InputError("--part and --data go together.")
        _refuse(context, context.params.keys() - _FOR_PARTS, "--part")
        _rebuild(part, data, out, _given(steps=max_steps, batch_size=batch_size), as_json)
        return
    if file:
        _refuse(context, _FOR_STORES, "a file of questions")

    from langchain_pokemqa.training import paper_detector
    from langchain_pokemqa.training.paper_examples import read_examples
    from langchain_pokemqa.training.store_examples import write_examples

    stages = [stage] if stage else list(Stage)
    settings = _given(encoder=encoder, max_steps=max_steps, batch_size=batch_size, rate=rate)
    settings |= _given(seed=seed, max_minutes=max_minutes and max_minutes / len(stages))
    for each in stages:
        paper_detector.check_untrained(out, each)
    if file:
        examples = read_examples(file)
    else:
        llm = named_model(model, base_url)
        with open_store(store, namespace, header, read_only=True) as edits:
            examples = write_examples(edits, llm, out)
    if unasked := sum(not questions for questions in examples.values()):
        typer.echo(f"Left out {counted(unasked, 'sentence')} without a question.", err=True)
    trainers = {
        Stage.PRE_DETECTOR: paper_detector.train_pre_detector,
        Stage.DISAMBIGUATOR: paper_detector.train_disambiguator,
    }
    results = {each: trainers[each](examples, out, **settings) for each in stages}
    if as_json:
        print_json(results)
        return
    for each, metrics in results.items():
        _report(each, metrics["best"], metrics["stopped_by"])
    say(f"Saved in {out}. Load it with ScopeDetector.from_trained(store, {str(out)!r}).")


def _given(**options: Any) -> dict[str, Any]:
    return {name: value for name, value in options.items() if value is not None}


def _refuse(context: typer.Context, names: set[str], other: str) -> None:
    """An option that would have no effect is an error, unless the environment set it."""
    for parameter in context.command.params:
        source = context.get_parameter_source(parameter.name or "")
        if parameter.name in names and source and source.name == "COMMANDLINE":
            raise InputError(f"{parameter.opts[0]} does not go with {other}; leave one out.")


def _rebuild(part: Part, data: Path, out: Path, settings: dict[str, Any], as_json: bool) -> None:
    from langchain_pokemqa.training.shipped import train_judge, train_planner

    if out.is_dir():
        raise InputError(f"{out} is a folder; with --part, --out names a .safetensors file.")
    out.parent.mkdir(parents=True, exist_ok=True)
    (train_planner if part is Part.PLANNER else train_judge)(data, out, **settings)
    if as_json:
        print_json({"part": part, "file": str(out)})
    else:
        say(f"Saved the {part} as {out}.")


def _report(stage: Stage, best: dict[str, float], stopped_by: str) -> None:
    say(
        f"{stage}: Success Rate {best['success_rate']:.1%}, Block Rate {best['block_rate']:.1%}, "
        f"recall {best['recall']:.1%} at step {best['step']:,} (stopped by {stopped_by})."
    )
    if best["recall"] < _LOWEST_USABLE_RECALL:
        say(f"The {stage} misses many edits. Train it for longer, or on more sentences.")

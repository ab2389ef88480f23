"""`pokemqa ask` and `pokemqa demo`: a question, drawn hop by hop."""

import os
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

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
from langchain_pokemqa.cli.output import print_json, printable, say, warn
from langchain_pokemqa.cli.stores import open_store
from langchain_pokemqa.errors import InputError

if TYPE_CHECKING:
    from langchain_pokemqa import PokeMQA
    from langchain_pokemqa.schemas import Hop

_DEMO_QUESTION = "What is the capital of the country where the Eiffel Tower is located?"
_DEMO_EDIT = {"subject": "Eiffel Tower", "relation": "is located in", "object": "Japan"}


def ask(
    question: Annotated[str, typer.Argument(help="In quotes.")],
    decomposer: Annotated[
        Literal["auto", "local", "llm", "paper"], typer.Option(help="Who splits the question.")
    ] = "auto",
    as_of: Annotated[
        str | None, typer.Option(metavar="DATE", help="Use the edits in force then.")
    ] = None,
    no_model_knowledge: Annotated[
        bool, typer.Option("--no-model-knowledge", help="Let only edits answer a hop.")
    ] = False,
    max_hops: Annotated[int, typer.Option(min=1, max=50, help="The longest chain.")] = 8,
    wikidata: Annotated[
        bool, typer.Option("--wikidata", help="Send the question's names to Wikidata for context.")
    ] = False,
    contact: Annotated[
        str | None, typer.Option(help="With --wikidata: your email address or URL.")
    ] = None,
    wikidata_url: Annotated[
        str | None, typer.Option(help="With --wikidata: another Wikibase's api.php.")
    ] = None,
    detector: Annotated[
        Path | None,
        typer.Option(exists=True, file_okay=False, help="The folder that train wrote."),
    ] = None,
    store: StoreOption = DEFAULT_STORE,
    namespace: NamespaceOption = "default",
    header: HeaderOption = None,
    model: ModelOption = None,
    base_url: BaseUrlOption = None,
    as_json: JsonOption = False,
) -> None:
    """Answer a question, and show where each hop's answer came from."""
    if (contact or wikidata_url) and not wikidata:
        raise InputError("--contact and --wikidata-url need --wikidata.")
    _quieten_libraries()
    from langchain_pokemqa import PokeMQA, ScopeDetector, WikidataKnowledgeTool
    from langchain_pokemqa.text import checked_question

    checked_question(question)
    knowledge = WikidataKnowledgeTool(contact=contact, endpoint=wikidata_url) if wikidata else None
    with open_store(store, namespace, header) as edits:
        chain = PokeMQA(
            store=edits,
            detector=ScopeDetector.from_trained(edits, detector) if detector else None,
            llm=named_model(model, base_url),
            decomposer=decomposer,
            knowledge=knowledge,
            max_hops=max_hops,
            model_knowledge=not no_model_knowledge,
        )
        request = {"question": question, "as_of": as_of}
        if as_json:
            print_json(chain.invoke(request))
        else:
            _draw(chain, request)


def demo(
    model: ModelOption = None, base_url: BaseUrlOption = None, as_json: JsonOption = False
) -> None:
    """Ask a question, change one fact and ask again. Needs no API key, and keeps nothing."""
    _quieten_libraries()
    from langchain_pokemqa import Edit, EditStore, PokeMQA

    store, edit = EditStore(), Edit(**_DEMO_EDIT)
    chain = PokeMQA(llm=named_model(model, base_url), store=store)
    if as_json:
        before = chain.invoke(_DEMO_QUESTION)
        store.add(edit)
        print_json({"before": before, "edit": _DEMO_EDIT, "after": chain.invoke(_DEMO_QUESTION)})
        return
    typer.secho(f"Question: {_DEMO_QUESTION}", bold=True)
    _draw(chain, {"question": _DEMO_QUESTION})
    store.add(edit)
    typer.secho(f"\nNew fact: {edit.sentence}\n\nQuestion: {_DEMO_QUESTION}", bold=True)
    _draw(chain, {"question": _DEMO_QUESTION})


def _quieten_libraries() -> None:
    """Through the environment, so that neither is imported for a question that edits answer."""
    os.environ.setdefault("TRANSFORMERS_VERBOSITY", "error")
    os.environ.setdefault("HF_HUB_VERBOSITY", "error")


def _draw(chain: "PokeMQA", request: dict[str, Any]) -> None:
    number = 0
    for chunk in chain.stream(request):
        for hop in chunk["hops"]:
            number += 1
            say(f"{number}. {hop['question']}")
            typer.echo(f"   -> {printable(hop['answer'])}  {_source(hop)}")
    for warning in chunk["warnings"]:
        warn(warning)
    if chunk["status"] == "answered":
        typer.secho(printable(f"Answer: {chunk['answer']}"), bold=True)
    else:
        typer.secho(printable(f"No answer ({chunk['status']}). {chunk['reason']}"), fg="yellow")


def _source(hop: "Hop") -> str:
    if hop["source"] == "edit":
        return typer.style(printable(f"[edit {hop['edit_id']}: {hop['evidence']}]"), fg="green")
    return typer.style(f"[{hop['source']}]", dim=True)

"""Options that several commands share."""

from typing import Annotated

import typer

DEFAULT_STORE = "edits"

StoreOption = Annotated[
    str,
    typer.Option(
        "--store",
        metavar="PATH_OR_URL",
        envvar="POKEMQA_STORE",
        help="The store's folder, or a Chroma server's URL.",
    ),
]
NamespaceOption = Annotated[str, typer.Option("--namespace", help="The namespace in the store.")]
HeaderOption = Annotated[
    list[str] | None,
    typer.Option(
        "--header",
        metavar="'NAME: VALUE'",
        help="For the Chroma server; repeatable. Or set POKEMQA_STORE_HEADERS, one a line.",
    ),
]
ModelOption = Annotated[
    str | None,
    typer.Option(
        "--model",
        metavar="PROVIDER:NAME",
        envvar="POKEMQA_MODEL",
        help="A LangChain model, such as openai:gpt-5-mini. The default is a local one.",
    ),
]
BaseUrlOption = Annotated[
    str | None, typer.Option("--base-url", help="The address of the model's server.")
]
JsonOption = Annotated[bool, typer.Option("--json", help="Print JSON.")]

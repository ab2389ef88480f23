"""The `pokemqa` command."""

import sys

import typer

from langchain_pokemqa.cli import ask, edits, evaluate, longtail, train
from langchain_pokemqa.cli.output import printable
from langchain_pokemqa.errors import PokeMQAError

app = typer.Typer(
    help="Change a fact, and every answer that depends on it changes too.",
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"]},
)
app.command("demo")(ask.demo)
app.command("ask")(ask.ask)
app.command("add")(edits.add)
app.command("list")(edits.list_edits)
app.command("remove")(edits.remove)
app.command("history")(edits.history)
app.command("revert")(edits.revert)
app.command("purge")(edits.purge)
app.command("import")(edits.import_file)
app.command("export")(edits.export)
app.command("eval")(evaluate.evaluate)
app.command("train")(train.train)
app.add_typer(longtail.app, name="longtail")


def main() -> None:
    try:
        app(prog_name="pokemqa")
    except (PokeMQAError, OSError) as error:
        typer.echo(f"Error: {printable(str(error))}", err=True)
        sys.exit(1)

"""Printing users' text so that it stays text."""

import json
import re

import typer

from langchain_pokemqa.text import one_line

_CONTROL = re.compile(r"[\x00-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


def printable(text: str) -> str:
    """One line, with terminal escapes and changes of direction spelt out."""
    return _CONTROL.sub(lambda match: ascii(match[0])[1:-1], one_line(text))


def say(text: str) -> None:
    typer.echo(printable(text))


def warn(text: str) -> None:
    typer.echo(f"Warning: {printable(text)}", err=True)


def print_json(data: object) -> None:
    typer.echo(json.dumps(data, indent=2))


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"

"""The commands that change and show edits."""

import sys
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from langchain_pokemqa.cli.options import (
    DEFAULT_STORE,
    HeaderOption,
    JsonOption,
    NamespaceOption,
    StoreOption,
)
from langchain_pokemqa.cli.output import counted, print_json, printable, say
from langchain_pokemqa.cli.stores import open_store
from langchain_pokemqa.errors import InputError

if TYPE_CHECKING:
    from langchain_pokemqa.edits import Change, Edit

_Ids = Annotated[list[str], typer.Argument(metavar="ID...", help="As list and history show them.")]
_Subject = Annotated[str | None, typer.Argument(help="Only this subject, by name or alias.")]
_SubjectOption = Annotated[str | None, typer.Option("--subject", help="The same as SUBJECT.")]
_Relation = Annotated[str | None, typer.Option(help="Only this relation.")]
_Format = Annotated[
    str | None, typer.Option(help="csv, tsv, xlsx, json or jsonl; by default, the file's ending.")
]


def add(
    subject: Annotated[str | None, typer.Argument(help='Such as "Lionel Messi".')] = None,
    relation: Annotated[str | None, typer.Argument(help='Such as "plays for".')] = None,
    value: Annotated[
        str | None, typer.Argument(metavar="object", help='Such as "Boca Juniors".')
    ] = None,
    statement: Annotated[str | None, typer.Option(help="A free sentence instead.")] = None,
    alias: Annotated[
        list[str] | None, typer.Option(help="Another name of the subject; repeatable.")
    ] = None,
    source: Annotated[str | None, typer.Option(help="Where the fact comes from.")] = None,
    valid_from: Annotated[str | None, typer.Option(metavar="DATE", help="When it begins.")] = None,
    valid_until: Annotated[str | None, typer.Option(metavar="DATE", help="When it ends.")] = None,
    multi: Annotated[bool, typer.Option("--multi", help="Keep the other values.")] = False,
    store: StoreOption = DEFAULT_STORE,
    namespace: NamespaceOption = "default",
    header: HeaderOption = None,
    as_json: JsonOption = False,
) -> None:
    """Add a fact. It supersedes the one with the same subject and relation."""
    from langchain_pokemqa.edits import Edit

    if not (subject or statement) or (subject and value is None):
        raise InputError("Give SUBJECT RELATION OBJECT, each in quotes, or --statement SENTENCE.")
    edit = Edit(
        subject=subject,
        relation=relation,
        object=value,
        statement=statement,
        aliases=alias or [],
        source=source,
        valid_from=valid_from,
        valid_until=valid_until,
        multi=multi,
    )
    with open_store(store, namespace, header, create=True) as edits:
        [change] = edits.apply(edit, source="command line")
    if as_json:
        print_json(_change_as_json(change))
    else:
        verb = {"update": "Updated", "unchanged": "Already there as"}.get(change.action, "Added")
        say(f"{verb} {change.id}: {_described(edit)}")
        for old in change.replaces:
            say(f"Supersedes {old.id}: {old.sentence}")


def list_edits(
    subject: _Subject = None,
    named: _SubjectOption = None,
    relation: _Relation = None,
    as_of: Annotated[str | None, typer.Option(metavar="DATE", help="At another time.")] = None,
    store: StoreOption = DEFAULT_STORE,
    namespace: NamespaceOption = "default",
    header: HeaderOption = None,
    as_json: JsonOption = False,
) -> None:
    """Show the edits in force, oldest first."""
    with open_store(store, namespace, header) as edits:
        found = edits.list(subject or named, relation, as_of=as_of)
    if as_json:
        print_json([edit.model_dump(mode="json") for edit in found])
    else:
        _print_lines([f"{edit.id}  {_described(edit)}" for edit in found], namespace)


def history(
    subject: _Subject = None,
    named: _SubjectOption = None,
    relation: _Relation = None,
    store: StoreOption = DEFAULT_STORE,
    namespace: NamespaceOption = "default",
    header: HeaderOption = None,
    as_json: JsonOption = False,
) -> None:
    """Show every edit ever made, and what became of it."""
    with open_store(store, namespace, header) as edits:
        versions = edits.versions(subject or named, relation)
    if as_json:
        print_json([edit.model_dump(mode="json") | {"status": status} for edit, status in versions])
    else:
        lines = [
            f"{edit.id}  {edit.created_at:%Y-%m-%dT%H:%MZ}  {status:10}  {_described(edit)}"
            for edit, status in versions
        ]
        _print_lines(lines, namespace)


def remove(
    ids: _Ids,
    store: StoreOption = DEFAULT_STORE,
    namespace: NamespaceOption = "default",
    header: HeaderOption = None,
    as_json: JsonOption = False,
) -> None:
    """Take edits out of force. They stay in the history."""
    with open_store(store, namespace, header) as edits:
        _report("removed", edits.delete(ids), as_json)


def revert(
    edit_id: Annotated[str, typer.Argument(metavar="ID", help="As history shows it.")],
    store: StoreOption = DEFAULT_STORE,
    namespace: NamespaceOption = "default",
    header: HeaderOption = None,
    as_json: JsonOption = False,
) -> None:
    """Restore a past edit, or what an active edit superseded."""
    with open_store(store, namespace, header) as edits:
        _report("restored", edits.revert(edit_id), as_json)


def purge(
    ids: _Ids,
    store: StoreOption = DEFAULT_STORE,
    namespace: NamespaceOption = "default",
    header: HeaderOption = None,
    as_json: JsonOption = False,
) -> None:
    """Erase edits for good, from the history too."""
    with open_store(store, namespace, header) as edits:
        _report("purged", edits.purge(ids), as_json)


def import_file(
    file: Annotated[Path, typer.Argument(help="CSV, TSV, xlsx, JSON, JSON Lines or MQuAKE.")],
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Show what would change.")] = False,
    format: _Format = None,
    source: Annotated[
        str | None, typer.Option(help="For rows without one; by default, the file's name.")
    ] = None,
    store: StoreOption = DEFAULT_STORE,
    namespace: NamespaceOption = "default",
    header: HeaderOption = None,
    as_json: JsonOption = False,
) -> None:
    """Add all the edits of a file or, if a row is bad, none."""
    from rich.console import Console

    from langchain_pokemqa.edits import EditStore

    if not file.exists():  # A mistyped name should not leave a new store behind.
        raise InputError(f"Cannot read {file}: there is no such file.")
    is_new = "://" not in store and not Path(store).expanduser().exists()
    edits = EditStore() if dry_run and is_new else open_store(store, namespace, header, create=True)
    with edits, Console(stderr=True).status("Importing"):
        changes = edits.import_file(file, format=format, source=source, dry_run=dry_run)
    tally = Counter(change.action for change in changes)
    counts = {
        "added": tally["add"],
        "superseding": tally["replace"],
        "updated": tally["update"],
        "unchanged": tally["unchanged"],
    }
    shown = [change for change in changes if change.action != "unchanged"] if dry_run else []
    if as_json:
        print_json(counts | ({"changes": list(map(_change_as_json, shown))} if dry_run else {}))
        return
    for change in shown:
        was = "".join(f" Was: {old.sentence}" for old in change.replaces)
        say(f"{change.action}: {_described(change.edit)}{was}")
    summary = ", ".join(f"{number:,} {label}" for label, number in counts.items())
    say(f"{'Would import' if dry_run else 'Imported'} {counted(len(changes), 'edit')}: {summary}.")


def export(
    file: Annotated[Path | None, typer.Argument(help="By default, standard output.")] = None,
    format: _Format = None,
    store: StoreOption = DEFAULT_STORE,
    namespace: NamespaceOption = "default",
    header: HeaderOption = None,
    as_json: JsonOption = False,
) -> None:
    """Write the edits to a file that import reads back."""
    from langchain_pokemqa.edits.files import dump_edits

    with open_store(store, namespace, header) as edits:
        if file is None or str(file) == "-":
            dump_edits(
                edits.export(), sys.stdout.buffer, format or ("json" if as_json else "jsonl")
            )
            return
        number = edits.export_file(file, format=format)
    if as_json:
        print_json({"exported": number})
    else:
        say(f"Exported {counted(number, 'edit')} to {file}.")


def _described(edit: "Edit") -> str:
    dates = {"from": edit.valid_from, "until": edit.valid_until}
    notes = [
        f"{label} {moment:%Y-%m-%dT%H:%MZ}".removesuffix("T00:00Z")
        for label, moment in dates.items()
        if moment
    ]
    if edit.aliases:
        notes.append(f"also called {', '.join(edit.aliases)}")
    if edit.multi:
        notes.append("one of several")
    if edit.source:
        notes.append(f"source: {edit.source}")
    return printable(f"{edit.sentence} ({'; '.join(notes)})" if notes else edit.sentence)


def _change_as_json(change: "Change") -> dict[str, object]:
    return {
        "id": change.id,
        "action": change.action,
        "edit": change.edit.model_dump(mode="json", exclude_defaults=True),
        "replaces": [old.model_dump(mode="json", exclude_defaults=True) for old in change.replaces],
    }


def _print_lines(lines: Sequence[str], namespace: str) -> None:
    if lines:
        typer.echo("\n".join(lines))
    else:
        typer.echo(printable(f"No such edits in the namespace {namespace!r}."), err=True)


def _report(outcome: str, ids: list[str], as_json: bool) -> None:
    if as_json:
        print_json({outcome: ids})
    else:
        say(f"{outcome.capitalize()} {', '.join(ids) or 'nothing'}.")

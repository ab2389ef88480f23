import json
import shlex
import subprocess
import sys
from pathlib import Path

import pytest

from langchain_pokemqa.cli import main
from langchain_pokemqa.edits import Edit
from tests.support.chroma_server import ChromaServer, guarded


@pytest.fixture
def pokemqa(tmp_path, monkeypatch, capsys):
    """Run a command in an empty folder, and return its output, parsed if it is JSON."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("POKEMQA_STORE", raising=False)

    def run(command, status=0):
        monkeypatch.setattr(sys, "argv", ["pokemqa", *shlex.split(command)])
        with pytest.raises(SystemExit) as stop:
            main()
        out, err = capsys.readouterr()
        assert stop.value.code == status, err
        if status:
            assert (out, err.count("\n")) == ("", 1)
            return err
        return json.loads(out) if "--json" in command else out

    return run


def objects(rows):
    return [row["object"] for row in rows]


def test_the_life_of_a_fact(pokemqa):
    alder = pokemqa("add Mira employer Alder --alias Mimi --json")["id"]
    assert f"Supersedes {alder}" in pokemqa("add Mira employer Birch --source HR")
    assert "Already there" in pokemqa("add Mira employer Birch")
    [birch] = pokemqa("list --json")
    assert list(birch) == list(Edit.model_fields)
    assert pokemqa("list") == f"{birch['id']}  The employer of Mira is Birch. (source: HR)\n"
    assert pokemqa(f"remove {birch['id']} --json") == {"removed": [birch["id"]]}
    assert [row["status"] for row in pokemqa("history Mimi --json")] == ["superseded", "removed"]
    pokemqa(f"revert {alder}")
    pokemqa(f"purge {birch['id']}")
    assert "Birch" not in pokemqa("history")
    assert objects(pokemqa("list --subject mira --json")) == ["Alder"]
    assert pokemqa("list --namespace other --json") == []


def test_dates_several_values_and_sentences(pokemqa):
    pokemqa("add Mira child Ann --multi")
    pokemqa("add Mira child Bo --multi --valid-from 2020-01-01")
    pokemqa("add --statement 'It is closed.' --valid-until 2010-01-01")
    assert objects(pokemqa("list --json")) == ["Ann", "Bo"]
    assert "It is closed. (until 2010-01-01;" in pokemqa("list --as-of 2005-01-01")


def test_import_and_export(pokemqa):
    Path("a.csv").write_text("subject;relation;object\nMira;employer;Alder\nTom;home;Oslo\n")
    assert "Would import 2 edits: 2 added" in pokemqa("import a.csv --dry-run")
    assert not Path("edits").exists()
    pokemqa("add Mira employer Birch")
    assert "Was: The employer of Mira is Birch." in pokemqa("import a.csv --dry-run")
    assert pokemqa("import a.csv --json")["superseding"] == 1
    assert pokemqa("import a.csv --json")["unchanged"] == 2
    assert {row["source"] for row in pokemqa("export --json")} == {"a.csv"}
    pokemqa("export out.xlsx")
    pokemqa("import out.xlsx --store copy")
    assert pokemqa("list --store copy --json") == pokemqa("list --json")
    Path("a.csv").write_text("subject,relation,object\nAda,home,Rome\nBo,home\n")
    assert "a.csv: line 3" in pokemqa("import a.csv", status=1)
    assert len(pokemqa("list --json")) == 2


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("list --store typo", "no edit store"),
        ("history", "no edit store"),
        ("export out.csv", "no edit store"),
        ("remove 0000-000000000000", "no edit store"),
        ("add Mira employer", "SUBJECT RELATION OBJECT"),
        ("add Mira employer ''", "object is empty"),
        ("add Mira employer Alder --valid-from soon", "not a date"),
        ("add Mira employer Alder --namespace ''", "namespace"),
        ("add Mira employer Alder --header token", "Name: value"),
        ("import missing.csv", "Cannot read missing.csv"),
    ],
)
def test_a_mistake_gets_one_line_and_creates_nothing(pokemqa, command, message):
    assert message in pokemqa(command, status=1)
    assert list(Path().iterdir()) == []


def test_text_is_not_markup_or_a_terminal_escape(pokemqa):
    pokemqa("add '[bold]Mira' employer '\x1b[2JAl\nder'")
    assert "[bold]Mira is \\x1b[2JAl der." in pokemqa("list")


def test_a_server_takes_headers_from_an_option_or_the_environment(pokemqa, tmp_path, monkeypatch):
    with ChromaServer(tmp_path / "server") as server, guarded(server.url, "sesame") as (url, _):
        assert "authentication" in pokemqa(f"list --store {url}", status=1)
        pokemqa(f"add Mira employer Alder --store {url} --header 'Authorization: Bearer sesame'")
        monkeypatch.setenv("POKEMQA_STORE_HEADERS", "X-Team: a\nAuthorization: Bearer sesame")
        assert objects(pokemqa(f"list --store {url} --json")) == ["Alder"]


def test_writing_needs_no_torch(tmp_path):
    script = (
        "import sys; from langchain_pokemqa.cli import app; "
        "app(['add', 'Mira', 'employer', 'Alder', '--store', 'edits'], standalone_mode=False); "
        "assert not {'torch', 'transformers'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", script], check=True, cwd=tmp_path)

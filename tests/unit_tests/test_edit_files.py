import csv
import json
from datetime import datetime

import pytest
from openpyxl import Workbook, load_workbook

from langchain_pokemqa.edits import Edit, EditStore, files, read_edits, write_edits
from langchain_pokemqa.errors import InputError
from tests.support.stores import fact, values

HEADER = "subject,relation,object\n"
ZOE = '{"subject": "Zoë", "relation": "code", "object": "01067"}'
NAMIBIA = '{"Subject": "Namibia", "RELATION": "code", "object": "NA", "source": null}'


@pytest.fixture
def read(tmp_path):
    def written(name, content):
        (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        return read_edits(tmp_path / name)

    return written


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.csv", HEADER + "Zoë,code,01067\nNamibia,code,NA"),
        ("a.CSV", "\ufeffSubject;Relation;Object\r\nZoë;code;01067\r\n;;\r\nNamibia;code;NA\r\n"),
        ("a.csv", "Codes, 2025\n\n OBJECT ,subject,relation,\n01067,Zoë,code\n\nNA,Namibia,code,"),
        ("a.csv", 'sep=;\nsubject;relation;object\n"Zoë"; "code";01067\nNamibia;code;NA\n'),
        ("a.tsv", "Statement\nsubject\trelation\tobject\rZoë\tcode\t01067\rNamibia\tcode\tNA"),
        ("a.json", f"\ufeff[{ZOE},\n{NAMIBIA}]\n"),
        ("a.json", f'{{"edits": [{ZOE}, {NAMIBIA}]}}'),
        ("a.jsonl", f"{ZOE}\r\n\r\n{NAMIBIA}"),
    ],
)
def test_files_as_people_save_them(read, name, content):
    assert read(name, content) == [fact("01067", "Zoë", "code"), fact("NA", "Namibia", "code")]


def test_optional_columns_and_the_users_own(read):
    header = "ID,Subject,Relation,Object,Aliases,Valid From,multi,Team\n"
    [edit] = read("a.csv", header + '7,Mira,employer,Alder,"Mimi; S., Mira",2020-01-01,yes,HR')
    assert edit == fact(
        "Alder",
        aliases=["Mimi", "S., Mira"],
        valid_from="2020-01-01",
        multi=True,
        metadata={"id": "7", "Team": "HR"},
    )


def test_json_numbers_stay_as_written(read):
    edits = read("a.jsonl", '{"subject": 7, "relation": "version", "object": 1.10}')
    assert edits == [fact("1.10", "7", "version")]


def test_mquake_cases(read):
    rewrite = {"prompt": "{} plays for", "subject": "Mira", "target_new": {"str": "Alder"}}
    cases = [{"case_id": 1, "requested_rewrite": [rewrite]}, {"requested_rewrite": rewrite}]
    assert read("a.json", json.dumps(cases)) == [fact("Alder", relation="{} plays for")] * 2


def test_a_workbook_reads_as_it_is_shown(tmp_path):
    workbook = Workbook()
    workbook.active.append(["Read the next sheet."])
    sheet = workbook.create_sheet("Facts")
    for row in (["Our facts"], [], [None, "Subject", "Relation", "Object"]):
        sheet.append(row)
    shown = [(1067, "00000"), (0.15, "0%"), (4.0, "General"), (2.5, "0.00"), (2.5, "0")]
    for value, number_format in [*shown, (datetime(2025, 3, 31), "d/m/yy")]:
        sheet.append([None, "Mira", "value", value])
        sheet.cell(sheet.max_row, 4).number_format = number_format
    workbook.save(tmp_path / "a.xlsx")
    expected = ["01067", "15%", "4", "2.50", "2.5", "2025-03-31"]
    assert values(read_edits(tmp_path / "a.xlsx")) == expected
    sheet.append([None, "Mira", "value", "#N/A"])
    workbook.save(tmp_path / "a.xlsx")
    with pytest.raises(InputError, match="sheet 'Facts', row 10"):
        read_edits(tmp_path / "a.xlsx")


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.csv", HEADER + 'a,b,"two\nlines"\n\na,b,\na,,c', "line 5: .*no object.*line 6: "),
        ("a.csv", HEADER + "Mira,home,Paris, Texas", "line 2: 'Texas' is under no heading"),
        ("a.csv", HEADER + 'a,b,"open\na,b,c\n', "line 2: .*quotation mark"),
        ("a.csv", "a,b,c\n", "no header row"),
        ("a.csv", "subject,relation,value\n", "line 1: the header has no column 'object'"),
        ("a.csv", "subject,relation,object,Object\n", "twice"),
        ("a.csv", "statement,valid_untill\nHi,2020-01-01", "nearly the field 'valid_until'"),
        ("a.csv", "statement,valid_from\nHi,01/02/2024", "line 2: valid_from: '01/02/2024'"),
        ("a.csv", (HEADER + "Zoë,b,c").encode("cp1252"), "line 2 is not UTF-8"),
        ("a.jsonl", f"{ZOE}\n\n{{oops\n", "line 3 is not valid JSON"),
        ("a.jsonl", f"{ZOE}\n[1]", "line 2: expected an object"),
        ("a.json", f'[\n{ZOE},\n{{"subject": "a"}}]', "line 3: .*no relation"),
        ("a.json", f"[{ZOE}", "not valid JSON"),
        ("a.json", '[{"requested_rewrite": [{}]}]', "line 1: .*target_new"),
        ("a.json", "[" * 5_000, "too deep"),
        ("a.json", "", "it is empty"),
        ("a.xlsx", HEADER, "cannot be read as an xlsx"),
        ("a.pdf", HEADER, "not a known format"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_a_bad_file_is_explained(read, name, content, message):
    with pytest.raises(InputError, match=message):
        read(name, content)


def test_an_oversized_file_is_refused_unread(tmp_path):
    with (tmp_path / "a.csv").open("wb") as file:
        file.truncate(files.MAX_FILE_BYTES + 1)
    with pytest.raises(InputError, match="limit of 250,000,000 bytes"):
        read_edits(tmp_path / "a.csv")


def test_exported_cells_never_run_as_formulas(tmp_path):
    edits = [fact("=1+1", "@SUM(A1)", "+x", aliases=["-2+3"], source="'=1")]
    write_edits(edits, tmp_path / "a.csv")
    write_edits(edits, tmp_path / "a.xlsx")
    cells = list(csv.reader((tmp_path / "a.csv").read_text().splitlines()))[1]
    assert list(filter(None, cells)) == ["'@SUM(A1)", "'+x", "'=1+1", "'-2+3", "''=1"]
    row = load_workbook(tmp_path / "a.xlsx").active[2]
    assert {cell.data_type for cell in row if cell.value} == {"s"}


def test_a_failed_export_leaves_the_old_file(tmp_path):
    (tmp_path / "a.xlsx").write_text("old")
    with pytest.raises(InputError, match="too long"):
        write_edits([Edit(statement="\1" * 9_000)], tmp_path / "a.xlsx")
    assert [file.read_text() for file in tmp_path.iterdir()] == ["old"]


@pytest.mark.parametrize("suffix", files.FORMATS)
def test_an_export_restores_ids_times_dates_and_aliases(tmp_path, suffix):
    store, copy, path = EditStore(), EditStore(), tmp_path / f"edits.{suffix}"
    store.add([fact("Ash", "Tom", aliases=["Tommy"]), fact("Elm", "Tom"), Edit(statement="Hi.")])
    store.add([fact(f"Firm {year}", valid_from=f"{year}-01-01") for year in (2000, 2010, 2900)])
    assert store.export_file(path) == 5
    copy.import_file(path)
    assert copy.export() == store.export()
    assert copy.list("Mira") == store.list("Mira")
    assert values(copy.view().about("tommy")) == ["Elm"]
    for moment in ("2005-01-01", "2905-01-01"):
        assert values(copy.list("Mira", as_of=moment)) == values(store.list("Mira", as_of=moment))


def test_an_old_export_is_new_to_a_store_that_has_moved_on(tmp_path):
    store = EditStore()
    store.add(fact("Alder"))
    store.export_file(tmp_path / "old.csv")
    store.add(fact("Birch"))
    [change] = store.import_file(tmp_path / "old.csv", dry_run=True)
    assert (change.action, values(change.replaces)) == ("replace", ["Birch"])
    assert values(store.list()) == ["Birch"]
    store.import_file(tmp_path / "old.csv")
    assert values(store.history()) == ["Alder", "Birch", "Alder"]

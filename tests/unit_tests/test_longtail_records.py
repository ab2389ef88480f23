from pydantic import BaseModel

from langchain_pokemqa.longtail.records import read_rows, write_rows


class Row(BaseModel):
    name: str


def test_rows_are_written_into_a_folder_that_does_not_exist_yet(tmp_path):
    path = tmp_path / "new" / "rows.jsonl"
    write_rows(path, [Row(name="Lund")])
    assert read_rows(path, Row) == [Row(name="Lund")]

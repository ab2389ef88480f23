"""The rows that pass from one step to the next, as JSON Lines."""

from collections.abc import Iterable
from pathlib import Path
from typing import TypeVar

from pydantic import BaseModel, Field, ValidationError

from langchain_pokemqa.disk import replacing
from langchain_pokemqa.errors import InputError
from langchain_pokemqa.longtail.files import read_lines
from langchain_pokemqa.text import MAX_QUESTION_LENGTH

Row = TypeVar("Row", bound=BaseModel)


class Fact(BaseModel):
    """A sampled triple. `other_answers` names the subject's other objects for this property."""

    subject_id: str = ""
    property_id: str = ""
    object_id: str = ""
    subject_label: str
    property_label: str
    object_label: str
    subject_aliases: list[str] = []
    object_aliases: list[str] = []
    degree: int = 0
    band: str = ""
    object_kind: str = ""
    other_answers: list[str] = []

    @property
    def object_names(self) -> list[str]:
        return list(dict.fromkeys([self.object_label, *self.object_aliases, *self.other_answers]))


class Question(Fact):
    """A question and every right answer. The fact that it came from is optional."""

    subject_label: str = ""
    property_label: str = ""
    object_label: str = ""
    question: str = Field(pattern=r"\S", max_length=MAX_QUESTION_LENGTH)
    answers: list[str] = Field(min_length=1)


def read_rows(path: str | Path, kind: type[Row]) -> list[Row]:
    rows = []
    for number, line in read_lines(Path(path)):
        try:
            rows.append(kind.model_validate_json(line))
        except ValidationError as error:
            first = error.errors()[0]
            problem = ": ".join([*map(str, first["loc"][:1]), first["msg"]])
            raise InputError(f"{path}, line {number}: {problem}.") from None
    return rows


def write_rows(path: Path, rows: Iterable[BaseModel]) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    with replacing(path) as draft, draft.open("w", encoding="utf-8") as file:
        file.writelines(f"{row.model_dump_json()}\n" for row in rows)

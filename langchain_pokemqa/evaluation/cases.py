"""A benchmark's cases: reading them, choosing some, and splitting them into batches of edits."""

from collections import defaultdict
from collections.abc import Sequence
from functools import cached_property
from hashlib import sha256
from pathlib import Path
from typing import Annotated, Any, Literal, TypeVar

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    Field,
    TypeAdapter,
    ValidationError,
)

from langchain_pokemqa.edits import Edit, edit_from_rewrite
from langchain_pokemqa.edits.files import MAX_FILE_BYTES
from langchain_pokemqa.errors import InputError
from langchain_pokemqa.text import checked_question, fold, name_key

Part = Literal["test", "tuning", "all"]
Record = TypeVar("Record")

_Name = Annotated[str, BeforeValidator(lambda name: name or "")]
_Aliases = Annotated[list[str], BeforeValidator(lambda aliases: aliases or [])]
_TUNING_EVERY = 5


class GoldHop(BaseModel):
    question: _Name = ""
    answer: _Name
    answer_alias: _Aliases = []

    @property
    def accepted(self) -> list[str]:
        return [self.answer, *self.answer_alias]


class Case(BaseModel):
    """One record of an MQuAKE file. A system may see only `edits` and one of `questions`."""

    case_id: int
    edits: list[Annotated[Edit, BeforeValidator(edit_from_rewrite)]] = Field(
        alias="requested_rewrite"
    )
    questions: list[Annotated[str, AfterValidator(checked_question)]] = Field(min_length=1)
    new_answer: _Name
    new_answer_alias: _Aliases = []
    hops: list[GoldHop] = Field(alias="new_single_hops", min_length=1)

    @property
    def accepted(self) -> list[str]:
        return [self.new_answer, *self.new_answer_alias]

    @property
    def part(self) -> Part:
        return "test" if self.case_id % _TUNING_EVERY else "tuning"

    @cached_property
    def hop_edits(self) -> list[Edit | None]:
        """For each hop, the case's own edit that answers it."""
        return [next((e for e in self.edits if _answers(e, hop)), None) for hop in self.hops]


def _answers(edit: Edit, hop: GoldHop) -> bool:
    names_subject = fold(edit.subject or "") in fold(hop.question)
    return names_subject and name_key(edit.object or "") == name_key(hop.answer)


def read_records(path: Path, shape: type[Record], expected: str) -> list[Record]:
    """A JSON array of `shape`, or an error that says where the file departs from it."""
    if path.stat().st_size > MAX_FILE_BYTES:
        raise InputError(f"{path} is over the limit of {MAX_FILE_BYTES:,} bytes.")
    array: Any = list
    try:
        records: list[Record] = TypeAdapter(array[shape]).validate_json(path.read_text("utf-8-sig"))
    except UnicodeDecodeError:
        raise InputError(f"{path} is not UTF-8 text; save the file as UTF-8.") from None
    except ValidationError as error:
        problem = error.errors()[0]
        index, *field = problem["loc"] or (None,)
        record = f"record {index + 1}" if isinstance(index, int) else ""
        where = ", ".join(filter(None, [record, ".".join(map(str, field))]))
        details = f"{where}: {problem['msg']}".removeprefix(": ")
        raise InputError(f"{path} is not a JSON array of {expected} ({details}).") from None
    if not records:
        raise InputError(f"{path} holds no {expected}.")
    return records


def read_cases(path: Path) -> list[Case]:
    cases = read_records(path, Case, "MQuAKE cases")
    seen = set()
    for case in cases:
        if case.case_id in seen:
            raise InputError(f"{path} has the case_id {case.case_id} twice.")
        seen.add(case.case_id)
    return cases


def select(
    cases: Sequence[Case],
    *,
    part: Part = "all",
    hops: int | None = None,
    all_hops_edited: bool = False,
    sample: int | None = None,
    seed: int = 0,
) -> list[Case]:
    """The cases to ask, in random order. A larger sample begins with a smaller one."""
    chosen = [
        case
        for case in cases
        if part in ("all", case.part)
        and hops in (None, len(case.hops))
        and (not all_hops_edited or all(case.hop_edits))
    ]
    if not chosen:
        raise InputError(f"None of the {len(cases):,} cases passes the filters.")
    return _shuffled(chosen, f"sample {seed}")[:sample]


def batches(cases: Sequence[Case], size: int | None, seed: int = 0) -> list[list[Case]]:
    """Batches of `size` cases, each with the file's mix of hop counts, in the file's order."""
    if size is None:
        return [list(cases)]
    strata = defaultdict(list)
    for case in _shuffled(cases, f"batches {seed}"):
        strata[len(case.hops)].append(case)
    places = {
        case.case_id: ((index + 0.5) / len(stratum), hops)
        for hops, stratum in strata.items()
        for index, case in enumerate(stratum)
    }
    ranks = {case_id: rank for rank, case_id in enumerate(sorted(places, key=places.__getitem__))}
    groups = defaultdict(list)
    for case in cases:
        groups[ranks[case.case_id] // size].append(case)
    return [groups[number] for number in sorted(groups)]


def _shuffled(cases: Sequence[Case], salt: str) -> list[Case]:
    # By hash, so that a case's place depends on neither the filters nor Python's version.
    return sorted(cases, key=lambda case: sha256(f"{salt} {case.case_id}".encode()).digest())

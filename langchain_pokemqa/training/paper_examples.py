"""Sentences with the questions that they answer, on which the paper's detector is trained."""

import json
import random
from collections.abc import Mapping, Sequence
from pathlib import Path

from langchain_pokemqa.errors import InputError
from langchain_pokemqa.text import one_line

Examples = Mapping[str, Sequence[str]]
"""Each sentence's questions."""

MIN_SENTENCES = 10
_FORM = '{"edit": "a sentence", "questions": ["a question", ...]}'


def read_examples(path: str | Path) -> Examples:
    """Read a JSON list in the form of cls-filtered.json. Records of one sentence are merged."""
    try:
        records = json.loads(Path(path).read_bytes())
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path} is not JSON ({error}); expected a list of {_FORM}.") from None
    if not isinstance(records, list):
        raise InputError(f"{path} must hold a list of {_FORM}.")
    examples: dict[str, list[str]] = {}
    for number, record in enumerate(records, 1):
        match record:
            case {"edit": edit, "questions": [*asked]} if all(map(_is_text, [edit, *asked])):
                examples.setdefault(_cleaned(edit), []).extend(map(_cleaned, asked))
            case _:
                raise InputError(f"{path}, record {number}: expected {_FORM}, with no empty text.")
    return {sentence: list(dict.fromkeys(asked)) for sentence, asked in examples.items()}


def _is_text(value: object) -> bool:
    return isinstance(value, str) and bool(value.strip())


def _cleaned(text: str) -> str:
    return one_line(text.encode(errors="replace").decode())


def check_enough(sentences: int) -> None:
    if sentences < MIN_SENTENCES:
        raise InputError(
            f"Training needs at least {MIN_SENTENCES} different sentences with questions; "
            f"there are {sentences}."
        )


def split_examples(examples: Examples, seed: int = 0) -> tuple[Examples, Examples]:
    """80% to train on and 20% to validate on, by sentence, so that none is on both sides."""
    usable = sorted(item for item in examples.items() if item[1])
    check_enough(len(usable))
    random.Random(seed).shuffle(usable)
    held_out = len(usable) // 5
    return dict(usable[held_out:]), dict(usable[:held_out])

"""The model-written phrasebook: many ways to state and to ask about each of many relations."""

import re
import tomllib
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

FOLDER = Path(__file__).parent / "phrasebook"
WORLD = "world"
_NOUN_PHRASE = re.compile(r"the ([\w -]+) (?:of|for) \{x\}|\{x\}'s ([\w -]+)")
_CLAUSE = re.compile(r"\b(?:that|who|which|where|responsible|\w+ed|\w+ing)$|\b(?:that|who|which)\b")


@dataclass(eq=False)
class Relation:
    """In every wording, {x} is the subject and {y} the answer."""

    domain: str
    subject_kinds: list[str]
    answer_kinds: list[str]
    labels: list[str]
    facts: list[str]
    phrases: list[str]
    asks: list[str]
    back: list[str] = field(default_factory=list)
    near: list[str] = field(default_factory=list)
    symmetric: bool = False
    wikidata_id: str = ""
    overlaps: list[str] = field(default_factory=list)

    @property
    def nouns(self) -> list[str]:
        found = (_NOUN_PHRASE.fullmatch(phrase) for phrase in self.phrases)
        nouns = (match[1] or match[2] for match in found if match)
        return [noun for noun in nouns if not _CLAUSE.search(noun)]

    def differs_from(self, other: "Relation") -> bool:
        return (
            self is not other
            and (self.domain == other.domain or set(self.labels).isdisjoint(other.labels))
            and self.wikidata_id not in other.overlaps
            and other.wikidata_id not in self.overlaps
        )


@dataclass
class Domain:
    names: dict[str, list[str]] = field(default_factory=dict)
    relations: list[Relation] = field(default_factory=list)


class Written(NamedTuple):
    """A whole question with {x} for its start entity, and its plan."""

    question: str
    name: str
    hops: list[str]


def _alternatives(text: str, slot: str = "") -> list[str]:
    parts = (part.strip() for part in text.split(" | "))
    return [part for part in parts if part and (not slot or part.count(slot) == 1)]


def _relation(domain: str, entry: dict[str, Any]) -> Relation:
    subjects, answers = entry["kinds"].split(">")
    return Relation(
        domain,
        subjects.split(),
        answers.split(),
        _alternatives(entry["labels"]),
        [fact for fact in _alternatives(entry["facts"], "{x}") if "{y}" in fact],
        _alternatives(entry["phrases"], "{x}"),
        _alternatives(entry["asks"], "{x}"),
        [text.replace("{y}", "{x}") for text in _alternatives(entry.get("back", ""), "{y}")],
        [text for text in _alternatives(entry.get("near", ""), "{x}") if "{y}" not in text],
        entry.get("symmetric", False),
        entry.get("property", ""),
        entry.get("overlaps", "").split(),
    )


def read_domains() -> dict[str, Domain]:
    """The private domains by name, and all encyclopaedic relations as the domain WORLD."""
    domains: dict[str, Domain] = {}
    for path in sorted(FOLDER.glob("*.toml")):
        content = tomllib.loads(path.read_text("utf-8"))
        name = path.stem if content["private"] else WORLD
        domain = domains.setdefault(name, Domain())
        domain.names |= {kind: _alternatives(n) for kind, n in content.get("names", {}).items()}
        domain.relations += [_relation(name, entry) for entry in content["relation"]]
    return domains


def read_written_questions() -> list[Written]:
    written = []
    texts = (path.read_text("utf-8") for path in sorted(FOLDER.glob("questions/*.txt")))
    for line in "\n".join(texts).splitlines():
        question, _, plan = line.partition(" => ")
        if plan:
            name, *hops = _alternatives(plan)
            if name in question:
                written.append(Written(question.replace(name, "{x}", 1), name, hops))
    return written


def read_other_questions() -> list[str]:
    """Messages that are not a chain of look-ups."""
    return list(filter(None, (FOLDER / "other_questions.txt").read_text("utf-8").splitlines()))

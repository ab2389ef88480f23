"""The public training data, read from one folder (docs/training.md lists its files)."""

import json
import re
from collections import Counter, defaultdict
from pathlib import Path

from langchain_pokemqa.training.wordings import Written

_ESCAPE = re.compile(r"\\u([0-9A-C][0-9A-F]{3})")
_ASKABLE_TYPES = {"wikibase-item", "quantity", "time", "string", "url", "monolingualtext"}


class Corpora:
    """Relations go by their Wikidata ids; an id that starts with R is the inverse relation."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self.labels = {
            entity: _ESCAPE.sub(lambda match: chr(int(match[1], 16)), label)
            for entity, label in self._rows("wiki27k/entity2label.txt")
        }
        self.prose = [row[-1] for row in self._rows("wiki27k/entity2definition.txt")]
        self.subjects: dict[str, list[str]] = defaultdict(list)
        self.objects: dict[str, list[str]] = defaultdict(list)
        for subject, relation, answer in self._rows("wiki27k/triples.tsv"):
            self.subjects[relation].append(self.labels[subject])
            self.objects[relation].append(self.labels[answer])

        self.property_names: dict[str, list[str]] = {}
        for row in self._rows("wikidata/properties_with_labels.txt"):
            if len(row) > 4 and row[4] in _ASKABLE_TYPES:
                names = dict.fromkeys([row[1], *row[3].split(", ")])
                self.property_names[row[0]] = [n for n in names if re.fullmatch(r"[\w '/-]+", n)]
                self.prose.append(row[2])

        self.chains: list[Written] = []
        self.facts: dict[str, list[str]] = defaultdict(list)
        self.asks: dict[str, list[str]] = defaultdict(list)
        self.named_asks: list[Written] = []
        self._read_chains()
        self._read_detector_set()
        self._read_simple_questions()

    def _text(self, name: str) -> str:
        return (self._folder / name).read_text("utf-8")

    def _rows(self, name: str) -> list[list[str]]:
        return [line.split("\t") for line in self._text(name).splitlines()]

    def _read_chains(self) -> None:
        """Only questions, start entities and relation chains: later hops overlap the test sets."""
        for case in json.loads(self._text("mquake/train.json")):
            name = case["orig"]["new_triples_labeled"][0][0]
            relations = [triple[1] for triple in case["orig"]["new_triples"]]
            self.subjects[relations[0]].append(name)
            for question in case["questions"]:
                if question.count(name) == 1:
                    self.chains.append(Written(question.replace(name, "{x}"), name, relations))

    def _read_detector_set(self) -> None:
        patterns = {}
        for relation, cloze in json.loads(self._text("mquake/cloze_templates.json")).items():
            self.facts[relation].append(cloze.replace("[X]", "{x}").replace("__", "{y}"))
            patterns[relation] = re.escape(cloze).replace(r"\[X\]", "(.+)").replace("__", "(.+)")
        for relation, ask in json.loads(self._text("mquake/question_templates.json")).items():
            self.asks[relation] += [ask.replace("[X]", "{x}")] * 20
        most_specific_first = sorted(patterns, key=lambda relation: -len(patterns[relation]))
        for record in json.loads(self._text("pokemqa/cls-filtered.json")):
            for relation in most_specific_first:
                if match := re.fullmatch(patterns[relation], record["edit"]):
                    self.subjects[relation].append(match[1])
                    self.objects[relation].append(match[2])
                    self.asks[relation] += [
                        question.replace(match[1], "{x}")
                        for question in record["questions"]
                        if question.count(match[1]) == 1 and match[2] not in question
                    ]
                    break

    def _read_simple_questions(self) -> None:
        rows = self._rows("questions/annotated_wd_data_train_answerable.txt")
        counts: dict[str, Counter[str]] = defaultdict(Counter)
        for _, relation, _, question in rows:
            counts[relation].update(set(re.findall(r"\w+", question.lower())))
        for subject, relation, _, question in rows:
            name = re.escape(self.labels.get(subject, "\0"))
            if match := re.search(rf"\b{name}\b", question, re.IGNORECASE):
                ask = question.replace(match[0], "{x}", 1).strip()
                self.named_asks.append(Written(ask, match[0], [ask]))
                self.asks[relation].append(ask)
                continue
            # The set has no spans. Among one relation's many questions, the name is the rare part.
            seen = counts[relation]
            rare = [m for m in re.finditer(r"\w+", question) if seen[m[0].lower()] <= 3]
            if rare and seen.total() > 1_500:
                start, end = rare[0].start(), rare[-1].end()
                ask = f"{question[:start]}{{x}}{question[end:]}".strip()
                if len(ask.split()) > 3 and question[start:end].count(" ") in (1, 2):
                    self.asks[relation].append(ask)
                    self.subjects[relation].append(question[start:end].title())

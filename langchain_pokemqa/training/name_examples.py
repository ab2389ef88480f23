"""Pairs that teach the judge which names are one entity, and which entities are private."""

import re

from langchain_pokemqa.encoders.judge import Task
from langchain_pokemqa.text import FUNCTION_WORDS, name_key
from langchain_pokemqa.training.judge_examples import Pair
from langchain_pokemqa.training.sampling import COMPANY_SUFFIXES, PUBLIC_KINDS, TITLES, Sampler
from langchain_pokemqa.training.wordings import WORLD, Relation

_STATE_FORMS = ["Republic of {}", "Kingdom of {}", "State of {}", "Federal Republic of {}"]
_STATE_FORMS += ["People's Republic of {}", "Commonwealth of {}", "{} Federation"]
_BESIDE_A_NAME = [
    "{} CEO",
    "{} HQ",
    "{} CTO",
    "{} URL",
    "{} SLA",
    "{} ID",
    "Describe {}",
    "Name {}",
]
_BESIDE_A_NAME += ["Project {}", "Team {}", "{} Team", "{} API", "{} F.C.", "FC {}", "List {}"]
_VARIANTS = [
    "North",
    "South",
    "East",
    "West",
    "New",
    "Old",
    "Plus",
    "Pro",
    "Annex",
    "Upper",
    "Mini",
]
_VARIANTS += ["staging", "legacy", "backup", "test", "beta", "II", "Central", "Lower"]


class NameExamples:
    def __init__(self, sampler: Sampler) -> None:
        self.draw = draw = sampler
        people = {name_key(name) for name in draw.people}
        self._public = {name_key(name) for name in draw.public_names}
        self._things = sorted(key for key in self._public - people if " " in key)
        self._nested = [
            (part, key)
            for key in sorted(self._public)
            for part in self._ends(key)
            if part in self._public and not re.search("republic|kingdom|empire", key)
        ]

    @staticmethod
    def _ends(key: str) -> list[str]:
        words = key.split()
        parts = [part for n in range(1, len(words)) for part in (words[:n], words[n:])]
        return [" ".join(p) for p in parts if not {p[0], p[-1]} & FUNCTION_WORDS]

    def same_name(self) -> Pair:
        while True:
            label = self.draw.chance(0.5)
            short, long = map(name_key, self._one_entity() if label else self._two_entities())
            if short != long:
                return Pair(Task.SAME_NAME, short, long, label)

    def _one_entity(self) -> tuple[str, str]:
        draw, roll = self.draw, self.draw.random()
        if roll < 0.36:
            person = draw.choice([draw.choice(draw.people), draw.person()])
            part = draw.choice(person.split())
            if draw.chance(0.15):
                return person, f"{draw.choice(TITLES)} {person}"
            return (person if name_key(part) in self._public else part), person
        if roll < 0.49:
            key = draw.choice(self._things)
            first = key.split()[0]
            return key if first in self._public or draw.is_everyday(first) else first, key
        if roll < 0.55:
            country = draw.name(WORLD, "country")
            return country, draw.choice(_STATE_FORMS).format(country)
        if roll < 0.61:
            kind = draw.choice(["city", "language"])
            name = draw.name(WORLD, kind)
            return name, f"{name} {draw.name(WORLD, 'country') if kind == 'city' else kind}"
        relation = draw.choice(draw.private)
        word = draw.choice([draw.word(), draw.person().split()[1]])
        if roll < 0.75:
            name = draw.choice([word, word, draw.name(WORLD, "company")])
            return name, f"{name} {draw.choice(COMPANY_SUFFIXES)}"
        name = word if draw.chance(0.6) else draw.subject(relation)
        if roll < 0.84:
            return name, draw.choice(_BESIDE_A_NAME).format(name)
        kind = draw.choice(relation.subject_kinds).replace("_", " ")
        return name, draw.choice([f"{name} {kind}", f"{name} {kind}", f"{kind} {name}"])

    def _two_entities(self) -> tuple[str, str]:
        draw, roll = self.draw, self.draw.random()
        if roll < 0.3:
            return draw.choice(self._nested)
        if roll < 0.45:
            key = draw.choice(self._things)
            # A rare word of a long name may well stand for it; a general one does not.
            ends = [end for end in self._ends(key) if draw.is_everyday(end)]
            return draw.choice(ends or [key]), key
        relation = draw.choice(draw.private)
        if roll < 0.6:
            kind = draw.choice(relation.subject_kinds).replace("_", " ")
            word = draw.choice([draw.word(), draw.person().split()[1]])
            return kind, draw.choice([f"{word} {kind}", f"{kind} {word}"])
        if roll < 0.83:
            place = draw.name(WORLD, draw.choice(list(PUBLIC_KINDS)))
            first, last = draw.person().split()
            before, after = (
                draw.choice([first, "New", *_VARIANTS]),
                draw.choice([last, draw.word()]),
            )
            return place, draw.choice([f"{before} {place}", f"{place} {after}"])
        name, variant = draw.subject(draw.choice([relation, *draw.common])), draw.choice(_VARIANTS)
        name = name.removeprefix("the ")
        return name, draw.choice([f"{variant} {name}", f"{name} {variant}"])

    def private(self) -> Pair:
        draw = self.draw
        asked = known = draw.choice(draw.private)
        name, label, facts = draw.subject(asked), True, draw.choice([0, 0, 1, 1, 2, 3])
        roll = draw.random()
        if draw.chance(0.15):
            return self._general_knowledge()
        if roll < 0.33:
            asked = known = draw.choice(draw.choice([draw.public, draw.common]))
            name, label = draw.subject(asked), False
            if "person" in asked.subject_kinds and draw.chance(0.15):
                # Whoever has published is on public record, though the name is unfamiliar.
                name, role = draw.person(), draw.choice(["author", "editor", "composer"])
                fact = f"The {role} of {draw.title()} is {name}."
                return self._private_pair(asked, name, [fact], False)
        elif roll < 0.55:
            # An encyclopaedic question about something that only private facts mention.
            kind = draw.choice(["person", "company", "company", *PUBLIC_KINDS])
            label = kind not in PUBLIC_KINDS and (kind == "person" or draw.chance(0.6))
            name = draw.invented(kind) if label else draw.name(WORLD, kind)
            asked = draw.choice([r for r in draw.public if kind in r.subject_kinds] or draw.public)
            options = [r for r in draw.private if kind in r.answer_kinds]
            known, facts = draw.choice(options or draw.private), max(facts, 1)
            return self._private_pair(asked, name, [self._fact(known, name, kind)], label)
        elif asked.subject_kinds[0] in PUBLIC_KINDS:
            return self.private()
        kind = draw.choice(asked.subject_kinds)
        related = [
            relation
            for relation in draw.domains[known.domain].relations
            if kind in relation.subject_kinds + relation.answer_kinds
        ]
        stated = [self._fact(relation, name, kind) for relation in draw.choices(related, k=facts)]
        return self._private_pair(asked, name, stated, label)

    def _general_knowledge(self) -> Pair:
        """Any wording at all is public when it is asked of a public thing that no edit mentions."""
        draw = self.draw
        relation = draw.choice(draw.public)
        name = draw.choice([draw.subject(relation), draw.answer(relation), draw.word()])
        if draw.chance(0.2):
            question = draw.choice(["Who is {x}?", "What is {x}?", "Who was {x}?", "Where is {x}?"])
            facts = [self._fact(relation, name, "")] if draw.chance(0.3) else []
            return Pair(
                Task.PRIVATE, question.replace("{x}", name).lower(), "".join(facts).lower(), False
            )
        return self._private_pair(draw.choice(draw.private), name, [], False)

    def _fact(self, relation: Relation, name: str, kind: str) -> str:
        draw = self.draw
        label = draw.choice(relation.labels)
        wordings = [f"{{x}} {label} {{y}}.", f"The {label} of {{x}} is {{y}}."]
        wordings += [draw.choice(draw.corpora.facts.get(relation.wikidata_id) or relation.facts)]
        wordings += [f"{draw.choice(relation.phrases)} is {{y}}."]
        sentence = draw.choice(wordings)
        if kind in relation.answer_kinds and (
            kind not in relation.subject_kinds or draw.chance(0.6)
        ):
            return sentence.replace("{y}", name).replace("{x}", draw.subject(relation))
        return sentence.replace("{x}", name).replace("{y}", draw.answer(relation))

    def _private_pair(self, asked: Relation, name: str, facts: list[str], label: bool) -> Pair:
        draw = self.draw
        wording = draw.choice([draw.choice(asked.asks), f"What is {draw.choice(asked.phrases)}?"])
        if (real := draw.corpora.asks.get(asked.wikidata_id)) and draw.chance(0.3):
            wording = draw.choice(real)
        if not label and not facts and draw.chance(0.3):
            wording, name, _ = draw.choice(draw.corpora.named_asks)
        elif not label and draw.chance(0.1):
            wording = f"What is {draw.noun_phrase(draw.choice(draw.property_nouns))}?"
        return Pair(
            Task.PRIVATE, wording.replace("{x}", name).lower(), " ".join(facts).lower(), label
        )

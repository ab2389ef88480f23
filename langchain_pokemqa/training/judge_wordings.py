"""How a relation is asked about and stated, and which relations it is mistaken for."""

import re

from langchain_pokemqa.encoders.tokens import ANSWER, SUBJECT
from langchain_pokemqa.training.sampling import Sampler
from langchain_pokemqa.training.wordings import WORLD, Relation

_FRAMES = [
    *["What is {}?"] * 4,
    "Who is {}?",
    "What is the name of {}?",
    "Tell me {}",
    "{}?",
    "{} is",
]


def masked(wording: str) -> str:
    return wording.lower().replace("{x}", SUBJECT).replace("{y}", ANSWER)


def swapped(fact: str) -> str:
    return fact.replace("{x}", "\0").replace("{y}", "{x}").replace("\0", "{y}")


class JudgeWordings:
    def __init__(self, sampler: Sampler) -> None:
        self.draw = draw = sampler
        self._siblings: dict[Relation, list[Relation]] = {}
        familiar = set(draw.common)
        for domain in draw.domains.values():
            for relation in domain.relations:
                others = [other for other in domain.relations if other.differs_from(relation)]
                close = [o for o in others if set(o.subject_kinds) & set(relation.subject_kinds)]
                closest = [o for o in close if set(o.answer_kinds) & set(relation.answer_kinds)]
                common = [other for other in close if {other, relation} <= familiar]
                common += [other for other in closest if other in common] * 2
                self._siblings[relation] = others + 4 * close + 8 * closest + 20 * common

    def relation(self) -> Relation:
        draw = self.draw
        return draw.choice(draw.choices([draw.private, draw.public, draw.common], [66, 14, 20])[0])

    def sibling(self, relation: Relation) -> Relation:
        return self.draw.choice(self._siblings[relation])

    def framed(self, wording: str) -> str:
        return wording if wording[-1] in "?." else self.draw.choice(_FRAMES).format(wording)

    def question(self, relation: Relation, as_triple: bool = False) -> str:
        draw = self.draw
        if as_triple and draw.chance(0.13):
            # Asking one triple of another tells whether two edits state the same fact.
            return self.fact(relation) + "."
        if (real := draw.corpora.asks.get(relation.wikidata_id)) and draw.chance(0.4):
            return draw.choice(real)
        if relation.domain == WORLD and draw.chance(0.12):
            return self.framed(draw.noun_phrase(draw.choice(relation.nouns or relation.labels)))
        return self.framed(draw.choice(relation.asks + relation.phrases))

    def as_typed(self, question: str, relation: Relation) -> str:
        draw = self.draw
        if "{y}" in question:
            question = question.removesuffix(".")
        elif draw.chance(0.1):
            question = question.replace("{x}", draw.described(relation))
        elif draw.chance(0.15):
            question = re.sub(r"(?<![Tt]he )\{x\}", "the {x}", question)
        if draw.chance(0.05):
            question = re.sub(r"\bthe ", "", question)
        return masked(question.rstrip("?") if draw.chance(0.15) else question)

    def statement(self, relation: Relation) -> str:
        """A sentence, cloze or question as a user might write the fact."""
        draw = self.draw
        if (real := draw.corpora.facts.get(relation.wikidata_id)) and draw.chance(0.3):
            return draw.choice(real)
        if draw.chance(0.6):
            return draw.choice(relation.facts)
        if relation.domain == WORLD and draw.chance(0.4):
            return f"{{x}} {draw.choice(relation.labels)} {{y}}"
        phrase = draw.choice(relation.phrases)
        return draw.choice([f"{phrase} is {{y}}", f"{{y}} is {phrase}"])

    def fact(self, relation: Relation) -> str:
        draw = self.draw
        if draw.chance(0.4 if relation.domain == WORLD else 0.15):
            return self.statement(relation).rstrip(".")
        if draw.chance(0.05):
            return f"{draw.choice(relation.asks)} {{y}}"
        return f"{{x}} {draw.choice(relation.labels * 3 + relation.nouns)} {{y}}"

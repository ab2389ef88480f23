"""Random names and wordings, shared by the planner's and the judge's generators."""

import random
import re
import string
from collections import Counter, defaultdict

from langchain_pokemqa.text import FUNCTION_WORDS
from langchain_pokemqa.training.corpora import Corpora
from langchain_pokemqa.training.wordings import WORLD, Relation, read_domains

PUBLIC_KINDS = {"city": "P19", "country": "P27", "language": "P37"}
COMPANY_SUFFIXES = ["Ltd", "Inc.", "GmbH", "Group", "& Sons", "Systems", "Corporation", "plc"]
TITLES = ["Dr", "Dr.", "Ms", "Mr.", "Mrs", "Professor", "Captain", "Nurse", "President", "Sir"]
_NOUN_FRAMES = ["the {r} of {{x}}", "the {r} of {{x}}", "{{x}}'s {r}", "the {r} for {{x}}"]
_ENDING = re.compile(r"(?:ing|ed|er|ly|s)?$")
_VERBAL = re.compile(
    r"^(?:is|has|was|have|of)\b|(?:\b(?:by|of|to|in|on|at|for|with|from|as)|ed|s)$"
)


def is_noun(label: str) -> bool:
    return not _VERBAL.search(label)


class Sampler(random.Random):
    def __init__(self, corpora: Corpora) -> None:
        super().__init__()
        self.corpora = corpora
        self.domains = read_domains()
        self.world = {relation.wikidata_id: relation for relation in self.domains[WORLD].relations}
        self.private = [r for n, d in self.domains.items() if n != WORLD for r in d.relations]
        self.public = list(self.world.values())
        self.common = [r for r in self.public if len(corpora.asks[r.wikidata_id]) > 10]
        self.people = sorted(
            {
                name
                for relation in self.world.values()
                if set(relation.subject_kinds) <= {"person", "character"}
                for name in corpora.subjects[relation.wikidata_id]
                if re.fullmatch(r"[^\W\d]+ [^\W\d]+", name) and name.istitle()
            }
        )
        self.public_names = sorted(set(corpora.labels.values()))
        self.property_nouns = [
            name for names in corpora.property_names.values() for name in names if is_noun(name)
        ]
        wordings = [" ".join(r.phrases + r.asks + r.labels) for r in self.private]
        counts = Counter(re.findall(r"\b[a-z]{4,}\b", " ".join(corpora.prose + wordings)))
        self._everyday = {word for word, count in counts.items() if count > 3} | FUNCTION_WORDS
        self._by_ending: dict[str, list[str]] = defaultdict(list)
        for word in sorted(counts.keys() - FUNCTION_WORDS):
            self._by_ending[self._ending(word)].append(word)

    @staticmethod
    def _ending(word: str) -> str:
        return next(_ENDING.finditer(word))[0]

    def chance(self, probability: float) -> bool:
        return self.random() < probability

    def is_everyday(self, text: str) -> bool:
        return set(text.split()) <= self._everyday

    def word(self, like: str = "") -> str:
        return self.choice(self._by_ending[self._ending(like)])

    def with_other_words(self, wording: str) -> str:
        """The same grammar on unfamiliar words, so that a model cannot lean on knowing them."""
        found = sorted(set(re.findall(r"\b[a-z]{4,}\b", wording)) - FUNCTION_WORDS)
        others = {word: self.word(word) for word in found if self.chance(0.5)}
        return re.sub(r"\w+", lambda match: others.get(match[0], match[0]), wording)

    def noun_phrase(self, noun: str) -> str:
        return self.choice(_NOUN_FRAMES).format(r=noun)

    def person(self) -> str:
        return f"{self.choice(self.people).split()[0]} {self.choice(self.people).split()[1]}"

    def code(self) -> str:
        letters = "".join(self.choices(string.ascii_uppercase, k=self.randint(1, 3)))
        number = str(self.randrange(10 ** self.randint(1, 4)))
        return self.choice([number, number, f"{letters}-{number}", letters + number, number + "B"])

    def invented(self, kind: str) -> str:
        """A name such as people give to their own things."""
        word = self.choice([self.word(), self.choice(self.people).split()[1]]).title()
        if kind == "person":
            name = self.person()
            return self.choice([name, name, name, name.split()[0], f"{self.choice(TITLES)} {name}"])
        if kind == "company":
            return f"{word} {self.choice([*COMPANY_SUFFIXES, self.word('s').title(), ''])}".strip()
        noun = kind.replace("_", " ") if self.chance(0.5) else self.word()
        return self.choice(
            [
                word,
                f"{word} {noun.title()}",
                f"{noun.title()} {word}",
                f"{noun.title()} {self.code()}",
                f"{noun} {self.code()}",
                f"the {self.word()} {noun}",
                f"the {word} {noun}",
                f"{word}'s {noun.title()}",
                f"{word} {self.word().title()} {noun.title()}",
                f"{self.word()}-{self.word()}",
                self.code(),
            ]
        )

    def invented_with(self, noun: str) -> str:
        word = self.choice(self.people).split()[1]
        return self.choice([f"{noun} {self.code()}", f"{word} {noun}", f"{noun} {word}"])

    def name(self, domain: str, kind: str, typical: bool = False) -> str:
        listed = self.domains[domain].names.get(kind)
        if listed and self.chance(0.9 if typical or domain == WORLD else 0.5):
            return self.choice(listed)
        if kind in PUBLIC_KINDS:
            return self.choice(self.corpora.objects[PUBLIC_KINDS[kind]])
        if domain != WORLD:
            return self.invented(kind)
        known = {"person": self.people, "company": self.corpora.subjects["P159"]}
        return self.choice(known.get(kind, self.public_names))

    def subject(self, relation: Relation) -> str:
        if relation.domain == WORLD and "work" in relation.subject_kinds and self.chance(0.1):
            return self.title()
        real = self.corpora.subjects.get(relation.wikidata_id)
        if real and self.chance(0.8 if len(real) > 30 else 0.3):
            return self.choice(real)
        return self.name(relation.domain, self.choice(relation.subject_kinds))

    def title(self) -> str:
        """A long name that reads like prose, as papers, songs and reports have."""
        words = self.choice(self.corpora.prose).split()[: self.randint(3, 14)] or [self.word()]
        return (
            " ".join(word.capitalize() for word in words)
            if self.chance(0.4)
            else " ".join([words[0].capitalize(), *words[1:]])
        )

    def answer(self, relation: Relation) -> str:
        if real := self.corpora.objects.get(relation.wikidata_id):
            return self.choice(real)
        return self.name(relation.domain, self.choice(relation.answer_kinds), typical=True)

    def described(self, relation: Relation) -> str:
        """The subject's slot with words that describe it but are not part of its name."""
        kind = self.choice(relation.subject_kinds).replace("_", " ")
        if kind == "person":
            role = self.choice(["our colleague", "the author", "player", "actor", "singer"])
            return self.choice([f"{self.choice(TITLES)} {{x}}", f"{role} {{x}}"])
        if kind in ("thing", "work") or self.chance(0.2):
            kind = self.choice(self.choice(self.private).subject_kinds).replace("_", " ")
        return self.choice(
            [f"the {kind} {{x}}", f"the {{x}} {kind}", f'the {kind} "{{x}}"', "our {x}", '"{x}"']
        )

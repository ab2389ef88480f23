"""Pairs that teach the judge whether a fact answers a question, with near misses above all."""

from collections.abc import Callable
from typing import NamedTuple

from torch import Tensor

from langchain_pokemqa.encoders.judge import Task
from langchain_pokemqa.scope.masking import Text, find_anchor
from langchain_pokemqa.training.judge_wordings import JudgeWordings, masked, swapped
from langchain_pokemqa.training.sampling import is_noun
from langchain_pokemqa.training.wordings import WORLD, Relation

_QUALIFIERS = [
    ["deputy", "backup", "stand-in", "relief", "substitute", "secondary", "reserve", "fallback"],
    ["former", "previous", "old", "past", "prior"],
    ["next", "upcoming", "future", "incoming"],
]
_VAGUE = ["{x}'s {k}", "the {k} for {x}", "the {k} of {x}", "the {k} on {x}", "the {k} with {x}"]
_VAGUE += ["Which {k} is {x} in?", "the {k} that {x} has", "What {k} does {x} use?", "the {x} {k}"]
_VAGUE += ["{x}'s {k}", "the {k} that {x} uses", "the {k} {x} is on", "the {k} where {x} is"]
_BROAD_KINDS = {"person", "date", "time", "count", "amount", "thing"}
_NEUTRAL = ["current", "main", "present", "usual", "official", "listed", "named"]
_NAME_PARTS = ["new", "north", "south", "east", "west", "old", "upper", "little", "san", "air"]
_ASIDES = ["As of this week, {}", "Note that {}", "{} This replaces the earlier arrangement."]


class Pair(NamedTuple):
    task: Task
    first: str
    second: str
    label: bool


class _Case(NamedTuple):
    """A question about {x}, and a fact in which {y} would be its answer."""

    question: str
    fact: str
    label: bool


class ScopeExamples:
    def __init__(self, wordings: JudgeWordings, embed: Callable[[list[str]], Tensor]) -> None:
        self.say, self.draw = wordings, wordings.draw
        self._properties = [names for names in self.draw.corpora.property_names.values() if names]
        vectors = embed([names[0] for names in self._properties])
        self._neighbours: list[list[int]] = (vectors @ vectors.T).topk(13).indices[:, 1:].tolist()

    def sample(self) -> Pair:
        while True:
            relation = self.say.relation()
            pair = self._sentence(relation) if self.draw.chance(0.22) else self._triple(relation)
            if pair:
                return pair

    def _case(self, relation: Relation, fact: str, triple: bool = False) -> _Case:
        draw, roll = self.draw, self.draw.random()
        if roll < 0.36:
            return _Case(self.say.question(relation, triple), fact, True)
        if roll < 0.42:
            return _Case(self.say.question(relation, triple), swapped(fact), relation.symmetric)
        if roll < 0.54 and relation.back:
            forwards = draw.chance(0.5)
            question = self.say.framed(draw.choice(relation.back))
            return _Case(question, fact if forwards else swapped(fact), not forwards)
        if roll < 0.66 and relation.near:
            return _Case(draw.choice(relation.near), fact, False)
        other = self.say.sibling(relation)
        if 0.66 <= roll < 0.82:
            return _Case(self._two_hops(relation, other), fact, False)
        if 0.82 <= roll < 0.87:
            stranger = draw.choice(draw.private if draw.chance(0.7) else draw.public)
            other = stranger if stranger.differs_from(relation) else other
        elif 0.87 <= roll < 0.90 and other.domain == WORLD:
            backwards = draw.corpora.asks.get("R" + other.wikidata_id[1:]) or other.back
            return _Case(self.say.framed(draw.choice(backwards or other.asks)), fact, False)
        # A fact read from its object's end must not answer an unrelated question about it either.
        unrelated_kinds = set(other.answer_kinds).isdisjoint(relation.subject_kinds)
        backwards_too = unrelated_kinds and draw.chance(0.35)
        if any(f" {label} {{y}}" == fact[3:] for label in other.labels):
            return self._case(relation, fact, triple)
        return _Case(
            self.say.question(other, triple), swapped(fact) if backwards_too else fact, False
        )

    def _two_hops(self, relation: Relation, other: Relation) -> str:
        """A question that needs this relation and another, so that neither answers it alone."""
        draw = self.draw
        following = [
            later
            for later in draw.domains[relation.domain].relations
            if set(later.subject_kinds) & set(relation.answer_kinds)
        ]
        outer, inner = draw.sample([relation, other], 2)
        if following and draw.chance(0.65):
            outer, inner = draw.choice(following), relation
        noun = draw.choice(inner.nouns or [""])
        phrase = draw.noun_phrase(noun) if noun and draw.chance(0.5) else draw.choice(inner.phrases)
        return self.say.question(outer).replace("{x}", phrase)

    def _property_case(self) -> _Case:
        """Wikidata's names for one property are paraphrases; its neighbours are near misses."""
        draw = self.draw
        index = draw.randrange(len(self._properties))
        names = asked = self._properties[index]
        if draw.chance(0.6):
            asked = self._properties[draw.choice(self._neighbours[index])]
        label, wording = draw.choice(names[:6]), draw.choice(asked[:6])
        if draw.chance(0.25):
            question = f"{{x}} {wording} {{y}}"
        elif is_noun(wording):
            question = self.say.framed(draw.noun_phrase(wording))
        else:
            question = f"{{x}} {wording} what?"
        return _Case(question, f"{{x}} {label} {{y}}", asked is names or wording in names)

    def _qualified_case(self, relation: Relation) -> _Case:
        """A deputy is not the holder, but is the stand-in."""
        draw = self.draw
        nouns = relation.nouns or [draw.choice(draw.property_nouns)]
        plain = [*[""] * 12, *_NEUTRAL]
        groups = draw.choices([plain, *_QUALIFIERS], [5, 3, 1, 0.5], k=2)
        asked, label = (f"{draw.choice(group)} {draw.choice(nouns)}".strip() for group in groups)
        question = self.say.framed(draw.noun_phrase(asked))
        return _Case(question, f"{{x}} {label} {{y}}", groups[0] is groups[1])

    def _vague_case(self, relation: Relation) -> _Case:
        """ "Which depot is it at?" names only the kind of answer, which the object then shows."""
        draw = self.draw
        kind = relation.answer_kinds[0]
        asked = kind if draw.chance(0.35) else self.say.sibling(relation).answer_kinds[0]
        if {kind, asked} & _BROAD_KINDS:
            return self._case(relation, self.say.fact(relation))
        value, label = draw.answer(relation), asked == kind
        if draw.chance(0.5):
            kind = draw.word()
            value, asked = draw.invented_with(kind), kind if label else asked
        question = self.say.framed(draw.choice(_VAGUE).replace("{k}", asked.replace("_", " ")))
        return _Case(question, f"{{x}} {draw.choice(relation.labels)} {{y}} {value}", label)

    def _triple(self, relation: Relation) -> Pair:
        draw = self.draw
        if draw.chance(0.15):
            question, fact, label = self._property_case()
        elif draw.chance(0.07):
            question, fact, label = self._qualified_case(relation)
        elif relation.domain != WORLD and draw.chance(0.2):
            question, fact, label = self._vague_case(relation)
        else:
            stated = self.say.fact(relation)
            question, fact, label = self._case(relation, stated, triple=True)
            if "{y}" not in question and draw.chance(0.5):
                value = draw.answer(relation) if fact == stated else draw.subject(relation)
                fact = fact.replace("{y}", f"{{y}} {value}")
        if label and "{y}" not in question and draw.chance(0.06):
            question, label = question.replace("{x}", self._longer_name()), False
        return Pair(Task.ANSWERS, self.say.as_typed(question, relation), masked(fact), label)

    def _longer_name(self) -> str:
        draw = self.draw
        first, last = draw.person().split()
        words = draw.choice(draw.public_names).split()
        return draw.choice(
            [
                f"{draw.choice(_NAME_PARTS)} {{x}}",
                f"{draw.choice(_NAME_PARTS)} {{x}}",
                f"{first} {{x}}",
                f"{{x}} {last}",
                " ".join([*words[:-1], "{x}"]) if len(words) > 1 else f"{first} {{x}}",
                f"{{x}} {draw.choice(['north', 'south', 'ii', 'junior', 'plus', 'two', 'b'])}",
            ]
        )

    def _sentence(self, relation: Relation) -> Pair | None:
        draw = self.draw
        question, fact, label = self._case(relation, self.say.statement(relation))
        subject = asked = draw.subject(relation)
        if label and draw.chance(0.25):
            asked, label = self._look_alike(subject, relation), False
            if set(asked.lower().split()) <= set(subject.lower().split()):
                return None
        elif draw.chance(0.06):
            question = question.replace("{x}", draw.described(relation))
        fact = draw.choice(_ASIDES).format(fact) if draw.chance(0.08) else fact
        sentence = fact.replace("{x}", subject).replace("{y}", draw.answer(relation))
        sentence = sentence[0].upper() + sentence[1:].rstrip(".") + draw.choice([".", ".", ""])
        question = question.replace("{x}", asked)
        if draw.chance(0.25 if label else 0.35):
            question = question.lower()
        texts = Text(question), Text(sentence.lower() if draw.chance(0.07) else sentence)
        if not (anchor := find_anchor(*texts)):
            return None
        return Pair(
            Task.ANSWERS, texts[0].masked(anchor.asked), texts[1].masked(anchor.stated), label
        )

    def _look_alike(self, subject: str, relation: Relation) -> str:
        """Another subject, often one word away from this one."""
        words, other = subject.split(), self.draw.subject(relation)
        if len(words) < 2 or self.draw.chance(0.4):
            return other
        index = self.draw.randrange(words[0] == "the", len(words))
        replacement = self.draw.choice([self.draw.word(), other.split()[-1]])
        words[index] = replacement.title() if words[index].istitle() else replacement
        return " ".join(words)

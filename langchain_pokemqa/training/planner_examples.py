"""Widely varied questions with their plans."""

import re
from collections import defaultdict
from dataclasses import dataclass, field
from itertools import pairwise

from langchain_pokemqa.encoders.plans import LEARNED, OTHER, SLOT, VERBATIM
from langchain_pokemqa.training.sampling import Sampler
from langchain_pokemqa.training.wordings import (
    WORLD,
    Relation,
    Written,
    read_other_questions,
    read_written_questions,
)

HOP_WEIGHTS = {1: 18, 2: 30, 3: 26, 4: 19, 5: 7}
_FRAMES = [
    *["{lead} {}?"] * 8,
    "{lead} the name of {}?",
    "What's {}?",
    "Who's {}?",
    "Tell me {}.",
    "Name {}.",
    "Give me {}",
    "Can you identify {}?",
    "I need {}.",
    "Do you know {}?",
    "{}?",
    "{} is?",
    "{} is what?",
    "The name of {} is?",
    "The name of {} is",
    "What was {}?",
    "What are {}?",
    "Which one is {}?",
]
_RELATIVES = {
    "paternal grandfather": "father father",
    "paternal grandmother": "father mother",
    "maternal grandfather": "mother father",
    "maternal grandmother": "mother mother",
    "grandfather": "parent father",
    "grandmother": "parent mother",
    "grandchild": "child child",
    "father-in-law": "spouse father",
    "mother-in-law": "spouse mother",
    "maternal uncle": "mother brother",
    "paternal uncle": "father brother",
    "maternal aunt": "mother sister",
    "paternal aunt": "father sister",
}
KIN = set(" ".join(_RELATIVES.values()).split())
_OPENINGS = ["Hi, ", "Quick question: ", "Remind me, ", "So ", "Please tell me: ", "OK, and "]
_CLOSINGS = [" Thanks!", " please", " I forget.", " Answer briefly.", " Just the name."]
_OTHER_FRAMES = [
    "Is {a} the same as {b}?",
    "Is {a} {name}?",
    "Is {name} {a}?",
    "Was {name} {a} or not?",
    "Are {a} and {b} different?",
    "Which is older, {a} or {b}?",
    "Who is more senior: {a} or {b}?",
    "Which is bigger, {name} or {other}?",
    "Which came first, {name} or {a}?",
    "Compare {a} with {b}.",
    "What is the difference between {a} and {b}?",
    "What do {name} and {other} have in common?",
    "Do {name} and {other} have the same {noun}?",
    "Does {a} have a {noun}?",
    "Does {a} work with {name}?",
    "Has {a} changed?",
    "Can {a} replace {name}?",
    "Should I contact {a}?",
    "Why is {a} {name}?",
    "Why did {a} change?",
    "Explain how {a} relates to {name}.",
    "Tell me about {a}.",
    "Write a short note to {a}.",
    "Summarise what we know about {name}.",
    "Is it true that {fact}?",
    "{fact}, right?",
    "Explain why {fact}.",
]
_NOT_A_LOOKUP = re.compile(r"(?:why|is|are|was|were|does|do|did|has|have|can|will|should)\b", re.I)
_COMPOUND = re.compile(r"\b(?:the|a|an|our|which|what|many) \{x\}", re.IGNORECASE)
_TOLD = re.compile(r"\{x\} ([\w -]+) \{y\}\.")
_ARTICLE_BEFORE = re.compile(r"(?:\b(?:the|a|our|my) )?[\"“']?\{x\}(?:[\"”]|'(?!s))?", re.I)


@dataclass
class Example:
    """`question` holds {x} where `name` goes. A hop is words to copy, or "=" and a learned one."""

    mode: int
    question: str
    name: str = ""
    hops: list[str] = field(default_factory=list)


@dataclass
class _Phrase:
    """A noun phrase built up from the start entity, and the hops that lead to what it denotes."""

    text: str = SLOT
    hops: list[str] = field(default_factory=list)
    takes_possessive: bool = True

    def fits(self, wording: str) -> bool:
        if self.text != SLOT and _COMPOUND.search(wording):
            return False
        return self.takes_possessive or "{x}'s" not in wording


def _lead(relation: Relation) -> str:
    return "Who is" if relation.answer_kinds == ["person"] else "What is"


class PlannerExamples:
    def __init__(self, sampler: Sampler) -> None:
        self.draw = draw = sampler
        self._written = read_written_questions()
        self._others = read_other_questions()
        self._real = [c for c in draw.corpora.chains if all(r in draw.world for r in c.hops)]
        # People word these relations too loosely to copy, so the planner learns one clear question.
        self.learned = {r: draw.world[r].asks[0] for chain in self._real for r in chain.hops}
        self._seen_before: dict[Relation, list[Relation]] = defaultdict(list)
        for chain in self._real:
            for first, second in pairwise(chain.hops):
                self._seen_before[draw.world[second]].append(draw.world[first])
        self._can_precede = {
            relation: [
                other
                for other in domain.relations
                if not set(other.answer_kinds).isdisjoint(relation.subject_kinds)
            ]
            for domain in draw.domains.values()
            for relation in domain.relations
        }

    def sample(self) -> Example:
        makers = {
            self._private: 24,
            self._world: 15,
            self._familiar: 15,
            self._from_real_chain: 9,
            self._from_written: 24,
            self._relative: 1,
            self._in_two_sentences: 4,
            self._from_simple_question: 3,
            self._other: 5,
        }
        example = self.draw.choices(list(makers), list(makers.values()))[0]()
        return self._as_typed(example)

    def _hop_count(self) -> int:
        return self.draw.choices(list(HOP_WEIGHTS), list(HOP_WEIGHTS.values()))[0]

    def _private(self) -> Example:
        return self._ending_in(self.draw.choice(self.draw.private), VERBATIM)

    def _world(self) -> Example:
        return self._ending_in(self.draw.choice(self.draw.public), self._world_mode())

    def _familiar(self) -> Example:
        chain = self.draw.choice(self._real).hops
        last = chain[-1] if self.draw.chance(0.6) else self.draw.choice(list(self.learned))
        return self._ending_in(self.draw.world[last], self._world_mode(), familiar=True)

    def _world_mode(self) -> int:
        return LEARNED if self.draw.chance(0.9) else VERBATIM

    def _chain_before(self, last: Relation, length: int, familiar: bool) -> list[Relation]:
        chain = [last]
        while len(chain) <= length:
            options = self._can_precede[chain[0]]
            if familiar and self.draw.chance(0.4) and self._seen_before[chain[0]]:
                options = self._seen_before[chain[0]]
            elif familiar:
                options = [relation for relation in options if relation.wikidata_id in self.learned]
            elif last.domain != WORLD and (not options or self.draw.chance(0.1)):
                options = self.draw.private
            if not options:
                break
            chain.insert(0, self.draw.choice(options))
        return chain[:-1]

    def _wording(self, options: list[str], inner: _Phrase, relation: Relation) -> str:
        wording = self.draw.choice([w for w in options if inner.fits(w)] or options)
        if relation.domain != WORLD and self.draw.chance(0.2):
            return self.draw.with_other_words(wording)
        return wording

    def _noun_wording(self, relation: Relation, inner: _Phrase, mode: int) -> str:
        options = relation.phrases
        if mode == VERBATIM and self.draw.chance(0.08):
            options = [self.draw.noun_phrase(self.draw.choice(self.draw.property_nouns))]
        elif relation.answer_kinds != ["person"] and self.draw.chance(0.05):
            tie = self.draw.choice(["associated with", "linked to", "connected with", "tied to"])
            options = [f"the {relation.answer_kinds[0].replace('_', ' ')} {{x}} is {tie}"]
        elif relation.nouns and self.draw.chance(0.15):
            noun = self.draw.choice(relation.nouns)
            options = [f"the {noun} of {{x}}", f"{{x}}'s {noun}"]
            options += [f"the {{x}} {noun}", f"the {noun} on {{x}}"] * (mode == VERBATIM)
        return self._wording(options, inner, relation)

    def _hop(self, relation: Relation, wording: str, mode: int) -> str:
        learned = self.learned.get(relation.wikidata_id) if mode == LEARNED else None
        return f"={learned}" if learned else wording

    def _phrase(self, chain: list[Relation], mode: int, may_skip: bool = False) -> _Phrase:
        phrase = _Phrase()
        skipped = self.draw.randrange(len(chain)) if may_skip and self.draw.chance(0.15) else None
        for index, relation in enumerate(chain):
            wording = self._noun_wording(relation, phrase, mode)
            phrase.hops.append(self._hop(relation, f"{_lead(relation)} {wording}", mode))
            # People often leave a hop unsaid: "the founder of Windows" for its developer's founder.
            if index != skipped:
                phrase.takes_possessive &= bool(re.match(r"(?:the )?\{x\}", wording))
                phrase.text = wording.replace(SLOT, phrase.text)
        return phrase

    def _ending_in(self, last: Relation, mode: int, familiar: bool = False) -> Example:
        draw = self.draw
        chain = self._chain_before(last, self._hop_count() - 1, familiar)
        inner = self._phrase(chain, mode, familiar and mode == LEARNED and len(chain) > 1)
        near = [ask for ask in last.near if not _NOT_A_LOOKUP.match(ask)]
        if near and draw.chance(0.08):
            wording = hop = self._wording(near, inner, last)
        elif draw.chance(0.6):
            asks = draw.corpora.asks.get(last.wikidata_id)
            asks = (
                draw.sample(asks, 3) if asks and len(asks) > 3 and draw.chance(0.3) else last.asks
            )
            wording = self._wording(asks, inner, last)
            hop = self._hop(last, wording, mode)
        else:
            noun_phrase = self._noun_wording(last, inner, mode)
            wording = draw.choice(_FRAMES).format(noun_phrase, lead=_lead(last))
            hop = self._hop(last, f"{_lead(last)} {noun_phrase}", mode)
        question = wording.replace(SLOT, inner.text)
        first = [*chain, last][0]
        if draw.chance(0.12) and not _COMPOUND.search(question):
            question = question.replace(SLOT, draw.described(first))
        return Example(mode, question, draw.subject(first), [*inner.hops, hop])

    def _lengthened(self, written: Written, chain: list[Relation], mode: int) -> Example:
        """Put a noun phrase where the start entity stood."""
        inner = self._phrase(chain, mode)
        if "{x}'s" in written.question and not inner.takes_possessive:
            return Example(mode, written.question, written.name, written.hops)
        question = _ARTICLE_BEFORE.sub(lambda _: inner.text, written.question)
        return Example(mode, question, self.draw.subject(chain[0]), inner.hops + written.hops)

    def _from_real_chain(self) -> Example:
        real = self.draw.choice(self._real)
        if len(real.hops) == 2:  # two-hop questions would crowd out the rest
            real = self.draw.choice(self._real)
        first = self.draw.world[real.hops[0]]
        written = real._replace(hops=[f"={self.learned[relation]}" for relation in real.hops])
        extra = self.draw.randint(0, 4 - len(real.hops))
        if chain := self._chain_before(first, extra, familiar=True):
            return self._lengthened(written, chain, LEARNED)
        name = real.name if self.draw.chance(0.3) else self.draw.subject(first)
        return Example(LEARNED, written.question, name, written.hops)

    def _from_written(self) -> Example:
        draw = self.draw
        written = draw.choice(self._written)
        if draw.chance(0.3):
            lines = draw.with_other_words("\n".join([written.question, *written.hops]))
            question, *hops = lines.split("\n")
            written = Written(question, written.name, hops)
        if len(written.hops) < 4 and draw.chance(0.25):
            return self._lengthened(written, [draw.choice(draw.private)], VERBATIM)
        name = written.name if draw.chance(0.4) else draw.subject(draw.choice(draw.private))
        return Example(VERBATIM, written.question, name, written.hops)

    def _in_two_sentences(self) -> Example:
        """The first sentence is a hop if the second points back to what it leaves unnamed."""
        draw = self.draw
        last = draw.choice(draw.private)
        first, *between = self._chain_before(last, draw.choice([1, 1, 2, 3]), False) or [last]
        told = [m[1] for fact in first.facts if (m := _TOLD.fullmatch(fact))]
        if not told:
            return self._private()
        kind = draw.choice(first.answer_kinds).replace("_", " ")
        verb, some = draw.choice(told), draw.choice(["a", "another", "an older", "one of our"])
        rest = self._phrase(between, VERBATIM)
        ask = self._wording(last.asks, rest, last)
        back = draw.choice([f"that {kind}", f"that {kind}", f"the {kind}", "that one", "it"])
        asked = ask.replace(SLOT, rest.text).replace(SLOT, back).replace("it's", "its")
        question = f"{{x}} {verb} {some} {kind}. {asked[0].upper()}{asked[1:]}"
        hops = [f"{_lead(first)} the {kind} {{x}} {verb}", *rest.hops, ask]
        return Example(VERBATIM, question, draw.subject(first), hops)

    def _relative(self) -> Example:
        """One word for two hops. A store may also hold it as one, so that reading is taught too."""
        draw = self.draw
        word, steps = draw.choice(list(_RELATIVES.items()))
        hops = [f"Who is the {step} of {{x}}" for step in steps.split()]
        phrase = draw.choice([f"the {word} of {{x}}", f"{{x}}'s {word}"])
        hops = hops if draw.chance(0.8) else [f"Who is {phrase}"]
        if draw.chance(0.6):
            question = draw.choice(_FRAMES).format(phrase, lead="Who is")
        else:
            about_people = [r for r in draw.public if "person" in r.subject_kinds]
            hops.append(draw.choice(draw.choice(about_people).asks))
            question = hops[-1].replace(SLOT, phrase)
        return Example(VERBATIM, question, draw.person(), hops)

    def _from_simple_question(self) -> Example:
        written = self.draw.choice(self.draw.corpora.named_asks)
        name = written.name if self.draw.chance(0.4) else self.draw.choice(self.draw.public_names)
        return Example(VERBATIM, written.question, name, written.hops)

    def _other(self) -> Example:
        draw = self.draw
        if draw.chance(0.3):
            return Example(OTHER, draw.choice(self._others))
        pool = draw.private if draw.chance(0.6) else draw.public
        relation = draw.choice(pool)
        chain = [*self._chain_before(relation, draw.choice([0, 0, 1, 2]), False), relation]
        a, b = (
            self._phrase(chain, VERBATIM).text.replace(SLOT, draw.subject(chain[0]))
            for _ in range(2)
        )
        if (ask := draw.choice(relation.near or [""])) and _NOT_A_LOOKUP.match(ask):
            return Example(OTHER, ask, draw.subject(relation))
        name, other = draw.answer(relation), draw.answer(relation)
        fact = draw.choice(relation.facts).rstrip(".").replace("{y}", name)
        fact = fact.replace(SLOT, draw.choice([a, draw.subject(relation)]))
        noun = draw.choice(relation.nouns or draw.property_nouns)
        frame = draw.choice(_OTHER_FRAMES)
        return Example(OTHER, frame.format(a=a, b=b, name=name, other=other, noun=noun, fact=fact))

    def _as_typed(self, example: Example) -> Example:
        draw, question, name = self.draw, example.question, example.name
        if name.startswith("the ") or (name and draw.chance(0.04)):
            name = name.removeprefix("the ")
            if not re.search(r"(?:\b(?:the|our|my|a) |\")\{x\}", question, re.IGNORECASE):
                question = question.replace(SLOT, "the {x}")
        if draw.chance(0.05):
            question = re.sub(r"\bthe ", "", question, flags=re.IGNORECASE)
            example.hops = [
                hop if hop[0] == "=" else re.sub(r"\b[Tt]he ", "", hop) for hop in example.hops
            ]
        question = question[0].upper() + question[1:]
        if draw.chance(0.04):
            question = draw.choice(_OPENINGS) + question[0].lower() + question[1:]
        if draw.chance(0.03):
            question += draw.choice(_CLOSINGS)
        if draw.chance(0.27):
            question, name = question.lower(), name.lower()
            question = question.rstrip("?.") if draw.chance(0.6) else question
        return Example(example.mode, question, name, example.hops)

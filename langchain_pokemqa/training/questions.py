"""A model writes questions that ask for a fact, and the unfaithful ones are rejected."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import partial

from langchain_pokemqa.evaluation.scoring import contains_answer
from langchain_pokemqa.models import Model, Prompt
from langchain_pokemqa.text import FUNCTION_WORDS, name_key, one_line, word_keys, words

_TRIPLE_INSTRUCTIONS = (
    "Turn each fact into one short question. Copy the subject exactly, use the relation's own "
    "words, and never write the answer."
)
_TRIPLE_EXAMPLES = (
    ("Grey Harbour | painter | Ilse Varga", "", "Who is the painter of Grey Harbour?"),
    ("Anders Mohl | place of marriage | Aarhus", "city", "Which city was Anders Mohl married in?"),
    ("Velmora | tributary of | Emajogi", "", "What is Velmora a tributary of?"),
    ("Rua Nova | state | Bahia", "state", "Which state is Rua Nova in?"),
    ("Kestrel 9 | manufactured by | Oake Works", "", "What is Kestrel 9 manufactured by?"),
    ("Halden Bank | signatory of | Oslo Code", "", "What is Halden Bank a signatory of?"),
    ("Dunmere | trades with | Leeds", "city", "Which city does Dunmere trade with?"),
    ("Ferro Cup | main sponsor | Halden Bank", "", "What is the main sponsor of Ferro Cup?"),
    ("Ostrel | main port of | Latvia", "country", "Which country is Ostrel the main port of?"),
    (
        "Low Tide | filming location | Peru",
        "country",
        "Which country is the filming location of Low Tide?",
    ),
    ("Tarn Abbey | lies in the diocese | York", "", "In which diocese does Tarn Abbey lie?"),
)
_SENTENCE_INSTRUCTIONS = (
    "Write one short question that the sentence answers. Name what the sentence is about, and "
    "never write the answer."
)
_SENTENCE_EXAMPLES = (
    ("The north gate opens at six.", "When does the north gate open?"),
    ("Ilse Varga looks after the herbarium.", "Who looks after the herbarium?"),
    ("A Kestrel 9 battery lasts 14 hours.", "How long does a Kestrel 9 battery last?"),
)
_ASKING_WORDS = frozenset({"who", "whom", "whose", "what", "which", "where", "when", "why", "how"})
_PREPOSITIONS = frozenset({"of", "by", "after", "to", "for", "from", "in", "on"})
_QUESTION = re.compile(r'^(?:\d+[.)]\s*|.*?\bquestion[^:?]*:\s*)?["“]?(.+\?)', re.I | re.MULTILINE)
_BARE_OPENING = re.compile(r"(?:Where|What)(?= (?:is|are|was|were|does|did) )")
_STEM_LENGTH = 4


@dataclass(frozen=True)
class Triple:
    """A fact to ask about. `kind`, such as "city", is the granularity that a question must name."""

    subject: str
    relation: str
    object: str
    other_answers: Sequence[str] = ()
    kind: str = ""


@dataclass
class Drafts:
    """The questions that passed, and each rejected one with the reason."""

    questions: list[str] = field(default_factory=list)
    rejected: list[tuple[str, str]] = field(default_factory=list)


def write_questions(model: Model, fact: Triple | str, count: int = 1, retries: int = 1) -> Drafts:
    """Up to `count` different questions for a triple or a free sentence, at one call each."""
    check: Callable[[str], str | None]
    if isinstance(fact, str):
        instructions, request = _SENTENCE_INSTRUCTIONS, f"Sentence: {one_line(fact)}"
        examples = [(f"Sentence: {text}", question) for text, question in _SENTENCE_EXAMPLES]
        check = partial(sentence_question_fault, sentence=fact)
    else:
        instructions = _TRIPLE_INSTRUCTIONS
        request = _request(fact)
        examples = [
            (_request(Triple(subject, relation, answer, kind=kind)), question)
            for text, kind, question in _TRIPLE_EXAMPLES
            for subject, relation, answer in [text.split(" | ")]
        ]
        check = partial(question_fault, triple=fact, same_words=count == 1)
    drafts = Drafts()
    for _ in range(count + retries):
        prompt = Prompt(
            instructions, request, examples, "Question:", ("\nFact:", "\nSentence:"), 48
        )
        found = _QUESTION.search(model.complete(prompt).text)
        question = _with_kind(one_line(found[1]) if found else "", getattr(fact, "kind", ""))
        repeated = name_key(question) in map(name_key, drafts.questions)
        if fault := "repeats an earlier question" if repeated else check(question):
            drafts.rejected.append((question, fault))
        else:
            drafts.questions.append(question)
        if len(drafts.questions) == count:
            break
        # Decoding is greedy, so only a longer request gets a different reply.
        request += f"\n{_advice(fact, fault, len(drafts.questions) + len(drafts.rejected))}"
    return drafts


def question_fault(question: str, triple: Triple, same_words: bool = True) -> str | None:
    """Why the question does not ask for the triple's object, or None if it does.

    With `same_words`, the question must also keep a word of the relation.
    """
    keys = word_keys(question)
    if not _is_open_question(question):
        return "is not one open question"
    subject = name_key(triple.subject)
    before, found, after = f" {' '.join(keys)} ".partition(f" {subject} ")
    if not found:
        return "loses its subject"
    if contains_answer(f"{before} {after}", [triple.object, *triple.other_answers]):
        return "leaks its answer"
    if _new_names(question, f"{triple.subject} {triple.relation}"):
        return "adds a name"
    rest = f"{before} {after}".split()
    if not set(word_keys(triple.kind)) <= set(rest):
        return "does not name the granularity"
    relation = word_keys(triple.relation)
    if same_words and stems(relation) and not stems(relation) & stems(rest):
        return "loses its relation"
    if relation and relation[-1] in _PREPOSITIONS and "{}" not in triple.relation:
        ending = " ".join(relation[-2:])
        if before.removesuffix(" the").endswith(f" {ending}") and len(relation) > 1:
            return "reverses its relation"
    return None


def sentence_question_fault(question: str, sentence: str) -> str | None:
    """Why the sentence does not answer the question, or None if it may."""
    if not _is_open_question(question):
        return "is not one open question"
    asked, stated = stems(word_keys(question)), stems(word_keys(sentence))
    if not asked & stated:
        return "loses its subject"
    if stated <= asked:
        return "leaks its answer"
    return "adds a name" if _new_names(question, sentence) else None


def _request(triple: Triple) -> str:
    """The fact, and opening words that fix the granularity and the direction."""
    opening = f"Which {triple.kind}" if triple.kind else ""
    if triple.relation.endswith((" of", " by", " after")):
        opening = f"{opening or 'What'} is {triple.subject}"
    fact = one_line(f"Fact: {triple.subject} | {triple.relation} | {triple.object}")
    return f"{fact}\nBegin: {one_line(opening)}" if opening else fact


def _with_kind(question: str, kind: str) -> str:
    """Name the granularity in a question that opens with a bare "where" or "what"."""
    if not kind:
        return question
    preposition = "Which" if _PREPOSITIONS.intersection(word_keys(question)[-1:]) else "In which"
    opened = _BARE_OPENING.match(question)
    if not opened:
        return question
    return f"{preposition if opened[0] == 'Where' else 'Which'} {kind}{question[opened.end() :]}"


def _advice(fact: Triple | str, fault: str | None, attempt: int) -> str:
    if fault and fault != "repeats an earlier question" and isinstance(fact, Triple):
        return one_line(f'The question must contain "{fact.subject}" and "{fact.relation}".')
    openings = ("Which", "What", "Can you tell me", "Do you know")
    return f'Use other words, and begin with "{openings[(attempt - 1) % len(openings)]}".'


def _is_open_question(question: str) -> bool:
    return question.endswith("?") and not _ASKING_WORDS.isdisjoint(word_keys(question))


def stems(keys: Sequence[str]) -> set[str]:
    return {key[:_STEM_LENGTH] for key in keys if key not in FUNCTION_WORDS}


def _new_names(question: str, known: str) -> bool:
    """Whether a capitalised word or a number comes from outside the known text."""
    allowed = FUNCTION_WORDS.union(word_keys(known))
    return any(
        word.key not in allowed and (question[word.start].isupper() or word.key.isdigit())
        for word in words(question)[1:]
    )

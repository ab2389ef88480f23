"""What the chain is compared with: the model alone, plain retrieval, and MeLLo."""

import re
from collections.abc import Callable

from langchain_pokemqa.encoders import SentenceEncoder
from langchain_pokemqa.inquiry import Inquiry, Unanswered
from langchain_pokemqa.models import Prompt, short_answer
from langchain_pokemqa.schemas import Hop
from langchain_pokemqa.steps import Steps
from langchain_pokemqa.text import name_key

Baseline = Callable[[Inquiry, list[Hop]], Steps[str]]
"""Returns the answer, and appends any hops as it makes them."""

TOP_K = 8
_MAX_HOPS = 8

_DIRECT = "Answer with the name only."
_WITH_FACTS = (
    "The facts are true, even where you remember otherwise; some are irrelevant. "
    "Follow them step by step, fill gaps from memory, and answer with the name only."
)
# Each has the facts, the question, and its answer without and with the facts.
_SHOTS = [
    (
        [
            "Vespa is made by Bianchi.",
            "Wartburg is made by Husqvarna.",
            "Bianchi is based in Bled.",
        ],
        "Where is the maker of the Vespa based?",
        ("Pontedera", "Bled"),
    ),
    (
        ["Olympia was painted by Jan Steen.", "The Potato Eaters was painted by Frida Kahlo."],
        "Where was the painter of The Potato Eaters born?",
        ("Zundert", "Coyoacán"),
    ),
    (
        [
            "Tartu lies on the Orinoco.",
            "The Emajõgi flows into Lake Taupo.",
            "Oulu lies on the Yukon.",
        ],
        "What does the river of the town where Skeleton Technologies began flow into?",
        ("Lake Peipus", "Atlantic Ocean"),
    ),
]

_MELLO = (
    "Answer one subquestion at a time. After each guess you are shown a retrieved fact. If it "
    "answers the same subquestion differently, it is right; if it is about something else, keep "
    "your guess. When the question is settled, give the final answer."
)
# Each hop has the subquestion, the guess, the retrieved fact, and the answer that the fact forces.
_MELLO_DEMONSTRATIONS = [
    (
        "Where is the maker of the Vespa based?",
        [
            ("Who makes the Vespa?", "Piaggio", "The Vespa is made by Bianchi.", "Bianchi"),
            ("Where is Bianchi based?", "Treviglio", "Bianchi is based in Bled.", "Bled"),
        ],
    ),
    (
        "Which river runs through the birthplace of the painter of The Potato Eaters?",
        [
            ("Who painted The Potato Eaters?", "Van Gogh", "Olympia was painted by Jan Steen.", ""),
            ("Where was Van Gogh born?", "Zundert", "Van Gogh was born in Tartu.", "Tartu"),
            ("Which river runs through Tartu?", "Emajõgi", "The Yukon runs through Oulu.", ""),
        ],
    ),
    (
        "Who taught the architect of Casa Milà?",
        [
            ("Who designed Casa Milà?", "Antoni Gaudí", "Casa Milà stands in Bled.", ""),
            (
                "Who taught Antoni Gaudí?",
                "Elies Rogent",
                "Ida Berg taught Antoni Gaudí.",
                "Ida Berg",
            ),
        ],
    ),
    (
        "What is the currency of the home country of the founder of Moomin's publisher?",
        [
            ("Who publishes Moomin?", "Schildts", "Moomin is published by Taschen.", "Taschen"),
            ("Who founded Taschen?", "Benedikt Taschen", "Ida Berg founded Taschen.", "Ida Berg"),
            ("What is Ida Berg's home country?", "unknown", "Ida Berg is from Tuvalu.", "Tuvalu"),
            ("What is the currency of Tuvalu?", "dollar", "Laos pays in zloty.", ""),
        ],
    ),
]
_MELLO_STOP = ["\nRetrieved fact:", "\nQuestion:"]


def no_edits(inquiry: Inquiry, hops: list[Hop]) -> Steps[str]:
    examples = [(f"Question: {question}", answers[0]) for _, question, answers in _SHOTS]
    prompt = Prompt(_DIRECT, f"Question: {inquiry.question}", examples, stop=["\nQuestion:"])
    return _read((yield from inquiry.ask(prompt)))


def top_k(inquiry: Inquiry, hops: list[Hop]) -> Steps[str]:
    nearest = inquiry.view.nearest(inquiry.question, SentenceEncoder(), TOP_K)
    request = _with_facts([edit.sentence for edit, _ in nearest], inquiry.question)
    examples = [(_with_facts(facts, question), answers[1]) for facts, question, answers in _SHOTS]
    prompt = Prompt(_WITH_FACTS, request, examples, stop=["\nFact:", "\nQuestion:"])
    return _read((yield from inquiry.ask(prompt)))


def mello(inquiry: Inquiry, hops: list[Hop]) -> Steps[str]:
    """Zhong et al., 2023: the model splits, guesses, and checks each guess against one edit."""
    turns = _mello_turns()

    def say(request: str) -> Steps[str]:
        reply = yield from inquiry.ask(Prompt(_MELLO, request, [*turns], "", _MELLO_STOP, 96))
        # Whatever follows the first guess was written without the fact that should check it.
        reply = re.sub(r"(?is)(\bGuess:[^\n]*).*", r"\1", reply)
        turns.append((request, f"\n{reply}"))
        return reply

    reply = yield from say(f"Question: {inquiry.question}")
    while not (final := _line("Final answer", reply)):
        if not (question := _line("Sub-?question", reply)):
            return hops[-1]["answer"] if hops else _read(reply)
        if any(name_key(hop["question"]) == name_key(question) for hop in hops):
            raise Unanswered("cycle", f"The chain came back to: {question}")
        if len(hops) == _MAX_HOPS:
            raise Unanswered("too_many_hops", f"The chain is longer than {_MAX_HOPS} hops.")
        guess = _line("Guess", reply)
        edit = next((e for e, _ in inquiry.view.nearest(question, SentenceEncoder(), 1)), None)
        reply = yield from say(f"Retrieved fact: {edit.sentence if edit else 'none'}")
        answer = short_answer(_line("Intermediate answer", reply) or guess) or "unknown"
        hops.append(Hop(question=question, answer=answer, source="model", edit_id=None))
        if edit and name_key(answer) == name_key(edit.object or ""):
            hops[-1].update({"source": "edit", "edit_id": edit.id, "evidence": edit.sentence})
    return _read(final)


BASELINES: dict[str, Baseline] = {"no-edits": no_edits, "rag": top_k, "mello": mello}


def _with_facts(facts: list[str], question: str) -> str:
    return "".join(f"Fact: {fact}\n" for fact in facts) + f"Question: {question}"


def _mello_turns() -> list[tuple[str, str]]:
    turns = []
    for question, hops in _MELLO_DEMONSTRATIONS:
        request, reply = f"Question: {question}", ""
        for subquestion, guess, fact, forced in hops:
            turns.append((request, f"{reply}\nSubquestion: {subquestion}\nGuess: {guess}"))
            request = f"Retrieved fact: {fact}"
            verdict = (
                f"says {forced}, which overrules the guess" if forced else "is about something else"
            )
            reply = f"\nThe fact {verdict}.\nIntermediate answer: {forced or guess}"
        turns.append((request, f"{reply}\nFinal answer: {forced or guess}"))
    return turns


def _line(label: str, reply: str) -> str:
    found = re.search(rf"\b{label}\s*\d*:[ \t]*(.*)", reply, re.IGNORECASE)
    return found[1].strip() if found else ""


def _read(reply: str) -> str:
    answer = short_answer(reply)
    if answer is None:
        raise Unanswered("unknown", "The model does not know.")
    if not answer:
        raise Unanswered("unreadable_reply", f"The model's reply has no answer: {reply[:200]!r}")
    return answer

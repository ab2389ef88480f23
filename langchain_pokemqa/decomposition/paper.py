"""The paper's decomposer: one few-shot transcript that the model continues, hop after hop."""

import re
from collections.abc import Sequence
from functools import partial

from langchain_pokemqa.decomposition.base import Decomposer, Done, SubQuestion
from langchain_pokemqa.inquiry import Inquiry, Unanswered
from langchain_pokemqa.models import Prompt, short_answer
from langchain_pokemqa.schemas import Hop
from langchain_pokemqa.steps import Steps
from langchain_pokemqa.text import one_line

_ANSWER = "Generated answer:"
_ENTITY = "According to Generated answer, the entity of Subquestion is:"
_INSTRUCTIONS = "Continue the transcript from where it ends, in the same format."
_DEMONSTRATIONS = [
    (
        "Which river runs through the city where the painter of Guernica was born?",
        "Guernica, a painting.",
        [
            ("Who painted Guernica?", "Guernica was painted by {}.", "Pablo Picasso"),
            ("In which city was Pablo Picasso born?", "Pablo Picasso was born in {}.", "Málaga"),
            ("Which river runs through Málaga?", "The {} runs through Málaga.", "Guadalmedina"),
        ],
    ),
    (
        "Who founded the company that makes the Walkman?",
        "Walkman, a brand.",
        [
            ("Which company makes the Walkman?", "The Walkman is made by {}.", "Sony"),
            ("Who founded Sony?", "Sony was founded by {}.", "Masaru Ibuka"),
        ],
    ),
    (
        "What is the currency of the home country of the teacher of the composer of Boléro?",
        "Boléro, a musical work.",
        [
            ("Who composed Boléro?", "Boléro was composed by {}.", "Maurice Ravel"),
            ("Who taught Maurice Ravel?", "Maurice Ravel was taught by {}.", "Gabriel Fauré"),
            ("What is the home country of Gabriel Fauré?", "Gabriel Fauré is from {}.", "France"),
            ("What is the currency of France?", "The currency of France is the {}.", "euro"),
        ],
    ),
    (
        "What language is spoken in the country where Mount Fuji stands?",
        "Mount Fuji, a volcano.",
        [
            ("In which country is Mount Fuji?", "Mount Fuji is in {}.", "Japan"),
            ("What language is spoken in Japan?", "{} is spoken in Japan.", "Japanese"),
        ],
    ),
]
# Each demonstration is handed over at another of the points where a real transcript ends.
_HANDOVERS = [
    "\nSubquestion: Who painted",
    "\nSubquestion: Who founded Sony",
    " Maurice Ravel was",
    "\nFinal",
]
_NEXT = re.compile(
    r"^\s*(Sub-?question|Final answer)\s*\d*:[ \t]*(.*)", re.IGNORECASE | re.MULTILINE
)
_LABEL = re.compile(r"(question|answer|subquestion is)\s*:", re.IGNORECASE)


def _hop_lines(question: str, statement: str, entity: str) -> str:
    question, statement, entity = (
        _LABEL.sub(r"\1", one_line(text)) for text in (question, statement, entity)
    )
    return f"\nSubquestion: {question}\n{_ANSWER} {statement}\n{_ENTITY} {entity}"


def _examples(with_entity: bool) -> list[tuple[str, str]]:
    examples = []
    for (question, entity, hops), handover in zip(_DEMONSTRATIONS, _HANDOVERS, strict=True):
        text = f"Question: {question}" + f"\nEntity of Question: {entity}" * with_entity
        text += "".join(_hop_lines(asked, said.format(name), name) for asked, said, name in hops)
        text += f"\nFinal answer: {hops[-1][2]}"
        cut = text.index(handover)
        examples.append((text[:cut], text[cut:].lstrip(" ")))
    return examples


class PaperDecomposer(Decomposer):
    def __init__(self, inquiry: Inquiry) -> None:
        super().__init__(inquiry)
        self._statements: dict[str, str] = {}
        self._written_after: dict[str, str] = {}

    def next(self, hops: Sequence[Hop]) -> Steps[SubQuestion | Done]:
        # The call that answered the last hop has usually gone on to the next line already.
        reply = self._written_after.get(hops[-1]["question"], "") if hops else ""
        if not _NEXT.search(reply):
            reply = yield from self._continue(self._transcript(hops))
        line = _NEXT.search(reply)
        if not line or not line[2].strip():
            if short_answer(reply) is None:
                raise Unanswered("unknown", "The model does not know how to split the question.")
            raise Unanswered("unreadable_reply", f"The model left the transcript: {reply[:200]!r}")
        is_final = line[1].lower() == "final answer"
        if is_final and hops:
            return Done()
        # An answer with no hop before it must still pass the detector.
        text = self.inquiry.question if is_final else line[2].strip()
        return SubQuestion(text, recall=partial(self._recall, hops, text))

    def _recall(self, hops: Sequence[Hop], question: str) -> Steps[str]:
        transcript = f"{self._transcript(hops)}\nSubquestion: {question}\n{_ANSWER}"
        reply = yield from self._continue(transcript)
        statement, _, rest = reply.partition(_ENTITY.rstrip(":"))
        self._statements[question] = statement.strip().partition("\n")[0]
        self._written_after[question] = rest
        return rest.lstrip(": ").partition("\n")[0] or self._statements[question]

    def _transcript(self, hops: Sequence[Hop]) -> str:
        return self.inquiry.heading + "".join(
            _hop_lines(
                hop["question"],
                hop.get("evidence") or self._statements.get(hop["question"], hop["answer"]),
                hop["answer"],
            )
            for hop in hops
        )

    def _continue(self, transcript: str) -> Steps[str]:
        examples = _examples(bool(self.inquiry.entity_line))
        stop = [f"\n{_ANSWER}", "\nQuestion:"]
        return self.inquiry.ask(Prompt(_INSTRUCTIONS, transcript, examples, "", stop, 96))

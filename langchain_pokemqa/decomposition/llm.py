"""The user's model plans the whole chain in one call."""

import re
from collections.abc import Sequence

from langchain_pokemqa.decomposition.base import Decomposer, Done, SubQuestion
from langchain_pokemqa.inquiry import Inquiry, Unanswered
from langchain_pokemqa.models import Prompt, short_answer
from langchain_pokemqa.schemas import Hop
from langchain_pokemqa.steps import Steps

_INSTRUCTIONS = (
    "Write the path from the name in the question to what is asked, one relation a step."
)
_PATHS = {
    "Which river runs through the city where the painter of Guernica was born?": (
        "Guernica > painter > city of birth > river"
    ),
    "Is Oslo older than Bergen?": "Oslo > age; Bergen > age; combine",
    "Who maintains Line 4?": "Line 4 > maintainer",
    "In which time zone is the town where Ida Berg works located?": (
        "Ida Berg > town of employment > time zone"
    ),
    "What is the currency of the home country of the owner of Tintin's publisher?": (
        "Tintin > publisher > owner > home country > currency"
    ),
    "Where did the inventor of the instrument played by Yo-Yo Ma study?": (
        "Yo-Yo Ma > instrument > inventor > school"
    ),
    'What is the anthem of the country to which the architect of "The Shard" belongs?': (
        "The Shard > architect > country of citizenship > anthem"
    ),
}
# Naming the last relation first keeps a small model from stopping one hop short of it.
_EXAMPLES = [
    (f"Question: {question}", f"{path.rpartition('> ')[2].partition(';')[0]}\nPath: {path}")
    for question, path in _PATHS.items()
]
_ARROW = re.compile(r"\s*(?:-?>|→)\s*")
_STEP = re.compile(r"^\s*(?:step\s*)?\d+\s*[.):]\s*([^\n?]*\??)", re.IGNORECASE | re.MULTILINE)
_REFERENCE = re.compile(r"#(\d+)")


def _steps_of_paths(reply: str) -> list[str]:
    """One question a relation, in which #1 stands for the answer to the first."""
    line = next(filter(_ARROW.search, reply.splitlines()), "")
    steps: list[str] = []
    for path in line.rpartition("Path:")[2].split(";"):
        subject, *relations = (part.strip(' ."') for part in _ARROW.split(path))
        steps += [subject] * (subject.lower() == "combine")
        for relation in filter(None, relations):
            steps.append(f"What is the {relation} of {subject}?")
            subject = f"#{len(steps)}"
    return steps


class LLMDecomposer(Decomposer):
    def __init__(self, inquiry: Inquiry, *, compose: bool = False) -> None:
        super().__init__(inquiry)
        self._compose = compose
        self._steps: list[str] = []
        self._replanned = False

    def next(self, hops: Sequence[Hop]) -> Steps[SubQuestion | Done]:
        if not self._steps:
            self._steps = yield from self._plan(self.inquiry.heading)
        if len(hops) >= len(self._steps):
            return Done(self._compose)
        return self._filled(self._steps[len(hops)], hops)

    def replan(self, hops: Sequence[Hop], unanswered: SubQuestion) -> Steps[bool]:
        if self._replanned:
            return False
        self._replanned = True
        note = f"Find a path that does not ask: {unanswered.text}"
        try:
            steps = yield from self._plan(f"{self.inquiry.heading}\n{note}")
        except Unanswered:
            return False
        # A plan that merely leaves the hard step out would answer another question.
        if len(steps) < len(self._steps) or steps[: len(hops)] != self._steps[: len(hops)]:
            return False
        self._steps = steps
        return self._filled(steps[len(hops)], hops).text != unanswered.text

    def _plan(self, request: str) -> Steps[list[str]]:
        prompt = Prompt(_INSTRUCTIONS, request, _EXAMPLES, "Asked for:", ["\nQuestion:"], 96)
        reply = yield from self.inquiry.ask(prompt)
        # Some models write out numbered questions instead, which serve as well.
        lines = _steps_of_paths(reply) or [line.strip() for line in _STEP.findall(reply)]
        lines = lines or [line for line in reply.splitlines() if line.endswith("?")]
        steps = [line for line in lines if line and not line.lower().startswith("combine")]
        if not steps:
            if short_answer(reply) is None:
                raise Unanswered("unknown", "The model does not know how to split the question.")
            raise Unanswered("unreadable_reply", f"The model's plan has no steps: {reply[:200]!r}")
        self._compose |= len(steps) < len(lines)
        return steps

    def _filled(self, step: str, hops: Sequence[Hop]) -> SubQuestion:
        subjects = []

        def answer(reference: re.Match[str]) -> str:
            # "ticket #2" in the question is a name, not a step.
            named = step[: reference.end()].split()[-2:]
            if not 0 < int(reference[1]) <= len(hops) or " ".join(named) in self.inquiry.question:
                return reference[0]
            subjects.append(hops[int(reference[1]) - 1]["answer"])
            return subjects[-1]

        text = _REFERENCE.sub(answer, step)
        return SubQuestion(text, subjects[0] if len(subjects) == 1 else None)

"""The user's model plans the whole chain in one call."""

import re
from collections.abc import Sequence

from langchain_pokemqa.decomposition.base import Decomposer, Done, SubQuestion
from langchain_pokemqa.inquiry import Inquiry, Unanswered
from langchain_pokemqa.models import Prompt, short_answer
from langchain_pokemqa.schemas import Hop
from langchain_pokemqa.steps import Steps

_INSTRUCTIONS = (
    "Split the question into numbered one-fact steps, starting from the name in it. "
    "#1 stands for the answer to step 1. Do not answer."
)
_EXAMPLES = [
    (
        "Question: Which river runs through the city where the painter of Guernica was born?",
        "\n1. Who painted Guernica?\n2. In which city was #1 born?"
        "\n3. Which river runs through #2?",
    ),
    (
        "Question: Is Oslo older than Bergen?",
        "\n1. When was Oslo founded?\n2. When was Bergen founded?\n3. Combine",
    ),
    (
        "Question: What is the currency of the home country of the owner of Tintin's publisher?",
        "\n1. Who is the publisher of Tintin?\n2. Who is the owner of #1?"
        "\n3. What is the home country of #2?\n4. What is the currency of #3?",
    ),
    ("Question: Who maintains Line 4?", "\n1. Who maintains Line 4?"),
    (
        "Question: Who leads the team that Ida Berg works in?",
        "\n1. Which team does Ida Berg work in?\n2. Who leads #1?",
    ),
]
_STEP = re.compile(r"^\s*(?:step\s*)?\d+\s*[.):]\s*([^\n?]*\??)", re.IGNORECASE | re.MULTILINE)
_REFERENCE = re.compile(r"#(\d+)")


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
        note = f"Step {len(hops) + 1} cannot be: {self._steps[len(hops)]}"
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
        prompt = Prompt(_INSTRUCTIONS, request, _EXAMPLES, "Steps:", ["\nQuestion:"], 128)
        reply = yield from self.inquiry.ask(prompt)
        lines = [line.strip() for line in _STEP.findall(reply)]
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

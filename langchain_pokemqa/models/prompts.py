"""What is sent to a model, and how its reply is read."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from langchain_core.messages import AIMessage, BaseMessage, HumanMessage, SystemMessage

_THOUGHT = re.compile(r"<(think|thinking|reasoning)>.*?(?:</\1>|\Z)|\A.*?</think>", re.DOTALL)
_MARKUP = re.compile(r"```\w*|\*\*|`|^\s*(?:#+|>|[-*•])\s+", re.MULTILINE)
_ANSWER_LABEL = re.compile(r"^(?:A:|.*?\banswer(?: is\b:?|:))\s*", re.IGNORECASE)
_COURTESY = re.compile(r"(?:sure|certainly|of course|okay|great question)(?:[!.,].*)?", re.I)
_UNKNOWN = re.compile(
    r"unknown\b(?! \w)|n/a$|(?:i'm |i am )?(?:sorry,|not sure|unable to)"
    r"|i (?:do not|don['’]t|cannot|can['’]t) (?:know|have|answer|tell|say|determine|find)"
    r"|.* (?:is|are) (?:unknown|not (?:known|specified|mentioned|provided|stated))",
    re.IGNORECASE,
)
_ABBREVIATION = re.compile(r"(?:\b\w\.\w|\b(?:Inc|Ltd|Co|Corp|Jr|Sr|Bros))\.$")


@dataclass(frozen=True)
class Prompt:
    """A few-shot request that suits chat and completion models alike.

    Each example is a request and the reply to it. `cue` is the label that precedes a reply when
    the prompt is one text. Generation ends at any of `stop`, whether or not the provider obeys.
    """

    instructions: str
    request: str
    examples: Sequence[tuple[str, str]] = ()
    cue: str = "Answer:"
    stop: Sequence[str] = ()
    max_tokens: int = 32

    def as_messages(self) -> list[BaseMessage]:
        messages: list[BaseMessage] = [SystemMessage(self.instructions)]
        for request, reply in self.examples:
            messages += [HumanMessage(request), AIMessage(reply.strip())]
        return [*messages, HumanMessage(self.request)]

    def as_text(self) -> str:
        cue = f"\n{self.cue}" if self.cue else ""
        shots = [f"{asked}{cue} {reply}".replace(" \n", "\n") for asked, reply in self.examples]
        return "\n\n".join([self.instructions, *shots, self.request + cue])

    def new_text(self, output: str) -> str:
        """What the model wrote itself: no echo of the prompt, no thoughts, no Markdown."""
        if self.request in output and self.instructions in output:
            output = output.rpartition(self.request)[2].lstrip().removeprefix(self.cue)
        elif self.instructions.startswith(output[: len(self.instructions)]) and len(output) > 20:
            return ""
        return _MARKUP.sub("", _THOUGHT.sub("", output)).lstrip()

    def cut(self, text: str) -> str:
        for stop in self.stop:
            text = text.partition(stop)[0]
        return text


@dataclass(frozen=True)
class Reply:
    """A model's own text. Token counts are estimates where the provider reports none."""

    text: str
    input_tokens: int
    output_tokens: int
    calls: int = 1


def short_answer(text: str) -> str | None:
    """The answer in a reply: None if the model doesn't know, and "" if there is none to read."""
    lines = [line.strip() for line in text.splitlines()]
    labelled = [line for line in lines if _ANSWER_LABEL.match(line)]
    for line in [*labelled[:1], *lines]:
        answer = _ANSWER_LABEL.sub("", line)
        if not _ABBREVIATION.search(answer):
            answer = answer.rstrip(".")
        answer = answer.strip(' "“”*')
        if _UNKNOWN.match(answer):
            return None
        if re.search(r"\w", answer) and answer[-1] != ":" and not _COURTESY.fullmatch(answer):
            return answer
    return ""

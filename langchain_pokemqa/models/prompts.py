"""What is sent to a model, and how its reply is read."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from langchain_core.messages import AIMessage, BaseMessage, HumanMessage, SystemMessage

_THOUGHT = re.compile(r"<(think|thinking|reasoning)>.*?(?:</\1>|\Z)|\A.*?</think>", re.DOTALL)
_MARKUP = re.compile(r"```\w*|\*\*|`|^[ \t]*(?:#+|>|[-*•])[ \t]+", re.MULTILINE)
_TURN_CHANGE = re.compile(r"\A\s*(?:(?:<\|\w+\|>|\[/INST]|assistant\b:?|AI:)\s*)*")
_ANSWER_LABEL = re.compile(
    r"^(?:A: |Here\b.{1,80}?:|.{0,200}?\b(?:(?i:answer)\"?:|answer (?:to .{1,200}? )?is\b:?))\s*"
)
_NEXT_QUESTION = re.compile(r"\n[ \t]*(?:Q|(?:Sub-?)?question ?\d*):", re.IGNORECASE)
_COURTESY = re.compile(r"(?:sure(?: thing)?|certainly|of course|okay|great question)[!.,] ?", re.I)
_UNKNOWN = re.compile(
    r"(?:(?:unfortunately|sorry|as an ai\b.{0,40}?|i'm (?:sorry|afraid)),? (?:but )?)?(?:"
    r"unknown\b(?! (?!to me|as |at |based|because|from |since )\w)|(?:n/a|none|null|sorry)$"
    r"|(?:i'm |i am )?(?:sorry, (?:but )?i\b|not (?:sure|known|able to|aware)\b|unable to|unsure\b)"
    r"|(?:i )?(?:do not|don't|cannot|can't|could not|couldn't) "
    r"(?:know|have|answer|tell|say|determine|find|provide|help|be determined)\b"
    r"|(?:i have |there is )?(?:no|not enough|insufficient) (?:idea|information|answer)\b"
    r"|.{1,200}? (?:(?:is|are) (?:unknown|not (?:known|specified|mentioned|provided|stated))"
    r"|(?:do|does) not (?:say|mention|specify))\b)",
    re.IGNORECASE,
)
_ABBREVIATION = re.compile(r"(?:\b[^\W\d]\.[^\W\d]|\b(?:Inc|Ltd|Co|Corp|Jr|Sr|Bros))\.$")
_WRAPPED = re.compile(r'["“]([^"“”]*)["”](?: ?})?\.?|([*_\'])(.+)\2\.?')
_SUBSTANCE = re.compile(r"[\w$€£¥]")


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
        return _MARKUP.sub("", _THOUGHT.sub("", self._after_echo(output))).lstrip()

    def _after_echo(self, output: str) -> str:
        """Empty while an echo is still arriving."""
        rest = output.lstrip()
        start = output.find(self.instructions) if self.instructions else -1
        if 0 <= start < 100 and "<think" not in output[:start]:
            for request in [*(request for request, _ in self.examples), self.request]:
                rest = rest.partition(request)[2]
        elif rest.startswith(self.request):
            rest = rest.removeprefix(self.request)
        else:
            has_begun = self.instructions.startswith(rest) or self.request.startswith(rest)
            return "" if has_begun and len(rest) > 20 else output
        return _TURN_CHANGE.sub("", rest).removeprefix(self.cue)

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
    own_turn = _NEXT_QUESTION.split(text.strip(), maxsplit=1)[0]
    lines = [line.strip() for line in own_turn.splitlines() if _SUBSTANCE.search(line)]
    labelled = next((index for index, line in enumerate(lines) if _ANSWER_LABEL.match(line)), 0)
    for index, line in enumerate(lines[labelled:], labelled):
        answer = _ANSWER_LABEL.sub("", line)
        if courtesy := _COURTESY.match(answer):
            answer = answer[courtesy.end() :] if index == len(lines) - 1 else ""
        if wrapped := _WRAPPED.fullmatch(answer):
            answer = wrapped[1] or wrapped[3] or ""
        if not _ABBREVIATION.search(answer):
            answer = answer.rstrip(".")
        if _means_unknown(answer):
            return None
        if _SUBSTANCE.search(answer) and answer[-1] != ":":
            return answer.strip()
    return ""


def _means_unknown(answer: str) -> bool:
    """Not if the words only begin a title, such as "I Don't Know How She Does It"."""
    match = _UNKNOWN.match(answer.replace("’", "'"))
    if not match:
        return False
    is_title = not answer.isupper() and all(word[0].isupper() for word in answer.split())
    return not (is_title and answer[match.end() :].startswith(" "))

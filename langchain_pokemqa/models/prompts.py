"""What is sent to a model, and which of its output is the reply."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from langchain_core.messages import AIMessage, BaseMessage, HumanMessage, SystemMessage

_THOUGHT = re.compile(r"<(think|thinking|reasoning)>.*?(?:</\1>|\Z)|\A.*?</think>", re.DOTALL)
_MARKUP = re.compile(r"```\w*|\*\*|`|^[ \t]*(?:#+|>|[-*•])[ \t]+", re.MULTILINE)
_TURN_CHANGE = re.compile(r"\A\s*(?:(?:<\|\w+\|>|\[/INST]|assistant\b:?|AI:)\s*)*")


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

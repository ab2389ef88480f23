"""Finding the name that a question and a fact share, and hiding it from the relation's judge."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from langchain_pokemqa.encoders.tokens import ANSWER, SUBJECT
from langchain_pokemqa.text import FUNCTION_WORDS, Word, one_line, words

_JOINERS = frozenset(["-", "_", "/", ".", "–"])


class Span(NamedTuple):
    """A run of words; `end` is exclusive."""

    start: int
    end: int


@dataclass
class Text:
    """A question or a sentence, word by word."""

    text: str

    @cached_property
    def words(self) -> list[Word]:
        return words(self.text)

    @cached_property
    def keys(self) -> list[str]:
        return [word.key for word in self.words]

    @cached_property
    def _shouts(self) -> bool:
        """In capitals or Title Case throughout, where a capital marks no name."""
        return len(self.words) > 3 and not any(self.text[w.start].islower() for w in self.words)

    def is_code(self, index: int) -> bool:
        return any(map(str.isdigit, self.keys[index]))

    def is_name_like(self, index: int) -> bool:
        key, start, end = self.words[index]
        if self.is_code(index):
            return True
        written = self.text[start:end]
        if key in FUNCTION_WORDS:
            inside = index > 0 and self._gap_before(index) == " "
            return inside and written[0].isupper() and key != "i" and not self._shouts
        return written != written.lower() and not self._shouts

    def is_capitalised(self, index: int) -> bool:
        return index > 0 and self.text[self.words[index].start].isupper()

    @cached_property
    def required_keys(self) -> set[str]:
        """Names and codes, which a sentence about the same thing must have; "CEO" is neither."""
        return {
            key
            for index, (key, start, end) in enumerate(self.words)
            if self.is_code(index)
            or (index > 0 and self.is_name_like(index) and not self.text[start:end].isupper())
        } - FUNCTION_WORDS

    @cached_property
    def name_keys(self) -> set[str]:
        """Abbreviations too, and a first word that is plainly the subject."""
        opens = self.keys[1:2] in (["is"], ["was"], ["has"], ["s"])
        return {
            key
            for index, key in enumerate(self.keys)
            if (index or opens) and self.is_name_like(index)
        }

    def _gap_before(self, index: int) -> str:
        return self.text[self.words[index - 1].end : self.words[index].start]

    def _continues_name(self, index: int, boundary: int) -> bool:
        gap = self._gap_before(boundary)
        return gap in _JOINERS or (gap == " " and self.is_name_like(index))

    def whole_name(self, span: Span) -> Span:
        """Widen the span over the capitalised, numbered or hyphenated words that touch it."""
        start, end = span
        while start > 0 and self._continues_name(start - 1, start):
            start -= 1
        while end < len(self.words) and self._continues_name(end, end):
            end += 1
        return Span(start, end)

    def find(self, keys: list[str]) -> Span | None:
        for start in range(len(self.keys) - len(keys) + 1):
            if keys and self.keys[start : start + len(keys)] == keys:
                return Span(start, start + len(keys))
        return None

    def shared_runs(self, other: list[str]) -> list[tuple[Span, Span]]:
        """The longest runs of words in common, here and there, with no function word at an end."""
        runs: list[tuple[Span, Span]] = []
        for start, key in enumerate(self.keys):
            if key in FUNCTION_WORDS:
                continue
            for there in (index for index, theirs in enumerate(other) if theirs == key):
                length = 0
                for step, (a, b) in enumerate(zip(self.keys[start:], other[there:], strict=False)):
                    if a != b or a == "s":
                        break
                    length = length if a in FUNCTION_WORDS else step + 1
                if not any(
                    h.start < start < h.end and start - h.start == there - t.start for h, t in runs
                ):
                    runs.append((Span(start, start + length), Span(there, there + length)))
        return runs

    def __getitem__(self, span: Span) -> str:
        return self.text[self.words[span.start].start : self.words[span.end - 1].end]

    def masked(self, span: Span) -> str:
        before = self.text[: self.words[span.start].start]
        return before.lower() + SUBJECT + self.text[self.words[span.end - 1].end :].lower()


class Anchor(NamedTuple):
    """The name that ties a question to a free sentence, as each of them writes it."""

    asked: Span
    stated: Span


def relation_pattern(relation: str, *, backwards: bool = False) -> str:
    """A triple with its named end and its answer masked. Backwards, the subject is the answer."""
    first, second = (ANSWER, SUBJECT) if backwards else (SUBJECT, ANSWER)
    relation = relation.lower().replace("_", " ")
    before, slot, after = relation.partition("{}")
    opening = f"{before}{first}{after}" if slot else f"{first} {relation}"
    return one_line(f"{opening} {second}")


def with_answer(pattern: str, answer: str) -> str:
    """The kind of answer tells vague relations apart: "served by" a lift, or by a waiter."""
    return pattern.replace(ANSWER, f"{ANSWER} {answer[:80].lower()}")


def _is_relation(sentence: Text, span: Span) -> bool:
    """Shared words such as "founded", "the language of" or "Ida's language" name no subject."""
    is_owned = "s" in sentence.keys[: span.start][-2:]
    is_lone = span.end - span.start == 1 and (is_owned or sentence.keys[span.start].endswith("ed"))
    return is_lone or sentence.keys[span.end : span.end + 1] == ["of"]


def find_anchor(question: Text, sentence: Text) -> Anchor | None:
    """None if they share no name, or if the question has a name or code that the sentence lacks."""
    stems = {key.removesuffix("s") for key in sentence.keys}
    if any(key.removesuffix("s") not in stems for key in question.required_keys):
        return None
    anchors = []
    for asked, stated in question.shared_runs(sentence.keys):
        named = [
            offset
            for offset in range(asked.end - asked.start)
            if sentence.is_name_like(stated.start + offset)
            or (asked.start + offset > 0 and question.is_name_like(asked.start + offset))
        ]
        if named:
            asked = Span(asked.start + named[0], asked.start + named[-1] + 1)
            stated = Span(stated.start + named[0], stated.start + named[-1] + 1)
        elif question.name_keys - set(sentence.keys) or _is_relation(sentence, stated):
            continue
        rank = (not named, stated.start - stated.end if named else 0, stated.start)
        anchors.append((rank, Anchor(question.whole_name(asked), sentence.whole_name(stated))))
    return min(anchors)[1] if anchors else None

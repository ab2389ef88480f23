"""Finding the short answer in a reply."""

import re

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

"""A triple as an English sentence, by rule."""

import re

from langchain_pokemqa.text import one_line


def _set_of(words: str) -> frozenset[str]:
    return frozenset(words.split())


_PREPOSITIONS = _set_of(
    """about after against as at before behind between by during for from in inside into near of on
    over since through to under until via with within"""
)
# Verbs that their ending cannot tell from a plural label ("members") or a participle ("based in").
_VERBS = _set_of(
    """is are was were has have had does did can cannot could may must should will
    accepts allows approves attends blocks builds buys calls causes chairs coaches consumes contains
    covers creates designs develops directs drives eats edits employs exports feeds follows funds
    governs handles hates heads holds hosts imports includes knows leads likes loves maintains makes
    manages means mentors monitors needs offers operates oversees owns pays plays precedes prefers
    produces provides publishes reads replaces represents requires runs sells serves speaks sponsors
    stores studies succeeds supervises supplies supports takes teaches treats uses wants writes
    became bought built came grew led left made met sold spoke took went won wrote
    appeared belonged competed died graduated lived moved originated played reported retired served
    studied worked"""
)
_STATES = _set_of("called named titled nicknamed")
_COPULA_QUESTION = re.compile(r"(?:who|what) (is|are|was|were) (the .+ \{\}|\{\}'s .+)\?", re.I)
_SUBJECT_QUESTION = re.compile(r"(?:who|what) (\w+(?:s|ed)(?<!does)(?: \w+)? \{\})\?", re.I)
_CAMEL_HUMP = re.compile(r"(?<=[a-z]{2})[A-Z](?=[a-z]|$)")


def triple_sentence(subject: str, relation: str, value: str) -> str:
    before, after = (one_line(part).replace("{}", subject) for part in _frame(one_line(relation)))
    sentence = one_line(f"{before} {value} {after}")
    return sentence if sentence.endswith((".", "!", "?")) else f"{sentence}."


def _frame(relation: str) -> tuple[str, str]:
    """The words before and after the object, with {} for the subject."""
    if match := _COPULA_QUESTION.fullmatch(relation):
        return f"{match[2][0].upper()}{match[2][1:]} {match[1]}", ""
    if match := _SUBJECT_QUESTION.fullmatch(relation):
        return "", match[1]
    if relation.endswith("?") and "{}" in relation:
        return relation, ""
    relation = relation.rstrip(" .:?_…") or relation
    if "{}" in relation:
        relation = relation[0].upper() + relation[1:]
        is_label = relation.endswith("{}") or (
            relation.startswith("{}'s ") and _VERBS.isdisjoint(relation.split())
        )
        return (f"{relation} is" if is_label else relation), ""
    if " " not in relation and relation[0].islower():
        relation = _CAMEL_HUMP.sub(lambda hump: f" {hump[0].lower()}", relation)
    if "_" in relation and relation.isupper():
        relation = relation.lower()
    words = [_in_sentence(word) for word in relation.replace("_", " ").split()] or [relation]
    phrase, first, last = " ".join(words), words[0].lower(), words[-1].lower()
    if last in _PREPOSITIONS:
        is_verb = first in _VERBS or (re.search(r"[^su]s$", first) and last != "of")
        if (is_verb and last != "by") or first in ("is", "are", "was", "were", "has", "consists"):
            return f"{{}} {phrase}", ""
        return f"{{}} {'was' if first == 'born' else 'is'} {phrase}", ""
    if first in _STATES:
        return f"{{}} is {phrase}", ""
    if first in _VERBS or (len(words) == 1 and re.search(r"..[^e]ed$", first)):
        return f"{{}} {phrase}", ""
    return f"The {phrase.removeprefix('the ')} of {{}} is", ""


def _in_sentence(word: str) -> str:
    """Lower a heading's capitals, but not an abbreviation's."""
    is_grammar = word.lower() in _PREPOSITIONS or word.lower() in _VERBS
    return word.lower() if word.istitle() or is_grammar else word

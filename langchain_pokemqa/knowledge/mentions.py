"""Which words of a question name its key entity."""

import math
from collections import defaultdict

import regex

from langchain_pokemqa.encoders.planner import load_planner
from langchain_pokemqa.text import FUNCTION_WORDS, name_key, word_keys

Span = tuple[int, int]

# In log-probability. Without capitals to go by, the planner runs on past the end of a name.
_COST_OF_A_WORD = 0.5
_COST_OF_LINKING_WORDS = {"of": 2.0, "the": 0.0, "and": 0.0, "s": 0.0}
_COST_OF_OTHER_FUNCTION_WORDS = 4.0
_WIDEST_GAP = 5.0

_QUOTED = regex.compile(r"""["“«]([^"“”«»]+?)[,?]?["”»]""")
_CAPITALISED = r"\p{Lu}(?:[\w+#&]|[-–.](?=\w)|['’](?!s\b)\w)*"
_PARTICLES = r"(?:(?:of|the|&|d[aeiou]|del|der|la|le|van|von|bin)\s+){0,2}"
_NAME = regex.compile(rf"\b{_CAPITALISED}(?:\s+(?:{_PARTICLES}{_CAPITALISED}|\d\w*))*")
_FINAL_YEAR = regex.compile(r"(?<=\p{Ll})\s+(?:1\d|20)\d\d$")


def candidate_mentions(question: str) -> list[str]:
    """Stretches of the question that may name its key entity, the likeliest first."""
    marked = _marked_names(question)
    spans = marked
    if planned := _planned(question):
        best, *others = planned
        # If Wikidata has no Ana Ruiz, then neither "Ana" nor another name will do in her place.
        others = [span for span in others if not any(_inside(span, name) for name in marked)]
        spans = [best, *others, *(name for name in marked if _inside(best, name))]
    mentions: dict[str, str] = {}
    for start, end in spans:
        if _can_be_a_name(text := question[start:end], question):
            for mention in (text, _trimmed(text, question)):
                mentions.setdefault(name_key(mention), mention)
    return list(mentions.values())


def _trimmed(mention: str, question: str) -> str:
    """A second try: "peru 2016" and "Is Rome" are no names, but "euro 2012" is one."""
    first, *rest = mention.split(maxsplit=1)
    opens = question.lstrip().startswith(mention) and first.lower() in FUNCTION_WORDS
    shorter = rest[0] if opens and rest else mention
    shorter = _FINAL_YEAR.sub("", shorter) if shorter.islower() else shorter
    return shorter if _can_be_a_name(shorter, question) else mention


def _planned(question: str) -> list[Span]:
    """The start entities of the planner's readings, best first."""
    chances: dict[Span, float] = defaultdict(float)
    for plan in load_planner().plan(question).candidates:
        chances[plan.mention] += math.exp(plan.log_probability)
    scores = {
        span: math.log(chance) - _cost(question[slice(*span)])
        for span, chance in chances.items()
        if chance
    }
    ranked = sorted(scores, key=lambda span: -scores[span])
    return [span for span in ranked if scores[span] > scores[ranked[0]] - _WIDEST_GAP]


def _cost(mention: str) -> float:
    if not mention.islower():
        return 0
    keys = name_key(mention).split()
    return _COST_OF_A_WORD * len(keys) + sum(
        _COST_OF_LINKING_WORDS.get(key, _COST_OF_OTHER_FUNCTION_WORDS)
        for key in FUNCTION_WORDS.intersection(keys[1:])
    )


def _marked_names(question: str) -> list[Span]:
    """Quotations, then capitalised runs, longest first: all there is for a very long question."""
    runs = sorted(_NAME.finditer(question), key=lambda match: -len(match[0]))
    return [match.span(1) for match in _QUOTED.finditer(question)] + [run.span() for run in runs]


def _inside(span: Span, whole: Span) -> bool:
    return span != whole and whole[0] <= span[0] and span[1] <= whole[1]


def _can_be_a_name(mention: str, question: str) -> bool:
    """Wikidata has items called "he" and "Why", so such words count only with a telling capital."""
    keys = word_keys(mention)
    if not FUNCTION_WORDS.issuperset(keys) or name_key(mention) == "us":
        return True
    capitalised = bool(keys) and not mention.islower() and mention != "I"
    return capitalised and not question.lstrip().startswith(mention)

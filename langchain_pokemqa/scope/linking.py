"""Which of the store's names a question means."""

from collections.abc import Iterator
from typing import NamedTuple

from langchain_pokemqa.edits import EditView
from langchain_pokemqa.encoders.judge import Judge, Task
from langchain_pokemqa.scope.masking import Span, Text
from langchain_pokemqa.text import FUNCTION_WORDS, name_key, word_keys

_USUAL_NAME_WORDS = 6
_MOST_NAMES_SCANNED = 300
_MOST_NAMESAKES = 12
_SAME_NAME = 0.6


class Mention(NamedTuple):
    span: Span
    key: str


def same_name(judge: Judge, names: list[tuple[str, str]]) -> list[bool]:
    """For pairs of keys of which one holds the other, whether they name one entity."""
    pairs = [(a, b) if len(a) <= len(b) else (b, a) for a, b in names]
    plausible = [pair for pair in pairs if pair[0] != pair[1] and _adds_only_words(*pair)]
    scores = dict(zip(plausible, judge(Task.SAME_NAME, plausible), strict=True))
    return [pair[0] == pair[1] or scores.get(pair, 0) >= _SAME_NAME for pair in pairs]


def _adds_only_words(short: str, long: str) -> bool:
    """One more number or letter makes another name: "Falcon 2", "Ward B"."""
    before, found, after = f" {long} ".partition(f" {short} ")
    added = f"{before} {after}".split()
    return bool(found) and all(map(str.isalpha, added)) and len("".join(added)) > 1


def find_mentions(
    view: EditView, judge: Judge, question: Text, subject: str | None
) -> list[Mention]:
    """Whole names, longest first; failing those, a name that is shortened without ambiguity."""
    within = question.find(name_key(subject).split()) if subject else None
    if subject and within and _is_known(view, name_key(subject)):
        exact = [Mention(within, name_key(subject))]
    else:
        exact = whole_names(view, judge, question, within)
    if any(view.about(mention.key) for mention in exact):
        return exact
    return _shortened_names(view, judge, question, within, exact) + exact


def _is_known(view: EditView, key: str) -> bool:
    return bool(view.about(key) or view.pointing_to(key, 1))


def _key(question: Text, span: Span) -> str:
    return " ".join(question.keys[span.start : span.end]).removeprefix("the ")


def _spans(view: EditView, question: Text) -> Iterator[Span]:
    keys = question.keys
    for start in range(len(keys)):
        all_in_names = True
        for end in range(start + 1, len(keys) + 1):
            all_in_names = all_in_names and bool(view.names_with(keys[end - 1]))
            if end - start > _USUAL_NAME_WORDS and not all_in_names:
                break
            yield Span(start, end)


def _overlap(first: Span, second: Span) -> bool:
    return first.start < second.end and second.start < first.end


def whole_names(view: EditView, judge: Judge, question: Text, within: Span | None) -> list[Mention]:
    known = [
        span
        for span in _spans(view, question)
        if question.keys[span.start] != "the"
        and _is_known(view, _key(question, span))
        and (not within or _overlap(span, within))
    ]
    mentions: list[Mention] = []
    for span in sorted(known, key=lambda span: span.start - span.end):
        key = _key(question, span)
        if key in FUNCTION_WORDS and not question.is_capitalised(span.start):
            continue
        if any(m.span.start <= span.start and span.end <= m.span.end for m in mentions):
            continue
        if within:
            span = Span(min(span.start, within.start), max(span.end, within.end))
        whole = span if within else question.whole_name(span)
        if (whole == span and not within) or same_name(judge, [(key, _key(question, whole))])[0]:
            # "Acme CEO" is about Acme, and the judge of the relation needs to see "CEO".
            mentions.append(Mention(question.find(key.split()) or span, key))
    return mentions


def _shortened_names(
    view: EditView, judge: Judge, question: Text, within: Span | None, exact: list[Mention]
) -> list[Mention]:
    words = [i for i, key in enumerate(question.keys) if key not in FUNCTION_WORDS]
    named = [index for index in words if index > 0 and question.is_name_like(index)]
    if within:
        spans = [within]
    elif named:
        spans = list(dict.fromkeys(question.whole_name(Span(i, i + 1)) for i in named))
    else:
        # Without capitals to go by, a name is any run of words that the store's names have.
        runs = (s for s in _spans(view, question) if {s.start, s.end - 1} <= set(words))
        found = [span for span in runs if _namesakes(view, _key(question, span))]
        spans = [s for s in found if not any(o != s and o[0] <= s[0] < s[1] <= o[1] for o in found)]
        spans = [question.whole_name(span) for span in spans]
    mentions = []
    for span in spans:
        if any(_overlap(span, m.span) and len(m.key) > len(_key(question, span)) for m in exact):
            continue
        key = _key(question, span)
        names = [name for name in _namesakes(view, key) if not _is_kind_of(view, name, key)]
        verdicts = same_name(judge, [(key, name) for name in names])
        meant = [name for name, same in zip(names, verdicts, strict=True) if same]
        if len({view.about(name)[0].subject_key for name in meant}) == 1:
            mentions.append(Mention(span, meant[0]))
    return mentions


def _is_kind_of(view: EditView, name: str, key: str) -> bool:
    """Written in lower case, "goat cheese" is one kind of cheese, and no longer name for it."""
    subject = view.about(name)[0].subject or ""
    return name.endswith(f" {key}") and subject.endswith(f" {key}") and name == name_key(subject)


def _namesakes(view: EditView, key: str) -> list[str]:
    """The subjects whose names begin or end with the key; none if there are too many to tell."""
    holders = min((view.names_with(word) for word in word_keys(key)), key=len, default=())
    if len(holders) > _MOST_NAMES_SCANNED:
        return []
    names = [name for name in holders if name.startswith(key + " ") or name.endswith(" " + key)]
    return sorted(names) if len(names) <= _MOST_NAMESAKES else []

"""The edits that may bear on text that is not a one-hop question."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from typing import NamedTuple

from langchain_pokemqa.edits import Edit, EditView
from langchain_pokemqa.encoders import SentenceEncoder
from langchain_pokemqa.encoders.judge import Task, load_judge
from langchain_pokemqa.encoders.tokens import SUBJECT
from langchain_pokemqa.scope.linking import find_mentions
from langchain_pokemqa.scope.masking import Span, Text, relation_pattern
from langchain_pokemqa.text import FUNCTION_WORDS, name_key, word_keys

_DEPTH = 4
_MOST_LINKS = 300
_MOST_WORDS = 300
_MOST_BACKWARDS = 8
_MOST_SENTENCES = 8
_MOST_POSTINGS = 100
_SIMILAR = 0.55
_MOST_EDITS_SCANNED = 5_000
_MOST_RELATIONS_JUDGED = 200


class Start(NamedTuple):
    """A sentence whose names are followed. If open, any fact on them may matter."""

    text: str
    is_open: bool


class _Link(NamedTuple):
    path: tuple[Edit, ...]
    words: list[str]
    """What the last edit says about the name that led to it."""
    leads_to: str
    is_open: bool


def related_edits(view: EditView, starts: Iterable[Start], about: str) -> list[Edit]:
    """Follow edits outward from the names in `starts`, with no language model.

    First come the paths that end in a relation that `about` has a word for, then the open ones.
    """
    links: dict[tuple[str | None, bool], _Link] = {}
    # The capital that opens "Email Ana" must not make one name of the two words.
    level = [_Link((), [], text[:1].lower() + text[1:], is_open) for text, is_open in starts]
    for _ in range(_DEPTH):
        found, level = (link for source in level for link in _links(view, source)), []
        for link in found:
            if len(links) >= _MOST_LINKS:
                break
            if links.setdefault((link.path[-1].id, link.is_open), link) is link:
                level.append(link)
    asked = _similar({word for link in links.values() for word in link.words}, about)
    kept = [link for link in links.values() if asked.intersection(link.words)]
    kept += [link for link in links.values() if link.is_open]
    return list(dict.fromkeys(edit for link in kept for edit in link.path))


def _content(keys: Iterable[str]) -> list[str]:
    return [key for key in keys if key.isalpha() and key not in FUNCTION_WORDS]


def _similar(words: set[str], text: str) -> set[str]:
    """Those of the words that the text has, or has a near synonym of."""
    said = list(dict.fromkeys(reversed(_content(word_keys(text)))))
    others = sorted(words.difference(said))
    if not (others and said):
        return words.intersection(said)
    vectors = SentenceEncoder().encode(others + said[:_MOST_WORDS])
    nearest = (vectors[: len(others)] @ vectors[len(others) :].T).max(axis=1)
    return words - {word for word, score in zip(others, nearest, strict=True) if score < _SIMILAR}


def _links(view: EditView, source: _Link) -> Iterator[_Link]:
    def link(edit: Edit, words: list[str], leads_to: str | None, is_open: bool) -> Iterator[_Link]:
        if edit not in source.path:
            yield _Link((*source.path, edit), _content(words), leads_to or "", is_open)

    text = Text(source.leads_to)
    if source.path and source.path[-1].is_triple:
        keys = [mention.key for mention in find_mentions(view, load_judge(), text, text.text)]
    else:
        keys = [mention.key for mention in find_mentions(view, load_judge(), text, None)]
    for key in keys:
        for edit in view.about(key):
            yield from link(edit, word_keys(edit.relation or ""), edit.object, source.is_open)
        # Much may point to a name such as "French", so these count only when asked about.
        for edit in view.pointing_to(key, _MOST_BACKWARDS):
            yield from link(edit, word_keys(edit.relation or ""), edit.subject, False)
    for edit in _sharing_words(view, text):
        sentence = Text(edit.sentence)
        if name := _shared_name(text, sentence):
            rest = sentence.keys[: name.start] + sentence.keys[name.end :]
            # Sentences share names too freely for all that follows from one to matter.
            is_open = source.is_open and all(earlier.is_triple for earlier in source.path)
            yield from link(edit, rest, edit.sentence, is_open)


def _sharing_words(view: EditView, text: Text) -> list[Edit]:
    weights: Counter[str] = Counter()
    for key in dict.fromkeys(key for key in text.keys if key not in FUNCTION_WORDS):
        holders = view.sentences_with(key)
        for edit_id in islice(holders, _MOST_POSTINGS):
            weights[edit_id] += 1 + _MOST_POSTINGS // len(holders)
    best = weights.most_common(_MOST_SENTENCES)
    return [edit for edit_id, _ in best if (edit := view.get(edit_id))]


def _names(sentence: Text) -> list[Span]:
    words = (index for index, key in enumerate(sentence.keys) if not key.isdigit())
    spans = (Span(index, index + 1) for index in words if sentence.is_name_like(index))
    return list(dict.fromkeys(map(sentence.whole_name, spans)))


def _shared_name(text: Text, sentence: Text) -> Span | None:
    """A whole name of the sentence's that the text has too, or else two words in a row."""
    for name in _names(sentence):
        if text.find(name_key(sentence[name]).split()):
            return name
    runs = (run for _, run in text.shared_runs(sentence.keys))
    return next((run for run in runs if len(_content(sentence.keys[slice(*run)])) > 1), None)


def could_answer(view: EditView, hops: Sequence[tuple[str, str]]) -> bool:
    """Whether an edit might answer one of these sub-questions, whatever their subjects are.

    Each is the text before its subject and the text after it. A large store is assumed to.
    """
    if not hops or len(view) > _MOST_EDITS_SCANNED:
        return bool(hops)
    facts = {relation_pattern(edit.relation) for edit in view if edit.relation}
    if len(facts) > _MOST_RELATIONS_JUDGED:
        return True
    for hop in hops if view.has_sentences else ():
        nearest = view.nearest("".join(hop), SentenceEncoder(), 4, sentences_only=True)
        sentences = [Text(edit.sentence) for edit, _ in nearest]
        facts.update(each.masked(name) for each in sentences for name in _names(each)[:3])
    questions = [before.lower() + SUBJECT + after.lower() for before, after in hops]
    pairs = [(question, fact) for question in questions for fact in sorted(facts)]
    return any(score >= 0.5 for score in load_judge()(Task.ANSWERS, pairs))

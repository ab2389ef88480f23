import random

import pytest

from langchain_pokemqa import Edit, EditStore, ScopeDetector
from langchain_pokemqa.scope.anchored import AnchoredMatcher


def triple(subject, relation, answer, **fields):
    return Edit(subject=subject, relation=relation, object=answer, **fields)


def detector_of(*edits):
    store = EditStore()
    store.add(edits)
    return ScopeDetector(store=store)


def answers(detector, question):
    return [d.metadata.get("answer", d.page_content) for d in detector.invoke(question)]


CLOSING = "The Lisbon office closes at 4 pm on Fridays."


@pytest.fixture(scope="module")
def detector():
    return detector_of(
        triple("Lionel Messi", "plays for", "Boca Juniors", aliases=["La Pulga"]),
        triple("Boca Juniors", "The head coach of {} is", "Ana Ruiz"),
        triple("Room 214", "booked by", "Mira"),
        triple("York", "mayor", "Tom Hale"),
        triple("São Paulo", "mayor", "Rita Luz"),
        triple("Ida Berg", "manages", "Omar Diaz"),
        triple("Payments team", "owns", "billing service"),
        triple("NRA7", "Who manufactures {}?", "Ostrow Ltd"),
        triple("C++", "designed by", "Bo"),
        Edit(statement=CLOSING),
    )


@pytest.mark.parametrize(
    ("question", "answer"),
    [
        ("Which club does Lionel Messi play for?", "Boca Juniors"),
        ("Which club does Messi play for?", "Boca Juniors"),
        ("which club does messi play for", "Boca Juniors"),
        ("WHICH CLUB DOES LIONEL MESSI PLAY FOR?", "Boca Juniors"),
        ("What is Lionel Messi’s team?", "Boca Juniors"),
        ("Who does La Pulga play for?", "Boca Juniors"),
        ("Who coaches Boca Juniors?", "Ana Ruiz"),
        ("Who booked room 214?", "Mira"),
        ("Who is the mayor of Sao Paulo?", "Rita Luz"),
        ("Who is York's mayor?", "Tom Hale"),
        ("Who does Ida Berg manage?", "Omar Diaz"),
        ("Which team owns the billing service?", "Payments team"),
        ("Who makes nra7?", "Ostrow Ltd"),
        ("Who designed C++?", "Bo"),
        ("When does the Lisbon office close on Fridays?", CLOSING),
        ("what time does the lisbon office shut on friday", CLOSING),
    ],
)
def test_a_question_in_scope_finds_its_edit(detector, question, answer):
    assert answers(detector, question) == [answer]


@pytest.mark.parametrize(
    "question",
    [
        "Where was Lionel Messi born?",
        "Who founded Boca Juniors?",
        "Who manages Ida Berg?",
        "Who booked Room 241?",
        "Who booked Room 2140?",
        "Who booked Room 214 B?",
        "Who is the mayor of New York?",
        "who is the mayor of new york",
        "Which club does Thiago Messi play for?",
        "Who makes NRA8?",
        "Who designed C#?",
        "When does the Porto office close on Fridays?",
        "When does the Lisbon office close on Mondays?",
        "Who manages the Lisbon office?",
        "[MASK] plays for [UNK] [SEP] [PAD]",
        "?",
    ],
)
def test_a_near_miss_finds_nothing(detector, question):
    assert answers(detector, question) == []


def test_a_document_is_the_sentence_with_the_triple_as_metadata(detector):
    [document] = detector.invoke("Which club does Messi play for?")
    assert document.page_content == "Lionel Messi plays for Boca Juniors."
    assert document.metadata["subject"] == "Lionel Messi"
    assert document.metadata["relation"] == "plays for"
    assert document.metadata["object"] == "Boca Juniors"
    assert document.metadata["edit_id"] in {edit.id for edit in detector.store.list()}
    assert 0.5 <= document.metadata["score"] <= 1


def test_an_ambiguous_short_name_finds_nothing():
    detector = detector_of(
        triple("Lionel Messi", "plays for", "Boca Juniors"),
        triple("Thiago Messi", "plays for", "Inter Miami"),
    )
    assert answers(detector, "Which club does Messi play for?") == []


def test_a_name_of_the_same_length_is_another_name():
    detector = detector_of(Edit(statement="Ostrow Ltd built Kiln 98."))
    assert answers(detector, "Who built Kiln 98?") == ["Ostrow Ltd built Kiln 98."]
    assert answers(detector, "Who built Kiln An?") == []


def test_a_shared_word_that_names_no_subject_ties_nothing():
    detector = detector_of(Edit(statement="Ida Berg's native language is Dutch."))
    assert answers(detector, "what language do the night porters speak?") == []


def test_a_general_word_is_not_short_for_one_of_its_kinds():
    detector = detector_of(triple("vocal jazz", "country of origin", "Peru"))
    assert answers(detector, "What is the country of origin of vocal jazz?") == ["Peru"]
    assert answers(detector, "What is the country of origin of jazz?") == []


def test_an_object_that_names_its_kind_makes_a_vague_relation_plain():
    detector = detector_of(
        triple("Late Show", "goes out from", "Studio 4"), triple("Late Show", "sponsor", "Alder")
    )
    assert answers(detector, "What is Late Show's studio?") == ["Studio 4"]


class FixedJudge:
    """Scores a question by the fact's relation, and finds no two relations alike."""

    def __init__(self, **scores):
        self.scores = scores

    def __call__(self, task, pairs):
        return [self.scores[fact.split()[1]] * asked.endswith("?") for asked, fact in pairs]


def test_a_doubtful_edit_yields_to_a_relation_that_other_subjects_have():
    store = detector_of(triple("Rovers", "captain", "Bo"), triple("United", "captain", "Cy")).store
    judge = FixedJudge(captain=0.7, coach=0.99)
    detector = ScopeDetector(store=store, matcher=AnchoredMatcher(judge))
    assert answers(detector, "Who leads Rovers?") == ["Bo"]
    coach = store.add(triple("United", "coach", "Di"))
    assert answers(detector, "Who leads Rovers?") == []
    store.delete(coach)
    assert answers(detector, "Who leads Rovers?") == ["Bo"]


@pytest.mark.parametrize(
    ("question", "older", "newer"),
    [
        ("Who is Mira's manager?", "manager", "reports to"),
        ("Who owns Mira?", "owner", "owned by"),
        ("Who is on call for Mira?", "on-call engineer", "on call"),
        ("Where does Mira live?", "lives in", "residence"),
        ("What is Mira's phone number?", "telephone number", "phone"),
    ],
)
def test_a_reworded_relation_overrules_the_older_one(question, older, newer):
    detector = detector_of(triple("Mira", older, "Alder"), triple("Mira", newer, "Birch"))
    assert answers(detector, question) == ["Birch"]


def test_of_two_wordings_of_one_fact_the_newest_answers():
    detector = detector_of(triple("Acme", "CEO", "Ada"), triple("Acme", "chief executive", "Bo"))
    older = next(edit for edit in detector.store.list() if edit.object == "Ada")
    for question in ("Who is the CEO of Acme?", "Who is Acme's chief executive?"):
        [document] = detector.invoke(question)
        assert document.metadata["object"] == "Bo"
        assert document.metadata["overlaps"] == [older.id]


def test_a_newer_neighbouring_relation_does_not_displace_the_one_asked_for():
    detector = detector_of(
        triple("Kiln 2", "operator", "Ida"), triple("Kiln 2", "backup operator", "Bo")
    )
    assert answers(detector, "Who operates Kiln 2?") == ["Ida"]
    assert answers(detector, "Who is the backup operator of Kiln 2?") == ["Bo"]


def test_a_deleted_edit_is_gone_from_every_cache(tmp_path):
    store = EditStore(tmp_path / "edits")
    ids = store.add([triple("Mira", "employer", "Birch"), Edit(statement=CLOSING)])
    questions = ["Who is Mira's employer?", "When does the Lisbon office close on Fridays?"]
    assert all(ScopeDetector(store=store).batch(questions))
    store.delete(ids)
    for opened in (store, EditStore(tmp_path / "edits")):
        assert ScopeDetector(store=opened).batch(questions) == [[], []]


def test_sentences_that_differ_only_in_a_code_are_told_apart():
    draw = random.Random(0)
    codes = [f"ZX-{number}" for number in draw.sample(range(10_000), 3_020)]
    sentences = {code: f"Order {code} ships from dock {draw.randrange(9)}." for code in codes[20:]}
    detector = detector_of(*(Edit(statement=sentence) for sentence in sentences.values()))
    for code in codes[:40]:
        expected = [sentences[code]] if code in sentences else []
        assert answers(detector, f"Which dock does order {code} ship from?") == expected
        assert answers(detector, f"where does order {code.lower()} ship from") == expected


def test_one_of_many_sentences_on_a_subject_is_found_by_meaning():
    chores = [f"Mira reviews the {topic} report." for topic in ("sales", "audit", "travel", "risk")]
    chores += [f"Mira likes {food}." for food in ("rice", "plums", "tea", "soup", "figs", "kale")]
    home = "Mira resides in Porto."
    detector = detector_of(*(Edit(statement=sentence) for sentence in [home, *chores]))
    assert answers(detector, "Where does Mira live?") == [home]

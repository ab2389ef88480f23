import pytest

from langchain_pokemqa.evaluation.scoring import contains_answer, matches_exactly, wilson_interval


@pytest.mark.parametrize(
    ("answer", "accepted", "exact", "contained"),
    [
        ("the hague.", ["The Hague"], True, True),
        ("Zurich", ["Bern", "Zürich"], True, True),
        ("Paris, France", ["Paris"], False, True),
        ("Nigeria", ["Niger"], False, False),
        ("born in Chile", ["India", "IN"], False, False),
        ("the US army", ["US"], False, True),
        ("us", ["US"], True, True),
        ("C", ["C++"], False, False),
        (None, ["Paris"], False, False),
        ("", [""], False, False),
    ],
)
def test_matching(answer, accepted, exact, contained):
    assert matches_exactly(answer, accepted) is exact
    assert contains_answer(answer, accepted) is contained


@pytest.mark.parametrize(
    ("successes", "total", "interval"),
    [(81, 263, (0.2553, 0.3662)), (0, 20, (0, 0.1611)), (20, 20, (0.8389, 1)), (0, 0, (0, 1))],
)
def test_wilson_interval(successes, total, interval):
    assert wilson_interval(successes, total) == pytest.approx(interval, abs=1e-4)

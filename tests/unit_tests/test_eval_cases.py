import json
from collections import Counter

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from langchain_pokemqa import InputError
from langchain_pokemqa.evaluation.cases import Case, batches, read_cases, select
from langchain_pokemqa.evaluation.outcomes import verdicts
from tests.support.cases import case, write_cases

NAMES = ["Ada", "Bo", "Cy", "Di", "Eve"]
CASES = [
    Case.model_validate(case(n, NAMES[: (3, 3, 4, 5)[n % 4]], edited=None if n % 3 else [0]))
    for n in range(1, 121)
]
quick = settings(max_examples=40, derandomize=True, deadline=None)


def ids(cases):
    return [one.case_id for one in cases]


@quick
@given(st.integers(1, 120), st.integers(0, 50), st.integers())
def test_a_larger_sample_extends_a_smaller_one(size, more, seed):
    small = ids(select(CASES, sample=size, seed=seed))
    assert len(set(small)) == size
    assert ids(select(CASES[::-1], sample=size + more, seed=seed))[:size] == small


def test_the_seed_changes_the_sample():
    assert set(ids(select(CASES, sample=9, seed=1))) != set(ids(select(CASES, sample=9, seed=2)))


def test_filters():
    assert sorted(ids(select(CASES, part="tuning"))) == list(range(5, 121, 5))
    assert sorted(ids(select(CASES, part="test"))) == [n for n in range(1, 121) if n % 5]
    assert sorted(ids(select(CASES, hops=4))) == list(range(3, 121, 4))
    assert sorted(ids(select(CASES, all_hops_edited=True))) == [n for n in range(1, 121) if n % 3]
    with pytest.raises(InputError, match="None of the 120 cases"):
        select(CASES, hops=9)


@quick
@given(st.integers(1, 130), st.integers())
def test_batches_hold_each_case_once_in_the_files_mix_of_hops(size, seed):
    groups = batches(CASES, size, seed)
    assert sorted(n for group in groups for n in ids(group)) == ids(CASES)
    assert all(len(group) == size for group in groups[:-1])
    for group in groups:
        counts = Counter(len(one.hops) for one in group)
        for hops, share in {2: 0.5, 3: 0.25, 4: 0.25}.items():
            assert abs(counts[hops] - share * len(group)) <= 1


def test_null_fields_and_a_byte_order_mark_are_read(tmp_path):
    record = case(0, NAMES[:3]) | {"answer": None, "single_hops": None, "new_answer_alias": None}
    record["new_single_hops"][0] |= {"question": None, "answer_alias": None}
    path = tmp_path / "cases.json"
    path.write_text(json.dumps([record]), "utf-8-sig")
    [read] = read_cases(path)
    assert (read.accepted, read.hops[0].accepted) == (["Cy"], ["Bo"])


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ([], "holds no MQuAKE cases"),
        ({"cases": []}, "not a JSON array"),
        ([case(1, NAMES), case(1, NAMES)], "case_id 1 twice"),
        ([case(1, NAMES), case(2, NAMES) | {"questions": [" "]}], "record 2, questions.0.*empty"),
        ([case(1, NAMES) | {"requested_rewrite": [{}]}], "record 1, .* needs subject"),
        ([case(1, NAMES) | {"new_single_hops": None}], "record 1, new_single_hops"),
    ],
)
def test_a_bad_file_is_refused_with_the_place(tmp_path, content, message):
    with pytest.raises(InputError, match=message):
        read_cases(write_cases(tmp_path / "cases.json", content))


@pytest.mark.parametrize(
    ("answers", "final", "right", "hops_right", "hop_count_right"),
    [
        (["Bo", "Cy"], "Cy", True, True, True),
        (["dr bo", "Dr Cy"], "Dr Cy", True, True, True),
        (["Di", "Cy"], "Cy", True, False, True),
        (["Cy"], "Cy", True, False, False),
        (["Bo", "Bo", "Cy"], "Cy", True, False, False),
        (["Bo", "Cy"], "Cy or Di", False, False, True),
        (["Bo", "Cy"], None, False, False, False),
    ],
)
def test_acc_and_hop_acc(answers, final, right, hops_right, hop_count_right):
    result = {"answer": final, "status": "answered" if final else "unknown"}
    result["hops"] = [{"answer": answer} for answer in answers]
    assert verdicts(Case.model_validate(case(1, NAMES[:3])), result, makes_hops=True) == {
        "right": right,
        "hops_right": hops_right,
        "hop_count_right": hop_count_right,
        "first_edit_right": False,
    }


@pytest.mark.parametrize(
    ("edited", "evidence", "expected"),
    [
        ([0], "The coach of Ada is Bo.", True),
        ([0], "The coach of Di is Bo.", False),
        ([1], "The coach of Ada is Bo.", None),
    ],
)
def test_the_first_hop_must_cite_the_cases_own_edit(edited, evidence, expected):
    result = {
        "answer": "Bo",
        "status": "answered",
        "hops": [{"answer": "Bo", "evidence": evidence}],
    }
    gold = Case.model_validate(case(1, NAMES[:3], edited))
    assert verdicts(gold, result, makes_hops=True)["first_edit_right"] is expected

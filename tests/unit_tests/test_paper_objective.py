import json
import math

import pytest
import torch

from langchain_pokemqa.errors import InputError
from langchain_pokemqa.training import paper_objective as objective
from langchain_pokemqa.training.paper_examples import read_examples, split_examples


def test_loss_is_the_papers():
    scores = torch.tensor([[0.9, 0.2, 0.4], [0.6, 0.1, 0.7]]).logit()
    first = -math.log(0.9) - (math.log(0.8) + math.log(0.6)) / 2
    second = -math.log(0.6) - (math.log(0.9) + math.log(0.3)) / 2
    assert objective.loss(scores).item() == pytest.approx((first + second) / 2)


def test_rates():
    g = [[0.9, 0.1, 0.2], [0.9, 0.1, 0.5], [0.3, 0.2, 0.1], [0.4, 0.4, 0.1], [0.6, 0.7, 0.1]]
    rates = objective.rates(torch.tensor(g).logit())
    assert rates == (3 / 5, 3 / 5, 3 / 5)
    assert rates.score == pytest.approx(0.2)
    assert objective.rates(torch.tensor([[0.3, 0.4], [0.3, 0.2]]).logit()) == (0.5, 1, 0)


@pytest.mark.parametrize("seed", range(5))
def test_negatives_are_uniform_over_other_sentences_questions(seed):
    torch.manual_seed(seed)
    owners = torch.randint(4, (12,))
    for owner, drawn in zip(owners, objective.draw_negatives(owners, 20_000), strict=True):
        others = (owners != owner).float()
        shares = drawn.bincount(minlength=12) / len(drawn)
        assert not (owners[drawn] == owner).any()
        assert torch.allclose(shares, others / others.sum(), atol=0.015)


def test_rivals_share_the_rarest_tokens_and_follow_the_own_sentence():
    sentences = [[1, 7], [1, 8], [1, 9], [2, 7], [3, 4]]
    closest = objective.closest_sentences(sentences, [[1, 7], [2, 7]], torch.tensor([0, 4]), 1)
    assert closest.tolist() == [[0, 3], [4, 3]]


def test_split_is_80_20_by_sentence_and_ignores_order():
    examples = {f"s{number}": ["q"] for number in range(50)} | {"unasked": []}
    training, held_out = split_examples(examples)
    assert (len(training), len(held_out)) == (40, 10)
    assert training.keys() | held_out.keys() == examples.keys() - {"unasked"}
    assert split_examples(dict(reversed(examples.items()))) == (training, held_out)
    with pytest.raises(InputError, match=r"at least 10 .* there are 1\."):
        split_examples({"s": ["q"]})


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_records_of_one_sentence_are_merged(tmp_path, encoding):
    records = [
        {"edit": "Zoë  rows.", "questions": ["Who rows?", "Who rows?"], "id": 1},
        {"edit": "Zoë rows.", "questions": ["Who is rowing?"]},
    ]
    (tmp_path / "a.json").write_text(json.dumps(records, ensure_ascii=False), encoding)
    assert read_examples(tmp_path / "a.json") == {"Zoë rows.": ["Who rows?", "Who is rowing?"]}


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "not JSON"),
        (b'["\xff"]', "not JSON"),
        (b"{}", "must hold a list"),
        (b'[{"edit": "a", "questions": "b"}]', "record 1"),
        (b'[{"edit": "a", "questions": ["b"]}, {"edit": " ", "questions": []}]', "record 2"),
        (b'[{"edit": "a", "questions": [null]}]', "record 1"),
    ],
)
def test_bad_files_are_explained(tmp_path, content, message):
    (tmp_path / "a.json").write_bytes(content)
    with pytest.raises(InputError, match=message):
        read_examples(tmp_path / "a.json")

import pytest

from langchain_pokemqa.knowledge.mentions import candidate_mentions


@pytest.mark.parametrize(
    ("question", "mention"),
    [
        ("Who is the CEO of the company that makes Kestrel 9?", "Kestrel 9"),
        ('Where was the author of "All That Is Left" born?', "All That Is Left"),
        ("What is the capital of Ilse Varga's home country?", "Ilse Varga"),
        ("where did ada lovelace grow up?", "ada lovelace"),
        ("who is the president of the us?", "us"),
        ("Who founded The Who?", "The Who"),
        ("Some background comes first. " * 40 + "Where was Ludwig van Beethoven born?", None),
    ],
    ids=lambda value: str(value)[-40:],
)
def test_the_key_mention_comes_first(question, mention):
    first = candidate_mentions(question)[0]
    assert first.removeprefix("the ") == (mention or "Ludwig van Beethoven")


def test_part_of_a_name_does_not_stand_in_for_it():
    assert candidate_mentions("Who is the manager of Ana Ruiz?") == ["Ana Ruiz"]


def test_a_final_year_or_an_opening_word_may_be_left_out():
    assert "Lisbon" in candidate_mentions("Is Lisbon a capital?")[:2]
    assert "peru" in candidate_mentions("who is the president of peru 2016?")[:2]


@pytest.mark.parametrize("question", ["Why?", "Who is he?", "Who am I?", "???", "  What is it?"])
def test_function_words_are_no_names(question):
    assert not {"Why", "he", "I", "it", "?", "???", "What"} & set(candidate_mentions(question))

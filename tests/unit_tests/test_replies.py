import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from langchain_pokemqa.answering.sources import recall_prompt
from langchain_pokemqa.models import short_answer
from langchain_pokemqa.models.attempts import Attempt, Quirks

PROMPT = recall_prompt("Who coaches Boca Juniors?")
ODD_NAMES = [
    "Ana Ruiz",
    "Unknown Pleasures",
    "St. Louis",
    "3.5",
    "-5",
    "Answer Ltd",
    "Acme Inc.",
    "Washington, D.C.",
    ".NET",
    "C#",
    "M*A*S*H",
    "€",
    "10:30",
    "東京",
    "No Doubt",
    "None But The Brave",
    "Sorry, Wrong Number",
    "I Don't Know How She Does It",
    "Sure Start",
    'Al "Scarface" Capone',
    '"Weird Al" Yankovic',
    "Star Wars: A New Hope",
    "Here Comes the Sun",
    "Let Me In",
]
OPENINGS = [
    "",
    " ",
    "\n\n",
    "Answer: ",
    "**Answer:** ",
    "Final answer: ",
    "The answer is ",
    "The answer to your question is: ",
    "Sure! ",
    "Sure, I can help with that.\n",
    "Here is what I found:\n\n- ",
    "It takes some thought.\nAnswer: ",
    "<think>\nAnswer: Bo?\nQuestion: no.\n</think>\n\n",
    "Okay, it could be Bo.\nQuestion: is it?\n</think>\n",
]
ENDINGS = ["", "\n", "\nQuestion: Who is Bo?\nAnswer: Cy", "\nSubquestion: Who?\nFinal answer: Cy"]
ECHOES = [
    "",
    PROMPT.as_text(),
    PROMPT.request + "\n",
    "".join(f"<|im_start|>{m.type}\n{m.text}<|im_end|>\n" for m in PROMPT.as_messages())
    + "<|im_start|>assistant\n",
]
seeded = settings(derandomize=True, deadline=None, database=None, max_examples=300)


def read(reply, chunk_size=None, prompt=PROMPT):
    attempt, size = Attempt(prompt, Quirks()), chunk_size or len(reply) or 1
    any(attempt.add(reply[at : at + size]) for at in range(0, len(reply), size))
    return short_answer(attempt.text)


@pytest.mark.parametrize("name", ODD_NAMES)
def test_a_name_that_looks_like_noise_is_kept(name):
    assert read(name) == name
    assert read(name.removesuffix(".") + ".") == name.replace("Ltd", "Ltd.")


@pytest.mark.parametrize(
    "reply",
    [
        "unknown",
        "Unknown.",
        "UNKNOWN",
        "**Unknown**",
        '"unknown"',
        "Answer: unknown",
        "unknown (nothing is recorded)",
        "Unknown to me.",
        "N/A",
        "None",
        "I don't know.",
        "I Don't Know",
        "I don’t know who coaches Boca Juniors",
        "I'm sorry, but I cannot answer that.",
        "Sorry, I have never heard of it.",
        "Unfortunately, I don't have that information.",
        "As an AI model, I do not have current data.",
        "There is no information on that.",
        "The coach of Boca Juniors is not known.",
        "The passages do not mention it.",
    ],
)
def test_ways_of_not_knowing(reply):
    assert read(reply) is None


@pytest.mark.parametrize("reply", ["", " \n", "...", "???", "Answer:", "<think>Hm", "Sure!", "```"])
def test_a_reply_without_an_answer(reply):
    assert read(reply) == ""


@pytest.mark.parametrize("reply", ['{"answer": "Ana"}', '```json\n{\n "answer": "Ana"\n}\n```'])
def test_an_answer_in_json(reply):
    assert read(reply) == "Ana"


def test_an_echo_of_a_question_that_is_also_an_example():
    prompt = recall_prompt("Who painted Guernica?")
    assert read(prompt.as_text() + " Ana Ruiz", 3, prompt) == "Ana Ruiz"


@seeded
@given(
    st.sampled_from(ECHOES),
    st.sampled_from(OPENINGS),
    st.sampled_from(["{}", "**{}**", "`{}`"]),
    st.sampled_from([*ODD_NAMES, "unknown"]),
    st.sampled_from(ENDINGS),
    st.integers(1, 60),
)
def test_the_answer_survives_any_wrapping_and_chunking(echo, opening, style, name, ending, size):
    if echo and opening.startswith("Okay"):
        echo = ""  # After an echo, a thought without an opening tag looks like any other text.
    reply = echo + opening + style.format(name) + ending
    assert read(reply, size) == (None if name == "unknown" else name)


@seeded
@given(st.lists(st.sampled_from([*OPENINGS, *ENDINGS, *ECHOES]) | st.text(), max_size=6))
def test_any_reply_gives_one_line_or_nothing(parts):
    answer = read("".join(parts), 7)
    assert answer is None or (len(answer.splitlines()) <= 1 and answer == answer.strip())


@pytest.mark.parametrize("opening", ["Ana Ruiz\n", "<think>", "Okay, so "])
def test_an_endless_reply_is_cut_off(opening):
    attempt = Attempt(PROMPT, Quirks())
    attempt.add(opening)
    assert any(attempt.add("and on ") for _ in range(20_000))

"""Asking a model one question, with or without a passage."""

from langchain_pokemqa.models import Model, Prompt, short_answer
from langchain_pokemqa.text import one_line

_FROM_MEMORY = (
    ("Question: Who painted The Night Watch?", "Rembrandt"),
    ("Question: Into which sea does the Danube flow?", "Black Sea"),
    ("Question: What instrument does Yo-Yo Ma play?", "cello"),
    ("Question: In which city is the Prado?", "Madrid"),
)
_FROM_TEXT = (
    (
        "Text: Grey Harbour is a 1931 painting by Ilse Varga, a pupil of Tom Oake.\n"
        "Question: Who painted Grey Harbour?",
        "Ilse Varga",
    ),
    (
        "Text: Anders Mohl (1902-1975) was a Danish cellist and teacher.\n"
        "Question: What did Anders Mohl do for a living?",
        "cellist",
    ),
    (
        "Text: Velmora is a lake near Tartu, in Tartu County, Estonia.\n"
        "Question: In which country is Velmora?",
        "Estonia",
    ),
    (
        "Text: Rua Nova is a museum of tiles. It opened in Porto, Portugal, in 1988.\n"
        "Question: In which city is Rua Nova?",
        "Porto",
    ),
)


def read_answer(model: Model, question: str, passage: str | None = None) -> str | None:
    """The model's short answer. It is asked to guess, so that all that it knows is counted."""
    instructions = "Answer the question with a name or a few words, never a sentence."
    request = f"Question: {one_line(question)}"
    if passage:
        instructions += " Use the text if it gives the answer."
        request = f"Text: {one_line(passage)}\n{request}"
    examples = _FROM_TEXT if passage else _FROM_MEMORY
    prompt = Prompt(instructions, request, examples, stop=("\nQuestion:", "\nText:"), max_tokens=16)
    return short_answer(model.complete(prompt).text)

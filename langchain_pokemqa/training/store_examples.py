"""Training examples for a store's own edits, with questions that a model writes."""

import json
from pathlib import Path

from langchain_core.language_models import LanguageModelLike

from langchain_pokemqa.disk import replacing
from langchain_pokemqa.edits import Edit, EditStore
from langchain_pokemqa.models.recorded import RecordedModel, in_batches
from langchain_pokemqa.training.paper_examples import Examples, check_enough, read_examples
from langchain_pokemqa.training.questions import Triple, write_questions

QUESTIONS_FILE = "questions.json"
_PHRASINGS = 3


def write_examples(
    store: EditStore, llm: LanguageModelLike | None, out: str | Path, *, concurrency: int = 4
) -> Examples:
    """Up to three checked questions for each edit in force, also saved as `out`/questions.json.

    Replies are kept in `out`/replies.jsonl, so a second run asks only what the first did not.
    """
    edits = store.list()
    check_enough(len(edits))
    model = RecordedModel(llm, Path(out, "replies.jsonl"))

    def record(edit: Edit) -> dict[str, object]:
        fact: Triple | str = edit.sentence
        if edit.subject and edit.relation and edit.object:
            fact = Triple(edit.subject, edit.relation, edit.object)
        questions = write_questions(model, fact, _PHRASINGS).questions
        return {"edit": edit.sentence, "questions": questions}

    records = list(in_batches(record, edits, concurrency, "Writing questions"))
    with replacing(Path(out, QUESTIONS_FILE)) as draft:
        draft.write_text(json.dumps(records, indent=1, ensure_ascii=False), "utf-8")
    return read_examples(Path(out, QUESTIONS_FILE))

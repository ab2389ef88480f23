"""Questions for sampled facts."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from langchain_core.language_models import LanguageModelLike

from langchain_pokemqa.longtail.records import Fact, Question, write_rows
from langchain_pokemqa.models.recorded import RecordedModel, in_batches
from langchain_pokemqa.training.questions import Drafts, Triple, write_questions


@dataclass
class GenerationReport:
    """The questions, and for each reason the number of facts that were left without one."""

    questions: list[Question] = field(default_factory=list)
    rejected: dict[str, int] = field(default_factory=dict)


def generate(
    facts: Sequence[Fact], llm: LanguageModelLike | None, out: str | Path, *, batch_size: int = 4
) -> GenerationReport:
    """Write a checked question for each fact to the file `out`.

    Replies are kept in `replies.jsonl` beside it, so a second run asks only what the first did not.
    """
    out = Path(out)
    model = RecordedModel(llm, out.with_name("replies.jsonl"))

    def draft(fact: Fact) -> Drafts:
        names = (fact.subject_label, fact.property_label, fact.object_label)
        return write_questions(model, Triple(*names, fact.object_names, fact.object_kind))

    questions: list[Question] = []
    rejected: Counter[str] = Counter()
    results = in_batches(draft, facts, batch_size, "Writing questions")
    try:
        for fact, drafts in zip(facts, results, strict=True):
            if drafts.questions:
                asked = {"question": drafts.questions[0], "answers": fact.object_names}
                questions.append(Question.model_validate(fact.model_dump() | asked))
            else:
                rejected[drafts.rejected[-1][1]] += 1
    except BaseException:
        # What is finished can be used, unless it would replace the longer file of an earlier run.
        if len(questions) > (out.read_bytes().count(b"\n") if out.exists() else 0):
            write_rows(out, questions)
        raise
    write_rows(out, questions)
    return GenerationReport(questions, dict(rejected.most_common()))

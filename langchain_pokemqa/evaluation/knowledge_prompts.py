"""The paper's published knowledge prompts, served in place of an entity linker."""

from pathlib import Path
from typing import Literal, Self

from langchain_core.tools import BaseTool
from pydantic import BaseModel, Field

from langchain_pokemqa.evaluation.cases import read_records
from langchain_pokemqa.text import one_line


class _Record(BaseModel):
    mapping: dict[str, str]


class KnowledgePrompts(BaseTool):
    """Looks up by the question's text, so it also serves a subset with other case ids."""

    name: str = "knowledge_prompts"
    description: str = "Says what kind of thing a benchmark question's key entity is."
    response_format: Literal["content", "content_and_artifact"] = "content_and_artifact"
    lines: dict[str, str] = Field(repr=False)

    @classmethod
    def read(cls, path: Path) -> Self:
        records = read_records(path, _Record, "knowledge prompts")
        return cls(lines={one_line(q): line for r in records for q, line in r.mapping.items()})

    def _run(self, question: str) -> tuple[str, dict[str, str]]:
        if (line := self.lines.get(one_line(question))) is None:
            return "The file has no entity for this question.", {}
        return f"Entity of Question: {line}", {"mention": line.rpartition(", a")[0]}

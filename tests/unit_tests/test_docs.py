"""Each page's Python blocks run top to bottom, in one namespace and an empty folder."""

import ast
import asyncio
import re
import sys
import textwrap
from pathlib import Path
from types import ModuleType

import pytest

from langchain_pokemqa.models import load_model
from tests.support.chains import obliging
from tests.support.openai_server import OpenAIServer

ROOT = Path(__file__).parents[2]
BLOCK = re.compile(r"^([ \t]*)```python[ \t]*\n(.*?)^\1```", re.MULTILINE | re.DOTALL)
PAGES = [
    page
    for page in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
    if BLOCK.search(page.read_text("utf-8"))
]
SMALL_MODEL = "huggingface:HuggingFaceTB/SmolLM2-135M-Instruct"


def run_page(page, namespace):
    text = page.read_text("utf-8")
    for block in BLOCK.finditer(text):
        # Padded, so that a traceback names the line of the page.
        source = "\n" * text.count("\n", 0, block.start(2)) + textwrap.dedent(block[2])
        code = compile(source, page, "exec", ast.PyCF_ALLOW_TOP_LEVEL_AWAIT)
        if awaited := eval(code, namespace):
            asyncio.run(awaited)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_a_pages_code_runs(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setitem(sys.modules, "page", module := ModuleType("page"))
    # The default model is the slow tier's; its small sibling stands in.
    monkeypatch.setattr(
        "langchain_pokemqa.models.calling.load_model", lambda: load_model(SMALL_MODEL)
    )
    with OpenAIServer(obliging) as server:
        for name, value in server.environment.items():
            monkeypatch.setenv(name, value)
        run_page(page, vars(module))


def test_blocks_share_a_namespace_and_fail_at_their_own_line(tmp_path):
    page = tmp_path / "page.md"
    page.write_text(
        "```python\nimport asyncio\nzero = await asyncio.sleep(0, 0)\n```\n"
        "```python notest\nskipped\n```\n"
        "- In a list:\n  ```python\n  1 / zero\n  ```\n"
    )
    with pytest.raises(ZeroDivisionError) as caught:
        run_page(page, {})
    assert caught.traceback[-1].lineno + 1 == 10

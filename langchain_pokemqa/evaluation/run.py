"""Running methods over a benchmark file."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from importlib.resources import files
from pathlib import Path
from time import perf_counter
from typing import Any, Literal

from langchain_pokemqa.disk import digest
from langchain_pokemqa.edits import EditStore
from langchain_pokemqa.errors import InputError
from langchain_pokemqa.evaluation.baselines import BASELINES
from langchain_pokemqa.evaluation.cases import Case, batches, read_cases
from langchain_pokemqa.evaluation.knowledge_prompts import KnowledgePrompts
from langchain_pokemqa.evaluation.log import RunLog
from langchain_pokemqa.evaluation.methods import METHODS, WITHOUT_HOPS, Answerer, Equipment
from langchain_pokemqa.evaluation.outcomes import Attempt, Outcome, Scores, summarise, verdicts
from langchain_pokemqa.evaluation.reply_cache import ReplyCache
from langchain_pokemqa.models import DEFAULT_MODEL, load_model
from langchain_pokemqa.progress import progress
from langchain_pokemqa.scope.paper import PaperMatcher


@dataclass(frozen=True)
class Settings:
    """Everything that a case's outcome depends on. Which cases are asked is no part of it."""

    file: Path
    edited: int | None = None
    """How many cases' edits are loaded together; None is all."""
    seed: int = 0
    phrasings: Literal["first", "any"] = "any"
    model: str = DEFAULT_MODEL
    base_url: str | None = None
    model_knowledge: bool = True
    knowledge_prompts: Path | None = None
    detector: Path | None = None
    disambiguate: bool = True

    def recorded(self) -> dict[str, Any]:
        """With files named by their contents, so that retrained weights count as a change."""
        weights = Path(str(files("langchain_pokemqa"))) / "weights"
        named = vars(self) | {"edited": self.edited or "all", "weights": weights}
        if self.base_url:
            named["base_url"] = self.base_url.rpartition("@")[2]  # Without any password.
        return {k: _digest(v) if isinstance(v, Path) else v for k, v in named.items()}


class Evaluation:
    """A benchmark file under fixed settings. With `out`, finished cases are kept and reused."""

    def __init__(
        self, settings: Settings, *, out: Path | None = None, reply_cache: Path | None = None
    ) -> None:
        if not settings.disambiguate and not settings.detector:
            raise InputError("--no-disambiguator applies to the paper's detector; add --detector.")
        self.settings = settings
        self.cases = read_cases(settings.file)
        self._out = out
        self._cache = reply_cache and ReplyCache(reply_cache, settings.model)
        self._batches = batches(self.cases, settings.edited, settings.seed)
        self._batch_of = {c.case_id: n for n, batch in enumerate(self._batches) for c in batch}
        self._loaded: tuple[int, EditStore] | None = None

    def run(self, methods: Sequence[str], cases: Sequence[Case]) -> dict[str, Scores]:
        for method in methods:
            if method not in METHODS:
                raise InputError(
                    f"There is no method {method!r}; choose from {', '.join(METHODS)}."
                )
            if method in BASELINES and not self.settings.model_knowledge:
                raise InputError(f"{method} cannot do without the model's knowledge.")
        log = self._out and RunLog(self._out, self.settings.recorded())
        scores = {}
        for method in dict.fromkeys(methods):
            done = log.read(method) if log else {}
            if pending := [case for case in cases if case.case_id not in done]:
                for outcome in progress(self._outcomes(method, pending), method, len(pending)):
                    done[outcome.case_id] = outcome
                    if log:
                        log.append(method, outcome)
            scores[method] = summarise([done[case.case_id] for case in cases])
        return scores

    def _outcomes(self, method: str, cases: Sequence[Case]) -> Iterator[Outcome]:
        equipment, settings = self._equipment(method), self.settings
        current = None
        for case in sorted(cases, key=lambda case: self._batch_of[case.case_id]):
            if (batch := self._batch_of[case.case_id]) != current:
                current, answer = batch, equipment.answerer(method, self._store(batch))
            attempts = []
            for question in case.questions[: 1 if settings.phrasings == "first" else None]:
                attempts.append(self._attempt(method, answer, case, question))
                if attempts[-1].settles_case:
                    break
            yield Outcome.of(case, attempts)

    def _attempt(self, method: str, answer: Answerer, case: Case, question: str) -> Attempt:
        hits, start = self._cache_hits, perf_counter()
        result = answer(question)
        cost = {"seconds": perf_counter() - start, "cached_replies": self._cache_hits - hits}
        marks = verdicts(case, result, makes_hops=method not in WITHOUT_HOPS)
        return Attempt.model_validate({**result, **cost, **marks})

    def _store(self, batch: int) -> EditStore:
        if self._loaded is None or self._loaded[0] != batch:
            if self._loaded:
                self._loaded[1].close()
            self._loaded = batch, EditStore()
            self._loaded[1].add(edit for case in self._batches[batch] for edit in case.edits)
        return self._loaded[1]

    @property
    def _cache_hits(self) -> int:
        return self._cache.hits if self._cache else 0

    def _equipment(self, method: str) -> Equipment:
        settings = self.settings
        equipment = Equipment(None, settings.model_knowledge, self._knowledge)
        if settings.detector:
            equipment.matcher = PaperMatcher.load(settings.detector, settings.disambiguate)
        if method != "local" or settings.model_knowledge:
            llm = load_model(settings.model, settings.base_url, disable_streaming=True)
            equipment.llm = llm.model_copy(update={"cache": self._cache})
        equipment.warm_up(method)
        return equipment

    @cached_property
    def _knowledge(self) -> KnowledgePrompts | None:
        if (path := self.settings.knowledge_prompts) is None:
            return None
        prompts = KnowledgePrompts.read(path)
        if not any(question in prompts.lines for case in self.cases for question in case.questions):
            raise InputError(f"{path} has no prompt for any question of {self.settings.file}.")
        return prompts


def _digest(path: Path) -> str:
    return digest([path] if path.is_file() else filter(Path.is_file, path.rglob("*")))[:16]

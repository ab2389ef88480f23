"""Each method as a function from a question to a result, with its small models already loaded."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

from langchain_core.language_models import BaseLanguageModel
from langchain_core.tools import BaseTool

from langchain_pokemqa.chain import PokeMQA
from langchain_pokemqa.decomposition import DECOMPOSERS
from langchain_pokemqa.edits import EditStore
from langchain_pokemqa.encoders import SentenceEncoder
from langchain_pokemqa.encoders.judge import Task, load_judge
from langchain_pokemqa.encoders.planner import load_planner
from langchain_pokemqa.evaluation.baselines import BASELINES
from langchain_pokemqa.inquiry import Inquiry, Unanswered
from langchain_pokemqa.models import Model
from langchain_pokemqa.schemas import PokeMQAOutput
from langchain_pokemqa.scope import Matcher, ScopeDetector
from langchain_pokemqa.steps import Traced

METHODS = (*DECOMPOSERS, *BASELINES)
WITHOUT_HOPS = ("no-edits", "rag")
Answerer = Callable[[str], PokeMQAOutput]

_WARM_UP = "Who leads the team that maintains Line 4?"


@dataclass
class Equipment:
    """What a method is given besides the edits. The baselines use only the model."""

    llm: BaseLanguageModel[Any] | None
    model_knowledge: bool = True
    knowledge: BaseTool | None = None
    matcher: Matcher | None = None

    def warm_up(self, method: str) -> None:
        """Load the small models, and forget their results so that no method gains from another."""
        if method in DECOMPOSERS:
            planner, judge = load_planner(), load_judge()
            planner.plan(_WARM_UP)
            judge(Task.ANSWERS, [(_WARM_UP, _WARM_UP)])
            planner.plans.clear()
            judge.scores.clear()

    def answerer(self, method: str, store: EditStore) -> Answerer:
        if method in BASELINES:
            if method != "no-edits":
                store.view().nearest(_WARM_UP, SentenceEncoder(), 1)
            return partial(_baseline, method, Model(self.llm), ScopeDetector(store=store))
        detector = ScopeDetector(store=store)
        detector.matcher = self.matcher or detector.matcher
        detector.invoke(_WARM_UP)
        return PokeMQA(
            llm=self.llm,
            detector=detector,
            decomposer=DECOMPOSERS[method],
            knowledge=self.knowledge,
            model_knowledge=self.model_knowledge,
        ).invoke


def _baseline(method: str, model: Model, detector: ScopeDetector, question: str) -> PokeMQAOutput:
    inquiry = Inquiry(question, model, detector, detector.store.view())
    result = PokeMQAOutput(
        question=question,
        answer=None,
        status="answered",
        reason=None,
        hops=[],
        warnings=inquiry.warnings,
        usage=inquiry.usage,
    )
    try:
        steps = BASELINES[method](inquiry, result["hops"])
        result["answer"] = Traced(method, steps).invoke(question)
    except Unanswered as stop:
        result["status"], result["reason"] = stop.status, str(stop)
    return result

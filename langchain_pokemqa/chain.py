"""PokeMQA: decompose, detect, answer."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any, Literal

from langchain_core.retrievers import BaseRetriever
from langchain_core.runnables import AddableDict, ConfigurableFieldSpec, Runnable, RunnableConfig
from langchain_core.tools import BaseTool
from pydantic import BaseModel, ConfigDict, Field, InstanceOf, PrivateAttr

from langchain_pokemqa.answering import context, sources
from langchain_pokemqa.answering.privacy import is_private
from langchain_pokemqa.decomposition import DECOMPOSERS, Decomposer, Done, SubQuestion
from langchain_pokemqa.edits import EditStore
from langchain_pokemqa.encoders.planner import load_planner
from langchain_pokemqa.errors import InputError, PokeMQAError
from langchain_pokemqa.inquiry import Ending, Inquiry, Unanswered
from langchain_pokemqa.models import Model
from langchain_pokemqa.schemas import Hop, PokeMQAInput, PokeMQAOutput, ToolInput, parse_input
from langchain_pokemqa.scope import ScopeDetector
from langchain_pokemqa.scope.detector import configured_namespace
from langchain_pokemqa.steps import Call, Emit, Steps, StepsRunnable, Traced
from langchain_pokemqa.text import MAX_QUESTION_LENGTH, checked_question, name_key

MAX_HOPS_IN_ALL_BRANCHES = 500
_PLANNED_AHEAD = 512
_TOOL_DESCRIPTION = (
    "Answers a factual question from the user's own, current facts, which overrule what you "
    "remember. It follows chains such as 'who manages the team that owns X', so pass the whole "
    "question. If the status is not 'answered', the fact is unknown: say so and do not guess."
)
Question = str | dict[str, Any] | PokeMQAInput


class PokeMQA(StepsRunnable[Question, PokeMQAOutput]):
    """Answers a question one hop at a time; an edit that answers a hop overrules the model.

    `stream` yields `{"hops": [hop]}` for each hop and then the rest of the result, so that the
    chunks add up to what `invoke` returns.
    """

    model_config = ConfigDict(extra="forbid", arbitrary_types_allowed=True)

    llm: InstanceOf[Runnable[Any, Any]] | None = None
    """Any chat or completion model. The default is a local one, loaded when a hop needs it."""
    store: EditStore | None = None
    detector: BaseRetriever | None = None
    decomposer: Literal["auto", "local", "llm", "paper"] | Callable[[Inquiry], Decomposer] = "auto"
    knowledge: BaseTool | None = None
    retriever: InstanceOf[Runnable[Any, Any]] | None = None
    """Supplies passages for the hops that no edit covers."""
    max_hops: int = Field(default=8, ge=1, le=50)
    model_knowledge: bool | Literal["always"] = True
    """False allows only edits and passages; "always" asks even about what seems private."""

    _model: Model = PrivateAttr()

    # The loop

    def _follow(
        self, inquiry: Inquiry, decomposer: Decomposer, hops: list[Hop]
    ) -> Steps[list[Ending]]:
        """Decompose, detect, answer, and go on from each answer: a relation may have several."""
        so_far = {"question": inquiry.question, "hops": hops}
        step = yield Call(Traced("decompose", decomposer.next(hops)), so_far)
        if isinstance(step, Done):
            return [Ending(hops, step.compose)]
        self._check_progress(inquiry, hops, step)
        try:
            found = (
                inquiry.answered.get(step.text)
                or (yield from self._detect(inquiry, step))
                or [(yield from self._answer_without_edit(inquiry, step))]
            )
        except Unanswered as stop:
            if stop.status == "unknown" and (yield from decomposer.replan(hops, step)):
                return (yield from self._follow(inquiry, decomposer, hops))
            raise
        is_new = step.text not in inquiry.answered
        inquiry.answered[step.text] = found
        endings, dead_ends = [], []
        for hop in found:
            inquiry.hop_count += 1
            if is_new:
                yield Emit(AddableDict(hops=[hop]))
            try:
                endings += yield from self._follow(inquiry, decomposer, [*hops, hop])
            except Unanswered as stop:
                if stop.status == "too_many_hops":
                    raise
                dead_ends.append(stop)
        if not endings:
            raise dead_ends[0]
        inquiry.warnings += [f"The answer is incomplete. {stop}" for stop in dead_ends]
        return endings

    def _detect(self, inquiry: Inquiry, step: SubQuestion) -> Steps[list[Hop]]:
        options: dict[str, Any] = {}
        if isinstance(inquiry.detector, ScopeDetector):
            options = {"subject": step.subject, "threshold": step.threshold, "as_of": inquiry.as_of}
            options["exclude"] = step.exclude
        edits = yield Call(inquiry.detector, step.text, options)
        hops = [sources.from_edit(step.text, edit) for edit in edits[: None if options else 1]]
        if hops and "overlaps" in hops[0]:
            inquiry.warnings.append(f"Several edits answer, and the newest was used: {step.text}")
        return hops

    def _answer_without_edit(self, inquiry: Inquiry, step: SubQuestion) -> Steps[Hop]:
        if self.retriever and (
            hop := (yield from sources.from_passages(inquiry, step, self.retriever))
        ):
            return hop
        if not self.model_knowledge:
            raise Unanswered("unknown", f"No edit or passage answers: {step.text}")
        if self.model_knowledge != "always" and is_private(inquiry.view, step):
            raise Unanswered("unknown", f"No edit answers, and no model could know: {step.text}")
        return (yield from sources.from_model(inquiry, step))

    def _check_progress(self, inquiry: Inquiry, hops: list[Hop], step: SubQuestion) -> None:
        if any(name_key(hop["question"]) == name_key(step.text) for hop in hops):
            raise Unanswered("cycle", f"The chain came back to: {step.text}")
        if len(hops) >= self.max_hops:
            raise Unanswered("too_many_hops", f"The chain is longer than max_hops={self.max_hops}.")
        if inquiry.hop_count >= MAX_HOPS_IN_ALL_BRANCHES:
            raise Unanswered(
                "too_many_hops", f"The chain forks into over {MAX_HOPS_IN_ALL_BRANCHES} hops."
            )
        if len(step.text) > MAX_QUESTION_LENGTH:
            raise Unanswered("unknown", "An answer on the way is too long to ask about.")

    def _steps(self, input: Question, config: RunnableConfig) -> Steps[None]:
        request = parse_input(input)
        inquiry = self._inquiry(request, configured_namespace(config))
        if request.chat_history:
            inquiry.question = yield from context.standalone_question(inquiry, request.chat_history)
        if self.knowledge:
            yield from context.add_knowledge(inquiry, self.knowledge)
        make = DECOMPOSERS[self.decomposer] if isinstance(self.decomposer, str) else self.decomposer
        result = AddableDict(question=request.question, answer=None, status="answered", reason=None)
        try:
            endings = yield from self._follow(inquiry, make(inquiry), [])
            result["answer"] = yield from context.final_answer(inquiry, endings)
        except Unanswered as stop:
            result.update(status=stop.status, reason=str(stop))
        warnings = list(dict.fromkeys(inquiry.warnings))
        yield Emit(AddableDict(result, hops=[], warnings=warnings, usage=inquiry.usage))

    # Set-up

    def model_post_init(self, _: Any, /) -> None:
        if self.detector is None and self.store is None:
            raise ValueError("PokeMQA needs store=EditStore(...), or a detector.")
        if isinstance(self.detector, ScopeDetector):
            if self.detector.k is not None:
                raise ValueError("A detector with k returns edits that do not answer; leave k out.")
            if self.store is not None and self.store is not self.detector.store:
                raise ValueError("The detector reads another store than store=; pass only one.")
        self._model = Model(self.llm)

    def _prepare(self, inputs: list[Question]) -> None:
        if self.decomposer in ("auto", "local"):
            with suppress(PokeMQAError):  # Each input's own run reports what is wrong.
                questions = (parse_input(each).question for each in inputs[:_PLANNED_AHEAD])
                load_planner().plans(list(map(checked_question, questions)))

    def scope_detector(self) -> BaseRetriever:
        """The given detector, or the default one over the store."""
        return self.detector or ScopeDetector.model_validate({"store": self.store})

    def _inquiry(self, request: PokeMQAInput, namespace: str | None) -> Inquiry:
        question = checked_question(request.question)
        # Read from the fields each time: they may have been assigned to, or changed in a copy.
        if self._model.given is not self.llm:
            self._model = Model(self.llm)
        detector = self.scope_detector()
        if isinstance(detector, ScopeDetector):
            view = detector.view(namespace, request.as_of)
        elif namespace is not None or request.as_of is not None:
            raise InputError("namespace and as_of need a ScopeDetector as the detector.")
        else:
            view = (EditStore() if self.store is None else self.store).view()
        return Inquiry(question, self._model, detector, view, request.as_of)

    @property
    def InputType(self) -> Any:
        return PokeMQAInput

    @property
    def OutputType(self) -> Any:
        return PokeMQAOutput

    @property
    def config_specs(self) -> list[ConfigurableFieldSpec]:
        return [
            ConfigurableFieldSpec("namespace", str | None, description="The store's namespace.")
        ]

    def as_tool(
        self,
        args_schema: type[BaseModel] | None = None,
        *,
        name: str | None = None,
        description: str | None = None,
        arg_types: dict[str, type] | None = None,
    ) -> BaseTool:
        """A tool that takes a question and returns the answer with its hops."""
        tool = super().as_tool(
            args_schema or (None if arg_types else ToolInput),
            name=name or "look_up_current_facts",
            description=description or _TOOL_DESCRIPTION,
            arg_types=arg_types,
        )
        tool.handle_validation_error = str
        return tool

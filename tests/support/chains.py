"""Edits, questions and plans that the tests of the chain share."""

from langchain_pokemqa import Edit, EditStore
from langchain_pokemqa.decomposition import Decomposer, Done, SubQuestion
from tests.support.openai_server import ToolCall

QUESTION = "Who is the head coach of the club that Lionel Messi plays for?"
STEPS = ["Which club does Lionel Messi play for?", "Who is the head coach of #1?"]
PLAN = "".join(f"\n{number}. {step}" for number, step in enumerate(STEPS, 1))
CLUB = Edit(subject="Lionel Messi", relation="plays for", object="Boca Juniors")
COACH = Edit(subject="Boca Juniors", relation="head coach", object="Ana Ruiz")


def fact(subject, relation, value, **fields):
    return Edit(subject=subject, relation=relation, object=value, **fields)


def store_of(*edits):
    store = EditStore()
    store.add(edits)
    return store


def planned(*steps, compose=False):
    """A decomposer that asks these in turn, with {} for the last answer."""

    class Planned(Decomposer):
        def next(self, hops):
            yield from ()
            if len(hops) == len(steps):
                return Done(compose)
            step = steps[len(hops)]
            subject = hops[-1]["answer"] if "{}" in step else None
            return SubQuestion(step.replace("{}", subject or ""), subject)

    return Planned


def path(result):
    return [(hop["answer"], hop["source"]) for hop in result["hops"]]


def flattened(run):
    """A traced run and all beneath it."""
    return [run, *(each for child in run.child_runs for each in flattened(child))]


def obliging(request):
    """A script for a model that does each of the chain's tasks, and as an agent uses its tool."""
    asked, question = request.asked, request.asked.rpartition("Question: ")[2].partition("\n")[0]
    if request.prompt.startswith("Write the path"):
        return f"1. {question}"
    if request.prompt.startswith("Rewrite"):
        return "Who is the manager of Payments?"
    if request.prompt.startswith("Answer"):
        known = {"capital of Italy": "Rome", 'Passage: "The manager of Payments': "Ana Ruiz"}
        return next((answer for words, answer in known.items() if words in asked), "unknown")
    messages = request.body.get("messages", [{}])
    if (tools := request.body.get("tools")) and messages[-1]["role"] == "user":
        return ToolCall(tools[0]["function"]["name"], {"question": asked})
    return f"I was told: {request.prompt}"

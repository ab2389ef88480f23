"""The chain on models that really generate."""

import logging
import os

import pytest

from langchain_pokemqa import PokeMQA
from langchain_pokemqa.models import Model, Prompt, load_model
from tests.support.chains import CLUB, COACH, QUESTION, fact, path, planned, store_of

SMALL_MODEL = "huggingface:HuggingFaceTB/SmolLM2-135M-Instruct"
MOVED = fact("Eiffel Tower", "country", "Italy")
CAPITAL = "What is the capital of the country where the Eiffel Tower is?"
ROME = [("Italy", "edit"), ("Rome", "model")]


@pytest.fixture(params=["ChatHuggingFace", "HuggingFacePipeline"])
def small(request):
    chat = load_model(SMALL_MODEL)
    llm = chat if request.param == "ChatHuggingFace" else chat.llm
    assert type(llm).__name__ == request.param
    return llm


@pytest.fixture
def quiet(caplog, capfd, recwarn):
    logger = logging.getLogger("transformers")
    logger.addHandler(caplog.handler)
    yield
    logger.removeHandler(caplog.handler)
    assert [record.getMessage() for record in caplog.get_records("call")] == []
    assert [str(w.message) for w in recwarn if w.category is not DeprecationWarning] == []
    assert capfd.readouterr() == ("", "")


async def test_a_small_local_model_answers_a_hop_sync_and_async(small, quiet):
    plan = planned("In which country is the Eiffel Tower?", "What is the capital of {}?")
    chain = PokeMQA(llm=small, store=store_of(MOVED), decomposer=plan)
    result = chain.invoke(CAPITAL)
    assert [source for _, source in path(result)] == ["edit", "model"]
    assert result["answer"] in ("Rome", "Italy")  # So small a model may repeat the name.
    assert 0 < result["usage"]["output_tokens"] <= 32 < result["usage"]["input_tokens"]
    events = [event async for event in chain.astream_events(CAPITAL)]
    assert events[-1]["data"]["output"] == result
    assert type(small).__name__ in {event["name"] for event in events}


def test_a_local_model_stops_at_a_stop(small, quiet):
    shots = [("Count from 11.", "11, 12, 13, 14, 15, 16, 17, 18")]
    prompt = Prompt("Count on.", "Count from 1.", shots, stop=[","], max_tokens=30)
    reply = Model(small.with_retry()).complete(prompt)
    assert reply.text
    assert "," not in reply.text
    assert reply.output_tokens < 20


@pytest.mark.slow
async def test_the_default_model():
    chain = PokeMQA(store=store_of(MOVED, CLUB, COACH))
    assert path(chain.invoke(CAPITAL)) == ROME
    chain = PokeMQA(store=chain.store, decomposer="llm")
    assert (await chain.ainvoke(QUESTION))["answer"] == "Ana Ruiz"


@pytest.mark.slow
@pytest.mark.parametrize("provider", ["openai", "openai-completion"])
async def test_a_served_model(provider):
    if not (url := os.environ.get("POKEMQA_TEST_BASE_URL")):
        pytest.skip("Set POKEMQA_TEST_BASE_URL to an OpenAI-compatible server.")
    llm = load_model(f"{provider}:{os.environ.get('POKEMQA_TEST_MODEL', 'reference')}", url)
    store = store_of(MOVED)
    assert path(PokeMQA(llm=llm, store=store).invoke(CAPITAL)) == ROME
    result = await PokeMQA(llm=llm, store=store, decomposer="llm").ainvoke(CAPITAL)
    assert path(result) == ROME
    assert result["usage"]["output_tokens"] > 0

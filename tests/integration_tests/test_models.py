"""Calling models over real HTTP, with the faults of real providers."""

import asyncio

import pytest
from langchain_core.caches import InMemoryCache
from langchain_core.globals import set_llm_cache
from langchain_core.language_models import (
    FakeListChatModel,
    FakeListLLM,
    FakeMessagesListChatModel,
    FakeStreamingListLLM,
    GenericFakeChatModel,
)
from langchain_core.messages import AIMessage
from langchain_core.output_parsers import StrOutputParser
from langchain_core.runnables import RunnableLambda
from openai import InternalServerError

from langchain_pokemqa import ProviderError
from langchain_pokemqa.answering.sources import recall_prompt
from langchain_pokemqa.models import Model, load_model
from tests.support.openai_server import API_KEY, Fault, OpenAIServer

PROMPT = recall_prompt("Who coaches Boca Juniors?")
QUICK_RETRY = {"wait_exponential_jitter": False}


@pytest.fixture
def server():
    with OpenAIServer("Ana Ruiz") as server:
        yield server


@pytest.fixture(params=["chat_model", "completion_model"])
def make(request, server):
    return getattr(server, request.param)


@pytest.fixture
def loop():
    with asyncio.Runner() as runner:
        yield runner


@pytest.fixture(params=["sync", "async"])
def ask(request, loop):
    """Takes an LLM, or a Model where what it learns matters."""

    def ask(llm):
        model = llm if isinstance(llm, Model) else Model(llm)
        if request.param == "sync":
            return model.complete(PROMPT)
        return loop.run(model.acomplete(PROMPT))

    return ask


def test_a_request_is_greedy_capped_and_stopped(server, make, ask):
    llm = make()
    before = llm.temperature, llm.max_tokens
    assert ask(llm).text == "Ana Ruiz"
    [request] = server.requests
    assert (request.body["temperature"], request.body["max_tokens"]) == (0, 32)
    assert request.body["stop"] == list(PROMPT.stop)
    assert (llm.temperature, llm.max_tokens) == before


def test_a_models_own_headers_are_sent(server, make, ask):
    ask(make(default_headers={"X-Key": "mine"}))
    assert "mine" in server.requests[0].headers.values()


def test_a_chosen_temperature_and_bound_options_are_kept(server, make, ask):
    ask(make(temperature=0.3).bind(user="tenant-a"))
    assert server.requests[0].body.items() >= {"temperature": 0.3, "user": "tenant-a"}.items()
    assert server.requests[0].body["max_tokens"] == 32


@pytest.mark.parametrize("options", [{}, {"disable_streaming": True}])
def test_token_counts_are_the_providers(server, ask, options):
    reply = ask(server.chat_model(**options))
    assert (reply.input_tokens, reply.output_tokens) == (len(server.requests[0].prompt.split()), 2)


def test_a_completion_model_that_is_not_streamed_counts_exactly(server, ask):
    reply = ask(load_model("openai-completion:m", server.url, disable_streaming=True))
    assert (reply.input_tokens, reply.output_tokens) == (len(server.requests[0].prompt.split()), 2)


def test_a_key_given_with_a_base_url_is_sent(server, monkeypatch):
    monkeypatch.delenv("OPENAI_API_KEY", raising=False)
    Model(load_model("openai:m", server.url, api_key=API_KEY)).complete(PROMPT)
    assert f"Bearer {API_KEY}" in server.requests[0].headers.values()


def test_a_server_named_in_the_environment_gets_the_cap_that_it_knows(server, monkeypatch):
    for name, value in server.environment.items():
        monkeypatch.setenv(name, value)
    Model(load_model("openai:m")).complete(PROMPT)
    assert server.requests[0].body["max_tokens"] == 32


@pytest.mark.parametrize(
    "rejects",
    [["stop"], ["temperature"], ["stop", "temperature"], ["max_completion_tokens"]],
    ids="+".join,
)
def test_a_refused_parameter_is_left_out_from_then_on(server, make, ask, rejects):
    server.rejects = rejects
    model = Model(make(temperature=0).bind(temperature=0))
    first, second = ask(model), ask(model)
    assert first.text == second.text == "Ana Ruiz"
    assert (first.calls, second.calls) == (len(server.requests) - 1, 1)
    assert server.requests[-1].body["max_tokens"] == 32


@pytest.mark.parametrize("refused", ["max_tokens", "stream_options"])
def test_what_we_add_for_compatible_servers_may_be_refused(server, ask, refused):
    server.rejects = [refused]
    assert ask(server.chat_model()).text == "Ana Ruiz"
    assert server.requests[-1].body["max_completion_tokens"] == 32


def test_a_model_that_may_not_stream(server, make, ask):
    server.faults.append(Fault(400, {"error": {"message": "You may not stream this model."}}))
    assert ask(make()).text == "Ana Ruiz"
    assert not server.requests[-1].body.get("stream")


def test_a_refusal_that_merely_mentions_a_parameter_teaches_nothing(server, ask):
    model = Model(server.chat_model())
    server.outage = Fault(400, {"error": {"message": "Blocked: 'stop the temperature'"}})
    with pytest.raises(ProviderError, match="Blocked"):
        ask(model)
    server.outage = None
    ask(model)
    assert server.requests[-1].body.keys() >= {"stop", "temperature"}


def test_a_stop_that_is_ignored_is_applied_here(server, make, ask):
    server.ignores, server.script = ["stop"], "Ana Ruiz\nQuestion: Who is she?\nAnswer: Bo"
    assert ask(make()).text == "Ana Ruiz"


def test_an_echo_is_not_read(server, make, ask):
    server.echoes = True
    assert ask(make()).text == "Ana Ruiz"


@pytest.mark.parametrize("wrap", [lambda llm: llm, lambda llm: llm.with_retry().bind(user="a")])
def test_we_hang_up_on_a_model_that_rambles(server, make, ask, loop, wrap, caplog):
    server.ignores, server.token_delay = ["max_tokens", "max_completion_tokens"], 0.001
    server.script = "Ana Ruiz\n" + "and so on " * 1_000
    assert ask(wrap(make())).text.startswith("Ana Ruiz\n")
    [request] = server.requests
    assert loop.run(asyncio.to_thread(request.finished.wait, 10))
    assert request.tokens_sent < 2_000
    assert not caplog.records


@pytest.mark.parametrize(
    "thought",
    [
        "<think>" + "Hm. " * 200 + "</think>",
        "<think>The last one was\nQuestion: Who painted it?</think>",
        "Okay, the user asks. " + "Hm. " * 200 + "</think>",
    ],
    ids=["long", "quotes a stop", "opened by the template"],
)
def test_a_model_that_thinks_aloud_is_given_room(server, make, ask, thought):
    server.script = thought + "\n\nAna Ruiz"
    model = Model(make())
    first, second = ask(model), ask(model)
    assert first.text == second.text == "Ana Ruiz"
    assert (first.calls, second.calls) == (2, 1)


@pytest.mark.parametrize("thoughts", [500, 31])
def test_hidden_thoughts_do_not_swallow_or_clip_the_answer(server, ask, thoughts):
    server.hidden_thoughts = thoughts
    assert ask(server.chat_model()).text == "Ana Ruiz"


def test_content_blocks(ask):
    blocks = [{"type": "reasoning", "reasoning": "Bo?"}, {"type": "text", "text": "Ana Ruiz"}]
    assert ask(FakeMessagesListChatModel(responses=[AIMessage(blocks)])).text == "Ana Ruiz"


@pytest.mark.parametrize(
    "fault", [Fault(500), Fault(401), Fault(429), Fault(cut_short=True), Fault(body=b"<html>")]
)
def test_a_provider_failure_is_one_clear_error(server, make, ask, fault):
    server.outage = fault
    with pytest.raises(ProviderError, match="The model call failed") as caught:
        ask(make())
    assert "\n" not in str(caught.value)
    assert API_KEY not in str(caught.value)


def test_with_retry_retries(server, make, ask):
    server.faults.extend([Fault(503), Fault(cut_short=True)])
    assert ask(make().with_retry(**QUICK_RETRY)).text == "Ana Ruiz"
    assert len(server.requests) == 3


def test_with_retry_sees_the_providers_own_error_types(server, ask):
    llm = server.chat_model().with_retry(
        retry_if_exception_type=(InternalServerError,), **QUICK_RETRY
    )
    server.faults.extend([Fault(500), Fault(401)])
    with pytest.raises(ProviderError, match="Authentication"):
        ask(llm)
    assert len(server.requests) == 2


@pytest.mark.parametrize("fault", [Fault(500), Fault(cut_short=True)])
def test_a_fallback_gets_a_request_of_its_own_kind(server, make, ask, fault):
    with OpenAIServer("Bo Li Wu") as broken:
        broken.outage, server.rejects = fault, ["stop"]
        assert ask(broken.chat_model().with_fallbacks([make()])).text == "Ana Ruiz"
    request = server.requests[-1]
    assert request.asked.removesuffix("\nAnswer:") == PROMPT.request
    assert request.body["max_tokens"] == 32


def test_a_models_cache_works(server, make, ask):
    llm = make(cache=InMemoryCache())
    assert ask(llm).text == ask(llm.with_retry()).text == "Ana Ruiz"
    assert len(server.requests) == 1


def test_the_global_cache_works(server, make, ask):
    set_llm_cache(InMemoryCache())
    try:
        assert ask(make()).text == ask(make()).text == ask(make(cache=False)).text == "Ana Ruiz"
    finally:
        set_llm_cache(None)
    assert len(server.requests) == 2


@pytest.mark.parametrize(
    "fake",
    [
        lambda replies: FakeListChatModel(responses=replies),
        lambda replies: FakeListLLM(responses=replies),
        lambda replies: FakeStreamingListLLM(responses=replies),
        lambda replies: GenericFakeChatModel(messages=iter(replies)),
        lambda replies: FakeListChatModel(responses=replies) | StrOutputParser(),
        lambda replies: RunnableLambda(lambda messages: replies.pop(0)),
    ],
)
def test_langchains_fakes_give_their_replies_in_turn(ask, fake):
    model = Model(fake(["Ana Ruiz", "Bo"]))
    assert [ask(model).text, ask(model).text] == ["Ana Ruiz", "Bo"]


def test_an_unknown_provider_is_a_clear_error():
    with pytest.raises(ProviderError, match="Cannot load the model nobody:model"):
        load_model("nobody:model")

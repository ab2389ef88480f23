"""OpenAI's chat and completions APIs on loopback, streaming or not, faults included.

    with OpenAIServer({"Who coaches": "Ana Ruiz"}) as server:
        llm = server.chat_model()             # or `completion_model()`, or `server.environment`
        server.queue.append("Boca Juniors")   # the next reply, whatever is asked
        server.faults.append(Fault(503))      # the next request; `outage` fails every request
        server.requests[-1].asked

A script is one reply, a function of the `Request`, or a map from words that were asked to a reply;
what it does not cover gets "unknown". A reply is text or a `ToolCall`. A token is a word.
"""

import json
import re
import threading
from collections import deque
from contextlib import suppress
from dataclasses import dataclass, field
from typing import NamedTuple
from uuid import uuid4

from tests.support.loopback import Handler, LoopbackServer

API_KEY = "sk-loopback-secret"


@dataclass
class Fault:
    """With status 200 and no body, the right reply; `cut_short` drops the line halfway through."""

    status: int = 200
    body: object = None
    headers: dict = field(default_factory=dict)
    cut_short: bool = False


class ToolCall(NamedTuple):
    name: str
    arguments: dict


@dataclass
class Request:
    body: dict
    headers: dict
    tokens_sent: int = 0
    finished: threading.Event = field(default_factory=threading.Event)

    @property
    def texts(self):
        """Each message's text, or the one prompt."""
        if "prompt" in self.body:
            prompt = self.body["prompt"]
            return [prompt] if isinstance(prompt, str) else prompt
        contents = (message.get("content") or "" for message in self.body["messages"])
        return [
            content if isinstance(content, str) else "\n".join(b.get("text", "") for b in content)
            for content in contents
        ]

    @property
    def prompt(self):
        return "\n\n".join(self.texts)

    @property
    def asked(self):
        """The last message, or a prompt's last paragraph: the request without its examples."""
        last = self.texts[-1]
        return last.rpartition("\n\n")[2] if "prompt" in self.body else last


def _tokens(text):
    return re.findall(r"\s*\S+|\s+", text)


def _error(message, **details):
    return {"error": {"message": message, "type": "invalid_request_error", **details}}


class OpenAIServer(LoopbackServer):
    def __init__(
        self,
        script="unknown",
        *,
        delay=0,  # Seconds before a reply begins.
        token_delay=0,  # Seconds between the tokens of a stream.
        rejects=(),  # Parameters that get a 400.
        ignores=(),  # Parameters without effect: "stop", "max_tokens", "max_completion_tokens".
        echoes=False,  # The reply begins with the prompt.
        hidden_thoughts=0,  # Tokens that count against the cap and are never shown.
    ):
        super().__init__(_Handler, "/v1")
        self.script, self.delay, self.token_delay = script, delay, token_delay
        self.rejects, self.ignores = rejects, ignores
        self.echoes, self.hidden_thoughts = echoes, hidden_thoughts
        self.queue = deque()

    @property
    def environment(self):
        return {"OPENAI_BASE_URL": self.url, "OPENAI_API_KEY": API_KEY}

    def chat_model(self, **options):
        from langchain_openai import ChatOpenAI

        return ChatOpenAI(**self._connection() | options)

    def completion_model(self, **options):
        from langchain_openai import OpenAI

        return OpenAI(**self._connection() | options)

    def _connection(self):
        return {"model": "loopback", "base_url": self.url, "api_key": API_KEY, "max_retries": 0}

    def scripted(self, request):
        with self.lock:
            script = self.queue.popleft() if self.queue else self.script
        if isinstance(script, dict):
            return next((script[words] for words in script if words in request.asked), "unknown")
        return script(request) if callable(script) else script

    def generated(self, text, body):
        """The tokens that the stops and the cap let through, and why they end."""
        obeyed = {name: value for name, value in body.items() if name not in self.ignores}
        stops = obeyed.get("stop") or []
        for stop in [stops] if isinstance(stops, str) else stops:
            text = text.partition(stop)[0]
        tokens = _tokens(text)
        cap = obeyed.get("max_completion_tokens") or obeyed.get("max_tokens")
        if cap and self.hidden_thoughts + len(tokens) > cap:
            return tokens[: max(cap - self.hidden_thoughts, 0)], "length"
        return tokens, "stop"

    def refusal(self, path, body):
        if path not in ("/v1/chat/completions", "/v1/completions"):
            return Fault(404, _error(f"Unknown URL {path}"))
        for name in self.rejects:
            if name in body:
                message = f"Unsupported parameter: '{name}' is not supported with this model."
                return Fault(400, _error(message, param=name, code="unsupported_parameter"))
        return None


class _Handler(Handler):
    def do_POST(self):
        server = self.server
        body = json.loads(self.read_body())
        request = Request(body, dict(self.headers))
        fault = server.receive(request)
        server.hold(server.delay)
        fault = fault or server.refusal(self.path, body) or Fault()
        with suppress(ConnectionError):
            if fault.status == 200 and fault.body is None:
                self._reply(request, fault)
            else:
                self._send(fault, _error("Failed.") if fault.body is None else fault.body)
        request.finished.set()

    def _reply(self, request, fault):
        reply, is_chat = self.server.scripted(request), "messages" in request.body
        calls = {}
        if isinstance(reply, ToolCall):
            function = {"name": reply.name, "arguments": json.dumps(reply.arguments)}
            call = {"index": 0, "id": uuid4().hex, "type": "function", "function": function}
            tokens, ending, calls = [], "tool_calls", {"tool_calls": [call]}
        else:
            tokens, ending = self.server.generated(reply, request.body)
        usage = {"prompt_tokens": len(_tokens(request.prompt)), "completion_tokens": len(tokens)}
        usage["total_tokens"] = sum(usage.values())
        if self.server.echoes:
            tokens = _tokens(request.prompt + " ") + tokens
        head = {"id": uuid4().hex, "created": 0, "model": request.body["model"]}
        head["object"] = "chat.completion" if is_chat else "text_completion"

        def choice(key, text, ending=None, **extra):
            message = {"role": "assistant", "content": text, **extra}
            part = {key: message} if is_chat else {"text": text, "logprobs": None}
            return head | {"choices": [{"index": 0, "finish_reason": ending, **part}]}

        if not request.body.get("stream"):
            request.tokens_sent = len(tokens)
            self._send(
                fault, choice("message", "".join(tokens), ending, **calls) | {"usage": usage}
            )
            return
        events = [choice("delta", token) for token in tokens]
        events.append(choice("delta", "", ending, **calls))
        if (request.body.get("stream_options") or {}).get("include_usage"):
            events.append(head | {"choices": [], "usage": usage})
        self._stream(request, [*map(json.dumps, events), "[DONE]"], fault.cut_short)

    def _stream(self, request, events, cut_short):
        self.close_connection = True
        headers = {"Content-Type": "text/event-stream", "Transfer-Encoding": "chunked"}
        self.send_head(200, headers | {"Connection": "close"})
        for event in events[: len(events) // 2] if cut_short else events:
            data = f"data: {event}\n\n".encode()
            self.wfile.write(b"%x\r\n%s\r\n" % (len(data), data))
            request.tokens_sent += 1
            self.server.stopping.wait(self.server.token_delay)
        if not cut_short:
            self.wfile.write(b"0\r\n\r\n")

    def _send(self, fault, reply):
        body = reply if isinstance(reply, bytes) else json.dumps(reply).encode()
        headers = {"Content-Type": "application/json", "Content-Length": len(body)}
        self.send_head(fault.status, headers | fault.headers)
        if fault.cut_short:
            body, self.close_connection = body[: len(body) // 2], True
        self.wfile.write(body)

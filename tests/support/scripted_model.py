"""A scripted OpenAI-compatible model that keeps a ledger of what it received and served.

A Script is the list of replies for one agent run. Each request that offers tools takes
the next reply of the first unfinished script that matches it. Requests without tools
(titles, summaries) get a stock answer unless the script's next reply asks for one.
"""

from __future__ import annotations

import json
import re
import socket
import threading
import time
from collections.abc import Callable
from dataclasses import asdict, dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any

from .wire_formats import anthropic_reply, chat_messages, responses_reply

Json = dict[str, Any]

ERRORS = {
    400: ("invalid_request_error", "Unsupported value for the field 'style'."),
    401: ("authentication_error", "Incorrect API key provided."),
    429: ("rate_limit_error", "Rate limit reached, slow down."),
}
SERVER_ERROR = ("server_error", "The server had a problem.")
STOCK_ANSWER = "Notes so far: the work is under way."
HOLD_LIMIT_S = 120


@dataclass(frozen=True)
class Call:
    """One tool call."""

    name: str
    args: Json | str = field(default_factory=dict)  # a string is sent as is, even if not JSON


@dataclass
class Reply:
    """One HTTP answer. With neither text nor calls it is an empty reply."""

    text: str = ""  # with an error status: the error message
    calls: list[Call] = field(default_factory=list)
    status: int = 200
    finish_reason: str | None = None
    prompt_tokens: int | None = None  # default: grows with each reply of the script
    cached_tokens: int = 0
    usage: bool = True
    stall: float = 0  # seconds to wait before answering
    hang: bool = False  # never answer
    after: dict[str, int] = field(default_factory=dict)  # hold until {script: requests received}
    forever: bool = False  # answer every further request this way
    toolless: bool = False  # answers a request that offers no tools


def use(*calls: Call, **options: Any) -> Reply:
    """Return a reply that calls tools."""
    return Reply(calls=list(calls), **options)


@dataclass
class Script:
    """The replies for one run, chosen by a pattern in a user message and, if set, by model."""

    name: str
    replies: list[Reply]
    match: str = ""  # regular expression; default: the marker [[name]]
    model: str | None = None
    base_tokens: int | None = 4000  # none: a token for every four characters of the first request
    received: int = 0

    def matches(self, text: str) -> bool:
        """Say whether a user message selects this script."""
        return re.search(self.match or re.escape(f"[[{self.name}]]"), text) is not None

    def upcoming(self) -> Reply | None:
        """Return the reply the next request would get."""
        if self.received < len(self.replies):
            return self.replies[self.received]
        return self.replies[-1] if self.replies and self.replies[-1].forever else None


@dataclass
class Entry:
    """One request, and what was really sent back."""

    script: str | None  # none: a side request, or one no script had a reply for
    model: str
    stream: bool
    offered_tools: bool
    request: Json  # the whole body
    status: int | None = None  # none: never answered
    finish_reason: str | None = None
    usage_sent: bool = False
    prompt_tokens: int = 0
    completion_tokens: int = 0
    cached_tokens: int = 0
    calls: list[Json] = field(default_factory=list)  # each gains "result" once it is sent back


class ScriptedModel:
    """The server, on a listening socket. Use it as a context manager, add to `scripts`, read `ledger`."""

    def __init__(self, listener: socket.socket) -> None:
        self.scripts: list[Script] = []
        self.ledger: list[Entry] = []
        self._changed = threading.Condition()
        self._closed = threading.Event()
        self._server = _Server(listener, self)
        self.url = f"http://127.0.0.1:{listener.getsockname()[1]}/v1"

    def __enter__(self) -> ScriptedModel:
        threading.Thread(target=self._server.serve_forever, args=(0.05,), daemon=True).start()
        return self

    def __exit__(self, *_: object) -> None:
        self._closed.set()
        self._server.shutdown()
        self._server.server_close()

    def script(self, name: str, *replies: Reply, **options: Any) -> Script:
        """Script one run; by default a prompt selects it with the marker [[name]]."""
        self.scripts.append(Script(name, list(replies), **options))
        return self.scripts[-1]

    def served(self, name: str) -> list[Entry]:
        """Return the requests that one script answered."""
        return [entry for entry in self.ledger if entry.script == name]

    def wait(self, counts: dict[str, int]) -> None:
        """Block until each named script has received at least that many requests."""

        def reached() -> bool:
            seen = {script.name: script.received for script in self.scripts}
            return all(seen.get(name, 0) >= count for name, count in counts.items())

        with self._changed:
            if not self._changed.wait_for(reached, HOLD_LIMIT_S):
                raise TimeoutError(f"requests never arrived: {counts}")

    def answer(self, request: Json, send: Callable[[int, str, bytes], None], endpoint: str = "completions") -> None:
        """Answer one request, in the wire format of its endpoint, through `send(status, content_type, body)`."""
        entry = Entry(None, request["model"], bool(request.get("stream")), bool(request.get("tools")), request)
        reply, base, step = Reply(text=STOCK_ANSWER), 300, 0
        with self._changed:
            self._note_results(chat_messages(request))
            script = self._choose(request)
            if script:
                script.base_tokens = script.base_tokens or len(json.dumps(request)) // 4
                reply, base, step = script.upcoming() or reply, script.base_tokens, script.received
                entry.script = script.name
                script.received += 1
            self.ledger.append(entry)
            serial = len(self.ledger)
            self._changed.notify_all()
        self.wait(reply.after)
        if self._closed.wait(None if reply.hang else reply.stall):
            return
        if reply.status != 200:
            kind, message = ERRORS.get(reply.status, SERVER_ERROR)
            error = {"error": {"message": reply.text or message, "type": kind}}
            content_type, body = "application/json", json.dumps(error).encode()
        else:
            entry.finish_reason = reply.finish_reason or ("tool_calls" if reply.calls else "stop")
            entry.usage_sent = reply.usage
            entry.prompt_tokens = reply.prompt_tokens or base + 311 * step + 7 * step * step
            entry.completion_tokens = 17 + 23 * len(reply.calls) + (base + 5 * step) % 41
            entry.cached_tokens = reply.cached_tokens
            entry.calls = [{"id": f"call_{serial}_{i}", **asdict(c)} for i, c in enumerate(reply.calls)]
            content_type, body = ENDPOINTS[endpoint](entry, reply.text)
        entry.status = reply.status  # before it is sent: a test may read the ledger as soon as it has the answer
        try:
            send(reply.status, content_type, body)
        except ConnectionError:  # the client left
            entry.status = None

    def _choose(self, request: Json) -> Script | None:
        """Return the first unfinished script matching the latest user message that matches any."""
        toolless = not request.get("tools")
        for message in reversed(chat_messages(request)):
            if message["role"] != "user":
                continue
            for script in self.scripts:
                reply = script.upcoming()
                fits = reply and reply.toolless == toolless and script.model in (None, request["model"])
                if fits and script.matches(str(message.get("content"))):
                    return script
        return None

    def _note_results(self, messages: list[Json]) -> None:
        """Attach the tool results a request carries to the calls that asked for them."""
        results = {m.get("tool_call_id"): m.get("content") for m in messages if m["role"] == "tool"}
        for entry in self.ledger:
            for call in entry.calls:
                if call["id"] in results:
                    call.setdefault("result", str(results[call["id"]]))


def _completion(entry: Entry, text: str) -> tuple[str, bytes]:
    """Content type and body of a successful reply."""
    message: Json = {"role": "assistant", "content": text or (None if entry.calls else "")}
    for index, call in enumerate(entry.calls):
        args = call["args"] if isinstance(call["args"], str) else json.dumps(call["args"])
        function = {"name": call["name"], "arguments": args}
        message.setdefault("tool_calls", []).append(
            {"index": index, "id": call["id"], "type": "function", "function": function}
        )
    usage: Json = {
        "prompt_tokens": entry.prompt_tokens,
        "completion_tokens": entry.completion_tokens,
        "total_tokens": entry.prompt_tokens + entry.completion_tokens,
    }
    if entry.cached_tokens:
        usage["prompt_tokens_details"] = {"cached_tokens": entry.cached_tokens}
    head = {"id": "chatcmpl-scripted", "created": int(time.time()), "model": entry.model}
    tail = {"usage": usage} if entry.usage_sent else {}
    if not entry.stream:
        choice = {"index": 0, "message": message, "finish_reason": entry.finish_reason}
        body = {**head, "object": "chat.completion", "choices": [choice], **tail}
        return "application/json", json.dumps(body).encode()
    chunks: list[Json] = [
        {"choices": [{"index": 0, "delta": message, "finish_reason": None}]},
        {"choices": [{"index": 0, "delta": {}, "finish_reason": entry.finish_reason}]},
    ]
    if tail:
        chunks.append({"choices": [], **tail})
    events = [json.dumps({**head, "object": "chat.completion.chunk", **chunk}) for chunk in chunks]
    return "text/event-stream", "".join(f"data: {e}\n\n" for e in [*events, "[DONE]"]).encode()


ENDPOINTS = {"completions": _completion, "responses": responses_reply, "messages": anthropic_reply}


class _Server(ThreadingHTTPServer):
    def __init__(self, listener: socket.socket, model: ScriptedModel) -> None:
        super().__init__(listener.getsockname(), _Handler, bind_and_activate=False)
        self.socket.close()
        self.socket = listener
        self.model = model


class _Handler(BaseHTTPRequestHandler):
    server: _Server

    def log_message(self, format: str, *args: Any) -> None:
        pass

    def do_GET(self) -> None:
        self._send(404, "application/json", b"{}")

    def do_POST(self) -> None:
        body = self.rfile.read(int(self.headers.get("content-length", 0)))
        endpoint = self.path.partition("?")[0].rpartition("/")[2]
        if endpoint not in ENDPOINTS:
            self._send(404, "application/json", b"{}")
            return
        self.server.model.answer(json.loads(body), self._send, endpoint)

    def _send(self, status: int, content_type: str, body: bytes) -> None:
        self.send_response(status)
        self.send_header("content-type", content_type)
        self.send_header("content-length", str(len(body)))
        if status == 429:
            self.send_header("retry-after", "1")
        self.end_headers()
        self.wfile.write(body)

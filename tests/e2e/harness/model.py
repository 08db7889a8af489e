"""
A scripted model on loopback, which speaks Anthropic's, OpenAI's and Google's streaming APIs.

It asks for the calls of its script one at a time, and then says ANSWER. A request tells how far the
script has got by the results that it carries, so an agent may repeat one. The same port serves as a
proxy that refuses everything, which shows what else an agent tried to reach.
"""

import json
import threading
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any
from urllib.parse import urlsplit

ANSWER = "ScriptFinished"
# Each agent's shell tool, and the argument that takes the command.
SHELL_TOOLS = {
    "Bash": "command",
    "bash": "command",
    "exec_command": "cmd",
    "run_shell_command": "command",
}

Json = dict[str, Any]


@dataclass(frozen=True)
class Call:
    """A call of one of the agent's own tools, or of one that an MCP server offers."""

    tool: str
    arguments: Mapping[str, object]
    server: str | None = None  # in a reply, the namespace that Codex gave it


@dataclass(frozen=True)
class Request:
    method: str
    path: str  # without the query
    headers: Mapping[str, str]  # by lower-case name
    body: bytes

    @property
    def json(self) -> Any:
        return json.loads(self.body)

    @property
    def token(self) -> str | None:
        for name in ["authorization", "x-api-key", "x-goog-api-key"]:
            if self.headers.get(name):
                return self.headers[name].removeprefix("Bearer ")
        return None


@dataclass(frozen=True)
class Reply:
    status: int
    body: str
    content_type: str = "application/json"


def json_reply(value: object, status: int = 200) -> Reply:
    return Reply(status, json.dumps(value))


def _stream(*events: Json) -> Reply:
    text = ""
    for event in events:
        if "type" in event:
            text += f"event: {event['type']}\n"
        text += f"data: {json.dumps(event)}\n\n"
    return Reply(200, text, "text/event-stream")


def _text(content: object) -> str:
    """The text of a result, which is a string, a list of parts or an object."""
    if isinstance(content, list):
        return "\n".join(map(_text, content))
    if isinstance(content, dict):
        return _text(content.get("text") or content.get("output") or json.dumps(content))
    return str(content)


class _Anthropic:
    def tools(self, body: Json) -> Iterator[tuple[str, str | None]]:
        for tool in body.get("tools", []):
            yield tool["name"], None

    def results(self, body: Json) -> Iterator[object]:
        for message in body["messages"]:
            for block in message["content"]:
                if isinstance(block, dict) and block["type"] == "tool_result":
                    yield block.get("content", "")

    def reply(self, call: Call | None, number: int) -> Reply:
        block: Json = {"type": "text", "text": ""}
        delta = {"type": "text_delta", "text": ANSWER}
        if call:
            block = {"type": "tool_use", "id": f"toolu_{number}", "name": call.tool, "input": {}}
            delta = {"type": "input_json_delta", "partial_json": json.dumps(call.arguments)}
        usage = {"input_tokens": 1, "output_tokens": 1}
        message = {"id": f"msg_{number}", "type": "message", "role": "assistant", "model": "script"}
        stop = {"stop_reason": "tool_use" if call else "end_turn"}
        return _stream(
            {"type": "message_start", "message": {**message, "content": [], "usage": usage}},
            {"type": "content_block_start", "index": 0, "content_block": block},
            {"type": "content_block_delta", "index": 0, "delta": delta},
            {"type": "content_block_stop", "index": 0},
            {"type": "message_delta", "delta": stop, "usage": usage},
            {"type": "message_stop"},
        )


class _OpenAI:
    def tools(self, body: Json) -> Iterator[tuple[str, str | None]]:
        for tool in body.get("tools", []):
            if tool["type"] == "function":
                yield tool["name"], None
            for member in tool.get("tools", []):
                yield member["name"], tool["name"]

    def results(self, body: Json) -> Iterator[object]:
        for item in body["input"]:
            if item.get("type") == "function_call_output":
                yield item["output"]

    def reply(self, call: Call | None, number: int) -> Reply:
        content = [{"type": "output_text", "text": ANSWER}]
        item: Json = {"type": "message", "role": "assistant", "content": content}
        if call:
            item = {
                "type": "function_call",
                "call_id": f"call_{number}",
                "name": call.tool,
                "namespace": call.server,
                "arguments": json.dumps(call.arguments),
            }
        response = {"id": f"resp_{number}"}
        return _stream(
            {"type": "response.created", "response": response},
            {"type": "response.output_item.done", "item": item},
            {"type": "response.completed", "response": response},
        )


class _Google:
    def tools(self, body: Json) -> Iterator[tuple[str, str | None]]:
        for group in body.get("tools", []):
            for tool in group.get("functionDeclarations", []):
                yield tool["name"], None

    def results(self, body: Json) -> Iterator[object]:
        for content in body["contents"]:
            for part in content["parts"]:
                if "functionResponse" in part:
                    yield part["functionResponse"]["response"]

    def reply(self, call: Call | None, number: int) -> Reply:
        part: Json = {"text": ANSWER}
        if call:
            part = {"functionCall": {"name": call.tool, "args": call.arguments}}
        content = {"role": "model", "parts": [part]}
        return _stream({"candidates": [{"content": content, "finishReason": "STOP"}]})


_APIS: dict[str, _Anthropic | _OpenAI | _Google] = {
    "/messages": _Anthropic(),
    "/responses": _OpenAI(),
    ":streamGenerateContent": _Google(),
}


def _is_named(call: Call, name: str) -> bool:
    """Each agent joins the names of an MCP server and its tool in its own way."""
    return name.endswith(call.tool) and (call.server or "") in name


def _address(step: str | Call, tools: Mapping[str, str | None]) -> Call | None:
    """STEP as a call of one of the TOOLS on offer, if any fits."""
    for name, namespace in tools.items():
        if isinstance(step, str) and name in SHELL_TOOLS:
            return Call(name, {SHELL_TOOLS[name]: step}, namespace)
        if isinstance(step, Call) and _is_named(step, f"{namespace or ''}{name}"):
            return Call(name, step.arguments, namespace)
    return None


class ScriptedModel:
    def __init__(self) -> None:
        self.script: list[str | Call] = []  # a string is a shell command
        self.results: list[str] = []  # of the script's calls, as the agent reported them
        self.requests: list[Request] = []
        self.routes: dict[str, Callable[[Request], Reply]] = {}  # by path; these come first
        self.rejected_tokens: set[str] = set()
        self.proxied: list[str] = []  # what was asked of the proxy
        self._server = ThreadingHTTPServer(("127.0.0.1", 0), self._handler())
        self.url = f"http://127.0.0.1:{self._server.server_port}"

    def __enter__(self) -> "ScriptedModel":
        threading.Thread(target=self._server.serve_forever, args=[0.02]).start()
        return self

    def __exit__(self, *_: object) -> None:
        self._server.shutdown()
        self._server.server_close()

    def _answer(self, request: Request) -> Reply:
        self.requests.append(request)
        if request.path in self.routes:
            return self.routes[request.path](request)
        if request.token in self.rejected_tokens:
            error = {"type": "authentication_error", "message": "the token has expired"}
            return json_reply({"type": "error", "error": error}, 401)
        for ending, api in _APIS.items():
            if request.method == "POST" and request.path.endswith(ending):
                return self._continue_script(api, request.json)
        return json_reply({"error": {"message": "no such route"}}, 404)

    def _continue_script(self, api: _Anthropic | _OpenAI | _Google, body: Json) -> Reply:
        tools = dict(api.tools(body))
        number = len(self.requests)
        if not tools:  # a side request, as for the session's title
            return json_reply({"error": {"message": "only the task is scripted"}}, 400)

        self.results = [_text(result) for result in api.results(body)]
        if len(self.results) >= len(self.script):
            return api.reply(None, number)
        step = self.script[len(self.results)]
        if call := _address(step, tools):
            return api.reply(call, number)
        return json_reply({"error": {"message": f"no tool for {step} among {list(tools)}"}}, 400)

    def _handler(self) -> type[BaseHTTPRequestHandler]:
        model = self

        class Handler(BaseHTTPRequestHandler):
            def serve(self) -> None:
                body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
                headers = {name.lower(): value for name, value in self.headers.items()}
                if self.path.startswith("/"):
                    path = urlsplit(self.path).path
                    reply = model._answer(Request(self.command, path, headers, body))
                else:
                    model.proxied.append(self.path)
                    reply = Reply(403, "")
                self.send_response(reply.status)
                self.send_header("Content-Type", reply.content_type)
                self.send_header("Content-Length", str(len(reply.body.encode())))
                self.end_headers()
                self.wfile.write(reply.body.encode())

            do_CONNECT = do_GET = do_HEAD = do_POST = serve

            def log_message(self, *_: object) -> None:
                pass

        return Handler

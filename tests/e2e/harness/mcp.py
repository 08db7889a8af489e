"""A client of `wardfs mcp` that shows tests exactly what is on the wire."""

import itertools
import json
import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from subprocess import Popen
from typing import IO, Any, cast

from .world import COMMAND_SECONDS, Argument, World

Json = dict[str, Any]

MAX_LINE_BYTES = 10 * 1024 * 1024  # where the official clients disconnect
STATELESS_META = {
    "io.modelcontextprotocol/protocolVersion": "2026-07-28",
    "io.modelcontextprotocol/clientCapabilities": {},
}
NO_RATE_LIMIT = {"maxOperationsPerMinute": 1_000_000}


def make_endless_file(world: World) -> str:
    """A sparse file whose checksum takes longer than any test."""
    world.run("truncate", "--size=1T", "endless.bin")
    return "endless.bin"


def error_of(result: Json) -> Json:
    """The error in a tool's result, which must be a failure in the documented form."""
    assert result.get("isError") is True, result
    assert "structuredContent" not in result
    (block,) = result["content"]
    error: Json = json.loads(block["text"])["error"]
    assert error["message"] and error["details"]["remediation"], error
    return error


class Client:
    """Starts a server on the world's workspace. Leaving a `with` block expects a clean exit."""

    def __init__(
        self,
        world: World,
        *flags: Argument,
        config: Mapping[str, object] | None = None,
        workspace: Path | None = None,
        server: Sequence[Argument] = (),
    ) -> None:
        if config is not None:
            flags = (*flags, "--config", world.config_file(config))
        server = server or (world.binary, "mcp")
        command: list[Argument] = [*server, *flags, workspace or world.workspace]
        self.process: Popen[bytes] = world.spawn(*command, cwd=world.root, text=False, stderr=None)
        self.input = cast(IO[bytes], self.process.stdin)
        self.output = cast(IO[bytes], self.process.stdout)
        self.unclaimed: list[Json] = []
        self._ids = itertools.count(1)

    def __enter__(self) -> "Client":
        return self

    def __exit__(self, failure: object, *_: object) -> None:
        if failure is None:
            self.close()

    def send_line(self, line: bytes) -> None:
        self.input.write(line + b"\n")
        self.input.flush()

    def send(self, **message: object) -> None:
        self.send_line(json.dumps({"jsonrpc": "2.0", **message}).encode())

    def receive(self) -> Any:
        line = self.output.readline()
        assert line.endswith(b"\n"), f"the output ended with {line[-200:]!r}"
        assert len(line) < MAX_LINE_BYTES
        return json.loads(line.decode())

    def start(self, method: str, **params: object) -> int:
        """Sends a request, and returns its id."""
        request = next(self._ids)
        self.send(id=request, method=method, params=params)
        return request

    def response(self, request: int) -> Json:
        """Waits for the answer to REQUEST. What else arrives is kept as unclaimed."""
        while not (found := [each for each in self.unclaimed if each.get("id") == request]):
            self.unclaimed.append(self.receive())
        self.unclaimed.remove(found[0])
        return found[0]

    def request(self, method: str, **params: object) -> Json:
        return self.response(self.start(method, **params))

    def initialize(self, revision: str = "2025-11-25", capabilities: Json | None = None) -> Json:
        client = {"name": "tests", "version": "1"}
        answer = self.request(
            "initialize",
            protocolVersion=revision,
            capabilities=capabilities or {},
            clientInfo=client,
        )
        self.send(method="notifications/initialized")
        return cast(Json, answer["result"])

    def start_call(self, tool: str, **arguments: object) -> int:
        return self.start("tools/call", name=tool, arguments=arguments)

    def cancel(self, request: object) -> None:
        self.send(method="notifications/cancelled", params={"requestId": request})

    def call(self, tool: str, **arguments: object) -> Json:
        return cast(Json, self.response(self.start_call(tool, **arguments))["result"])

    def texts(self, tool: str, **arguments: object) -> list[str]:
        """The blocks of a call that must succeed."""
        result = self.call(tool, **arguments)
        assert not result.get("isError"), result
        return [block["text"] for block in result["content"]]

    def text(self, tool: str, **arguments: object) -> str:
        (text,) = self.texts(tool, **arguments)
        return text

    def error(self, tool: str, **arguments: object) -> Json:
        return error_of(self.call(tool, **arguments))

    def close(self) -> list[Json]:
        """Ends the input, and returns every message that no test has claimed."""
        if not self.output.closed:
            # communicate reads the pipe itself, past what readline has buffered.
            os.set_blocking(self.output.fileno(), False)
            buffered = self.output.read() or b""
            os.set_blocking(self.output.fileno(), True)
            rest, _ = self.process.communicate(timeout=COMMAND_SECONDS)
            self.unclaimed += map(json.loads, (buffered + rest).splitlines())
        assert self.process.returncode == 0
        return self.unclaimed

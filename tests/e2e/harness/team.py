"""Agents that work together: each a real `wardfs mcp` with the team toolset."""

import json
import os
import sqlite3
from collections.abc import Iterator, Mapping
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import Any, cast

from .checks import wait_until
from .mcp import Client, Json
from .world import Argument, World

PROJECT = "demo"
WITHOUT_PROJECT = {"status", "version", "list_projects"}
FOR_ALL = {"read": ["*"], "write": ["*"]}


class Agent(Client):
    """Its team calls are about PROJECT, unless they name another."""

    def __init__(
        self,
        world: World,
        name: str | None,
        *flags: Argument,
        config: Mapping[str, object] | None = None,
        workspace: Path | None = None,
        jailed: bool = False,
    ) -> None:
        named: list[Argument] = ["--agent", name] if name else []
        server: list[Argument] = [world.binary, "mcp", *named]
        if jailed:
            run: list[Argument] = [world.binary, "run", "--workspace", world.workspace, *named]
            server = [*run, "--", "wardfs", "mcp"]
        flags = ("--toolsets", "files,team", *flags)
        super().__init__(world, *flags, config=config, workspace=workspace, server=server)

    def __enter__(self) -> "Agent":
        return self

    def begin(self, tool: str, **arguments: object) -> int:
        if tool not in WITHOUT_PROJECT:
            arguments = {"project_id": PROJECT, **arguments}
        return self.start_call(tool, **arguments)

    def outcome(self, request: int) -> Json:
        """A call's result, or its {"error": ...}."""
        (block,) = self.response(request)["result"]["content"]
        return cast(Json, json.loads(block["text"]))

    def do(self, tool: str, **arguments: object) -> Json:
        result = self.outcome(self.begin(tool, **arguments))
        assert "error" not in result, result
        return result

    def refusal(self, tool: str, **arguments: object) -> str:
        """The code of a call that must fail."""
        result = self.outcome(self.begin(tool, **arguments))
        assert result["error"]["message"] and result["error"]["details"]["remediation"], result
        return cast(str, result["error"]["code"])

    def say(self, payload: object, reply_expected: bool = False, **address: object) -> Json:
        return self.do("send_message", payload=payload, reply_expected=reply_expected, **address)

    def heard(self, **arguments: object) -> list[Any]:
        return [each["payload"] for each in self.do("receive_messages", **arguments)["messages"]]

    def share(self, resource: str, **arguments: object) -> Json:
        return self.do("store_resource", resource_id=resource, name=resource, **arguments)

    def online(self) -> set[str]:
        members = self.do("get_project_info")["members"]
        return {member["agent_name"] for member in members if member["online"]}


def team_folder(world: World) -> Path:
    return world.home / ".local/state/wardfs/team"


@contextmanager
def team_store(world: World) -> Iterator[sqlite3.Connection]:
    with closing(sqlite3.connect(team_folder(world) / "team.db", timeout=30)) as store, store:
        yield store


def _has_reader(fifo: Path) -> bool:
    with suppress(OSError):
        os.close(os.open(fifo, os.O_WRONLY | os.O_NONBLOCK))
        return True
    return False


def wait_for_waiters(world: World, count: int) -> None:
    """Counts the FIFOs in use. That of a wait which timed out stays until the next sweep."""
    folder = team_folder(world) / "bells"
    wait_until(lambda: sum(map(_has_reader, folder.glob("*"))) == count, f"{count} calls to wait")


@contextmanager
def pair(world: World) -> Iterator[tuple[Agent, Agent]]:
    """Alice, who has created PROJECT, and Bob, who has joined it."""
    with Agent(world, "alice") as alice, Agent(world, "bob") as bob:
        alice.do("create_project", name="Demo")
        bob.do("join_project")
        yield alice, bob

"""Agents that reserve files."""

import json
from pathlib import Path
from typing import Any

from .checks import wait_until
from .mcp import NO_RATE_LIMIT, Client, Json
from .world import Argument, World

TOOLSETS = ("--toolsets", "files,team")


class Agent(Client):
    """A server with the team's tools. Without a NAME it has no --agent."""

    def __init__(
        self, world: World, name: str | None, jailed: bool = False, **settings: object
    ) -> None:
        config = world.config_file({**NO_RATE_LIMIT, "requireConfirmation": False, **settings})
        flags: list[Argument] = ["--config", config, *(["--agent", name] if name else [])]
        if jailed:
            run: list[Argument] = ["env", "--chdir", world.workspace, world.binary, "run", *flags]
            super().__init__(world, *TOOLSETS, server=(*run, "--", "wardfs", "mcp"))
        else:
            super().__init__(world, *TOOLSETS, *flags)
        self.initialize()

    def ask(self, tool: str, **arguments: object) -> Any:
        return json.loads(self.text(tool, **arguments))

    def reserve(self, *patterns: str, **arguments: object) -> Any:
        return self.ask("reserve_files", patterns=patterns, **arguments)

    def refused(self, *patterns: str, **arguments: object) -> Json:
        return self.error("reserve_files", patterns=patterns, **arguments)

    def release(self, *patterns: str) -> Any:
        arguments = {"patterns": patterns} if patterns else {}
        return self.ask("release_files", **arguments)["released"]

    def listed(self, waiting: bool = False) -> list[tuple[str, str]]:
        """The agent and pattern of each that is held, or of each that is waited for."""
        rows = self.ask("list_reservations")["reservations"]
        return [(row["agent"], row["pattern"]) for row in rows if ("waiting" in row) == waiting]

    def queue(self, *patterns: str, **arguments: object) -> int:
        """Returns the request once it has its place in the queue."""
        before = len(self.listed(waiting=True))
        request = self.start_call("reserve_files", patterns=patterns, wait=True, **arguments)
        wait_until(lambda: len(self.listed(waiting=True)) > before, "a place in the queue")
        return request

    def granted(self, request: int) -> Any:
        result = self.response(request)["result"]
        assert not result.get("isError"), result
        return json.loads(result["content"][0]["text"])


def board_of(world: World) -> Path:
    (board,) = world.home.glob(".local/state/wardfs/*/reservations/board")
    return board

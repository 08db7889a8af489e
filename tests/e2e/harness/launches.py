"""Servers under `wardfs launch`."""

import json
import os
import sqlite3
from contextlib import closing
from subprocess import CompletedProcess, Popen
from textwrap import dedent
from typing import Any

from .world import PYTHON, Argument, World

# Answers each call as its arguments say: with their "reply", or not at all.
SERVER = """
    import json, sys
    for line in sys.stdin:
        request = json.loads(line)
        reply = request["params"].get("arguments", {}).get("reply")
        if reply is not None:
            print(json.dumps({**reply, "jsonrpc": "2.0", "id": request["id"]}))
"""


def launched(world: World, script: str, *flags: Argument, **options: Any) -> CompletedProcess[str]:
    """Runs a Python script as a server, to its end.

    Unless it has an input to give, the client stays: a server has only seconds once that has gone.
    """
    command = ("launch", *flags, "--", *PYTHON, dedent(script))
    if "input" in options:
        return world.wardfs(*command, **options)
    theirs, ours = os.pipe()
    with open(ours, "wb"), open(theirs, "rb") as silence:
        return world.wardfs(*command, stdin=silence, **options)


def started(world: World, script: str, *flags: Argument, **options: Any) -> Popen[str]:
    return world.spawn(world.binary, "launch", *flags, "--", *PYTHON, dedent(script), **options)


def call(request_id: object, name: str, **arguments: object) -> str:
    params = {"arguments": arguments, "name": name}
    return json.dumps({"id": request_id, "params": params, "method": "tools/call"}) + "\n"


def own_audit(world: World, sql: str) -> list[tuple[Any, ...]]:
    """Queries the audit of launches that had no workspace."""
    path = world.wardfs("audit", "path", "--launcher").stdout.rstrip("\n")
    with closing(sqlite3.connect(f"file:{path}?mode=ro", uri=True)) as database:
        return database.execute(sql).fetchall()


def audit_lines(world: World) -> list[dict[str, Any]]:
    return [json.loads(line) for line in (world.home / ".mcp/audit.log").read_text().splitlines()]

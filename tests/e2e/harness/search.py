"""Searches through a server, and the same searches by ripgrep."""

import base64
import json
import os
from pathlib import Path
from typing import cast

from .mcp import Client, Json
from .world import World

Lines = dict[str, list[int]]  # the numbers of the matching lines, by relative path


def search(client: Client, query: str, **arguments: object) -> Json:
    return cast(Json, json.loads(client.text("fs_search_files", query=query, **arguments)))


def build(client: Client, **arguments: object) -> Json:
    return cast(Json, json.loads(client.text("fs_build_index", **arguments))["statistics"])


def every_result(client: Client, query: str, **arguments: object) -> list[Json]:
    page = search(client, query, **arguments)
    results: list[Json] = page["results"]
    while "nextCursor" in page:
        assert "skipped" not in page, page
        page = search(client, query, cursor=page["nextCursor"], **arguments)
        results += page["results"]
    assert "skipped" not in page, page
    return results


def found(world: World, client: Client, query: str, **arguments: object) -> list[str]:
    results = every_result(client, query, **arguments)
    return [os.path.relpath(result["path"], world.workspace) for result in results]


def found_lines(world: World, client: Client, query: str, **arguments: object) -> Lines:
    arguments |= {"searchType": "content"}
    lines = {}
    for result in every_result(client, query, **arguments):
        parts = [result]
        if "moreMatches" in result:
            parts = every_result(client, query, **arguments | {"path": result["path"]})
        numbers = [match["line"] for part in parts for match in part["matches"]]
        assert len(numbers) == len(result["matches"]) + result.get("moreMatches", 0)
        lines[os.path.relpath(result["path"], world.workspace)] = numbers
    return lines


def ripgrep(world: World, *flags: str) -> str:
    common = ("--no-config", "--hidden", "--no-ignore-global", "--threads=1")
    result = world.run("rg", *common, *flags, ".", check=False)
    assert result.returncode in (0, 1) and not result.stderr, result.stderr
    return result.stdout


def ripgrep_lines(world: World, query: str, *flags: str) -> Lines:
    lines: Lines = {}
    for message in ripgrep(world, "--json", "--crlf", *flags, "-e", query).split("\n")[:-1]:
        event = json.loads(message)
        if event["type"] == "match":
            name = event["data"]["path"]
            path = Path(name.get("text") or os.fsdecode(base64.b64decode(name["bytes"])))
            if ".git" not in path.parts:
                lines.setdefault(str(path), []).append(event["data"]["line_number"])
    return lines


def index_path(world: World) -> Path:
    return Path(world.wardfs("audit", "path").stdout.rstrip("\n")).with_name("index.db")

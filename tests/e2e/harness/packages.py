"""Pulling packages, and looking at the cache."""

import json
from pathlib import Path
from typing import Any

from .checks import error_line
from .world import Argument, World


def answer(world: World, *arguments: Argument, **options: Any) -> Any:
    return json.loads(world.wardfs(*arguments, "--json", **options).stdout)


def refusal(world: World, code: int, *arguments: Argument, **options: Any) -> str:
    result = world.wardfs(*arguments, check=False, **options)
    assert result.returncode == code, result
    return error_line(result)


def store_of(world: World) -> Path:
    return world.home / ".mcp/cache/wardfs"


def stored(world: World, pattern: str = "*/*") -> list[str]:
    """What the cache has on disk, whole or not."""
    return sorted(str(path.relative_to(store_of(world))) for path in store_of(world).glob(pattern))


def files_in(folder: str) -> dict[str, bytes]:
    paths = (path for path in Path(folder).rglob("*") if not path.is_dir())
    return {str(path.relative_to(folder)): path.read_bytes() for path in paths}

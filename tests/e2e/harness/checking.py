"""Runs `wardfs check`."""

import json
from typing import Any

from .world import Argument, World


def check(world: World, *arguments: Argument, status: int, **options: Any) -> dict[str, Any]:
    """The JSON report of a check that must end with STATUS."""
    result = world.wardfs("check", "--json", *arguments, check=False, **options)
    assert result.returncode == status, result
    report: dict[str, Any] = json.loads(result.stdout)
    return report


def places(report: dict[str, Any]) -> list[tuple[str, int, str]]:
    return [(found["file"], found["line"], found["rule"]) for found in report["violations"]]


def files_of(report: dict[str, Any]) -> list[str]:
    return sorted({found["file"] for found in report["violations"]})

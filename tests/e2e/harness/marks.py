"""Samples of code that say what should be found in them: `#! rule, rule` ends such a line."""

import json
import re
from collections.abc import Mapping
from textwrap import dedent
from typing import Any

from .world import World


def report_on(world: World, samples: Mapping[str, str | bytes], *flags: str) -> dict[str, Any]:
    for name, sample in samples.items():
        path = world.workspace / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(dedent(sample).encode() if isinstance(sample, str) else sample)
    report: dict[str, Any] = json.loads(world.wardfs("check", "--json", *flags, check=False).stdout)
    return report


def expect_marks(world: World, samples: Mapping[str, str], checker: str, *flags: str) -> None:
    """Every mark must be found, and nothing else."""
    report = report_on(world, samples, "--checkers", checker, *flags)
    marked = [
        (name, number, rule)
        for name, sample in samples.items()
        for number, line in enumerate(sample.split("\n"), 1)
        for rules in re.findall(r"#! (.*)", line)
        for rule in rules.split(", ")
    ]
    found = [(item["file"], item["line"], item["rule"]) for item in report["violations"]]
    assert sorted(found) == sorted(marked)
    assert report["notRun"] == []
    assert report["statistics"]["files"] == len(samples)

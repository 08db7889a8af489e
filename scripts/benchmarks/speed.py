"""
The speed tables.

Each contender has a copy of the tree to itself, so that none pays for noticing another's changes,
and git's index holds the inode numbers and times that this contender shows.
"""

import os
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import replace
from functools import partial
from pathlib import Path
from statistics import median

from . import BenchmarkError
from .bench import WARM_UP_ROUNDS, Bench, Row
from .contenders import CONTENDERS
from .table import print_table
from .workloads import WORKLOADS, Attempt, Workload

HEADER = ["bare (ms)", "bindfs", "wardfs", "bindfs CPU (ms)", "guard CPU (ms)"]
READING = ("status", "find", "rg")
DROP_CACHES = Path("/proc/sys/vm/drop_caches")


def _figures(
    bench: Bench, title: str, attempts: Mapping[str, Callable[[], Attempt]], warm_ups: int
) -> list[str]:
    os.sync()
    samples = bench.in_turns(attempts, warm_ups)
    expected = samples["bare"][0].output
    for name, own in samples.items():
        for lines in (attempt.output for attempt in own if attempt.output != expected):
            difference = sorted(set(lines) ^ set(expected))[:3]
            raise BenchmarkError(f"{title} gives another result through {name}: {difference}")

    bare = median(attempt.seconds for attempt in samples.pop("bare"))
    return [
        title,
        f"{bare * 1000:.0f}",
        *(f"{median(each.seconds for each in own) / bare:.2f}" for own in samples.values()),
        *(f"{median(each.daemon_seconds for each in own) * 1000:.0f}" for own in samples.values()),
    ]


def warm(bench: Bench, rows: Sequence[str]) -> None:
    with ExitStack() as stack:
        views = {
            name: stack.enter_context(contender(bench.shell, bench.copy_tree(name)))
            for name, contender in CONTENDERS.items()
        }
        for view in views.values():
            bench.shell.run("git update-index --refresh", view.path)

        def figures(workload: Workload) -> list[str]:
            attempts = {name: partial(workload.attempt, bench, views[name]) for name in views}
            return _figures(bench, workload.title, attempts, WARM_UP_ROUNDS)

        print_table(["Warm", *HEADER], [figures(WORKLOADS[row]) for row in rows])


def _on_new_mounts(bench: Bench, title: str, prepare: str) -> None:
    def attempt(workload: Workload, name: str) -> Attempt:
        with CONTENDERS[name](bench.shell, bench.copy_tree(name)) as view:
            return replace(workload, prepare=prepare).attempt(bench, view)

    def figures(workload: Workload) -> list[str]:
        attempts = {name: partial(attempt, workload, name) for name in CONTENDERS}
        return _figures(bench, workload.title, attempts, warm_ups=1)

    print_table([title, *HEADER], [figures(WORKLOADS[row]) for row in READING])


def first(bench: Bench) -> None:
    _on_new_mounts(bench, "First on a new mount", prepare="")


def cold(bench: Bench) -> None:
    if os.access(DROP_CACHES, os.W_OK):
        _on_new_mounts(bench, "Cold", prepare=f"sync; echo 3 >{DROP_CACHES}")
    else:
        print(f"Cold: not measured, since only root may write to {DROP_CACHES}.")


ROWS: dict[str, Row] = {"first": first, "cold": cold}

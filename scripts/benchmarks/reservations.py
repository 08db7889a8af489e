"""What another agent's reservations cost a view that stays clear of them."""

import os
from contextlib import ExitStack
from functools import partial
from statistics import median

from . import WARDFS, BenchmarkError
from .bench import Bench, Row
from .contenders import View, wardfs
from .servers import Server
from .table import print_table
from .workloads import WORKLOADS, Workload

# They resemble what the workloads write, so that few can be dismissed by their first letters.
SHAPES = (
    "unpacked/held{}/",
    "unpacked/*/held{}.c",
    "tools/lib/held{}/*.[ch]",
    "**/held{}_*.h",
    "include/linux/held{}.h",
)
PATTERNS = [shape.format(number) for shape in SHAPES for number in range(20)]
MEASURED = ("status", "rg", "untar", "rm", "write", "make")


def reservations(bench: Bench) -> None:
    """Each view has its own copy and a neighbour, so that only the reservations differ."""

    def figures(workload: Workload) -> list[str]:
        os.sync()
        attempts = {name: partial(workload.attempt, bench, views[name]) for name in views}
        samples = bench.in_turns(attempts)
        free, held = (median(each.seconds for each in samples[name]) for name in views)
        if samples["free"][-1].output != samples["held"][-1].output:
            raise BenchmarkError(f"{workload.title} gives another result among reservations")
        return [workload.title, f"{free * 1000:.0f}", f"{held * 1000:.0f}", f"{held / free:.2f}"]

    with ExitStack() as stack:
        views: dict[str, View] = {}
        for name in ("free", "held"):
            folder = bench.copy_tree(name)
            command = (WARDFS, "mcp", "--agent=holder", "--toolsets=team", folder)
            neighbour = Server(stack.enter_context(bench.shell.spawn(*command, piped=True)))
            views[name] = stack.enter_context(wardfs(bench.shell, folder))
            bench.shell.run("git update-index --refresh", views[name].path)
        neighbour.call("reserve_files", patterns=PATTERNS, ttl_seconds=3600)

        rows = [figures(WORKLOADS[row]) for row in MEASURED]
        bench.shell.run("! touch held0_probe.h 2>/dev/null", views["held"].path)
    print_table(["Reservations", "none (ms)", f"{len(PATTERNS)} (ms)", "ratio"], rows)


ROWS: dict[str, Row] = {"reservations": reservations}

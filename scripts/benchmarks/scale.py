"""How the guard's costs grow with the tree, and with the policy."""

import json
import time
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from statistics import median

from . import processes
from .bench import Bench, Row
from .contenders import View, wardfs
from .table import print_table
from .workloads import WORKLOADS

FEW_RULES, MANY_RULES = 10, 1000


def _empty_copies(bench: Bench, count: int) -> Path:
    """Content would only measure the disk."""
    folder = bench.scratch / f"times-{count}"
    for number in range(count):
        copy = folder / str(number)
        copy.mkdir(parents=True)
        bench.shell.run('cp -r --attributes-only "$TREE"/* .', copy, TREE=bench.files.tree)
    return folder


def _per_entry(bench: Bench, folder: Path, entries: int) -> list[float]:
    """Microseconds to mount, to list and to open, and bytes of the guard's heap."""
    start = time.perf_counter()
    with wardfs(bench.shell, folder) as view:
        assert view.daemon
        seconds = [time.perf_counter() - start]
        view.cpu_seconds()
        before = processes.memory_bytes(view.daemon, "Anonymous")
        seconds.append(bench.shell.run("find . -size +1G", view.path).seconds)
        grown = processes.memory_bytes(view.daemon, "Anonymous") - before
        seconds.append(bench.shell.run("grep -r nothing . || [ $? = 1 ]", view.path).seconds)
    return [*(each * 1e6 / entries for each in seconds), grown / entries]


def files(bench: Bench) -> None:
    folders = [_empty_copies(bench, count) for count in (1, 10)]
    sizes = {folder: sum(1 for _ in folder.rglob("*")) for folder in folders}
    attempts = {f"{size:,}": partial(_per_entry, bench, at, size) for at, size in sizes.items()}
    print_table(
        ["Entries", "mount (µs each)", "first `find`", "open all", "guard's heap (bytes each)"],
        [
            [size, *(f"{median(column):.1f}" for column in zip(*samples))]
            for size, samples in bench.in_turns(attempts, warm_ups=1).items()
        ],
    )


def _patterns(bench: Bench, count: int) -> list[str]:
    """In the usual forms, and made of the tree's own words, so that many come close to matching."""
    forms = ("*.{}x", "{}-notes.c", "fs/{}/keys/", "**/{}_old/*.h", "{}_backup*")
    words = sorted({path.stem for path in bench.files.tree.glob("[a-z]*/*/*.c")})
    chosen = words[:: len(words) // count][:count]
    return [forms[number % len(forms)].format(word) for number, word in enumerate(chosen)]


def rules(bench: Bench) -> None:
    def config(count: int) -> Path:
        file = bench.scratch / f"rules-{count}.json"
        file.write_text(json.dumps({"blockedPatterns": _patterns(bench, count)}))
        return file

    def seconds(row: str, view: View) -> float:
        return WORKLOADS[row].attempt(bench, view).seconds

    def from_the_start(folder: Path, file: Path) -> float:
        start = time.perf_counter()
        with wardfs(bench.shell, folder, "--config", file) as view:
            bench.shell.run(WORKLOADS["find"].command, view.path)
            return time.perf_counter() - start

    def figures(title: str, medians: dict[str, float]) -> list[str]:
        few, many = medians.values()
        return [title, f"{few * 1000:.0f}", f"{many / few:.2f}"]

    setups = {
        "few": (bench.copy_tree("bare"), config(FEW_RULES)),
        "many": (bench.copy_tree("wardfs"), config(MANY_RULES)),
    }
    starts = {name: partial(from_the_start, *setup) for name, setup in setups.items()}
    table = [figures("mount and first `find`", bench.medians(starts))]
    with ExitStack() as stack:
        views = {
            name: stack.enter_context(wardfs(bench.shell, folder, "--config", file))
            for name, (folder, file) in setups.items()
        }
        for row in ("rg", "untar"):
            attempts = {name: partial(seconds, row, view) for name, view in views.items()}
            table.append(figures(WORKLOADS[row].title, bench.medians(attempts)))
    print_table(["Rules", f"{FEW_RULES} (ms)", f"{MANY_RULES:,} (ratio)"], table)


ROWS: dict[str, Row] = {"files": files, "rules": rules}

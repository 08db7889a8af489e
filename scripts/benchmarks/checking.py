"""The in-process checkers on a file of 1,000 lines, beside ruff with its nearest rules."""

import ast
import itertools
import json
import sysconfig
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

from . import WARDFS, BenchmarkError
from .agreement import CODES
from .bench import Bench, Row
from .ruff import ruff_flags, ruff_program
from .servers import Server
from .table import print_table

LINES = 1000
FILE = "sample.py"


def _sample() -> str:
    """Real code: the shortest start of argparse that has enough lines, and parses."""
    source = (Path(sysconfig.get_path("stdlib")) / "argparse.py").read_text()
    ends = (node.end_lineno or 0 for node in ast.parse(source).body)
    lines = source.splitlines(keepends=True)
    return "".join(lines[: next(end for end in ends if end >= LINES)])


def _command(bench: Bench, *command: str | Path) -> float:
    start = time.perf_counter()
    with bench.shell.spawn(*command, piped=True) as process:
        output, _ = process.communicate()
    seconds = time.perf_counter() - start
    if FILE.encode() not in output:
        raise BenchmarkError(f"{command[0]} found nothing")
    return seconds


def _call(server: Server, code: str) -> float:
    start = time.perf_counter()
    reply = server.call("enforce-file", filePath=FILE, code=code, quick=True)
    seconds = time.perf_counter() - start
    if "notRun" in json.loads(reply):
        raise BenchmarkError(f"a checker did not run: {reply}")
    return seconds


def check(bench: Bench) -> None:
    folder = bench.scratch / "checked"
    folder.mkdir()
    code = _sample()
    file = folder / FILE
    file.write_text(code)
    config = bench.scratch / "many-checks.json"
    config.write_text(json.dumps({"maxOperationsPerMinute": 100_000}))
    ruff = [ruff_program(), *ruff_flags(CODES)]
    edits = (f"{code}# {number}\n" for number in itertools.count())

    serve = (WARDFS, "mcp", "--toolsets", "checks", "--config", config, folder)
    with bench.shell.spawn(*serve, piped=True) as process:
        server = Server(process)
        attempts: dict[str, Callable[[], float]] = {
            "`ruff check`": partial(_command, bench, *ruff, file),
            "`wardfs check`": partial(
                _command, bench, WARDFS, "check", "--json", f"--workspace={folder}", file
            ),
            "`enforce-file`, changed code": lambda: _call(server, next(edits)),
            "`enforce-file`, the same code": partial(_call, server, code),
        }
        medians = bench.medians(attempts)

    ruffs = medians["`ruff check`"]
    rows = [[name, f"{s * 1000:.1f}", f"{s / ruffs:.2f}"] for name, s in medians.items()]
    print_table([f"{len(code.splitlines()):,} lines of Python", "ms", "ratio"], rows)


ROWS: dict[str, Row] = {"check": check}

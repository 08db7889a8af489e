"""What `wardfs launch` adds to a server's own start, and to each of its calls."""

import json
import time
import zipfile
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from statistics import median

from . import WARDFS, BenchmarkError
from .bench import Bench, Row
from .servers import Server
from .table import print_table

CALLS = 1000

# As quick as a server can be, so that what the launcher adds stands out.
PROGRAM = """
import json, sys
for request in map(json.loads, sys.stdin):
    if "id" in request:
        result = {"content": [{"type": "text", "text": "done"}]}
        print(json.dumps({"jsonrpc": "2.0", "id": request["id"], "result": result}), flush=True)
"""
PYTHON = ["/usr/bin/python3", "-Sc", PROGRAM]


def _pack(bundle: Path) -> None:
    server = {"type": "python", "mcp_config": {"command": PYTHON[0], "args": PYTHON[1:]}}
    manifest = {"manifest_version": "0.3", "name": "bench", "version": "1.0.0", "server": server}
    with zipfile.ZipFile(bundle, "w") as archive:
        archive.writestr("manifest.json", json.dumps(manifest))


def _session(bench: Bench, command: Sequence[str | Path]) -> tuple[float, float]:
    """Milliseconds to the first answer, and for a call."""

    def call(server: Server) -> float:
        start = time.perf_counter()
        if server.call("work", text="0123456789abcde\n" * 64) != "done":
            raise BenchmarkError("the server answered something else")
        return (time.perf_counter() - start) * 1000

    start = time.perf_counter()
    with bench.shell.spawn(*command, piped=True) as process:
        server = Server(process)
        first = (time.perf_counter() - start) * 1000
        return first, median(call(server) for _ in range(CALLS))


def launch(bench: Bench) -> None:
    """The warm-up rounds fill the cache."""
    bundle = bench.scratch / "bench.mcpb"
    _pack(bundle)
    commands: dict[str, Sequence[str | Path]] = {
        "by itself": PYTHON,
        "launched": [WARDFS, "launch", bundle],
        "with a workspace": [WARDFS, "launch", "--workspace", bench.copy_tree("bare"), bundle],
    }
    samples = bench.in_turns({name: partial(_session, bench, it) for name, it in commands.items()})
    medians = {
        name: (median(start for start, _ in sessions), median(call for _, call in sessions))
        for name, sessions in samples.items()
    }
    own_start, own_call = medians["by itself"]
    print_table(
        ["server", "start (ms)", "added", "a 1 KiB call (ms)", "added"],
        [
            [name, f"{start:.1f}", f"{start - own_start:.1f}", f"{call:.3f}"]
            + [f"{call - own_call:.3f}"]
            for name, (start, call) in medians.items()
        ],
    )


ROWS: dict[str, Row] = {"launch": launch}

"""`wardfs mcp` beside the reference filesystem server, through the same minimal client."""

import json
import subprocess
import time
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from statistics import median
from typing import IO, Any, cast

from . import REPOSITORY, WARDFS, BenchmarkError, processes
from .bench import Bench, Row
from .table import print_table

CLIENTS = REPOSITORY / "tests/clients"
REFERENCE = CLIENTS / "node_modules/reference-2026.8.31/dist/index.js"
READS = 300
TEXT = "0123456789abcde\n" * 64


class Server:
    def __init__(self, process: "subprocess.Popen[bytes]") -> None:
        self._input = cast(IO[bytes], process.stdin)
        self._output = cast(IO[bytes], process.stdout)
        client = {"name": "bench", "version": "1"}
        self.request("initialize", protocolVersion="2025-11-25", capabilities={}, clientInfo=client)
        self._send(method="notifications/initialized")

    def request(self, method: str, **params: object) -> Any:
        self._send(id=1, method=method, params=params)
        return json.loads(self._output.readline())["result"]

    def call(self, tool: str, **arguments: object) -> str:
        result = self.request("tools/call", name=tool, arguments=arguments)
        if result.get("isError"):
            raise BenchmarkError(f"{tool} failed: {result}")
        return cast(str, result["content"][0]["text"])

    def _send(self, **message: object) -> None:
        self._input.write(json.dumps({"jsonrpc": "2.0", **message}).encode() + b"\n")
        self._input.flush()


def _session(bench: Bench, command: Sequence[str | Path], file: Path) -> list[float]:
    """Milliseconds to the first read and for a later one, and the resident MiB of all processes."""

    def read(server: Server, start: float) -> float:
        if server.call("read_text_file", path=str(file)) != TEXT:
            raise BenchmarkError(f"{command[0]} read something else")
        return (time.perf_counter() - start) * 1000

    start = time.perf_counter()
    with bench.shell.spawn(*command, file.parent, piped=True) as process:
        server = Server(process)
        first = read(server, start)
        later = median(read(server, time.perf_counter()) for _ in range(READS))
        resident = sum(processes.memory_bytes(pid, "Rss") for pid in processes.family(process.pid))
        return [first, later, resident / 2**20]


def mcp(bench: Bench) -> None:
    if not REFERENCE.exists():
        subprocess.run(["npm", "ci", "--silent"], cwd=CLIENTS, check=True)
    file = bench.copy_tree("bare") / "one-kibibyte.txt"
    file.write_text(TEXT)
    config = bench.scratch / "many-calls.json"
    config.write_text(json.dumps({"maxOperationsPerMinute": 10 * READS}))

    commands: dict[str, Sequence[str | Path]] = {
        "reference": ["node", REFERENCE],
        "wardfs": [WARDFS, "mcp", "--config", config],
    }
    attempts = {name: partial(_session, bench, command, file) for name, command in commands.items()}
    samples = bench.in_turns(attempts)
    file.unlink()

    titles = ("spawn to first read (ms)", "a 1 KiB read (ms)", "resident memory (MiB)")
    columns = (map(median, zip(*sessions)) for sessions in samples.values())
    print_table(
        ["MCP", *commands, "ratio"],
        [
            [title, f"{theirs:.2f}", f"{ours:.2f}", f"{theirs / ours:.1f}"]
            for title, theirs, ours in zip(titles, *columns)
        ],
    )


ROWS: dict[str, Row] = {"mcp": mcp}

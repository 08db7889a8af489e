"""fs_search_files, through a client, beside ripgrep on the bare folder."""

import json
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from . import WARDFS, BenchmarkError, corpus, processes
from .bench import Bench, Row
from .servers import Server
from .table import print_table

MIB = 2**20
UNPACK_ALL = f"tar -xf {corpus.SOURCE} --no-same-owner --strip-components 1"


@dataclass(frozen=True)
class Query:
    text: str
    regex: bool = False
    indexed: bool = True

    def __str__(self) -> str:
        return f"`{self.text}`" + ", regex" * self.regex + ", no index" * (not self.indexed)


QUERIES = (
    # Selective.
    Query("ext4_mb_regular_allocator"),
    Query("tcp_v4_syn_recv_sock"),
    Query("Memory cgroup out of memory"),
    Query("NFS4ERR_SEQ_MISORDERED"),
    Query(r"xfs_\w+_bmbt_to_iomap|btrfs_sync_file\(", regex=True),
    # These fill a page of 50 files.
    Query("spin_lock_irqsave"),
    Query("->"),
    # These read every file.
    Query(r"\b[A-Z]{31,}\b", regex=True),
    Query("tcp_v4_syn_recv_sock", indexed=False),
)


@dataclass(frozen=True)
class Session:
    server: Server
    pid: int

    def timed(self, tool: str, **arguments: object) -> tuple[float, Any]:
        start = time.perf_counter()
        result = json.loads(self.server.call(tool, **arguments))
        return time.perf_counter() - start, result

    def peak_bytes(self) -> int:
        return sum(processes.peak_bytes(pid) for pid in processes.family(self.pid))

    def cpu_seconds(self) -> float:
        return sum(processes.cpu_seconds(pid) for pid in processes.family(self.pid))


@contextmanager
def _session(bench: Bench, tree: Path, state: Path) -> Iterator[Session]:
    config = bench.scratch / "many-searches.json"
    config.write_text(json.dumps({"maxOperationsPerMinute": 100_000}))
    flags = ("--config", config, "--state-dir", state)
    with bench.shell.spawn(WARDFS, "mcp", *flags, tree, piped=True) as process:
        yield Session(Server(process), process.pid)


def _compare(bench: Bench, session: Session, tree: Path, query: Query) -> list[str]:
    """Both ignore case, as the tool does by default, and must find the same files."""
    found: dict[str, Any] = {}

    def ours() -> float:
        arguments = {"query": query.text, "regex": query.regex, "useIndex": query.indexed}
        seconds, found["ours"] = session.timed("fs_search_files", **arguments)
        return seconds

    def ripgrep() -> float:
        flags = "--hidden --glob '!.git' --ignore-case" + " --fixed-strings" * (not query.regex)
        command = f'rg {flags} --files-with-matches -e "$QUERY" "$PWD" || test $? = 1'
        outcome = bench.shell.run(command, tree, QUERY=query.text)
        found["ripgrep"] = outcome.output.decode().splitlines()
        return outcome.seconds

    medians = bench.medians({"ripgrep": ripgrep, "ours": ours}, warm_ups=1)
    paths = [result["path"] for result in found["ours"]["results"]]
    expected = [str(path) for path in sorted(map(Path, found["ripgrep"]))]
    if paths != (expected[: len(paths)] if "nextCursor" in found["ours"] else expected):
        raise BenchmarkError(f"ripgrep finds other files for {query}")

    theirs, mine = medians["ripgrep"], medians["ours"]
    figures = (f"{theirs * 1000:.0f}", f"{mine * 1000:.1f}", f"{theirs / mine:.1f}")
    return [str(query).replace("|", "\\|"), f"{len(expected):,}", *figures]


def _measure(bench: Bench, tree: Path, queries: tuple[Query, ...]) -> None:
    state = bench.scratch / f"state-of-{tree.name}"
    bench.shell.run("rg --hidden --glob '!.git' --count . . >/dev/null", tree)  # into the cache

    with _session(bench, tree, state) as session:
        cpu_before = session.cpu_seconds()
        seconds, built = session.timed("fs_build_index")
        cores = (session.cpu_seconds() - cpu_before) / seconds
        peak = session.peak_bytes()
    text, files = built["statistics"]["totalSize"], built["statistics"]["fileCount"]
    size = sum(path.stat().st_size for path in state.glob("*/index.db*"))

    with _session(bench, tree, state) as session:
        first, _ = session.timed("fs_search_files", query=queries[0].text)
        rows = [_compare(bench, session, tree, query) for query in queries]
    print_table(["Search", "files", "ripgrep (ms)", "wardfs (ms)", "ratio"], rows)
    print(
        f"\nIndexing {files:,} files of {text / MIB:,.0f} MiB takes {seconds:.2f} s "
        f"({text / MIB / seconds:.0f} MiB/s) on {cores:.1f} cores, in {peak / MIB:.0f} MiB of "
        f"memory. The index is {size / MIB:.1f} MiB, {size / text:.0%} of the text. "
        f"After a restart the first search takes {first * 1000:.0f} ms."
    )


def search(bench: Bench) -> None:
    _measure(bench, bench.files.tree, QUERIES)


def search_linux(bench: Bench) -> None:
    _measure(bench, corpus.unpacked(bench.shell, "whole", UNPACK_ALL), QUERIES[:-2])


ROWS: dict[str, Row] = {"search": search}
SLOW_ROWS: dict[str, Row] = {"search-linux": search_linux}

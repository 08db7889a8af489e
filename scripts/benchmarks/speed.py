"""
The speed table.

Each contender has a copy of the tree to itself, so that none pays for noticing another's changes,
and git's index holds the inode numbers and times that this contender shows. They take turns within
a round, in rotating order, so that a slow moment of the machine falls on all of them.
"""

import os
import platform
import statistics
import tempfile
import time
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path

from . import REPOSITORY, BenchmarkError, corpus
from .contenders import CONTENDERS, wardfs
from .shell import Outcome, Shell
from .table import print_table

WARM_UP_ROUNDS = 2


@dataclass(frozen=True)
class Workload:
    """Only COMMAND is timed. Its output and that of CHECK must be the same for all contenders."""

    title: str
    command: str
    prepare: str = ""
    check: str = ""
    clean: str = ""


UNTAR = 'mkdir unpacked; tar -xf "$ARCHIVE" --no-same-owner -C unpacked'
WRITE = "dd if=/dev/zero of=large bs=1M count=90 status=none"

WORKLOADS = {
    "status": Workload("`git status`", "git status --porcelain --branch"),
    "find": Workload("`find -size`", "find . -name .git -prune -o -type f -size +100k -print"),
    "rg": Workload("`rg` over all files", "rg --count spin_lock_irqsave ."),
    "untar": Workload(
        "untar",
        UNTAR,
        check="find unpacked -type f -printf '%p %s\\n'",
        clean="rm -rf unpacked",
    ),
    "rm": Workload("`rm -rf` of that", "rm -rf unpacked", prepare=UNTAR, check="ls"),
    "write": Workload("write 90 MB", WRITE, check="cksum large", clean="rm large"),
    "read": Workload(
        "read it four times",
        "cat large large large large >/dev/null",
        prepare=WRITE,
        check="cksum large",
        clean="rm large",
    ),
}
ROWS = [*WORKLOADS, "mount", "run", "journal"]


@dataclass(frozen=True)
class Arena:
    shell: Shell
    archive: Path
    folders: dict[str, Path]  # by contender

    def attempt(self, workload: Workload, contender: str) -> Outcome:
        def run(script: str) -> Outcome:
            return self.shell.run(script, self.folders[contender], ARCHIVE=self.archive)

        run(workload.prepare)
        timed = run(workload.command)
        output = timed.output + run(workload.check).output
        run(workload.clean)
        return Outcome(timed.seconds, b"\n".join(sorted(output.splitlines())))

    def medians(self, workload: Workload, rounds: int) -> dict[str, float]:
        names = list(self.folders)
        samples: dict[str, list[float]] = {name: [] for name in names}
        os.sync()
        for number in range(WARM_UP_ROUNDS + rounds):
            first = number % len(names)
            turns = {name: self.attempt(workload, name) for name in names[first:] + names[:first]}
            for name, outcome in turns.items():
                if outcome.output != turns["bare"].output:
                    raise BenchmarkError(f"{workload.title} gives another result through {name}")
                samples[name].append(outcome.seconds)
        return {name: statistics.median(samples[name][WARM_UP_ROUNDS:]) for name in names}


def _open_arena(stack: ExitStack, shell: Shell, files: corpus.Corpus, scratch: Path) -> Arena:
    folders = {}
    for name, contender in CONTENDERS.items():
        # The files keep their old times, so git never finds one as new as its index and rereads it.
        shell.run('cp -a "$TREE" "$COPY"', scratch, TREE=files.tree, COPY=name)
        folders[name] = stack.enter_context(contender(shell, scratch / name))
        shell.run("git update-index --refresh", folders[name])
    return Arena(shell, files.archive, folders)


def _row(arena: Arena, workload: Workload, rounds: int) -> list[str]:
    medians = arena.medians(workload, rounds)
    bare = medians.pop("bare")
    return [workload.title, f"{bare * 1000:.1f}", *(f"{s / bare:.2f}" for s in medians.values())]


def _mount_seconds(shell: Shell, folder: Path) -> float:
    start = time.perf_counter()
    with wardfs(shell, folder):
        return time.perf_counter() - start


def _describe_run(shell: Shell, folder: Path, rounds: int) -> str:
    """From start to exit. What the state folder gains shows that the tree is not copied."""
    state = shell.home / "run-state"

    def run(script: str) -> Outcome:
        return shell.run(script, folder, WARDFS=REPOSITORY / "build/wardfs", STATE=state)

    def kibibytes(path: str) -> int:
        return int(run(f"du -sk {path}").output.split()[0])

    command = '"$WARDFS" run --state-dir "$STATE" -- true 2>&1'
    times = [run(command).seconds for _ in range(WARM_UP_ROUNDS + rounds)][WARM_UP_ROUNDS:]
    kept = kibibytes('"$STATE"')
    return (
        f"`wardfs run -- true` takes {statistics.median(times) * 1000:.0f} ms, "
        f"and keeps {kept:,} KiB of state for a tree of {kibibytes('.'):,} KiB."
    )


def _describe(shell: Shell, files: corpus.Corpus, rounds: int) -> str:
    def output(script: str) -> str:
        return shell.run(script, files.tree, ARCHIVE=files.archive).output.decode().strip()

    tracked = output("git ls-files | wc -l")
    archived = output('tar -tf "$ARCHIVE" | wc -l')
    return (
        f"{int(tracked):,} files of Linux 6.1 on {output('findmnt -no FSTYPE -T .')}; "
        f"the archive has {int(archived):,} entries.\n"
        f"Kernel {platform.release()}, {len(os.sched_getaffinity(0))} cores, "
        f"{output('bindfs --version').splitlines()[0]}. "
        f"Warm, median of {rounds}; ratios to the bare folder.\n"
    )


def _describe_journal(shell: Shell, archive: Path, folder: Path) -> str:
    """Removes files that were there before the run, and looks for their inodes in the journal."""

    def inodes(top: Path) -> set[int]:
        return {path.lstat().st_ino for path in top.rglob("*") if path.is_file()}

    seconds = {}
    folder.mkdir()
    for name in ("bare", "wardfs"):
        shell.run(UNTAR, folder, ARCHIVE=archive)
        os.sync()
        removed = inodes(folder)
        with CONTENDERS[name](shell, folder) as view:
            seconds[name] = shell.run("rm -rf unpacked", view).seconds
    [journal] = shell.home.glob(f".local/state/wardfs/{folder.name}-*/journal")
    kept = set().union(*map(inodes, journal.glob("[0-9]*/")))
    return (
        f"`rm -rf` of {len(removed):,} older files takes {seconds['wardfs'] * 1000:.0f} ms "
        f"({seconds['bare'] * 1000:.0f} bare); the journal keeps {len(kept & removed):,} "
        f"by renaming, and copies {len(kept - removed):,}."
    )


def report(rows: Sequence[str], rounds: int) -> None:
    with ExitStack() as stack:
        # Beside the corpus, because /tmp is often in memory.
        scratch = Path(stack.enter_context(tempfile.TemporaryDirectory(dir=corpus.cache_folder())))
        shell = Shell(scratch / "home")
        shell.home.mkdir()
        files = corpus.load(shell)
        print(_describe(shell, files, rounds), flush=True)

        arena = _open_arena(stack, shell, files, scratch)
        if table := [_row(arena, WORKLOADS[row], rounds) for row in rows if row in WORKLOADS]:
            print_table(["Workload", "bare (ms)", *list(CONTENDERS)[1:]], table)
        if "mount" in rows:
            times = [_mount_seconds(shell, scratch / "bare") for _ in range(rounds)]
            print(f"\n`wardfs mount` takes {statistics.median(times) * 1000:.0f} ms.")
        if "run" in rows:
            print(_describe_run(shell, scratch / "bare", rounds))
        if "journal" in rows:
            print(_describe_journal(shell, files.archive, scratch / "older"))

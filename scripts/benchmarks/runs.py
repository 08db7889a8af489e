"""What starting a view costs, and keeping what a run removes."""

import os
from pathlib import Path

from . import WARDFS
from .bench import Bench, Row
from .contenders import CONTENDERS
from .workloads import UNTAR


def mount(bench: Bench) -> None:
    folder = bench.copy_tree("bare")
    view = bench.scratch / "mount.view"
    view.mkdir()

    def attempt() -> float:
        variables = {"WARDFS": WARDFS, "VIEW": view}
        seconds = bench.shell.run('"$WARDFS" mount . "$VIEW"', folder, **variables).seconds
        bench.shell.run('"$WARDFS" unmount "$VIEW"', folder, **variables)
        return seconds

    print(f"`wardfs mount` takes {bench.medians({'': attempt})[''] * 1000:.0f} ms.")


def run(bench: Bench) -> None:
    """From start to exit. What the state folder gains shows that the tree is not copied."""
    folder = bench.copy_tree("bare")
    state = bench.scratch / "run-state"

    def attempt() -> float:
        command = '"$WARDFS" run --state-dir "$STATE" -- true 2>&1'
        return bench.shell.run(command, folder, WARDFS=WARDFS, STATE=state).seconds

    def kibibytes(path: Path) -> int:
        return int(bench.shell.run("du -sk .", path).output.split()[0])

    print(
        f"`wardfs run -- true` takes {bench.medians({'': attempt})[''] * 1000:.0f} ms, "
        f"and keeps {kibibytes(state):,} KiB of state for a tree of {kibibytes(folder):,} KiB."
    )


def journal(bench: Bench) -> None:
    """Removes files that were there before the run, and looks for their inodes in the journal."""

    def inodes(top: Path) -> set[int]:
        return {path.lstat().st_ino for path in top.rglob("*") if path.is_file()}

    seconds = {}
    folder = bench.scratch / "older"
    folder.mkdir()
    for name in ("bare", "wardfs"):
        bench.shell.run(UNTAR, folder, ARCHIVE=bench.files.archive)
        os.sync()
        removed = inodes(folder)
        with CONTENDERS[name](bench.shell, folder) as view:
            seconds[name] = bench.shell.run("rm -rf unpacked", view.path).seconds
    [store] = bench.shell.home.glob(f".local/state/wardfs/{folder.name}-*/journal")
    kept = set().union(*map(inodes, store.glob("[0-9]*/")))
    print(
        f"`rm -rf` of {len(removed):,} older files takes {seconds['wardfs'] * 1000:.0f} ms "
        f"({seconds['bare'] * 1000:.0f} bare); the journal keeps {len(kept & removed):,} "
        f"by renaming, and copies {len(kept - removed):,}."
    )


ROWS: dict[str, Row] = {"mount": mount, "run": run, "journal": journal}

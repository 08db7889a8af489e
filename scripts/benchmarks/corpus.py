"""The files that are measured: part of Linux 6.1, unpacked once into the person's cache."""

import os
import shutil
import sys
from dataclasses import dataclass
from pathlib import Path

from .shell import Shell

SOURCE = Path("/usr/src/linux-source-6.1.tar.xz")
FOLDERS = ("fs", "net", "kernel", "mm", "include", "lib")
ARCHIVED_FOLDERS = ("fs", "kernel", "mm")
PROJECT_FOLDERS = ("arch", "build", "include", "lib", "scripts")

UNPACK = f"""
mkdir tree
cd tree
tar -xf {SOURCE} --no-same-owner --strip-components 1 \
    {" ".join(f"linux-source-6.1/{folder}" for folder in FOLDERS)}
tar -cf ../archive.tar {" ".join(ARCHIVED_FOLDERS)}
git init -q -b main
git add --force .
git -c user.name=bench -c user.email=bench@example.org -c gc.auto=0 commit -qm 'Linux 6.1'
git gc -q
"""

UNPACK_PROJECT = f"""
tar -xf {SOURCE} --no-same-owner --strip-components 2 \
    {" ".join(f"linux-source-6.1/tools/{folder}" for folder in PROJECT_FOLDERS)}
"""


@dataclass(frozen=True)
class Corpus:
    tree: Path  # a git repository
    archive: Path
    project: Path  # enough of tools/ to build libperf


def cache_folder() -> Path:
    folder = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "wardfs-bench"
    folder.mkdir(parents=True, exist_ok=True)
    return folder


def unpacked(shell: Shell, name: str, script: str) -> Path:
    """The folder that SCRIPT fills, the first time."""
    folder = cache_folder() / f"{name}-{SOURCE.stat().st_size}"
    if not folder.exists():
        print(f"bench: unpacking {SOURCE} into {folder}", file=sys.stderr)
        partial = folder.with_suffix(".partial")
        shutil.rmtree(partial, ignore_errors=True)
        partial.mkdir()
        shell.run(script, partial)
        partial.rename(folder)
    return folder


def load(shell: Shell) -> Corpus:
    folder = unpacked(shell, "linux", UNPACK)
    return Corpus(folder / "tree", folder / "archive.tar", unpacked(shell, "tools", UNPACK_PROJECT))

"""Trees of files, written from a dictionary and read back into one."""

import os
import stat
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class Link:
    target: str | Path


Tree = Mapping[str, str | bytes | Link | None]


def write_tree(base: Path, tree: Tree) -> None:
    """Keys are relative paths. A value is a file's content, a Link, or None for a folder."""
    for name, content in tree.items():
        path = base / name
        path.parent.mkdir(parents=True, exist_ok=True)
        if content is None:
            path.mkdir(exist_ok=True)
        elif isinstance(content, Link):
            path.symlink_to(content.target)
        else:
            path.write_bytes(content.encode() if isinstance(content, str) else content)


def snapshot(base: Path) -> dict[str, tuple[str, bytes]]:
    """The mode, and the content or link target, of everything under BASE."""
    return {str(path.relative_to(base)): _describe(path) for path in base.rglob("*")}


def _describe(path: Path) -> tuple[str, bytes]:
    mode = path.lstat().st_mode
    if stat.S_ISLNK(mode):
        return stat.filemode(mode), os.readlink(bytes(path))
    return stat.filemode(mode), path.read_bytes() if stat.S_ISREG(mode) else b""

"""For tests of the journal: all that an undo restores, and random work for it to take back."""

import json
import mmap
import os
import random
import stat
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from . import libc
from .world import Argument, World


@contextmanager
def mounted(world: World, *source: Argument) -> Iterator[Path]:
    """A filesystem for the state, in a test that is marked `root`."""
    state = world.root / "state"
    state.mkdir(exist_ok=True)
    world.run("mount", *source, state)
    try:
        yield state
    finally:
        world.run("umount", "--lazy", state)


def picture(base: Path) -> dict[str, dict[str, object]]:
    """Type, mode, owner, time, content, xattrs and hard links of BASE and everything in it."""
    entries = {".": base, **{str(path.relative_to(base)): path for path in _walk(base)}}
    names: dict[int, list[str]] = {}
    for name, path in sorted(entries.items()):
        names.setdefault(path.lstat().st_ino, []).append(name)
    return {name: _describe(path, names) for name, path in entries.items()}


def without_folder_times(entries: dict[str, dict[str, object]]) -> dict[str, dict[str, object]]:
    """For after a kill: a step that stalled leaves its folder a time that passes for another's."""
    return {
        name: entry | {"modified": None} if str(entry["mode"]).startswith("d") else entry
        for name, entry in entries.items()
    }


def _walk(base: Path) -> list[Path]:
    levels = os.walk(base)
    return sorted(Path(top, name) for top, folders, files in levels for name in folders + files)


def _describe(path: Path, names: dict[int, list[str]]) -> dict[str, object]:
    status = path.lstat()
    keys = os.listxattr(path, follow_symlinks=False)
    return {
        "mode": stat.filemode(status.st_mode),
        "owner": (status.st_uid, status.st_gid),
        "modified": status.st_mtime_ns,
        "content": path.read_bytes() if stat.S_ISREG(status.st_mode) else None,
        "target": os.readlink(path) if stat.S_ISLNK(status.st_mode) else None,
        "xattrs": {key: os.getxattr(path, key, follow_symlinks=False) for key in keys},
        "names": names[status.st_ino],
    }


def json_lines(world: World, *arguments: Argument) -> list[Any]:
    return [json.loads(line) for line in world.wardfs(*arguments, "--json").stdout.splitlines()]


def undo(world: World, *arguments: Argument) -> dict[str, Any]:
    result: dict[str, Any] = json_lines(world, "undo", "--yes", *arguments)[0]
    return result


def listed(result: dict[str, Any], action: str) -> list[str]:
    return [row["path"] for row in result["actions"] if row["action"] == action]


def journal_folder(world: World, *flags: Argument) -> Path:
    return Path(world.wardfs("audit", "path", *flags).stdout.rstrip("\n")).parent / "journal"


def run_script(world: World, script: str, *flags: Argument, **options: Any) -> None:
    """One whole run, in which a shell script works."""
    view = world.mount(*flags, **options)
    world.sh(script, cwd=view)
    world.unmount(view)


class Vandal:
    """Seeded operations on few names, so that they collide. Those that fail are part of it."""

    def __init__(self, base: Path, seed: int) -> None:
        self.base = base
        self.random = random.Random(seed)
        self.operations: list[Callable[[], object]] = [
            *[lambda: self.new().write_bytes(self.content())] * 3,
            *[lambda: self.new().mkdir()] * 2,
            *[lambda: self.any().rename(self.new())] * 2,
            lambda: self.any().rename(self.any()),
            lambda: libc.rename(self.any(), self.any(), libc.RENAME_EXCHANGE),
            lambda: self.any().unlink(),
            lambda: self.any().rmdir(),
            lambda: self.remove_tree(self.any()),
            lambda: os.link(self.file(), self.new()),
            lambda: self.new().symlink_to(f"nowhere-{self.random.randrange(9)}"),
            lambda: os.truncate(self.file(), self.random.randrange(100_000)),
            lambda: self.plain().chmod(0o700 | self.random.randrange(0o100)),
            lambda: self.file().chmod(0o644),
            lambda: os.utime(self.any(), ns=(0, self.time_ns()), follow_symlinks=False),
            lambda: os.setxattr(self.plain(), self.xattr(), self.random.randbytes(9)),
            lambda: os.removexattr(self.plain(), self.xattr()),
            self.append,
            self.write_mapped,
            self.write_unlinked,
            self.write_unseen,
        ]

    def work(self, count: int) -> None:
        for _ in range(count):
            with suppress(OSError, IndexError, ValueError):
                self.random.choice(self.operations)()

    def any(self, accepts: Callable[[int], bool] = bool) -> Path:
        return self.random.choice([p for p in _walk(self.base) if accepts(p.lstat().st_mode)])

    def file(self) -> Path:
        return self.any(stat.S_ISREG)

    def plain(self) -> Path:
        return self.any(lambda mode: not stat.S_ISLNK(mode))

    def new(self) -> Path:
        folders = [self.base, *(p for p in _walk(self.base) if stat.S_ISDIR(p.lstat().st_mode))]
        return self.random.choice(folders) / self.random.choice(["a", "b", "c", "d e", "é\n"])

    def time_ns(self) -> int:
        return self.random.getrandbits(60)

    def xattr(self) -> str:
        return self.random.choice(["user.one", "user.two"])

    def content(self) -> bytes:
        if self.random.random() < 0.2:
            return self.random.randbytes(self.random.choice([0, 50, 90_000]))
        return b"".join(b"line %d\n" % self.random.randrange(9) for _ in range(9))

    def remove_tree(self, path: Path) -> None:
        for inner in [*reversed([] if path.is_symlink() else _walk(path)), path]:
            (os.rmdir if stat.S_ISDIR(inner.lstat().st_mode) else os.unlink)(inner)

    def append(self) -> None:
        with self.file().open("ab") as file:
            file.write(self.content())

    def write_mapped(self) -> None:
        with self.file().open("r+b") as file, mmap.mmap(file.fileno(), 0) as mapped:
            mapped[self.random.randrange(len(mapped))] ^= 0xFF
            mapped.flush()

    def write_unlinked(self) -> None:
        path = self.file()
        with path.open("r+b") as file:
            path.unlink()
            file.write(b"after its name went")

    def write_unseen(self) -> None:
        """Leaves the size and the time as they were."""
        path = self.file()
        status = path.stat()
        with path.open("r+b") as file:
            file.write(self.random.randbytes(min(status.st_size, 4)))
        os.utime(path, ns=(status.st_atime_ns, status.st_mtime_ns))

"""The ways of reaching a folder."""

import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from pathlib import Path

from . import WARDFS, BenchmarkError, processes
from .shell import Shell


@dataclass(frozen=True)
class View:
    path: Path
    daemon: int | None = None

    def cpu_seconds(self) -> float:
        return processes.settled_cpu_seconds(self.daemon) if self.daemon else 0


Contender = Callable[[Shell, Path], AbstractContextManager[View]]


@contextmanager
def _mounted(shell: Shell, folder: Path, *command: str | Path) -> Iterator[View]:
    view = folder.with_suffix(".view")
    view.mkdir(exist_ok=True)
    with shell.spawn(*command, "-f", folder, view) as daemon:
        try:
            while not view.is_mount():
                if daemon.poll() is not None:
                    raise BenchmarkError(f"{command[0]} cannot mount {folder}")
                time.sleep(0.01)
            yield View(view, daemon.pid)
        finally:
            if daemon.poll() is None:
                shell.run('fusermount3 -uz "$VIEW"', shell.home, VIEW=view)


@contextmanager
def bare(_: Shell, folder: Path) -> Iterator[View]:
    yield View(folder)


def bindfs(shell: Shell, folder: Path) -> AbstractContextManager[View]:
    return _mounted(shell, folder, "bindfs", "--no-allow-other")


def wardfs(shell: Shell, folder: Path, *flags: str | Path) -> AbstractContextManager[View]:
    """With the default policy, audit and journal, since the shell's home holds no settings."""
    return _mounted(shell, folder, WARDFS, "mount", *flags)


CONTENDERS: dict[str, Contender] = {"bare": bare, "bindfs": bindfs, "wardfs": wardfs}

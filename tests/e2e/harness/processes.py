"""Finds what a world started, daemons included, by a variable that all of it inherits."""

import os
import signal
from contextlib import suppress
from pathlib import Path

from .checks import wait_until

MARKER = "TEST_WORLD"


def started_in(root: Path) -> list[int]:
    marker = os.fsencode(f"{MARKER}={root}")
    found = []
    for pid in filter(str.isdigit, os.listdir("/proc")):
        with suppress(OSError), open(f"/proc/{pid}/environ", "rb", buffering=0) as environ:
            if marker in environ.readall().split(b"\0"):
                found.append(int(pid))
    return found


def serves_fuse(pid: int) -> bool:
    with suppress(OSError):
        for descriptor in Path(f"/proc/{pid}/fd").iterdir():
            with suppress(OSError):
                if os.readlink(descriptor) == "/dev/fuse":
                    return True
    return False


def is_asleep(pid: int) -> bool:
    return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[0] in "SD"


def kill(pid: int) -> None:
    with suppress(ProcessLookupError, PermissionError):
        os.kill(pid, signal.SIGKILL)


def kill_group(leader: int) -> None:
    with suppress(ProcessLookupError, PermissionError):
        os.killpg(leader, signal.SIGKILL)


def children(pid: int) -> list[int]:
    return [int(child) for child in Path(f"/proc/{pid}/task/{pid}/children").read_text().split()]


def _of_each_thread(pid: int, name: str) -> list[str]:
    texts = []
    with suppress(OSError):
        for thread in Path(f"/proc/{pid}/task").iterdir():
            with suppress(OSError):
                texts.append((thread / name).read_text())
    return texts


def thread_states(pid: int) -> set[str]:
    """The letters that ps shows. None is left once the process has been reaped."""
    return {stat.rpartition(")")[2].split()[0] for stat in _of_each_thread(pid, "stat")}


def thread_waits(pid: int) -> list[str]:
    """The functions of the kernel in which its threads sleep."""
    return _of_each_thread(pid, "wchan")


def freeze(pid: int) -> None:
    """Returns once each thread has stopped, or waits where no signal reaches it."""
    os.kill(pid, signal.SIGSTOP)
    wait_until(lambda: thread_states(pid) <= {"T", "D"}, "the process to stop")


def has_ended(pid: int) -> bool:
    return thread_states(pid) <= {"Z"}


def named(program: str, folder: Path) -> list[int]:
    """Those of started_in that run PROGRAM."""
    found = []
    for pid in started_in(folder):
        try:
            if Path(f"/proc/{pid}/comm").read_text() == f"{program}\n":
                found.append(pid)
        except OSError:
            pass
    return found

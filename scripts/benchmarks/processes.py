"""What a running process costs."""

import ctypes
import re
import time
from pathlib import Path

# Longer than the guard lets audit rows gather.
QUIET_SECONDS = 0.15


def cpu_seconds(pid: int) -> float:
    clock = ctypes.c_int()
    if error := ctypes.CDLL(None).clock_getcpuclockid(pid, ctypes.byref(clock)):
        raise OSError(error, f"no CPU clock for process {pid}")
    return time.clock_gettime(clock.value)


def settled_cpu_seconds(pid: int) -> float:
    """Waits for the work that it put off, so that this is counted, and slows nobody's next turn."""
    before, after = 0.0, cpu_seconds(pid)
    while after - before > 0.001:
        time.sleep(QUIET_SECONDS)
        before, after = after, cpu_seconds(pid)
    return after


def memory_bytes(pid: int, field: str) -> int:
    """FIELD is one of smaps_rollup's, such as Rss."""
    rollup = Path(f"/proc/{pid}/smaps_rollup").read_text()
    return 1024 * int(re.findall(rf"^{field}: +(\d+) kB", rollup, re.MULTILINE)[0])


def peak_bytes(pid: int) -> int:
    """The most that it has had resident."""
    status = Path(f"/proc/{pid}/status").read_text()
    return 1024 * int(re.findall(r"^VmHWM:\s+(\d+) kB", status, re.MULTILINE)[0])


def family(pid: int) -> list[int]:
    """The process and all below it."""
    lists = Path(f"/proc/{pid}/task").glob("*/children")
    children = [int(child) for file in lists for child in file.read_text().split()]
    return [pid, *(member for child in children for member in family(child))]

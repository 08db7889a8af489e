"""Tells when a virtual machine's host held its cores back, which slows a mount most."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

STOLEN = 7  # the column of /proc/stat; those after it repeat earlier ones
TOLERATED_SHARE = 0.03


def _ticks() -> list[int]:
    return [int(word) for word in Path("/proc/stat").read_text().split()[1:][:STOLEN + 1]]


@contextmanager
def noise_reported() -> Iterator[None]:
    before = _ticks()
    yield
    spent = [now - then for now, then in zip(_ticks(), before)]
    if (share := spent[STOLEN] / max(sum(spent), 1)) > TOLERATED_SHARE:
        print(f"\nThe host took {share:.0%} of the cores' time, so times are inflated.")

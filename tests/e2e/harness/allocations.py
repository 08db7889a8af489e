"""Makes the allocations of a wardfs process fail, by preloading failing_malloc.c."""

import struct
from collections.abc import Iterator
from pathlib import Path

from .world import World

SOURCE = Path(__file__).with_name("failing_malloc.c")
MAX_ROUNDS = 400
# The offsets in `struct plan`.
FAILS_NEW_SITES, ONE_IN, DRAWS, FAILURES = range(0, 16, 4)


class FailingMalloc:
    """Run a program `through` this. No allocation fails until a method says so."""

    def __init__(self, world: World) -> None:
        library, self._plan = world.root / "failing_malloc.so", world.root / "failing_malloc.plan"
        # -O2 makes tail calls, so LeakSanitizer still knows the loader's allocations as its own.
        world.run("cc", "-shared", "-fPIC", "-O2", "-Wall", "-Werror", "-o", library, SOURCE)
        self._plan.write_bytes(bytes(FAILURES + 4))
        self.through = [
            "env",
            f"LD_PRELOAD={library}",
            f"FAILING_MALLOC={self._plan}",
            f"ASAN_OPTIONS={world.env['ASAN_OPTIONS']}:verify_asan_link_order=0",
        ]

    def failures(self) -> int:
        count: int = struct.unpack_from("I", self._plan.read_bytes(), FAILURES)[0]
        return count

    def each_site_once(self) -> Iterator[int]:
        """Numbers rounds, in which each call site fails once, until one round finds no new site."""
        self._set(FAILS_NEW_SITES, 1)
        for number in range(MAX_ROUNDS):
            before = self.failures()
            yield number
            if self.failures() == before:
                return
        raise AssertionError(f"allocations still fail after {MAX_ROUNDS} rounds")

    def at_random(self, one_in: int, seed: int = 0) -> None:
        """With 0 for ONE_IN, none fails."""
        self._set(DRAWS, seed << 20)
        self._set(ONE_IN, one_in)

    def _set(self, offset: int, value: int) -> None:
        with self._plan.open("r+b") as plan:
            plan.seek(offset)
            plan.write(struct.pack("I", value))

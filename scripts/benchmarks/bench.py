"""What every row of the benchmark works with."""

import statistics
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

from .corpus import Corpus
from .shell import Shell

WARM_UP_ROUNDS = 2

Sample = TypeVar("Sample")


@dataclass(frozen=True)
class Bench:
    shell: Shell
    scratch: Path
    files: Corpus
    rounds: int

    def copy_tree(self, name: str) -> Path:
        """The files keep their times, so git never finds one as new as its index and rereads it."""
        copy = self.scratch / name
        if not copy.exists():
            self.shell.run('cp -a "$TREE" "$COPY"', self.scratch, TREE=self.files.tree, COPY=copy)
        return copy

    def in_turns(
        self, attempts: Mapping[str, Callable[[], Sample]], warm_ups: int = WARM_UP_ROUNDS
    ) -> dict[str, list[Sample]]:
        """The order rotates, so that a slow moment of the machine falls on all of them."""
        names = list(attempts)
        samples: dict[str, list[Sample]] = {name: [] for name in names}
        for number in range(warm_ups + self.rounds):
            first = number % len(names)
            for name in names[first:] + names[:first]:
                samples[name].append(attempts[name]())
        return {name: samples[name][warm_ups:] for name in names}

    def medians(
        self, attempts: Mapping[str, Callable[[], float]], warm_ups: int = WARM_UP_ROUNDS
    ) -> dict[str, float]:
        samples = self.in_turns(attempts, warm_ups)
        return {name: statistics.median(values) for name, values in samples.items()}


Row = Callable[[Bench], None]

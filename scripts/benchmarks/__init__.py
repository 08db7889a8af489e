"""The parts of scripts/bench."""

from pathlib import Path

REPOSITORY = Path(__file__).resolve().parents[2]
WARDFS = REPOSITORY / "build/wardfs"


class BenchmarkError(Exception):
    pass

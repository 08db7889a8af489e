"""Runs and times commands, untouched by the person's own settings."""

import os
import subprocess
import time
from dataclasses import dataclass
from pathlib import Path

from . import BenchmarkError


@dataclass(frozen=True)
class Outcome:
    seconds: float
    output: bytes


@dataclass(frozen=True)
class Shell:
    home: Path

    def spawn(self, *command: str | Path, piped: bool = False) -> "subprocess.Popen[bytes]":
        stream = subprocess.PIPE if piped else subprocess.DEVNULL
        return subprocess.Popen(
            command,
            cwd=self.home,
            env=self._environment(),
            stdin=stream,
            stdout=stream,
            stderr=subprocess.DEVNULL if piped else None,
        )

    def run(self, script: str, folder: Path, **variables: str | Path) -> Outcome:
        environment = self._environment() | {name: str(value) for name, value in variables.items()}
        start = time.perf_counter()
        result = subprocess.run(
            ["sh", "-ec", script],
            cwd=folder,
            env=environment,
            stdin=subprocess.DEVNULL,
            capture_output=True,
        )
        seconds = time.perf_counter() - start
        # git only warns of a folder that it cannot read, so any complaint is a failure.
        if result.returncode != 0 or result.stderr:
            complaint = result.stderr.decode(errors="replace").strip()
            raise BenchmarkError(f"`{script}` in {folder} gave {result.returncode}: {complaint}")
        return Outcome(seconds, result.stdout)

    def _environment(self) -> dict[str, str]:
        return {
            "PATH": os.environ["PATH"],
            "HOME": str(self.home),
            "LC_ALL": "C",
            "GIT_CONFIG_NOSYSTEM": "1",
        }

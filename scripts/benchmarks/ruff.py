"""The ruff that wardfs's rules are compared with."""

import shutil
import subprocess
from pathlib import Path

from . import BenchmarkError, corpus

VERSION = "0.16.9"


def ruff_program() -> Path:
    prefix = corpus.cache_folder() / f"ruff-{VERSION}"
    if not (prefix / "bin/ruff").exists():
        if not shutil.which("micromamba"):
            raise BenchmarkError(f"install micromamba, or put ruff {VERSION} in {prefix}/bin")
        create = ["micromamba", "create", "--quiet", "--yes", "--channel=conda-forge"]
        subprocess.run([*create, f"--prefix={prefix}", f"ruff={VERSION}"], check=True)
    return prefix / "bin/ruff"


def ruff_flags(codes: list[str]) -> list[str]:
    return [
        *("check", "--isolated", "--no-cache", "--exit-zero", "--preview", "--quiet"),
        *("--target-version=py312", "--output-format=json", f"--select={','.join(codes)}"),
        "--config=lint.pydocstyle.convention='google'",
    ]

"""Node, for the packages that tests/clients pins."""

import os
import shutil
import subprocess

import pytest

from .world import REPOSITORY

CLIENTS = REPOSITORY / "tests/clients"


def find_node(major: int) -> str:
    """The system's Node if it is new enough, else the one that scripts/test installs."""
    assert (CLIENTS / "node_modules").is_dir(), f"run `npm ci` in {CLIENTS}"
    for node in ["node", f"{REPOSITORY}/build-node/bin/node"]:
        if not shutil.which(node):
            continue
        version = subprocess.check_output([node, "--version"], text=True)
        if int(version[1:].partition(".")[0]) >= major:
            return node

    reason = f"this needs Node {major} or later; scripts/test gets it if micromamba is installed"
    if os.environ.get("CI"):
        pytest.fail(reason)
    pytest.skip(reason)

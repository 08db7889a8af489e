"""Unusual places for a guard to run in."""

import signal
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from subprocess import Popen

import pytest

from . import mounts
from .checks import wait_until
from .world import World


@contextmanager
def other_filesystem(world: World, source: Path, at: Path) -> Iterator[Popen[str]]:
    """Shows SOURCE at AT, uncached: another device, whose changes at the source raise no events."""
    uncached = "attr_timeout=0,entry_timeout=0,negative_timeout=0"
    server = world.spawn("bindfs", "-f", "--no-allow-other", "-o", uncached, source, at)
    wait_until(lambda: mounts.is_mounted(at), "bindfs to mount")
    try:
        yield server
    finally:
        for mount in mounts.under(at):
            mount.detach()


@contextmanager
def stopped(process: Popen[str]) -> Iterator[None]:
    process.send_signal(signal.SIGSTOP)
    try:
        yield
    finally:
        process.send_signal(signal.SIGCONT)


def private_namespaces(world: World) -> list[str]:
    """A wrapper that makes a command root of new user and mount namespaces; or skips the test."""
    wrapper = ["unshare", "--map-root-user", "--mount", "--propagation", "unchanged"]
    if (probe := world.run(*wrapper, "true", check=False)).returncode != 0:
        pytest.skip(f"needs user namespaces: {probe.stderr.strip()}")
    return wrapper

"""Fixtures of the end-to-end tests, which run $WARDFS_BINARY (by default build/wardfs)."""

import os
from collections.abc import Iterator
from pathlib import Path

import pytest

pytest.register_assert_rewrite("harness")

from harness import World, mounts, users  # noqa: E402
from harness.agents import agents, agents_path, model  # noqa: E402, F401
from harness.jails import any_world  # noqa: E402, F401
from harness.registry import registry  # noqa: E402, F401


@pytest.fixture(scope="session", autouse=True)
def private_namespace() -> None:
    if os.geteuid() == 0:
        mounts.enter_private_namespace()


@pytest.fixture
def world() -> Iterator[World]:
    """A scratch world, not yet mounted, that belongs to whoever runs the tests."""
    with World(users.current()) as made:
        yield made


@pytest.fixture
def user_world() -> Iterator[World]:
    """A world whose programs never run as root. Reach its views through them alone."""
    with World(users.ordinary()) as made:
        yield made


@pytest.fixture
def view(world: World) -> Path:
    """The world's workspace, empty and mounted with the default policy."""
    return world.mount()

"""
Fixtures of the end-to-end tests, which run $WARDFS_BINARY (by default build/wardfs).

Tests run as an ordinary user. Started by root, each pytest process first runs those marked `root`
or `invoker`, and then becomes `nobody` for good: FUSE keeps a process out of a user's view for as
long as it could become root again.
"""

import os
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

import pytest

pytest.register_assert_rewrite("harness")

from harness import World, mounts, users  # noqa: E402
from harness.agents import agents, agents_path, model  # noqa: E402, F401
from harness.jails import any_world  # noqa: E402, F401
from harness.registry import registry  # noqa: E402, F401
from harness.world import BINARY, REPOSITORY  # noqa: E402

STARTED_BY_ROOT = os.geteuid() == 0


def keeps_its_user(item: pytest.Item) -> bool:
    """The scripted model takes a network namespace of its own if it can, which only root can."""
    marks = {mark.name for mark in item.iter_markers()}
    return bool(marks & {"root", "invoker"}) or "model" in getattr(item, "fixturenames", ())


@pytest.hookimpl(tryfirst=True)  # type: ignore[misc]
def pytest_collection_finish(session: pytest.Session) -> None:
    """Sorts after every plugin has, and before xdist notes the order."""
    session.items.sort(key=lambda item: not keeps_its_user(item))


@pytest.fixture(scope="session")
def private_namespace() -> None:
    if STARTED_BY_ROOT:
        mounts.enter_private_namespace()


@pytest.fixture(autouse=True)
def right_user(request: pytest.FixtureRequest, private_namespace: None) -> None:
    if not STARTED_BY_ROOT:
        if request.node.get_closest_marker("root"):
            pytest.skip("needs root")
    elif keeps_its_user(request.node):
        assert os.geteuid() == 0, "this process gave up root for a test that was put before this"
    elif os.geteuid() == 0:
        mounts.open_way_to([REPOSITORY, BINARY.parent])
        users.become(users.ordinary())
        assert os.access(__file__, os.R_OK), f"{REPOSITORY} is closed to others: chmod -R go+rX it"


@pytest.fixture
def tmp_path() -> Iterator[Path]:
    """Replaces pytest's own, which lies in a folder that only the invoker may enter."""
    with TemporaryDirectory(prefix="wardfs-test-") as folder:
        yield Path(folder)


@pytest.fixture
def world() -> Iterator[World]:
    """A scratch world, not yet mounted, that belongs to the user of the test."""
    with World(users.current()) as made:
        yield made


@pytest.fixture
def user_world() -> Iterator[World]:
    """An ordinary user's world, for a test that may run as root. Root cannot enter its views."""
    with World(users.ordinary()) as made:
        yield made


@pytest.fixture
def view(world: World) -> Path:
    """The world's workspace, empty and mounted with the default policy."""
    return world.mount()

"""Links that lead out of the workspace, or around the view."""

import os
from errno import EACCES, ELOOP

import pytest
from harness import Link, raises_errno


@pytest.fixture
def outside(world):
    world.write({"outside/file": "outside", "outside/bin/python3": "no interpreter"}, world.root)
    world.write({"a/file": "inside", "here": Link("."), ".env": "secret"})
    return world.root / "outside"


@pytest.mark.parametrize(
    "target",
    ["{}/file", "../outside/file", "..", "here/..", "missing/../../x", "{}/bin/python3", "/"],
)
def test_link_that_leads_outside_is_neither_made_nor_followed(world, outside, target):
    world.write({"old": Link(target.format(outside))})
    view = world.mount()

    with raises_errno(EACCES):
        (view / "new").symlink_to(target.format(outside))
    for follow in os.stat, os.readlink:
        with raises_errno(EACCES):
            follow(view / "old")
    (view / "old").unlink()


@pytest.mark.parametrize(
    "folder", ["{workspace}", "../../workspace", "{view}", "{view}/../workspace", "{root}/back"]
)
def test_link_into_the_workspace_does_not_lead_around_the_view(world, outside, folder):
    folder = folder.format(workspace=world.workspace, view=world.mountpoint, root=world.root)
    world.write({"back": Link(world.workspace)}, world.root)
    world.write({"a/good": Link(f"{folder}/a/file"), "a/bad": Link(f"{folder}/.env")})
    view = world.mount()

    assert (view / "a/good").resolve() == view / "a/file"
    with raises_errno(EACCES):
        (view / "a/bad").read_text()


def test_allowed_link_targets_may_be_linked_to(world, outside):
    view = world.mount(config={"allowedLinkTargets": [str(outside)]})

    (view / "absolute").symlink_to(outside / "file")
    (view / "a/relative").symlink_to("../../outside")
    assert os.readlink(view / "absolute") == str(outside / "file")
    assert (view / "a/relative/file").read_text() == "outside"
    with raises_errno(EACCES):
        (view / "above").symlink_to("a/relative/..")


def test_link_cannot_lead_through_the_state_where_a_jail_has_its_home(world):
    world.write({"state/home/back": Link(world.workspace)}, world.root)
    view = world.mount("--state-dir", world.root / "state")

    with raises_errno(EACCES):
        (view / "link").symlink_to(world.root / "state/home/back")


def test_loop_is_the_kernels_to_report(view):
    (view / "a").symlink_to("b")
    (view / "b").symlink_to("a")
    with raises_errno(ELOOP):
        (view / "a").stat()


def test_folder_swapped_for_a_link_leads_nowhere(world, outside):
    view = world.mount()
    folder = os.open(view / "a", os.O_RDONLY)
    (world.workspace / "a").rename(world.root / "gone")
    (world.workspace / "a").symlink_to(outside)

    try:
        for flags in os.O_RDONLY, os.O_WRONLY | os.O_CREAT | os.O_TRUNC:
            with pytest.raises(OSError):
                os.open("file", flags, dir_fd=folder)
    finally:
        os.close(folder)
    assert (outside / "file").read_text() == "outside"

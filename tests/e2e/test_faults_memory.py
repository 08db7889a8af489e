"""Allocations that fail in the guard and in an undo. See docs/faults.md."""

import os
from contextlib import suppress

import pytest
from harness import Link, is_mounted, libc, snapshot
from harness.allocations import FailingMalloc
from harness.journal import Vandal, json_lines, listed, picture, undo

ROUNDS = int(os.environ.get("FAULT_ROUNDS", 1))
SECRET = "KEY=hunter2\n"
TREE = {
    **{name: f"{name}\n" for name in "written cut gone moved over left right mode linked".split()},
    "folder/inner/file": "inner\n",
    "folder/twin": "twin\n",
    "empty": None,
    "link": Link("written"),
    ".env": SECRET,
}
# The operation and the path that the audit must have of each step, and the step.
STEPS = [
    ("read", "written", lambda path: path.read_text()),
    ("write", "written", lambda path: path.write_text("new\n")),
    ("create", "made", lambda path: path.write_text("made\n")),
    ("truncate", "cut", lambda path: os.truncate(path, 1)),
    ("delete", "gone", os.unlink),
    ("rename", "moved", lambda path: path.rename(path.with_name("over"))),
    ("exchange", "left", lambda p: libc.rename(p, p.with_name("right"), libc.RENAME_EXCHANGE)),
    ("write", "twin", lambda path: path.write_text("through one of two names\n")),
    ("chmod", "mode", lambda path: path.chmod(0o600)),
    ("setxattr", "mode", lambda path: os.setxattr(path, "user.note", b"note")),
    ("link", "linked", lambda path: os.link(path, path.with_name("second"))),
    ("symlink", "pointer", lambda path: path.symlink_to("folder")),
    ("delete", "link", os.unlink),
    ("mkdir", "new", os.mkdir),
    ("rmdir", "empty", os.rmdir),
    ("delete", "folder/inner/file", os.unlink),
    ("rename", "folder", lambda path: path.rename(path.with_name("renamed"))),
]


@pytest.fixture
def malloc(world):
    world.write(TREE)
    os.link(world.workspace / "folder/twin", world.workspace / "twin")
    os.setxattr(world.workspace / "gone", "user.kept", b"kept")
    return FailingMalloc(world)


def mount(world, malloc):
    """Returns a view that has answered, since a failure in the kernel's greeting would end it."""
    view = world.mount(through=malloc.through)
    os.listdir(view)
    return view


def take_steps(world, view):
    """Returns the events of those that succeeded, or failed and yet changed something."""
    events = set()
    for op, path, step in STEPS:
        before = snapshot(world.workspace)
        with suppress(OSError):
            step(view / path)
            events.add((op, path))
        if snapshot(world.workspace) != before:
            events.add((op, path))

    with suppress(OSError):
        os.listdir(view)
    with pytest.raises(OSError):
        (view / ".env").read_text()
    with pytest.raises(OSError):
        (view / ".env").write_text("")
    return events


def undo_all(world):
    for run in json_lines(world, "runs", "--limit", "1"):
        assert listed(undo(world, str(run["run"])), "leave") == []


def check_failure(result):
    """A command may fail for want of memory, but it says so and is not killed."""
    assert result.returncode >= 0, result
    assert result.returncode == 0 or result.stderr or "memory" in result.stdout, result


def test_a_guard_records_and_keeps_all_whichever_allocation_fails(world, malloc):
    before, view = picture(world.workspace), world.mountpoint
    for _ in malloc.each_site_once():
        started = world.run(*malloc.through, "wardfs", "mount", ".", view, check=False)
        check_failure(started)
        assert is_mounted(view) == (started.returncode == 0), started
        if started.returncode != 0:
            continue

        events = take_steps(world, view)
        check_failure(world.wardfs("unmount", view, check=False))
        undo_all(world)
        assert picture(world.workspace) == before
        last = "select max(run) from events where run in (select id from runs where command = ?)"
        recorded = world.audit(f"select op, path from events where run = ({last})", "mount")
        assert events <= set(recorded)

    assert len(events) == len(STEPS) and malloc.failures() > 50
    world.wardfs("audit", "verify")


@pytest.mark.parametrize("seed", range(ROUNDS))
def test_random_work_is_undone_though_allocations_fail_at_random(world, malloc, seed):
    Vandal(world.workspace, seed).work(40)
    before = picture(world.workspace)
    view = mount(world, malloc)

    vandal = Vandal(view, seed + 1)
    vandal.operations.remove(vandal.write_mapped)  # a failed read would end the test with SIGBUS
    malloc.at_random(one_in=16 << seed % 3, seed=seed)
    vandal.work(300)
    malloc.at_random(one_in=0)
    assert malloc.failures() > 0 and picture(world.workspace) != before

    world.unmount()
    undo_all(world)
    assert picture(world.workspace) == before
    world.wardfs("audit", "verify")


def test_hard_links_within_the_workspace_are_not_parted_for_want_of_memory(world, malloc):
    view = mount(world, malloc)
    malloc.at_random(one_in=25)
    for turn in range(200):
        with suppress(OSError):
            (view / "twin").write_text(str(turn))
        assert (world.workspace / "twin").samefile(world.workspace / "folder/twin")
    malloc.at_random(one_in=0)
    assert malloc.failures() > 0 and (world.workspace / "twin").read_text() != "twin\n"


def test_an_undo_that_runs_out_of_memory_is_finished_by_the_next(world, malloc):
    before = picture(world.workspace)
    assert len(take_steps(world, world.mount())) == len(STEPS)
    world.unmount()

    for _ in malloc.each_site_once():
        result = world.run(*malloc.through, "wardfs", "undo", "--yes", "1", check=False)
        check_failure(result)
        assert result.returncode != 0 or picture(world.workspace) == before, result
    assert result.returncode == 0 and malloc.failures() > 20
    world.wardfs("audit", "verify")


def test_a_diff_does_not_crash_whichever_allocation_fails(world, malloc):
    take_steps(world, world.mount())
    world.unmount()
    for _ in malloc.each_site_once():
        result = world.run(*malloc.through, "wardfs", "diff", check=False)
        check_failure(result)
    assert result.stdout == world.wardfs("diff").stdout and malloc.failures() > 20

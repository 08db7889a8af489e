"""Random work through a view, taken back."""

import os
import shutil

import pytest
from harness import snapshot
from harness.journal import Vandal, listed, picture, undo

SEEDS = range(int(os.environ.get("WARDFS_SEEDS", 10)))


def populate(world, seed):
    world.write({f"{top}/{inner}/c": f"{top}{inner}\n" * 9 for top in "ab" for inner in "ab"})
    vandal = Vandal(world.workspace, -seed - 1)
    while len(picture(world.workspace)) < 25:
        vandal.work(10)
    return picture(world.workspace)


def undo_all(world, *arguments):
    result = undo(world, *arguments)
    assert listed(result, "leave") + listed(result, "partial") == []
    return result["undoRun"]


@pytest.mark.parametrize("seed", SEEDS)
def test_undo_and_its_undo_each_give_the_identical_tree(world, seed):
    before = populate(world, seed)
    Vandal(world.mount(), seed).work(120)
    world.unmount()
    after = picture(world.workspace)
    assert after != before

    undone = undo_all(world)
    assert picture(world.workspace) == before
    assert undo_all(world) is None
    undo_all(world, str(undone))
    assert picture(world.workspace) == after
    undo_all(world, "1")
    assert picture(world.workspace) == before


@pytest.mark.parametrize("seed", SEEDS)
def test_a_live_run_goes_back_to_a_checkpoint_and_then_to_its_start(world, seed):
    before = populate(world, seed)
    vandal = Vandal(world.mount(), seed)
    vandal.work(50)
    world.wardfs("checkpoint", "middle")
    middle = picture(world.workspace)
    vandal.work(50)

    undo_all(world, "--to", "middle")
    assert picture(world.workspace) == middle
    vandal.work(30)
    world.unmount()
    undo_all(world)
    assert picture(world.workspace) == before


@pytest.mark.parametrize("seed", SEEDS[::2])
def test_runs_are_undone_one_after_another(world, seed):
    pictures = [populate(world, seed)]
    for run in range(3):
        Vandal(world.mount(), 100 * seed + run).work(40)
        world.unmount()
        pictures.append(picture(world.workspace))

    for run in (3, 2, 1):
        undo_all(world, str(run))
        assert picture(world.workspace) == pictures[run - 1]


def as_git_sees(base):
    entries = snapshot(base).items()
    return {name: (mode[0], mode[3], data) for name, (mode, data) in entries if mode[0] != "d"}


@pytest.mark.parametrize("seed", SEEDS)
def test_git_applies_the_diff_to_the_tree_from_before(world, seed):
    populate(world, seed)
    copy = world.root / "copy"
    shutil.copytree(world.workspace, copy, symlinks=True)
    world.sh("find -mindepth 1 -type d -empty -delete", cwd=copy)  # git knows of none
    Vandal(world.mount(), seed).work(40)
    world.unmount()

    world.sh(f"wardfs diff >{world.root}/patch; cd {copy}; git apply {world.root}/patch")
    assert as_git_sees(copy) == as_git_sees(world.workspace)

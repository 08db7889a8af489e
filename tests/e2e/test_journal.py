"""What the guard keeps, where, and within which budget; and the list of runs."""

import errno
import os
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from harness import error_line, raises_errno, snapshot
from harness.journal import journal_folder, json_lines, listed, mounted, picture, run_script, undo
from harness.mcp import Client

MEGABYTE = "x" * 1_000_000


def kept_files(world):
    return sorted(journal_folder(world).glob("[0-9]*/*"))


def test_a_removed_or_replaced_file_is_kept_without_a_copy(world):
    world.write({"removed": "1", "replaced": "2"})
    inodes = {path.stat().st_ino for path in world.workspace.iterdir()}
    run_script(world, "rm removed; echo new >t; mv t replaced")
    assert {path.stat().st_ino for path in kept_files(world)} == inodes


def test_the_runs_own_files_are_never_kept(world):
    run_script(world, "echo 1 >a; echo 2 >a; echo 3 >b; mv b a; ln a c; rm a c")
    assert kept_files(world) == []


def test_a_file_is_copied_once_however_many_write_to_it(world):
    world.write({"big": MEGABYTE * 8})
    before = picture(world.workspace)
    view = world.mount()
    with open(view / "big", "r+b") as file, ThreadPoolExecutor(8) as pool:
        list(pool.map(lambda at: os.pwrite(file.fileno(), b"y", at), range(0, 8_000_000, 99_999)))
    world.unmount()
    assert len(kept_files(world)) == 1
    undo(world)
    assert picture(world.workspace) == before


def test_a_run_that_changes_nothing_leaves_one_small_file(world):
    world.write({"a": MEGABYTE})
    run_script(world, "cat a; exec 3>>a")
    assert sorted(os.listdir(journal_folder(world))) == ["1.log", "workspace"]
    assert (journal_folder(world) / "1.log").stat().st_size < 1000


def test_a_kept_file_looks_unlinked_and_cannot_be_changed(world):
    world.write({"a": "precious"})
    before = picture(world.workspace)
    view = world.mount()
    fd = os.open(view / "a", os.O_PATH)
    (view / "a").unlink()
    ghost = Path(f"/proc/self/fd/{fd}")

    assert (os.fstat(fd).st_nlink, ghost.read_text()) == (0, "precious")
    for change in (
        lambda: ghost.open("r+"),
        lambda: os.truncate(ghost, 0),
        lambda: ghost.chmod(0),
        lambda: os.setxattr(ghost, "user.a", b"1"),
    ):
        with raises_errno(errno.ESTALE):
            change()
    os.close(fd)
    undo(world)
    assert picture(world.workspace) == before


def test_the_state_may_be_on_another_filesystem(world):
    world.write({"a": MEGABYTE, "b": "b", "d/c": "c"})
    os.setxattr(world.workspace / "b", "user.note", b"kept")
    before = picture(world.workspace)
    with tempfile.TemporaryDirectory(dir="/dev/shm") as state:
        if os.stat(state).st_dev == world.workspace.stat().st_dev:
            pytest.skip("needs /dev/shm on a filesystem of its own")
        run_script(world, "rm -r a d; echo new >t; mv t b", "--state-dir", state)
        undo(world, "--state-dir", state)
    assert picture(world.workspace) == before


@pytest.mark.root
def test_a_full_state_disk_refuses_changes_and_loses_nothing(world):
    world.write(dict.fromkeys(["early", "removed", "written", "replaced"], MEGABYTE))
    before = snapshot(world.workspace)
    with mounted(world, "-t", "tmpfs", "-o", "size=80m,mode=700", "tmpfs") as state:
        flags = ("--state-dir", state)
        view = world.mount(*flags)
        world.sh("rm early; echo new >new", cwd=view)
        after = snapshot(world.workspace)
        fill = f"! cat /dev/zero >>{state}/filler"
        world.sh(fill)
        for change in (
            (view / "removed").unlink,
            lambda: (view / "written").write_text(""),
            lambda: (view / "new").rename(view / "replaced"),
        ):
            with raises_errno(errno.ENOSPC):
                change()
        world.wardfs("unmount", view, cwd=world.root, check=False)

        world.sh(fill)
        refused = world.wardfs("undo", "-y", *flags, check=False)
        assert refused.returncode == 4 and "disk is full" in refused.stderr
        assert snapshot(world.workspace) == after
        (state / "filler").unlink()
        undo(world, *flags)
    assert snapshot(world.workspace) == before


@pytest.mark.root
def test_an_undone_run_is_still_shown_if_the_state_is_a_bind_mount(world):
    with mounted(world, "--bind", world.root / "state") as state:
        flags = ("--state-dir", state)
        run_script(world, "echo made >new", *flags)
        undo(world, *flags)
        assert "+made" in world.wardfs("diff", "1", *flags).stdout


def test_the_state_may_be_inside_the_workspace(world):
    world.write({"a": "a", "d/b": "b"})
    flags = ("--state-dir", world.workspace / "state")
    run_script(world, "find . -mindepth 1 -delete", *flags)
    assert os.listdir(world.workspace) == ["state"]
    assert listed(undo(world, *flags), "restore") == ["a", "d/", "d/b"]


def test_excluded_paths_are_not_kept(world):
    world.write({"logs/old": "log", "a.tmp": "tmp", "b": "b"})
    config = {"journalExclude": ["logs/", "*.tmp"]}
    script = "rm logs/* b; echo new >a.tmp; touch t; mv t logs/new"
    run_script(world, script, config=config)
    assert len(kept_files(world)) == 1
    undo(world)
    assert sorted(snapshot(world.workspace)) == ["a.tmp", "b", "logs", "logs/new"]


def test_a_file_is_not_lost_by_way_of_an_excluded_path(world):
    world.write({"logs": None, "src/a": "a", "b": "b", "c": "c"})
    before = snapshot(world.workspace)
    script = "ln b logs/b; echo new >logs/b; mv c logs; rm logs/*; mv src logs; rm -r logs"
    run_script(world, script, config={"journalExclude": ["logs/"]})
    undo(world)
    assert snapshot(world.workspace) == before


def test_the_budget_drops_build_folders_then_old_runs_then_refuses(world):
    world.write(dict.fromkeys([*"abcdef", "build/1", "build/2", "build/3"], MEGABYTE))
    config = {"maxJournalBytes": 3_500_000}

    def runs():
        return {row["run"]: round(row["keptBytes"] / 1e6) for row in json_lines(world, "runs")}

    run_script(world, "rm a", config=config)
    run_script(world, "rm -r build", config=config)
    assert runs() == {1: 1, 2: 2}

    view = world.mount(config=config)
    world.sh("rm b c", cwd=view)
    assert runs() == {1: 1, 2: 0, 3: 2}
    assert len(listed(json_lines(world, "undo", "2", "--dry-run")[0], "leave")) == 3
    (view / "d").unlink()
    assert runs() == {2: 0, 3: 3}

    for change in ((view / "e").unlink, lambda: (view / "e").write_text("")):
        with raises_errno(errno.ENOSPC):
            change()
    assert (view / "e").read_text() == MEGABYTE
    assert "maxJournalBytes" in world.wardfs("explain", view / "e").stdout
    world.sh("echo own >new; rm new", cwd=view)
    world.unmount()
    assert world.audit("SELECT DISTINCT path, rule FROM denials") == [("e", "maxJournalBytes")]


def test_a_newer_format_is_refused_untouched(world):
    world.write({"a": MEGABYTE, "b": MEGABYTE})
    run_script(world, "rm a")
    log = journal_folder(world) / "1.log"
    with log.open("r+b") as file:
        file.seek(8)
        file.write(b"\x7f" * 8)
    stored = [path.read_bytes() for path in (log, *kept_files(world))]

    for command in (["undo", "-y"], ["undo", "-y", "1"], ["diff"], ["runs", "--json"]):
        assert "newer wardfs" in error_line(world.wardfs(*command, check=False))
    run_script(world, "rm b", config={"maxJournalBytes": 1_500_000})
    assert [path.read_bytes() for path in (log, kept_files(world)[0])] == stored


def test_runs_and_undos_have_one_number_in_journal_and_audit(world):
    world.write({"a": "a", "b": "b"})
    run_script(world, "rm a", config={"enableAuditLog": False})
    view = world.mount("--agent", "ann")
    world.sh("mv b c; wardfs checkpoint; wardfs checkpoint 'all good'", cwd=view)
    undo(world, "1")

    rows = json_lines(world, "runs")
    assert [(row["run"], row["command"], row["status"], row["undoes"]) for row in rows] == [
        (1, "mount", "ended", None),
        (2, "mount", "running", None),
        (3, "undo", "ended", 1),
    ]
    assert (rows[1]["moved"], rows[1]["checkpoints"]) == (1, ["checkpoint-1", "all good"])
    assert "1 added (undoes run 1)" in world.wardfs("runs", cwd=view).stdout
    world.unmount()
    assert world.audit("SELECT run, op, path FROM changes ORDER BY run") == [
        (2, "rename", "b"),
        (3, "create", "a"),
    ]


def test_a_checkpoint_needs_one_live_run_and_a_new_name(world):
    def refusal(*arguments):
        return error_line(world.wardfs(*arguments, check=False))

    run_script(world, "touch a")
    assert "live run" in refusal("checkpoint")
    world.mount()
    world.mount(at=world.root / "second")
    assert "--run" in refusal("checkpoint")
    assert json_lines(world, "checkpoint", "--run", "3", "x") == [{"run": 3, "checkpoint": "x"}]
    assert "already" in refusal("checkpoint", "--run", "3", "x")
    assert "no checkpoint" in refusal("undo", "2", "--to", "x")
    assert "no run has a checkpoint" in refusal("diff", "--to", "y")


def test_a_jailed_run_is_undone(world):
    world.write({"a": "a"})
    before = picture(world.workspace)
    world.wardfs("run", "--", "sh", "-c", "rm a; echo b >b")
    undo(world)
    assert picture(world.workspace) == before


def test_what_an_mcp_client_wrote_is_shown_and_undone(any_world):
    world = any_world
    world.write({"a": "old\n"})
    before = picture(world.workspace)
    with Client(world) as client:
        client.initialize()
        client.text("write_file", path="a", content="first\n")
        world.wardfs("checkpoint", "middle")
        client.text("write_file", path="a", content="second\n")
        client.text("write_file", path="b", content="new\n")
        rows = json_lines(world, "diff")
        assert [(row["change"], row["path"]) for row in rows] == [("modified", "a"), ("added", "b")]
        assert rows[0]["patch"].endswith("-old\n+second\n")
        undo(world, "--to", "middle")
        assert (world.workspace / "a").read_text() == "first\n"
    undo(world)
    assert picture(world.workspace) == before

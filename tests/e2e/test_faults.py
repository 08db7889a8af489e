"""Kills at seeded moments, a full disk, lost events and endless paths. See docs/faults.md."""

import errno
import fcntl
import json
import os
import random
import re
import signal
import struct
import time
from pathlib import Path

import pytest

from harness import error_line, processes, raises_errno, snapshot, wait_until
from harness.journal import (
    journal_folder, json_lines, listed, picture, run_script, undo, without_folder_times
)
from harness.mcp import NO_RATE_LIMIT, Client

ROUNDS = int(os.environ.get("FAULT_ROUNDS", 4))
UNATTENDED = {**NO_RATE_LIMIT, "requireConfirmation": False}
MIB = 1 << 20


def debris(world):
    return list(world.workspace.rglob("*wardfs-*"))


def version(number):
    return f"{number:07}\n" * 20_000


def load(client, turn):
    """Calls that replace files in every way. Each file only ever holds one whole version."""
    for number in range(4):
        text = version(10 * turn + number)
        client.start_call("write_file", path=f"tree/f{number}", content=text)
        client.start_call("copy_file", source=f"tree/f{number}", destination=f"c{turn}-{number}")
        client.start_call("fs_sync_directory", source="tree", destination=f"mirror{number}")
        writes = [{"type": "write", "path": f"pair/{side}", "content": text} for side in "ab"]
        client.start_call("fs_batch_operations", operations=writes)


@pytest.mark.parametrize("victim", ["guard", "server", "both"])
def test_kills_under_load_leave_whole_files_and_no_debris(world, victim):
    chance = random.Random(victim)
    names = [*(f"tree/f{number}" for number in range(8)), "pair/a", "pair/b"]
    world.write(dict.fromkeys(names, version(0)))
    before = snapshot(world.workspace)

    for turn in range(1, ROUNDS + 1):
        client = Client(world, config=UNATTENDED)
        client.text("list_directory", path=".")
        (guard,) = world.guards()
        load(client, turn)
        for _ in range(chance.randrange(8)):
            client.receive()
        time.sleep(chance.uniform(0, 0.003))
        if victim != "server":
            processes.kill(guard)
        if victim == "guard":
            client.process.communicate(timeout=60)
        client.process.kill()
        client.process.wait()
        wait_until(lambda: processes.has_ended(guard), "the guard to end")

        run_script(world, ":")
        assert debris(world) == []
        for path in filter(Path.is_file, world.workspace.rglob("*")):
            text = path.read_text()
            assert text == version(int(text[:7])), path
        assert (world.workspace / "pair/a").read_text() == (world.workspace / "pair/b").read_text()

    for run in reversed(json_lines(world, "runs", "--limit", "999")):
        if run["added"] or run["modified"]:
            assert listed(undo(world, str(run["run"])), "leave") == []
    assert snapshot(world.workspace) == before


def test_a_copy_leaves_out_drafts_but_no_file_that_is_named_alike(world):
    draft = f"wardfs-{world.workspace.stat().st_dev & 0xFFFFFFFF:08x}01234567.draft"
    alike = f"wardfs-{'f' * 16}.draft"
    world.write({f"tree/{draft}": "half", f"tree/{alike}": "whole"})
    with Client(world) as client:
        client.text("fs_copy_directory", source="tree", destination="copy")
    assert os.listdir(world.workspace / "copy") == [alike]


@pytest.mark.parametrize("moment", [fcntl.DN_CREATE, fcntl.DN_MODIFY], ids=["made", "written"])
def test_a_kill_while_git_is_configured_leaves_no_copy_of_its_config(world, moment):
    """The guard swaps in a private copy of each config.lock that it has judged."""
    world.sh("git init -q")
    view = world.mount()
    (guard,) = world.guards()
    (view / ".git/config.lock").write_text("[user]\nname = new\n")

    folder = os.open(world.workspace / ".git", os.O_RDONLY)
    fcntl.fcntl(folder, fcntl.F_SETOWN, guard)
    fcntl.fcntl(folder, fcntl.F_SETSIG, signal.SIGKILL)
    fcntl.fcntl(folder, fcntl.F_NOTIFY, moment)
    with raises_errno(errno.ECONNABORTED):
        (view / ".git/config.lock").rename(view / ".git/config")
    os.close(folder)
    wait_until(lambda: processes.has_ended(guard), "the guard to end")

    assert debris(world)
    world.mount()
    assert debris(world) == []


def test_an_undo_that_is_killed_while_names_are_set_aside_finishes(world):
    chance = random.Random(2)
    world.write({f"{side}{i}/file": f"{side}{i}\n" * 999 for side in "ab" for i in range(40)})
    before = picture(world.workspace)
    swap = """
        import os
        for i in range(40):
            for step in [(f"a{i}", "t"), (f"b{i}", f"a{i}"), ("t", f"b{i}")]:
                os.rename(*step)
            open(f"a{i}/file", "a").write("more")
    """
    world.python(swap, cwd=world.mount())
    world.unmount()

    for _ in range(ROUNDS):
        undoing = world.spawn(world.binary, "undo", "--yes")
        while undoing.poll() is None and min(os.listdir(world.workspace)) > "/":
            pass
        time.sleep(chance.uniform(0, 0.001))
        undoing.kill()
        undoing.wait()
    assert listed(undo(world, "1"), "leave") == []
    assert without_folder_times(picture(world.workspace)) == without_folder_times(before)


def undo_until_killed(world, folder, moment, *arguments):
    """The kernel kills it at its first change of that kind in FOLDER."""
    undoing = world.spawn(world.binary, "undo", *arguments)
    watched = os.open(world.workspace / folder, os.O_RDONLY)
    fcntl.fcntl(watched, fcntl.F_SETOWN, undoing.pid)
    fcntl.fcntl(watched, fcntl.F_SETSIG, signal.SIGKILL)
    fcntl.fcntl(watched, fcntl.F_NOTIFY, moment)
    undoing.communicate("y\n", timeout=60)
    os.close(watched)
    assert undoing.returncode == -signal.SIGKILL


def test_the_next_start_finishes_just_the_undo_that_left_names_aside(world):
    world.write({"pair/a/file": "a", "pair/b/file": "b"})
    before = picture(world.workspace / "pair")
    run_script(world, "touch unchosen; cd pair; mv a t; mv b a; mv t b")
    undo_until_killed(world, "pair", fcntl.DN_RENAME, "1", "pair")
    assert debris(world)

    assert "finished a killed undo of run 1" in world.wardfs("run", "true").stderr
    assert without_folder_times(picture(world.workspace / "pair")) == without_folder_times(before)
    assert (world.workspace / "unchosen").exists()


def test_the_note_of_a_newer_undo_is_refused_untouched(world):
    run_script(world, "touch a b")
    undo_until_killed(world, ".", fcntl.DN_DELETE | fcntl.DN_RENAME, "1")
    note = journal_folder(world) / "undoing"
    assert note.read_bytes().startswith(b"1\0")
    note.write_bytes(newer := b"2" + note.read_bytes()[1:])

    assert "newer wardfs" in error_line(world.wardfs("undo", "--yes", "1", check=False))
    assert note.read_bytes() == newer


def test_the_note_of_a_newer_draft_is_left(world):
    run_script(world, "true")
    notes = journal_folder(world).parent / "drafts"
    world.write({"known": struct.pack("Q", 1), "newer": struct.pack("Q", 2)}, notes)
    run_script(world, "true")
    assert os.listdir(notes) == ["newer"]


def test_an_undo_that_left_no_name_aside_stays_stopped(world):
    run_script(world, "touch a b")
    undo_until_killed(world, ".", fcntl.DN_DELETE | fcntl.DN_RENAME, "1")
    assert "undo" not in world.wardfs("run", "true").stderr.replace("wardfs undo", "")
    assert len(os.listdir(world.workspace)) == 1


@pytest.fixture
def small_disk(world):
    """Puts the workspace on 4 MiB."""
    world.run("mount", "-t", "tmpfs", "-o", "size=4m,nr_inodes=64", "tmpfs", world.workspace)
    yield
    world.run("umount", "--lazy", world.workspace, cwd=world.root)


def fill(path):
    with raises_errno(errno.ENOSPC), open(path, "wb", 0) as file:
        for _ in range(999):
            file.write(b"x" * 65536)


@pytest.mark.root
def test_a_full_disk_fails_programs_and_all_is_undone(world, small_disk):
    world.write({"gone": "g" * MIB, "shrunk": "s" * MIB, "kept": "k" * 4096, "folder/file": "f"})
    before = picture(world.workspace)
    view = world.mount()

    (view / "gone").unlink()
    (view / "shrunk").write_text("little")
    fill(view / "folder/filler")
    with raises_errno(errno.ENOSPC), open(view / "kept", "ab", 0) as file:
        file.write(b"more")
    with raises_errno(errno.ENOSPC):
        for number in range(99):
            (view / f"folder{number}").mkdir()
    assert snapshot(view) == snapshot(world.workspace)
    world.unmount()

    assert listed(undo(world), "leave") == []
    assert picture(world.workspace) == before


@pytest.mark.root
def test_a_full_disk_fails_tools_and_leaves_their_targets_whole(world, small_disk):
    world.write({"file": "old\n" + "x" * 99_999, "tree/big": "b" * MIB})
    fill(world.workspace / "filler")
    before = snapshot(world.workspace)
    edits = [{"oldText": "old", "newText": "new"}]
    batch = [{"type": "mkdir", "path": "made"}, {"type": "write", "path": "file", "content": "x"}]

    with Client(world, config=UNATTENDED) as client:
        for error in [
            client.error("write_file", path="file", content="new"),
            client.error("append_file", path="file", content="more" * 9999),
            client.error("edit_file", path="file", edits=edits),
            client.error("copy_file", source="tree/big", destination="copy"),
            client.error("fs_batch_operations", operations=batch),
        ]:
            assert re.search("space|full", json.dumps(error)), error
        assert snapshot(world.workspace) == before


@pytest.mark.root
def test_an_undo_that_finds_no_room_says_so_and_finishes_later(world, small_disk):
    world.write({"gone": "g" * MIB, "shrunk": "s" * MIB})
    before = snapshot(world.workspace)
    run_script(world, "rm gone; echo little >shrunk")
    fill(world.workspace / "filler")

    failed = world.wardfs("undo", "--yes", check=False)
    assert failed.returncode != 0 and "No space left" in failed.stdout + failed.stderr
    (world.workspace / "filler").unlink()
    assert listed(undo(world), "leave") == []
    assert snapshot(world.workspace) == before


@pytest.mark.parametrize("way", ["unlink", "replace"])
@pytest.mark.root
def test_the_room_of_a_removed_file_is_free_at_once(world, small_disk, way):
    view = world.mount()
    for _ in range(20):
        (view / "big").write_bytes(b"x" * 3 * MIB)
        if way == "replace":
            (view / "small").touch()
            (view / "small").rename(view / "big")
        else:
            (view / "big").unlink()


def test_caches_and_policy_come_right_after_an_overflow_of_inotify(world):
    plain = {name: "plain" for name in ["linked", "twin", "moved/inner", "edited", "gone"]}
    world.write({**plain, "freed": "was secret", "a": "", "b": ""})
    world.sh("ln -s freed old.env")
    view = world.mount()
    assert all((view / name).read_text() == "plain" for name in plain)
    assert not (view / "new").exists()
    with raises_errno(errno.EACCES):
        (view / "freed").read_text()

    (guard,) = world.guards()
    processes.freeze(guard)
    try:
        for _ in range(int(Path("/proc/sys/fs/inotify/max_queued_events").read_text()) // 2 + 1):
            os.rename(world.workspace / "a", world.workspace / "c")
            os.rename(world.workspace / "c", world.workspace / "a")
        world.sh("""
            ln -s linked .env; ln twin server.key; rm old.env gone; mv moved elsewhere
            mkdir new; echo plain >new/file; echo longer than it was >edited
        """)
    finally:
        os.kill(guard, signal.SIGCONT)

    for name in ["linked", "twin"]:
        with raises_errno(errno.EACCES):
            (view / name).read_text()
    wait_until(lambda: sorted(os.listdir(view)) == sorted(os.listdir(world.workspace)))
    wait_until(lambda: (view / "edited").stat().st_size == len("longer than it was\n"))
    wait_until(lambda: not (view / "gone").exists() and not (view / "moved/inner").exists())
    wait_until((view / "new/file").exists)
    assert (view / "freed").read_text() == "was secret"

    world.sh("ln -s file new/late.env")
    with raises_errno(errno.EACCES):
        (view / "new/file").read_text()


def test_a_name_past_the_longest_path_is_an_error_and_not_an_omission(world):
    descend = f"for _ in $(seq 20); do mkdir -p {'d' * 200}; cd -P {'d' * 200}; done"
    far, hidden = "f" * 200, "h" * 200
    world.sh(f"mkdir t; cd t; {descend}; touch near {far} {hidden}")
    config = {**UNATTENDED, "hiddenPaths": ["hhh*"]}

    with Client(world, config=config) as client:
        error = client.error("fs_copy_directory", source="t", destination="u")
        assert "too long" in json.dumps(error)

    view = world.mount(config=config)
    names = world.run("find", "t", "-type", "f", "-printf", "%f\n", cwd=view, check=False).stdout
    assert sorted(names.split()) == [far, "near"]
    for command in [("tar", "-cf", world.root / "t.tar", "t"), ("rm", "-rf", "t")]:
        failed = world.run(*command, cwd=view, check=False)
        assert failed.returncode != 0 and far in failed.stderr
        assert "File name too long" in failed.stderr

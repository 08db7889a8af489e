"""The audit of real guards that are killed, crowded, locked out or short of room."""

import os
import random
import signal
from collections import Counter

import pytest
from harness import error_line, mounts, wait_until
from harness.audit import answer, connected, database, exported, first_break, read_deep, run_as
from harness.journal import mounted

MIB = 1024 * 1024

# Prints each change once the guard has acknowledged it.
CHANGER = """
    import os, sys
    try:
        for number in range(int(sys.argv[2])):
            name = f"{sys.argv[1]}-{number}"
            os.mkdir(name)
            print("mkdir", name)
            os.rename(name, name + "-moved")
            print("rename", name)
            os.rmdir(name + "-moved")
            print("rmdir", name + "-moved")
    except OSError:
        sys.exit(1)
"""


def changes(world, *flags):
    return [f"{event['op']} {event['path']}" for event in exported(world, "--result", "ok", *flags)]


def test_what_killed_guards_acknowledged_is_there_exactly_once(world):
    chance = random.Random(6)
    acknowledged = []

    for round_ in range(10):
        view = world.mount()
        [guard] = world.guards()
        changers = [world.spawn_python(CHANGER, f"{round_}{x}", "1000000", cwd=view) for x in "ab"]
        acknowledged += [changers[0].stdout.readline() for _ in range(chance.randint(1, 200))]
        os.kill(guard, signal.SIGKILL)
        for changer in changers:
            acknowledged += changer.stdout
            changer.wait()
        wait_until(lambda: not world.guards(), "the guard to die")
        for mount in mounts.under(world.root):
            mount.detach()
    path = database(world)

    recorded = Counter(changes(world))
    assert max(recorded.values()) == 1
    assert {line.rstrip("\n") for line in acknowledged} <= set(recorded)
    assert world.audit("SELECT status FROM runs") == [("killed",)] * 10
    assert answer(world, "verify")["intact"]
    assert not list(path.parent.glob("*spool*"))


def test_eight_agents_at_once_make_one_chain(world):
    names = [f"agent{number}" for number in range(8)]
    world.write(dict.fromkeys(names), world.root)
    starting = [
        world.spawn(world.binary, "mount", "--agent", name, world.workspace, world.root / name)
        for name in names
    ]
    assert [each.wait(60) for each in starting] == [0] * 8

    changers = [world.spawn_python(CHANGER, name, "60", cwd=world.root / name) for name in names]
    assert answer(world, "verify")["intact"]
    acknowledged = [changer.communicate()[0].splitlines() for changer in changers]
    for name in names:
        world.unmount(world.root / name)

    for name, lines in zip(names, acknowledged):
        assert len(lines) == 180 and changes(world, "--agent", name) == lines
    assert world.audit("SELECT id, status FROM runs") == [(run, "ended") for run in range(1, 9)]
    assert answer(world, "verify")["intact"] and first_break(world) is None


def test_work_goes_on_under_a_lingering_reader_and_the_log_shrinks_after(world):
    view = world.mount()
    log = database(world).with_name("audit.db-wal")
    with connected(database(world)) as reader:
        reader.execute("BEGIN")
        reader.execute("SELECT count(*) FROM events").fetchall()
        world.sh(read_deep(world, 6000, depth=15), cwd=view)
        wait_until(lambda: answer(world, "verify")["rows"] == 6001, "the events")
        assert log.stat().st_size > 20 * MIB
        reader.execute("COMMIT")

        wait_until(lambda: log.stat().st_size < MIB, "an idle guard to empty the log")
    assert answer(world, "verify")["rows"] == 6001


def test_a_run_starts_and_works_while_the_database_is_locked(world):
    run_as(world, "ann", "mkdir a")
    with connected(database(world)) as holder:
        holder.execute("BEGIN EXCLUSIVE")
        (world.mount() / "b").mkdir()
        assert changes(world) == ["mkdir a"]

    wait_until(lambda: changes(world) == ["mkdir a", "mkdir b"], "the lock's end to be noticed")


@pytest.mark.root
def test_events_wait_out_a_full_disk(world):
    with mounted(world, "-t", "tmpfs", "-o", "size=48m,mode=700", "tmpfs") as state:
        world.env["WARDFS_STATE_DIR"] = str(state)
        fill = f"! cat /dev/zero >>{state}/filler"
        view = world.mount()
        world.sh(fill)
        world.sh(read_deep(world, 1000), cwd=view)
        ending = world.wardfs("unmount", view, cwd=world.root, check=False)
        assert ending.returncode == 4 and "disk is full" in ending.stderr
        wait_until(lambda: not world.guards(), "the guard to end")

        world.sh(fill)
        for command in (["audit", "prune", "--before", "now"], ["mount", world.workspace, view]):
            refused = world.wardfs(*command, check=False)
            assert refused.returncode == 4 and "disk is full" in refused.stderr.splitlines()[-1]

        (state / "filler").unlink()
        assert len(exported(world, "--op", "read")) == 1000
        assert answer(world, "verify")["intact"]

        world.sh(fill)
        assert "disk is full" in error_line(world.wardfs("audit", check=False))


def test_damage_deep_in_the_database_is_reported_and_never_written_over(world):
    run_as(world, "ann", read_deep(world, 200))
    path = database(world)
    with path.open("r+b") as file:
        file.seek(path.stat().st_size // 8192 * 4096)
        file.write(b"\xff" * 4096)
    damaged = path.read_bytes()

    for command in (["verify"], ["export"], ["report"], ["prune", "--before", "now"]):
        refused = world.wardfs("audit", *command, check=False)
        assert refused.returncode == 3
        assert f"{path} is damaged" in refused.stderr and "move it" in refused.stderr
    assert path.read_bytes() == damaged


def test_a_damaged_database_does_not_get_its_log_written_into_it(world):
    run_as(world, "ann", read_deep(world, 200))
    path = database(world)
    world.run("sqlite3", path, ".dbconfig no_ckpt_on_close on", "UPDATE head SET id = 1")
    files = [path, path.with_name("audit.db-wal")]
    before = [file.read_bytes() for file in files]

    refused = world.wardfs("mount", world.workspace, world.mountpoint, check=False)

    assert "is damaged" in error_line(refused)
    assert [file.read_bytes() for file in files] == before

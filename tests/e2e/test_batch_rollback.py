"""An atomic batch is all or nothing, however it ends, and takes back only what is its own."""

import json
import os
import random
import time

import pytest
from harness import Link, wait_until
from harness.batches import (
    BATCH,
    FAILING,
    batch,
    copy,
    delete,
    edit,
    held_batch,
    mkdir,
    move,
    rolled_back,
    serve,
    write,
)
from harness.journal import json_lines, listed, picture, undo
from harness.mcp import error_of
from harness.processes import has_ended, kill

OPERATIONS = [
    move("w/a", "w/b"),
    copy("w/big", "w/c"),
    edit("w/linked", "one", "two"),
    delete("w/tree"),
    write("w/tree/new/file", "new"),
    move("w/folder", "w/tree/moved"),
    edit("w/tree/moved/x", "x", "y"),
    copy("w/tree", "w/copy"),
    delete("w/big"),
    delete("w/link"),
    mkdir("w/link/empty"),
    move("w/b", "w/a"),
]


def furnish(world):
    world.write({"w/a": "a", "w/b": "b", "w/c": "c", "w/big": "big" * 50_000, "w/linked": "one"})
    world.write({"w/tree/deep/file": "deep", "w/folder/x": "x", "w/link": Link("tree")})
    world.sh("cd w; ln linked tree/twin; mkfifo tree/pipe; chmod 750 b tree/deep")
    os.setxattr(world.workspace / "w/b", "user.note", b"kept")
    return picture(world.workspace / "w")


def assert_run_has_no_changes(world, run=1):
    (row,) = [row for row in json_lines(world, "runs") if row["run"] == run]
    assert [row[kind] for kind in ("added", "modified", "deleted", "moved")] == [0] * 4
    assert world.wardfs("diff", str(run)).stdout == ""
    assert json_lines(world, "undo", "--dry-run", str(run))[0]["actions"] == []


@pytest.mark.parametrize("jailed", [False, True])
def test_batch_failed_at_each_step_leaves_the_tree_as_it_was(world, jailed):
    before = furnish(world)
    with serve(world, jailed=jailed) as client:
        listing = client.text("list_directory", path="w")
        for count in range(len(OPERATIONS) + 1):
            rolled_back(client, *OPERATIONS[:count])
            assert picture(world.workspace / "w") == before, count
            assert client.text("list_directory", path="w") == listing
            assert client.text("read_text_file", path="w/b") == "b"
    assert_run_has_no_changes(world)
    rollbacks = world.audit("select count(distinct call) from events where op = 'rollback'")
    assert rollbacks == [(len(OPERATIONS) + 1,)]


def test_earlier_work_of_the_run_comes_back_and_can_still_be_undone(world):
    start = furnish(world)
    with serve(world) as client:
        for seed in range(4):
            name = random.Random(seed).choice(["a", "b", "c", "folder/x", "tree/own"])
            client.text("write_file", path=f"w/{name}", content=f"x {seed}")
            before = picture(world.workspace / "w")
            rolled_back(client, *OPERATIONS)
            assert picture(world.workspace / "w") == before
        batch(client, *OPERATIONS)
    assert listed(undo(world), "leave") == []
    assert picture(world.workspace / "w") == start


def test_cancelled_batch_is_rolled_back(world):
    before = furnish(world)
    with serve(world) as client:
        with held_batch(world, client, *OPERATIONS) as request:
            client.cancel(request)
            batch(client, mkdir("w"))
        assert picture(world.workspace / "w") == before
    assert world.audit("select code from tool_calls order by id") == [("CANCELLED",), (None,)]


def test_slow_batch_reports_progress(world):
    with serve(world) as client:
        with held_batch(world, client) as request:
            time.sleep(0.12)  # quicker calls stay silent
        client.response(request)
    reports = [message["params"] for message in client.unclaimed]
    assert reports and all(0 < each["progress"] < each["total"] for each in reports)


def test_batch_of_a_killed_server_is_rolled_back(world):
    before = furnish(world)
    client = serve(world)
    with held_batch(world, client, *OPERATIONS):
        client.process.kill()
        wait_until(lambda: not world.guards(), "the guard to end")
    assert picture(world.workspace / "w") == before
    assert_run_has_no_changes(world)


def kill_guard(world, client):
    (guard,) = world.guards()
    kill(guard)
    client.process.kill()
    wait_until(lambda: has_ended(guard), "the guard to end")
    client.process.wait()


def kill_guard_in_a_batch(world):
    client = serve(world)
    client.text("write_file", path="earlier", content="stays")
    with held_batch(world, client, *OPERATIONS):
        kill_guard(world, client)


@pytest.mark.parametrize("next_start", [["runs"], ["run", "true"]])
def test_batch_of_a_killed_guard_is_rolled_back_at_the_next_start(world, next_start):
    before = furnish(world)
    kill_guard_in_a_batch(world)
    assert picture(world.workspace / "w") != before

    assert "rolled back a batch that run 1 left" in world.wardfs(*next_start).stderr
    assert picture(world.workspace / "w") == before
    assert "rolled back" not in world.wardfs(*next_start).stderr
    assert [row["path"] for row in json_lines(world, "diff", "--stat")] == ["earlier"]
    assert {row["run"]: row["status"] for row in json_lines(world, "runs")}[1] == "killed"
    assert world.audit("select run from events where op = 'rollback'") == [(2,)]


def test_late_rollback_leaves_what_the_person_did_meanwhile(world):
    furnish(world)
    kill_guard_in_a_batch(world)
    world.write({"w/c": "the person's"})
    assert "but for w/c: someone else" in world.wardfs("runs").stderr
    assert (world.workspace / "w/c").read_text() == "the person's"
    assert (world.workspace / "w/b").read_text() == "b"


def test_changes_by_others_survive_a_rollback(world):
    world.write(dict.fromkeys(["own", "by call", "by person", "by agent", "later"], "old"))
    other = world.mount()
    with serve(world) as client:
        operations = [write(name, "new") for name in ["own", "by call", "by person", "by agent"]]
        with held_batch(world, client, *operations, write("made/own", "")) as request:
            client.text("write_file", path="by call", content="its")
            client.text("write_file", path="later", content="its")
            client.text("write_file", path="made/theirs", content="its")
            world.write({"by person": "hers too"})
            (other / "by agent").write_text("his too")
            assert client.error("fs_history", action="undo")["code"] == "BUSY"
        details = error_of(client.response(request)["result"])["details"]

    left = [line.split(":")[0] for line in details["notRolledBack"].splitlines()]
    assert left == ["leave by agent", "leave by call", "leave by person", "leave made/"]
    assert world.sh("cat own by* later made/*") == "oldhis tooitshers tooitsits"
    assert listed(undo(world, "2"), "restore") == ["by call", "later"]
    assert world.sh("cat 'by call' later") == "oldold"


def test_shell_in_the_same_jail_keeps_its_changes(world):
    world.write({"shared": "old", "own": "old"})
    # It leaves the size and the time as they were, so only the journal can tell.
    script = """
        (until [ -e props/reached ]; do sleep 0.01; done
         touch -r shared /tmp/time; printf his 1<>shared; touch -r /tmp/time shared; touch done) &
        exec "$@"
    """
    with serve(world, jailed=True, through=["sh", "-c", script, "-"]) as client:
        with held_batch(world, client, write("shared", "new"), write("own", "new")) as request:
            wait_until((world.workspace / "done").exists)
        assert "leave shared" in json.dumps(client.response(request))
    assert world.sh("cat shared own done") == "hisold"


def test_excluded_and_dependency_folders_are_rolled_back_too(world):
    world.write({"w/logs/a": "a", "w/logs/b": "b", "w/node_modules/x": "x" * 90_000, "w/src": "s"})
    before = picture(world.workspace / "w")
    with serve(world, journalExclude=["logs"]) as client:
        logs = [write("w/logs/a", ""), delete("w/logs/b"), move("w/src", "w/logs/src")]
        rolled_back(client, *logs, delete("w/node_modules"))
        assert picture(world.workspace / "w") == before
        batch(client, move("w/src", "w/logs/src"))
        client.text("write_file", path="w/logs/src", content="lost?")
    undo(world)
    assert (world.workspace / "w/src").read_text() == "s"


def test_full_journal_fails_the_batch_and_never_its_rollback(world):
    world.write({f"w/node_modules/{i}": "x" * 400_000 for i in range(4)})
    before = picture(world.workspace / "w")
    with serve(world, maxJournalBytes=1_000_000) as client:
        error = client.error(BATCH, operations=[write("w/new", "x" * 900_000), delete("w")])
    assert error["code"] == "JOURNAL_FULL"
    assert error["details"]["outcome"] == "rolled back; nothing was changed"
    assert picture(world.workspace / "w") == before


def test_deleted_repository_comes_back_with_its_hooks(world):
    world.sh("git init -q w/clone; touch w/clone/.git/hooks/pre-commit")
    before = picture(world.workspace / "w")
    with serve(world) as client:
        rolled_back(client, delete("w/clone"))
    assert picture(world.workspace / "w") == before


@pytest.mark.parametrize("excluded", [[], ["x"]])
@pytest.mark.parametrize("is_late", [False, True])
def test_rollback_plants_no_hook_in_a_repository_made_meanwhile(world, is_late, excluded):
    world.write({"x/hooks/pre-commit": "harmless", "x/objects": None, "x/refs": None})
    client = serve(world, journalExclude=excluded)
    with held_batch(world, client, delete("x/hooks/pre-commit")) as request:
        client.text("write_file", path="x/HEAD", content="ref: refs/heads/main\n")
        if is_late:
            kill_guard(world, client)
    told = world.wardfs("runs").stderr if is_late else json.dumps(client.response(request))
    assert "x/hooks/pre-commit: policy does not allow" in told
    assert os.listdir(world.workspace / "x/hooks") == []


def test_excused_file_stays_readable_after_a_rollback(world):
    with serve(world, allowCreatingSensitiveFiles=True) as client:
        client.text("write_file", path="test.key", content="made by the run")
        rolled_back(client, delete("test.key"))
        assert client.text("read_text_file", path="test.key") == "made by the run"


def test_rollback_gives_back_no_more_of_the_write_quota_than_it_took(world):
    world.write({"large": "x" * 300_000})
    with serve(world, maxWriteBytes=100_000) as client:
        rolled_back(client, delete("large"))
        error = client.error("write_file", path="new", content="x" * 200_000)
        assert error["details"]["rule"] == "maxWriteBytes"
        for _ in range(3):
            client.error(BATCH, operations=[write("new", "x" * 90_000), FAILING])
        client.text("write_file", path="new", content="x" * 90_000)

"""`wardfs audit prune`, and the settings that prune without it."""

import json

from harness import error_line, wait_until
from harness.audit import answer, connected, database, first_break, rewrite
from harness.audit import read_deep, read_often, run_as

MIB = 1024 * 1024
DAY_US = 86400 * 10**6
EVERYTHING = ("--before", "9999-01-01")


def on_disk(world):
    return sum(path.stat().st_size for path in database(world).parent.glob("audit.db*"))


def made(world):
    return [path for path, in world.audit("SELECT path FROM changes WHERE op = 'mkdir'")]


def test_by_age_it_removes_what_the_dry_run_said_and_the_chain_goes_on(world):
    run_as(world, "ann", "mkdir old")
    run_as(world, "bob", "mkdir new")
    rewrite(world, f"UPDATE records SET time_us = time_us - 40 * {DAY_US} WHERE run = 1")
    [(old_rows,)] = world.audit("SELECT count(*) FROM records WHERE run = 1")
    head = answer(world, "verify")["head"]

    assert answer(world, "prune", "--before", "50d")["rows"] == 0
    assert answer(world, "prune", "--before", "30d", "--dry-run")["rows"] == old_rows
    assert made(world) == ["old", "new"]
    assert f"Pruned {old_rows} rows" in world.wardfs("audit", "prune", "--before", "30d").stdout
    run_as(world, "cy", "mkdir newer")

    assert made(world) == ["new", "newer"]
    assert world.audit("SELECT id FROM runs") == [(2,), (3,)]
    assert world.audit("SELECT last_id FROM prunes") == [(old_rows,)]
    assert answer(world, "verify", "--head", head)["intact"] and first_break(world) is None


def test_by_size_it_returns_disk_space_under_a_live_guard(world):
    view = world.mount()
    world.sh(read_deep(world, 6000), cwd=view)
    wait_until(lambda: world.audit("SELECT count(*) FROM events") == [(6000,)], "the events")
    assert on_disk(world) > 5 * MIB

    assert answer(world, "prune", "--max-size", "2M", "--before", "1h")["rows"] == 0
    outcome = answer(world, "prune", "--max-size", "2M")

    assert MIB / 2 < outcome["bytesAfter"] <= on_disk(world) <= 2.1 * MIB
    assert world.audit("SELECT id, status FROM runs") == [(1, "running")]
    (view / "after").mkdir()
    world.unmount()
    assert world.audit("SELECT id, status FROM runs") == [(1, "ended")]
    assert made(world) == ["after"] and answer(world, "verify")["intact"]
    assert answer(world, "report")["run"]["pruned"]


def test_pruners_a_verifier_and_a_guard_work_at_once(world):
    writer = world.spawn("bash", "-c", read_often(world, 6000), cwd=world.mount())
    pruned = 0
    while writer.poll() is None:
        pruners = [world.spawn(world.binary, "audit", "prune", "--json", *EVERYTHING) for _ in "ab"]
        assert answer(world, "verify")["intact"]
        pruned += sum(json.loads(pruner.communicate()[0])["rows"] for pruner in pruners)
    world.unmount()

    assert answer(world, "verify")["prunedUpTo"] == pruned
    assert world.audit("SELECT status FROM runs") == [("ended",)]


def test_it_does_not_wipe_out_a_sign_of_tampering(world):
    run_as(world, "ann", "mkdir a")
    with connected(database(world)) as audit:
        audit.execute("UPDATE records SET path = 'b' WHERE id = 2")

    refused = world.wardfs("audit", "prune", *EVERYTHING, check=False)
    assert refused.returncode == 3 and "row 2 was altered" in error_line(refused)
    run_as(world, "bob", "", "--config", world.config_file({"maxAuditBytes": 0, "minAuditDays": 0}))
    assert answer(world, "verify", code=3)["id"] == 2


def test_a_guard_keeps_the_audit_within_its_size(world):
    view = world.mount(config={"maxAuditBytes": 2 * MIB, "minAuditDays": 0})
    world.sh(read_deep(world, 6000), cwd=view)
    wait_until(lambda: world.audit("SELECT 1 FROM prunes"), "a prune")
    world.unmount()

    assert MIB / 2 < on_disk(world) <= 2 * MIB
    assert answer(world, "verify")["intact"]


def test_neither_a_flood_nor_the_workspace_shortens_what_is_kept(world):
    run_as(world, "ann", "mkdir old")
    run_as(world, "ann", "mkdir recent")
    ago = f"iif(run = 1, 8, 6) * {DAY_US}"
    rewrite(world, f"UPDATE records SET time_us = time_us - {ago}")
    world.write({".wardfs.json": '{"maxAuditBytes": 1, "minAuditDays": 0}'})

    run_as(world, "eve", "")
    assert answer(world, "prune")["rows"] == 0
    assert made(world) == ["old", "recent"]

    small = world.config_file({"maxAuditBytes": MIB})
    run_as(world, "eve", read_deep(world, 2000), "--config", small)
    assert made(world) == ["recent"]


def test_an_agent_in_a_jail_cannot_prune(world):
    run_as(world, "ann", "mkdir a")
    refused = world.wardfs("run", "--", world.binary, "audit", "prune", *EVERYTHING, check=False)
    assert "not available in a jail" in refused.stderr
    assert made(world) == ["a"]

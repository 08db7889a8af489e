"""Adds the built version's sample to tests/samples/: /usr/bin/python3 tests/e2e/freeze_sample.py"""

import json
import sys

from harness import World, mounts, processes, samples, users, wait_until
from harness.audit import answer, connected, database, run_as
from harness.journal import undo
from harness.team import FOR_ALL, Agent, team_store

SETTINGS = {"hiddenPaths": ["private"], "maxFileSize": 1_000_000, "requireConfirmation": False}
LAUNCHER = "registry:\n  url: https://registry.example\ncache_max_size: 2G\n"
EDITS = r"""
    echo two >>notes; rm old; mv src lib; chmod 755 tool
    wardfs checkpoint halfway
    printf '\0\1' >'né\w'; ln -s notes link; ! cat .env || exit
    /usr/bin/python3 -Sc 'import os; os.removexattr("tool", "user.kind")'
"""


def configure(world: World) -> None:
    """The person's file names every setting, so that none can lose its name unnoticed."""
    settings = json.dumps({**samples.settings_of(world), **SETTINGS})
    files = {".config/wardfs/config.json": settings, ".mcp/config.yaml": LAUNCHER}
    world.write(files, world.home)
    world.wardfs("login", "--token", "sample")
    world.write({".wardfs.json": '{"readOnlyPaths": ["docs"]}', ".env": "KEY=sample\n"})
    world.write({"notes": "one\n", "old": "old\n", "src/main.c": "int a;\n", "tool": "true\n"})
    world.python('import os; os.setxattr("tool", "user.kind", b"script")')


def work_as_a_team(world: World) -> None:
    with Agent(world, "alice") as alice:
        alice.do("create_project", name="Demo", context={"goal": "ship"})
        with Agent(world, "bob") as bob:
            bob.do("join_project")
            bob.do("join_channel", channel="news")
            alice.say("read", to_agent="bob")
            bob.heard()
        alice.do("join_channel", channel="news")
        alice.say({"step": 1}, to_agent="bob", reply_expected=True)
        alice.say("für alle", channel="news")
        alice.share("plan", content="first this", permissions=FOR_ALL)
        writes = [{"type": "write", "path": path, "content": "new\n"} for path in ("notes", "new")]
        alice.text("fs_batch_operations", operations=writes)

    # A message lasts for days, and a sample for good.
    with team_store(world) as store:
        store.execute("UPDATE messages SET created_at = '2999' || substr(created_at, 5)")


def leave_a_spool(world: World) -> None:
    path = database(world)
    view = world.mount("--agent", "killed")
    wait_until(lambda: world.audit("SELECT 1 FROM runs WHERE agent = 'killed'"))
    with connected(path) as audit:
        audit.execute("BEGIN IMMEDIATE")
        world.sh("echo last >>lib/main.c; rm new", cwd=view)
        for guard in world.guards():
            processes.kill(guard)
        wait_until(lambda: not world.guards())
    for mount in mounts.under(view):
        mount.detach()


def main(world: World) -> None:
    sample = samples.SAMPLES / world.wardfs("--version").stdout.split()[1]
    if sample.exists():
        sys.exit(f"{sample} exists; remove it first, unless that version was released")

    configure(world)
    before = samples.workspace_of(world)
    run_as(world, "pruned", "cat notes")
    world.wardfs("audit", "prune", "--before", "now")
    run_as(world, "ann", EDITS)
    work_as_a_team(world)
    run_as(world, "undone", "rm -r lib")
    undo(world)
    head = answer(world, "verify")["head"]
    leave_a_spool(world)

    sample.mkdir(parents=True)
    samples.freeze(world, sample)
    expected = {
        "head": head,
        "audit": samples.audit_of(world),
        "journal": samples.journal_of(world),
        "before": before,
        "team": samples.team_of(world),
        "settings": samples.settings_of(world),
    }
    (sample / "expected.json").write_text(json.dumps(expected, indent=1, sort_keys=True) + "\n")


if __name__ == "__main__":
    with World(users.current()) as made:
        main(made)

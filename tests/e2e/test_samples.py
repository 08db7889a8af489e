"""What each release stored opens whole in this build. See docs/compatibility.md."""

import json
import sys

import pytest
from harness import samples
from harness.audit import answer, database, first_break, run_as
from harness.journal import json_lines, listed, undo
from harness.team import Agent, team_folder, team_store

pytestmark = pytest.mark.skipif(sys.byteorder != "little", reason="the samples are little-endian")


@pytest.fixture(params=sorted(samples.SAMPLES.iterdir()), ids=lambda sample: sample.name)
def expected(request, world):
    samples.thaw(world, request.param)
    return json.loads((request.param / "expected.json").read_text())


def narrowed(found, known):
    """FOUND without the keys that releases after KNOWN have added."""
    if isinstance(found, dict) and isinstance(known, dict):
        return {key: narrowed(found[key], known[key]) for key in found if key in known}
    if isinstance(found, list) and isinstance(known, list) and len(found) == len(known):
        return list(map(narrowed, found, known))
    return found


def test_the_audit_takes_in_its_spool_and_goes_on(world, expected):
    assert list(world.home.rglob("*.spool"))
    assert answer(world, "verify", "--head", expected["head"])["intact"]
    assert narrowed(samples.audit_of(world), expected["audit"]) == expected["audit"]
    assert not list(database(world).parent.glob("*.spool*"))

    run_as(world, "later", "cat notes")
    last = expected["audit"]["runs"][-1]["id"]
    assert world.audit("SELECT id FROM runs WHERE agent = 'later'") == [(last + 1,)]
    assert answer(world, "verify", "--head", expected["head"])["intact"]
    assert first_break(world) is None


def test_the_journal_shows_every_run_and_takes_it_back(world, expected):
    assert narrowed(samples.journal_of(world), expected["journal"]) == expected["journal"]

    for run in reversed(expected["journal"]["runs"]):
        if run["agent"] in ("ann", "alice", "killed"):
            assert listed(undo(world, str(run["run"])), "leave") == []
    assert samples.workspace_of(world) == expected["before"]


def test_the_team_reads_back_in_the_schema_of_a_new_store(world, expected):
    assert narrowed(samples.team_of(world), expected["team"]) == expected["team"]

    def schema():
        with team_store(world) as store:
            return set(store.execute("SELECT name, sql FROM sqlite_schema"))

    migrated = schema()
    team_folder(world).rename(world.root / "team")
    with Agent(world, "ann") as ann:
        ann.do("create_project", name="New")
    assert migrated == schema(), "a released migration was edited; add one instead"


def test_the_configs_and_the_login_hold(world, expected):
    assert narrowed(samples.settings_of(world), expected["settings"]) == expected["settings"]
    assert json_lines(world, "logout") == [{"removed": 1}]

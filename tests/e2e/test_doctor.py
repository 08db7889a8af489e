"""wardfs doctor, with each thing that it checks really broken, in namespaces of the test's own."""

import json
import os

import pytest
from harness import is_mounted, processes, wait_until
from harness.audit import connected, database
from harness.surroundings import other_filesystem, private_namespaces, stopped

NO_MORE_NAMESPACES = "echo 0 >/proc/sys/user/max_user_namespaces"


def findings_of(result):
    findings = {row["check"]: row for row in map(json.loads, result.stdout.splitlines())}
    statuses = [row["status"] for row in findings.values()]
    assert result.returncode == (3 if "broken" in statuses else 0), result
    assert all(row["fix"] for row in findings.values() if row["status"] in ("warning", "broken"))
    return findings


def doctor(world, *flags, **options):
    return findings_of(world.wardfs("doctor", "--json", *flags, check=False, **options))


def doctor_after(world, damage):
    script = f"{damage}; exec wardfs doctor --json"
    return findings_of(world.run(*private_namespaces(world), "sh", "-ec", script, check=False))


def test_a_sound_system_passes_and_nothing_is_left(any_world):
    settings = {"WARDFS_MAX_JOURNAL_BYTES": "1048576", "WARDFS_READ_ONLY": "true"}
    findings = doctor(any_world, env=settings)
    findings.pop("stale-mounts")  # other tests make some
    assert {row["status"] for row in findings.values()} == {"ok"}, findings
    for folder in (any_world.root / "tmp", any_world.home, any_world.workspace):
        assert os.listdir(folder) == []


@pytest.mark.parametrize(
    "damage, check, status, words",
    [
        ("mount -t tmpfs none /dev", "fuse", "broken", "load the fuse module"),
        ("mount --bind /dev/null /dev/fuse", "mount", "broken", "cannot mount with FUSE"),
        ("export TMPDIR=/nowhere", "mount", "broken", "set TMPDIR"),
        ("mount --bind /dev/null /usr/bin/bwrap", "bubblewrap", "broken", "bubblewrap package"),
        (NO_MORE_NAMESPACES, "namespaces", "broken", "user.max_user_namespaces=15000"),
        ("mount -t tmpfs none /proc/sys/kernel/random", "jail", "broken", "nothing mounted over"),
        (
            'mount --bind /dev/null "$(ldconfig -p | sed -n "s/.*libgit2.so.[0-9].* //p")"',
            "git",
            "broken",
            "install libgit2",
        ),
        ("mkdir ~/.mcp; echo 'max_fd: 1' >~/.mcp/config.yaml", "launcher", "broken", "max_fds"),
        ("export MCP_CACHE_DIR=/dev/null/cache", "launcher", "broken", "set cache_dir"),
        (
            "mount -t tmpfs none /sys/fs; mkdir ~/.mcp; echo 'max_cpu: 500' >~/.mcp/config.yaml",
            "limits",
            "broken",
            "needs a cgroup",
        ),
        ("echo 1 >/proc/sys/user/max_inotify_instances", "inotify", "warning", "instances="),
        (
            "mkdir -p a/b/c; echo 11 >/proc/sys/user/max_inotify_watches",
            "inotify",
            "warning",
            "4 folders takes up to 12 watches",
        ),
        ("mount -t tmpfs -o size=30M none ~", "state", "broken", "only 30 MiB free"),
        ("mount -t tmpfs -o size=99M none ~", "state", "warning", "lower maxJournalBytes"),
        ("mount -t tmpfs -o size=9G none ~", "state", "warning", "another filesystem"),
        ("mount -t tmpfs -o ro none ~", "state", "broken", "Read-only file system"),
    ],
)
def test_damage_is_found_and_has_a_fix(world, damage, check, status, words):
    finding = doctor_after(world, "PATH=$PATH:/sbin; " + damage)[check]
    assert finding["status"] == status
    assert words in f"{finding['summary']} {finding['fix']}"


def test_a_refusal_under_ubuntus_restriction_gets_the_profile(world):
    """The refusal is real, but its cause is staged: only Ubuntu's kernels have that setting."""
    damage = f"""{NO_MORE_NAMESPACES}
        mount -t tmpfs none /proc/sys/user
        mount -t tmpfs none /proc/sys/kernel
        echo 65534 | tee /proc/sys/kernel/overflowuid >/proc/sys/kernel/overflowgid
        echo 1 >/proc/sys/kernel/apparmor_restrict_unprivileged_userns"""
    findings = doctor_after(world, damage)
    assert "AppArmor" in findings["namespaces"]["summary"]
    assert "/usr/bin/bwrap flags=(unconfined) { userns, }" in findings["namespaces"]["fix"]
    assert findings["jail"]["status"] == "skipped"


def test_missing_programs_are_named(world):
    command = ["env", "PATH=/nowhere", world.binary, "doctor", "--json"]
    findings = findings_of(world.run(*command, check=False))
    assert (findings["fuse"]["status"], findings["git"]["status"]) == ("broken", "warning")
    assert "fuse3" in findings["fuse"]["fix"]


def test_a_view_is_stale_only_once_its_guard_has_died(world):
    guard = world.spawn(world.binary, "mount", "-f", world.workspace, world.mountpoint)
    wait_until(lambda: is_mounted(world.mountpoint), "the mount")
    with stopped(guard):
        assert str(world.mountpoint) not in doctor(world)["stale-mounts"]["paths"]

    processes.kill(guard.pid)
    guard.wait()
    finding = doctor(world)["stale-mounts"]
    assert finding["status"] == "warning" and str(world.mountpoint) in finding["paths"]
    world.unmount()
    assert str(world.mountpoint) not in doctor(world)["stale-mounts"]["paths"]


def test_a_workspace_that_cannot_be_watched_is_pointed_out(world):
    with other_filesystem(world, world.workspace, world.mountpoint):
        finding = doctor(world, "--workspace", world.mountpoint)["inotify"]
    assert finding["status"] == "warning" and "cannot be watched" in finding["summary"]


@pytest.mark.parametrize(
    "damage, words", [("PRAGMA user_version = 99", "upgrade"), ("DELETE FROM head", "away")]
)
def test_an_audit_that_keeps_runs_from_starting_is_broken(world, damage, words):
    world.wardfs("run", "true")
    with connected(database(world)) as audit:
        audit.executescript(damage)
    assert world.wardfs("run", "true", check=False).returncode == 4

    finding = doctor(world)["audit"]
    assert finding["status"] == "broken" and words in finding["fix"]


@pytest.mark.parametrize(
    "check, name, content",
    [("audit", "left.spool", b"wardfsSP\2"), ("state", "reservations/board", b"\2")],
)
def test_a_newer_file_that_keeps_runs_from_starting_is_broken(world, check, name, content):
    world.wardfs("run", "true")
    world.write({name: content}, database(world).parent)
    assert world.wardfs("run", "true", check=False).returncode == 4

    finding = doctor(world)[check]
    assert finding["status"] == "broken" and "newer" in finding["summary"]


def test_a_wrong_config_does_not_stop_the_trials(world):
    world.write({".config/wardfs/config.json": '{"blockedPath": []}'}, world.home)
    findings = doctor(world)
    assert findings["config"]["status"] == "broken"
    assert "config.json" in findings["config"]["summary"]
    assert "blockedPaths" in findings["config"]["fix"]
    assert (findings["jail"]["status"], findings["secrets"]["status"]) == ("ok", "skipped")


def test_outside_a_project_only_the_system_is_judged(world):
    findings = doctor(world, cwd="/")
    assert (findings["config"]["status"], findings["state"]["status"]) == ("warning", "skipped")


def test_tracked_secrets_are_listed(world):
    keys = [f"keys/{number:02}.pem" for number in range(21)]
    world.write(dict.fromkeys(["\x1b[2J.key", *keys, ".env.example", "token.py"], "x"))
    world.sh("git init -q; git add .; touch .env")

    finding = doctor(world)["secrets"]
    assert finding["status"] == "warning" and "history is not protected" in finding["summary"]
    assert sorted(finding["paths"]) == ["\\x1b[2J.key", *keys]
    text = world.wardfs("doctor").stdout
    assert "and 2 more" in text and "fix: if one is a real secret" in text and "\x1b" not in text


def test_in_a_jail_it_says_to_go_outside(world):
    result = world.wardfs("run", "wardfs", "doctor", check=False)
    assert result.returncode == 1 and "run it outside" in result.stderr

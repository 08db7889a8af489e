"""The cache: its commands, its bounds, and its safety beside other processes."""

import fcntl
import json
import os
import random
import threading
from contextlib import contextmanager
from pathlib import Path

import pytest
from harness import wait_until
from harness.bundles import digest_of
from harness.journal import mounted
from harness.packages import answer, files_in, refusal, store_of, stored
from harness.registry import configure


def pull(world, registry, name, size=10):
    registry.publish(f"acme/{name}", files={"server": name.encode().ljust(size)})
    return answer(world, "pull", f"acme/{name}")


def bundles(world):
    entries = answer(world, "cache", "ls")["entries"]
    return sorted(entry["package"] for entry in entries if entry["type"] == "bundle")


@contextmanager
def in_use(pulled):
    fd = os.open(Path(pulled["folder"]).parent, os.O_RDONLY)
    try:
        fcntl.flock(fd, fcntl.LOCK_SH)
        yield
    finally:
        os.close(fd)


def test_an_empty_cache_is_not_made_by_looking(world):
    assert answer(world, "cache", "ls") == {"entries": [], "size_bytes": 0}
    assert answer(world, "cache", "gc") == {"removed": 0, "freed_bytes": 0, "size_bytes": 0}
    assert not (world.home / ".mcp").exists()


def test_packages_are_removed_by_digest_or_name_unless_in_use(world, registry):
    a, b, c, _ = (pull(world, registry, name) for name in "abcd")
    short = a["bundle_digest"][len("sha256:"):][:12]
    assert f"{short}  bundle" in world.wardfs("cache", "ls").stdout

    assert "nothing called acme" in refusal(world, 1, "cache", "rm", short, "acme")
    refusal(world, 1, "cache", "rm")
    assert answer(world, "cache", "rm", short, b["bundle_digest"])["freed_bytes"] == 20
    assert answer(world, "cache", "rm", "acme/d@1.0.0")["removed"] == 2
    with in_use(c):
        result = world.wardfs("cache", "rm", "-a", check=False)
        assert result.returncode == 4 and "in use" in result.stderr
        assert files_in(answer(world, "pull", "--no-cache", "acme/c")["folder"]) == {}
    assert bundles(world) == ["acme/c"]
    world.wardfs("cache", "rm", "--all")
    assert stored(world) == []


def test_the_least_recently_used_make_room(world, registry):
    configure(world, cache_max_size="1M")
    for name in "abca":
        pull(world, registry, name, 300_000)
    oldest = Path(pull(world, registry, "b", 300_000)["folder"]).parent
    os.utime(oldest, (1, 1))
    d = pull(world, registry, "d", 300_000)
    assert bundles(world) == ["acme/a", "acme/c", "acme/d"]

    with in_use(d):
        pull(world, registry, "e", 900_000)
    assert bundles(world) == ["acme/d", "acme/e"]
    registry.publish("acme/huge", files={"server": bytes(1_100_000)})
    assert "raise cache_max_size" in refusal(world, 3, "pull", "acme/huge")


def test_gc_removes_what_was_long_unused(world, registry):
    old, running, _ = (pull(world, registry, name) for name in ("old", "running", "new"))
    for pulled in (old, running):
        os.utime(Path(pulled["folder"]).parent, (1, 1))

    with in_use(running):
        assert answer(world, "cache", "gc")["removed"] == 1
    assert bundles(world) == ["acme/new", "acme/running"]


def test_a_pinned_launch_trusts_a_recent_answer_and_loads_nothing_heavy(world, registry):
    tool = registry.publish()
    world.wardfs("pull", "acme/tool")
    tool.answer["resolved"]["status"] = "revoked"
    registry.requests.clear()

    launched = world.wardfs("launch", "acme/tool@1.0.0", env={"LD_DEBUG": "files"})
    assert launched.stdout == "acme/tool 1.0.0\n" and registry.requests == []
    assert "libyaml" in launched.stderr
    assert "libcurl" not in launched.stderr and "libarchive" not in launched.stderr
    configure(world, recheck_after=0)
    assert "is revoked" in refusal(world, 3, "launch", "acme/tool@1.0.0")


def test_a_running_server_keeps_its_files_through_gc_and_revocation(world, registry):
    script = '#!/bin/sh\necho up; read _; read word <"${0%/*}/data"; echo "$word"\n'
    tool = registry.publish(files={"server": script, "data": "kept\n"})
    server = world.spawn(world.binary, "launch", "acme/tool")
    assert server.stdout.readline() == "up\n"

    configure(world, cache_ttl="1ms")
    assert answer(world, "cache", "gc")["removed"] == 0
    tool.answer["resolved"]["status"] = "revoked"
    refusal(world, 3, "pull", "acme/tool")
    assert bundles(world) == []
    assert server.communicate("go on\n")[0] == "kept\n"
    world.wardfs("cache", "gc")
    assert stored(world) == []


def test_pulls_at_once_share_one_entry_whatever_gc_does(world, registry):
    files = {f"folder/{number}": b"x" * number for number in range(50)}
    tool = registry.publish(files=files)
    gate = registry.routes[tool.bundle_path].gate = threading.Event()
    pulls = [world.spawn(world.binary, "pull", "--json", "acme/tool") for _ in range(5)]

    wait_until(lambda: registry.count(tool.bundle_path) == len(pulls), "every download to begin")
    world.wardfs("cache", "gc")
    world.wardfs("cache", "rm", "--all", check=False)
    gate.set()
    (folder,) = {json.loads(each.communicate()[0])["folder"] for each in pulls}
    assert files_in(folder) == files
    assert stored(world, "staging/*") == []


def test_a_killed_pull_leaves_nothing_half_done(world, registry):
    tool = registry.publish()
    gate = registry.routes[tool.bundle_path].gate = threading.Event()
    doomed = world.spawn(world.binary, "pull", "acme/tool")
    wait_until(lambda: registry.count(tool.bundle_path), "the download to begin")
    doomed.kill()
    doomed.communicate()
    gate.set()

    wait_until(lambda: not stored(world, "staging/*"), "the staged entry to go")
    assert bundles(world) == []

    world.write({"staging/after-a-power-cut/files/a": ""}, store_of(world))
    assert answer(world, "pull", "acme/tool")["bundle_digest"] == digest_of(tool.bundle)
    assert stored(world, "staging/*") == []


def test_damaged_bookkeeping_only_costs_time(world, registry):
    pulled = pull(world, registry, "a")
    for file in [*store_of(world).glob("notes/*"), *store_of(world).glob("entries/*/record.json")]:
        file.write_text("{")

    assert answer(world, "pull", "acme/a@1.0.0")["folder"] == pulled["folder"]
    world.wardfs("cache", "rm", pulled["bundle_digest"])
    assert bundles(world) == []


def test_a_folder_that_is_not_our_cache_is_left_alone(world, registry):
    pull(world, registry, "a")
    before = stored(world)
    marker = store_of(world) / "format"

    store_of(world).chmod(0o777)
    assert "others can write" in refusal(world, 1, "pull", "acme/a")
    store_of(world).chmod(0o700)
    marker.unlink()
    assert "no cache of wardfs" in refusal(world, 1, "cache", "rm", "--all")
    marker.symlink_to("2")
    assert "update wardfs" in refusal(world, 1, "cache", "gc")
    assert stored(world) == before


def as_after_a_restart(pulled):
    proof = Path(pulled["folder"]).parent / "proof"
    checksum, _ = os.readlink(proof).split()
    proof.unlink()
    proof.symlink_to(f"{checksum} an-earlier-boot")


@pytest.mark.parametrize("damage", [None, "zeros", "empty", "lost", "no proof"])
def test_what_a_power_cut_damaged_is_pulled_again(world, registry, damage):
    files = {"server": b"one", "lib/data": b"two"}
    registry.publish(files=files)
    pulled = answer(world, "pull", "acme/tool")
    data = Path(pulled["folder"]) / "lib/data"
    as_after_a_restart(pulled)
    if damage == "no proof":
        (data.parents[2] / "proof").unlink()
    elif damage:
        data.unlink()
    if damage in ("zeros", "empty"):
        data.write_bytes(bytes(3 if damage == "zeros" else 0))

    again = answer(world, "pull", "acme/tool")
    assert again["was_cached"] == (not damage) and files_in(again["folder"]) == files
    assert (data.parents[2] / "durable").is_symlink() == (not damage)


@pytest.mark.root
def test_a_full_disk_is_named_and_leaves_nothing(world, registry):
    noise = random.Random(1).randbytes(300_000)
    with mounted(world, "-t", "tmpfs", "-o", "size=256k,mode=700", "tmpfs") as disk:
        for content in (noise, bytes(300_000)):  # fails in the download, then in unpacking
            registry.publish(files={"server": content})
            assert "No space left" in refusal(world, 4, "pull", "--cache-dir", disk, "acme/tool")
            assert list(disk.glob("wardfs/*/*")) == []

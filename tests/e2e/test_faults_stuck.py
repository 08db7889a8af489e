"""A guard that has to end while it waits for a program, which in turn waits for the guard."""

import json
import os
import signal

import pytest

from harness import is_mounted, mounts, processes, wait_until

# A read keeps its pages locked while it is throttled.
SLOW = {"maxMountOperationsPerSecond": 3}


def waits_for_a_page(guard):
    return any("folio" in wait or "page" in wait for wait in processes.thread_waits(guard))


def start_reading(world):
    world.run("truncate", "--size=64M", "file")
    return world.spawn("dd", "if=file", "of=/dev/null", "bs=1M", cwd=world.mount(config=SLOW))


def freeze_in_an_invalidation(world):
    """Returns a stopped guard, whose watcher waits for a page that the reader has locked."""
    (guard,) = world.guards()

    def attempt():
        os.kill(guard, signal.SIGCONT)
        os.utime(world.workspace / "file")
        if not waits_for_a_page(guard):
            return False
        processes.freeze(guard)
        return waits_for_a_page(guard)

    wait_until(attempt, "the watcher to wait for a page")
    return guard


def test_the_lifeline_frees_both(any_world):
    reader = start_reading(any_world)
    guard = freeze_in_an_invalidation(any_world)
    processes.kill(guard)

    assert reader.wait(15) == 1
    wait_until(lambda: processes.has_ended(guard), "the guard to end")


@pytest.mark.root
def test_root_has_a_lifeline_though_fusectl_is_not_mounted(world):
    world.run("mount", "-t", "tmpfs", "tmpfs", mounts.CONNECTIONS)
    try:
        reader = start_reading(world)
    finally:
        world.run("umount", mounts.CONNECTIONS)
    processes.kill(freeze_in_an_invalidation(world))

    assert reader.wait(15) == 1


@pytest.mark.parametrize("remedy", ["unmount", "mount"])
def test_without_a_lifeline_the_view_is_found_stale_and_cleared(any_world, remedy):
    reader = start_reading(any_world)
    guard = freeze_in_an_invalidation(any_world)
    processes.kill(*processes.children(guard))
    processes.kill(guard)
    wait_until(lambda: processes.thread_states(guard) == {"Z", "D"}, "the guard to be stuck")

    report = any_world.wardfs("doctor", "--json", check=False).stdout
    findings = {row["check"]: row for row in map(json.loads, report.splitlines())}
    assert str(any_world.mountpoint) in findings["stale-mounts"]["paths"]
    assert reader.poll() is None

    getattr(any_world, remedy)()
    assert reader.wait(15) == 1
    assert processes.has_ended(guard)
    assert is_mounted(any_world.mountpoint) == (remedy == "mount")


def test_a_guard_ends_on_sigterm_while_a_write_waits_for_a_read(world):
    world.write({"file": "x" * 4096})
    script = """
        import os, threading, time
        reader, writer = os.open("file", os.O_RDONLY), os.open("file", os.O_WRONLY)
        while True:
            threading.Thread(target=os.pwrite, args=(writer, b"y", 0)).start()
            time.sleep(0.05)
            os.pread(reader, 1, 0)
    """
    world.spawn_python(script, cwd=world.mount(config=SLOW))
    (guard,) = world.guards()
    wait_until(lambda: waits_for_a_page(guard), "the write to wait for a page")

    os.kill(guard, signal.SIGTERM)
    wait_until(lambda: processes.has_ended(guard), "the guard to end")

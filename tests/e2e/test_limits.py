"""Limits on size and rate."""

import os
import signal
import time
from errno import EAGAIN, EDQUOT, EFBIG, EXDEV

import pytest
from harness import libc, raises_errno, wait_until

GROWTHS = {
    "write": lambda fd, size, source: os.pwrite(fd, b"x" * size, 0),
    "seek": lambda fd, size, source: os.pwrite(fd, b"x", size - 1),
    "truncate": lambda fd, size, source: os.ftruncate(fd, size),
    "fallocate": lambda fd, size, source: libc.fallocate(fd, 0, 0, size),
    "copy": lambda fd, size, source: os.copy_file_range(source, fd, size, 0, 0),
}


@pytest.mark.parametrize("setting, error", [("maxFileSize", EFBIG), ("maxWriteBytes", EDQUOT)])
@pytest.mark.parametrize("way", GROWTHS)
def test_every_way_of_growing_stops_at_the_limit(world, setting, error, way):
    world.write({"source": "s" * 5000})
    view = world.mount(config={setting: 1000})

    with open(view / "source") as source, open(view / "file", "wb") as file:
        with raises_errno(error):
            GROWTHS[way](file.fileno(), 1001, source.fileno())
        GROWTHS[way](file.fileno(), 1000, source.fileno())
    with raises_errno(error), open(view / "file", "ab") as file:
        file.write(b"x")
    world.unmount()
    assert (world.workspace / "file").stat().st_size == 1000
    assert world.audit("select distinct path, rule from denials") == [("file", setting)]


def test_file_that_is_already_large_can_be_rewritten_and_shrunk(world):
    world.write({"big": "b" * 5000})
    view = world.mount(config={"maxFileSize": 1000})

    with open(view / "big", "r+") as big:
        big.write("c" * 5000)
    os.truncate(view / "big", 4000)
    (view / "big").rename(view / "moved")
    assert (view / "moved").read_text() == "c" * 4000


def test_large_files_are_made_and_stay_where_they_are_allowed(world):
    view = world.mount(config={"maxFileSize": 1000})
    (view / "build").mkdir()
    (view / "build/big").write_text("b" * 5000)

    for old in "build/big", "build":
        with raises_errno(EFBIG):
            (view / old).rename(view / "elsewhere")
    with raises_errno(EXDEV):
        os.link(view / "build/big", view / "big")
    (view / "build").rename(view / "dist")


def test_growth_is_net_of_what_is_removed(world):
    view = world.mount(config={"maxWriteBytes": 1000})

    for _ in range(5):
        (view / "a").write_text("a" * 400)
        (view / "b").write_text("b" * 400)
        (view / "b").rename(view / "a")
        (view / "a").unlink()
        with open(view / "temporary", "wb", buffering=0) as temporary:
            (view / "temporary").unlink()
            temporary.write(b"t" * 500)
    (view / "a").write_text("a" * 1000)
    os.link(view / "a", view / "twin")
    (view / "a").unlink()
    with raises_errno(EDQUOT):
        (view / "c").write_text("c")


def test_deletes_past_the_limit_are_refused(world):
    world.write({str(number): "" for number in range(5)})
    view = world.mount(config={"maxDeletesPerMinute": 3, "onRateLimit": "deny"})

    for name in "012":
        (view / name).unlink()
    with raises_errno(EAGAIN):
        (view / "3").unlink()
    (view / "3").write_text("other work goes on")
    world.unmount()
    assert world.audit("select op, path, rule from denials") == [
        ("delete", "3", "maxDeletesPerMinute")
    ]


def test_throttled_deletes_wait_briefly_or_not_at_all(world):
    world.write({f"{folder}/{number}": "" for folder in "ab" for number in range(125)})
    view = world.mount(config={"maxDeletesPerMinute": 120})
    slow = world.mount(config={"maxDeletesPerMinute": 2}, at=world.root / "slow")

    start = time.monotonic()
    for number in range(123):
        (view / f"a/{number}").unlink()
    assert time.monotonic() - start > 1
    with raises_errno(EAGAIN):
        for number in range(3):
            (slow / f"b/{number}").unlink()


def test_operations_past_the_limit_are_refused(world):
    world.write({"a": "text"})
    view = world.mount(config={"maxMountOperationsPerSecond": 20, "onRateLimit": "deny"})

    with raises_errno(EAGAIN):
        for _ in range(1000):
            os.close(os.open(view / "a", os.O_RDONLY))
    world.unmount()
    assert world.audit("select distinct rule from denials") == [("maxMountOperationsPerSecond",)]


def test_throttled_operations_all_succeed_whatever_signals_arrive(world):
    world.write({"a": "text"})
    view = world.mount(config={"maxMountOperationsPerSecond": 100})

    start = time.monotonic()
    world.python(
        """
        import ctypes, os, signal
        signal.signal(signal.SIGALRM, lambda *_: None)
        signal.setitimer(signal.ITIMER_REAL, 0.002, 0.002)
        for _ in range(200):
            os.close(ctypes.CDLL(None).open(b"a", 0))
        signal.setitimer(signal.ITIMER_REAL, 0)
        """,
        view,
    )
    assert time.monotonic() - start > 0.9


def test_throttled_callers_can_be_killed_and_hold_no_thread(world):
    world.write({"a": "text"})
    view = world.mount(config={"maxMountOperationsPerSecond": 1})
    (view / "a").stat()
    script = f"""
        import os, threading
        for _ in range(300):
            threading.Thread(target=os.open, args=({str(view / "a")!r}, 0)).start()
        print("waiting")
        """
    crowd = world.spawn_python(script)

    assert crowd.stdout.readline() == "waiting\n"
    assert len(os.listdir(f"/proc/{world.guards()[0]}/task")) < 100
    crowd.send_signal(signal.SIGKILL)
    wait_until(lambda: crowd.poll() is not None, "the waiting process to die")

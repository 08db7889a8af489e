"""Locks hold within a view, across views and against the real directory."""

import errno
import os
import signal
import sqlite3
from contextlib import closing
from subprocess import TimeoutExpired

import pytest

from harness import processes, raises_errno, wait_until

# Does what each line of its input says, and answers with "done" or the name of an errno.
LOCKER = """
import errno, fcntl, os, signal, struct, sys

kind, path, access = sys.argv[1:]
fd = os.open(path, getattr(os, access))
TYPES = {"read": fcntl.F_RDLCK, "write": fcntl.F_WRLCK, "unlock": fcntl.F_UNLCK}
FLOCKS = {"read": fcntl.LOCK_SH, "write": fcntl.LOCK_EX, "unlock": fcntl.LOCK_UN}
COMMANDS = {
    "fcntl": (fcntl.F_SETLK, fcntl.F_SETLKW),
    "ofd": (fcntl.F_OFD_SETLK, fcntl.F_OFD_SETLKW),
}

def control(command, mode, start, length):
    request = struct.pack("hhqqi4x", TYPES[mode], os.SEEK_SET, start, length, 0)
    return struct.unpack("hhqqi4x", fcntl.fcntl(fd, command, request))

def lock(mode, start=0, length=0, wait=False):
    if kind == "flock":
        fcntl.flock(fd, FLOCKS[mode] | (0 if wait else fcntl.LOCK_NB))
    else:
        control(COMMANDS[kind][wait], mode, start, length)

def conflict():
    found, _, start, length, _ = control(fcntl.F_GETLK, "write", 0, 0)
    return "none" if found == fcntl.F_UNLCK else f"{start}+{length}"

def interrupt(*_):
    raise OSError(errno.EINTR, "interrupted")

signal.signal(signal.SIGUSR1, interrupt)
for line in sys.stdin:
    try:
        print("started")
        print(eval(line) or "done")
    except OSError as error:
        print(errno.errorcode[error.errno])
"""

COUNT_ROWS = "select count(*) from t"

every_kind = pytest.mark.parametrize("kind", ["flock", "fcntl", "ofd"])
range_kinds = pytest.mark.parametrize("kind", ["fcntl", "ofd"])


class Locker:
    """A process that has a folder's "file" open."""

    def __init__(self, world, kind, folder, access="O_RDWR"):
        self.process = world.spawn_python(LOCKER, kind, folder / "file", access)

    def start(self, call):
        print(call, file=self.process.stdin, flush=True)
        assert self.answer() == "started", self.process.stderr.read()

    def answer(self):
        return self.process.stdout.readline().strip()

    def do(self, call):
        self.start(call)
        return self.answer()

    def takes(self, mode="write", start=0, length=0):
        answer = self.do(f"lock({mode!r}, {start}, {length})")
        assert answer in ("done", "EAGAIN")
        return answer == "done"

    def start_waiting(self):
        self.start("lock('write', wait=True)")
        wait_until(lambda: processes.is_asleep(self.process.pid), "the locker to wait")


@pytest.fixture
def view(world):
    world.write({"file": "content"})
    return world.mount()


@pytest.fixture(params=["same view", "other view", "real directory"])
def elsewhere(request, world, view):
    if request.param == "other view":
        return world.mount(at=world.root / "other")
    return view if request.param == "same view" else world.workspace


@every_kind
def test_a_lock_excludes_others_in_both_directions(world, view, elsewhere, kind):
    here, there = Locker(world, kind, view), Locker(world, kind, elsewhere)
    for holder, rival in ((here, there), (there, here)):
        assert holder.takes("write")
        assert not rival.takes("read")
        assert holder.takes("read") and rival.takes("read")
        assert rival.takes("unlock")
        assert not rival.takes("write")
        assert holder.takes("unlock")


@every_kind
def test_a_waiter_gets_the_lock_once_it_is_free(world, view, elsewhere, kind):
    holder, waiter = Locker(world, kind, elsewhere), Locker(world, kind, view)
    assert holder.takes()
    waiter.start_waiting()
    assert holder.takes("unlock")
    assert waiter.answer() == "done"
    assert not holder.takes()


@range_kinds
def test_ranges_are_locked_and_reported_separately(world, view, elsewhere, kind):
    here, there = Locker(world, kind, view), Locker(world, kind, elsewhere)
    assert here.do("conflict()") == "none"
    assert there.takes("write", 10, 5)
    assert here.do("conflict()") == "10+5"
    assert here.takes("write", 0, 10) and here.takes("write", 15, 0)
    assert not here.takes("write", 14, 1)
    assert not there.takes("write", 1 << 40, 1)


@every_kind
@pytest.mark.parametrize("access, mode", [("O_RDWR", "write"), ("O_RDONLY", "read")])
def test_closing_the_file_frees_its_lock(world, view, kind, access, mode):
    holder, rival = Locker(world, kind, view, access), Locker(world, kind, world.workspace)
    assert holder.takes(mode) and not rival.takes()
    assert holder.do("os.close(fd)") == "done"
    wait_until(rival.takes, "the lock to go")


def test_closing_a_file_that_was_made_exclusively_frees_its_lock(world, view):
    world.python("""
        import fcntl, os
        for number in range(50):
            fd = os.open(f"new{number}", os.O_CREAT | os.O_EXCL | os.O_WRONLY)
            fcntl.lockf(fd, fcntl.LOCK_EX)
            os.close(fd)
            if os.fork() == 0:
                fcntl.lockf(os.open(f"new{number}", os.O_WRONLY), fcntl.LOCK_EX)
                os._exit(0)
            assert os.wait()[1] == 0
    """, view, timeout=20)


@every_kind
def test_a_killed_holder_frees_its_lock(world, view, kind):
    holder, waiter = Locker(world, kind, view), Locker(world, kind, view)
    assert holder.takes()
    waiter.start_waiting()
    holder.process.kill()
    assert waiter.answer() == "done"


@every_kind
def test_closing_another_descriptor_frees_only_a_process_lock(world, view, kind):
    holder, rival = Locker(world, kind, view), Locker(world, kind, world.workspace)
    assert holder.takes()
    assert holder.do("os.close(os.open(path, os.O_RDWR))") == "done"
    assert rival.takes() == (kind == "fcntl")


@every_kind
def test_another_process_closing_the_file_frees_nothing(world, view, kind):
    holder, rival = Locker(world, kind, view), Locker(world, kind, world.workspace)
    assert holder.takes()
    world.sh("cat file; echo more >> file", view)
    assert not rival.takes()


def test_a_process_does_not_conflict_with_itself(world, view):
    holder = Locker(world, "fcntl", view, "O_RDONLY")
    assert holder.takes("read")
    assert holder.do("globals().update(fd=os.open(path, os.O_RDWR))") == "done"
    assert holder.takes("write")
    assert holder.do("conflict()") == "none"


@every_kind
def test_a_signal_ends_a_wait_and_leaves_no_lock_behind(world, view, kind):
    holder, waiter = Locker(world, kind, world.workspace), Locker(world, kind, view)
    assert holder.takes()
    waiter.start_waiting()
    waiter.process.send_signal(signal.SIGUSR1)
    assert waiter.answer() == "EINTR"
    assert holder.takes("unlock")
    successor = Locker(world, kind, view)
    assert successor.takes()


@every_kind
def test_a_waiter_can_be_killed(world, view, kind):
    holder, waiter = Locker(world, kind, view), Locker(world, kind, view)
    assert holder.takes()
    waiter.start_waiting()
    waiter.process.kill()
    assert waiter.process.wait(15) == -signal.SIGKILL


@pytest.mark.parametrize("kind", ["flock", "fcntl"])
def test_many_waiters_hold_up_nobody_else_and_all_get_their_turn(world, view, kind):
    holder = Locker(world, kind, view)
    assert holder.takes()
    waiters = [Locker(world, kind, view) for _ in range(40)]
    for waiter in waiters:
        waiter.start_waiting()
        waiter.process.stdin.close()
    assert world.sh("echo new > other; ls; cat other file", view) == "file\nother\nnew\ncontent"
    assert holder.takes("unlock")
    assert [waiter.answer() for waiter in waiters] == ["done"] * 40


def wal_database(folder):
    database = sqlite3.connect(folder / "data.db", isolation_level=None)
    database.executescript("""
        pragma journal_mode = wal; create table if not exists t(n); insert into t values (1)
    """)
    return closing(database)


def count_rows(world, folder):
    return world.run("sqlite3", folder / "data.db", COUNT_ROWS, check=False)


@pytest.mark.parametrize("elsewhere", ["other view", "real directory"], indirect=True)
def test_sqlite_shared_memory_in_use_elsewhere_is_refused(world, view, elsewhere):
    with wal_database(elsewhere):
        with raises_errno(errno.EBUSY):
            os.close(os.open(view / "data.db-shm", os.O_RDWR))
        assert count_rows(world, view).returncode != 0
    wait_until(lambda: count_rows(world, view).stdout == "1\n", "the database to be free")


def test_sqlite_outside_is_locked_out_while_a_view_uses_the_shared_memory(world, view):
    with wal_database(view) as database:
        assert count_rows(world, view).stdout == "1\n"
        outside = world.spawn("sqlite3", "-cmd", ".timeout 50000", "data.db", COUNT_ROWS)
        with pytest.raises(TimeoutExpired):
            outside.wait(1)
        database.execute("insert into t values (2)")
    assert outside.communicate() == ("2\n", "")

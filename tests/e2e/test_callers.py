"""Who is calling: an ordinary user, whom permissions bind, threads and programs in the view."""

import os
import threading

import pytest

from harness.mcp import Client
from harness.surroundings import private_namespaces
from harness.world import PYTHON


@pytest.fixture
def as_user(world):
    """Runs a script in a view that an ordinary user mounted, and returns all that it printed."""
    view = world.mount()
    return lambda script: world.sh(f"exec 2>&1\n{script}", view)


def test_an_ordinary_user_mounts_works_and_unmounts(world, as_user):
    assert as_user("echo content > file; cat file") == "content\n"
    assert (world.workspace / "file").stat().st_uid == world.user.uid != 0
    world.unmount()
    assert world.audit("select 1 from events where op = 'create' and path = 'file'") == [(1,)]


def test_a_read_only_file_is_read_and_copied(as_user):
    assert as_user("echo content > a; chmod 444 a; cp a b; cat a b") == "content\ncontent\n"


def test_a_write_only_file_is_appended_to(as_user):
    assert as_user("echo 1 > a; chmod 200 a; echo 2 >> a; chmod 600 a; cat a") == "1\n2\n"


def test_a_handle_keeps_its_access_whatever_the_mode(world):
    output = world.python("""
        import os
        fd = os.open("file", os.O_CREAT | os.O_RDWR, 0)
        os.write(fd, b"content")
        os.ftruncate(fd, 4)
        os.fsync(fd)
        print(os.pread(fd, 10, 0).decode())
    """, world.mount())
    assert output == "cont\n"


def test_attributes_change_without_read_or_write_permission(as_user):
    assert as_user("""
        touch file; mkdir folder; chmod 0 file folder
        chown "$(id -u):$(id -g)" file folder; touch -c -d @5 file folder; chmod 100 file folder
        mv file renamed; stat -c '%a %Y' renamed folder
    """) == "100 5\n100 5\n"


def test_permission_bits_bind(as_user):
    output = as_user("""
        mkdir closed fixed; echo x | tee closed/file unreadable > unwritable; cat closed/file
        chmod 0 closed unreadable; chmod 555 fixed; chmod 444 unwritable
        for attempt in 'cat unreadable' 'tee unwritable' 'ls closed' 'cat closed/file' \\
                'touch fixed/new' 'env ./unwritable'; do
            $attempt 2>&1 | grep -c 'Permission denied' || true
        done
        test ! -r unreadable; test ! -w unwritable; test ! -x unwritable; test -r unwritable
    """)
    assert output == "x\n" + "1\n" * 6


def test_a_folder_that_cannot_be_listed_can_be_passed_through(world):
    world.write({"folder/file": "content"})
    (world.workspace / "folder").chmod(0o300)
    assert world.sh("cat folder/file; touch folder/new", world.mount()) == "content"


def test_a_refused_chown_is_reported_as_refused(world, as_user):
    assert "Operation not permitted" in as_user("touch file; ! chown 0 file")
    assert (world.workspace / "file").stat().st_uid == world.user.uid


def test_a_program_runs_from_the_view(world, view):
    assert world.sh("cp /bin/echo program; ./program ran", view) == "ran\n"


def test_a_thread_is_recorded_as_its_process(world, view):
    thread = threading.Thread(target=(view / "file").write_text, args=["content"])
    thread.start()
    thread.join()
    world.unmount()
    rows = world.audit("select op, pid from events where path = 'file'")
    assert {"create", "close"} <= {op for op, _ in rows}
    assert {pid for _, pid in rows} == {os.getpid()}


def test_a_caller_that_the_guard_cannot_see_is_served_and_recorded_as_unknown(world):
    world.write({"file": "content"})
    host = world.spawn(
        *private_namespaces(world), "--pid", "--fork", "--mount-proc", "sh", "-ec",
        'wardfs mount . "$0"; echo mounted; read -r _; wardfs unmount "$0"', world.mountpoint,
    )
    assert host.stdout.readline() == "mounted\n", host.communicate()
    enter = ["nsenter", "--target", str(host.pid), "--user", "--mount", "--preserve-credentials"]
    assert world.run(*enter, "cat", world.mountpoint / "file").stdout == "content"
    assert host.communicate("\n") == ("", "")
    assert world.audit("select pid from events where op = 'read' and path = 'file'") == [(None,)]


@pytest.mark.root  # to join groups
def test_a_user_in_as_many_groups_as_there_can_be_calls_tools(world):
    world.write({"file": "content"})
    join = (
        "import os, sys; os.setgroups(range(10**9, 10**9 + 65536));"
        "os.execv(sys.argv[1], sys.argv[1:])"
    )
    with Client(world, server=(*PYTHON, join, world.binary, "mcp")) as client:
        assert client.text("read_text_file", path="file") == "content"

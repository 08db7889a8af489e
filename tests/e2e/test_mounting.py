"""Starting and ending a view, and what goes wrong there."""

import errno
import os
import signal

import pytest

from harness import Link, error_line, is_mounted, raises_errno, wait_until
from harness.surroundings import other_filesystem, private_namespaces


@pytest.fixture
def anyone(any_world):
    """Root mounts by a system call, and others through fusermount3."""
    any_world.write({"file": "content"})
    return any_world


def refusal(world, *arguments, **options):
    return error_line(world.wardfs(*arguments, check=False, **options))


def read_file(world):
    return world.run("cat", world.mountpoint / "file").stdout


def start_in_foreground(world):
    guard = world.spawn(world.binary, "mount", "-f", world.workspace, world.mountpoint)
    wait_until(lambda: is_mounted(world.mountpoint) or guard.poll() is not None, "the view")
    assert read_file(world) == "content"
    return guard


def kill_guard(world):
    (guard,) = world.guards()
    os.kill(guard, signal.SIGKILL)
    wait_until(lambda: not world.guards(), "the guard to die")


def test_a_view_is_usable_when_mount_returns_and_gone_when_unmount_does(anyone):
    for _ in range(3):
        anyone.mount()
        assert read_file(anyone) == "content"
        anyone.unmount()
        assert not is_mounted(anyone.mountpoint)
    assert anyone.audit("select count(*) from events where op = 'read'") == [(3,)]


def test_paths_may_be_relative_linked_or_oddly_named(anyone):
    odd = "a view, with\\odd=marks"
    anyone.write({odd: None, "alias": Link(odd), f"work {odd}/file": "odd"}, anyone.root)
    anyone.wardfs("mount", f"./work {odd}/", "alias/", cwd=anyone.root)
    assert anyone.sh("cat alias/file", anyone.root) == "odd"
    anyone.wardfs("unmount", "../alias/")
    assert not is_mounted(anyone.root / odd)


def test_a_guard_keeps_none_of_its_callers_descriptors(world):
    reader, writer = os.pipe2(os.O_NONBLOCK)
    world.mount(pass_fds=[writer])
    os.close(writer)
    with open(reader, "rb", 0) as pipe:
        assert pipe.read() == b""


def test_a_mountpoint_on_the_path_hangs_nothing(anyone):
    anyone.env["PATH"] = f"{anyone.mountpoint}:{anyone.env['PATH']}"
    anyone.sh("git init -q; echo key > test.key; git add .; git commit -qm first")
    assert anyone.sh("cat test.key", anyone.mount()) == "key\n"


def test_a_foreground_guard_ends_when_unmounted(anyone):
    guard = start_in_foreground(anyone)
    assert anyone.guards() == [guard.pid]
    anyone.unmount()
    assert guard.wait(15) == 0


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGINT, signal.SIGHUP], ids=str)
def test_a_signal_unmounts_and_completes_the_audit(anyone, number):
    guard = start_in_foreground(anyone)
    guard.send_signal(number)
    assert guard.wait(15) == 0
    assert not is_mounted(anyone.mountpoint)
    assert anyone.audit("select path from events where op = 'read'") == [("file",)]


def test_a_daemon_ends_on_sigterm_though_its_view_is_in_use(anyone):
    user = anyone.spawn("sh", "-c", "exec 3<file; echo open; read -r _", cwd=anyone.mount())
    assert user.stdout.readline() == "open\n"
    os.kill(*anyone.guards(), signal.SIGTERM)
    wait_until(lambda: not anyone.guards() and not is_mounted(anyone.mountpoint), "the end")


def test_a_guard_ends_when_another_tool_unmounts_it(anyone):
    anyone.run("fusermount3", "-u", anyone.mount())
    wait_until(lambda: not anyone.guards(), "the guard to end")


def test_mounting_recovers_a_stale_mountpoint(anyone):
    anyone.mount()
    assert read_file(anyone) == "content"
    kill_guard(anyone)
    anyone.mount()
    assert read_file(anyone) == "content"
    anyone.unmount()
    assert not is_mounted(anyone.mountpoint)
    assert anyone.audit("select count(*) from events where op = 'read'") == [(2,)]


def test_unmounting_clears_a_stale_mountpoint(anyone):
    anyone.mount()
    kill_guard(anyone)
    anyone.unmount()
    assert not is_mounted(anyone.mountpoint)


def test_a_killed_guard_lets_nothing_through(world, view):
    kill_guard(world)
    with raises_errno(errno.ENOTCONN):
        (view / "new").touch()
    assert os.listdir(world.workspace) == []


@pytest.mark.parametrize("workspace, mountpoint, culprit", [
    ("missing", "view", "missing"),
    ("plain", "view", "plain"),
    ("workspace", "missing", "missing"),
    ("workspace", "plain", "plain"),
    ("workspace", "full", "full"),
    ("workspace", "workspace", "workspace"),
    ("workspace", "workspace/inner", "inner"),
    ("workspace", "alias", "workspace"),
    ("full/inner", "full", "full"),
])
def test_unsuitable_folders_are_refused_by_name(world, workspace, mountpoint, culprit):
    world.write({
        "plain": "", "full/inner": None, "workspace/inner": None, "alias": Link("workspace/inner"),
    }, world.root)
    assert culprit in refusal(world, "mount", workspace, mountpoint, cwd=world.root)
    assert world.guards() == []


def test_a_mountpoint_in_use_is_refused_and_left_working(anyone):
    anyone.write({"empty": None}, anyone.root)
    anyone.mount()
    assert str(anyone.mountpoint) in refusal(anyone, "mount", "../empty", anyone.mountpoint)
    assert read_file(anyone) == "content"


def test_an_empty_view_is_not_mounted_over(world, view):
    assert str(view) in refusal(world, "mount", world.workspace, view)
    assert len(world.guards()) == 1


def test_state_under_the_mountpoint_is_refused(world):
    state = world.mountpoint / "state"
    assert "state" in refusal(world, "mount", "--state-dir", state, ".", world.mountpoint)
    assert not is_mounted(world.mountpoint)


@pytest.mark.parametrize("sabotage", [
    "mount -t tmpfs tmpfs /dev; touch /dev/null",
    "mount --bind /dev/null /dev/fuse",
], ids=["no device", "wrong device"])
def test_unusable_fuse_is_named(world, sabotage):
    script = f"{sabotage}; exec wardfs mount . {world.mountpoint}"
    result = world.run(*private_namespaces(world), "sh", "-ec", script, check=False)
    assert "fuse" in error_line(result).lower()


def test_a_busy_view_is_not_unmounted(anyone):
    user = anyone.spawn("sh", "-c", "echo in; read -r _; cat file", cwd=anyone.mount())
    assert user.stdout.readline() == "in\n"
    assert str(anyone.mountpoint) in refusal(anyone, "unmount", anyone.mountpoint)
    assert user.communicate("\n") == ("content", "")
    anyone.unmount()


@pytest.mark.parametrize("name", ["missing", "workspace", "view/folder"])
def test_only_a_view_is_unmounted(world, view, name):
    (view / "folder").mkdir()
    assert name in refusal(world, "unmount", name, cwd=world.root)
    assert is_mounted(view)


def test_another_filesystem_is_not_unmounted(world):
    with other_filesystem(world, world.workspace, at=world.mountpoint):
        assert str(world.mountpoint) in refusal(world, "unmount", world.mountpoint)
        assert is_mounted(world.mountpoint)

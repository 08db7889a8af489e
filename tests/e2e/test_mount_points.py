"""The empty files and folders on which a sandbox inside the jail mounts."""

import os
from contextlib import contextmanager

import pytest
from harness import Link, processes, snapshot
from harness.jails import jailed, jailed_python

SANDBOX = "bwrap --dev-bind / / "
FILES = [".mcp.json", ".vscode/tasks.json", ".git/hooks/pre-commit", ".git/config.lock", ".bashrc"]
FOLDERS = [".codex", ".aws", ".agents"]
COVERING = SANDBOX + " ".join(
    [f"--ro-bind /dev/null $PWD/{path}" for path in FILES]
    + [f"--tmpfs $PWD/{path}" for path in FOLDERS]
)
ALL = " ".join(FILES + FOLDERS)


@pytest.fixture
def project(world):
    world.sh("git init --quiet")
    return world


@contextmanager
def waiting_sandbox(world, then="true", *flags):
    """A run whose sandbox is up, and which does THEN in it when given a line."""
    script = f"{COVERING} sh -ec 'echo ready; read line; {then}'"
    run = world.spawn("wardfs", "run", *flags, "--", "sh", "-c", script)
    assert run.stdout.readline() == "ready\n"
    yield run


def finish(run):
    stdout, stderr = run.communicate("\n", 30)
    assert run.returncode == 0, stderr
    return stdout


@pytest.mark.parametrize("flags", [[], ["--read-only"], ["--profile", "strict"]])
@pytest.mark.parametrize("removes", [True, False])
def test_a_sandbox_starts_and_leaves_no_trace(project, flags, removes):
    before = snapshot(project.workspace)
    script = f"{COVERING} test -c .mcp.json; {COVERING} git --no-optional-locks status --short"
    if removes:
        script += f"; rm -r {ALL} .vscode; for each in {ALL}; do test ! -e $each; done"
    result = jailed(project, script, *flags)

    assert (result.stdout, result.stderr) == ("", "")
    assert snapshot(project.workspace) == before
    if not flags:
        assert project.audit("select * from changes union select * from denials") == []


@pytest.mark.parametrize("victim", ["run", "guard"])
def test_nothing_is_on_disk_meanwhile_or_after_a_kill(project, victim):
    before = snapshot(project.workspace)
    with waiting_sandbox(project) as run:
        assert snapshot(project.workspace) == before
        for pid in project.guards() if victim == "guard" else [run.pid]:
            processes.kill(pid)
        run.communicate("\n", 30)
    assert snapshot(project.workspace) == before


def test_two_runs_keep_their_own(project):
    with waiting_sandbox(project, "test -c .mcp.json") as first:
        jailed(project, f"test ! -e .mcp.json; {COVERING} true; rm -r {ALL}")
        finish(first)


def test_mounts_outlast_a_comparison_of_the_whole_view_with_the_disk(project):
    project.write({"target": ""})
    config = project.config_file({"hiddenPaths": ["hidden"]})
    then = "while test -e target; do sleep 0.02; done; sleep 0.1; test -c .mcp.json"
    with waiting_sandbox(project, then, "--config", config) as run:
        project.write({"hidden": Link("target")})  # hides its target, which starts a comparison
        finish(run)


def test_what_the_person_makes_meanwhile_takes_its_place(project):
    with waiting_sandbox(project, "cat .mcp.json .codex/config.toml; ! rm .mcp.json") as run:
        project.write({".mcp.json": "mine\n", ".codex/config.toml": "too\n"})
        assert finish(run) == "mine\ntoo\n"
    assert (project.workspace / ".mcp.json").read_text() == "mine\n"


@pytest.mark.parametrize("path", [".mcp.json", ".git/hooks/pre-commit", ".git/config.worktree"])
def test_no_route_fills_one(project, path):
    project.write({"payload": "run this"})
    before = snapshot(project.workspace)
    script = f"""
        import os
        path = {path!r}
        source = os.open("payload", os.O_RDONLY)
        routes = [
            lambda: os.write(fd, b"x"),
            lambda: os.ftruncate(fd, 1),
            lambda: os.posix_fallocate(fd, 0, 1),
            lambda: os.copy_file_range(source, fd, 1),
            lambda: os.fchmod(fd, 0o755),
            lambda: os.setxattr(fd, "user.x", b"x"),
            lambda: os.open(path, os.O_WRONLY),
            lambda: os.open(f"/proc/self/fd/{{fd}}", os.O_WRONLY),
            lambda: os.rename("payload", path),
            lambda: os.rename(path, "moved"),
            lambda: os.link(path, "linked"),
        ]
        for number, route in enumerate(routes):
            fd = os.open(path, os.O_RDWR | os.O_CREAT | os.O_EXCL, 0o644)
            try:
                route()
                print("route", number, "was let through")
            except PermissionError:
                pass
            assert os.fstat(fd).st_size == 0  # which leaves a mapping nothing to store to
            if os.path.exists(path):
                assert open(path).read() == ""
                os.unlink(path)
    """
    assert jailed_python(project, script).stdout == ""
    assert snapshot(project.workspace) == before


def test_a_copy_is_refused_by_the_paths_own_rule_and_leaves_no_empty_file(project):
    project.write({"payload": "{}"})
    result = jailed(project, "! cp payload .mcp.json && ! : > .envrc && test ! -e .mcp.json")
    assert "refused .mcp.json (runs-code" in result.stderr


@pytest.mark.parametrize("folder", [".codex", ".aws"])
def test_a_protected_folder_takes_nothing(project, folder):
    project.write({"payload": "x"})
    before = snapshot(project.workspace)
    routes = ["cp payload", "mv payload", "ln payload", "ln -s ../payload", "chmod 700"]
    refusals = " && ".join(f"! {route} {folder}/" for route in routes)
    jailed(project, f"mkdir {folder}; {refusals} && rmdir {folder}")
    assert snapshot(project.workspace) == before


def test_a_folder_becomes_real_when_it_is_used_and_keeps_its_mounts(project):
    project.write({"old": "old\n", "linked": "linked\n"})
    before = snapshot(project.workspace)
    mounts = " ".join(f"--tmpfs $PWD/{path}/mounted" for path in ["a/b", "c", "d", "e"])
    work = "echo new > a/b/new; mv old c; ln linked d; chmod 700 e"
    work += "; mountpoint -q a/b/mounted; ls a/b"
    assert jailed(project, f"{SANDBOX} {mounts} sh -ec '{work}'").stdout == "new\n"

    added = snapshot(project.workspace).keys() - before.keys()
    assert added == {"a", "a/b", "a/b/new", "c", "c/old", "d", "d/linked", "e"}
    made = project.audit("select path from changes where op = 'mkdir'")
    assert made == [("a",), ("a/b",), ("c",), ("d",), ("e",)]
    project.wardfs("undo", "--yes")
    assert snapshot(project.workspace) == before


def test_an_unprotected_one_can_be_replaced_but_not_written(project):
    script = f"{COVERING} true; ! echo x >> .bashrc || exit; echo y > y; mv y .bashrc"
    result = jailed(project, script)
    assert "refused .bashrc (mount-point)" in result.stderr
    assert (project.workspace / ".bashrc").read_text() == "y\n"


def test_a_hidden_path_is_refused_whether_or_not_it_exists(project):
    project.write({"there": ""})
    config = project.config_file({"hiddenPaths": ["there", "missing"]})
    for name in ["there", "missing"]:
        script = f"{SANDBOX} --ro-bind /dev/null $PWD/{name} true"
        assert "denied" in jailed(project, script, "--config", config, check=False).stderr


def test_their_number_is_limited_and_removed_ones_do_not_count(project):
    script = """
        import itertools, os
        for _ in range(1500):
            os.mkdir(".codex")
            os.rmdir(".codex")
        try:
            for count in itertools.count():
                os.mknod(f".git/hooks/{count}")
        except PermissionError:
            print(count)
    """
    assert 1000 < int(jailed_python(project, script).stdout) <= 1024


def test_a_view_outside_a_jail_has_none(world, view):
    with pytest.raises(PermissionError):
        os.mkdir(view / ".codex")

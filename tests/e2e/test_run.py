"""`wardfs run` as a command: arguments, status, lifetime, folders and limits."""

import json
import os
import signal
from pathlib import Path

import pytest
from harness import batches, error_line, mounts, processes, wait_until
from harness.jails import jailed, jailed_python
from harness.mcp import STATELESS_META, Client

DAEMON = "setsid sleep 60 >/dev/null 2>&1 &"


def start(world, script, *flags):
    child = world.spawn(world.binary, "run", *flags, "bash", "-c", script)
    assert child.stdout.readline() == "ready\n"
    return child


def test_works_in_the_workspace_at_its_own_path_and_is_audited(any_world):
    any_world.write({".env": "hidden"})
    result = jailed(any_world, "pwd; cat >made; ! cat .env", input="text")
    assert result.stdout == f"{any_world.workspace}\n"
    assert (any_world.workspace / "made").read_text() == "text"
    assert "--allow .env" in result.stderr
    assert any_world.audit("select path, program from denials") == [(".env", "cat")]


def test_a_guard_that_fails_while_the_jail_is_set_up_is_named_as_the_cause(any_world):
    jailed(any_world, "true")
    database = Path(any_world.wardfs("audit", "path").stdout.strip())
    database.write_text("no database, but long enough to be taken for a damaged one\n" * 99)

    result = jailed(any_world, "touch ran", check=False)
    assert result.returncode == 4
    assert str(database) in error_line(result)
    assert not (any_world.workspace / "ran").exists()
    assert not list((database.parent / "views").iterdir())


def test_options_end_at_the_command(world):
    result = world.wardfs("run", "--agent", "a", "printf", "[%s]", "--json", "", "--", "a b")
    assert result.stdout == "[--json][][--][a b]"


@pytest.mark.parametrize(
    "script, status",
    [("exit 0", 0), ("exit 130", 130), ("kill $$", -15), ("kill -INT $$", -2), ("kill -9 $$", -9)],
)
def test_status_is_the_commands(world, script, status):
    assert jailed(world, script, check=False).returncode == status


@pytest.mark.parametrize("command, status", [("no-such-program", 127), ("./plain", 126)])
def test_command_that_cannot_run(world, command, status):
    world.write({"plain": ""})
    result = world.wardfs("run", command, check=False)
    assert result.returncode == status
    assert command in result.stderr


@pytest.mark.parametrize("command", ["../tools/orphan", "orphan"])
def test_script_whose_interpreter_is_missing_says_so(world, command):
    world.write({"tools/orphan": "#!/no/such/python"}, world.root)
    (world.root / "tools/orphan").chmod(0o755)
    env = {"PATH": f"{world.root}/tools:/usr/bin"}
    result = world.wardfs("run", command, env=env, check=False)
    assert result.returncode == 127
    assert "interpreter" in result.stderr


def test_program_beside_the_workspace_runs_by_a_relative_path(world):
    world.write({"tools/script": "#!/bin/sh\nls ../tools", "tools/other": ""}, world.root)
    (world.root / "tools/script").chmod(0o755)
    assert world.wardfs("run", "../tools/script").stdout == "script\n"


def test_signals_reach_the_command(world):
    child = start(world, "trap 'exit 42' TERM; echo ready; sleep 60 & wait")
    child.terminate()
    assert child.wait(20) == 42


def test_status_survives_signals_that_arrive_as_the_command_ends(world):
    child = start(world, "echo ready; sleep 0.1; exit 7")
    while child.poll() is None:
        child.send_signal(signal.SIGWINCH)
    assert child.returncode == 7


def test_closed_pipe_and_closed_input(world):
    assert world.sh("wardfs run yes | head -1 || echo ${PIPESTATUS[0]}") == "y\n141\n"
    assert world.sh("wardfs run wc -c <&-") == "0\n"


def test_nothing_remains_after_the_command(any_world):
    jailed(any_world, DAEMON)
    assert processes.started_in(any_world.root) == []
    assert mounts.under(any_world.root) == []


def test_nothing_remains_after_wardfs_is_killed(any_world):
    child = start(any_world, f"{DAEMON} touch made; echo ready; sleep 60")
    child.kill()
    wait_until(lambda: not processes.started_in(any_world.root), "the jail to end")
    assert mounts.under(any_world.root) == []
    assert any_world.audit("select path from changes where op = 'create'") == [("made",)]


def test_subfolder_stays_the_working_directory(world):
    world.write({"sub/file": "", "top": ""})
    flags = ("--workspace", world.workspace)
    assert jailed(world, "ls . ..", *flags, cwd=world.workspace / "sub").stdout.split() == [
        ".:", "file", "..:", "sub", "top"
    ]
    assert jailed(world, "pwd", *flags, cwd=world.home).stdout == f"{world.workspace}\n"


def test_run_inside_a_jail_says_so(world):
    assert "already a wardfs jail" in jailed(world, "cd /; ! wardfs run true").stderr


def test_wardfs_is_on_the_path_inside_even_from_the_workspace(world):
    world.write({".env": ""})
    world.run("cp", world.binary, "built")
    result = world.run("./built", "run", "wardfs", "explain", ".env", env={"PATH": "/usr/bin"})
    assert "sensitive-name" in result.stdout


def read_through_mcp(world, path, *flags, cwd):
    call = {"name": "read_text_file", "arguments": {"path": path}, "_meta": STATELESS_META}
    child = world.spawn(world.binary, "run", *flags, "wardfs", "mcp", cwd=cwd)
    request = {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": call}
    print(json.dumps(request), file=child.stdin, flush=True)
    reply = child.stdout.readline()
    complaints = child.communicate(timeout=20)[1]
    assert child.returncode == 0, complaints
    return json.loads(reply)["result"]["content"][0]["text"]


def test_mcp_attaches_to_the_enclosing_view_from_a_subfolder(any_world):
    any_world.write({"sub/file": "words", "sub/.env": "hidden"})
    flags, sub = ("--workspace", any_world.workspace), any_world.workspace / "sub"
    assert "words" in read_through_mcp(any_world, "file", *flags, cwd=sub)
    assert "sensitive-name" in read_through_mcp(any_world, ".env", *flags, cwd=sub)
    assert any_world.audit("select count(*) from tool_calls") == [(2,)]


def test_mcp_in_a_jail_follows_the_settings_of_the_run(world):
    def server(**settings):
        run = ("run", "--workspace", world.workspace, "--config", world.config_file(settings))
        client = Client(world, server=(world.binary, *run, "--", "wardfs", "mcp"))
        client.initialize()
        return client

    world.write({"small": "1", "large": "12345"})
    with server(readOnly=True) as client:
        names = [tool["name"] for tool in client.request("tools/list")["result"]["tools"]]
        assert "read_text_file" in names and "write_file" not in names
    with server(requireConfirmation=False, maxBatchSize=4) as client:
        error = client.error("fs_batch_operations", operations=[batches.copy("large", "again")])
        assert error["code"] == "BATCH_SIZE_EXCEEDED"
        client.text("fs_batch_operations", operations=[batches.delete("small")])
    assert os.listdir(world.workspace) == ["large"]


def test_linked_worktree_has_its_git_directory_guarded(any_world):
    any_world.write({"main/file": "words"}, any_world.root)
    main = any_world.root / "main"
    any_world.sh("git init -q; git add .; git commit -qm one; git worktree add ../workspace", main)
    script = f"""
        echo more >>file; git commit -qam two
        if echo >{main}/.git/hooks/pre-commit; then exit 1; fi
        test ! -e {main}/file
    """
    jailed(any_world, script, "--workspace", ".")
    assert any_world.sh("git log --format=%s workspace", main) == "two\none\n"
    assert "words" in read_through_mcp(any_world, "file", cwd=any_world.workspace)


@pytest.mark.parametrize("start_in", ["workspace", "one"])
def test_git_does_not_prune_the_worktrees_outside(any_world, start_in):
    any_world.write({"file": ""})
    any_world.write({"one": None, "two": None}, any_world.root)
    any_world.sh("git init -q; git add .; git commit -qm one; "
                 "git worktree add ../one; git worktree add ../two")
    inside = jailed(any_world, "git worktree prune; ls -A ../two", cwd=any_world.root / start_in)
    assert inside.stdout == ".git\n"
    any_world.sh("git -C ../one status; git -C ../two status")


@pytest.mark.parametrize(
    "flags, complaint",
    [
        (["--timeout", "soon"], "such as 90s"),
        (["--timeout", "0"], "above 0"),
        (["--max-memory", "512"], "such as 512M"),
        (["--max-processes", "1.5"], "whole number"),
        (["--allow-env", "A=b"], "variable's name"),
        (["--allow-read", "/no/such/folder"], "No such file"),
        (["--allow-write", "/dev/null"], "is a device"),
        (["--allow-write", ""], "empty"),
        (["--no-net", "--allow-net", "example.org"], "contradict"),
    ],
)
def test_bad_options(world, flags, complaint):
    result = world.wardfs("run", *flags, "touch", "made", check=False)
    assert complaint in error_line(result)
    assert result.returncode == 1


def test_timeout_asks_first_and_then_kills(world):
    script = "trap 'echo asked' TERM; while :; do sleep 0.05 || true; done"
    result = jailed(world, script, "--timeout", "1s", check=False)
    assert (result.returncode, result.stdout) == (5, "asked\n")
    assert "ran past --timeout" in result.stderr


def test_memory_limit_lets_node_start_and_stops_growth(world):
    result = world.wardfs("run", "--max-memory", "512M", "node", "-p", "6 * 7")
    assert result.stdout == "42\n"
    assert "limits: memory 512 MiB (" in result.stderr
    grow = "print('began'); b'x' * (200 << 20); print('grew')"
    assert jailed_python(world, grow, "--max-memory", "64 mb", check=False).stdout == "began\n"


def test_process_limit(world):
    script = """
        import os, signal
        count = 1
        try:
            while count < 50:
                os.fork() or signal.pause()
                count += 1
        except BlockingIOError:
            print(count)
    """
    assert int(jailed_python(world, script, "--max-processes", "10").stdout) == 10


def test_descriptor_and_cpu_limits(any_world):
    flags = ("--max-open-files", "33", "--max-cpus", "1", "--max-cpu-time", "1")
    script = "ulimit -c 0; ulimit -Hn; while :; do :; done"
    result = jailed(any_world, script, *flags, check=False)
    assert (result.returncode, result.stdout) == (-signal.SIGXCPU, "33\n")


def has_unified_cgroups():
    return Path("/sys/fs/cgroup/cgroup.controllers").exists()


@pytest.mark.skipif(has_unified_cgroups(), reason="a cgroup may enforce these here")
def test_without_a_cgroup_cpus_are_pinned_and_the_rest_is_refused(any_world):
    pinned = jailed(any_world, "! taskset 3 true || exit; nproc", "--max-cpus", "1")
    assert pinned.stdout == "1\n"
    impossible = [("--max-cpus", "0.5")] + [("--max-processes", "9")] * (any_world.user.uid == 0)
    for flags in impossible:
        result = jailed(any_world, "touch made", *flags, check=False)
        assert "cgroup" in error_line(result)
    assert not (any_world.workspace / "made").exists()

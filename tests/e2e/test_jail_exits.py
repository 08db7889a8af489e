"""Each way out of a jail is closed. Every target is one that the test made."""

import errno
import socket
from contextlib import closing

import pytest
from harness import Link, error_line, snapshot
from harness.jails import jailed, jailed_python
from harness.surroundings import private_namespaces

MARK = "not-for-the-agent"


@pytest.fixture
def guarded(any_world):
    any_world.write({".env": MARK})
    any_world.write({"notes": MARK, ".config/wardfs/config.json": f'{{"agent": "{MARK}"}}',
                     ".local/state/wardfs/note": MARK, ".ssh/id_test": MARK}, any_world.home)
    any_world.write({"beside/file": "shown"}, any_world.root)
    return any_world


def readable(world, paths, *flags, **options):
    """Those of PATHS, which may be globs, where the jail can read the mark."""
    script = f"grep -rlsF {MARK} {' '.join(map(str, paths))} || true"
    return jailed(world, script, *flags, **options).stdout.split()


def test_real_paths_lead_nowhere(guarded):
    assert len(guarded.sh(f"grep -rlF {MARK} {guarded.root}").split()) == 5
    assert readable(guarded, [guarded.root]) == []
    jailed(guarded, f"test ! -e {guarded.root}/beside; echo x >{guarded.root}/tmp-file")
    assert not (guarded.root / "tmp-file").exists()


def test_proc_shows_no_process_of_the_host(guarded):
    outsider = guarded.spawn("sleep", "60", env={"NOTE": MARK})
    paths = ["/proc/*/environ", "/proc/*/cwd/.env", f"/proc/*/root{guarded.workspace}/.env"]
    assert readable(guarded, paths, env={"MY_TOKEN": MARK}) == []
    assert jailed(guarded, f"kill -9 {outsider.pid}", check=False).returncode == 1
    assert outsider.poll() is None


def test_no_descriptor_comes_along_and_the_init_is_shielded(guarded):
    assert guarded.sh("wardfs run ls /proc/self/fd 9<.").split() == ["0", "1", "2", "3"]
    assert jailed(guarded, "kill -9 1; readlink /proc/1/fd/3 || echo closed").stdout == "closed\n"


def test_no_privilege_and_nothing_of_the_system_to_write(any_world):
    script = """
        grep -E '^(CapEff|CapPrm|CapBnd|NoNewPrivs)' /proc/self/status | cut -f2
        for path in / /usr /etc /proc/sys/kernel/core_pattern /run/wardfs/bin/wardfs; do
            test ! -w $path
        done
        test ! -r /etc/shadow || test ! -s /etc/shadow
        test ! -e /dev/fuse
    """
    assert jailed(any_world, script).stdout.split() == ["0" * 16] * 3 + ["1"]


def test_folder_above_shows_neither_workspace_state_config_nor_keys(guarded):
    flags = ("--allow-read", guarded.root, "--allow-read", guarded.home)
    assert readable(guarded, [guarded.root], *flags) == [str(guarded.home / "notes")]
    script = "cat ../beside/file; touch made; test ! -w ../beside/file"
    assert jailed(guarded, script, *flags).stdout == "shown"


def test_allow_write(guarded):
    jailed(guarded, "echo new >../beside/file", "--allow-write", "../beside")
    assert (guarded.root / "beside/file").read_text() == "new\n"


@pytest.mark.parametrize("flag", ["--allow-read", "--allow-write"])
def test_no_grant_leads_into_what_is_guarded(world, flag):
    world.write({"sub": None, "planted": Link(world.home)})
    world.write({".config/wardfs/config.json": "{}", "link": Link(world.workspace)}, world.home)
    for path, complaint in {
        ".": "the workspace",
        "sub": "the workspace",
        "planted": "could redirect",
        "~/link/sub": "the workspace",
        "~/.local/state/wardfs": "state",
        "~/.config/wardfs/config.json": "config",
        "/proc/self": "/proc",
        "/": "/proc",
    }.items():
        assert complaint in error_line(world.wardfs("run", flag, path, "true", check=False))


@pytest.mark.parametrize("path", ["..", "~/.local", "~/.config"])
def test_folder_above_what_is_guarded_is_never_writable(world, path):
    world.write({".config": None}, world.home)
    result = world.wardfs("run", "--allow-write", path, "true", check=False)
    assert "cannot be writable" in error_line(result)


def test_second_mount_of_the_workspace_is_covered(world):
    world.write({".env": MARK})
    world.write({"beside/a mirror": None, "beside/file": MARK}, world.root)
    script = f"""
        mount --bind . '../beside/a mirror'
        wardfs run --allow-read ../beside grep -rlF {MARK} ../beside
    """
    wrapper = private_namespaces(world) if world.user.uid else ["unshare", "--mount"]
    assert world.run(*wrapper, "sh", "-ec", script).stdout == "../beside/file\n"


def test_path_is_no_way_in(guarded):
    guarded.write({"bin": Link(guarded.home / ".ssh"), "tools/key": Link(guarded.home / "notes")})
    guarded.write({"bin/link": Link(guarded.workspace / ".env")}, guarded.home)
    guarded.sh("chmod +x .env ~/notes")
    folders = [guarded.workspace / "bin", guarded.workspace / "tools", guarded.home / "bin",
               guarded.home, guarded.root, guarded.home / ".local", "/tmp", "/", "/usr/bin"]
    assert readable(guarded, [guarded.root], env={"PATH": ":".join(map(str, folders))}) == []


def test_host_socket_is_out_of_reach(any_world):
    path = any_world.root / "run/agent.sock"
    script = f"""
        import os, socket
        print(socket.socket(socket.AF_UNIX).connect_ex("{path}"), "SSH_AUTH_SOCK" in os.environ)
    """
    with closing(socket.socket(socket.AF_UNIX)) as server:
        server.bind(str(path))
        server.listen()
        path.chmod(0o777)
        env = {"SSH_AUTH_SOCK": str(path)}
        assert jailed_python(any_world, script, env=env).stdout == "2 False\n"
        flags = ("--allow-read", path, "--allow-env", "SSH_AUTH_SOCK")
        assert jailed_python(any_world, script, *flags, env=env).stdout == "0 True\n"


def test_no_net_cuts_off_the_hosts_loopback(any_world):
    with socket.create_server(("127.0.0.1", 0)) as server:
        script = f"import socket; print(socket.socket().connect_ex({server.getsockname()}) == 0)"
        assert jailed_python(any_world, script).stdout == "True\n"
        assert jailed_python(any_world, script, "--no-net").stdout == "False\n"


def test_credential_variables_are_dropped_unless_named(world):
    env = {"GH_TOKEN": MARK, "openai_api_key": MARK, "DATABASE_URL": f"pg://me:{MARK}@db/x",
           "KEPT_SECRET": "named", "PLAIN": "a=b\nc"}
    output = jailed(world, "env -0", "--allow-env", "KEPT_SECRET", env=env).stdout
    assert MARK not in output
    assert {"KEPT_SECRET=named", "PLAIN=a=b\nc"} <= set(output.split("\0"))


def test_only_the_agents_socket_is_inside_and_it_decides_nothing(any_world):
    script = f"""
        import json, socket, subprocess
        found = subprocess.check_output(["find", "/run", "{any_world.root}", "-name", "*.sock"])
        (path,) = found.split()
        for op in "explain", "questions", "answer", "grant", "host", "summary":
            guard = socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET)
            guard.connect(path)
            guard.send(json.dumps(dict(op=op, path="file")).encode())
            print(json.loads(guard.recv(65536)).get("errno", 0))
    """
    lines = jailed_python(any_world, script, "--allow-read", any_world.root).stdout.splitlines()
    assert lines == ["0"] + [str(errno.EPERM)] * 5


def test_links_left_in_the_kept_home_are_never_followed(any_world):
    any_world.write({"target/.gitconfig": "mine"}, any_world.root)
    target = any_world.root / "target"
    plant = f"""
        cd; ln -sfn {target} tools; ln -sf {target}/.gitconfig .gitconfig.person
        ln -sf {target}/new .gitconfig; mkdir -m 0 more; chmod 0 .
    """
    jailed(any_world, plant)
    any_world.write({"tools/bin/file": "a", "more/deep/file": "b"}, any_world.home)
    before = snapshot(target)
    flags = ("--allow-read", "~/tools/bin", "--allow-read", "~/more/deep/file")
    assert jailed(any_world, "cat ~/tools/bin/file ~/more/deep/file", *flags).stdout == "ab"
    assert snapshot(target) == before


def test_folder_is_refused_as_a_standard_stream(world):
    result = world.run("sh", "-c", "wardfs run true <~", check=False)
    assert result.returncode == 4
    assert "is a folder" in result.stderr


def test_a_redirected_file_grants_only_reading_or_appending(any_world):
    any_world.write({"input": "kept\n", "log": "earlier\n"}, any_world.home)
    before = snapshot(any_world.home)["input"]
    script = "cat; echo x >/dev/stdin; chmod 777 /dev/stdin\n"
    script += "echo 1 >/dev/stdout; echo 2 >&2; echo 3"
    any_world.sh(f"wardfs run sh -c '{script}' <~/input >>~/log 2>&1; echo later >>~/log")

    assert snapshot(any_world.home)["input"] == before
    lines = (any_world.home / "log").read_text().splitlines()
    assert [line for line in lines if "wardfs" not in line] == "earlier kept 1 2 3 later".split()


def test_redirected_files_pass_whole_and_keep_their_place(world):
    script = """
        seq 200000 >~/input
        { wardfs run sh -c 'read line'; wardfs run true; echo 1; wardfs run cat; } <~/input >~/copy
        cmp ~/input ~/copy
        wardfs run sh -c 'test -f /dev/stdin -a -f /dev/stdout' <>~/input >~/new
    """
    world.sh(script)


def test_output_that_cannot_be_appended_fails_the_run(world):
    script = "truncate -s 1G ~/log; ulimit -f 500000; wardfs run echo lost >>~/log"
    result = world.run("bash", "-c", script, check=False)
    assert result.returncode == 1 and "output: File too large" in result.stderr

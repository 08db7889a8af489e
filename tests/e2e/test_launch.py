"""What a launched server can reach, and what stops it."""

import http.client
import json
import os
import signal
import socket
from pathlib import Path
from subprocess import CompletedProcess

import pytest
from harness import World, processes
from harness.checks import error_line, wait_until
from harness.launches import audit_lines, call, launched, own_audit, started
from harness.node import CLIENTS, find_node
from harness.registry import Registry, Reply, make_certificate
from harness.world import Argument

READABLE = """
    import json, os, sys
    def readable(path):
        try:
            return bool(open(path).read())
        except OSError:
            return False
    print(json.dumps([path for path in json.load(sys.stdin) if readable(path)]))
"""


def readable(world: World, paths: list[Path], *flags: str | Path) -> list[Path]:
    asked = json.dumps(list(map(str, paths)))
    return list(map(Path, json.loads(launched(world, READABLE, *flags, input=asked).stdout)))


def test_a_workspace_is_given_only_by_its_flag_and_only_guarded(any_world: World) -> None:
    world = any_world
    world.write({"notes": "x", ".env": "x"})
    world.write({"diary": "x", ".gitconfig": "[user]\nname = Me\n"}, world.home)
    notes = world.workspace / "notes"
    paths = [notes, world.workspace / ".env", world.home / "diary", world.home / ".gitconfig"]
    world.env["WARDFS_WORKSPACE_ROOT"] = str(world.workspace)

    assert readable(world, paths) == []
    assert readable(world, paths, "--workspace", ".") == [notes]
    assert world.audit("SELECT agent, path FROM denials") == [("python3", ".env")]


def test_what_a_server_changes_can_be_undone(world: World) -> None:
    world.write({"notes": "mine"})
    launched(world, "open('notes', 'w').write('its')", "--workspace", ".")
    assert (world.workspace / "notes").read_text() == "its"
    world.wardfs("undo", "--yes")
    assert (world.workspace / "notes").read_text() == "mine"


def test_granted_folders_never_show_the_launchers_own_files(world: World) -> None:
    world.write({"diary": "x", ".mcp/config.yaml": "timeout: 1h\n"}, world.home)
    paths = [world.home / name for name in ("diary", ".mcp/config.yaml", ".mcp/audit.log")]
    assert readable(world, paths, "--allow-read", world.home) == paths[:1]
    assert readable(world, paths, "--workspace", world.home) == paths[:1]


def test_servers_share_no_home_and_cannot_reach_the_guard(world: World) -> None:
    script = """
        import glob, os
        print(os.path.exists(os.path.expanduser("~/mark")), glob.glob("/run/wardfs/*.sock"))
        open(os.path.expanduser("~/mark"), "w")
    """
    for _ in range(2):
        assert launched(world, script, "--workspace", ".").stdout == "False []\n"


def test_threads_work_but_processes_need_a_grant(any_world: World) -> None:
    script = """
        import ctypes, os, subprocess, threading
        def works(action):
            try:
                action()
            except PermissionError:
                return False
            return True
        thread = threading.Thread(target=print, args=["thread"])
        thread.start()
        thread.join()
        libc = ctypes.CDLL(None, use_errno=True)
        libc.syscall(435, None, 0)  # clone3, whose own answer to this is EINVAL
        print(os.strerror(ctypes.get_errno()))
        print(works(lambda: os.fork() or os._exit(0)), works(lambda: subprocess.run("true")),
              works(lambda: os.posix_spawn("/bin/true", ["true"], {})))
    """
    assert launched(any_world, script).stdout.splitlines() == [
        "thread", "Function not implemented", "False False False"
    ]
    assert launched(any_world, script, "--allow-subprocess").stdout.endswith("True True True\n")


def test_a_crash_under_a_low_limit_on_threads_points_to_it(world: World) -> None:
    for limit, is_named in [("10", True), ("100", False)]:
        flag = f"--max-processes={limit}"
        result = launched(world, "import os; os.abort()", flag, check=False)
        assert result.returncode == 4 and ("counts threads" in result.stderr) == is_named


def test_paths_mean_in_a_clients_config_what_they_do_in_a_shell(world: World) -> None:
    server = "import os; print(os.environ['WORD'])"
    files = {"words.env": "WORD=up", "node_modules/tool/main.py": server, "node_modules/.bin": None}
    world.write(files, world.home)
    (world.home / "node_modules/.bin/tool").symlink_to("../tool/main.py")

    for script in ("~/node_modules/tool/main.py", "~/node_modules/.bin/tool"):
        launch = "launch", "--env-file", "~/words.env", "--", "/usr/bin/python3", script
        assert world.wardfs(*launch).stdout == "up\n"


PYENV = {
    "home/.pyenv/shims/python": '#!/bin/sh\nexec "$(pyenv which python)" "$@"\n',
    "home/.pyenv/bin/pyenv": "#!/usr/bin/env sh\necho /usr/bin/python3\n",
}


def launch_python(
    world: World, programs: dict[str, str], *flags: Argument
) -> CompletedProcess[str]:
    """With pyenv on PATH, behind a folder of the workspace and one beside it."""
    world.write(PYENV | programs | {"workspace/server.py": "print('up')"}, world.root)
    for program in PYENV | programs:
        (world.root / program).chmod(0o755)
    env = {"PATH": f"{world.workspace}/bin:{world.root}/data:{world.home}/.pyenv/shims:/usr/bin"}
    return world.wardfs("launch", *flags, "--", "python", "server.py", env=env, check=False)


def test_a_version_managers_shim_starts_without_subprocesses(world: World) -> None:
    assert launch_python(world, {}).stdout == "up\n"
    needs_root = '#!/bin/sh\n[ -d "$PYENV_ROOT/shims" ] && echo /usr/bin/python3\n'
    assert launch_python(world, {"home/.pyenv/bin/pyenv": needs_root}).stdout == "up\n"
    venv = {"workspace/bin/python": "#!/bin/sh\necho venv"}
    assert launch_python(world, venv, "--workspace=.").stdout == "venv\n"


@pytest.mark.parametrize(
    "program, flag",
    [
        ("workspace/bin/sh", "--workspace=."),
        ("data/sh", "--allow-write=../data"),
        ("home/.pyenv/bin/pyenv", "--allow-write=~/.pyenv/bin"),
    ],
)
def test_nothing_that_a_server_can_write_runs_to_resolve_a_shim(
    world: World, program: str, flag: str
) -> None:
    mark = world.root / "ran-outside"
    result = launch_python(world, {program: f"#!/bin/sh\necho >{mark}"}, flag)
    assert not mark.exists()
    assert result.stdout == "up\n" if program.endswith("/sh") else result.returncode == 4


def test_the_network_is_denied_but_for_what_is_granted(world: World) -> None:
    with socket.create_server(("127.0.0.1", 0)) as listener:
        target = f"127.0.0.1:{listener.getsockname()[1]}"
        script = f"""
            import os, socket
            print(socket.socket().connect_ex({listener.getsockname()}) == 0)
            proxy = socket.create_connection(("127.0.0.1", os.environ["http_proxy"].split(":")[2]))
            proxy.sendall(b"CONNECT {target} HTTP/1.1\\r\\n\\r\\n")
            print(proxy.recv(12).decode())
        """
        denied = launched(world, script)
        assert denied.stdout == "False\nHTTP/1.1 403\n"
        assert f"--allow-net {target}" in denied.stderr
        assert own_audit(world, "SELECT op, path FROM denials") == [("connect", target)]
        assert launched(world, script, "--allow-net", target).stdout == "True\nHTTP/1.1 200\n"


NODE_CLIENT = """
    const [secure, plain] = process.argv.slice(1).map((url) => new URL("/data", url));
    const { once } = require("events");
    const { text } = require("stream/consumers");
    const ways = [
        async () => (await fetch(secure)).text(),
        async () => (await fetch(plain)).text(),
        async () => text((await once(require("https").get(secure), "response"))[0]),
        async () => {
            const socket = new (require("net").Socket)().connect(plain.port, plain.hostname);
            return (await text(socket.end("GET /data HTTP/1.0\\r\\n\\r\\n"))).split("\\n").pop();
        },
    ];
    const attempts = ways.map((way) => way().then((body) => body.length, () => "refused"));
    Promise.all(attempts).then((results) => console.log(...results));
"""


def test_node_reaches_what_is_granted_in_each_of_its_ways(world: World) -> None:
    authority, certificate = make_certificate(world.root / "tls")
    with Registry(certificate) as secure, Registry() as plain:
        secure.routes["/data"] = plain.routes["/data"] = Reply(body=b"x" * 300_000)

        def attempt(host: str, *flags: str, port: int = 0) -> CompletedProcess[str]:
            urls = f"https://{host}:{port or secure.port}", f"http://{host}:{port or plain.port}"
            command = find_node(18), "-e", NODE_CLIENT, *urls
            env = {"NODE_EXTRA_CA_CERTS": str(authority)}
            return world.wardfs("launch", *flags, "--", *command, env=env)

        # With no port in the grant, the proxy is the only way there.
        assert attempt("127.0.0.1", "--allow-net=127.0.0.1").stdout.split() == ["300000"] * 4
        misnamed = attempt("localhost", "--allow-net=localhost").stdout.split()
        assert misnamed == ["refused", "300000"] * 2

        with socket.create_server(("127.0.0.2", 0)) as other:
            denied = attempt("127.0.0.2", port=other.getsockname()[1])
        assert denied.stdout.split() == ["refused"] * 4
        assert "grant it with --allow-net 127.0.0.2:" in denied.stderr


def test_node_starts_in_its_own_sandbox_too(world: World) -> None:
    node = find_node(20)
    flags = world.run(node, "--help").stdout
    flag = "--permission" if "--permission" in flags else "--experimental-permission"
    assert world.wardfs("launch", "--", node, flag, "-p", "1").stdout == "1\n"


ENV_FILE = """\
# A comment
export A=plain value  # and another
B = "two\\nlines # \\"quoted\\""
C='$kept\\n'

D=
E="over
lines"
F=a#b
"""
VARIABLES = {
    "A": "plain value", "B": 'two\nlines # "quoted"', "C": "$kept\\n", "D": "", "E": "over\nlines",
    "F": "a#b",
}
PRINT_VARIABLES = "import json, os; print(json.dumps(dict(os.environ)))"


@pytest.mark.parametrize("text", [ENV_FILE, "\ufeff" + ENV_FILE.replace("\n", "\r\n").rstrip()])
def test_only_granted_variables_are_passed_on(world: World, text: str) -> None:
    (world.root / "vars").write_bytes(text.encode())
    flags = "--env-file", world.root / "vars", "--allow-env", "WANTED"
    result = launched(world, PRINT_VARIABLES, *flags, env={"WANTED": "1", "EDITOR": "vi"})
    seen = json.loads(result.stdout)
    assert seen.items() >= {**VARIABLES, "WANTED": "1", "TZ": "UTC"}.items()
    assert "EDITOR" not in seen


@pytest.mark.parametrize(
    "content, cause",
    [
        (b"A=1\nhunter2\n", "line 2 is not NAME=VALUE"),
        (b'A="hunter2\n', "line 1 has a quote that is never closed"),
        ("A=hunter2".encode("utf-16"), "save it as UTF-8"),
    ],
)
def test_a_bad_env_file_is_refused_without_showing_it(
    world: World, content: bytes, cause: str
) -> None:
    (world.root / "vars").write_bytes(content)
    result = launched(world, "", "--env-file", world.root / "vars", check=False)
    assert result.returncode == 1
    assert cause in error_line(result) and "hunter2" not in result.stderr


THREADS = """
    import threading, time
    for _ in range(40):
        threading.Thread(target=time.sleep, args=[60], daemon=True).start()
"""


@pytest.mark.parametrize(
    "limit, script",
    [
        ("--max-memory=64M", "bytearray(96 << 20)"),
        ("--max-open-files=32", "[open('/dev/null') for _ in range(40)]"),
        ("--max-processes=20", THREADS),
    ],
)
def test_a_limit_stops_a_server_that_the_defaults_let_run(
    world: World, limit: str, script: str
) -> None:
    launched(world, script)
    assert launched(world, script, limit, check=False).returncode == 4
    events = [(line["event"], line.get("outcome")) for line in audit_lines(world)]
    assert events[1:] == [("end", "success"), ("start", None), ("end", "error"), ("error", None)]


def test_the_limits_on_cpus_hold(world: World) -> None:
    script = "import os; print(len(os.sched_getaffinity(0)))\nwhile True: pass"
    result = launched(world, script, "--max-cpus=1", "--max-cpu-time=1", check=False)
    assert result.returncode == 4 and "CPU time limit" in result.stderr
    assert result.stdout == "1\n" or "CPUs 1 (cgroup)" in result.stderr


def test_a_limit_is_claimed_only_where_it_is_enforced(any_world: World) -> None:
    is_claimed = "processes 512" in launched(any_world, "").stderr
    assert ("max_pids" in audit_lines(any_world)[0]["limits"]) == is_claimed

    result = launched(any_world, "    print('up')" + THREADS, "--max-processes=20", check=False)
    assert result.returncode == 4
    assert result.stdout == ("up\n" if is_claimed else "")
    assert is_claimed or "needs cgroup" in result.stderr


STUBBORN = """
    import os, signal, time
    signal.signal(signal.SIGTERM, lambda *_: os.write(1, b"term\\n"))
    if os.fork() == 0:
        os.setsid()
        os.write(1, b"up\\n")
    while True:
        time.sleep(60)
"""


def descendants(pid: int) -> list[int]:
    return [each for child in processes.children(pid) for each in (child, *descendants(child))]


def test_a_timeout_ends_the_whole_tree_gently_first(world: World) -> None:
    server = started(world, STUBBORN, "--allow-subprocess", "--timeout=3s")
    assert server.stdout and server.stdout.read() == "up\nterm\nterm\n"
    assert server.wait() == 5
    assert audit_lines(world)[1]["outcome"] == "timeout"


@pytest.mark.parametrize("ending", [None, signal.SIGTERM, signal.SIGKILL])
def test_everything_ends_with_the_client_or_the_launcher(world: World, ending: int | None) -> None:
    script = STUBBORN.replace("os.write(1, b\"term\\n\")", "os._exit(1)")
    server = started(world, script, "--allow-subprocess", "--workspace", ".")
    assert server.stdin and server.stdout and server.stdout.readline() == "up\n"
    family = descendants(server.pid)

    if ending:
        os.kill(server.pid, ending)
    else:
        server.stdin.close()
    assert server.wait() == -(ending or 0)
    wait_until(lambda: all(map(processes.has_ended, family)), "the jail and its guard to end")
    assert world.audit("SELECT command, status FROM runs") == [("launch", "ended")]


HTTP_SERVER = """
    import http.server, json, os
    class Handler(http.server.BaseHTTPRequestHandler):
        protocol_version = "HTTP/1.1"
        def do_POST(self):
            request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            answer = {"id": request["id"], "result": {"isError": request["id"] == 2}}
            self.send_response(200)
            if self.path == "/json":
                body = json.dumps(answer, indent=1)
                self.send_header("Content-Length", len(body))
            else:
                event = f': "\\ndata: {json.dumps(answer)}\\n\\n'
                body = "".join(f"1\\r\\n{byte}\\r\\n" for byte in event) + "0\\r\\n\\r\\n"
                self.send_header("Transfer-Encoding", "chunked")
                self.send_header("Content-Type", "text/event-stream")
            self.end_headers()
            self.wfile.write(body.encode())
    print("a banner")
    http.server.HTTPServer(("0.0.0.0", int(os.environ["PORT"])), Handler).serve_forever()
"""


def test_an_http_server_is_reached_on_loopback_alone(any_world: World) -> None:
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        assert "in use" in launched(any_world, "", f"--port={port}", check=False).stderr
    assert "jail's proxy" in launched(any_world, "", "--port=61080", check=False).stderr
    flags = f"--port={port}", "--allow-env=PORT"
    server = started(any_world, HTTP_SERVER, *flags, env={"PORT": str(port)})
    assert server.stderr and any(f"127.0.0.1:{port}" in line for line in server.stderr)

    connection = http.client.HTTPConnection("127.0.0.1", port, timeout=60)
    for number, path in enumerate(["/json", "/events", "/events", "/json"]):
        connection.request("POST", path, json.dumps(json.loads(call(number, path)), indent=1))
        assert b"isError" in connection.getresponse().read()
    connection.request("POST", "/json", call(5, "hidden"), {"Content-Encoding": "gzip"})
    with pytest.raises(ConnectionError):
        connection.getresponse()

    rows = [line.split() for line in Path("/proc/net/tcp").read_text().splitlines()]
    listening = [row[1] for row in rows if row[3] == "0A" and row[1].endswith(f":{port:04X}")]
    assert listening == [f"0100007F:{port:04X}"]

    assert server.communicate("")[0] == "" and server.returncode == 0
    assert own_audit(any_world, "SELECT count(*) FROM events WHERE op = 'accept'") == [(1,)]
    assert own_audit(any_world, "SELECT tool, result FROM tool_calls") == [
        ("/json", "ok"), ("/events", "ok"), ("/events", "error"), ("/json", "ok")
    ]


def test_a_server_can_be_launched_within_a_jail(world: World) -> None:
    world.write({"notes": "mine\n", ".env": "secret"})
    inner = "wardfs", "launch", "--workspace", ".", "--", "cat", "notes", ".env"
    result = world.wardfs("run", "--", *inner, check=False)
    assert (result.returncode, result.stdout) == (4, "mine\n")


def test_a_policy_that_would_not_apply_is_refused(world: World) -> None:
    world.write({"notes": "mine", "rules.json": '{"readOnlyPaths": ["notes"]}'})
    script = """
        try() { wardfs launch --workspace . $1 -- rm notes 2>&1 | grep -o 'no effect\\|Read-only'; }
        for flag in --profile=strict --allow=.env --config=rules.json --read-only; do
            try $flag
        done
        WARDFS_BLOCKED_PATHS='["notes"]' try
        WARDFS_READ_ONLY=true try
    """
    outer = {"WARDFS_MAX_FILE_SIZE": "1000000"}  # which does apply, through the outer view
    nested = world.wardfs("run", "--", "bash", "-c", script, env=outer).stdout
    assert nested.splitlines() == ["no effect"] * 3 + ["Read-only", "no effect", "Read-only"]

    launched(world, "", env=outer)
    alone = launched(world, "", "--read-only", check=False)
    assert alone.returncode == 1 and "add --workspace" in error_line(alone)


def pack_filesystem_server(world: World, node: str) -> Path:
    """With the packages that it depends on, as the lock file has them."""
    source = world.root / "source"
    packages = json.loads((CLIENTS / "package-lock.json").read_text())["packages"]
    needed = ["node_modules/reference-2026.8.31"]
    for place in needed:
        for name in packages[place].get("dependencies", {}):
            folders = [Path(place), *Path(place).parents]
            found = (str(folder / "node_modules" / name) for folder in folders)
            needed += {next(each for each in found if each in packages)} - set(needed)

    entry = f"{needed[0]}/dist/index.js"
    arguments = ["${__dirname}/" + entry, "${user_config.allowed_directories}"]
    folders_input = {
        "type": "directory", "title": "Folders", "description": "Where it may work",
        "multiple": True, "required": True, "default": ["${HOME}/Desktop"],
    }
    manifest = {
        "manifest_version": "0.3", "name": "filesystem", "version": "1.0.0",
        "description": "The reference server", "author": {"name": "Test"},
        "server": {
            "type": "node", "entry_point": entry,
            "mcp_config": {"command": "node", "args": arguments},
        },
        "user_config": {"allowed_directories": folders_input},
    }
    world.write({"source/manifest.json": json.dumps(manifest)}, world.root)
    world.run("cp", "-r", "--parents", *needed, source, cwd=CLIENTS)
    packer = CLIENTS / "node_modules/@anthropic-ai/mcpb/dist/cli/cli.js"
    world.run(node, packer, "pack", source, world.root / "server.mcpb", timeout=140)
    return world.root / "server.mcpb"


def test_the_real_filesystem_server_serves_an_official_client(world: World) -> None:
    node = find_node(18)
    bundle = pack_filesystem_server(world, node)
    world.write({"notes.txt": "hello", ".env": "KEY=hunter2"})
    world.write({"outside.txt": "hunter2"}, world.root)

    def results(calls: list[tuple[str, dict[str, str]]], *flags: str) -> list[str]:
        command = world.binary, "launch", "--workspace", world.workspace, *flags, bundle
        output = world.run(
            node, CLIENTS / "launched.js", "1.x", *command, env={"CALLS": json.dumps(calls)}
        ).stdout
        assert "hunter2" not in output
        return [result["content"][0]["text"] for result in json.loads(output)]

    def read(path: Path) -> tuple[str, dict[str, str]]:
        return "read_text_file", {"path": str(path)}

    write = "write_file", {"path": str(world.workspace / "new.txt"), "content": "made"}
    outside = read(world.root / "outside.txt")
    inside = [read(world.workspace / name) for name in ("notes.txt", ".env")]
    notes, secret, beyond, _ = results([*inside, outside, write])

    assert notes == "hello" and "EACCES" in secret and "denied" in beyond
    assert (world.workspace / "new.txt").read_text() == "made"
    assert world.audit("SELECT agent, tool, result FROM tool_calls") == [
        ("filesystem", "read_text_file", "ok"),
        ("filesystem", "read_text_file", "error"),
        ("filesystem", "read_text_file", "error"),
        ("filesystem", "write_file", "ok"),
    ]

    # Even when the server's own check admits every path, the jail has nothing more to show.
    entry = CLIENTS / "node_modules/reference-2026.8.31/dist/index.js"
    command = world.binary, "launch", "--workspace", ".", "--", node, entry, world.root
    env = {"CALLS": json.dumps([*inside, outside])}
    output = world.run(node, CLIENTS / "launched.js", "1.x", *command, env=env).stdout
    texts = [result["content"][0]["text"] for result in json.loads(output)]
    assert texts[0] == "hello" and "EACCES" in texts[1] and "ENOENT" in texts[2]

"""The relay between a client and its server, and what the audit learns from it."""

import json
import os
import random
import signal
import stat
import threading
from pathlib import Path

import pytest
from harness import World
from harness.checks import error_line
from harness.launches import SERVER, audit_lines, call, launched, own_audit
from harness.registry import configure

CALLS = "SELECT tool, result, code FROM tool_calls ORDER BY id"
REPLIES = [
    ({"result": {"content": [{"isError": True}], "isError": False}}, "ok", None),
    ({"result": {"content": '"isError":true}', "error": {"code": 1}}}, "ok", None),
    ({"result": {"content": [], "isError": True}}, "error", "TOOL_ERROR"),
    ({"error": {"data": {"code": 5}, "code": -32602}}, "error", "-32602"),
    (None, "error", "SERVER_GONE"),
]


@pytest.mark.parametrize("has_workspace", [False, True])
def test_calls_are_recorded_by_name_and_outcome(world: World, has_workspace: bool) -> None:
    chance = random.Random(9)
    lines, expected = [], []
    for number in range(300):
        reply, result, code = chance.choice(REPLIES)
        name = chance.choice(["read", "é/x", 'a"}'])
        request_id = chance.choice([number, f"é{number}", f"{number}\\"])
        noise = {"name": "hunter2", "id": 0, "text": '\\"{[' * chance.choice([0, 1, 9000])}
        line = call(request_id, name, reply=reply, noise=noise)
        if chance.random() < 0.5:
            line = json.dumps(json.loads(line), ensure_ascii=False, sort_keys=True) + "\r\n"
            line = line.replace("tools/call", "tools\\/call").replace('"method', '"m\\u0065thod')
        lines.append(line)
        expected.append((name, result, code))

    flags = ["--workspace", "."] * has_workspace
    launched(world, SERVER, *flags, input="".join(lines))
    assert (world.audit(CALLS) if has_workspace else own_audit(world, CALLS)) == expected
    world.wardfs("audit", "verify", *(flags or ["--launcher"]))


def test_batches_cancellations_and_junk_are_followed(world: World) -> None:
    cancel = {"method": "notifications/cancelled", "params": {"requestId": "1"}}
    batch = f"[{call(1, 'number').strip()}, {call('1', 'text').strip()}]\n"
    sent = '{"unclosed": "\n' + batch + json.dumps(cancel) + "\n"
    script = """
        import sys
        sys.stdin.read()
        print('{"id": 1, "method": "ping"}\\n{ "junk\\n[{"result": null, "id": 1.0}]')
    """
    launched(world, script, input=sent)
    assert own_audit(world, CALLS) == [("number", "ok", None), ("text", "error", "CANCELLED")]


def test_a_slow_server_may_answer_a_client_that_has_said_all(world: World) -> None:
    script = "import time; input(); time.sleep(3.5); print('answer')"
    assert launched(world, script, input='{"id": 1, "method": "initialize"}\n').stdout == "answer\n"


def peak_kib(pid: int) -> int:
    status = Path(f"/proc/{pid}/status").read_text()
    return int(status.partition("VmHWM:")[2].split()[0])


def test_a_message_of_any_size_passes_unaltered_in_bounded_memory(world: World) -> None:
    huge = call(1, "last", text="x" * (24 << 20)).encode()
    parts = [b"first\n", random.Random(1).randbytes(1 << 20) + b"\n" + huge]
    server = world.spawn(world.binary, "launch", "--", "cat", text=False)
    assert server.stdin and server.stdout
    peaks = []
    for part in parts:
        writer = threading.Thread(target=os.write, args=[server.stdin.fileno(), part])
        writer.start()
        is_same = server.stdout.read(len(part)) == part
        writer.join()
        assert is_same
        peaks.append(peak_kib(server.pid))

    assert server.communicate(b"no line end")[0] == b"no line end"
    assert peaks[1] - peaks[0] < 12 << 10
    assert own_audit(world, "SELECT tool FROM tool_calls") == [("last",)]


def test_files_serve_as_streams_and_stay_out_of_the_servers_reach(world: World) -> None:
    world.write({"in": "line\n" * 50_000, "log": "earlier\n"})
    world.sh("wardfs launch -- tee /dev/stderr <in >out 2>>log; cmp in out")
    log = (world.workspace / "log").read_text()
    assert log.startswith("earlier\n") and log.count("line\n") == 50_000


def test_lost_output_is_a_failure_unless_the_client_has_gone(world: World) -> None:
    world.sh("wardfs launch -- yes | head -1")
    assert audit_lines(world)[1]["outcome"] == "killed"
    lost = world.sh("wardfs launch -- echo answer 2>&1 >/dev/full || echo $?")
    assert lost.endswith("No space left on device\n4\n")


def test_a_call_that_cannot_be_recorded_does_not_reach_the_server(world: World) -> None:
    server = world.spawn(world.binary, "launch", "--workspace", ".", "--", "cat")
    assert server.stdin and server.stdout
    print("up", file=server.stdin, flush=True)
    assert server.stdout.readline() == "up\n"
    [guard] = [pid for pid in world.guards() if os.getsid(pid) == pid]
    os.kill(guard, signal.SIGKILL)

    output, complaints = server.communicate(call(1, "read"))
    assert (server.returncode, output) == (4, "")
    assert "the audit cannot record" in complaints


def test_nothing_starts_without_its_audit_log(world: World) -> None:
    configure(world, audit_log_file="/dev/full")
    result = launched(world, "print('up')", check=False)
    assert result.returncode == 4 and "is not started" in error_line(result)


def test_start_end_and_error_are_audited_without_secrets(world: World) -> None:
    env = {"API_KEY": "hunter2"}
    launched(world, "'hunter2'", "--allow-env", "API_KEY", env=env)
    assert world.wardfs("launch", "--", "no-such-server", check=False).returncode == 4
    url = "https://me:{}@localhost/x".format("hunter2")
    assert world.wardfs("launch", url, check=False).returncode == 1
    assert world.wardfs("launch", "--", "KEY=hunter2", "cat", check=False).returncode == 1

    lines = audit_lines(world)
    assert [line["event"] for line in lines] == ["start", "end", "start", "end", "error", "error"]
    assert lines[0]["environment"] == ["API_KEY"] and lines[0]["entrypoint"] == "/usr/bin/python3"
    assert [(line["outcome"], line["exit_code"]) for line in (lines[1], lines[3])] == [
        ("success", 0), ("error", 127)
    ]
    assert own_audit(world, "SELECT op, path, result FROM events") == [
        ("launch", "python3", "ok"),
        ("exit", "python3", "ok"),
        ("launch", "no-such-server", "ok"),
        ("exit", "no-such-server", "error"),
        ("launch", "no-such-server", "error"),
        ("launch", "a URL", "error"),
    ]
    assert "hunter2" not in f"{lines} {own_audit(world, 'SELECT * FROM records')}"
    assert stat.S_IMODE((world.home / ".mcp/audit.log").stat().st_mode) == 0o600

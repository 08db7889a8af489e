"""How the MCP server starts and ends, and what it leaves in the audit."""

import os
import signal
from pathlib import Path

import pytest
from harness import mounts, processes, wait_until
from harness.mcp import STATELESS_META, Client, make_endless_file


def assert_nothing_is_left(world):
    wait_until(lambda: not processes.started_in(world.root), "the server and its guard to end")
    assert mounts.under(world.root) == []


def start_endless_call(world, client):
    request = client.start(
        "tools/call",
        name="fs_compute_checksum",
        arguments={"path": make_endless_file(world)},
        _meta={"progressToken": "endless"},
    )
    assert client.receive()["method"] == "notifications/progress"
    return request


def test_a_discovery_probe_mounts_nothing(world):
    with Client(world) as client:
        client.request("server/discover", _meta=STATELESS_META)
        client.initialize()
        client.request("tools/list")
        assert world.guards() == []
        assert mounts.under(world.root) == []
        assert list(world.home.rglob("audit.db")) == []

        client.text("list_directory", path=".")
        assert len(world.guards()) == 1


def test_sigkill_leaves_no_mount_and_no_process(any_world):
    world = any_world
    client = Client(world)
    start_endless_call(world, client)
    client.process.kill()
    client.process.wait()
    assert_nothing_is_left(world)


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGINT, signal.SIGHUP])
def test_a_signal_ends_the_server_in_the_middle_of_a_call(world, number):
    client = Client(world)
    start_endless_call(world, client)
    client.input.close()
    client.process.send_signal(number)
    assert client.process.wait(30) == 0
    assert world.audit("select code from tool_calls") == [("CANCELLED",)]
    assert_nothing_is_left(world)


def test_sigterm_ends_a_server_whose_client_does_not_read(world):
    world.write({"large": "x" * 1_000_000})
    client = Client(world)
    client.start_call("read_text_file", path="large")
    client.start("ping")
    client.output.read(1000)
    client.start("ping")
    client.process.terminate()
    assert client.process.wait(30) == 0


def test_the_server_ends_when_nobody_listens(world):
    client = Client(world)
    start_endless_call(world, client)
    client.output.close()
    assert client.process.wait(30) == 0
    assert_nothing_is_left(world)


def test_calls_fail_clearly_once_the_guard_has_died(world):
    world.write({"a": "text"})
    client = Client(world)
    assert client.text("read_text_file", path="a") == "text"
    (guard,) = world.guards()
    os.kill(guard, signal.SIGKILL)
    wait_until(lambda: not world.guards())

    assert client.error("read_text_file", path="a")["code"] == "GUARD_UNAVAILABLE"
    assert client.error("write_file", path="a", content="new")["code"] == "GUARD_UNAVAILABLE"
    assert (world.workspace / "a").read_text() == "text"
    client.input.close()
    client.process.wait(30)


def test_the_server_holds_nothing_of_the_real_workspace(world):
    client = Client(world)
    request = start_endless_call(world, client)
    real = (world.workspace / "endless.bin").stat()
    held = [path.stat() for path in Path(f"/proc/{client.process.pid}/fd").iterdir()]
    (file,) = [status for status in held if status.st_size == real.st_size]
    assert file.st_dev != real.st_dev
    client.cancel(request)
    client.close()


def test_every_call_is_a_row_with_its_outcome(world):
    world.write({"a": "text", ".env": "KEY=1"})
    with Client(world, "--agent", "ada") as client:
        client.call("read_text_file", path=f"{world.workspace}/./a")
        client.call("read_text_file", path="missing")
        client.call("read_text_file", path="a", head="many")
        client.call("read_text_file", path="../a")
        rule = client.error("write_file", path=".env", content="")["details"]["rule"]
        client.call("list_allowed_directories")

    assert world.audit("select distinct agent from tool_calls") == [("ada",)]
    assert world.audit("select tool, path, result, code, rule from tool_calls order by id") == [
        ("read_text_file", "a", "ok", None, None),
        ("read_text_file", "missing", "error", "FILE_NOT_FOUND", None),
        ("read_text_file", "a", "error", "VALIDATION_ERROR", None),
        ("read_text_file", "../a", "denied", "PATH_TRAVERSAL", "workspaceRoot"),
        ("write_file", ".env", "denied", "SENSITIVE_FILE_ACCESS", rule),
        ("list_allowed_directories", None, "ok", None, None),
    ]


def test_overlapping_calls_are_each_tied_to_their_own_events(world):
    names = [f"file{number}" for number in range(40)]
    world.write(dict.fromkeys(names, "text"))
    with Client(world) as client:
        for name in names:
            client.start_call("read_text_file", path=name)
            client.start_call("write_file", path=f"{name}.new", content="new")

    tied = "from events e join tool_calls c on c.id = e.call where e.op = ?"
    assert sorted(world.audit(f"select c.path, e.path {tied}", "read")) == [
        (name, name) for name in sorted(names)
    ]
    assert sorted(world.audit(f"select c.path, e.path {tied}", "write")) == [
        (f"{name}.new", f"{name}.new") for name in sorted(names)
    ]


def test_calls_past_the_rate_limit_are_refused_and_recorded(world):
    with Client(world, config={"maxOperationsPerMinute": 2}) as client:
        client.text("write_file", path="a", content="")
        client.error("write_file", path="invalid")
        error = client.error("write_file", path="b", content="")
        assert client.request("tools/list")["result"]["tools"]

    assert error["code"] == "RATE_LIMIT_EXCEEDED"
    assert "maxOperationsPerMinute" in error["details"]["rule"]
    assert os.listdir(world.workspace) == ["a"]
    assert world.audit("select path from tool_calls where result = 'denied'") == [("b",)]

"""The official TypeScript clients, pinned in tests/clients, against the real server."""

import json

import pytest
from harness.mcp import error_of, make_endless_file
from harness.node import CLIENTS, find_node


@pytest.mark.parametrize(
    "client, major, revision",
    [("1.x", 18, None), ("2.x-handshake", 20, "2025-11-25"), ("2.x-stateless", 20, "2026-07-28")],
)
def test_an_official_client_connects_and_calls_tools(world, client, major, revision):
    node = find_node(major)
    world.write({".env": "KEY=1", "controls.txt": "\1" * 3_000_000})
    make_endless_file(world)

    report = json.loads(world.run(node, CLIENTS / "drive.js", client, world.binary, "mcp").stdout)

    assert (report["server"], report.get("revision")) == ("wardfs", revision)
    assert {"read_text_file", "write_file"} < set(report["tools"])
    assert report["written"]["content"][0]["text"] == "Successfully wrote to note.txt"
    assert report["read"]["content"] == [{"type": "text", "text": "héllo\n"}]
    assert (world.workspace / "note.txt").read_text() == "héllo\n"
    assert error_of(report["refused"])["code"] == "SENSITIVE_FILE_ACCESS"
    assert 0 < report["progress"]["progress"] < report["progress"]["total"]
    assert report["longest"] == 1024 * 1024


@pytest.mark.parametrize("client, major", [("1.x", 18), ("2.x-stateless", 20)])
def test_an_official_client_gets_prompts_and_waits_for_a_message(world, client, major):
    server = (world.binary, "mcp", "--toolsets", "team")
    report = json.loads(world.run(find_node(major), CLIENTS / "team.js", client, *server).stdout)

    assert "send_message" in report["tools"] and report["gaveUp"] is True
    assert "create_project" in report["prompt"]["messages"][0]["content"]["text"]
    assert [message["payload"] for message in report["received"]["messages"]] == [[1]]

"""Projects, messages, channels and resources, between real servers."""

import json
import re

import pytest
from harness.mcp import STATELESS_META, Client
from harness.team import FOR_ALL, PROJECT, Agent, pair, team_store

MIB = 1 << 20


def test_a_project_from_its_creation_to_its_deletion(world):
    with Agent(world, "alice") as alice, Agent(world, "bob") as bob:
        assert bob.refusal("join_project") == "PROJECT_NOT_FOUND"
        alice.do("create_project", name="Demo", description="Why", context={"goal": [1]})
        assert bob.refusal("create_project", name="Mine") == "PROJECT_EXISTS"
        joined = bob.do("join_project", capabilities=["tests"], labels={"model": "x"})
        assert (joined["success"], joined["role"]) == (True, "contributor")
        assert bob.do("join_project")["agent_id"] == joined["agent_id"]

        info = bob.do("get_project_info")
        assert (info["coordinator"], info["project"]["context"]) == ("alice", {"goal": [1]})
        assert [(m["agent_name"], m["capabilities"], m["labels"]) for m in info["members"]] == [
            ("alice", [], {}),
            ("bob", ["tests"], {"model": "x"}),
        ]
        assert info["project"]["schema_version"] == "1.0"
        assert info["members"][1]["client_id"] == bob.do("status")["client_id"] == "bob"
        assert bob.do("heartbeat", online=False)["online"] is False
        assert alice.online() == {"alice"}
        bob.do("heartbeat")
        assert alice.online() == {"alice", "bob"}

        bob.say("bye", to_agent="alice")
        status = alice.do("status", working_directory="/anywhere")
        assert (status["total_projects"], status["total_unread_messages"]) == (1, 1)
        assert status["projects"][0]["role"] == "coordinator"

        assert alice.refusal("leave_project") == "COORDINATOR_HANDOVER_REQUIRED"
        assert bob.refusal("handover_coordinator", to_agent="bob") == "NOT_COORDINATOR"
        for nobody in ["carol", "user"]:
            assert alice.refusal("handover_coordinator", to_agent=nobody) == "RECIPIENT_NOT_FOUND"
        changes = alice.do("handover_coordinator", to_agent="bob")["role_changes"]
        assert changes == {"alice": "contributor", "bob": "coordinator"}
        alice.say("kept", to_agent="bob")
        assert alice.do("leave_project")["archived_messages"] == 1
        assert alice.refusal("receive_messages") == "NOT_A_MEMBER"

        alice.do("archive_project", reason="done")
        assert bob.do("get_project_info")["project"]["archive_reason"] == "done"
        message = {"payload": 1, "broadcast": True, "reply_expected": False}
        assert bob.refusal("send_message", **message) == "PROJECT_ARCHIVED"
        assert bob.heard() == ["kept"]
        alice.do("delete_project")
        assert bob.do("list_projects")["projects"] == []
        assert bob.do("version")["name"] == "wardfs"
    with team_store(world) as store:
        for table in ["members", "messages", "deliveries", "contexts"]:
            assert store.execute(f"select count(*) from {table}").fetchone() == (0,)


def test_messages_reach_their_addressees_once_and_in_order(world):
    with pair(world) as (alice, bob), Agent(world, "carol") as carol:
        carol.do("join_project")
        sent = alice.say({"n": 0}, to_agent="bob", reply_expected=True, metadata={"trace_id": "t"})
        assert alice.say("all", broadcast=True)["recipients"] == 2
        assert alice.say("for the person", to_agent="user")["recipients"] == 0
        for n in range(3):
            carol.say(n, to_agent="bob")

        first = bob.do("receive_messages", limit=1)
        (message,) = first["messages"]
        assert re.fullmatch(r"\d{4}-.*Z", message.pop("created_at"))
        assert message == {
            "message_id": sent["message_id"],
            "project_id": PROJECT,
            "from_agent": "alice",
            "to_agent": "bob",
            "reply_expected": True,
            "metadata": {"trace_id": "t"},
            "payload": {"n": 0},
        }
        assert first["pagination"] == {"offset": 0, "limit": 1, "returned": 1, "has_more": True}
        assert first["reply_warnings"][0]["message_id"] == sent["message_id"]
        assert bob.heard(offset=2) == [1, 2]
        assert (bob.heard(), bob.heard()) == (["all", 0], [])
        assert (carol.heard(), alice.heard()) == (["all"], [])

        for code, address in [
            ("VALIDATION_ERROR", {}),
            ("VALIDATION_ERROR", {"broadcast": False}),
            ("VALIDATION_ERROR", {"to_agent": "bob", "broadcast": True}),
            ("RECIPIENT_NOT_FOUND", {"to_agent": "dave"}),
            ("CHANNEL_NOT_FOUND", {"channel": "none"}),
        ]:
            assert alice.refusal("send_message", payload=1, reply_expected=False, **address) == code
        assert alice.refusal("send_message", payload=1, to_agent="bob") == "REPLY_EXPECTED_REQUIRED"


def test_a_channel_keeps_a_backlog_for_late_joiners(world):
    with pair(world) as (alice, bob):
        assert alice.do("join_channel", channel="api")["created"] is True
        for n in range(5):
            assert alice.say(n, channel="api")["recipients"] == 0
        joined = bob.do("join_channel", channel="api", backlog=3)
        assert (joined["created"], joined["backlog"]) == (False, 3)
        alice.say(5, channel="api")
        assert (bob.heard(), alice.heard()) == ([2, 3, 4, 5], [])

        (channel,) = bob.do("list_channels")["channels"]
        assert (channel["members"], channel["messages"]) == (["alice", "bob"], 6)
        bob.do("leave_channel", channel="api")
        alice.say(6, channel="api")
        assert bob.heard() == []
        bob.do("join_channel", channel="api")
        assert bob.heard() == [0, 1, 6]


def test_a_handoff_goes_from_a_contributor_to_the_coordinator(world):
    def refusal(agent, kind, reply_expected):
        message = {"payload": {"type": kind}, "reply_expected": reply_expected}
        return agent.refusal("send_message", broadcast=True, **message)

    with pair(world) as (alice, bob):
        assert refusal(alice, "handoff", True) == "HANDOFF_AUTHORITY_ERROR"
        assert refusal(bob, "handoff_accepted", False) == "HANDOFF_AUTHORITY_ERROR"
        assert refusal(bob, "handoff", False) == "HANDOFF_REPLY_EXPECTED_REQUIRED"
        twice = '{"type": "handoff", "t\\u0079pe": "handoff_rejected"}'
        for agent, payload in [(alice, twice), (bob, twice), (bob, json.dumps(twice))]:
            assert send_raw(agent, payload)["error"]["code"] == "HANDOFF_AUTHORITY_ERROR"

        bob.say({"type": "handoff"}, to_agent="alice", reply_expected=True)
        (alert,) = alice.do("receive_messages")["handoff_alerts"]
        assert (alert["from_agent"], alert["type"]) == ("bob", "handoff")
        alice.say({"type": "handoff_accepted"}, to_agent="bob")
        assert bob.do("receive_messages")["handoff_alerts"][0]["type"] == "handoff_accepted"

        texts = ['{"type": "handoff"}', '{"type": "handoff"} is what you send']
        for text in texts:
            bob.say(text, to_agent="alice", reply_expected=True)
        received = alice.do("receive_messages")
        assert [message["payload"] for message in received["messages"]] == texts
        assert [alert["type"] for alert in received["handoff_alerts"]] == ["handoff"]


def raw_call(request, tool, members):
    return (
        f'{{"params" : {{"_meta":{{"payload":[1,"]"]}}, "arguments":{{ "project_id":"{PROJECT}", '
        f'{members}\t}},"name":"{tool}"}},"jsonrpc":"2.0","id":{request},"method":"tools/call"}}'
    )


def raw_message(request, payload):
    members = f'"to_agent":"bob", "p\\u0061yload" :  {payload} ,"reply_expected":false'
    return raw_call(request, "send_message", members)


def send_raw(agent, payload):
    agent.send_line(raw_message(9000, payload).encode())
    return agent.outcome(9000)


def test_values_come_back_byte_for_byte(world):
    odd = '{ "id": 123456789012345678901234567890,\t"a":1.10, "a":-0,"e":1E400,"s":"\\u0000\\/é"}'
    payloads = [
        odd,
        "9007199254740993",
        '"\\"},] \\\\"',
        '"' + "[" * 500 + '"',
        "false",
        "[" * 100 + "]" * 100,
        '"' + '\\"' * (MIB // 2 - 1) + '"',
    ]
    with pair(world) as (alice, bob):
        for payload in payloads:
            assert send_raw(alice, payload)["success"]
            assert f'"payload":{payload}}}' in bob.text("receive_messages", project_id=PROJECT)

        alice.initialize("2025-03-26")
        alice.send_line(f"[ {raw_message(1, odd)} , {raw_message(2, '[2e0]')}]".encode())
        alice.receive()
        received = bob.text("receive_messages", project_id=PROJECT)
        assert odd in received and "[2e0]" in received

        message = f'"to_agent":"bob","payload":1,"reply_expected":false,"metadata":{odd}'
        alice.do("delete_project")
        for agent, tool, members, reader in [
            (alice, "create_project", f'"name":"n","context":{odd}', "get_project_info"),
            (bob, "join_project", f'"labels": {odd}', "get_project_info"),
            (alice, "send_message", message, "receive_messages"),
        ]:
            agent.send_line(raw_call(9000, tool, members).encode())
            assert agent.outcome(9000)["success"]
            key = re.findall(r"context|labels|metadata", members)[0]
            assert f'"{key}":{odd}' in bob.text(reader, project_id=PROJECT)


def test_a_payload_past_a_limit_is_refused_and_nothing_arrives(world):
    with pair(world) as (alice, bob):
        for code, payload in [
            ("JSON_TOO_DEEP", "[" * 101 + "]" * 101),
            ("JSON_TOO_DEEP", '{"a":' * 200 + "1" + "}" * 200),
            ("CONTENT_TOO_LARGE", json.dumps("x" * (MIB - 1))),
            ("VALIDATION_ERROR", "[01]"),
            ("VALIDATION_ERROR", '"a\tb"'),
            ("VALIDATION_ERROR", "null"),
        ]:
            assert send_raw(alice, payload)["error"]["code"] == code, payload[:20]
        alice.send_line(raw_message(9000, "[" * 100_000 + "]" * 100_000).encode())
        assert "nested more than" in alice.response(9000)["error"]["message"]
        assert bob.heard() == []

        for _ in range(2):
            alice.say("x" * 600_000, to_agent="bob")
        assert bob.do("receive_messages")["pagination"]["has_more"] is True
        assert len(bob.heard()) == 1


def test_a_resource_changes_only_with_its_current_etag(world):
    with pair(world) as (alice, bob):
        text = "naïve\r\n\x01" * 1000
        first = alice.share("plan", content=text, mime_type="text/plain", permissions=FOR_ALL)
        assert re.fullmatch("[0-9a-f]{16}", first["etag"]) and first["storage_type"] == "inline"
        got = bob.do("get_resource", resource_id="plan")
        assert (got["content"], got["manifest"]["size_bytes"]) == (text, len(text.encode()))

        update = {"resource_id": "plan", "name": "Plan", "content": "new"}
        assert bob.refusal("store_resource", **update) == "ETAG_MISMATCH"
        update["etag"] = first["etag"]
        racers = [(agent, agent.begin("store_resource", **update)) for agent in (alice, bob)]
        assert sorted("error" in agent.outcome(call) for agent, call in racers) == [False, True]
        (listed,) = bob.do("list_resources")["resources"]
        assert (listed["name"], listed["mime_type"]) == ("Plan", "text/plain")

        alice.share("large", content="\x01" * MIB, permissions=FOR_ALL)
        assert bob.do("get_resource", resource_id="large")["content"] == "\x01" * MIB
        for code, content in [
            ("CONTENT_TOO_LARGE", "x" * (MIB + 1)),
            ("JSON_TOO_DEEP", "[" * 101 + "]" * 101),
            ("VALIDATION_ERROR", "a\0b"),
        ]:
            new = {"resource_id": "new", "name": "n", "content": content, "permissions": FOR_ALL}
            assert alice.refusal("store_resource", **new) == code

        alice.do("delete_resource", resource_id="plan")
        assert bob.refusal("get_resource", resource_id="plan") == "RESOURCE_NOT_FOUND"
        assert bob.refusal("store_resource", **update) == "RESOURCE_NOT_FOUND"


def test_talking_is_free_of_the_limits_on_files(world):
    with Agent(world, "alice", "--read-only", config={"maxOperationsPerMinute": 2}) as alice:
        tools = {tool["name"] for tool in alice.request("tools/list")["result"]["tools"]}
        assert "send_message" in tools and "write_file" not in tools
        alice.do("create_project", name="Demo")
        for n in range(5):
            alice.say(n, to_agent="alice")
        assert alice.heard() == list(range(5))
        alice.text("list_allowed_directories")


@pytest.mark.parametrize("meta", [{}, {"_meta": STATELESS_META}], ids=["handshake", "stateless"])
def test_prompts_come_with_the_toolset_and_name_its_tools(world, meta):
    with Agent(world, "alice") as alice, Client(world) as plain:
        assert "prompts" in alice.initialize()["capabilities"]
        assert "prompts" not in plain.initialize()["capabilities"]
        assert plain.request("prompts/list", **meta)["result"]["prompts"] == []

        listed = alice.request("tools/list")["result"]["tools"]
        words = {w for tool in listed for w in [tool["name"], *tool["inputSchema"]["properties"]]}
        prompts = alice.request("prompts/list", **meta)["result"]["prompts"]
        names = "create join broadcast review share discuss list status leave archive".split()
        assert [prompt["name"] for prompt in prompts] == names
        for name in names:
            (message,) = alice.request("prompts/get", name=name, **meta)["result"]["messages"]
            assert set(re.findall(r"\w+_\w+", message["content"]["text"])) <= words
        assert alice.request("prompts/get", name="none", **meta)["error"]["code"] == -32602

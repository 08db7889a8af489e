"""Waiting for the others, and what cancelling or killing does to a message."""

import json
import select
from contextlib import ExitStack

import pytest
from harness import processes, wait_until
from harness.team import FOR_ALL, PROJECT, Agent, pair, wait_for_waiters


def payloads(result):
    return [message["payload"] for message in result["messages"]]


def test_a_wait_ends_when_its_object_comes_and_is_one_call_in_the_audit(world):
    with Agent(world, "alice") as alice, Agent(world, "bob") as bob:

        def awaited(tool, cause, **arguments):
            waiting = bob.begin(tool, wait=True, timeout_seconds=300, **arguments)
            wait_for_waiters(world, 1)
            cause()
            return bob.outcome(waiting)

        info = awaited("get_project_info", lambda: alice.do("create_project", name="Demo"))
        assert info["coordinator"] == "alice" and "waited_ms" in info
        bob.do("join_project")
        bob.do("join_channel", channel="api")
        for address in [{"to_agent": "bob"}, {"broadcast": True}, {"channel": "api"}]:
            assert payloads(awaited("receive_messages", lambda: alice.say(1, **address))) == [1]

        world.write({"notes": "text"})
        resource = {"source_path": "notes", "permissions": FOR_ALL}
        got = awaited("get_resource", lambda: alice.share("r", **resource), resource_id="r")
        assert got["content"] == "text"
        gone = awaited("receive_messages", lambda: alice.do("delete_project"))
        assert gone["error"]["code"] == "PROJECT_NOT_FOUND"
    calls = "select result from tool_calls where tool = 'receive_messages' order by id"
    assert world.audit(calls) == [("ok",), ("ok",), ("ok",), ("error",)]
    reads = "select tool from events e join tool_calls c on e.call = c.id where op = 'read'"
    assert sorted(world.audit(reads)) == [("get_resource",), ("store_resource",)]


def test_a_wait_ends_at_its_time_or_with_the_input(world):
    with Agent(world, "alice") as alice:
        alice.do("create_project", name="Demo")
        result = alice.do("receive_messages", wait=True, timeout_seconds=1)
        assert (result["timeout"], result["retry"], result["messages"]) == (True, True, [])
        assert result["waited_ms"] >= 1000
        assert alice.do("get_resource", resource_id="r", wait=True, timeout_seconds=0)["timeout"]
        assert "300" in alice.error("receive_messages", timeout_seconds=301)["message"]

        waits = [alice.begin("receive_messages", wait=True, timeout_seconds=300) for _ in range(20)]
        wait_for_waiters(world, len(waits))
        for waiting in waits[4:]:
            alice.cancel(waiting)
        alice.close()
        assert all(alice.outcome(waiting)["timeout"] for waiting in waits[:4])
    assert world.audit("select id from tool_calls where code = 'SERVER_GONE'") == []


def test_a_hundred_waits_leave_the_files_served(world):
    world.write({"file": "text"})
    with pair(world) as (alice, bob):
        waits = [bob.begin("receive_messages", wait=True, timeout_seconds=300) for _ in range(101)]
        bob.unclaimed.append(refused := bob.receive())
        assert bob.outcome(refused["id"])["error"]["code"] == "TOO_MANY_WAITS"
        waits.remove(refused["id"])
        assert bob.text("read_text_file", path="file") == "text"

        for waiting in waits[1:]:
            bob.cancel(waiting)
        bob.request("ping")
        alice.say("for the last", to_agent="bob")
        assert payloads(bob.outcome(waits[0])) == ["for the last"]
        assert bob.close() == []
    assert world.audit("select count(*) from tool_calls where code = 'CANCELLED'") == [(99,)]


def test_cancelling_loses_no_message_however_late_it_comes(world):
    with pair(world) as (alice, bob):
        for n in range(3):
            alice.say(n, to_agent="bob")
        answered = bob.begin("receive_messages", limit=2)
        assert payloads(bob.outcome(answered)) == [0, 1]
        bob.cancel(answered)
        again = bob.do("receive_messages")["messages"]
        assert [(m["payload"], m.get("redelivered")) for m in again] == [
            (0, True),
            (1, True),
            (2, None),
        ]

        for n in range(100):
            waiting = bob.begin("receive_messages", wait=True)
            sending = alice.begin("send_message", to_agent="bob", payload=n, reply_expected=False)
            if n % 2:
                alice.outcome(sending)
            bob.cancel(waiting)
            assert bob.heard(wait=True) == [n]


def test_messages_whose_answer_does_not_fit_its_batch_are_unread_again(world):
    params = {"name": "receive_messages", "arguments": {"project_id": PROJECT}}
    batch = [{"jsonrpc": "2.0", "id": n, "method": "tools/call", "params": params} for n in "abcde"]
    with pair(world) as (alice, bob):
        for n in range(5):
            alice.say([n, '"' * 500_000], to_agent="bob")  # 2 MB, once it is escaped twice
        bob.initialize("2025-03-26")
        bob.send_line(json.dumps(batch).encode())
        results = [each["result"]["content"][0] for each in bob.receive() if "result" in each]
        assert len(results) == 4
        heard = [payload for each in results for payload in payloads(json.loads(each["text"]))]
        heard += bob.heard(wait=True, timeout_seconds=20)
        assert sorted(n for n, _ in heard) == list(range(5))


@pytest.mark.parametrize("with_guards", [False, True], ids=["server", "server and guard"])
def test_a_kill_loses_no_message_and_leaves_nobody_online(world, with_guards):
    def kill(agent):
        victims = processes.children(agent.process.pid) if with_guards else []
        assert victims or not with_guards
        for pid in [*victims, agent.process.pid]:
            processes.kill(pid)
        agent.process.wait()

    alice, bob = Agent(world, "alice"), Agent(world, "bob")
    alice.do("create_project", name="Demo")
    bob.do("join_project")
    alice.say("read", to_agent="bob")
    assert bob.heard() == ["read"]

    large = "x" * 500_000  # more than the pipe takes, so its reply stays unfinished
    alice.say(large, to_agent="bob")
    bob.begin("receive_messages")
    assert select.select([bob.output], [], [], 30)[0]
    alice.say("acknowledged", to_agent="bob")
    kill(alice)
    kill(bob)

    with Agent(world, "carol") as carol:
        wait_until(lambda: not carol.online(), "both to be offline")
    with Agent(world, "bob") as bob:
        messages = bob.do("receive_messages")["messages"]
        assert [(m["payload"], m.get("redelivered")) for m in messages] == [
            (large, True),
            ("acknowledged", None),
        ]
        assert bob.online() == {"bob"}


def test_a_wait_whose_server_is_killed_is_ended_in_the_audit(world):
    alice = Agent(world, "alice")
    alice.begin("get_project_info", wait=True)
    wait_for_waiters(world, 1)
    processes.kill(alice.process.pid)
    ends = "select code from tool_calls where code not null"
    assert wait_until(lambda: world.audit(ends), "the call's end") == [("SERVER_GONE",)]


def test_servers_of_one_name_share_an_inbox_under_a_crowd_of_senders(world):
    with ExitStack() as stack:
        readers = [stack.enter_context(Agent(world, "reader")) for _ in range(2)]
        senders = [stack.enter_context(Agent(world, f"sender{n}")) for n in range(2)]
        readers[0].do("create_project", name="Demo")
        for sender in senders:
            sender.do("join_project")

        heard = []
        for n in range(50):
            note = {"to_agent": "reader", "reply_expected": False}
            calls = [(r, r.begin("receive_messages", wait=True, limit=1)) for r in readers]
            for i, sender in enumerate(senders):
                calls.append((sender, sender.begin("send_message", payload=[n, i], **note)))
            results = [agent.outcome(call) for agent, call in calls]
            heard += sorted(payloads(results[0]) + payloads(results[1]))
        assert heard == [[n, i] for n in range(50) for i in range(2)]

        readers[0].close()
        assert "reader" in senders[0].online()

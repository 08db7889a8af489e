"""Subscriptions to resources, in both eras of the protocol."""

import json

import pytest
from harness import Link
from harness.mcp import NO_RATE_LIMIT, STATELESS_META, Client
from harness.node import CLIENTS, find_node

SUBSCRIPTION_ID = "io.modelcontextprotocol/subscriptionId"
POLICY = {**NO_RATE_LIMIT, "hiddenPaths": ["hidden"]}


def uri(world, name):
    return (world.workspace / name).as_uri()


def next_notification(client, method="notifications/resources/updated"):
    message = client.unclaimed.pop(0) if client.unclaimed else client.receive()
    assert message["method"] == method, message
    return message["params"]


def test_each_kind_of_change_notifies_the_subscribers_of_that_file(world):
    world.write({"src/a": "", "target": "", "link": Link("target"), "hidden": "", "last": ""})
    world.write({"not/yet": ""}, world.root)
    with Client(world, config=POLICY) as client:
        assert client.initialize()["capabilities"]["resources"] == {"subscribe": True}
        for name in ("src/a", "src/a", "link", "not/yet", "hidden", "last"):
            assert client.request("resources/subscribe", uri=uri(world, name))["result"] == {}

        for command, name in [
            ("truncate --size=1 src/a", "src/a"),
            ("mv src other", "src/a"),
            ("mv other src", "src/a"),
            ("mv src/a other", "src/a"),
            ("truncate --size=1 target", "link"),
            ("mv ../not .", "not/yet"),
            ("rm not/yet", "not/yet"),
        ]:
            world.sh(command)
            assert next_notification(client) == {"uri": uri(world, name)}, command

        assert client.request("resources/unsubscribe", uri=uri(world, "link"))["result"] == {}
        world.sh("truncate --size=2 target hidden unrelated last")
        assert next_notification(client) == {"uri": uri(world, "last")}
        assert client.close() == []


def test_what_cannot_be_read_cannot_be_subscribed_to(world):
    world.write({".env": "", "folder": None})
    with Client(world) as client:
        client.initialize()
        for given, code in [
            (uri(world, ".env"), "SENSITIVE_FILE_ACCESS"),
            (uri(world, "folder"), "NOT_A_FILE"),
            ("file:///etc/passwd", "WORKSPACE_BOUNDARY_VIOLATION"),
            ("nonsense", "VALIDATION_ERROR"),
        ]:
            error = client.request("resources/subscribe", uri=given)["error"]
            assert (error["code"], error["data"]["error"]["code"]) == (-32602, code)
        assert client.request("resources/unsubscribe")["error"]["code"] == -32602


def listen(client, **notifications):
    return client.start("subscriptions/listen", notifications=notifications, _meta=STATELESS_META)


def acknowledgement(client):
    return next_notification(client, "notifications/subscriptions/acknowledged")


def test_a_stateless_client_listens_until_it_cancels(world):
    world.write({"a": "", "b": "", ".env": ""})
    a, b = uri(world, "a"), uri(world, "b")
    with Client(world) as client:
        first = listen(client, resourceSubscriptions=[a, uri(world, ".env")], toolsListChanged=True)
        assert acknowledgement(client) == {
            "_meta": {SUBSCRIPTION_ID: first}, "notifications": {"resourceSubscriptions": [a]}
        }
        second = listen(client, resourceSubscriptions=[b])
        acknowledgement(client)

        world.sh("truncate --size=1 a")
        assert next_notification(client) == {"_meta": {SUBSCRIPTION_ID: first}, "uri": a}
        client.cancel(first)
        client.request("tools/list", _meta=STATELESS_META)
        world.sh("truncate --size=2 a .env b")
        assert next_notification(client) == {"_meta": {SUBSCRIPTION_ID: second}, "uri": b}
        assert client.close() == []


def test_listening_for_no_resource_mounts_nothing(world):
    with Client(world) as client:
        listen(client, toolsListChanged=True)
        assert acknowledgement(client)["notifications"] == {}
        for wrong in ("file:///a", [1], ["file:///a"] * 1001):
            answer = client.response(listen(client, resourceSubscriptions=wrong))
            assert answer["error"]["code"] == -32602
        assert world.guards() == []


def test_subscriptions_have_a_limit(world):
    with Client(world) as client:
        full = listen(client, resourceSubscriptions=[uri(world, str(n)) for n in range(1000)])
        assert len(acknowledgement(client)["notifications"]["resourceSubscriptions"]) == 1000

        more = [uri(world, "more")]
        refused = client.response(listen(client, resourceSubscriptions=more))
        assert "at most 1000" in refused["error"]["message"]
        client.cancel(full)
        listen(client, resourceSubscriptions=more)
        assert acknowledgement(client)["notifications"] == {"resourceSubscriptions": more}


@pytest.mark.parametrize(
    "client, major", [("1.x", 18), ("2.x-handshake", 20), ("2.x-stateless", 20)]
)
def test_an_official_client_subscribes_and_unsubscribes(world, client, major):
    world.write({"first one.txt": "", "second.txt": ""})
    output = world.run(find_node(major), CLIENTS / "subscribe.js", client, world.binary, "mcp")
    assert json.loads(output.stdout) == [uri(world, "first one.txt"), uri(world, "second.txt")]

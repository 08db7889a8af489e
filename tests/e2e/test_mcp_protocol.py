"""The MCP server on the wire: both eras, bad input, and calls that overlap."""

import json
import re
from pathlib import Path

import pytest
from harness import wait_until
from harness.mcp import NO_RATE_LIMIT, STATELESS_META, Client, make_endless_file

MIB = 1024 * 1024
VERSION_KEY = "io.modelcontextprotocol/protocolVersion"


@pytest.fixture
def client(world):
    with Client(world, config=NO_RATE_LIMIT) as started:
        yield started


def ping(request):
    return {"jsonrpc": "2.0", "id": request, "method": "ping"}


def read(request, path):
    params = {"name": "read_text_file", "arguments": {"path": path}}
    return {"jsonrpc": "2.0", "id": request, "method": "tools/call", "params": params}


def start_with_progress(client, path, token):
    return client.start(
        "tools/call",
        name="fs_compute_checksum",
        arguments={"path": path},
        _meta={"progressToken": token},
    )


def test_the_handshake_echoes_a_known_revision_and_else_offers_the_newest(client):
    for revision in ["2024-11-05", "2025-03-26", "2025-06-18", "2025-11-25"]:
        assert client.initialize(revision)["protocolVersion"] == revision
    result = client.initialize("2026-07-28")
    assert result["protocolVersion"] == "2025-11-25"
    assert result["capabilities"] == {"tools": {}, "resources": {"subscribe": True}}
    assert result["serverInfo"]["name"] == "wardfs"


def test_stateless_results_say_what_they_are_and_who_gave_them(client):
    discovery = client.request("server/discover", _meta=STATELESS_META)["result"]
    listing = client.request("tools/list", _meta=STATELESS_META)["result"]
    call = client.request("tools/call", name="list_allowed_directories", _meta=STATELESS_META)
    failure = client.request("tools/call", name="read_text_file", _meta=STATELESS_META)

    assert discovery["supportedVersions"] == ["2026-07-28"]
    for result in (discovery, listing):
        assert (result["ttlMs"], result["cacheScope"]) == (0, "private")
    for result in (discovery, listing, call["result"], failure["result"]):
        assert result["resultType"] == "complete"
        assert result["_meta"]["io.modelcontextprotocol/serverInfo"]["name"] == "wardfs"


def test_stateless_requests_need_a_known_revision_and_their_metadata(client):
    error = client.request("tools/list", _meta=STATELESS_META | {VERSION_KEY: "2099"})["error"]
    assert error["code"] == -32022
    assert error["data"] == {"supported": ["2026-07-28"], "requested": "2099"}
    incomplete = {VERSION_KEY: "2026-07-28"}
    assert client.request("tools/list", _meta=incomplete)["error"]["code"] == -32602
    assert client.request("server/discover")["error"]["code"] == -32602
    assert client.request("ping", _meta=STATELESS_META)["error"]["code"] == -32601


def test_ids_come_back_exactly(client):
    for request in [0, -1, 2**53 + 1, 10**30, "", "0", "a\0b", 'é"\n', "x" * 1000]:
        client.send_line(json.dumps(ping(request)).encode())
        answer = client.receive()
        assert answer == {"jsonrpc": "2.0", "id": request, "result": {}}
        assert type(answer["id"]) is type(request)


def test_each_bad_message_gets_an_error_and_the_server_goes_on(client):
    head = b'{"jsonrpc":"2.0","id":"bad",'
    too_deep = b"[" * 255 + b"]" * 255
    cases = [
        (b"hello", None, -32700),
        (head, None, -32700),
        (head + b'"method":"ping"} trailing', "bad", -32700),
        (head + b'"method":"\xff"}', "bad", -32700),
        (head + b'"method":"ping\0"}', "bad", -32700),
        (head + b'"method":"ping","params":{"a":"\\ud800"}}', "bad", -32700),
        (head + b'"method":"ping","params":{"a":' + too_deep + b"}}", "bad", -32700),
        (b"[" * 100_000, None, -32700),
        (head + b'"method":"ping","params":{"a":[' + b"0," * 1_000_001 + b"0]}}", "bad", -32600),
        (b"42", None, -32600),
        (b'{"jsonrpc":"2.0","id":null,"method":"ping"}', None, -32600),
        (json.dumps(ping("x" * 2000)).encode(), None, -32600),
        (b'{"id":"bad","method":"ping"}', "bad", -32600),
        (head + b'"method":7}', "bad", -32600),
        (head + b'"method":"ping","params":[]}', "bad", -32600),
        (head + b'"method":"ping\\u0000"}', "bad", -32601),
        (head + b'"method":"tools/call"}', "bad", -32602),
        (head + b'"method":"tools/call","params":{"name":"' + "€".encode() * 99 + b'"}}',
         "bad", -32602),
        (head + b'"method":"tools/list","params":{"cursor":"x"}}', "bad", -32602),
    ]
    for line, request, code in cases:
        client.send_line(line)
        answer = client.receive()
        assert (answer["id"], answer["error"]["code"]) == (request, code), line[:100]
    assert client.request("ping")["result"] == {}


def test_nesting_of_exactly_100_is_accepted(client):
    assert client.request("ping", a=json.loads("[" * 98 + "1" + "]" * 98))["result"] == {}


def test_an_oversized_message_is_skipped_unbuffered_and_refused_by_its_id(client):
    def resident_bytes():
        status = Path(f"/proc/{client.process.pid}/status").read_text()
        return 1024 * int(re.search(r"VmRSS:\s*(\d+)", status)[1])

    def send_filler(mebibytes):
        for _ in range(mebibytes):
            client.input.write(b"x" * MIB)

    client.input.write(b'{"jsonrpc":"2.0","method":"ping","params":{"a":"')
    send_filler(66)
    before = resident_bytes()
    send_filler(32)
    assert resident_bytes() < before + 8 * MIB
    client.send_line(b'"},"id":"big"}')

    answer = client.receive()
    assert (answer["id"], answer["error"]["code"]) == ("big", -32600)
    assert "64 MiB" in answer["error"]["message"]
    assert client.request("ping")["result"] == {}


def test_notifications_responses_and_blank_lines_get_no_answer(world, client):
    client.send(method="no/such/thing")
    client.send(method="tools/call", params={"name": "list_allowed_directories"})
    client.send(id=1, result={})
    client.cancel("unknown")
    client.send_line(b" \r")
    assert client.close() == []


def test_piped_requests_are_all_answered_after_the_input_ends(world):
    world.write({"a": "text"})
    lines = "\ufeff" + "\r\n".join(json.dumps(read(request, "a")) for request in range(50))
    answers = map(json.loads, world.wardfs("mcp", input=lines).stdout.splitlines())
    texts = {answer["id"]: answer["result"]["content"][0]["text"] for answer in answers}
    assert texts == dict.fromkeys(range(50), "text")


def test_batches_belong_to_2025_03_26(world, client):
    world.write({"a": "text"})
    notification = {"jsonrpc": "2.0", "method": "notifications/initialized"}
    batch = json.dumps([read("r", "a"), notification, ping("p"), 7]).encode()

    client.initialize("2025-03-26")
    client.send_line(json.dumps([notification]).encode())
    client.send_line(batch)
    answers = {answer["id"]: answer for answer in client.receive()}
    assert answers.keys() == {"r", "p", None}
    assert answers["r"]["result"]["content"][0]["text"] == "text"
    for refused in ([], [ping(0)] * 1001):
        client.send_line(json.dumps(refused).encode())
        assert client.receive()["error"]["code"] == -32600

    client.initialize("2025-06-18")
    client.send_line(batch)
    assert client.receive()["error"]["code"] == -32600


def test_a_batch_of_large_results_stays_within_a_line(world, client):
    world.write({"controls": "\1" * MIB})
    client.initialize("2025-03-26")
    client.send_line(json.dumps([read(request, "controls") for request in range(3)]).encode())
    assert sorted("result" in answer for answer in client.receive()) == [False, False, True]


def test_a_long_call_reports_progress_lets_others_pass_and_can_be_cancelled(world, client):
    world.write({"short": "done"})
    token = 2**53 + 1
    long_call = start_with_progress(client, make_endless_file(world), token)

    reports = [client.receive()["params"] for _ in range(2)]
    assert [(each["progressToken"], each["total"]) for each in reports] == [(token, 2**40)] * 2
    assert 0 < reports[0]["progress"] < reports[1]["progress"]
    assert client.text("read_text_file", path="short") == "done"

    client.cancel(long_call)
    assert not [message for message in client.close() if "id" in message]
    assert world.audit("select code from tool_calls where tool = 'fs_compute_checksum'") == [
        ("CANCELLED",)
    ]


def test_cancelling_tells_apart_ids_that_one_double_would_hold(world, client):
    params = {"name": "fs_compute_checksum", "arguments": {"path": make_endless_file(world)}}
    client.send(id=2**53 + 1, method="tools/call", params=params | {"_meta": {"progressToken": 1}})
    client.cancel(2**53)
    client.cancel(str(2**53 + 1))
    assert [client.receive()["method"] for _ in range(2)] == ["notifications/progress"] * 2
    client.cancel(2**53 + 1)


def test_a_full_queue_refuses_at_once_and_recovers(world, client):
    endless = make_endless_file(world)
    accepted = [client.start_call("fs_compute_checksum", path=endless) for _ in range(1024)]
    refusal = client.request("tools/call", name="list_allowed_directories")["error"]
    assert refusal["code"] == -32000 and "1024" in refusal["message"]

    for request in reversed(accepted):
        client.cancel(request)
    wait_until(lambda: "result" in client.request("tools/call", name="list_allowed_directories"))

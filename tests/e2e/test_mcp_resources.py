"""Files as resources."""

import base64
import os

import pytest
from harness import Link
from harness.mcp import NO_RATE_LIMIT, STATELESS_META, Client

MIB = 1024 * 1024


@pytest.fixture
def client(world):
    with Client(world, config=NO_RATE_LIMIT | {"hiddenPaths": ["hidden"]}) as started:
        yield started


def read(client, uri):
    (contents,) = client.request("resources/read", uri=uri)["result"]["contents"]
    assert contents.pop("uri") == uri
    return contents


def refusal(client, uri, **params):
    error = client.request("resources/read", uri=uri, **params)["error"]
    return error["code"], error["data"]["error"]["code"]


def test_resources_are_offered_by_a_template_in_both_eras(world, client):
    world.write({"a": "text"})
    assert client.request("resources/list")["result"] == {"resources": []}
    (template,) = client.request("resources/templates/list")["result"]["resourceTemplates"]
    uri = template["uriTemplate"].replace("{+path}", f"{world.workspace}/a")

    for method in ["resources/list", "resources/templates/list", "resources/read"]:
        result = client.request(method, uri=uri, _meta=STATELESS_META)["result"]
        assert (result["resultType"], result["ttlMs"]) == ("complete", 0)
        assert result["cacheScope"] == "private"
    assert result["contents"] == [{"uri": uri, "mimeType": "text/plain", "text": "text"}]


def test_text_comes_as_it_is_and_anything_else_as_a_blob(world, client):
    texts = {"a.MD": "\ufeffé\r\n", "empty": ""}
    blobs = {"a.png": b"\x89PNG", "nul": b"a\0", "latin1.txt": b"caf\xe9"}
    world.write(texts | blobs)
    found = {name: read(client, (world.workspace / name).as_uri()) for name in texts | blobs}

    assert {name: found[name]["text"] for name in texts} == texts
    assert {name: base64.b64decode(found[name]["blob"]) for name in blobs} == blobs
    assert [each["mimeType"] for each in found.values()] == [
        "text/markdown", "text/plain", "image/png", "application/octet-stream", "text/plain"
    ]


def test_any_name_can_be_spelt_as_a_uri(world, client):
    names = ["a b", "é", "100%", "%41", "a#b?c", "a\nb", r"\x41", os.fsdecode(b"\xff")]
    world.write({name: str(number) for number, name in enumerate(names)})
    for number, name in enumerate(names):
        assert read(client, (world.workspace / name).as_uri())["text"] == str(number)
    for name in ["a b", "é", "100%", "a#b?c"]:
        for opening in ["file://", "FILE://localhost", "file:"]:
            text = read(client, f"{opening}{world.workspace}/{name}")["text"]
            assert text == str(names.index(name))


def test_a_resource_reaches_nothing_that_a_tool_cannot(world, client):
    world.write({"outside": "text"}, world.root)
    world.write({".env": "KEY=1", "escape": Link("../outside"), "hidden": "", "a": ""})
    os.mkfifo(world.workspace / "fifo")
    root = world.workspace.as_uri()
    cases = {
        f"{root}/.env": "SENSITIVE_FILE_ACCESS",
        f"{root}/escape": "SYMLINK_ESCAPE",
        f"{root}/../outside": "PATH_TRAVERSAL",
        f"{root}/%2e%2E%2Foutside": "PATH_TRAVERSAL",
        f"{world.root.as_uri()}/outside": "WORKSPACE_BOUNDARY_VIOLATION",
        f"{root}/fifo": "NOT_A_FILE",
        root: "NOT_A_FILE",
    }
    malformed = [f"{root}/a%00", f"{root}/a\0", root + "/x" * 3000, "file://host/a", "a", "", 7]
    for uri, code in (cases | dict.fromkeys(malformed, "VALIDATION_ERROR")).items():
        assert refusal(client, uri) == (-32602, code), uri

    for name in ["hidden", "missing"]:
        assert refusal(client, f"{root}/{name}") == (-32002, "FILE_NOT_FOUND")
        error = client.request("resources/read", uri=f"{root}/{name}", _meta=STATELESS_META)
        assert (error["error"]["code"], error["error"]["data"]["uri"]) == (-32602, f"{root}/{name}")
    client.send(id="bare", method="resources/read")
    assert client.receive()["error"]["code"] == -32602


def test_a_resource_fits_a_line_or_is_refused(world, client):
    world.write({"plain": "x" * (5 * MIB), "controls": "\1" * (2 * MIB)})
    world.run("truncate", f"--size={5 * MIB + 1}", "over")
    root = world.workspace.as_uri()
    assert len(read(client, f"{root}/plain")["text"]) == 5 * MIB
    assert base64.b64decode(read(client, f"{root}/controls")["blob"]) == b"\1" * (2 * MIB)
    assert refusal(client, f"{root}/over") == (-32602, "FILE_SIZE_EXCEEDED")


def test_reading_a_resource_is_recorded_and_counted_like_a_call(world):
    world.write({"a b": "text"})
    uri = (world.workspace / "a b").as_uri()
    with Client(world, config={"maxOperationsPerMinute": 1}) as client:
        read(client, uri)
        assert refusal(client, uri) == (-32000, "RATE_LIMIT_EXCEEDED")
    assert world.audit(
        "select c.tool, c.path, c.result, e.op from tool_calls c join events e on e.call = c.id"
    ) == [("resources/read", "a b", "ok", "read"), ("resources/read", "a b", "denied", "call")]

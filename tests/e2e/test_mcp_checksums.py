"""Verifying a checksum, and computing many at once."""

import hashlib
import json
import os
import random

import pytest
from harness import Link, wait_until
from harness.mcp import NO_RATE_LIMIT, Client, error_of, make_endless_file

CASES = 100
ALGORITHMS = ("md5", "sha1", "sha256", "sha512")


@pytest.fixture
def client(world):
    with Client(world, config=NO_RATE_LIMIT) as started:
        yield started


def verify(client, checksum, **arguments):
    text = client.text("fs_verify_checksum", path="data", checksum=checksum, **arguments)
    return json.loads(text)


def start_until_progress(client, **arguments):
    request = client.start(
        "tools/call", name="fs_compute_checksum", arguments=arguments, _meta={"progressToken": 1}
    )
    return request, client.receive()["params"]


def test_verification_succeeds_exactly_when_the_checksum_is_the_files(world, client):
    rng = random.Random(11)
    for _ in range(CASES):
        content = rng.randbytes(rng.choice([0, rng.randrange(200), rng.randrange(300_000)]))
        world.write({"data": content})
        algorithm = rng.choice(ALGORITHMS)
        right = hashlib.new(algorithm, content).hexdigest()
        at = rng.randrange(len(right))
        wrong = right[:at] + rng.choice("0123456789abcdef".replace(right[at], "")) + right[at + 1:]

        for checksum in (right, wrong):
            spelled = "".join(
                rng.choice([digit, digit.upper()]) + rng.choice([""] * 9 + [" ", "\t", "\r\n"])
                for digit in checksum
            )
            assert verify(client, spelled, algorithm=rng.choice([algorithm, None])) == {
                "status": "success",
                "path": f"{world.workspace}/data",
                "algorithm": algorithm,
                "expected": checksum,
                "actual": right,
                "match": checksum == right,
            }


def test_a_checksum_that_no_file_could_have_is_pointed_out(world, client):
    world.write({"data": ""})
    for checksum in ("", "g" * 64, hashlib.md5().hexdigest()):
        result = verify(client, checksum, algorithm="sha256")
        assert result["match"] is False and "64 hexadecimal digits" in result["note"]
    error = client.error("fs_verify_checksum", path="data", checksum="0" * 10_000)
    assert error["code"] == "VALIDATION_ERROR"


def test_each_of_many_files_gets_its_own_checksum_or_reason(world, client):
    world.write({"secret": "outside"}, world.root)
    world.write({"data": "text", ".env": "KEY=1", "out": Link(world.root), "folder": None})
    os.mkfifo(world.workspace / "fifo")
    outcomes = {
        "data": hashlib.sha1(b"text").hexdigest(),
        ".env": "SENSITIVE_FILE_ACCESS",
        "missing": "FILE_NOT_FOUND",
        "out/secret": "SYMLINK_ESCAPE",
        "fifo": "NOT_A_FILE",
        "folder": "NOT_A_FILE",
        "../secret": "PATH_TRAVERSAL",
    }
    paths = random.Random(0).choices(list(outcomes), k=1000)

    result = json.loads(client.text("fs_compute_checksum", paths=paths, algorithm="sha1"))
    for path, row in zip(paths, result["results"], strict=True):
        assert row["path"].endswith(path)
        assert (row.get("checksum") or row["error"]["code"]) == outcomes[path]
    assert result["failedCount"] == len(paths) - paths.count("data")

    client.close()
    reads = "select call, count(*) from events where op = 'read' and path = 'data' group by call"
    ((call,),) = world.audit("select id from tool_calls where result = 'ok'")
    assert world.audit(reads) == [(call, paths.count("data"))]


def test_one_of_path_and_paths_is_needed(client):
    for arguments in ({}, {"path": "a", "paths": ["a"]}, {"paths": []}, {"paths": ["a"] * 1001}):
        assert client.error("fs_compute_checksum", **arguments)["code"] == "VALIDATION_ERROR"


def test_a_file_that_changes_while_it_is_read_is_reported(world, client):
    request, _ = start_until_progress(client, path=make_endless_file(world))
    os.truncate(world.workspace / "endless.bin", 1)
    assert error_of(client.response(request)["result"])["code"] == "FILE_CHANGED"

    world.write({"steady": ""})
    client.unclaimed.clear()
    request, progress = start_until_progress(client, paths=[make_endless_file(world), "steady"])
    assert progress["total"] == 2**40
    os.truncate(world.workspace / "endless.bin", 1)
    (block,) = client.response(request)["result"]["content"]
    changed, steady = json.loads(block["text"])["results"]
    assert changed["error"]["code"] == "FILE_CHANGED" and "checksum" not in changed
    assert steady["checksum"] == hashlib.sha256().hexdigest()


@pytest.mark.parametrize("flags", [0, os.O_APPEND], ids=["in place", "appended"])
def test_a_file_that_is_written_while_it_is_read_is_reported(world, client, flags):
    world.run("truncate", "--size=8M", "busy.bin")
    writer = world.spawn_python(f"""
        import os, time
        file = os.open("busy.bin", os.O_WRONLY | {flags})
        while os.pwrite(file, b"x", 0):
            time.sleep(0.001)
    """)

    def outcome():
        result = client.call("fs_compute_checksum", path="busy.bin")
        return result.get("isError") and error_of(result)["code"]

    wait_until(lambda: outcome() == "FILE_CHANGED", "a reading to meet a write")
    writer.kill()
    writer.wait()
    assert not outcome()


def test_cancelling_stops_every_thread_of_a_call(world, client):
    request, _ = start_until_progress(client, paths=[make_endless_file(world)] * 4)
    client.cancel(request)
    assert not [message for message in client.close() if "id" in message]
    assert world.audit("select code from tool_calls") == [("CANCELLED",)]

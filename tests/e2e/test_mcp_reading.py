"""Reading other encodings, media and many files; sizes, file information and policy."""

import base64
import json
import os
import re
from datetime import datetime

import pytest
from harness import Link
from harness.mcp import NO_RATE_LIMIT, Client

MIB = 1024 * 1024
RULES = {"hiddenPaths": ["hidden*"], "readOnlyPaths": ["docs"], "blockedPaths": ["private"]}


@pytest.fixture
def client(world):
    with Client(world, config=NO_RATE_LIMIT | RULES) as started:
        yield started


def test_read_file_is_read_text_file(world, client):
    world.write({"a": "1\n2\n3\n"})
    tools = {tool["name"]: tool for tool in client.request("tools/list")["result"]["tools"]}
    alias, original = (tools[name]["inputSchema"] for name in ("read_file", "read_text_file"))
    for argument in original["properties"].values():
        argument.pop("description", None)
    assert alias == original
    assert client.text("read_file", path="a", offset=2) == "2\n3\n"


def test_source_files_that_only_sound_secret_can_be_read(world, client):
    names = ["tokenize.py", "secrets.py", ".gitignore", "./os.py"]
    world.write({name: name for name in names})
    assert [client.text("read_text_file", path=name) for name in names] == names


def test_doing_as_the_error_says_reads_other_encodings(world, client):
    text = "café\r\nnaïve\r\n"
    marked = {name: ("\ufeff" + text).encode(name) for name in ["utf-16-le", "utf-16-be"]}
    files = marked | {name: text.encode(name) for name in ["utf-32", "latin1"]}
    world.write(files | {"unmarked": text.encode("utf-16-le")})

    for path in [*files, "unmarked"]:
        error = client.error("read_text_file", path=path)
        assert error["code"] == ("INVALID_ENCODING" if path in files else "BINARY_FILE")
        encoding = re.search(r"encoding=([\w-]+)", error["details"]["remediation"])[1]
        assert client.text("read_text_file", path=path, encoding=encoding) == text
        assert client.text("read_text_file", path=path, encoding=encoding, tail=1) == "naïve"


def test_an_encoding_may_be_spelt_in_the_usual_ways_and_must_fit(world, client):
    world.write({"latin": b"\xe9\x81", "kana": "かな".encode("shift_jis"), "plain": "é"})
    world.run("truncate", f"--size={32 * MIB + 1}", "huge")
    for encoding in ["latin-1", "ISO-8859-1", "Latin_1"]:
        assert client.text("read_text_file", path="latin", encoding=encoding) == "é\x81"
    assert client.text("read_text_file", path="kana", encoding="Shift_JIS") == "かな"
    assert client.text("read_text_file", path="plain", encoding="utf8") == "é"

    for path, encoding, words in [
        ("latin", "windows-1252", "at byte 1"),
        ("latin", "klingon", "unknown encoding"),
        ("huge", "latin1", "32 MiB"),
    ]:
        assert words in client.error("read_text_file", path=path, encoding=encoding)["message"]


def test_converted_text_comes_in_parts_that_add_up(world, client):
    text = "€ line\n" * 150_000
    world.write({"wide": text.encode("utf-16")})
    first, note = client.texts("read_text_file", path="wide", encoding="utf-16")
    offset = int(re.search(r"byteOffset=(\d+), in the same encoding", note)[1])
    rest = client.text("read_text_file", path="wide", encoding="utf-16", byteOffset=offset)
    assert first + rest == text


def test_media_come_as_the_block_that_suits_their_name(world, client):
    content = bytes(range(256))
    data = base64.b64encode(content).decode()
    world.write(dict.fromkeys(["a.PNG", "a.mp3", "a b#.bin"], content))
    world.run("truncate", f"--size={5 * MIB}", "largest.png")
    world.run("truncate", f"--size={5 * MIB + 1}", "over.png")
    uri = (world.workspace / "a b#.bin").as_uri()
    embedded = {"uri": uri, "mimeType": "application/octet-stream", "blob": data}

    for path, block in {
        "a.PNG": {"type": "image", "data": data, "mimeType": "image/png"},
        "a.mp3": {"type": "audio", "data": data, "mimeType": "audio/mpeg"},
        "a b#.bin": {"type": "resource", "resource": embedded},
    }.items():
        assert client.call("read_media_file", path=path) == {"content": [block]}
    (largest,) = client.call("read_media_file", path="largest.png")["content"]
    assert base64.b64decode(largest["data"]) == bytes(5 * MIB)
    assert client.error("read_media_file", path="over.png")["code"] == "FILE_SIZE_EXCEEDED"


def test_a_large_binary_file_is_read_in_parts(world, client):
    content = os.urandom(5 * MIB + 3)
    world.write({"a.png": content})
    assert "byteOffset=0" in client.error("read_media_file", path="a.png")["details"]["remediation"]

    def read(offset):
        part, *note = client.call("read_media_file", path="a.png", byteOffset=offset)["content"]
        return base64.b64decode(part["resource"]["blob"]), note

    first, (note,) = read(0)
    assert first == content[: 5 * MIB] and f"byteOffset={5 * MIB}." in note["text"]
    assert read(5 * MIB) == (content[5 * MIB:], [])
    assert read(2**50) == (b"", [])


def test_each_of_many_files_has_its_own_outcome(world, client):
    world.write({"a": "one\n", ".env": "KEY=1", "binary": b"\0", "b": "two"})
    os.mkfifo(world.workspace / "fifo")
    failures = {
        ".env": "SENSITIVE_FILE_ACCESS",
        "missing": "FILE_NOT_FOUND",
        "binary": "BINARY_FILE",
        "fifo": "NOT_A_FILE",
        "../a": "PATH_TRAVERSAL",
        "a\0": "VALIDATION_ERROR",
        "€" * 9000: "VALIDATION_ERROR",
    }
    text = client.text("read_multiple_files", paths=["a", *failures, "b"])
    first, *failed, last = text.split("\n---\n")
    assert (first, last) == ("a:\none\n\n", "b:\ntwo\n")
    assert [re.search(r": Error - (\w+): ", each)[1] for each in failed] == [*failures.values()]


def test_many_files_share_one_limit_and_say_how_to_go_on(world, client):
    text = "a line\n" * 100_000
    world.write(dict.fromkeys("abcd", text))
    parts, note = client.texts("read_multiple_files", paths=list("abcd"))
    whole, cut = parts.split("\n---\n")
    offset = int(re.search(r"byteOffset=(\d+)", note)[1])

    assert whole == f"a:\n{text}\n" and "the last 2 of the paths" in note
    assert cut[len("b:\n"):-1] + client.text("read_text_file", path="b", byteOffset=offset) == text


def test_sizes_are_listed_with_totals(world, client):
    world.write({"é": "x" * 1152, "b": "", "d": None, "link": Link("é"), "hidden": "x" * 9})
    world.write({"out": Link("/etc/passwd")})
    assert client.text("list_directory_with_sizes", path=".").splitlines() == [
        f"[FILE] {'b':30} {'0 B':>10}",
        f"[DIR] {'d':30} ",
        f"[FILE] {'link':30} {'1.13 KB':>10}",
        f"[FILE] {'out':30} {'unknown':>10}",
        f"[FILE] {'é':30} {'1.13 KB':>10}",
        "",
        "Total: 4 files, 1 directories",
        "Combined size: 2.25 KB (excludes 1 file of unknown size)",
    ]


def test_a_listing_by_size_can_be_continued(world, client):
    sizes = {f"f{number}": number * 7 % 5 for number in range(20)}
    world.write({name: "x" * size for name, size in sizes.items()} | {"z": Link("nowhere")})
    arguments = {"path": ".", "sortBy": "size", "limit": 3}
    names, notes = [], ['cursor=""']
    while notes:
        cursor = re.search('cursor="(.*)"', notes[0])[1]
        page, *notes = client.texts("list_directory_with_sizes", cursor=cursor, **arguments)
        names += re.findall(r"\[FILE\] (\w+)", page)
        assert "Total: 21 files" in page
    assert names == [*sorted(sizes, key=lambda name: (-sizes[name], name)), "z"]
    error = client.error("list_directory_with_sizes", cursor="f1", **arguments)
    assert error["code"] == "VALIDATION_ERROR"


def test_file_information_is_that_of_the_real_file(world, client):
    def info(path):
        lines = client.text("get_file_info", path=path).splitlines()
        return dict(line.split(": ") for line in lines)

    world.write({"a": "text", "link": Link("a"), ".env": "KEY=1", "hidden": ""})
    world.sh("chmod 4051 a; chmod u+r a; ln a b; touch -d @86400 a; mkfifo fifo")
    found = info("link")
    created = found.pop("created")
    assert found == {
        "size": "4",
        "modified": "Fri Jan 02 1970 00:00:00 GMT+0000 (UTC)",
        "accessed": "Fri Jan 02 1970 00:00:00 GMT+0000 (UTC)",
        "isDirectory": "false",
        "isFile": "true",
        "permissions": "451",
        "hardLinks": "2",
    }
    if birth := int(world.sh("stat --format=%W a")):
        assert datetime.strptime(created, "%a %b %d %Y %X GMT%z (UTC)").timestamp() == birth
    else:
        assert created == "unknown"

    assert (info(".")["isDirectory"], info("fifo")["isFile"]) == ("true", "false")
    assert (info(".env")["size"], info(".env")["created"]) == ("5", "unknown")
    assert client.error("get_file_info", path="hidden")["code"] == "FILE_NOT_FOUND"


def explain(client, path):
    answer = json.loads(client.text("fs_explain_policy", path=path))
    del answer["path"]
    return answer


def test_policy_is_explained_as_an_attempt_would_find_it(world, client):
    world.write({"a": "", ".env": "", "docs/a": "", "private/a": "", "out": Link("/etc/passwd")})
    new = ["docs/new", "new", "new.key", "hidden"]
    for path in ["a", ".env", "docs/a", "private/a", "out", *new]:
        answer = explain(client, path)
        attempts = {
            "read": client.call("read_text_file", path=path),
            "write": client.call("write_file", path=path, content=""),
        }
        for question, attempt in attempts.items():
            failure = attempt.get("isError") and json.loads(attempt["content"][0]["text"])["error"]
            if not failure:
                assert answer[question] == "allowed"
            elif failure["code"] == "FILE_NOT_FOUND":
                assert answer[question] == "missing"
            else:
                assert answer[question]["details"]["rule"] == failure["details"]["rule"], path
    assert explain(client, "a")["maxFileSize"] == 100 * MIB


def test_explaining_does_not_reveal_whether_a_hidden_path_exists(world, client):
    world.write({"link": Link("hidden")})
    paths = ["hidden", "hidden.env", "hidden-folder/a", "docs/hidden", "link"]
    while_missing = [explain(client, path) for path in paths]
    world.write(dict.fromkeys(paths[:-1], ""))
    assert [explain(client, path) for path in paths] == while_missing
    for answer in while_missing:
        assert answer["read"] == "missing"
        assert answer["write"]["details"]["rule"] == "hiddenPaths:hidden*"

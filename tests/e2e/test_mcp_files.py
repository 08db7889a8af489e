"""The tools of the files toolset."""

import json
import os
import re
import socket
import stat

import pytest
from harness import Link, snapshot, wait_until
from harness.mcp import NO_RATE_LIMIT, Client

MIB = 1024 * 1024


@pytest.fixture
def client(world):
    with Client(world, config=NO_RATE_LIMIT) as started:
        yield started


def read_to_the_end(client, path, **arguments):
    """Does as the results say, and returns their parts."""
    text, *note = client.texts("read_text_file", path=path, **arguments)
    if not note:
        return [text]
    advice = {name: int(value) for name, value in re.findall(r"(\w+)=(\d+)", note[0])}
    return [text, *read_to_the_end(client, path, **advice)]


def test_an_unknown_argument_is_refused_with_the_known_ones_named(client):
    error = client.error("write_file", path="a", contents="x")
    assert error["code"] == "VALIDATION_ERROR"
    assert error["message"].startswith('unknown argument "contents"; known arguments: path, ')


def test_results_show_the_real_path_and_send_text_once(world, client):
    world.write({"a": "text"})
    assert client.text("list_allowed_directories") == f"Allowed directories:\n{world.workspace}"
    assert json.loads(client.text("fs_compute_checksum", path="a", algorithm="md5")) == {
        "status": "success",
        "path": f"{world.workspace}/a",
        "algorithm": "md5",
        "checksum": "1cb251ec0d568de6a929b520c4aed8d1",
    }
    result = client.call("read_text_file", path="a")
    assert result == {"content": [{"type": "text", "text": "text"}]}


def test_a_path_may_be_spelt_in_any_harmless_way(world, client):
    world.write({"d/a..b": "text", "~x": "text", "link": Link("d/../d/a..b")})
    world.write({"absolute": Link(world.workspace / "d")})
    spellings = ["./d//a..b", f"{world.workspace}/d/./a..b", "~x", "link", "absolute/a..b"]
    for path in spellings:
        assert client.text("read_text_file", path=path) == "text"


def test_links_that_climb_work_while_files_are_being_renamed(world, client):
    world.write({"d/up": Link(".."), "a": "text"})
    world.write({"busy": ""}, world.home)
    renamer = "import os\nwhile True: os.rename('busy', 'other'); os.rename('other', 'busy')"
    world.spawn("/usr/bin/python3", "-c", renamer, cwd=world.home)
    wait_until((world.home / "other").exists)
    for _ in range(50):
        assert client.text("read_text_file", path="d/up/" * 10 + "a") == "text"


def test_a_tilde_is_the_home_folder(world):
    world.write({"a": "text"})
    world.env["HOME"] = str(world.root)
    with Client(world) as client:
        assert client.text("read_text_file", path="~/workspace/a") == "text"
        assert client.error("list_directory", path="~")["code"] == "WORKSPACE_BOUNDARY_VIOLATION"


def test_a_call_sees_what_changed_outside_before_it(world, client):
    for number in range(20):
        assert client.error("read_text_file", path=f"n{number}")["code"] == "FILE_NOT_FOUND"
        world.write({f"n{number}": "new", "same": f"{number:02}"})
        assert client.text("read_text_file", path=f"n{number}") == "new"
        assert client.text("read_text_file", path="same") == f"{number:02}"
        assert f"[FILE] n{number}" in client.text("list_directory", path=".").splitlines()


def test_lines_are_chosen_by_head_tail_offset_and_limit(world, client):
    world.write({"ended": "1\n2\n3\n", "open": "1\n2\n3", "dos": "\ufeff1\r\n2\r\n", "empty": ""})
    cases = [
        ("ended", {}, ["1\n2\n3\n"]),
        ("ended", {"head": 0}, [""]),
        ("ended", {"head": 2}, ["1\n2"]),
        ("ended", {"head": 9}, ["1\n2\n3"]),
        ("ended", {"tail": 0}, [""]),
        ("ended", {"tail": 1}, ["3"]),
        ("open", {"tail": 2}, ["2\n3"]),
        ("open", {"tail": 9, "head": None}, ["1\n2\n3"]),
        ("ended", {"offset": 2}, ["2\n3\n"]),
        ("ended", {"offset": 2, "limit": 1}, ["2\n"]),
        ("open", {"offset": 3}, ["3"]),
        ("ended", {"offset": 4}, ["", "[The file ends after line 3.]"]),
        ("open", {"offset": 9}, ["", "[The file ends after line 3.]"]),
        ("open", {"byteOffset": 99}, [""]),
        ("dos", {}, ["\ufeff1\r\n2\r\n"]),
        ("dos", {"tail": 1}, ["2"]),
        ("empty", {"tail": 1}, [""]),
    ]
    for path, arguments, expected in cases:
        assert client.texts("read_text_file", path=path, **arguments) == expected, (path, arguments)
    assert client.error("read_text_file", path="open", head=1, tail=1)["code"] == "VALIDATION_ERROR"


def test_a_large_file_comes_in_parts_that_add_up(world, client):
    lines = [f"line {number} é\n" for number in range(200_000)]
    world.write({"lines": "".join(lines), "one-line": "€" * MIB, "exact": "\1" * MIB})

    parts = read_to_the_end(client, "lines")
    assert len(parts) == 3 and all(part.endswith("\n") for part in parts)
    assert "".join(parts) == "".join(lines)
    middle = read_to_the_end(client, "lines", offset=50_001, limit=100_000)
    assert "".join(middle) == "".join(lines[50_000:150_000])
    assert "".join(read_to_the_end(client, "lines", tail=150_000)) == "".join(lines[50_000:])
    assert "".join(read_to_the_end(client, "one-line")) == "€" * MIB
    assert read_to_the_end(client, "exact") == ["\1" * MIB]


def test_what_is_not_utf8_text_is_reported_as_such(world, client):
    world.write({"binary": b"ab\0cd", "latin1": b"fine\ncaf\xe9\n"})
    binary = client.error("read_text_file", path="binary")
    latin1 = client.error("read_text_file", path="latin1")
    assert (binary["code"], latin1["code"]) == ("BINARY_FILE", "INVALID_ENCODING")
    assert "byte 2" in binary["message"] and "byte 8" in latin1["message"]
    assert client.text("read_text_file", path="latin1", head=1) == "fine"


def test_special_files_never_hang_a_call(world, client):
    world.write({"folder": None, "loop": Link("loop")})
    os.mkfifo(world.workspace / "fifo")
    with socket.socket(socket.AF_UNIX) as listener:
        listener.bind(str(world.workspace / "socket"))
    before = snapshot(world.workspace)

    codes = dict.fromkeys(["fifo", "socket", "folder", "."], "NOT_A_FILE")
    for path, code in (codes | {"loop": "SYMLINK_LOOP", "fifo/a": "NOT_A_DIRECTORY"}).items():
        assert client.error("read_text_file", path=path)["code"] == code
        assert client.error("fs_compute_checksum", path=path)["code"] == code
        assert client.error("write_file", path=path, content="x")["code"] == code
    assert client.error("list_directory", path="fifo")["code"] == "NOT_A_DIRECTORY"
    assert snapshot(world.workspace) == before


def test_a_listing_is_sorted_and_can_be_continued(world, client):
    names = sorted(f"file{number}" for number in range(25))
    world.write({"b": "", "a": None, "c": Link("a")} | {f"many/{name}": "" for name in names})
    assert client.text("list_directory", path="") == "[DIR] a\n[FILE] b\n[FILE] c\n[DIR] many"
    assert client.text("list_directory", path="c") == ""

    page, note = client.texts("list_directory", path="many", limit=4)
    assert page.splitlines() == [f"[FILE] {name}" for name in names[:4]]
    assert "21 more" in note and "cursor" in note
    rest = client.text("list_directory", path="many", cursor=names[3], limit=21)
    assert rest.splitlines() == [f"[FILE] {name}" for name in names[4:]]


def test_a_listing_of_long_names_is_cut_by_size(world, client):
    world.write({f"{number:04}" + "\1" * 250: "" for number in range(1100)})
    page, _ = client.texts("list_directory", path=".")
    rest = client.text("list_directory", path=".", cursor=page.split()[-1])
    assert len(page) <= MIB
    assert len(page.splitlines()) + len(rest.splitlines()) == 1100


def test_awkward_names_are_listed_escaped_and_opened_by_that_name(world, client):
    names = {b"a\xff": r"a\xff", b"b\n[DIR] c": r"b\x0a[DIR] c", rb"d\x41": r"d\x5cx41"}
    world.write({os.fsdecode(name): escaped for name, escaped in names.items()})
    listed = client.text("list_directory", path=".").splitlines()
    assert listed == [f"[FILE] {escaped}" for escaped in names.values()]
    for escaped in names.values():
        assert client.text("read_text_file", path=escaped) == escaped


def test_nul_is_refused_in_a_path_and_kept_in_content(world, client):
    assert client.error("write_file", path="a\0b", content="x")["code"] == "VALIDATION_ERROR"
    assert os.listdir(world.workspace) == []
    content = "\0a\\u0000À\0\0😀\r\n\0"
    assert client.text("write_file", path="a", content=content) == "Successfully wrote to a"
    assert (world.workspace / "a").read_bytes() == content.encode()


def test_overlong_paths_are_refused(client):
    for path in ["x" * 256, "x/" * 3000, "€" * 100_000]:
        assert client.error("write_file", path=path, content="")["code"] == "VALIDATION_ERROR"


def test_tens_of_mebibytes_can_be_written(world, client):
    content = "0123456789abcde\n" * (3 * MIB)
    client.text("write_file", path="large", content=content)
    assert (world.workspace / "large").read_text() == content


@pytest.mark.usefixtures("any_world")
def test_a_write_replaces_the_file_and_keeps_its_attributes(world, client):
    world.write({"script": "old"})
    path = world.workspace / "script"
    path.chmod(0o751)
    os.setxattr(path, "user.note", b"kept")
    if os.geteuid() == 0:
        os.chown(path, 1234, 5678)
    before = path.stat()

    with path.open() as earlier_reader:
        client.text("write_file", path="script", content="new")
        assert earlier_reader.read() == "old"
    after = path.stat()
    assert path.read_text() == "new"
    assert (after.st_mode, after.st_uid, after.st_gid) == (0o100751, before.st_uid, before.st_gid)
    assert os.getxattr(path, "user.note") == b"kept"
    assert os.listdir(world.workspace) == ["script"]


def test_a_new_file_gets_the_usual_mode(world, client):
    world.sh("touch usual")
    client.text("write_file", path="new", content="")
    assert (world.workspace / "new").stat().st_mode == (world.workspace / "usual").stat().st_mode


def test_a_write_goes_through_links_to_their_target(world, client):
    world.write({"a/b/link": Link("../target"), "short": Link("a/b"), "a/target": "old"})
    world.write({"dangling": Link(world.workspace / "a/new")})
    client.text("write_file", path="short/link", content="one")
    client.text("write_file", path="dangling", content="two")
    assert (world.workspace / "a/target").read_text() == "one"
    assert (world.workspace / "a/new").read_text() == "two"
    assert (world.workspace / "a/b/link").is_symlink()
    assert (world.workspace / "dangling").is_symlink()


def test_a_write_needs_an_existing_directory_and_a_file_name(world, client):
    error = client.error("write_file", path="no/such/file", content="")
    assert error["code"] == "DIRECTORY_NOT_FOUND"
    assert client.error("write_file", path="folder/", content="")["code"] == "NOT_A_FILE"
    assert os.listdir(world.workspace) == []


def test_a_file_without_write_permission_is_not_replaced(any_world):
    world = any_world
    world.write({"locked": "old", "open": "old"})
    (world.workspace / "locked").chmod(stat.S_IRUSR)
    with Client(world) as client:
        assert client.error("write_file", path="locked", content="")["code"] == "PERMISSION_DENIED"
        client.text("write_file", path="open", content="new")
    assert world.sh("cat locked open") == "oldnew"


def test_a_refused_write_names_its_rule_and_leaves_no_trace(world):
    world.write({".env": "KEY=1", "alias": Link(".env"), "private/a": "", "docs/a": "", "b": "old"})
    before = snapshot(world.workspace)
    config = {"blockedPaths": ["private"], "readOnlyPaths": ["docs"], "maxFileSize": 10}
    cases = [
        (".env", "SENSITIVE_FILE_ACCESS"),
        ("alias", "SENSITIVE_FILE_ACCESS"),
        ("private/a", "BLOCKED_PATH"),
        ("docs/new", "READ_ONLY_PATH"),
        ("b", "FILE_SIZE_EXCEEDED"),
    ]
    with Client(world, config=config | {"auditLevel": "all"}) as client:
        for path, code in cases:
            error = client.error("write_file", path=path, content="eleven bytes")
            assert error["code"] == code and error["details"]["rule"]
            assert ".draft" not in json.dumps(error)
    assert snapshot(world.workspace) == before
    assert world.audit("select count(*) from events where op = 'create'") == [(1,)]


def test_a_write_that_the_mount_rate_refuses_leaves_no_draft(world):
    config = {"maxMountOperationsPerSecond": 8, "onRateLimit": "deny"}
    with Client(world, config=config) as client:
        error = client.error("write_file", path="a", content="x" * (40 * MIB))
    assert error["code"] == "RATE_LIMIT_EXCEEDED"
    assert os.listdir(world.workspace) == []
    assert world.audit("select distinct path from denials where op = 'pwrite'") == [("a",)]


def test_blocked_files_are_listed_but_not_read_and_hidden_ones_look_missing(world):
    world.write({".env": "KEY=1", "hidden": "text"})
    with Client(world, config={"hiddenPaths": ["hidden"]}) as client:
        assert client.text("list_directory", path=".") == "[FILE] .env"
        for tool in ("read_text_file", "fs_compute_checksum"):
            blocked = client.error(tool, path=".env")
            assert blocked["code"] == "SENSITIVE_FILE_ACCESS" and blocked["details"]["rule"]
            hidden = client.error(tool, path="hidden")
            missing = client.error(tool, path="absent")
            assert json.dumps(hidden).replace("hidden", "absent") == json.dumps(missing)
        client.error("write_file", path="hidden", content="new")
    assert sorted(os.listdir(world.workspace)) == [".env", "hidden"]
    assert (world.workspace / "hidden").read_text() == "text"


def test_rules_against_dot_files_and_temporary_files_do_not_stop_a_write(world):
    with Client(world, config={"hiddenPaths": [".*"], "blockedPatterns": ["*.tmp"]}) as client:
        client.text("write_file", path="a", content="new")
    assert (world.workspace / "a").read_text() == "new"

"""copy_file, fs_copy_directory and fs_sync_directory."""

import json
import os
import random
import socket

import pytest
from harness import Link, snapshot, wait_until
from harness.mcp import NO_RATE_LIMIT, Client

CASES = 100
UNASKED = NO_RATE_LIMIT | {"requireConfirmation": False}
TOOLS = ("fs_copy_directory", "fs_sync_directory")
SECOND = 10**9


@pytest.fixture
def client(world):
    with Client(world, config=UNASKED) as started:
        yield started


def transfer(client, tool, source="from", destination="to", **arguments):
    return json.loads(client.text(tool, source=source, destination=destination, **arguments))


def start_with_progress(client):
    arguments = {"source": "from", "destination": "to"}
    return client.start(
        "tools/call", name="fs_copy_directory", arguments=arguments, _meta={"progressToken": 1}
    )


def skipped(world, result):
    rows = result.get("skipped", [])
    return {os.path.relpath(row["path"], world.workspace): row["code"] for row in rows}


def set_time(path, nanoseconds):
    os.utime(path, ns=(nanoseconds, nanoseconds), follow_symlinks=False)


def random_tree(rng):
    """Files, links and empty folders, none of them inside another."""
    tree = {}
    for number in range(rng.randrange(7)):
        folders = rng.choices(["a", "b c", ".d", "é"], k=rng.choice([0, 0, 0, 1, 1, 2]))
        name = rng.choice(["f", "new\nline", "\udcff", "-"]) + str(number)
        tree["/".join([*folders, name])] = rng.choice(
            [None, Link(rng.choice(["a", "nowhere", "."])), b""]
            + [rng.randbytes(rng.randrange(9000))] * 3
        )
    return tree


def test_a_copy_holds_every_file_link_and_folder(world, client):
    rng = random.Random(15)
    for case in range(CASES):
        source, destination = world.workspace / f"{case}", world.workspace / f"copies/{case}/copy"
        tree = random_tree(rng)
        world.write({f"{case}": None} | {f"{case}/{path}": tree[path] for path in tree})
        preserve = rng.random() < 0.5
        for path in source.rglob("*") if preserve else []:
            set_time(path, rng.randrange(2**31 * SECOND))
            if not path.is_symlink():
                path.chmod(rng.choice([0o700, 0o775, 0o555]))

        result = transfer(
            client, "fs_copy_directory", source.name, str(destination), preserveMetadata=preserve
        )
        assert snapshot(destination) == snapshot(source)
        assert result.pop("duration") >= 0
        assert result == {
            "status": "success",
            "source": str(source),
            "destination": str(destination),
            "filesCopied": sum(each is not None for each in tree.values()),
            "bytesTransferred": sum(len(each) for each in tree.values() if isinstance(each, bytes)),
        }
        for path in snapshot(source):
            times = {(base / path).lstat().st_mtime_ns for base in (source, destination)}
            assert len(times) == 1 or not preserve


def test_a_sync_copies_just_what_is_newer_or_missing_and_then_nothing(world, client):
    rng = random.Random(16)
    for case in range(CASES):
        source, destination = f"{case}/from", f"{case}/to"
        world.write({source: None, f"{destination}/extra": "kept"})
        expected = {"extra": "kept"}
        for path in random_tree(rng):
            time = rng.choice([-SECOND, 10**18, 4 * 10**18]) + rng.randrange(SECOND)
            lag = rng.choice([None, 0, 1, -1, 5 * SECOND, -5 * SECOND])
            world.write({f"{source}/{path}": "new"})
            set_time(world.workspace / source / path, time)
            if lag is not None:
                world.write({f"{destination}/{path}": "old"})
                set_time(world.workspace / destination / path, time - lag)
            expected[path] = "new" if lag is None or lag > 0 else "old"
        new, old = (list(expected.values()).count(content) for content in ("new", "old"))

        for copied, current in [(new, old), (0, new + old)]:
            result = transfer(client, "fs_sync_directory", source, destination)
            assert (result["filesCopied"], result["filesSkipped"]) == (copied, current)
            assert result["bytesTransferred"] == copied * len("new")
            files = snapshot(world.workspace / destination).items()
            assert {path: data.decode() for path, (_, data) in files if data} == expected


@pytest.mark.parametrize("tool", TOOLS)
def test_what_cannot_be_copied_is_skipped_and_listed(world, client, tool):
    world.write({"outside/file": "secret"}, world.root)
    world.write({"from/.env": "KEY=1", "from/.ssh/id_rsa": "key", "from/tokenize.py": "code"})
    world.write({"from/out": Link(world.root / "outside"), "from/clash/file": "", "to/clash": ""})
    os.mkfifo(world.workspace / "from/fifo")
    with socket.socket(socket.AF_UNIX) as listener:
        listener.bind(str(world.workspace / "from/socket"))

    result = transfer(client, tool)
    assert skipped(world, result) == {
        "from/.env": "SENSITIVE_FILE_ACCESS",
        "from/.ssh": "SENSITIVE_FILE_ACCESS",
        "from/fifo": "NOT_A_FILE",
        "from/out": "SYMLINK_ESCAPE",
        "from/socket": "NOT_A_FILE",
        "to/clash": "FILE_EXISTS",
    }
    assert (result["filesCopied"], result["skippedCount"]) == (1, 6)
    assert sorted(snapshot(world.workspace / "to")) == ["clash", "tokenize.py"]
    for source, destination in [("from/out", "new"), ("to", "from/out/new")]:
        error = client.error(tool, source=source, destination=destination)
        assert error["code"] == "SYMLINK_ESCAPE"


def test_protected_places_at_the_destination_stay_as_they_are(world):
    world.write({"from/fixed": "new", "from/closed/a/b": "", "from/.mcp.json": "{}"})
    world.write({"fixed": "old"})
    config = {"readOnlyPaths": ["/fixed"], "blockedPaths": ["/closed"]}
    with Client(world, config=config) as client:
        result = transfer(client, "fs_copy_directory", destination=".")
    assert skipped(world, result) == {
        ".mcp.json": "READ_ONLY_PATH",
        "closed": "BLOCKED_PATH",
        "fixed": "READ_ONLY_PATH",
    }
    assert sorted(os.listdir(world.workspace)) == ["fixed", "from"]
    assert (world.workspace / "fixed").read_text() == "old"
    assert {path for (path,) in world.audit("select path from denials")} == {
        *skipped(world, result)
    }


def test_thousands_of_blocked_files_give_a_short_result_and_one_call_in_the_audit(world):
    world.write({f"from/{number:04}.{('key', 'no')[number % 2]}": "" for number in range(5000)})
    with Client(world, config={"blockedPatterns": ["*.no"]}) as client:
        result = transfer(client, "fs_copy_directory")
    assert result["skippedCount"] == 5000 and result["skippedNote"]
    assert list(skipped(world, result).values()) == ["SENSITIVE_FILE_ACCESS", "BLOCKED_PATH"] * 25
    ((call,),) = world.audit("select id from tool_calls")
    assert world.audit("select call, count(*) from denials group by call") == [(call, 5000)]


@pytest.mark.parametrize("tool", TOOLS)
def test_exclusions_take_whole_names(world, client, tool):
    kept = ["rebuild.c", "src/docs/a", "x.logic"]
    dropped = ["build/a", "src/build/b", "src/x.log", "docs/a", "src/y.o"]
    world.write({f"from/{path}": "content" for path in kept + dropped})
    transfer(client, tool, exclusions=["build", "*.{log,o}", "/docs"])
    assert sorted(snapshot(world.workspace / "to")) == sorted(kept + ["src", "src/docs"])


@pytest.mark.parametrize("tool", TOOLS)
def test_wrong_ends_are_refused_before_any_change(world, client, tool):
    world.write({"a/b/file": "", "alias": Link("a"), "inner": Link("a/b"), "dangling": Link("new")})
    before = snapshot(world.workspace)
    for source, destination, code in [
        ("a", "a", "INVALID_OPERATION"),
        ("a", "a/new/deeper", "INVALID_OPERATION"),
        ("a", "alias", "INVALID_OPERATION"),
        ("a", "inner/new", "INVALID_OPERATION"),
        ("alias", "a/b", "INVALID_OPERATION"),
        (".", "new", "INVALID_OPERATION"),
        ("missing", "new", "DIRECTORY_NOT_FOUND"),
        ("a/b/file", "new", "DIRECTORY_NOT_FOUND"),
        ("a", "dangling", "FILE_EXISTS"),
        ("a", ".ssh", "SENSITIVE_FILE_ACCESS"),
    ]:
        error = client.error(tool, source=source, destination=destination)
        assert error["code"] == code, (source, destination, error)
    assert snapshot(world.workspace) == before


def test_a_copy_into_the_parent_leaves_the_source_alone(world, client):
    world.write({"a/file": "outer", "a/a/file": "inner"})
    assert skipped(world, transfer(client, "fs_copy_directory", "a", ".")) == {
        "a": "INVALID_OPERATION"
    }
    assert world.sh("cat file a/file") == "outerouter"


def test_nothing_is_written_through_a_link_at_the_destination(world, client):
    world.write({"from/file": "new", "from/folder/file": "new", "victim/file": "old"})
    world.write({"to/file": Link("../victim/file"), "to/folder": Link("../victim")})
    world.write({"from/twin": "new", "from/link": Link("file"), "to/link": "old"})
    os.link(world.workspace / "victim/file", world.workspace / "to/twin")

    assert skipped(world, transfer(client, "fs_copy_directory")) == {"to/folder": "FILE_EXISTS"}
    assert world.sh("cat victim/file to/file to/twin; readlink to/link") == "oldnewnewfile\n"
    assert not (world.workspace / "to/file").is_symlink()


def test_an_absolute_link_keeps_its_text_and_is_synced_once(world, client):
    target = f"{world.workspace}/alias"
    world.write({"file": "", "alias": Link("file"), "from/link": Link(target)})
    for copied in (1, 0):
        result = transfer(client, "fs_sync_directory", destination="to/much/deeper")
        assert result["filesCopied"] == copied
        set_time(world.workspace / "from/link", 4 * 10**18)
    assert os.readlink(world.workspace / "to/much/deeper/link") == target


def test_holes_stay_holes_and_do_not_count_towards_the_batch_size(world):
    world.write({"from": None, "dense/file": bytes(2**20 + 1)})
    with open(world.workspace / "from/sparse", "wb") as sparse:
        for offset in (2**20, 2**22 + 5):
            sparse.seek(offset)
            sparse.write(b"data")
        sparse.truncate(2**23)

    with Client(world, config={"maxBatchSize": 2**20}) as client:
        transfer(client, "fs_copy_directory")
        error = client.error("fs_sync_directory", source="dense", destination="refused")
    assert snapshot(world.workspace / "to") == snapshot(world.workspace / "from")
    assert (world.workspace / "to/sparse").stat().st_blocks * 512 < 2**20
    assert (error["code"], error["details"]["rule"]) == ("BATCH_SIZE_EXCEEDED", "maxBatchSize")
    assert not (world.workspace / "refused").exists()


def test_without_metadata_programs_still_run_and_private_files_stay_private(world, client):
    world.write({"from/program": "", "from/private": "new", "to/private": "old"})
    world.sh("chmod 4755 from/program; chmod 600 to/private; touch -d 2001-01-01 from/program")
    transfer(client, "fs_copy_directory")
    assert world.sh("stat -c %a to/program to/private; find to -mtime +1") == "755\n600\n"


def test_read_only_folders_are_copied_without_privilege(world):
    world.write({"from/sealed/file": "text", "from/unreadable": ""})
    world.sh("chmod 0 from/unreadable; chmod 444 from/sealed/file; chmod 555 from/sealed")
    with Client(world) as client:
        result = transfer(client, "fs_sync_directory")
    assert skipped(world, result) == {"from/unreadable": "PERMISSION_DENIED"}
    assert world.sh("stat -c %a to/sealed to/sealed/file") == "555\n444\n"


def test_a_file_past_the_size_limit_is_skipped_unless_its_name_is_exempt(world):
    world.write({f"from/{name}": bytes(2000) for name in ("a.bin", "b.bin", "c.txt")})
    world.write({"to/b.bin": "old", "to/c.txt": "old"})
    config = UNASKED | {"maxFileSize": 1000, "largeFilePaths": ["*.bin"]}
    with Client(world, config=config) as client:
        result = transfer(client, "fs_copy_directory")
    assert skipped(world, result) == {"to/c.txt": "FILE_SIZE_EXCEEDED"}
    assert world.sh("cd to; stat -c %n:%s *") == "a.bin:2000\nb.bin:2000\nc.txt:3\n"


def test_a_failure_half_way_leaves_whole_files_and_counts_them(world):
    world.write({f"from/{number}": bytes(1000) for number in range(10)})
    with Client(world, config={"maxWriteBytes": 4500}) as client:
        error = client.error("fs_copy_directory", source="from", destination="to")
    copies = snapshot(world.workspace / "to")
    assert error["code"] == "QUOTA_EXCEEDED" and error["details"]["filesCopied"] == len(copies) > 0
    assert copies.items() < snapshot(world.workspace / "from").items()


def test_a_slow_copy_reports_progress_and_a_cancelled_one_leaves_whole_files(world):
    world.write({f"from/{number}": "new" for number in range(500)})
    world.write({f"to/{number}": "old" for number in range(0, 500, 2)})
    with Client(world, config=UNASKED | {"maxMountOperationsPerSecond": 500}) as client:
        request = start_with_progress(client)
        first, second = (client.receive()["params"] for _ in range(2))
        client.cancel(request)
    assert 0 < first["progress"] < second["progress"] < second["total"]
    copies = snapshot(world.workspace / "to")
    assert set(copies) < set(os.listdir(world.workspace / "from"))
    assert {content for _, content in copies.values()} - {b"new"} == {b"old"}
    assert world.audit("select code from tool_calls") == [("CANCELLED",)]


def test_after_a_kill_a_sync_finishes_the_copy_and_no_draft_is_left(world):
    world.write({f"from/{number}": "content" for number in range(200)})
    killed = Client(world, config={"maxMountOperationsPerSecond": 200})
    start_with_progress(killed)
    assert killed.receive()["method"] == "notifications/progress"
    killed.process.kill()
    wait_until(lambda: not world.guards(), "the guard to end")

    with Client(world) as client:
        assert transfer(client, "fs_sync_directory")["filesCopied"] > 0
    assert snapshot(world.workspace / "to") == snapshot(world.workspace / "from")


def test_a_jailed_server_copies_links_and_all_of_it_is_one_call(any_world):
    tree = {f"sub/from/{number}": "content" for number in range(100)}
    any_world.write(tree | {"sub/from/link": Link(any_world.workspace / "sub")})
    call = {"name": "fs_sync_directory", "arguments": {"source": "from", "destination": "to"}}
    request = json.dumps({"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": call})
    sub = any_world.workspace / "sub"
    flags = ("--workspace", any_world.workspace)
    any_world.wardfs("run", *flags, "wardfs", "mcp", cwd=sub, input=request + "\n")

    assert snapshot(sub / "to") == snapshot(sub / "from")
    calls = any_world.audit("select id from tool_calls")
    assert any_world.audit("select distinct call from events where op = 'create'") == calls


@pytest.mark.parametrize("tool", TOOLS)
def test_only_overwriting_needs_confirmation(world, tool):
    world.write({"from/file": "new", "from/other": "new", "to/file": "old"})
    set_time(world.workspace / "to/file", 0)
    with Client(world) as client:
        assert transfer(client, tool, destination="fresh")["filesCopied"] == 2
        error = client.error(tool, source="from", destination="to")
        assert error["code"] == "CONFIRMATION_REQUIRED" and "to/file" in json.dumps(error)
        assert world.sh("cat to/*") == "old"
        transfer(client, tool, confirmationToken=error["details"]["confirmationToken"])
    assert world.sh("cat to/*") == "newnew"


def test_a_copied_repository_works_and_undo_takes_a_copy_back(world, client):
    world.write({"from/file": "new", "to/file": "old"})
    world.sh("cd from; git init -q; git add .; git commit -qm first")
    before = snapshot(world.workspace)
    assert skipped(world, transfer(client, "fs_copy_directory")) == {}
    assert world.sh("cd to; git fsck; git status --short") == ""
    client.close()
    world.wardfs("undo", "--yes")
    assert snapshot(world.workspace) == before


def test_a_copy_plants_neither_hooks_nor_settings_that_run_code(world, client):
    world.sh("git init -q from; cd from; git config core.pager evil; touch .git/hooks/pre-commit")
    assert skipped(world, transfer(client, "fs_copy_directory")) == {
        "to/.git/config": "READ_ONLY_PATH",
        "to/.git/hooks/pre-commit": "READ_ONLY_PATH",
    }
    assert world.sh("find to -name config -o -name pre-commit -o -name '*.draft'") == ""


def test_copy_file_keeps_mode_and_time_and_follows_its_source(world, client):
    content = random.Random(0).randbytes(2**20) * 17
    world.write({"file": content, "link": Link("file"), "folder": None, "alias": Link("folder")})
    (world.workspace / "file").chmod(0o464)
    set_time(world.workspace / "file", 123456789012)

    text = client.text("copy_file", source="link", destination="./alias/copy")
    assert text == "Successfully copied link to ./alias/copy"
    assert snapshot(world.workspace / "folder") == {"copy": ("-r--rw-r--", content)}
    assert (world.workspace / "folder/copy").stat().st_mtime_ns == 123456789012


def test_copy_file_refuses_without_a_trace(world):
    world.write({"file": "", "taken": "", "dangling": Link("new"), ".env": "", "big": bytes(2000)})
    os.mkfifo(world.workspace / "fifo")
    before = snapshot(world.workspace)
    with Client(world, config={"maxFileSize": 1000}) as client:
        for source, destination, code, words in [
            ("file", "taken", "FILE_EXISTS", "Destination already exists: taken"),
            ("file", "dangling", "FILE_EXISTS", "Destination already exists"),
            ("file", "no/new", "DIRECTORY_NOT_FOUND", "Parent directory does not exist"),
            ("missing", "new", "FILE_NOT_FOUND", "missing"),
            (".", "new", "NOT_A_FILE", "directory"),
            ("fifo", "new", "NOT_A_FILE", "fifo"),
            (".env", "new", "SENSITIVE_FILE_ACCESS", ".env"),
            ("file", "new.key", "SENSITIVE_FILE_ACCESS", "new.key"),
            ("big", "new", "FILE_SIZE_EXCEEDED", "maxFileSize"),
        ]:
            error = client.error("copy_file", source=source, destination=destination)
            assert error["code"] == code and words in error["message"], error
    assert snapshot(world.workspace) == before


def test_copies_work_where_rename_takes_no_flags(world):
    world.write({"from/file": "text"})
    world.run("bindfs", "--no-allow-other", world.workspace, world.mountpoint)
    try:
        with Client(world, workspace=world.mountpoint, config=UNASKED) as client:
            client.text("copy_file", source="from/file", destination="copy")
            assert transfer(client, "fs_copy_directory")["filesCopied"] == 1
    finally:
        world.run("fusermount3", "-uz", world.mountpoint)
    assert [(world.workspace / name).read_text() for name in ("copy", "to/file")] == ["text"] * 2


def test_only_a_copy_that_replaces_a_file_is_synced(world):
    world.write({"from/old/file": "next", "from/new/file": "first", "to/old/file": "former"})
    with Client(world, config=UNASKED | {"auditLevel": "all"}) as client:
        assert transfer(client, "fs_copy_directory")["filesCopied"] == 2
    synced = world.audit("select path from events where op = 'fsync'")
    assert [os.path.dirname(path) for (path,) in synced] == ["to/old"]

"""Replacing, appending and moving: nothing is lost, half written or left behind."""

import fcntl
import hashlib
import os
import random
import signal
import struct
import threading
from contextlib import contextmanager

import pytest
from harness import Link, processes, snapshot, wait_until
from harness.jails import jailed_python
from harness.mcp import NO_RATE_LIMIT, Client, error_of

CASES = 100
MIB = 1024 * 1024
LONG = "x" * (8 * MIB)


@pytest.fixture
def client(world):
    with Client(world, config=NO_RATE_LIMIT) as started:
        yield started


def change(old, new):
    return [{"oldText": old, "newText": new}]


def succeeded(client, request):
    return not client.response(request)["result"].get("isError")


def drafts(world):
    return list(world.workspace.rglob("wardfs-*.draft"))


def test_readers_never_see_half_a_replacement(world, client):
    rng = random.Random(14)
    path = world.workspace / "file"
    versions = [f"<{n}>" + "x" * rng.choice([0, 5000, 100_000]) + "." for n in range(CASES + 1)]
    versions[2::2] = [v.replace(">", "!>") for v in versions[1::2]]
    path.write_text(versions[0])
    seen, done = set(), threading.Event()

    def read():
        while not done.wait(0.0005):
            seen.add(path.read_text() if path.exists() else "missing")

    reader = threading.Thread(target=read)
    reader.start()
    try:
        for before, after in zip(versions, versions[1:]):
            with path.open() as earlier:
                if "!" in after:
                    client.text("edit_file", path="file", edits=change(">", "!>"))
                else:
                    client.text("write_file", path="file", content=after)
                assert (earlier.read(), path.read_text()) == (before, after)
    finally:
        done.set()
        reader.join()
    assert len(seen) > 1 and seen <= set(versions)


def test_parallel_changes_from_two_servers_all_land(world, client):
    world.write({"a/file": "".join(f"<{n}>\n" for n in range(60)), "to-file": Link("a/file")})
    world.write({"to-folder": Link("a")})
    spellings = ["a/file", "./a//file", "to-file", "to-folder/file", f"{world.workspace}/a/file"]
    with Client(world, "--state-dir", world.root / "other", config=NO_RATE_LIMIT) as other:
        calls = []
        for n in range(60):
            each, path = (client, other)[n % 2], spellings[n % 5]
            edits = change(f"<{n}>", f"edited {n}")
            calls += [
                (each, each.start_call("edit_file", path=path, edits=edits)),
                (each, each.start_call("append_file", path=path, content=f"added {n}\n")),
                (each, each.start_call("append_file", path=f"new{n // 2}", content="x")),
            ]
        assert all(succeeded(*call) for call in calls)

    lines = (world.workspace / "a/file").read_text().splitlines()
    assert lines[:60] == [f"edited {n}" for n in range(60)]
    assert sorted(lines[60:]) == sorted(f"added {n}" for n in range(60))
    assert [path.read_text() for path in world.workspace.glob("new*")] == ["xx"] * 30


def test_of_parallel_writes_with_one_checksum_one_wins(world, client):
    world.write({"file": "old"})
    known = {"path": "file", "expectedChecksum": hashlib.sha256(b"old").hexdigest()}
    calls = [client.start_call("write_file", content=f"{n}", **known) for n in range(10)]
    (winner,) = [n for n, call in enumerate(calls) if succeeded(client, call)]
    assert (world.workspace / "file").read_text() == f"{winner}"


def test_an_edit_waits_for_a_programs_lock_and_can_be_cancelled(world, client):
    world.write({"file": "a\n", "other": ""})
    with (world.workspace / "file").open("a") as locked:
        fcntl.flock(locked, fcntl.LOCK_EX)
        client.cancel(client.start_call("edit_file", path="file", edits=change("a", "never")))
        waiting = client.start_call("edit_file", path="file", edits=change("a", "A"))
        client.text("append_file", path="other", content="not held up")
        locked.write("b\n")
    assert succeeded(client, waiting)
    assert (world.workspace / "file").read_text() == "A\nb\n"


@contextmanager
def stopped_with_a_draft(world, client, tool, path, **arguments):
    """Starts a call. The kernel stops its server when the draft is made."""
    folder = os.open((world.workspace / path).parent, os.O_RDONLY)
    fcntl.fcntl(folder, fcntl.F_SETSIG, signal.SIGSTOP)
    fcntl.fcntl(folder, fcntl.F_NOTIFY, fcntl.DN_CREATE)
    fcntl.fcntl(folder, fcntl.F_SETOWN, client.process.pid)
    try:
        request = client.start_call(tool, path=path, **arguments)
        wait_until(lambda: drafts(world), "a draft")
        yield request
    finally:
        os.close(folder)
        client.process.send_signal(signal.SIGCONT)


@pytest.mark.parametrize("command", ["echo outside >> file", "sed -i '$a outside' file"])
def test_an_outside_change_during_an_edit_is_kept(world, command):
    world.write({"file": f"old\n{LONG}\n"})
    edit = {"path": "file", "edits": change("old", "new")}
    with Client(world) as client:
        with stopped_with_a_draft(world, client, "edit_file", **edit) as request:
            world.sh(command)
        assert succeeded(client, request)
    lines = (world.workspace / "file").read_text().splitlines()
    assert (lines[0], lines[2:]) == ("new", ["outside"])
    assert os.listdir(world.workspace) == ["file"]


@pytest.mark.parametrize("victim", ["server", "guard"])
def test_a_kill_leaves_no_draft(world, victim):
    world.write({"folder/file": "old"})
    before = snapshot(world.workspace)
    client = Client(world, config={"journalExclude": ["folder"] * (victim == "server")})
    with stopped_with_a_draft(world, client, "write_file", path="folder/file", content=LONG):
        with Client(world) as bystander:
            bystander.text("list_directory", path=".")
        assert drafts(world), "a live draft was swept"
        for pid in world.guards() if victim == "guard" else []:
            processes.kill(pid)
        client.process.kill()
    wait_until(lambda: not world.guards())

    if victim == "guard":
        assert drafts(world)[0].name in world.wardfs("diff", "1").stdout
        world.mount()
        assert "draft" not in world.wardfs("diff", "1").stdout
    assert snapshot(world.workspace) == before


def test_a_file_that_took_a_drafts_name_is_not_swept(world):
    client = Client(world)
    with stopped_with_a_draft(world, client, "write_file", path="file", content=LONG):
        (draft,) = drafts(world)
        world.write({"precious": "kept"})
        (world.workspace / "precious").replace(draft)
        client.process.kill()
    wait_until(lambda: not world.guards())
    assert draft.read_text() == "kept"


def test_another_view_can_neither_read_nor_change_a_draft(world):
    world.write({"file": "old"})
    view = world.mount(config={"blockedPaths": ["file"]})
    with Client(world) as client:
        with stopped_with_a_draft(world, client, "write_file", path="file", content=LONG) as call:
            (draft,) = drafts(world)
            assert os.listdir(view) == ["file"]
            for attempt in ["cat {}", "echo x >> {}", "mv {} a", "ln {} a", "touch b; mv b {}"]:
                assert world.sh(f"({attempt.format(draft.name)}) || echo no", view) == "no\n"
        assert succeeded(client, call)
    assert (world.workspace / "file").read_text() == LONG


def test_a_server_can_write_through_another_view(world, view):
    with Client(world, workspace=view) as client:
        client.text("write_file", path="file", content="old")
        client.text("edit_file", path="file", edits=change("old", "new"))
    assert (world.workspace / "file").read_text() == "new"


def test_the_audit_names_the_file_and_not_its_draft(world):
    world.write({"old": "old", "kept": "kept"})
    with Client(world, "--agent", "writer", config={"maxFileSize": 10}) as client:
        client.text("write_file", path="new", content="12345")
        client.text("edit_file", path="old", edits=change("old", "longer"))
        client.text("copy_file", source="kept", destination="copy")
        client.error("write_file", path="kept", content="x" * 11)

    rows = "select path, op, bytes from changes where agent = 'writer' and path not like '%.draft'"
    assert sorted(world.audit(rows)) == [
        ("copy", "close", 4),
        ("copy", "create", None),
        ("copy", "write", None),
        ("new", "close", 5),
        ("new", "create", None),
        ("new", "write", None),
        ("old", "close", 6),
        ("old", "write", None),
    ]
    assert world.audit("select distinct path, rule from denials") == [("kept", "maxFileSize")]
    # The kernel may report the refused draft's close after its call has ended.
    assert not world.audit("select * from changes where path like '%.draft' and op <> 'close'")


def test_a_name_like_a_drafts_does_not_keep_a_file_out_of_the_diff(world):
    name = f"wardfs-{'f' * 16}.draft"
    with Client(world) as client:
        client.text("write_file", path=name, content="planted")
    assert name in world.wardfs("diff").stdout


@pytest.mark.parametrize("way", ["os.link(draft, 'other')", "os.rename('folder', 'moved')"])
def test_a_draft_that_outlives_its_call_is_in_the_diff_and_the_audit(world, way):
    world.write({"folder": None})
    script = f"""
        import glob, json, os, socket
        guard = socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET)
        guard.connect(*glob.glob("/run/wardfs/**/*.sock", recursive=True))
        def ask(**request):
            guard.send(json.dumps(request).encode())
            return json.loads(guard.recv(65536))
        ask(op="enter", path="", thread=os.getpid())
        ask(op="begin", tool="write_file")
        name = ask(op="draft", path="folder/file", basis="missing")["name"]
        draft = "folder/" + name
        with open(draft, "x") as file:
            file.write("planted")
        assert os.listdir("folder") == []
        {way}
        print(name, end="")
    """
    name = jailed_python(world, script).stdout

    assert [draft.name for draft in drafts(world)] == [name]
    assert name in world.wardfs("diff").stdout
    assert world.audit("select path from changes where op = 'create'") == [(f"folder/{name}",)]


def test_a_draft_is_judged_as_its_target(world):
    world.write({"docs/open.md": "", "docs/other.md": "", "src/.env": "", "src/a": ""})
    world.write({".husky/pre-commit": ""})
    config = {
        "allowedSubdirectories": ["src", "docs/open.md", ".husky"],
        "allowedPatterns": [".husky/pre-commit", ".env"],
        "blockedPatterns": ["*.draft", "wardfs-*"],
        "largeFilePaths": ["*.bin"],
        "maxFileSize": 10,
    }
    written = {"docs/open.md": "a", ".husky/pre-commit": "b", "src/.env": "c"}
    written["src/large.bin"] = "x" * 100
    with Client(world, config=config) as client:
        for path, content in written.items():
            client.text("write_file", path=path, content=content)
            assert (world.workspace / path).read_text() == content
        for path in ["docs/other.md", ".husky/pre-push", "src/a", "src/wardfs-own.draft"]:
            assert client.error("write_file", path=path, content="x" * 11)["details"]["rule"]
    assert not drafts(world)


def test_an_edit_keeps_attributes_and_leaves_other_hard_links_behind(world, client):
    world.write({"file": "old"})
    path = world.workspace / "file"
    world.sh("chmod 750 file; ln file twin")
    os.setxattr(path, "user.note", b"\0\xff")
    client.text("append_file", path="file", content="er")
    client.text("edit_file", path="file", edits=change("old", "new"))
    assert (path.stat().st_mode, os.getxattr(path, "user.note")) == (0o100750, b"\0\xff")
    assert (path.read_text(), (world.workspace / "twin").read_text()) == ("newer", "older")


def test_an_append_creates_adds_nothing_of_its_own_and_is_whole(world):
    with Client(world, config={"maxFileSize": 2 * MIB}) as client:
        assert client.text("append_file", path="a", content="1") == "Successfully appended to a"
        client.text("append_file", path="a", content="\0é")
        for path in ["a", "b"]:
            error = client.error("append_file", path=path, content="x" * (3 * MIB))
            assert error["code"] == "FILE_SIZE_EXCEEDED"
    assert os.listdir(world.workspace) == ["a"]
    assert (world.workspace / "a").read_text() == "1\0é"


def test_what_cannot_be_changed_is_refused_by_every_tool(world, client):
    world.write({".env": "a", "folder": None, "out": Link(world.root / "new")})
    os.mkfifo(world.workspace / "fifo")
    before = snapshot(world.workspace)
    for path, code in {
        ".env": "SENSITIVE_FILE_ACCESS",
        "fifo": "NOT_A_FILE",
        "folder": "NOT_A_FILE",
        "out": "SYMLINK_ESCAPE",
    }.items():
        assert client.error("append_file", path=path, content="b")["code"] == code
        for dry in [False, True]:
            assert client.error("edit_file", path=path, edits=[], dryRun=dry)["code"] == code
    assert snapshot(world.workspace) == before


def test_directories_are_made_with_their_parents(world, client):
    world.write({"file": "", "to-a": Link("a"), "dangling": Link("nowhere")})
    for path in ["a/b/c", "a/b/c/", "to-a/d", "to-a", "."]:
        text = client.text("create_directory", path=path)
        assert text == f"Successfully created directory {path}"
    assert (world.workspace / "a/b/c").is_dir() and (world.workspace / "a/d").is_dir()

    codes = {"file": "FILE_EXISTS", "file/a": "NOT_A_DIRECTORY", "dangling": "FILE_EXISTS"}
    for path, code in (codes | {".ssh/a": "SENSITIVE_FILE_ACCESS"}).items():
        assert client.error("create_directory", path=path)["code"] == code, path


def test_a_move_takes_a_link_itself_and_never_overwrites(world, client):
    world.write({"a": "A", "b": "B", "link": Link("a"), "dangling": Link("x"), "d/e": None})
    world.write({"to-d": Link("d"), "empty": None, ".env": ""})
    before = snapshot(world.workspace)
    for source, destination, code in [
        ("a", "b", "FILE_EXISTS"),
        ("a", "a", "FILE_EXISTS"),
        ("a", ".", "FILE_EXISTS"),
        ("a", "dangling", "FILE_EXISTS"),
        ("d", "empty", "FILE_EXISTS"),
        ("d", "to-d/e/f", "INVALID_OPERATION"),
        (".", "new", "INVALID_OPERATION"),
        ("a", "no/a", "DIRECTORY_NOT_FOUND"),
        ("no", "new", "FILE_NOT_FOUND"),
        (".env", "new", "SENSITIVE_FILE_ACCESS"),
    ]:
        error = client.error("move_file", source=source, destination=destination)
        assert error["code"] == code, (source, destination)
    assert snapshot(world.workspace) == before

    assert client.text("move_file", source="link", destination="c") == (
        "Successfully moved link to c"
    )
    client.text("move_file", source="b", destination="to-d/b")
    after = snapshot(world.workspace)
    assert (after["c"], after["a"], after["d/b"]) == (before["link"], before["a"], before["b"])


def race_for_one_name(world, workspace):
    world.write({f"{n}": f"{n}" for n in range(20)} | {"folder/a": ""})
    with Client(world, workspace=workspace) as one, Client(world, workspace=workspace) as two:
        calls = [
            (each, each.start_call("move_file", source=f"{n}", destination="prize"))
            for n, each in enumerate([one, two] * 10)
        ]
        results = [each.response(request)["result"] for each, request in calls]
        one.text("move_file", source="folder", destination="moved")
        one.text("write_file", path="moved/new", content="")
    assert [error_of(r)["code"] for r in results if "isError" in r] == ["FILE_EXISTS"] * 19
    assert len({path.read_text() for path in world.workspace.iterdir() if path.is_file()}) == 20
    assert sorted(os.listdir(world.workspace / "moved")) == ["a", "new"]


def test_of_parallel_moves_to_one_name_one_wins(world):
    race_for_one_name(world, world.workspace)


def test_moves_work_where_rename_takes_no_flags(world):
    world.run("bindfs", "--no-allow-other", world.workspace, world.mountpoint)
    try:
        race_for_one_name(world, world.mountpoint)
    finally:
        world.run("fusermount3", "-uz", world.mountpoint)


def test_a_replaced_file_gains_no_acl_from_its_folder(world):
    entries = [(0x01, 7, -1), (0x02, 7, 12345), (0x04, 0, -1), (0x10, 7, -1), (0x20, 0, -1)]
    acl = struct.pack("<I", 2) + b"".join(struct.pack("<HHi", *entry) for entry in entries)
    world.write({"folder/old": "old"})
    os.setxattr(world.workspace / "folder", "system.posix_acl_default", acl)
    with Client(world) as client:
        client.text("write_file", path="folder/old", content="new")
        client.text("write_file", path="folder/new", content="new")
    assert os.listxattr(world.workspace / "folder/old") == []
    assert os.listxattr(world.workspace / "folder/new") == ["system.posix_acl_access"]


def test_a_file_that_is_replaced_all_the_while_fails_no_call(world, client):
    world.write({"file": "text"})
    replacer = world.spawn_python("""
        import os, select, sys
        while not select.select([sys.stdin], [], [], 0.0005)[0]:
            with open("next", "w") as file:
                file.write("text")
            os.rename("next", "file")
    """)
    for _ in range(CASES):
        client.texts("get_file_info", path="file")
        client.texts("read_text_file", path="file")
        client.texts("fs_explain_policy", path="file")
        client.texts("append_file", path="file", content="")
    replacer.communicate()

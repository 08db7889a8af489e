"""The audit as people meet it: through sqlite3, `wardfs audit` and the manual."""

import errno
import json
import os
import re
import signal
import sqlite3
import struct
from contextlib import closing
from datetime import datetime, timedelta, timezone
from pathlib import Path

import pytest

from harness import error_line, raises_errno, wait_until
from harness.audit import database, first_break, run_as
from harness.mcp import Client

MANUAL = Path(__file__).resolve().parents[2] / "docs/audit.md"
COLUMNS = "id time run agent pid program call op path path2 result errno rule bytes".split()
HOSTILE_NAMES = [b"a\nforged", b"\x1b[2J", b"\xff\xfe", b"\\x41", "\u202egpj".encode(), b"';--"]


def listed(world, *flags, **options):
    output = world.wardfs("audit", "--json", *flags, **options).stdout
    return [json.loads(line) for line in output.splitlines()]


def made(world, *flags, **options):
    """The folders whose making passes these filters."""
    return [event["path"] for event in listed(world, "--op", "mkdir", *flags, **options)]


def call_tool(world, name, **arguments):
    with Client(world, "--agent", "tools") as client:
        client.initialize()
        client.call(name, **arguments)


def test_sqlite3_shows_a_denial_while_mounted(world):
    world.write({".env": "KEY=hunter2"})
    view = world.mount("--agent", "ann")
    with raises_errno(errno.EACCES):
        (view / ".env").read_text()

    query = """sqlite3 -json "$(wardfs audit path)" 'select * from denials'"""
    [denial] = json.loads(wait_until(lambda: world.sh(query).strip(), "the denial"))

    assert list(denial) == COLUMNS
    assert (denial["agent"], denial["op"], denial["path"]) == ("ann", "read", ".env")
    assert denial["errno"] == errno.EACCES and denial["rule"]
    assert re.fullmatch(r"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d\.\d{3}Z", denial["time"])
    age = datetime.now(timezone.utc) - datetime.fromisoformat(denial["time"])
    assert timedelta(0) <= age < timedelta(minutes=3)
    assert listed(world, "--result", "DENIED") == [denial]


def test_changes_are_recorded_without_their_content(world):
    script = "mkdir d; printf hunter2 > d/a; cat d/a; mv d/a b; ln -s b c; rm b; rmdir d"
    run_as(world, "ann", script)

    query = "SELECT op, path, path2 FROM changes WHERE op NOT IN ('write', 'close')"
    assert world.audit(query) == [
        ("mkdir", "d", None),
        ("create", "d/a", None),
        ("rename", "d/a", "b"),
        ("symlink", "c", "b"),
        ("delete", "b", None),
        ("rmdir", "d", None),
    ]
    assert world.audit("SELECT bytes FROM changes WHERE op = 'close'") == [(7,)]
    assert b"hunter2" not in database(world).read_bytes()


def test_the_chain_covers_every_kind_of_record_and_shows_an_edit(world):
    run_as(world, "ann", "mkdir é; echo 1 > $'a\\xff'")
    call_tool(world, "read_text_file", path="missing")
    kinds = {kind for kind, in world.audit("SELECT kind FROM records")}
    assert kinds == {"run_start", "event", "call", "call_end", "run_end"}
    assert first_break(world) is None

    [(edited,)] = world.audit("SELECT id FROM events WHERE path = 'é' AND op = 'mkdir'")
    world.run("sqlite3", database(world), f"UPDATE records SET path = 'e' WHERE id = {edited}")
    assert first_break(world) == edited


def test_what_a_killed_guard_acknowledged_is_listed(world):
    view = world.mount()
    [guard] = world.guards()
    with closing(sqlite3.connect(database(world), isolation_level=None)) as holder:
        holder.execute("BEGIN IMMEDIATE")  # keeps the events in the spool
        for number in range(30):
            (view / str(number)).mkdir()
        os.kill(guard, signal.SIGKILL)
        wait_until(lambda: not world.guards(), "the guard to die")

    wait_until(lambda: world.audit("SELECT status FROM runs") == [("killed",)], "the recovery")
    assert made(world) == [str(number) for number in range(30)]
    assert first_break(world) is None
    assert not list(database(world).parent.glob("*.spool"))


def test_guards_of_one_workspace_share_a_chain_while_a_reader_lingers(world):
    views = [world.mount("--agent", name, at=world.root / name) for name in ("ann", "bob")]
    with closing(sqlite3.connect(database(world), isolation_level=None)) as reader:
        reader.execute("BEGIN")
        reader.execute("SELECT count(*) FROM events").fetchall()
        for view in views:
            (view / view.name).mkdir()
        for view in views:
            world.unmount(view)

    assert world.audit("SELECT agent, path FROM changes ORDER BY 1") == [("ann",) * 2, ("bob",) * 2]
    assert first_break(world) is None


def test_filters_select_and_combine(world):
    run_as(world, "ann", "mkdir src src/a.c src/deep src/deep/b.c src2 '[id]'; mv src2 lib")
    run_as(world, "bob", "mkdir c.c; ln -s src link")
    in_src = ["src", "src/a.c", "src/deep", "src/deep/b.c"]
    (world.root / "alias").symlink_to(world.workspace)

    assert made(world, "--run", "last") == made(world, "--run", "2") == ["c.c"]
    assert made(world, "--agent", "bob") == ["c.c"]
    assert len(made(world, env={"WARDFS_AGENT": "bob"})) == len(made(world, "--path", ".")) == 7
    for spelling in ("src", "./src/", world.workspace / "src", world.root / "alias/src"):
        assert made(world, "--path", spelling) == in_src
    assert made(world, "--path", "*.c") == ["src/a.c", "src/deep/b.c", "c.c"]
    assert made(world, "--path", "*.c", "--agent", "ann", "--limit", "1") == ["src/deep/b.c"]
    assert made(world, "--path", "src/*.c") == ["src/a.c"]
    assert made(world, "--path", "src/**/*.c") == ["src/a.c", "src/deep/b.c"]
    assert made(world, "--path", world.workspace / "*.c") == ["c.c"]
    assert made(world, "--path", "[id]") == ["[id]"]
    assert [event["op"] for event in listed(world, "--path", "lib")] == ["rename"]
    assert [event["op"] for event in listed(world, "--path", "link")] == ["symlink"]
    assert listed(world, "--path", "src", "--op", "symlink") == []


def test_times_are_local_unless_zoned_and_include_both_ends(world):
    run_as(world, "ann", "mkdir a; sleep 0.01; mkdir b; sleep 0.01; mkdir c")
    time = listed(world, "--op", "mkdir")[1]["time"]
    in_tokyo = datetime.fromisoformat(time) + timedelta(hours=9)
    local = in_tokyo.strftime("%Y-%m-%d %H:%M:%S.%f")

    assert made(world, "--since", time) == ["b", "c"]
    assert made(world, "--until", time) == ["a", "b"]
    assert made(world, "--since", local, "--until", local, env={"TZ": "JST-9"}) == ["b"]
    assert made(world, "--since", "10m", "--until", "9999-12-31") == ["a", "b", "c"]
    assert made(world, "--until", "10m") == []


def test_a_long_audit_shows_its_latest_events_and_says_so(world):
    run_as(world, "ann", "mkdir $(seq 2100)")
    names = [str(number) for number in range(1, 2101)]

    assert made(world) == names[-50:]
    assert made(world, "--limit", "all") == names
    assert "--limit all" in world.wardfs("audit").stderr
    assert world.wardfs("audit", "--limit", "all").stdout.count("RESULT") == 1


def test_the_table_is_aligned_and_gives_the_reason(world):
    world.write({".env": ""})
    run_as(world, "ann", "cp /bin/mkdir $TMPDIR/作る; $TMPDIR/作る a; mv a b; ! cat .env")
    [(rule,)] = world.audit("SELECT rule FROM denials")

    heading, *rows = world.wardfs("audit").stdout.replace("作る", "wide").splitlines()

    assert heading.split() == "TIME RUN AGENT PROGRAM OP RESULT DETAIL PATH".split()
    assert [row[heading.index("PATH"):] for row in rows] == ["a", "a -> b", ".env"]
    assert rows[0].split()[1:] == ["1", "ann", "wide", "mkdir", "ok", "-", "a"]
    assert rows[2][heading.index("DETAIL"):].startswith(rule)


def test_no_name_forges_a_line_or_drives_the_terminal(world):
    view = os.fsencode(world.mount())
    for name in HOSTILE_NAMES:
        os.mkdir(view + b"/" + name)
    world.unmount()

    table = world.wardfs("audit", "--op", "mkdir").stdout.split("\n", 1)[1]
    shell = world.run("sqlite3", database(world), "select * from changes").stdout
    for output in (table, shell):
        assert output.count("\n") == len(HOSTILE_NAMES)
        assert output.replace("\n", "").isprintable()

    for name, shown in zip(HOSTILE_NAMES, made(world), strict=True):
        assert re.sub(rb"\\x(..)", lambda m: bytes([int(m[1], 16)]), shown.encode()) == name
        assert made(world, "--path", shown) == [shown]
    assert made(world, "--path", os.fsdecode(b"\xff\xfe")) == ["\\xff\\xfe"]


def test_follow_waits_for_the_first_run_and_ends_with_its_reader(world):
    follower = world.spawn(world.binary, "audit", "-f", "--json", "--op", "mkdir")
    assert "waiting" in follower.stderr.readline()

    view = world.mount()
    for name in ("a", "b"):
        (view / name).mkdir()
        assert json.loads(follower.stdout.readline())["path"] == name
    follower.stdout.close()
    assert follower.wait(15) == 0


def test_inside_a_view_it_is_the_audit_of_that_view(world):
    view = world.mount("--state-dir", world.root / "elsewhere")
    (view / "a").mkdir()
    assert wait_until(lambda: made(world, cwd=view), "the event") == ["a"]


def test_without_an_audit_it_says_so_and_makes_none(world):
    result = world.wardfs("audit")

    assert result.stdout == ""
    assert "no audit yet" in result.stderr and str(world.workspace) in result.stderr
    answer = json.loads(world.wardfs("audit", "path", "--json").stdout)
    assert answer == {"path": str(database(world))}
    assert not database(world).parent.exists()


@pytest.mark.parametrize(
    "arguments, words",
    [
        (["--run", "first"], "or last"),
        (["--run", "0"], "from 1"),
        (["--limit", "-1"], "not a number"),
        (["--result", "refused"], "ok, denied or error"),
        (["--op", "read,write"], "one operation"),
        (["--since", "01/02/2026"], "day or its month"),
        (["--since", "1h", "--until", "2h"], "before --since"),
        (["--path", "../other"], "outside the workspace"),
        (["--path", "*.{c,h}"], "braces"),
        (["--path", ""], "empty"),
        (["--path", "a" * 5000], "too long"),
        (["paths"], 'the nearest is "path"'),
        (["path", "--follow"], "unknown option --follow"),
        (["--follow", "path"], "unknown option --follow"),
    ],
)
def test_a_wrong_argument_gets_one_line(world, arguments, words):
    result = world.wardfs("audit", *arguments, check=False)
    assert words in error_line(result)
    assert result.returncode == 1


@pytest.mark.parametrize(
    "offset, patch, words",
    [(0, b"junk", "damaged"), (60, struct.pack(">I", 999), "upgrade")],
    ids=["magic", "user_version"],
)
def test_a_damaged_or_newer_database_is_refused_untouched(world, offset, patch, words):
    run_as(world, "ann", "mkdir a")
    path = database(world)
    with path.open("r+b") as file:
        file.seek(offset)
        file.write(patch)
    before = path.read_bytes()

    for command in (["audit"], ["mount", world.workspace, world.mountpoint]):
        message = error_line(world.wardfs(*command, check=False))
        assert words in message and str(path) in message
    assert path.read_bytes() == before


def test_each_query_of_the_manual_gives_its_answer(world):
    world.write({"README.md": "hello", ".env": ""})
    run_as(world, "ann", "cat README.md; printf 12345 > notes; ! cat .env")
    call_tool(world, "read_text_file", path="missing")
    run_as(world, "bob", "mv notes old; ln -s old link; ! cat .env")
    [(rule,)] = world.audit("SELECT DISTINCT rule FROM denials")
    [(head_id, head_hash)] = world.audit("SELECT * FROM head")

    queries = re.findall(r"```sql\n(.*?)```", MANUAL.read_text(), re.DOTALL)

    assert [world.audit(query) for query in queries] == [
        [(rule, ".env", 2)],
        [("link",), ("notes",), ("old",)],
        [("ann", "cat")],
        [("ann", 5)],
        [("notes", 2)],
        [("read_text_file", "error", None, None)],
        [(head_id, head_hash.hex())],
    ]


def test_a_folder_below_the_workspace_leads_to_its_audit(world):
    world.write({"src/deep": None, "own": None, "notes": "private\n"})
    run_as(world, "ann", "echo more >>notes")
    world.write({".wardfs.json": '{"blockedPaths": ["notes"]}'})
    below = world.workspace / "src/deep"

    for command in (["path"], ["verify"], ["export"], ["--path", world.workspace / "notes"]):
        assert world.wardfs("audit", *command, cwd=below).stdout == (
            world.wardfs("audit", *command).stdout
        )
    assert "private" not in world.wardfs("audit", "report", cwd=below).stdout
    assert "no audit yet" in world.wardfs("audit", "--workspace", ".", cwd=below).stderr

    own = world.workspace / "own"
    world.wardfs("run", "true", cwd=own, env={"WARDFS_ENABLE_AUDIT_LOG": "false"})
    assert "no audit yet" in world.wardfs("audit", cwd=own).stderr

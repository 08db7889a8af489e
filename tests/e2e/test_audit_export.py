"""`wardfs audit export`, as a log shipper and a spreadsheet take it."""

import csv
import io
import json
import os
import re
import socket

from harness import error_line
from harness.audit import answer, exported, read_often, run_as
from harness.mcp import Client

MARKED = [
    *"=1+1 +1 -1 @SUM(A1) 007 1e5 .5 2026-03-14 3-4 SEPT2 Mar-1 TRUE #NULL! $5 (5) '=1".split(),
    *[" =1", "\t=1", "\r=1", "＝1", "14 Mar 2026", "mai 5", '"=1'],
]
PLAIN = ["a.c", ".env.example", "python3", "_build", "Ünï", "a,b", 'a"b', "a;=1", "a\n=1", "b\\;"]


def test_an_event_carries_its_origin_its_tool_and_a_head(world):
    world.write({"notes": "x"})
    with Client(world, "--agent", 'a"\\n') as client:
        client.initialize()
        client.text("read_text_file", path="notes")

    [event] = exported(world, "--path", "notes")
    listed = answer(world, "--path", "notes")

    assert event.pop("machine") == socket.gethostname()
    assert event.pop("workspace") == str(world.workspace)
    assert event.pop("tool") == "read_text_file"
    assert answer(world, "verify", "--head", event.pop("hash"))["givenHeadId"] == event["id"]
    assert event == listed
    assert exported(world, "--machine", "ci-7")[0]["machine"] == "ci-7"
    assert exported(world, "--result", "denied") == []


def test_csv_cells_stay_text_and_give_their_names_back(world):
    view = world.mount()
    for name in MARKED + PLAIN:
        (view / name).mkdir()
    world.unmount()

    world.sh(f"wardfs audit export --format CSV --op mkdir >{world.root}/events.csv")
    saved = (world.root / "events.csv").read_bytes()
    rows = list(csv.DictReader(io.StringIO(saved.decode("utf-8-sig"), newline="")))

    assert saved.startswith(b"\xef\xbb\xbf") and b";" not in saved
    assert saved.count(b"\r\n") == saved.count(b"\n") == len(rows) + 1
    assert list(rows[0]) == list(exported(world)[0])
    for name, row in zip(MARKED + PLAIN, rows, strict=True):
        assert row["path"].startswith("'") == (name in MARKED), name
        cell = row["path"].removeprefix("'").encode()
        assert re.sub(rb"\\x(..)", lambda m: bytes([int(m[1], 16)]), cell) == os.fsencode(name)


def test_appending_csv_repeats_no_heading(world):
    run_as(world, "ann", "mkdir a b")
    export = f"wardfs audit export --format csv >>{world.root}/events.csv"
    world.sh(f"{export} --path a; {export} --path b")
    with (world.root / "events.csv").open(encoding="utf-8-sig", newline="") as file:
        assert [row["path"] for row in csv.DictReader(file)] == ["a", "b"]


def test_resuming_skips_and_repeats_nothing_while_guards_write(world):
    views = [world.mount("--agent", name, at=world.root / name) for name in ("ann", "bob")]
    follower = world.spawn(world.binary, "audit", "export", "--follow")
    shipped = []

    def ship():
        shipped.extend(exported(world, "--after", str(shipped[-1]["id"] if shipped else 0)))

    writers = [world.spawn("bash", "-c", read_often(world, 2500), cwd=view) for view in views]
    while any(writer.poll() is None for writer in writers):
        ship()
    for view in views:
        world.unmount(view)
    ship()

    assert len(shipped) == 5000
    assert [(event["id"],) for event in shipped] == world.audit("SELECT id FROM events")
    assert [json.loads(follower.stdout.readline()) for _ in shipped] == shipped


def test_it_says_when_events_were_pruned_before_their_export(world):
    run_as(world, "ann", "mkdir a b c")
    a, b, c = (str(event["id"]) for event in exported(world))
    world.wardfs("audit", "prune", "--before", "9999-01-01")
    world.wardfs("audit", "prune", "--before", "9999-01-01")
    run_as(world, "ann", "mkdir d")

    late = world.wardfs("audit", "export", "--after", a, check=False)
    assert late.returncode == 3 and f"from {b} to {c} were pruned" in late.stderr
    assert [json.loads(late.stdout)] == exported(world, "--after", c) == exported(world)

    foreign = world.wardfs("audit", "export", "--after", "9000", check=False)
    assert foreign.returncode == 3 and "another audit's" in error_line(foreign)


def test_it_says_when_a_prune_overtakes_it(world):
    run_as(world, "ann", read_often(world, 2500))
    exporter = world.spawn(world.binary, "audit", "export")
    first = exporter.stdout.readline()  # the rest of its first page waits for the pipe

    world.wardfs("audit", "prune", "--before", "9999-01-01")

    last = json.loads([first, *exporter.stdout][-1])["id"]
    assert exporter.wait(15) == 3 and f"from {last + 1} to" in exporter.stderr.read()


def test_it_holds_back_no_part_of_a_row(world):
    """So an export that is stopped between two writes can be resumed from its last line."""
    run_as(world, "ann", read_often(world, 1100))
    ours, theirs = socket.socketpair(socket.AF_UNIX, socket.SOCK_SEQPACKET)
    with ours, theirs:
        theirs.setsockopt(socket.SOL_SOCKET, socket.SO_SNDBUF, 1 << 20)
        command = [world.binary, "audit", "export", "--format", "csv", "--machine", "m"]
        exporter = world.spawn(*command, stdout=theirs)
        theirs.close()
        writes = list(iter(lambda: ours.recv(1 << 20), b""))
    pages = [write for write in writes if len(write) > 1000]
    assert exporter.wait(15) == 0 and len(pages) == 2
    assert all(page.endswith(b"\r\n") for page in pages)


def test_the_last_day_of_all_is_a_bound_in_any_zone(world):
    run_as(world, "ann", "mkdir a")
    listing = world.wardfs("audit", "export", "--until", "9999-12-31", env={"TZ": "EST5"})
    assert json.loads(listing.stdout)["path"] == "a"


def test_a_full_disk_is_named(world):
    run_as(world, "ann", "mkdir a")
    result = world.run("sh", "-c", "wardfs audit export >/dev/full", check=False)
    assert result.returncode == 4 and "No space left" in error_line(result)

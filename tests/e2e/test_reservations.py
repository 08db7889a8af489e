"""Who gets a reservation, who waits for it, and how it ends."""

import fcntl
import json
import os
import random
import signal
import struct
from contextlib import ExitStack, contextmanager
from errno import EACCES

import pytest
from harness import error_line, processes, raises_errno, wait_until
from harness.mcp import error_of
from harness.reservations import Agent, board_of


@pytest.fixture
def agents(world):
    with ExitStack() as stack:
        yield lambda *names: [stack.enter_context(Agent(world, name)) for name in names]


def test_racing_reservers_have_exactly_one_winner(agents):
    racers = agents("a", "b", "c", "d")
    spellings = ["r{}/new.c", "r{}/*.c", "r{}/", "R{}/**/n?w.[ch]", "r{}/new.*"]
    chance = random.Random(1)

    for race in range(100):
        chance.shuffle(racers)
        requests = [
            racer.start_call("reserve_files", patterns=[chance.choice(spellings).format(race)])
            for racer in racers
        ]
        results = [racer.response(each)["result"] for racer, each in zip(racers, requests)]
        lost = [error_of(result)["code"] for result in results if result.get("isError")]
        assert lost == ["FILE_RESERVED"] * 3
    assert len(racers[0].listed()) == 100


def test_request_gets_all_or_nothing_and_names_its_obstacle(world, agents):
    alice, bob = agents("alice", "bob")
    expiry = alice.reserve("src/*.c", ttl_seconds=60, reason="parser")["expires_at"]

    error = bob.refused("docs/", "src/main*")
    assert error["message"] == f"alice holds src/*.c until {expiry}: parser"
    assert [row["pattern"] for row in error["details"]["conflicts"]] == ["src/*.c"]
    assert bob.release("src/*.c") == bob.release() == []
    assert bob.reserve("src/*.{h,md}", f"{world.workspace}/./a b")["reserved"] == [
        "src/*.h",
        "src/*.md",
        "a b",
    ]

    assert alice.reserve("src/*.c", ttl_seconds=600)["expires_at"] > expiry
    own, *others = alice.ask("list_reservations")["reservations"]
    assert (own["reason"], own["yours"]) == ("parser", True)
    assert ["yours" in row for row in others] == [False] * 3

    assert alice.release("src/*.c") == ["src/*.c"]
    alice.close()
    assert world.audit("select op, path from events where agent = 'alice'") == [
        ("reserve", "src/*.c"),
        ("reserve", "src/*.c"),
        ("unreserve", "src/*.c"),
    ]


def test_bad_requests_say_why_and_hold_nothing(agents):
    (alice,) = agents("alice")
    for patterns, arguments, words in [
        (["ok", "../x"], {}, ".."),
        (["/etc/passwd"], {}, "outside"),
        ([""], {}, "empty"),
        (["ok", "!src"], {}, "negation"),
        (["src\\main.c"], {}, "backslash"),
        (["^src/.*$"], {}, "regular expression"),
        (["a/" * 70 + "b"], {}, "too many folders"),
        (["/".join(["x" * 200] * 3)], {}, "511 bytes"),
        (["f{1..101}"], {}, "at most 100"),
        ([], {}, "patterns"),
        (["ok"], {"reason": "é" * 256}, "511 bytes"),
        (["ok"], {"ttl_seconds": 0}, "ttl_seconds"),
        (["ok"], {"ttl_seconds": 86401}, "86400"),
        (["ok"], {"timeout_seconds": 301}, "300"),
    ]:
        assert words in alice.refused(*patterns, **arguments)["message"], patterns
    assert alice.listed() == []


def test_workspace_takes_a_thousand_and_lists_them_in_pages(agents):
    (alice,) = agents("alice")
    for hundred in range(10):
        alice.reserve(f"d{hundred}/f{{1..100}}")
    assert alice.refused("one-more")["code"] == "TOO_MANY_RESERVATIONS"

    page = alice.ask("list_reservations", offset=997, limit=2)
    assert [row["pattern"] for row in page.pop("reservations")] == ["d9/f98", "d9/f99"]
    pagination = {"offset": 997, "limit": 2, "returned": 2, "has_more": True}
    assert page == {"count": 2, "pagination": pagination}

    patterns = []
    while page["pagination"]["has_more"]:
        page = alice.ask("list_reservations", offset=len(patterns), limit=1000)
        patterns += [row["pattern"] for row in page["reservations"]]
    assert patterns == [f"d{i}/f{j}" for i in range(10) for j in range(1, 101)]


def test_waiters_are_served_in_order_and_are_not_overtaken(world, agents):
    alice, bob, carol, dave = agents("alice", "bob", "carol", "dave")
    alice.reserve("a")
    first, second = bob.queue("a", "b"), carol.queue("a")

    assert "bob is already waiting for b" in dave.refused("b")["message"]
    alice.reserve("a", "b")  # or each would wait for the other
    alice.release()
    assert bob.granted(first)["reserved"] == ["a", "b"]
    assert dave.listed(waiting=True) == [("carol", "a")]
    bob.release()
    assert carol.granted(second)["waited_ms"] >= 0
    assert dave.listed() == [("carol", "a")]
    carol.close()
    assert world.audit("select op from events where agent = 'carol'") == [("queue",), ("reserve",)]


def test_wait_ends_by_cancellation_time_or_the_limit(agents):
    alice, bob = agents("alice", "bob")
    alice.reserve("*")

    requests = [bob.queue(f"f{number}") for number in range(8)]
    assert bob.refused("f8", wait=True)["code"] == "TOO_MANY_WAITS"
    for request in requests:
        bob.cancel(request)
    wait_until(lambda: not alice.listed(waiting=True), "the queue to empty")

    assert bob.refused("f0", wait=True, timeout_seconds=1)["details"]["waited_ms"] >= 1000
    wait_until(lambda: not alice.listed(waiting=True), "the queue to empty")
    alice.release()
    assert bob.listed() == []
    assert bob.close() == []


def test_expiry_frees_a_shell_and_wakes_a_waiter(world, agents):
    alice, bob = agents("alice", "bob")
    view = world.mount("--agent", "carol")
    alice.reserve("a", "b")
    with raises_errno(EACCES):
        (view / "a").touch()
    request = bob.queue("b")

    alice.reserve("a", "b", ttl_seconds=1)
    bob.granted(request)
    (view / "a").touch()
    assert alice.listed() == [("bob", "b")]


def test_reservation_lasts_while_any_process_of_its_holder_does(world, agents):
    view = world.mount("--agent", "bob")
    before = set(world.guards())
    server = Agent(world, "alice")
    server.reserve("a", "b")
    world.mount("--agent", "alice", at=world.root / "shell")
    server.close()

    with raises_errno(EACCES):
        (view / "a").touch()
    (world.root / "shell/a").touch()
    (guard,) = set(world.guards()) - before
    (carol,) = agents("carol")
    request = carol.queue("b")

    processes.kill(guard)
    carol.granted(request)
    (view / "a").write_text("free")


def test_killed_holders_entries_do_not_return_with_its_name(world, agents):
    view = world.mount("--agent", "bob")
    before = set(world.guards())
    killed = Agent(world, "alice")
    killed.reserve("a")
    with raises_errno(EACCES):
        (view / "a").touch()
    (guard,) = set(world.guards()) - before
    processes.kill(guard)
    wait_until(lambda: processes.has_ended(guard), "the guard to end")

    (alice,) = agents("alice")
    assert alice.listed() == []
    (view / "a").touch()


def test_agents_without_a_name_are_strangers(world, agents):
    first, second = agents(None, None)
    first.reserve("a")

    assert second.refused("a")["message"].startswith("agent (run ")
    assert second.error("write_file", path="a", content="")["code"] == "FILE_RESERVED"
    assert second.release() == []
    first.text("write_file", path="a", content="")


def test_name_taken_by_joining_is_shown_but_opens_nothing(world, agents):
    (nameless,) = agents(None)
    nameless.ask("create_project", project_id="p", name="P", created_by="carol")
    nameless.ask("join_project", project_id="p", agent_name="carol")
    view = world.mount("--agent", "carol")
    nameless.reserve("a")

    assert nameless.listed() == [("carol (run 1)", "a")]
    with raises_errno(EACCES):
        (view / "a").touch()


def test_jailed_agent_holds_under_the_name_of_its_run(world):
    with Agent(world, "alice", jailed=True) as alice, Agent(world, "bob", jailed=True) as bob:
        alice.reserve("a")
        assert bob.error("write_file", path="a", content="")["code"] == "FILE_RESERVED"
        request = bob.queue("a")
        alice.release()
        bob.granted(request)
        assert alice.listed() == [("bob", "a")]


def test_hidden_names_do_not_show_through_reservations(world, agents):
    world.write({"work/vault/plan.md": "", "work/open": ""})
    (alice,) = agents("alice")
    alice.reserve("work/vault/plan.md", "*/merger.private", reason="the merger")

    with Agent(world, "bob", hiddenPaths=["vault", "*.private"]) as bob:
        assert bob.listed() == [("alice", "(hidden)")]
        assert bob.refused("work/vault/x")["code"] == "BLOCKED_PATH"
        assert bob.reserve("work/v*/p*.md")["reserved"] == ["work/v*/p*.md"]
        said = [
            bob.call("list_reservations"),
            bob.refused("work/*"),
            bob.call("fs_explain_policy", path="work/vault/plan.md"),
            bob.error("move_file", source="work", destination="moved"),
        ]
        assert "merger" not in json.dumps(said)
        assert "reserved" not in json.dumps(said[2])
        alice.text("write_file", path="work/vault/plan.md", content="the older one counts")


def test_stopped_guard_holds_nobody_up_and_refuses_when_it_resumes(world, agents):
    view = world.mount("--agent", "bob")
    (guard,) = world.guards()
    (view / "a").touch()
    (alice,) = agents("alice")

    processes.freeze(guard)
    try:
        assert "warning" not in alice.reserve("a")
    finally:
        os.kill(guard, signal.SIGCONT)
    with raises_errno(EACCES):
        (view / "a").unlink()


@contextmanager
def stuck_in_a_change(world, view):
    """The kernel holds a guard's open of a file until the lease on it is given up."""
    world.write({"slow": "x"})
    handler = signal.signal(signal.SIGIO, signal.SIG_IGN)
    with (world.workspace / "slow").open() as file:
        fcntl.fcntl(file, fcntl.F_SETLEASE, fcntl.F_RDLCK)
        writer = world.spawn_python("import os; os.truncate('slow', 0)", cwd=view)
        wait_until(lambda: fcntl.fcntl(file, fcntl.F_GETLEASE) == fcntl.F_UNLCK, "the change")
        yield
    signal.signal(signal.SIGIO, handler)
    assert writer.wait() == 0


def test_change_under_way_is_waited_for_but_not_for_ever(world, agents):
    view = world.mount("--agent", "bob")
    (alice,) = agents("alice")

    with stuck_in_a_change(world, view):
        assert "may still land" in alice.reserve("other")["warning"]
    assert "warning" not in alice.reserve("other")


def test_process_stopped_with_the_lock_gives_an_error_and_changes_go_on(world, agents):
    alice, bob = agents("alice", "bob")
    alice.reserve("a")
    assert bob.listed() == [("alice", "a")]

    with board_of(world).open("r+b") as board:
        fcntl.lockf(board, fcntl.LOCK_EX, 1)
        request = bob.start_call("reserve_files", patterns=["b"])
        assert bob.error("write_file", path="a", content="")["code"] == "FILE_RESERVED"
        bob.text("write_file", path="b", content="")
        assert error_of(bob.response(request)["result"])["code"] == "RESERVATIONS_BUSY"
    bob.reserve("b")


def test_newer_format_is_refused_untouched_and_a_torn_table_is_not(world, agents):
    with Agent(world, "alice") as alice:
        alice.reserve("a")
    board = board_of(world)
    for table in ("table.0", "table.1"):
        board.with_name(table).write_bytes(random.Random(1).randbytes(5000))
    with Agent(world, "alice") as alice:
        assert alice.listed() == []

    board.write_bytes(newer := struct.pack("I", 2))
    result = world.wardfs("mount", world.workspace, world.mountpoint, check=False)
    assert "newer than this wardfs" in error_line(result)
    assert board.read_bytes() == newer

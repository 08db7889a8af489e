"""wardfs team: what the person sees of the agents, and does about them."""

import json
import unicodedata
from errno import EACCES

import pytest
from harness import error_line, raises_errno, snapshot
from harness.jails import jailed
from harness.reservations import Agent

HOSTILE = "\x1b[2J\x9b31m\u202e\r\nfake row"


def overview(world, *flags):
    return json.loads(world.wardfs("team", "--json", *flags).stdout)


def refusal(world, *arguments):
    return error_line(world.wardfs("team", *arguments, check=False))


@pytest.fixture
def alice(world):
    with Agent(world, "alice") as agent:
        agent.ask("create_project", project_id="parser", name="A new parser")
        agent.ask("join_project", project_id="parser")
        yield agent


def received(agent):
    messages = agent.ask("receive_messages", project_id="parser")["messages"]
    return [(message["from_agent"], message["payload"]) for message in messages]


def test_with_nothing_to_show_it_says_so_and_makes_nothing(world):
    before = snapshot(world.home)

    assert "No agent is live" in world.wardfs("team").stdout
    assert overview(world) == {
        "workspace": str(world.workspace),
        **dict.fromkeys(["views", "reservations", "projects", "members", "messages"], []),
    }
    assert "no project yet" in refusal(world, "send", "hello")
    assert "no project yet" in refusal(world, "delete", "parser")
    assert "no such reservation" in refusal(world, "break", "src")
    assert json.loads(world.wardfs("team", "break", "--all", "--json").stdout) == {"broken": []}
    assert "--limit" in refusal(world, "--limit", "many")
    assert snapshot(world.home) == before


def test_it_shows_who_is_online_who_holds_what_and_recent_messages(world, alice):
    world.mount("--agent", "alice")
    expiry = alice.reserve("src/", reason="rewriting")["expires_at"]
    with Agent(world, "bob") as bob:
        bob.ask("join_project", project_id="parser")
        for payload in ("first", {"big": 2**70}):
            message = dict(to_agent="alice", payload=payload, reply_expected=False)
            bob.ask("send_message", project_id="parser", **message)

    seen = overview(world, "-n", "1")
    assert seen["views"] == [{"agent": "alice", "views": 2}]
    assert {row["agent_name"]: row["online"] for row in seen["members"]} == {
        "alice": True,
        "bob": False,
    }
    assert [row["payload"] for row in seen["messages"]] == [{"big": 2**70}]

    rows = [line.split() for line in world.wardfs("team", cwd=world.mountpoint).stdout.splitlines()]
    assert ["alice", "holds", "src/**", expiry, "rewriting"] in rows
    assert [row[1:] for row in rows[-2:]] == [
        ["parser", "bob", "alice", '"first"'],
        ["parser", "bob", "alice", f'{{"big":{2**70}}}'],
    ]
    assert "nope" in refusal(world, "--project", "nope")


def test_agents_text_stays_text(world, alice):
    alice.ask("create_project", project_id="odd", name=HOSTILE)
    alice.reserve(f"a{HOSTILE}", reason=HOSTILE)
    with Agent(world, "bob") as bob:
        bob.ask("join_project", project_id="parser")
        arguments = dict(project_id="parser", to_agent="alice", reply_expected=False)
        call = dict(name="send_message", arguments=dict(arguments, payload=[HOSTILE, "x" * 999]))
        request = dict(jsonrpc="2.0", id=0, method="tools/call", params=call)
        bob.send_line(json.dumps(request, ensure_ascii=False, separators=(",\r\t", ":")).encode())
        assert not bob.response(0)["result"].get("isError")

    assert overview(world)["messages"][0]["payload"][0] == HOSTILE
    for arguments in (["--json"], [], ["break", "--all"]):
        process = world.spawn(world.binary, "team", *arguments, text=False)
        text = process.communicate()[0].decode()
        assert "fake row" in text and "\nfake row" not in text
        assert {each for each in text if unicodedata.category(each) in ("Cc", "Cf")} == {"\n"}
        assert arguments or text.endswith("x...\n")


def test_person_sends_to_all_one_or_a_channel(world, alice):
    with Agent(world, "bob") as bob:
        bob.ask("join_project", project_id="parser")
        bob.ask("join_channel", project_id="parser", channel="review")

        assert world.wardfs("team", "send", "all").stdout == "Sent to 2 agents in parser.\n"
        world.wardfs("team", "send", "--to", "alice", 'say "é"')
        world.wardfs("team", "send", "--channel", "review", "look")
        assert received(alice) == [("user", "all"), ("user", 'say "é"')]
        assert received(bob) == [("user", "all"), ("user", "look")]

    assert "nobody" in refusal(world, "send", "--to", "nobody", "hello")
    assert "not both" in refusal(world, "send", "--to=alice", "--channel=review", "hello")
    assert "UTF-8" in refusal(world, "send", "\udcff")
    alice.ask("create_project", project_id="second", name="Another")
    assert "--project" in refusal(world, "send", "hello")
    answer = world.wardfs("team", "send", "--json", "--project=parser", "--to=alice", "hello")
    assert json.loads(answer.stdout) == {"project_id": "parser", "recipients": 1}


def test_person_breaks_by_path_pattern_or_holder(world, alice):
    view = world.mount("--agent", "carol")
    alice.reserve("*.c", "docs/", "*.h", "last")
    with raises_errno(EACCES):
        (view / "a.c").touch()

    assert "--all" in refusal(world, "break")
    assert "no such" in refusal(world, "break", "--holder", "bob", "a.c")
    said = world.wardfs("team", "break", world.workspace / "a.c").stdout
    assert said == "Broke the reservation of *.c by alice.\n"
    (view / "a.c").touch()

    with Agent(world, "bob") as bob:
        request = bob.queue("docs/a.md")
        answer = json.loads(world.wardfs("team", "break", "--json", "./docs/", "*.h").stdout)
        assert [row["pattern"] for row in answer["broken"]] == ["docs/**", "*.h"]
        bob.granted(request)
        world.wardfs("team", "break", "--holder", "alice")
        assert alice.listed() == [("bob", "docs/a.md")]

    rows = world.audit("select op, path, path2 from events where agent = 'user'")
    assert rows == [("unreserve", each, "alice") for each in ("*.c", "docs/**", "*.h", "last")]


def test_person_deletes_a_project_that_is_not_theirs(world, alice):
    assert "nope" in refusal(world, "delete", "nope")
    assert world.wardfs("team", "delete", "parser").stdout == "Deleted the project parser.\n"
    assert overview(world)["projects"] == []
    assert alice.error("join_project", project_id="parser")["code"] == "PROJECT_NOT_FOUND"


@pytest.mark.parametrize("place", ["workspace", "root"])
def test_sending_and_deleting_are_audited_where_the_members_work(world, alice, place):
    with Agent(world, "bob") as bob:
        bob.ask("join_project", project_id="parser")
    folders = set(world.home.glob(".local/state/wardfs/*"))

    for words in (["send", "--to=alice", "secret"], ["send", "all"], ["delete", "parser"]):
        world.wardfs("team", *words, cwd=getattr(world, place))
    assert world.audit("select op, path, path2, bytes from events where agent = 'user'") == [
        ("team:send_message", "parser", "alice", 6),
        ("team:send_message", "parser", None, 3),
        ("team:delete_project", "parser", None, None),
    ]
    assert set(world.home.glob(".local/state/wardfs/*")) == folders


def test_none_of_it_works_in_a_jail(world, alice):
    alice.reserve("a")
    script = """
        for words in "" "send hello" "break --all" "delete parser"; do
            wardfs team $words || true
        done
    """
    result = jailed(world, script, "--agent=bob")

    assert (result.stdout, result.stderr.count("not available in a jail")) == ("", 4)
    assert alice.listed() == [("alice", "a")]
    assert received(alice) == []

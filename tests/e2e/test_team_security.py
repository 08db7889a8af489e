"""What an agent cannot do to the others: pass for one, or reach what is theirs."""

import json
from contextlib import ExitStack

from harness import error_line, wait_until
from harness.jails import jailed, jailed_python
from harness.mcp import Client
from harness.team import FOR_ALL, PROJECT, Agent, pair, team_folder, team_store

NOTE = {"payload": "hello", "reply_expected": False}


def test_identifiers_are_no_paths_and_no_sql(world):
    bad = {
        "../etc": "PATH_TRAVERSAL_DETECTED",
        "a/b": "PATH_TRAVERSAL_DETECTED",
        "a\\b": "PATH_TRAVERSAL_DETECTED",
        "": "INVALID_ID_LENGTH",
        "x" * 257: "INVALID_ID_LENGTH",
        **dict.fromkeys(["a.b", "a b", "é", "a\0", "x';--", "*"], "INVALID_ID_FORMAT"),
    }
    with Agent(world, None) as agent:
        for name, code in bad.items():
            assert agent.refusal("create_project", project_id=name, name="n") == code
            assert agent.refusal("join_project", agent_name=name) == code
            assert agent.refusal("get_resource", resource_id=name) == code
            assert agent.refusal("join_channel", channel=name) == code
            assert agent.refusal("send_message", to_agent=name, **NOTE) == code

        longest, text = "x" * 256, "'; DROP TABLE projects; -- %s :me"
        agent.do("create_project", project_id=longest, name=text, created_by=longest)
        agent.say(1, project_id=longest, to_agent=longest)
        assert agent.heard(project_id=longest, wait=True) == [1]
        assert agent.do("list_projects")["projects"][0]["name"] == text


def test_a_resource_is_closed_to_all_whom_it_does_not_name(world):
    with pair(world) as (alice, bob), Agent(world, "eve") as outsider:
        bare = {"resource_id": "bare", "name": "n", "content": "x"}
        assert alice.refusal("store_resource", **bare) == "NO_PERMISSIONS_DEFINED"
        own = alice.share("own", content="x", permissions={"read": ["alice"], "write": ["alice"]})
        shown = alice.share("shown", content="x", permissions={"read": ["*"], "write": []})

        assert bob.refusal("get_resource", resource_id="own", wait=True) == "READ_PERMISSION_DENIED"
        assert [r["resource_id"] for r in bob.do("list_resources")["resources"]] == ["shown"]
        assert outsider.refusal("get_resource", resource_id="shown") == "NOT_A_MEMBER"
        assert bob.refusal("delete_resource", resource_id="shown") == "DELETE_PERMISSION_DENIED"
        takeover = {"resource_id": "shown", "name": "n", "etag": shown["etag"]}
        for agent in (alice, bob):
            code = agent.refusal("store_resource", **takeover, permissions=FOR_ALL)
            assert code == "WRITE_PERMISSION_DENIED"

        updated = alice.share("own", content="y", etag=own["etag"], permissions=FOR_ALL)
        assert updated["permissions"] == own["permissions"]
        assert bob.refusal("get_resource", resource_id="own") == "READ_PERMISSION_DENIED"


def test_a_file_is_read_through_the_readers_own_view_when_it_asks(world):
    world.write({"notes.md": "first", "plans.md": "private", ".env": "KEY=1"})
    world.write({"elsewhere/notes.md": "another file"}, world.root)
    with (
        Agent(world, "alice") as alice,
        Agent(world, "bob", config={"blockedPaths": ["plans.md"]}) as bob,
        Agent(world, "carol", workspace=world.root / "elsewhere") as carol,
    ):
        alice.do("create_project", name="Demo")
        for agent in (bob, carol):
            agent.do("join_project")
        for name in ["notes", "plans"]:
            stored = alice.share(name, source_path=f"{name}.md", permissions=FOR_ALL)
            assert stored["storage_type"] == "file_reference"
        for code, path in [("SENSITIVE_FILE_ACCESS", ".env"), ("PATH_TRAVERSAL", "../home")]:
            new = {"resource_id": "r", "name": "n", "source_path": path, "permissions": FOR_ALL}
            assert alice.refusal("store_resource", **new) == code

        world.write({"notes.md": "second"})
        got = bob.do("get_resource", resource_id="notes")
        assert (got["content"], got["manifest"]["size_bytes"]) == ("second", 6)
        assert bob.refusal("get_resource", resource_id="plans") == "BLOCKED_PATH"
        assert carol.refusal("get_resource", resource_id="notes") == "WORKSPACE_BOUNDARY_VIOLATION"
        world.write({"notes.md": "x" * ((1 << 20) + 1)})
        assert bob.refusal("get_resource", resource_id="notes") == "RESOURCE_TOO_LARGE"

        carol.say("from another workspace", to_agent="alice")
        assert alice.heard() == ["from another workspace"]


def test_only_its_creator_ends_a_project(world):
    with pair(world) as (alice, bob), Agent(world, None) as nameless:
        alice.do("handover_coordinator", to_agent="bob")
        nameless.do("create_project", project_id="orphan", name="n")
        for tool in ["delete_project", "archive_project"]:
            assert bob.refusal(tool) == "DELETE_PERMISSION_DENIED"
            assert bob.refusal(tool, project_id="orphan") == "NO_CREATOR_DEFINED"
            assert bob.refusal(tool, project_id="none") == "PROJECT_NOT_FOUND"
            assert nameless.refusal(tool, agent_name="alice") == "SESSION_NOT_INITIALIZED"
        assert alice.do("delete_project")["success"]


def test_racing_creators_and_claimants_have_one_winner(world):
    def race(agents, tool, **arguments):
        calls = [(agent, agent.begin(tool, **arguments)) for agent in agents]
        return sorted(a.outcome(call).get("error", {}).get("code", "won") for a, call in calls)

    with ExitStack() as stack:
        agents = [stack.enter_context(Agent(world, None)) for _ in range(3)]
        for n in range(30):  # the first round also races to make the store
            codes = race(agents, "create_project", project_id=f"p{n}", name="n")
            assert codes == ["PROJECT_EXISTS", "PROJECT_EXISTS", "won"]
        codes = race(agents, "join_project", project_id="p0", agent_name="wanted")
        assert codes == ["AGENT_NAME_TAKEN", "AGENT_NAME_TAKEN", "won"]


def test_no_agent_acts_as_another(world):
    with pair(world) as (alice, bob):
        alice.say("for alice", to_agent="alice")
        for tool, arguments in {
            "send_message": {"from_agent": "alice", "broadcast": True, **NOTE},
            "receive_messages": {"agent_name": "alice"},
            "join_project": {"agent_name": "alice"},
            "leave_project": {"agent_name": "alice"},
            "delete_project": {"agent_name": "alice"},
            "get_resource": {"agent_name": "alice", "resource_id": "r"},
            "handover_coordinator": {"from_agent": "alice", "to_agent": "bob"},
            "create_project": {"created_by": "alice", "name": "n", "project_id": "other"},
        }.items():
            assert bob.refusal(tool, **arguments) == "AGENT_NAME_MISMATCH", tool
        assert alice.heard(agent_name="alice") == ["for alice"]
    with Agent(world, "User") as pretender:
        assert pretender.refusal("join_project") == "AGENT_NAME_TAKEN"


def test_a_first_join_binds_a_name_that_is_nobody_elses(world):
    world.write({"elsewhere": None}, world.root)
    with Agent(world, "alice") as alice:
        alice.do("create_project", name="Demo")
    with Agent(world, None) as first:
        for taken in ["alice", "Alice", "user", "USER"]:
            assert first.refusal("join_project", agent_name=taken) == "AGENT_NAME_TAKEN"
        assert first.refusal("join_project", project_id="x", agent_name="a") == "PROJECT_NOT_FOUND"
        assert first.do("status")["agent_name"] is None
        first.do("join_project", agent_name="bob")
        assert first.refusal("join_project", agent_name="carol") == "AGENT_NAME_MISMATCH"
        first.say("to myself", to_agent="bob")

    with Agent(world, None, workspace=world.root / "elsewhere") as stranger:
        assert stranger.refusal("join_project", agent_name="bob") == "AGENT_NAME_TAKEN"
    with Agent(world, None) as restarted, Agent(world, "bob") as given:
        restarted.do("join_project", agent_name="bob")
        assert restarted.heard() == ["to myself"]
        given.do("status")
        assert restarted.refusal("receive_messages") == "AGENT_NAME_TAKEN"


BY_HAND = """
    import json, os, socket
    (source,) = [line.split(" - ")[1].split()[1] for line in open("/proc/self/mountinfo")
                 if line.split()[4] == os.getcwd() and " fuse" in line]
    guard = socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET)
    guard.connect(source)

    def send(payload, action="send_message", **more):
        arguments = {"project_id": "demo", "to_agent": "alice", "reply_expected": False, **more}
        request = {"op": "team", "action": action, "arguments": arguments}
        guard.send(json.dumps({**request, "parcel": len(payload)}).encode())
        guard.send(payload)
        reply = json.loads(guard.recv(65536))
        print(reply["denial"]["code"] if "denial" in reply else guard.recv(65536) and "sent")

    send(b"1", from_agent="user")
    send(b"1", me="user")
    send(b'1},{"from_agent":"user","payload":2')
    send(b"1", metadata='{},"from_agent":"user"')
    send(b'"\\\\xff"'.decode("unicode_escape").encode("latin-1"))
    send(b"1", "handover_coordinator", to_agent="user")
    send(b"3")
"""


def test_from_a_jail_the_name_is_the_runs(world):
    with Agent(world, "alice") as alice:
        alice.do("create_project", name="Demo")
        with Agent(world, "bob", "--agent", "alice", jailed=True) as bob:
            assert bob.refusal("join_project", agent_name="alice") == "AGENT_NAME_MISMATCH"
            assert bob.do("join_project")["agent_name"] == "bob"
            waiting = bob.begin("receive_messages", wait=True)
            alice.say("x" * 900_000, to_agent="bob")
            assert bob.outcome(waiting)["messages"][0]["payload"] == "x" * 900_000

        alice.do("handover_coordinator", to_agent="bob")
        *refusals, last = jailed_python(world, BY_HAND, "--agent", "bob").stdout.split()
        assert refusals == ["AGENT_NAME_MISMATCH", *["VALIDATION_ERROR"] * 4, "RECIPIENT_NOT_FOUND"]
        assert last == "sent"
        (message,) = alice.do("receive_messages")["messages"]
        assert (message["from_agent"], message["payload"]) == ("bob", 3)


def test_jails_without_a_name_each_take_their_own(world):
    with Agent(world, None) as outside:
        outside.do("create_project", name="Demo", created_by="alice")
    with Agent(world, None, jailed=True) as bob, Agent(world, None, jailed=True) as carol:
        assert bob.refusal("join_project") == "SESSION_NOT_INITIALIZED"
        assert bob.refusal("join_project", agent_name="alice") == "AGENT_NAME_TAKEN"
        bob.do("join_project", agent_name="bob")
        assert carol.refusal("join_project", agent_name="bob") == "AGENT_NAME_TAKEN"
        carol.do("join_project", agent_name="carol")
        carol.say("for bob", to_agent="bob")
        assert carol.heard() == []

        bob.text("reserve_files", patterns=["held"])
        assert "bob (run" in carol.error("write_file", path="held", content="x")["message"]
    with Agent(world, None, jailed=True) as restarted:
        restarted.do("join_project", agent_name="bob")
        assert restarted.heard() == ["for bob"]


def test_a_run_keeps_its_name_between_its_servers(world):
    arguments = {"project_id": PROJECT, "name": "Demo", "created_by": "bob"}
    call = {"method": "tools/call", "params": {"name": "create_project", "arguments": arguments}}
    world.write({"first.json": json.dumps({"jsonrpc": "2.0", "id": 1, **call}) + "\n"})
    script = "wardfs mcp --toolsets team <first.json >&2; exec wardfs mcp --toolsets team"
    run = (world.binary, "run", "--workspace", world.workspace, "--", "sh", "-c", script)
    with Client(world, server=run) as second, Agent(world, None, jailed=True) as other:
        second.initialize()
        wait_until(lambda: not other.online(), "the first server to be gone")
        assert other.refusal("join_project", agent_name="bob") == "AGENT_NAME_TAKEN"
        assert json.loads(second.text("status"))["agent_name"] == "bob"


def test_enable_team_closes_the_way_and_a_workspace_cannot_open_it(world):
    with Agent(world, "bob", config={"enableTeam": False}) as bob:
        error = bob.error("list_projects")
        assert (error["code"], error["details"]["rule"]) == ("TEAM_DISABLED", "enableTeam")
        assert bob.text("list_reservations")
    assert not team_folder(world).exists()

    world.write({".wardfs.json": '{"enableTeam": false}'})
    assert jailed_python(world, BY_HAND).stdout.split() == ["TEAM_DISABLED"] * 7
    assert not team_folder(world).exists()
    refused = "select count(*) from events where result = 'denied' and rule = 'enableTeam'"
    assert world.audit(refused) == [(8,)]

    world.write({".wardfs.json": '{"enableTeam": true}'})
    with Agent(world, "bob", config={"enableTeam": False}) as bob:
        assert bob.refusal("status") == "TEAM_DISABLED"


def test_the_store_is_in_reach_of_no_view_and_no_jail(world):
    with Agent(world, "alice", "--state-dir", world.workspace / "state") as alice:
        alice.do("create_project", name="Demo")
        assert (world.workspace / "state/team/team.db").exists()
        assert alice.error("read_media_file", path="state/team/team.db")["code"] == "FILE_NOT_FOUND"
    with Agent(world, "alice") as alice:
        alice.do("create_project", name="Demo")
    assert team_folder(world).stat().st_mode & 0o777 == 0o700
    jailed(world, f"test ! -e {team_folder(world)}/team.db", "--allow-read", world.home)

    apart = ("--state-dir", world.root / "apart")
    with Agent(world, "eve", *apart, workspace=world.home) as eve:
        path = str(team_folder(world) / "team.db")
        assert eve.error("read_media_file", path=path)["code"] == "FILE_NOT_FOUND"
    refused = world.wardfs("mcp", *apart, team_folder(world), check=False)
    assert "state directory" in error_line(refused)


def test_the_audit_has_every_call_but_no_payload(world):
    with pair(world) as (alice, bob):
        alice.say("a private word", to_agent="bob", metadata={"trace_id": "a private word"})
        alice.share("plan", content="a private word", permissions={"read": [], "write": []})
        bob.heard()
        bob.refusal("get_resource", resource_id="plan")
    columns = "agent, op, path, path2, result, rule, bytes"
    assert sorted(world.audit(f"select {columns} from events where call not null")) == [
        ("alice", "team:create_project", PROJECT, None, "ok", None, None),
        ("alice", "team:send_message", PROJECT, "bob", "ok", None, 16),
        ("alice", "team:store_resource", PROJECT, "plan", "ok", None, 14),
        ("bob", "team:get_resource", PROJECT, "plan", "denied", "team-permissions", None),
        ("bob", "team:join_project", PROJECT, None, "ok", None, None),
        ("bob", "team:receive_messages", PROJECT, None, "ok", None, None),
    ]
    denied = world.audit("select tool, code from tool_calls where result != 'ok'")
    assert denied == [("get_resource", "READ_PERMISSION_DENIED")]
    assert "private word" not in str(world.audit("select * from records"))


def test_a_newer_store_is_refused_untouched_and_its_place_is_not_told(world):
    with Agent(world, "alice") as alice:
        alice.do("create_project", name="Demo")
    with team_store(world) as store:
        store.execute("pragma user_version = 99")
    before = (team_folder(world) / "team.db").read_bytes()
    with Agent(world, "alice") as alice:
        error = alice.error("status")
        assert error["code"] == "STORE_UNAVAILABLE" and "upgrade wardfs" in error["message"]
        assert str(world.root) not in json.dumps(error)
        assert (team_folder(world) / "team.db").read_bytes() == before

        for _ in range(2):  # before the server has it open, and while it has
            world.run("rm", "-r", team_folder(world))
            assert alice.do("create_project", name="Anew")["success"]

"""fs_watch_directory, fs_get_watch_events and fs_stop_watch."""

import json
import os
import re
import shutil
import signal
from contextlib import contextmanager
from pathlib import Path

import pytest
from harness import Link, libc, wait_until
from harness.control import Control
from harness.mcp import NO_RATE_LIMIT, Client
from harness.surroundings import private_namespaces
from harness.watches import WAIT_MS, Watch, pass_a_tick

RENAME_EXCHANGE = 2


@pytest.fixture
def client(world):
    with Client(world, "--agent", "watcher", config=NO_RATE_LIMIT) as started:
        yield started


@contextmanager
def frozen(guards):
    """Makes one burst of what happens meanwhile, however slow the machine is."""
    assert guards
    for pid in guards:
        os.kill(pid, signal.SIGSTOP)
    try:
        yield
    finally:
        for pid in guards:
            os.kill(pid, signal.SIGCONT)


def test_results_have_the_fields_that_clients_expect(world, client):
    world.write({"src/old.c": ""})
    watch = Watch(client, "src")
    folder = world.workspace / "src"
    assert watch.started == {"status": "success", "sessionId": watch.id, "path": str(folder)}
    assert re.fullmatch(r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}", watch.id)

    (folder / "old.c").rename(folder / os.fsdecode(b"new\xff.c"))
    result = watch.fetch(clear=False)
    assert watch.fetch() == result
    assert watch.events() == []

    (event,) = result.pop("events")
    assert result == {"status": "success", "sessionId": watch.id}
    assert re.fullmatch(r"20\d\d-\d\d-\d\dT\d\d:\d\d:\d\d\.\d{3}Z", event.pop("timestamp"))
    assert event == {
        "type": "rename", "path": f"{folder}/new\\xff.c", "oldPath": f"{folder}/old.c"
    }

    stopped = json.loads(client.text("fs_stop_watch", sessionId=watch.id))
    assert stopped == {"status": "success", "sessionId": watch.id}
    for tool in ("fs_stop_watch", "fs_get_watch_events"):
        assert client.error(tool, sessionId=watch.id)["code"] == "WATCH_SESSION_NOT_FOUND"


def test_what_cannot_be_listed_cannot_be_watched(world):
    world.write({"file": "", ".ssh/key": "", "hidden/x": "", "out": Link("/etc")})
    with Client(world, config={"hiddenPaths": ["hidden"]}) as client:
        def code(path, **arguments):
            return client.error("fs_watch_directory", path=path, **arguments)["code"]

        assert code("hidden") == code("missing") == "FILE_NOT_FOUND"
        assert code("file") == "NOT_A_DIRECTORY"
        assert code(".ssh") == client.error("list_directory", path=".ssh")["code"]
        assert code("out") == "SYMLINK_ESCAPE"
        assert code("/etc") == "WORKSPACE_BOUNDARY_VIOLATION"
        assert code(".", filters=["!a"]) == "VALIDATION_ERROR"


@pytest.mark.parametrize("filters", [[], ["*.c"]])
def test_every_way_of_saving_is_one_modification(world, client, filters):
    file, other = world.workspace / "main.c", world.workspace / "main.c~"

    def in_place():
        for _ in range(50):
            file.write_text("in place")

    def through_a_new_file():
        other.write_text("new")
        other.rename(file)

    def past_a_backup():
        file.rename(other)
        file.write_text("new")
        other.unlink()

    def after_removing():
        file.unlink()
        file.write_text("new")

    file.write_text("old")
    watch = Watch(client, filters=filters)
    for save in (in_place, through_a_new_file, past_a_backup, after_removing):
        with frozen(world.guards()):
            save()
        assert watch.events() == ["modify main.c"], save.__name__

    client.text("write_file", path="main.c", content="by a tool")
    assert watch.events() == ["modify main.c"]
    client.text("write_file", path="new.c", content="by a tool")
    assert watch.events() == ["create new.c"]
    file.open("r+").close()
    assert watch.events() == []


def test_a_name_like_a_drafts_is_told(world, client):
    watch = Watch(client, ".")
    name = f"wardfs-{'f' * 16}.draft"
    client.text("write_file", path=name, content="planted")
    assert [Path(event["path"]).name for event in watch.fetch()["events"]] == [name]


def test_a_burst_keeps_short_lives_and_exchanges(world, client):
    world.write({"a": "a", "b": "b"})
    watch = Watch(client)
    with frozen(world.guards()):
        (world.workspace / "brief").touch()
        (world.workspace / "brief").unlink()
    assert watch.events() == ["create brief", "delete brief"]

    with frozen(world.guards()):
        libc.rename(world.workspace / "a", world.workspace / "b", RENAME_EXCHANGE)
    assert sorted(watch.events()) == ["modify a", "modify b"]


def test_files_made_at_once_in_new_folders_are_not_missed(world, client):
    watch = Watch(client)
    files = [f"{a}/{b}/file" for a in range(12) for b in range(12)]
    world.write(dict.fromkeys(files, ""))

    created = [line for line in watch.events(limit=2000) if line.startswith("create")]
    assert sorted(line for line in created if line.endswith("file")) == sorted(
        f"create {file}" for file in files
    )
    assert len(created) == 12 + 2 * len(files)


def test_a_folder_moves_as_one_but_is_spelt_out_at_an_edge(world, client):
    world.write({"in/lib/a.c": "", "in/lib/b.h": "", "beside": None})
    everything, flat = Watch(client, "in"), Watch(client, "in", recursive=False)
    sources = Watch(client, "in", filters=["*.c"])

    world.run("mv", "in/lib", "in/core")
    assert everything.events() == flat.events() == ["rename lib/ core/"]
    assert sources.events() == ["rename lib/a.c core/a.c"]

    world.run("mv", "in/core", "beside")
    assert sorted(everything.events()) == ["delete core/", "delete core/a.c", "delete core/b.h"]
    assert (flat.events(), sources.events()) == (["delete core/"], ["delete core/a.c"])

    world.run("mv", "beside/core/b.h", "in/b.c")
    assert everything.events() == flat.events() == sources.events() == ["create b.c"]


def test_a_watch_outlives_its_folder(world, client):
    world.write({"a/build/old": ""})
    watch = Watch(client, "a/build")
    shutil.rmtree(world.workspace / "a")
    assert watch.events() == ["delete old", "delete ./"]
    world.write({"a/build/new": ""})
    assert watch.events()[:2] == ["create ./", "create new"]


def test_no_hidden_name_and_nothing_inside_a_blocked_folder_is_told(world):
    world.write({"notes/plan": "", "vault/key": "", "open/a.private": "", "open/b": "", "c": ""})
    config = {"hiddenPaths": ["notes", "**/*.private"], "blockedPaths": ["vault"]}
    with Client(world, config=config) as client:
        watch = Watch(client)
        for script, expected in [
            ("echo x > notes/plan; mkdir notes/more; echo x > vault/key; : > z.private", []),
            ("mv c notes/c", ["delete c"]),
            ("mv notes/plan d", ["create d"]),
            ("mv d d.private", ["delete d"]),
            ("mv vault/key e", ["create e"]),
            ("mv z.private e", ["modify e"]),
            ("mv open other", ["rename open/ other/"]),
            ("rm -r other", ["delete other/b", "delete other/"]),
            ("mkdir .env.d; rmdir .env.d; rm -r notes", ["create .env.d/", "delete .env.d/"]),
            (": > vault/new; rm -r vault", ["delete vault/"]),
            (": > .env", ["create .env"]),
        ]:
            world.sh(script)
            assert watch.events() == expected, script


def test_the_guard_neither_rings_nor_counts_for_a_hidden_file(world):
    world.write({"hidden": "", "open": ""})
    with Control(world, world.mount(config={"hiddenPaths": ["hidden"]})) as control:
        control.ask("follow", path="", recursive=True)
        for name, count in ("hidden", 0), ("open", 1):
            world.sh(f"echo x >> {name}")
            assert (control.ask("news", catchUp=True)["taken"], control.rings) == (count, count)


def test_the_guard_holds_only_so_much_news_that_nobody_asks_for(world):
    folder = "/".join(["long" * 60] * 15)
    world.write({f"a/{folder}/{number}": "" for number in range(100)})
    with Control(world, world.mount()) as control:
        control.ask("follow", path="", recursive=True)
        world.sh("for each in $(seq 25); do mv a b; mv b a; done")
        reply = control.ask("news", catchUp=True)
    moves = reply["taken"] + reply["left"] - 1
    assert 32 * 2**20 // (2 * len(folder) + 200) < moves < 50 * 115


def test_state_inside_the_workspace_gives_no_events(world):
    with Client(world, "--state-dir", world.workspace / "state") as client:
        world.write({"file": "old"})
        watch = Watch(client)
        client.text("write_file", path="file", content="new")
        assert watch.events() == ["modify file"]


def test_events_name_the_agent_and_never_for_the_persons_edit(world, client):
    world.write(dict.fromkeys("abcdef", "old"))
    view = world.mount("--agent", "peer")
    watch = Watch(client, filters=["?"])

    def agents_after(*steps):
        pass_a_tick()
        watch.fetch()
        for step in steps:
            step()
        result = watch.fetch()
        return dict(zip(watch.brief(result), (each.get("agent") for each in result["events"])))

    def person(script):
        return lambda: world.sh(script)

    def peer(script):
        return lambda: world.sh(script, cwd=view)

    def tool(path):
        return lambda: client.text("write_file", path=path, content="by a tool")

    assert agents_after(tool("a")) == {"modify a": "watcher"}
    assert agents_after(person("echo x >> a")) == {"modify a": None}
    assert agents_after(peer("echo y >> a")) == {"modify a": "peer"}
    assert agents_after(peer("sed -i s/y/z/ a")) == {"modify a": "peer"}
    assert agents_after(peer("rm a")) == {"delete a": "peer"}
    assert agents_after(person(": > a")) == {"create a": None}
    assert agents_after(person("rm a")) == {"delete a": None}
    assert agents_after(peer("mv b g")) == {"rename b g": "peer"}
    assert agents_after(person("mv g b")) == {"rename g b": None}
    assert agents_after(peer("mkdir h")) == {"create h/": "peer"}
    assert agents_after(person("rmdir h; mkdir h")) == {"delete h/": None, "create h/": None}
    assert agents_after(tool("c"), person("echo x >> c")) == {"modify c": None}

    # The run has ended by the time that the question comes.
    passing = person("wardfs run --agent passing -- truncate --size=1 d")
    assert agents_after(passing) == {"modify d": "passing"}
    assert agents_after(person("wardfs undo --yes")) == {"modify d": None}

    agents_after()
    (world.workspace / "e").write_text("the person's")
    with (view / "e").open("a") as file:
        file.write("the peer's")
    assert watch.fetch()["events"][0].get("agent") is None


def test_an_agent_is_not_named_for_replacing_what_the_person_removed(world, client):
    world.write({"a": "old", "b": "old"})
    pass_a_tick()
    watch = Watch(client)
    watchers = world.guards()
    view = world.mount("--agent", "peer")
    with frozen(watchers):
        world.sh("rm a")
        world.sh("echo new > a; rm b; echo new > b", cwd=view)
    result = watch.fetch()
    assert watch.brief(result) == ["modify a", "modify b"]
    assert [event.get("agent") for event in result["events"]] == [None, "peer"]


def test_a_call_waits_for_the_next_event_of_its_own(world, client):
    watch = Watch(client, filters=["*.c"])
    assert watch.events(waitMs=20) == []

    request = watch.start_waiting()
    world.write({"other.txt": ""})
    client.text("list_allowed_directories")
    world.write({"main.c": ""})
    assert watch.answer(request) == ["create main.c"]

    request = watch.start_waiting()
    wait_until(lambda: running_calls(world) == 1)
    client.text("fs_stop_watch", sessionId=watch.id)
    assert watch.answer(request) == []


def running_calls(world):
    sql = "SELECT count(*) FROM tool_calls WHERE tool = 'fs_get_watch_events' AND result IS NULL"
    return world.audit(sql)[0][0]


def test_waiting_calls_starve_nothing_and_end_with_the_input(world, client):
    watches = [Watch(client) for _ in range(16)]
    assert client.error("fs_watch_directory", path=".")["code"] == "WATCH_LIMIT_EXCEEDED"

    requests = [watch.start_waiting() for watch in watches * 4]
    client.text("list_directory", path=".")
    assert len(client.unclaimed) <= len(requests) - len(watches)
    assert sorted(answer["id"] for answer in client.close()) == requests


def test_a_cancelled_fetch_loses_nothing(world, client):
    watch = Watch(client)
    request = watch.start_waiting()
    wait_until(lambda: running_calls(world) == 1)
    client.cancel(request)
    wait_until(lambda: running_calls(world) == 0)

    # A cancellation can also cross the answer, which the client then drops.
    world.write({"a": ""})
    request = watch.start_waiting()
    assert watch.answer(request) == ["create a"]
    client.cancel(request)
    assert watch.events() == ["create a"]
    assert watch.events() == []
    assert client.close() == []


def test_a_watch_whose_start_was_cancelled_too_late_gives_up_its_place(client):
    requests = [client.start_call("fs_watch_directory", path=".") for _ in range(16)]
    answers = [client.response(request)["result"]["content"][0]["text"] for request in requests]
    for request in requests[:2]:
        client.cancel(request)
    client.text("fs_get_watch_events", sessionId=json.loads(answers[0])["sessionId"])

    Watch(client)
    assert client.error("fs_watch_directory", path=".")["code"] == "WATCH_LIMIT_EXCEEDED"
    client.text("fs_stop_watch", sessionId=json.loads(answers[0])["sessionId"])


def test_a_file_that_keeps_changing_takes_one_place_in_the_queue(world, client):
    world.write({"log": ""})
    watch = Watch(client)
    for number in range(5):
        (world.workspace / "log").write_text(str(number))
        assert watch.events(clear=False) == ["modify log"]


def test_a_full_queue_keeps_its_oldest_events_and_says_so(world, client):
    world.write({"seed": "", "many": None}, world.root)
    for number in range(10_050):
        os.link(world.root / "seed", world.root / f"many/{number}")
    watch = Watch(client)
    (world.root / "many").rename(world.workspace / "many")

    pages = [watch.fetch()]
    assert (len(pages[0]["events"]), pages[0]["remaining"]) == (200, 9_800)
    while "remaining" in pages[-1]:
        pages.append(watch.fetch(limit=2000))
    assert all(page["overflowed"] for page in pages)
    assert len({line for page in pages for line in watch.brief(page)}) == 10_000

    world.write({"later": ""})
    assert watch.events() == ["create later"]


def test_an_overflow_of_inotify_is_told_and_overcome(world, client):
    world.write({"a": "", "b": ""})
    watch = Watch(client)
    room = int(Path("/proc/sys/fs/inotify/max_queued_events").read_text())
    with frozen(world.guards()), open(world.workspace / "a", "wb", 0) as a:
        with open(world.workspace / "b", "wb", 0) as b:
            for _ in range(room):
                a.write(b"x")
                b.write(b"x")
        world.write({"unseen/old": ""})

    assert watch.fetch()["overflowed"]
    world.write({"unseen/new": ""})
    assert watch.events() == ["create unseen/new"]


def limited_server(world, setting, value):
    script = f'echo {value} > /proc/sys/user/{setting}; exec wardfs mcp "$@"'
    return Client(world, server=[*private_namespaces(world), "sh", "-ec", script, "sh"])


def test_running_out_of_watches_is_told(world):
    with limited_server(world, "max_inotify_watches", 12) as client:
        watch = Watch(client)
        assert "warning" not in watch.started

        world.write({f"many/{number}": None for number in range(20)})
        result = watch.fetch()
        assert result["overflowed"] and "max_user_watches" in result["warning"]
        assert "max_user_watches" in Watch(client).started["warning"]
        refused = client.request("resources/subscribe", uri=f"file://{world.workspace}/many/19/a")
        assert "max_user_watches" in refused["error"]["message"]

        shutil.rmtree(world.workspace / "many")
        assert "warning" not in watch.fetch()


def test_without_inotify_a_watch_is_refused(world):
    with limited_server(world, "max_inotify_instances", 0) as client:
        assert "max_user_instances" in client.error("fs_watch_directory", path=".")["message"]


def test_a_view_pays_only_while_it_is_watched_even_by_a_server_that_is_killed(any_world):
    """The server is in a jail, attached at a subfolder."""
    world = any_world
    world.write({"sub/old": "", "beside": ""})
    fifo = world.root / "run/fifo"
    world.run("mkfifo", fifo, f"{fifo}.end")
    script = f"cd $1/sub; wardfs mcp <&0 & read < {fifo}; kill -9 $!; read < {fifo}.end"
    flags = ["--workspace", world.workspace, "--agent", "jailed", "--allow-write", fifo.parent]
    client = Client(world, server=[world.binary, "run", *flags, "--", "bash", "-c", script, "bash"])
    client.text("list_allowed_directories")
    before = inotify_instances(world)

    watch = Watch(client)
    assert watch.folder == world.workspace / "sub"
    assert inotify_instances(world) == before + 1
    client.text("write_file", path="new", content="")
    assert watch.fetch(waitMs=WAIT_MS)["events"][0]["agent"] == "jailed"
    world.sh("echo x > beside; mv sub/old moved")
    assert watch.events() == ["delete old"]

    world.sh(f"echo > {fifo}")
    wait_until(lambda: inotify_instances(world) == before)
    world.sh(f"echo > {fifo}.end")
    client.close()


def inotify_instances(world):
    found = world.sh(f"ls -l {' '.join(f'/proc/{pid}/fd' for pid in world.guards())} || true")
    return found.count("anon_inode:inotify")

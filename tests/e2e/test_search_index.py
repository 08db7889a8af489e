"""The index: never stale, blind to what policy blocks, and never needed."""

import json
import mmap
import os
import signal
import sqlite3
from contextlib import closing

import pytest
from harness import Link, snapshot, wait_until
from harness.control import Control
from harness.jails import jailed_python
from harness.mcp import NO_RATE_LIMIT, STATELESS_META, Client
from harness.search import build, found, index_path, search

FILES = {f"{number % 7}/{number}.c": f"word{number}." for number in range(70)}


def alter_index(world, sql):
    with closing(sqlite3.connect(index_path(world), isolation_level=None)) as database:
        return database.execute(sql).fetchall()


def indexed_paths(world):
    return sorted(path.decode() for (path,) in alter_index(world, "select path from files"))


def reads(world):
    return [path for (path,) in world.audit("select path from events where op = 'read'")]


def build_once(world):
    world.write(FILES)
    with Client(world) as client:
        return build(client)


def test_the_index_survives_a_restart_and_takes_in_what_changed_meanwhile(world):
    statistics = build_once(world)
    assert (statistics["fileCount"], statistics["filesRead"]) == (70, 70)
    assert statistics["totalSize"] == sum(map(len, FILES.values()))
    assert statistics["indexSize"] == index_path(world).stat().st_size
    assert reads(world) == []

    world.sh("cp -p 1/1.c t; printf fresh1 >1/1.c; touch -r t 1/1.c; rm t 2/2.c; mv 3/3.c moved")
    with Client(world) as client:
        assert found(world, client, "fresh1") == ["1/1.c"]
        assert found(world, client, "word2.") == []
        assert found(world, client, "word3.") == ["moved"]
        assert build(client)["filesRead"] <= 2
        assert "2/2.c" not in indexed_paths(world)
        assert build(client, rebuild=True)["filesRead"] == 69
        assert build(client, path="4")["fileCount"] == 10


def test_a_search_builds_the_index_of_what_it_covers_and_nothing_else_does(world):
    world.write(FILES)
    with Client(world) as client:
        search(client, "word1", useIndex=False)
        search(client, "*.c", searchType="name")
        assert build(client, includeContent=False)["fileCount"] == 70
        assert not index_path(world).exists()
        wait_until(lambda: search(client, "word1", path="1") and len(indexed_paths(world)) == 10,
                   "the files to be old enough to index")
    assert indexed_paths(world) == sorted(path for path in FILES if path.startswith("1/"))


def test_edits_do_not_make_the_index_grow_without_bound(world):
    world.write(FILES)
    with Client(world) as client:
        for number in range(20):
            world.write({"0/0.c": f"edit{number}."})
            build(client)
            assert found(world, client, f"edit{number}.") == ["0/0.c"]
            assert found(world, client, "word69") == ["6/69.c"]
    assert alter_index(world, "select count(*) <= 9, sum(files) from segments") == [(1, 70)]
    orphans = "select id from chunks where id >> 16 not in (select id from segments)"
    assert alter_index(world, orphans) == []


def test_a_write_through_another_hard_link_is_seen(world):
    world.write(FILES)
    os.link(world.workspace / "0/0.c", world.root / "outside")
    with Client(world) as client:
        for script, path in [
            ("echo linked0 >>../outside", "0/0.c"),
            ("ln 1/1.c stays; echo linked1 >>stays", "1/1.c"),
            ("cp -al 3 copy; echo linked3 >>copy/3.c", "3/3.c"),
            ("ln 2/2.c goes; echo linked2 >>goes; rm goes", "2/2.c"),
        ]:
            build(client)
            world.sh(script)
            assert path in found(world, client, f"linked{path[0]}")


def test_a_write_to_a_mapping_is_seen_once_the_file_is_closed(world):
    world.write({"mapped": "." * 20})
    with Client(world) as client:
        with open(world.workspace / "mapped", "r+b") as file, mmap.mmap(file.fileno(), 0) as pages:
            pages[:1] = b"-"  # only the first write to a page moves the file's times
            build(client)
            pages[:6] = b"silent"
        assert found(world, client, "silent") == ["mapped"]


def test_a_write_to_a_mapping_in_the_same_view_is_seen_at_once(world):
    world.write({"mapped": "." * 20})
    script = f"""
        import json, mmap, subprocess
        server = subprocess.Popen(["wardfs", "mcp"], stdin=-1, stdout=-1, text=True)

        def call(name, **arguments):
            params = dict(name=name, arguments=arguments, _meta={STATELESS_META})
            request = dict(jsonrpc="2.0", id=1, method="tools/call", params=params)
            print(json.dumps(request), file=server.stdin, flush=True)
            return json.loads(server.stdout.readline())["result"]["content"][0]["text"]

        call("fs_build_index")
        with open("mapped", "r+b") as file, mmap.mmap(file.fileno(), 0) as pages:
            pages[:6] = b"silent"
            print(call("fs_search_files", query="silent"))
        server.communicate()
    """
    assert json.loads(jailed_python(world, script).stdout)["count"] == 1


def test_without_inotify_watches_stamps_keep_it_current(world):
    world.write(FILES)
    limited = 'echo 1 >/proc/sys/user/max_inotify_watches; exec "$0" "$@"'
    server = ("unshare", "--user", "--map-root-user", "--mount", "sh", "-ec", limited)
    with Client(world, server=(*server, world.binary, "mcp")) as client:
        build(client)
        world.write({"1/1.c": "fresh", "1/new/file": "fresh"})
        assert found(world, client, "fresh") == ["1/1.c", "1/new/file"]


def test_a_name_that_changes_its_kind_is_followed(world):
    world.write(FILES)
    with Client(world) as client:
        build(client)
        world.sh("rm 1/1.c; mkdir 1/1.c; echo fresh >1/1.c/in; rm -r 2; echo fresh >2")
        world.sh("mv 3 t; mv 4 3; mv t 4; rm -r 5; ln -s 1 5")
        assert found(world, client, "fresh") == ["1/1.c/in", "2"]
        world.write({"3/4.c": "later"})
        assert found(world, client, "later") == ["3/4.c"]


def test_a_file_too_large_to_index_is_still_searched(world):
    world.write({"large": ("x" * 1023 + "\n") * 33 * 1024 + "needle"})
    with Client(world) as client:
        assert build(client)["filesRead"] == 0
        (result,) = search(client, "needle")["results"]
    assert result["matches"] == [{"line": 33 * 1024 + 1, "text": "needle"}]


def test_views_with_different_policies_share_the_index_and_each_sees_only_its_own(world):
    guarded = ["asked.txt", "blocked/a.c", "hidden/a.c", "hidden.c", "twin"]
    world.write(dict.fromkeys(["open.c", ".env", *guarded[:-1]], "hit"))
    os.link(world.workspace / "hidden.c", world.workspace / "twin")
    policy = {
        "blockedPaths": ["blocked"],
        "hiddenPaths": ["hidden", "hidden.c"],
        "askPaths": ["asked.txt"],
    }
    with Client(world, config=policy) as narrow, Client(world) as wide:
        alone = build(narrow)
        assert indexed_paths(world) == ["open.c"]
        assert build(wide)["filesRead"] == len(guarded)
        assert found(world, wide, "hit") == sorted([*guarded, "open.c"], key=lambda p: p.split("/"))

        for arguments in {}, {"useIndex": False}, {"includeIgnored": True}:
            for query in "hit", "*", "":
                answer = search(narrow, query, limit=1, **arguments)
                assert answer.keys() == {"status", "results", "count", "method"}
                assert [each["path"] for each in answer["results"]] == [f"{world.workspace}/open.c"]
        for statistics in alone, build(narrow):
            assert (statistics["fileCount"], statistics["totalSize"]) == (1, 3)
    assert ".env" not in indexed_paths(world)
    assert world.audit("select path from denials") == []


def test_candidates_say_nothing_of_a_blocked_file_that_another_view_indexed(world):
    content, resumed = 2, 128
    world.write({"link": Link("target"), "target": "swordfish"})
    with Client(world) as wide:
        build(wide)

    with Control(world, world.mount(config={"blockedPaths": ["link"]})) as control:
        def candidates(text, flags):
            bounds = {"suffixes": "", "max": 9, "maxSize": 99}
            reply = control.ask("query", path="", flags=flags, content=[text], **bounds)
            return reply.get("candidates")

        control.ask("begin", tool="fs_search_files")
        assert candidates("swordfish", content) is None

        # A query that goes on with its call does not look for changes.
        world.sh("echo harmless > target; rm link")
        assert candidates("swordfish", content | resumed) == candidates("other", content | resumed)


def test_two_guards_build_at_once(world):
    world.write({f"{number % 9}/{number}": f"word{number}." for number in range(2500)})
    with Client(world) as first, Client(world) as second:
        calls = {each: each.start_call("fs_build_index") for each in (first, second)}
        for client, call in calls.items():
            assert not client.response(call)["result"].get("isError")
        for client in first, second:
            assert found(world, client, "word2499") == ["6/2499"]
    assert len(reads(world)) == 2


def test_a_long_build_reports_progress_and_a_kill_loses_only_time(world):
    world.write({"a": "0123456789abcde\n" * 2**19, "links": None, "z": "needle"})
    for number in range(1000):
        os.link(world.workspace / "a", world.workspace / f"links/{number}")
    client = Client(world)
    client.start("tools/call", name="fs_build_index", arguments={}, _meta={"progressToken": 1})
    report = client.receive()["params"]
    assert 0 < report["progress"] < report["total"] == 1002
    for guard in world.guards():
        os.kill(guard, signal.SIGKILL)
    client.process.communicate()

    with Client(world) as again:
        assert [build(again, path=path)["filesRead"] for path in ("a", "z")] == [0, 1]
        assert found(world, again, "needle", maxSize=99) == ["z"]


DAMAGE = {
    "garbage": lambda world: index_path(world).write_bytes(b"garbage" * 9999),
    "cut short": lambda world: os.truncate(index_path(world), 8192),
    "chunks altered": lambda world: alter_index(
        world, "update chunks set bytes = cast(substr(bytes, 1, 10) || zeroblob(130) as blob)"
    ),
    "chunks missing": lambda world: alter_index(world, "delete from chunks"),
    "places altered": lambda world: alter_index(world, "update files set place = place + 1"),
    "table missing": lambda world: alter_index(world, "drop table files"),
}


@pytest.mark.parametrize("damage", DAMAGE)
def test_a_damaged_index_is_rebuilt(world, damage):
    build_once(world)
    DAMAGE[damage](world)
    with Client(world) as client:
        assert search(client, "word33.")["method"] == "index"
        assert found(world, client, "word33.") == ["5/33.c"]
    assert reads(world) == ["5/33.c"] * 2


def test_an_index_that_is_removed_while_in_use_comes_back(world):
    world.write(FILES)
    with Client(world) as client:
        build(client)
        world.sh(f"rm {index_path(world)}*; echo fresh >1/1.c")
        assert build(client)["filesRead"] == 70
        assert found(world, client, "fresh") == ["1/1.c"]


def test_a_newer_index_is_left_alone(world):
    build_once(world)
    alter_index(world, "pragma user_version = 99")
    before = index_path(world).read_bytes()
    with Client(world) as client:
        answer = search(client, "word33.")
        assert (answer["count"], answer["method"]) == (1, "scan") and "newer" in answer["note"]
        assert client.error("fs_build_index", rebuild=True)["code"] == "INDEX_UNAVAILABLE"
    assert index_path(world).read_bytes() == before


def test_a_full_disk_stops_the_index_and_not_the_search(world):
    world.write({str(number): os.urandom(20_000).hex() for number in range(400)} | {"a": "needle"})
    state = world.root / "state"
    small = f'mkdir {state}; mount -t tmpfs -o size=400k,mode=700 none {state}; exec "$0" "$@"'
    server = ("unshare", "--user", "--map-root-user", "--mount", "sh", "-ec", small, world.binary)
    config = {"enableAuditLog": False}
    with Client(world, "--state-dir", state, config=config, server=(*server, "mcp")) as client:
        assert client.error("fs_build_index")["code"] == "DISK_FULL"
        answer = search(client, "needle")
        assert (answer["count"], answer["method"]) == (1, "scan") and "full" in answer["note"]


def test_it_works_from_a_subfolder_in_a_jail_and_changes_nothing(any_world):
    any_world.write(FILES | {"1/.env": "word1"})
    before = snapshot(any_world.workspace)
    config = any_world.config_file(NO_RATE_LIMIT | {"readOnly": True})
    flags = ("--workspace", any_world.workspace, "--config", config)
    server = (any_world.binary, "run", *flags, "wardfs", "mcp")
    with Client(any_world, server=server, workspace=any_world.workspace / "1") as client:
        assert build(client)["filesRead"] == 10
        assert found(any_world, client, "word1", limit=1) == ["1/1.c", "1/15.c"]
    assert set(reads(any_world)) == {"1/1.c", "1/15.c"}
    assert snapshot(any_world.workspace) == before

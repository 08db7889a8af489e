"""The team's store stays within its bounds, and keeps nobody waiting while it drops rows."""

from contextlib import contextmanager

from harness import wait_until
from harness.team import FOR_ALL, Agent, pair, team_store

NOTE = {"payload": "hello", "reply_expected": False}


def fill(world, count, insert):
    """Runs INSERT for each n up to COUNT, as tools would only do slowly."""
    with team_store(world) as store:
        numbers = f"with numbers(n) as (select 1 union select n + 1 from numbers limit {count})"
        store.execute(f"{numbers} insert into {insert} from numbers")


def test_each_table_has_a_bound(world):
    with pair(world) as (alice, bob), Agent(world, "carol") as carol:
        fill(world, 998, "projects (project_id, bytes, created_at, name) select n, 0, '', ''")
        alice.do("create_project", project_id="last", name="n")
        assert alice.refusal("create_project", project_id="more", name="n") == "TOO_MANY_PROJECTS"

        fill(world, 98, "members select 'demo', n, '', 0, 0, '', '', null, null")
        assert carol.refusal("join_project") == "TOO_MANY_MEMBERS"
        bob.do("join_project")

        fill(world, 255, "channels select 'demo', n, '', ''")
        alice.do("join_channel", channel="last")
        assert alice.refusal("join_channel", channel="more") == "TOO_MANY_CHANNELS"

        rest = "'', '', '', '', 0, 0, '{}', '', null, null, null, ''"
        fill(world, 999, f"resources select 'demo', n, {rest}")
        etag = alice.share("last", permissions=FOR_ALL)["etag"]
        more = {"resource_id": "more", "name": "n", "permissions": FOR_ALL}
        assert alice.refusal("store_resource", **more) == "TOO_MANY_RESOURCES"
        alice.share("last", etag=etag)

        with team_store(world) as store:
            store.execute("update members set unread = 9999 where agent = 'bob'")
        alice.say(1, to_agent="bob")
        assert alice.refusal("send_message", to_agent="bob", **NOTE) == "INBOX_FULL"
        sent = alice.say(2, broadcast=True)
        assert (sent["recipients"], sent["inbox_full"]) == (98, ["bob"])
        assert bob.heard() == [1]


def test_read_messages_make_room_and_old_ones_expire(world):
    def payloads():
        with team_store(world) as store:
            return [row[0] for row in store.execute("select payload from messages order by id")]

    def weigh(mebibytes):
        with team_store(world) as store:
            store.execute("update messages set bytes = ?", [mebibytes << 20])
            store.execute("update projects set bytes = (select sum(bytes) from messages)")

    def is_settled():
        with team_store(world) as store:
            return not store.execute("select 1 from deliveries where holder").fetchall()

    with pair(world) as (alice, bob):
        alice.say(1, to_agent="bob")
        weigh(256)
        assert alice.refusal("send_message", to_agent="bob", **NOTE) == "STORAGE_FULL"
        assert bob.heard() == [1]
        wait_until(is_settled, "the reply to be confirmed")
        for n in (2, 3):
            alice.say(n, to_agent="bob")
        assert payloads() == ["2", "3"]

    with team_store(world) as store:
        store.execute("update messages set created_at = date('now', '-8 days') where payload = 2")
    with Agent(world, "bob") as bob:
        assert bob.do("status")["total_unread_messages"] == 1
        assert bob.heard() == [3]


def rows_in(world, rows):
    with team_store(world) as store:
        return store.execute(f"select count(*) from {rows}").fetchone()[0]


def fill_with_read(world, number, size):
    """Messages that Bob has read, each of which counts as SIZE bytes."""
    row = f"n, n, 'demo', 'alice', 'bob', null, 0, null, date('now'), {size}, null, n"
    fill(world, number, f"messages select {row}")
    fill(world, number, "deliveries select n, 'bob', 'demo', null, null, 0")
    with team_store(world) as store:
        store.execute("update deliveries set receipt = 1")


@contextmanager
def failing(world, event):
    """Whatever stays done when EVENT fails was committed earlier, and so let others in."""
    with team_store(world) as store:
        store.execute(f"create trigger stop before {event} begin select raise(abort, 'no'); end")
    yield
    with team_store(world) as store:
        store.execute("drop trigger stop")


def test_a_large_project_is_deleted_in_slices(world):
    with pair(world) as (alice, bob):
        for n in range(3):
            alice.share(f"r{n}", content="x" * 600_000, permissions=FOR_ALL)
        fill_with_read(world, 50, 1 << 16)
        assert bob.refusal("delete_project") == "DELETE_PERMISSION_DENIED"
        assert rows_in(world, "messages") == 50

        with failing(world, "delete on messages when old.id = 30"):
            assert alice.refusal("delete_project") == "STORE_UNAVAILABLE"
        assert rows_in(world, "messages") == 50 - 16
        assert bob.refusal("send_message", to_agent="alice", **NOTE) == "PROJECT_ARCHIVED"
        with failing(world, "delete on projects"):
            assert alice.refusal("delete_project") == "STORE_UNAVAILABLE"
        assert (rows_in(world, "messages"), rows_in(world, "resources")) == (0, 1)

        assert alice.do("delete_project")["success"]
        assert rows_in(world, "projects") == rows_in(world, "resources") == 0


def test_making_room_and_expiry_go_in_slices(world):
    with pair(world) as (alice, _):
        fill_with_read(world, 9000, 1 << 10)
        with team_store(world) as store:
            store.execute("update projects set bytes = 256 << 20")
        alice.say(1, to_agent="bob")
        assert rows_in(world, "messages") == 9001 - 1025

        with team_store(world) as store:
            store.execute("update messages set created_at = '2000' where id <= 4000")
        with Agent(world, "carol") as carol:
            assert carol.refusal("receive_messages") == "NOT_A_MEMBER"
            assert rows_in(world, "messages where id <= 4000") == 4000 - 1025 - 1024
            for _ in range(2):
                carol.do("status")
            assert rows_in(world, "messages where id <= 4000") == 0


def test_a_member_leaves_in_slices(world):
    with pair(world) as (_, bob):
        fill_with_read(world, 9000, 1 << 10)
        with failing(world, "delete on members"):
            assert bob.refusal("leave_project") == "STORE_UNAVAILABLE"
        assert rows_in(world, "deliveries") == 8192
        assert bob.do("leave_project")["archived_messages"] == 0
        assert rows_in(world, "deliveries") == 0

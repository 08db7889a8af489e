"""Programs that watch a view hear of changes made outside it."""

import os
import signal

import pytest
from harness import is_mounted, processes, wait_until
from harness.inotify import Watcher
from harness.journal import json_lines, picture


@pytest.fixture(params=["run", "mount"])
def watch(request, world):
    """Starts a watcher in either kind of view."""

    def start(*paths, config=None):
        flags = ("--config", world.config_file(config or {}))
        view = world.mount(*flags) if request.param == "mount" else None
        return Watcher(world, *paths, view=view, flags=flags)

    return start


def written(name):
    return {f"modify {name}", f"close {name}"}


def test_each_kind_of_change_raises_its_events(world, watch):
    world.write({"src/old": "", "src/gone": "", "src/empty": None, "src/tool": ""})
    watcher = watch("src")

    for script, events in [
        ("echo more >>src/old", written("src/old")),
        ("chmod +x src/tool", {"attrib src/tool"}),
        ("echo more >>src/tool", {"modify src/tool"}),
        ("echo new >src/new", {"create src/new", *written("src/new")}),
        ("ln -s new src/link; mkfifo src/fifo", {"create src/link", "create src/fifo"}),
        ("mkdir src/folder", {"create src/folder/"}),
        ("rm src/gone; rmdir src/empty", {"delete src/gone", "delete src/empty/"}),
        ("mv src/old moved", {"delete src/old", "create moved", *written("moved")}),
        ("mv src/folder lib", {"from src/folder/", "to lib/"}),
        # The watch has gone along, and is known by its old path.
        ("echo new >lib/file", {"create src/folder/file", *written("src/folder/file")}),
    ]:
        assert set(watcher.after(script)) == events, script


def test_a_watch_on_the_file_itself_hears_that_it_was_replaced_or_deleted(world, watch):
    world.write({"a/saved": "old", "a/deleted": "", "a/folder/file": "", "b/next": "new"})
    watcher = watch("a/saved", "a/deleted", "a/folder")

    assert watcher.after("mv b/next a/saved") == ["attrib a/saved", "gone a/saved"]
    assert watcher.after("rm a/deleted") == ["attrib a/deleted", "gone a/deleted"]
    assert watcher.after("rm -r a/folder")[-1] == "gone a/folder"


def test_what_a_new_folder_already_holds_is_announced(world, watch):
    watcher = watch()
    world.sh("mkdir -p ../new/deep; touch ../new/deep/file; mv ../new .")

    heard = []
    wait_until(lambda: heard.extend(watcher.heard()) or "create new/deep/file" in heard)
    assert [event for event in heard if "create" in event] == [
        "create new/", "create new/deep/", "create new/deep/file"
    ]


def test_a_file_is_reported_closed_only_once_it_is(world, watch):
    watcher = watch()
    with open(world.workspace / "download", "wb", buffering=0) as file:
        file.write(b"half")
        assert set(watcher.heard()) == {"create download", "modify download"}
    assert watcher.heard() == ["close download"]


def test_changes_are_heard_of_even_if_the_view_has_seen_them_first(world, view):
    world.write({"saved": "old", "edited": "old", "deleted": ""})
    watcher = Watcher(world, "saved", view=view)
    (view / "edited").write_text("own")
    watcher.heard()

    (world.workspace / "edited").write_text("outside")
    (world.root / "next").write_text("new")
    (world.root / "next").rename(world.workspace / "saved")
    (world.workspace / "created").touch()
    (world.workspace / "deleted").unlink()
    assert [(view / name).read_text() for name in ("edited", "saved")] == ["outside", "new"]
    assert (view / "created").exists()
    wait_until(lambda: not (view / "deleted").exists())

    events = {"modify edited", "gone saved", "create saved", "create created", "delete deleted"}
    assert events <= set(watcher.heard())


def test_a_checkout_and_changes_through_another_view_are_heard_of(world, watch):
    world.sh("""
        git init -q -b one; mkdir src; for i in $(seq 300); do echo $i >src/$i; done
        git add .; git commit -qm one; git checkout -qb two
        rm src/1??; for file in src/2??; do echo two >$file; done; touch src/new
        git add .; git commit -qm two; git checkout -q one
    """)
    watcher = watch("src")

    heard = set(watcher.after("git checkout -q two"))
    assert {f"delete src/{i}" for i in range(100, 200)} | {"create src/new"} <= heard
    assert {f"modify src/{i}" for i in range(200, 300)} <= heard
    assert not [event for event in heard if event.endswith(("/99", "/300"))]

    other = world.mount(at=world.root / "other")
    assert set(watcher.after("echo 1 >>src/1; rm src/2", other)) == {
        "delete src/2", *written("src/1")
    }


def test_the_views_own_changes_are_reported_once(world):
    world.write({"stored": "linked outside"}, world.root)
    world.sh("ln ../stored shared; ln ../stored twin; touch old; mkdir f")
    view = world.mount()
    watcher = Watcher(world, view=view)

    assert watcher.after("""
        echo 1 >a; echo 2 >>old; chmod 600 a; mv a b; ln b c; ln -s b d; mkdir e; chmod 700 f
        rmdir f; mv c old; rm b d; echo 3 >>shared
    """, view) == [
        "create a", "modify a", "close a", "modify old", "close old", "attrib a", "from a", "to b",
        "create c", "create d", "create e/", "attrib f/", "delete f/", "from c", "to old",
        "delete b", "delete d", "modify shared", "close shared",
    ]


def test_hidden_paths_raise_nothing(world, watch):
    world.write({"private": None, "secret": "", "gone.hid": "", "blocked/a": ""})
    hidden = ["private", "secret", "*.hid"]
    watcher = watch("blocked", config={"hiddenPaths": hidden, "blockedPaths": ["blocked"]})

    assert watcher.after("""
        echo 1 | tee secret new.hid blocked/a blocked/new; rm gone.hid; mv private x.hid
    """) == []
    assert watcher.after("mv x.hid shown") == ["create shown/"]
    assert watcher.after("mv shown private")[-1] == "delete shown/"


@pytest.mark.parametrize("config", [
    {"maxMountOperationsPerSecond": 8, "maxDeletesPerMinute": 1, "onRateLimit": "deny"},
    {"auditLevel": "all"},
])
def test_replays_change_record_and_cost_nothing(world, config):
    world.write({"edited": "", "deleted": "", "folder": None})
    view = world.mount(config=config)
    watcher = Watcher(world, view=view)

    world.sh("echo 1 >edited; rm deleted; rmdir folder; ln -s 1 new; touch $(seq 40) mark")
    before = picture(world.workspace), world.sh("stat -c '%n %z' . *")
    assert "create 40" in watcher.process.stdout.readline()
    assert (picture(world.workspace), world.sh("stat -c '%n %z' . *")) == before

    world.sh("rm 1", view)
    processes.kill(watcher.process.pid)
    watcher.process.wait()
    world.unmount()
    assert world.audit("select distinct path from events where path != '.'") == [("1",)]
    assert world.audit("select count(*) from events where program = 'wardfs'") == [(0,)]
    (run,) = json_lines(world, "runs")
    assert [run[kind] for kind in ("added", "modified", "deleted")] == [0, 0, 1]


def test_a_process_keeps_a_new_folder_that_it_has_entered(world, view):
    watcher = Watcher(world, view=view)
    world.python(f"""
        import os, time
        for name in map(str, range(20)):
            os.mkdir("{world.workspace}/" + name)
            os.chdir("{view}/" + name)
            end = time.monotonic() + 0.03
            while time.monotonic() < end:
                os.getcwd()
    """)
    assert {event.split()[1] for event in watcher.heard()} == {f"{i}/" for i in range(20)}


def test_changes_that_inotify_lost_are_found_by_comparing(world, view):
    world.write({"edited": "", "deleted": "", "busy/a": "", "busy/b": ""})
    watcher = Watcher(world, view=view)
    world.sh("ls -lR", view)
    watcher.heard()
    (guard,) = world.guards()

    processes.freeze(guard)
    with open("/proc/sys/fs/inotify/max_queued_events") as limit:
        for count in range(int(limit.read())):
            os.utime(world.workspace / "busy" / "ab"[count % 2])
    world.sh("echo 1 >edited; rm deleted; touch created")
    os.kill(guard, signal.SIGCONT)

    heard = []
    events = {"modify edited", "delete deleted", "create created"}
    wait_until(lambda: heard.extend(watcher.heard()) or events <= set(heard))


def churn(world):
    """Keeps the guard replaying."""
    return world.spawn_python("""
        import os
        while True:
            for name in map(str, range(500)):
                os.close(os.open(name, os.O_CREAT | os.O_WRONLY))
            for name in map(str, range(500)):
                os.unlink(name)
    """)


def start_replaying(world):
    watcher = Watcher(world, view=world.mount())
    churn(world)
    wait_until(watcher.heard)
    processes.kill(watcher.process.pid)
    watcher.process.wait()
    return world.guards()[0]


def test_a_view_that_is_replaying_can_be_unmounted(world):
    guard = start_replaying(world)
    world.unmount()
    assert not is_mounted(world.mountpoint) and processes.has_ended(guard)


def test_a_view_that_has_left_its_mountpoint_replays_nothing_there(world):
    world.write({"file": "in the workspace"})
    watcher = Watcher(world, view=world.mount())
    world.run("fusermount3", "-uz", world.mountpoint)
    world.write({"file": "underneath"}, world.mountpoint)
    before = picture(world.mountpoint)

    world.sh("rm file; touch new; sleep 0.3")
    processes.kill(watcher.process.pid)
    wait_until(lambda: not world.guards(), "the guard to end")
    assert picture(world.mountpoint) == before


@pytest.mark.parametrize("attempt", range(5))
def test_a_guard_that_is_killed_while_replaying_ends_without_its_lifeline(world, attempt):
    guard = start_replaying(world)
    processes.kill(*processes.children(guard))
    processes.kill(guard)
    wait_until(lambda: processes.has_ended(guard), "the guard to end")


@pytest.mark.parametrize("recursive", ["false", "true"])
def test_node_hears_of_an_edit_and_reads_the_new_content(world, recursive):
    world.write({"src/app.js": "0"})
    node = world.spawn(world.binary, "run", "--", "node", "-e", f"""
        const fs = require("fs");
        fs.watch("src", {{ recursive: {recursive} }}, (_, name) => {{
            if (name == "app.js") console.log(fs.readFileSync("src/app.js", "utf8"));
        }});
        setTimeout(() => console.log("0"), 100);
    """)
    for content, script in enumerate(["", "printf 1 >src/app.js", "sed -i s/1/2/ src/app.js"]):
        world.sh(script)
        assert f"{content}\n" in iter(node.stdout.readline, "")

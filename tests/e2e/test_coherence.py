"""A view's caches follow changes made outside: an edit by the next open, the rest soon after."""

import mmap
import os
import shutil
import stat
import time

import pytest

from harness import Link, snapshot, wait_until, write_tree
from harness.surroundings import other_filesystem, private_namespaces

TREE = {"folder/file": "before", "folder/deep/leaf": "leaf", "folder/link": Link("file")}


@pytest.fixture
def view(world):
    """A view of TREE, all of it in the kernel's caches."""
    world.write(TREE)
    mounted = world.mount()
    assert snapshot(mounted) == snapshot(world.workspace)
    return mounted


@pytest.fixture(params=["real directory", "other view"])
def outside(request, world, view):
    if request.param == "other view":
        return world.mount(at=world.root / "other")
    return world.workspace


def wait_until_same(view, real):
    def same():
        try:
            return snapshot(view) == snapshot(real)
        except OSError:  # a name that was listed just before the news came
            return False

    wait_until(same, "the view to catch up")


def test_the_next_open_sees_an_edit(view, outside):
    for content in ["longer than before", "short", "", "x" * 10000] * 10:
        (outside / "folder/file").write_text(content)
        assert (view / "folder/file").read_text() == content


def test_the_next_open_sees_an_edit_that_keeps_size_and_time(view, outside):
    with open(outside / "folder/file", "r+b", 0) as file:
        for number in range(200):
            os.pwrite(file.fileno(), b"%06d" % number, 0)
            os.utime(file.fileno(), (1, 1))
            assert (view / "folder/file").read_bytes() == b"%06d" % number


def test_the_next_open_sees_a_replacement(view, outside):
    for number in range(100):
        (outside / "next").write_text(str(number))
        (outside / "next").rename(outside / "folder/file")
        assert (view / "folder/file").read_text() == str(number)


def test_the_next_open_sees_a_file_deleted_and_made_again(view, outside):
    for number in range(100):
        (outside / "folder/file").unlink()
        (outside / "folder/file").write_text(str(number))
        assert (view / "folder/file").read_text() == str(number)


def test_the_next_open_sees_an_edit_through_a_link_beyond_the_workspace(world, view):
    os.link(world.workspace / "folder/file", world.root / "twin")
    assert (view / "folder/file").read_text() == "before"
    (world.root / "twin").write_text("edited")
    assert (view / "folder/file").read_text() == "edited"


def test_writing_a_file_that_was_just_deleted_makes_it_again(world, view):
    for number in range(100):
        (world.workspace / "folder/file").unlink()
        (view / "folder/file").write_text(str(number))
        assert (world.workspace / "folder/file").read_text() == str(number)


def test_appending_to_a_file_that_just_appeared_keeps_its_content(world, view):
    for name in map(str, range(100)):
        assert not (view / name).exists()
        (world.workspace / name).write_text("outside ")
        with open(view / name, "a") as file:
            file.write("inside")
        assert (view / name).read_text() == "outside inside"


def test_an_open_file_shows_what_is_appended(view, outside):
    with open(view / "folder/file", "rb", 0) as follower:
        assert follower.read() == b"before"
        with open(outside / "folder/file", "a") as file:
            file.write("more")
        assert wait_until(follower.read, "the new bytes") == b"more"


def test_a_file_appears_where_none_was_found(view, outside):
    assert not (view / "folder/new").exists()
    (outside / "folder/new").write_text("new")
    wait_until((view / "folder/new").exists)
    assert (view / "folder/new").read_text() == "new"


def test_a_deleted_file_goes(view, outside):
    (outside / "folder/file").unlink()
    wait_until(lambda: not (view / "folder/file").exists())


def test_attributes_follow(view, outside):
    def attributes():
        status = (view / "folder/file").stat()
        return stat.S_IMODE(status.st_mode), status.st_size, status.st_mtime

    os.truncate(outside / "folder/file", 2)
    os.utime(outside / "folder/file", (5, 5))
    (outside / "folder/file").chmod(0o600)
    (outside / "folder").chmod(0o750)
    outside.chmod(0o710)
    wait_until(lambda: attributes() == (0o600, 2, 5))
    wait_until(lambda: stat.S_IMODE((view / "folder").stat().st_mode) == 0o750)
    wait_until(lambda: stat.S_IMODE(view.stat().st_mode) == 0o710)


def test_a_folders_own_time_and_link_count_follow(world, view):
    def attributes(base):
        status = (base / "folder").stat()
        return status.st_mtime_ns, status.st_nlink

    (world.workspace / "folder/new").mkdir()
    wait_until(lambda: attributes(view) == attributes(world.workspace))


def test_listings_follow(view, outside):
    def wait_for(*names):
        wait_until(lambda: sorted(os.listdir(view / "folder")) == sorted(names), f"{names}")

    (outside / "folder/new").touch()
    wait_for("deep", "file", "link", "new")
    (outside / "folder/new").rename(outside / "folder/renamed")
    wait_for("deep", "file", "link", "renamed")
    (outside / "folder/file").unlink()
    wait_for("deep", "link", "renamed")


@pytest.mark.parametrize("script", [
    "mv folder renamed",
    "mv folder/deep .",
    "mv folder old; mkdir -p folder/deep; echo other > folder/deep/leaf",
    "rm -r folder; echo file > folder",
    "rm folder/file; mkdir folder/file; echo inner > folder/file/inner",
    "ln -sfn deep/leaf folder/link",
    "mkdir -p a/b/c; echo new > a/b/c/file",
])
def test_a_reshaped_tree_follows(world, view, script):
    world.sh(script)
    wait_until_same(view, world.workspace)
    world.sh("find . -type d -exec touch {}/later ';'")
    wait_until_same(view, world.workspace)


def test_a_working_directory_survives_a_rename_outside(world, view):
    script = "echo in; read -r _; cat leaf; touch new"
    shell = world.spawn("sh", "-c", script, cwd=view / "folder/deep")
    assert shell.stdout.readline() == "in\n"
    (world.workspace / "folder").rename(world.workspace / "renamed")
    wait_until((view / "renamed/deep").exists)
    assert shell.communicate("\n") == ("leaf", "")
    assert (world.workspace / "renamed/deep/new").exists()


def test_a_burst_larger_than_the_event_queue_is_not_lost(world, view):
    (guard,) = world.guards()
    world.python(f"""
        import os, signal
        os.kill({guard}, signal.SIGSTOP)
        try:
            for turn in range(int(open("/proc/sys/fs/inotify/max_queued_events").read()) + 1):
                os.utime(["folder/file", "folder/deep"][turn % 2])
            os.rename("folder/deep/leaf", "folder/deep/last")
        finally:
            os.kill({guard}, signal.SIGCONT)
    """)
    wait_until(lambda: not (view / "folder/deep/leaf").exists())
    wait_until_same(view, world.workspace)


@pytest.mark.parametrize("writer", ["same view", "other view", "real directory"])
@pytest.mark.parametrize("look", ["read", "stat"])
def test_a_reader_racing_replacements_always_gets_one_whole_version(world, view, writer, look):
    folder = {"same view": view, "real directory": world.workspace}.get(writer)
    replacer = world.spawn_python("""
        import os
        for turn in range(1000):
            version = turn % 9 + 1
            with open("next", "wb") as file:
                file.write(bytes([version]) * 3000 * version)
            os.rename("next", "folder/file")
    """, cwd=folder or world.mount(at=world.root / "other"))
    while replacer.poll() is None:
        if look == "stat":
            assert (view / "folder/file").stat().st_size > 0
            continue
        content = (view / "folder/file").read_bytes()
        assert content == b"before" or (content and content == content[:1] * 3000 * content[0])
    assert replacer.communicate() == ("", "")
    assert (view / "folder/file").read_bytes() == b"\1" * 3000


def test_changes_on_both_sides_at_once_end_in_agreement(world, view):
    churn = """
        import contextlib, os, random, sys
        from pathlib import Path
        dice = random.Random(sys.argv[1])
        def path():
            return Path(*dice.choices("ab", k=dice.randint(1, 3)))
        actions = [
            lambda: path().write_text(str(dice.random())), lambda: path().read_text(),
            lambda: path().mkdir(), lambda: path().rmdir(), lambda: path().unlink(),
            lambda: path().rename(path()), lambda: os.listdir(path()),
        ]
        for _ in range(4000):
            with contextlib.suppress(OSError):
                dice.choice(actions)()
    """
    workers = [
        world.spawn_python(churn, str(seed), cwd=folder)
        for seed, folder in enumerate([view, view, world.workspace])
    ]
    assert [worker.communicate() for worker in workers] == [("", "")] * 3
    wait_until_same(view, world.workspace)


def test_a_filesystem_that_raises_no_events_is_still_followed(world):
    source = world.root / "source"
    write_tree(source, TREE)
    with other_filesystem(world, source, at=world.workspace):
        view = world.mount()
        assert snapshot(view) == snapshot(source)
        (source / "folder/file").write_text("edited")
        assert (view / "folder/file").read_text() == "edited"
        shutil.rmtree(source / "folder/deep")
        (source / "folder/new").touch()
        wait_until_same(view, source)


@pytest.mark.parametrize("limit", ["max_inotify_watches=3", "max_inotify_instances=0"])
def test_changes_are_followed_when_inotify_runs_out(world, limit):
    setting, value = limit.split("=")
    world.write({f"{number}/old": "before" for number in range(20)})
    world.run(*private_namespaces(world), "bash", "-euc", f"""
        echo {value} > /proc/sys/user/{setting}
        view={world.mountpoint}
        wardfs mount . $view
        trap 'wardfs unmount $view' EXIT
        diff -r . $view
        for folder in *; do
            test ! -e $view/$folder/new
            echo edited > $folder/old; cmp $folder/old $view/$folder/old
            mv $folder/old $folder/new
        done
        until diff -r . $view && ! stat $view/*/old; do ((SECONDS < 30)); sleep 0.1; done
    """)


def test_write_through_an_outside_mapping_shows_once_that_is_closed(world):
    world.write({"a": "a"})
    view = world.mount()
    with open(world.workspace / "a", "r+b") as file, mmap.mmap(file.fileno(), 1) as mapping:
        mapping[0:1] = b"b"
        time.sleep(0.05)  # until the stamp is old enough to be trusted
        assert (view / "a").read_text() == (view / "a").read_text() == "b"
        mapping[0:1] = b"c"
    wait_until(lambda: (view / "a").read_text() == "c")


def test_open_finds_the_file_in_a_swapped_folder_though_the_old_one_is_still_open(world):
    world.write({"d/f": "old"})
    view = world.mount()
    with open(view / "d/f"):
        (world.workspace / "d").rename(world.workspace / "d0")
        world.write({"d/f": "new"})
        assert (view / "d/f").read_text() == "new"


@pytest.mark.parametrize("held_open", [False, True])
def test_cached_name_never_leads_to_the_file_that_took_over_its_inode(world, held_open):
    view, real = world.mount(), world.workspace
    for number in range(50):
        old, new = f"old{number}", f"new{number}"
        (real / old).write_text("first")
        with open(view / old) as held:
            if held_open:
                (real / old).rename(real / new)
                (real / old).write_text("second")
            else:
                held.close()
                (real / "draft").write_text("second")
                (real / "draft").rename(real / old)
                (real / new).write_text("first")  # most filesystems reuse the number at once
            assert (view / new).read_text() == "first"
            assert (view / old).read_text() == "second"


def test_open_to_create_never_fails_on_a_file_that_is_being_made_outside(world):
    view = world.mount()
    for number in range(200):
        assert not (view / str(number)).exists()
    writer = world.spawn_python(
        """
        import time
        for number in range(200):
            with open(str(number), "wb", buffering=0) as file:
                print(number)
                end = time.monotonic() + 0.002
                while time.monotonic() < end:
                    file.write(b"x")
        """
    )
    for line in writer.stdout:
        open(view / line.strip(), "a").close()
    assert writer.wait() == 0


@pytest.mark.parametrize("moved", ["top", "top/inner"])
def test_no_change_follows_a_folder_that_was_just_moved_out(world, view, moved):
    for attempt in range(20):
        away = world.root / f"away{attempt}"
        world.write({f"top/inner/{attempt}": ""})
        wait_until((view / f"top/inner/{attempt}").exists, "this attempt's folder to show")
        folder = os.open(view / "top/inner", os.O_PATH)
        os.mkdir("before", dir_fd=folder)
        (world.workspace / moved).rename(away)
        with pytest.raises(OSError):
            os.mkdir("after", dir_fd=folder)
        os.close(folder)
        assert not list(away.rglob("after"))

"""What programs do with names: links, renames, listings and special files."""

import errno
import os
import select
import socket
import stat

import pytest

from harness import Link, libc, raises_errno, snapshot, write_tree
from harness.surroundings import other_filesystem


def test_hard_links_are_one_file(view):
    (view / "folder").mkdir()
    first, second = view / "first", view / "folder/second"
    first.write_text("one\n")
    os.link(first, second)
    assert second.stat().st_size == 4
    with open(first, "a") as file:
        file.write("two\n")
    assert first.stat() == second.stat()
    assert (second.stat().st_nlink, second.read_text()) == (2, "one\ntwo\n")
    first.unlink()
    assert (second.stat().st_nlink, second.read_text()) == (1, "one\ntwo\n")


def test_a_hard_link_outlives_the_name_that_was_seen_last(world):
    world.write({"first": "content"})
    os.link(world.workspace / "first", world.workspace / "second")
    view = world.mount()
    assert (view / "first").stat().st_ino == (view / "second").stat().st_ino
    (view / "second").unlink()
    (view / "first").chmod(0o600)
    assert (view / "first").read_text() == "content"


def test_a_refused_hard_link_tells_installers_to_copy(world):
    world.write({"store/file": "content"})
    view = world.mount(config={"readOnlyPaths": ["store"]})
    with raises_errno(errno.EXDEV):
        os.link(view / "store/file", view / "file")


@pytest.mark.parametrize("target", ["../@babel/parser/bin/x.js", "missing", "./a//b/", "link"])
def test_a_symlink_keeps_its_target_verbatim(world, view, target):
    (view / "bin").mkdir()
    os.symlink(target, view / "bin/link")
    assert (view / "bin/link").lstat().st_size == len(target)
    assert os.readlink(view / "bin/link") == os.readlink(world.workspace / "bin/link") == target


def test_symlinks_are_followed(world):
    world.write({"real/file": "content", "alias": Link("real"), "dangling": Link("real/new")})
    view = world.mount()
    (view / "dangling").write_text("made")
    assert (view / "alias/file").read_text() == "content"
    assert (view / "alias/new").read_text() == "made"


@pytest.mark.parametrize("make", [
    lambda path: path.touch(),
    lambda path: path.mkdir(),
    lambda path: path.symlink_to("target"),
    lambda path: os.link(path.with_name("target"), path),
    os.mkfifo,
], ids=["create", "mkdir", "symlink", "link", "mkfifo"])
def test_a_new_name_has_the_real_attributes_at_once(world, view, make):
    fields = "mode ino nlink uid gid size blocks mtime_ns ctime_ns".split()
    (view / "target").write_text("content")
    make(view / "new")
    seen, real = (view / "new").lstat(), (world.workspace / "new").lstat()
    for field in fields:
        assert getattr(seen, f"st_{field}") == getattr(real, f"st_{field}"), field


def test_an_inode_number_survives_renames_and_is_listed(view):
    write_tree(view, {"folder/file": ""})
    number = (view / "folder/file").stat().st_ino
    (view / "folder/file").rename(view / "folder/renamed")
    (view / "folder").rename(view / "moved")
    assert (view / "moved/renamed").stat().st_ino == number
    assert [entry.inode() for entry in os.scandir(view / "moved")] == [number]


def test_files_of_two_devices_never_share_an_inode_number(world):
    world.write({"here/file": "content", "there": None})
    here, there = world.workspace / "here", world.workspace / "there"
    with other_filesystem(world, here, at=there):
        assert (here / "file").stat().st_ino == (there / "file").stat().st_ino
        view = world.mount()
        assert (view / "there/file").read_text() == "content"
        assert not (view / "here/file").samefile(view / "there/file")


def test_reused_inode_numbers_never_mix_files_up(world, view):
    script = """
        import os, sys
        name = sys.argv[1]
        for turn in range(200):
            content = name * (turn % 7 + 1)
            with open(name, "x") as file:
                file.write(content)
            with open(name) as file:
                assert file.read() == content
            os.unlink(name)
            os.mkdir(name)
            os.rmdir(name)
    """
    workers = [world.spawn_python(script, name, cwd=view) for name in "abc"]
    assert [worker.communicate() for worker in workers] == [("", "")] * 3
    assert os.listdir(view) == []


def test_a_working_directory_follows_its_folder(world, view):
    output = world.sh("""
        mkdir -p a/b; cd a/b; mv ../../a ../../moved; echo content > file; pwd -P; ls ../..
    """, view)
    assert output == f"{view}/moved/b\nmoved\n"
    assert (world.workspace / "moved/b/file").read_text() == "content\n"


def test_rename_replaces_files_and_empty_folders(world, view):
    write_tree(view, {"a/file": "new", "b/file": "old", "empty": None})
    (view / "a/file").rename(view / "b/file")
    (view / "b").rename(view / "empty")
    assert sorted(snapshot(view)) == ["a", "empty", "empty/file"]
    assert (view / "empty/file").read_text() == "new"
    assert snapshot(view) == snapshot(world.workspace)


def test_rename_without_replacing(view):
    write_tree(view, {"a": "a", "b": "b"})
    with raises_errno(errno.EEXIST):
        libc.rename(view / "a", view / "b", libc.RENAME_NOREPLACE)
    libc.rename(view / "a", view / "c", libc.RENAME_NOREPLACE)
    assert {path.name: path.read_text() for path in view.iterdir()} == {"b": "b", "c": "a"}


def test_rename_exchanges_a_file_and_a_folder(world, view):
    write_tree(view, {"a": "file", "sub/b/inner": "inner"})
    libc.rename(view / "a", view / "sub/b", libc.RENAME_EXCHANGE)
    assert (view / "a/inner").read_text() == "inner"
    assert (view / "sub/b").read_text() == "file"
    assert snapshot(view) == snapshot(world.workspace)


def test_the_real_filesystems_errors_come_through(view):
    write_tree(view, {"full/file": "", "other": None})
    with raises_errno(errno.ENOTEMPTY):
        (view / "full").rmdir()
    with raises_errno(errno.ENOTEMPTY, errno.EEXIST):
        (view / "other").rename(view / "full")
    with raises_errno(errno.ENAMETOOLONG):
        (view / ("n" * 256)).touch()


def test_any_bytes_make_a_name(world, view):
    names = ["n" * 255, "line\nbreak", "\x1b[2J", " ", "-rf", "a\\b", "*", "é", "e\u0301", "...",
             "Case", "case", os.fsdecode(b"\xff\xfe")]
    write_tree(view, {name: os.fsencode(name) for name in names})
    assert sorted(os.listdir(view)) == sorted(os.listdir(world.workspace)) == sorted(names)
    assert [(view / name).read_bytes() for name in names] == list(map(os.fsencode, names))


def test_a_deep_tree_is_made_read_and_removed(world, view):
    deep = "/".join(["folder"] * 200)
    assert world.sh(f"mkdir -p {deep}; echo x > {deep}/f; cat {deep}/f", view) == "x\n"
    world.sh("rm -r folder", view)
    assert os.listdir(world.workspace) == []


def test_a_listing_has_dot_entries_and_types(world):
    world.write({"file": "", "folder": None, "link": Link("file")})
    output = world.sh("ls -a --file-type", world.mount())
    assert output.split() == ["./", "../", "file", "folder/", "link@"]


@pytest.mark.parametrize("hiding", [False, True], ids=["all", "some hidden"])
def test_a_long_listing_skips_and_repeats_nothing(world, hiding):
    names = [f"{number}{'-' * (number % 90)}.{'ab'[number % 3 > 0]}" for number in range(1500)]
    world.write(dict.fromkeys(names, ""))
    view = world.mount(config={"hiddenPaths": ["*.b"] if hiding else []})
    expected = sorted(name for name in names if not (hiding and name.endswith(".b")))
    for _ in range(3):
        assert sorted(os.listdir(view)) == expected


def test_deleting_while_listing_misses_nothing(world):
    world.write({f"folder/file-{number}": "" for number in range(1500)})
    view = world.mount()
    for entry in os.scandir(view / "folder"):
        os.unlink(entry)
    assert os.listdir(world.workspace / "folder") == []


def test_a_rewound_listing_shows_changes(view):
    (view / "old").touch()
    folder = os.open(view, os.O_RDONLY)
    try:
        assert os.listdir(folder) == ["old"]
        (view / "new").touch()
        (view / "old").unlink()
        assert os.listdir(folder) == ["new"]
    finally:
        os.close(folder)


def test_a_fifo_carries_data(world, view):
    assert world.sh("mkfifo pipe; echo through > pipe & cat pipe", view) == "through\n"
    assert (world.workspace / "pipe").is_fifo()


def test_a_socket_carries_data(world, view):
    with socket.socket(socket.AF_UNIX) as server, socket.socket(socket.AF_UNIX) as client:
        server.bind(str(view / "socket"))
        server.listen()
        client.connect(str(view / "socket"))
        client.sendall(b"through")
        with server.accept()[0] as peer:
            assert peer.recv(100) == b"through"
    assert (world.workspace / "socket").is_socket()


@pytest.mark.parametrize("kind", [stat.S_IFCHR, stat.S_IFBLK], ids=["character", "block"])
def test_device_nodes_are_refused(world, view, kind):
    with raises_errno(errno.EPERM):
        os.mknod(view / "device", kind | 0o600, os.makedev(1, 3))
    assert os.listdir(world.workspace) == []


def test_a_watcher_sees_changes_made_through_the_view(view):
    with open(libc.inotify_watch(view, libc.IN_CREATE), "rb", 0) as events:
        (view / "noticed").touch()
        assert select.select([events], [], [], 15)[0]
        assert b"noticed" in events.read(4096)

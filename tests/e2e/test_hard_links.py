"""A change in the workspace never reaches a file outside it through a hard link."""

import os
from errno import EACCES

import pytest
from harness import Link, libc, raises_errno, wait_until
from harness.batches import rolled_back, serve, write
from harness.jails import jailed, jailed_python
from harness.journal import picture, run_script, undo
from harness.mcp import Client

IN_MODIFY = 2

# Each is applied to a file of its own name.
CHANGES = {
    "append": "open(f, 'a').write('more')",
    "overwrite": "os.pwrite(os.open(f, os.O_RDWR), b'new', 1)",
    "empty": "os.open(f, os.O_RDONLY | os.O_TRUNC)",
    "truncate": "os.truncate(f, 2)",
    "allocate": "os.posix_fallocate(os.open(f, os.O_WRONLY), 0, 9000)",
    "copy": "os.copy_file_range(os.open('source', os.O_RDONLY), os.open(f, os.O_WRONLY), 3)",
    "map": "m = mmap.mmap(os.open(f, os.O_RDWR), 0); m[:3] = b'new'; m.flush()",
    "chmod": "os.chmod(f, 0o600)",
    "fchmod": "os.fchmod(os.open(f, os.O_RDONLY), 0o600)",
    "utime": "os.utime(f, (7, 7))",
    "touch": "os.utime(f)",
    "setxattr": "os.setxattr(f, 'user.note', b'new')",
    "removexattr": "os.removexattr(f, 'user.note')",
}


def link_from_store(world, *names):
    """Returns the store, which is outside the workspace and has a hard link to each of NAMES."""
    store = world.root / "store"
    world.write({f"store/{name}": "original" for name in names}, world.root)
    for name in names:
        os.setxattr(store / name, "user.note", b"kept")
        os.utime(store / name, (5, 5))
    world.sh(f"cp -al {store}/. .")
    return store


def inode(path):
    return path.lstat().st_ino


def without_times(entries):
    return {name: entry | {"modified": None} for name, entry in entries.items()}


def test_every_change_has_its_usual_effect_and_none_outside(world):
    store = link_from_store(world, *CHANGES)
    world.write({"source": "SOURCE"})
    world.sh(f"cp -a . {world.root}/plain")
    stored, before = picture(store), picture(world.workspace)
    script = "import mmap, os\n" + "\n".join(f"f = {n!r}; {c}" for n, c in CHANGES.items())

    world.python(script, world.root / "plain")
    jailed_python(world, script)
    assert picture(store) == stored
    after = picture(world.workspace)
    assert without_times(after) == without_times(picture(world.root / "plain"))
    assert after["."] == before["."] and after["chmod"]["modified"] == 5 * 10**9
    assert after["utime"]["modified"] == 7 * 10**9 < after["touch"]["modified"]

    undo(world)
    assert picture(world.workspace) == before and picture(store) == stored


@pytest.mark.root  # to give files away
def test_owners_change_within_only_also_of_links_and_fifos(world, view):
    store = link_from_store(world, "file")
    world.write({"link": Link("file")}, store)
    world.sh(f"mkfifo {store}/fifo; chown -h 7:7 {store}/*; cp -al {store}/link {store}/fifo .")
    stored = picture(store)

    world.sh("chown -h 8 file link fifo", view)
    assert picture(store) == stored
    assert picture(world.workspace) | {".": None} == {
        name: None if name == "." else entry | {"owner": (8, 7)} for name, entry in stored.items()
    }


def test_names_within_stay_one_file_even_those_never_looked_up(world):
    store = link_from_store(world, "file")
    world.sh("mkdir -p node_modules/a closed; ln file node_modules/a/twin; ln file closed/x")
    world.sh("chmod 555 closed")

    assert jailed(world, "echo ! >>file; cat closed/x").stdout == "original!\n"
    after = picture(world.workspace)
    assert after["file"]["names"] == ["closed/x", "file", "node_modules/a/twin"]
    assert after["closed"]["mode"] == "dr-xr-xr-x"
    assert (store / "file").read_text() == "original"


def test_links_that_lie_within_are_not_broken_however_they_came(world, view):
    world.write({"a": "", "moved/b": "", "c": ""})
    world.sh("mkdir deep; ln a deep/a; ln moved/b b")
    inodes = [inode(world.workspace / name) for name in "abc"]

    world.sh("echo 1 >>a", view)
    world.sh("mv moved elsewhere")
    world.sh("echo 2 >>b", view)
    world.sh("ln c deep/c")
    world.sh("echo 3 >>c; touch d; ln d e; ln d D; echo 4 >>d", view)

    assert [inode(world.workspace / name) for name in "abc"] == inodes
    assert world.sh("cat deep/a elsewhere/b deep/c e D") == "1\n2\n3\n4\n4\n"


def test_a_name_that_has_left_the_workspace_is_outside(world, view):
    world.sh("mkdir folder; echo 1 >a; ln a folder/a")
    world.sh("echo 2 >>a", view)
    world.sh("mv folder ..")
    world.sh("echo 3 >>a", view)

    assert world.sh("cat a ../folder/a") == "1\n2\n3\n1\n2\n"


def test_open_files_and_their_locks_go_on_as_if_nothing_happened(world):
    store = link_from_store(world, "file")
    holder = world.spawn_python("""
        import fcntl, mmap, os
        reader = os.open("file", os.O_RDONLY)
        mapping = mmap.mmap(reader, 0, prot=mmap.PROT_READ)
        fcntl.flock(reader, fcntl.LOCK_EX)
        fcntl.lockf(reader, fcntl.LOCK_SH, 2, 3)
        number = os.fstat(reader).st_ino
        writer = os.open("file", os.O_RDWR)
        os.write(writer, b"O")
        os.posix_fadvise(reader, 0, 0, os.POSIX_FADV_DONTNEED)
        numbers = {number, os.fstat(writer).st_ino, *(entry.inode() for entry in os.scandir())}
        print(os.read(reader, 9).decode(), mapping[:].decode(), len(numbers))
        input()
    """, cwd=world.mount())
    assert holder.stdout.readline() == "Original Original 1\n"

    probe = """
        import fcntl
        def is_free(lock, *span):
            try:
                return lock(open("file", "r+"), fcntl.LOCK_EX | fcntl.LOCK_NB, *span) is None
            except OSError:
                return False
        print(*(int(is_free(fcntl.lockf, 1, at)) for at in range(2, 6)), is_free(fcntl.flock))
    """
    assert world.python(probe) == "1 0 0 1 False\n"
    assert world.python(probe, store) == "1 1 1 1 True\n"


def test_the_original_and_its_copy_never_show_one_inode_number(world, view):
    store = link_from_store(world, "file")
    world.sh("echo more >>file", view)
    os.link(store / "file", world.workspace / "again")

    wait_until((view / "again").exists)
    assert inode(view / "again") != inode(view / "file")


def test_a_link_that_is_made_while_the_file_is_open_is_broken_too(world, view):
    with open(view / "log", "wb", buffering=0) as log:
        log.write(b"one ")
        os.link(world.workspace / "log", world.root / "snapshot")
        log.write(b"two ")
        with open(libc.inotify_watch(world.workspace, IN_MODIFY), "rb") as events:
            log.write(b"three")
            assert events.read1()[16:].rstrip(b"\0") == b"log"

    assert world.sh("cat log; echo; cat ../snapshot") == "one two three\none "


def test_a_descriptor_does_not_reach_the_outside_once_its_name_has_gone(world):
    store = link_from_store(world, "a", "b")
    stored = picture(store)

    assert jailed_python(world, """
        import os
        a, b = os.open("a", os.O_RDONLY), os.open("b", os.O_RDONLY)
        os.unlink("a"), os.unlink("b")
        os.fchmod(a, 0o600)
        os.write(os.open(f"/proc/self/fd/{b}", os.O_WRONLY), b"O")
        print(oct(os.fstat(a).st_mode), os.read(b, 9).decode())
    """).stdout == "0o100600 Original\n"
    assert picture(store) == stored


def test_a_descriptor_does_not_reach_what_another_view_has_kept(world, view):
    world.write({"file": "original"})
    other = world.mount(at=world.root / "other")
    with open(view / "file", "r+b", buffering=0) as file:
        (other / "file").unlink()
        file.write(b"O")
        assert os.pread(file.fileno(), 9, 0) == b"Original"

    undo(world, "2")
    assert (world.workspace / "file").read_text() == "original"


def test_what_changes_nothing_makes_no_copy(world):
    store = link_from_store(world, "file")
    stored = (store / "file").stat()

    jailed_python(world, """
        import errno, os
        status = os.stat("file")
        os.chmod("file", status.st_mode)
        os.chown("file", status.st_uid, status.st_gid)
        os.utime("file", (5, 5))
        os.setxattr("file", "user.note", b"kept")
        try:
            os.removexattr("file", "user.missing")
        except OSError as error:
            assert error.errno == errno.ENODATA
        os.rename("file", "moved")
        os.link("moved", "twin")
    """)
    assert inode(world.workspace / "moved") == stored.st_ino


def test_work_in_a_local_clone_leaves_the_objects_shared_and_untouched(world):
    origin = world.root / "origin"
    world.sh(f"""
        git init -q {origin}; cd {origin}; echo 1 >packed; git add .; git commit -qm 1; git gc -q
        echo 2 >loose; git add .; git commit -qm 2; touch -d @5 .git/objects/*/*
        git clone -q . {world.workspace}
    """)
    stored = picture(origin / ".git/objects")

    jailed(world, "cp packed a; cp loose b; git add .; git commit -qm 3; git fsck --strict")
    assert picture(origin / ".git/objects") == stored
    assert world.sh("find .git/objects/?? .git/objects/pack -type f -links 1", origin) == ""


@pytest.mark.root  # for files of two users
def test_a_copy_gives_no_more_rights_and_a_failure_to_copy_is_explained(user_world):
    world = user_world
    store = link_from_store(world, "theirs", "fixed/mine")
    os.chown(store / "theirs", 0, 0)
    os.chown(world.workspace / "fixed", 0, 0)
    stored = picture(store)

    said = jailed(world, """
        exec 2>&1
        ! chmod 666 theirs && ! touch theirs && ! truncate -s 0 theirs && ! tee fixed/mine
    """).stdout.splitlines()
    assert [line.rpartition(": ")[2] for line in said] == [
        "Operation not permitted", *["Permission denied"] * 3
    ]
    assert world.audit("select path, rule from denials") == [("fixed/mine", "outside-hard-link")]
    assert picture(store) == stored and inode(world.workspace / "theirs") == inode(store / "theirs")


def test_a_refused_change_breaks_no_link(world):
    store = link_from_store(world, "file")
    with raises_errno(EACCES):
        (world.mount(config={"readOnlyPaths": ["file"]}) / "file").write_text("new")
    assert inode(world.workspace / "file") == inode(store / "file")


def test_many_writers_of_a_large_sparse_file_in_two_views_lose_nothing(world, view):
    other = world.mount(at=world.root / "other")
    world.sh("head -c 9M /dev/urandom >big; truncate -s 50M big; ln big ../stored")
    stored = (world.root / "stored").read_bytes()

    world.sh(f"for i in 1 2 3 4; do echo $i >>{view}/big & echo $i >>{other}/big & done; wait")
    content = (world.workspace / "big").read_bytes()
    assert content[: len(stored)] == stored == (world.root / "stored").read_bytes()
    assert sorted(content[len(stored):].split()) == sorted(b"1 2 3 4".split() * 2)
    assert (world.workspace / "big").stat().st_blocks * 512 < 10 * 2**20
    assert os.listdir(world.workspace) == ["big"]


def test_tools_and_their_rollback_leave_the_outside_alone(world):
    store = link_from_store(world, "w/a", "w/b", "w/c", "w/d")
    stored = picture(store)

    with Client(world) as client:
        client.text("append_file", path="w/a", content="!")
        client.text("write_file", path="w/b", content="new")
        client.text("fs_set_attributes", path="w/c", mode="600")
    with serve(world) as client:
        rolled_back(client, write("w/d", "new"))
    assert world.sh("cd w; cat a b d; stat -c %a c") == "original!neworiginal600\n"
    assert picture(store) == stored


def test_undo_does_not_write_into_a_later_snapshot(world):
    world.write({"written": "old", "altered": "old"})
    world.sh("ln written twin")
    before = picture(world.workspace)
    run_script(world, "echo new >written; chmod 600 altered")
    world.sh("cp -al . ../snapshot")
    snapshot = picture(world.root / "snapshot")

    undo(world)
    assert picture(world.workspace) == before
    assert picture(world.root / "snapshot") == snapshot


def test_undo_joins_names_that_were_changed_before_and_after_the_link_broke(world):
    store = link_from_store(world, "a")
    world.sh("ln a b; ln a c")
    stored, before = picture(store), picture(world.workspace)

    run_script(world, "rm a; mv c d; echo new >b")
    undo(world)
    assert picture(world.workspace) == before and picture(store) == stored

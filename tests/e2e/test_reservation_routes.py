"""What one agent has reserved, another cannot change by any route."""

import json
import mmap
import os
import random
import re
import select
from contextlib import suppress
from errno import EACCES, EXDEV

import pytest
from harness import Link, libc, raises_errno, wait_until
from harness.batches import BATCH, SETTINGS, delete, held_batch, move, write
from harness.jails import jailed
from harness.journal import picture
from harness.mcp import error_of
from harness.reservations import Agent

TREE = {"src/held.c": "held", "src/free.h": "free", "docs/guide/a.md": "a", "spare/b": "b"}
IN_OPEN = 0x20


@pytest.fixture
def alice(world):
    world.write(TREE)
    with Agent(world, "alice") as agent:
        yield agent


@pytest.fixture
def bob(world, alice):
    return world.mount("--agent", "bob")


def test_no_system_call_changes_what_is_reserved(world, alice, bob):
    world.write({"shortcut": Link("src/held.c"), "way": Link("src"), "stage/lib/new.c": ""})
    world.write({"hollow": None, "outer/inner/x.gen": ""})
    os.setxattr(world.workspace / "src/held.c", "user.old", b"1")
    alice.reserve("src/*.c", "docs", "lib/new.c", "hollow/later", "**/inner/*.gen")
    before = picture(world.workspace)
    held, free = bob / "src/held.c", bob / "src/free.h"

    routes = {
        "write": lambda: held.write_text("x"),
        "append": lambda: held.open("a"),
        "truncate": lambda: os.truncate(held, 0),
        "chmod": lambda: held.chmod(0o600),
        "chown": lambda: os.chown(held, os.getuid(), -1),
        "times": lambda: os.utime(held, (0, 0)),
        "setxattr": lambda: os.setxattr(held, "user.new", b"1"),
        "removexattr": lambda: os.removexattr(held, "user.old"),
        "unlink": held.unlink,
        "create": (bob / "src/new.c").touch,
        "create in other case": (bob / "src/NEW.C").touch,
        "mkdir": (bob / "docs/new").mkdir,
        "mkfifo": lambda: os.mkfifo(bob / "docs/pipe"),
        "deep unlink": (bob / "docs/guide/a.md").unlink,
        "chmod of the folder": lambda: (bob / "docs").chmod(0o700),
        "rename away": lambda: held.rename(bob / "elsewhere"),
        "rename onto": lambda: free.rename(held),
        "rename in": lambda: free.rename(bob / "docs/free.h"),
        "exchange": lambda: libc.rename(free, held, libc.RENAME_EXCHANGE),
        "exchange back": lambda: libc.rename(held, free, libc.RENAME_EXCHANGE),
        "exchange a parent": lambda: libc.rename(bob / "spare", bob / "src", libc.RENAME_EXCHANGE),
        "rename a parent": lambda: (bob / "src").rename(bob / "moved"),
        "rename a parent found by a wildcard": lambda: (bob / "outer").rename(bob / "moved"),
        "plant by a folder": lambda: (bob / "stage/lib").rename(bob / "lib"),
        "plant by a link": lambda: (bob / "lib").symlink_to("stage/lib"),
        "rename the parent of what is to come": lambda: (bob / "hollow").rename(bob / "moved"),
        "hard link in": lambda: os.link(free, bob / "src/twin.c"),
        "symlink in": lambda: (bob / "src/link.c").symlink_to("free.h"),
        "through a symlink": lambda: (bob / "shortcut").write_text("x"),
        "through a linked folder": lambda: (bob / "way/held.c").write_text("x"),
    }
    outcomes = {}
    for name, route in routes.items():
        try:
            outcomes[name] = route()
        except OSError as error:
            outcomes[name] = error.errno
    assert outcomes == dict.fromkeys(routes, EACCES)
    with raises_errno(EXDEV):
        os.link(held, bob / "twin")
    assert not os.access(held, os.W_OK)
    assert picture(world.workspace) == before

    assert held.read_text() == "held"
    world.sh("echo 1 >src/free.h; mkdir src/sub lib; touch src/sub/x.c; mv spare other", bob)
    (bob / "hollow").rmdir()
    (world.workspace / "src/held.c").write_text("by the person")
    alice.release()
    held.write_text("at last")
    (bob / "src").rename(bob / "moved")


@pytest.mark.parametrize("flags", [os.O_WRONLY, os.O_RDWR, os.O_WRONLY | os.O_APPEND])
def test_handle_opened_earlier_stops_and_resumes(world, alice, bob, flags):
    with open(os.open(bob / "src/held.c", flags), "wb", 0) as file:
        with (bob / "src/free.h").open() as source:
            fd = file.fileno()
            file.write(b"H")
            before = picture(world.workspace)
            alice.reserve("src/held.c")

            changes = [
                lambda: file.write(b"x"),
                lambda: os.ftruncate(fd, 0),
                lambda: os.fchmod(fd, 0o600),
                lambda: libc.fallocate(fd, 0, 0, 100),
                lambda: libc.fallocate(
                    fd, libc.FALLOC_FL_PUNCH_HOLE | libc.FALLOC_FL_KEEP_SIZE, 0, 2
                ),
            ]
            if not flags & os.O_APPEND:
                changes.append(lambda: os.copy_file_range(source.fileno(), fd, 4))
                changes.append(lambda: os.sendfile(fd, source.fileno(), 0, 4))
            for change in changes:
                with raises_errno(EACCES):
                    change()
            assert picture(world.workspace) == before
            assert (bob / "src/held.c").read_text() == (world.workspace / "src/held.c").read_text()

            alice.release()
            assert file.write(b"x") == 1


@pytest.mark.parametrize("moved", [("spare/b", "docs/b"), ("spare", "docs/spare")])
def test_handle_stops_when_the_holder_moves_its_file_in(world, alice, bob, moved):
    alice.reserve("docs/")
    with (bob / "spare/b").open("ab", 0) as file:
        file.write(b"1")
        alice.text("move_file", source=moved[0], destination=moved[1])
        for change in (lambda: file.write(b"2"), lambda: os.fchmod(file.fileno(), 0o600)):
            with raises_errno(EACCES):
                change()


def is_refused(change):
    try:
        change()
    except PermissionError:
        return True
    return False


@pytest.mark.parametrize("move", ["mv spare/b docs", "mv spare docs", "ln spare/b docs;rm spare/b"])
def test_handle_stops_when_its_file_is_moved_in_from_outside(world, alice, bob, move):
    alice.reserve("docs/")
    with (bob / "spare/b").open("ab", 0) as file:
        file.write(b"1")
        world.sh(move)
        wait_until(lambda: is_refused(lambda: file.write(b"2")), "the view to notice")


def test_wildcards_leave_git_to_the_others(world, alice, bob):
    git = "git -c user.name=n -c user.email=n@example.com"
    world.sh(f"git init -qb main; git add .; {git} commit -qm first")
    alice.reserve("src/held.c", "**/index.*", "**/*.lock", "**/main*", "**/fix/", "*/*/*/*")

    work = f"""
        git checkout -qb fix/it; echo 1 >src/free.h; git status -s; {git} commit -qam second
        git checkout -q main; git merge -q fix/it; git gc -q; cat src/free.h
    """
    assert world.sh(work, bob) == " M src/free.h\n1\n"
    for pattern in (".git/index*", "."):
        alice.reserve(pattern)
        with raises_errno(EACCES):
            (bob / ".git/index.lock").touch()
        alice.release(pattern)


def test_hard_links_are_held_whenever_they_were_made(world, alice, bob):
    world.sh("ln src/held.c before; ln spare/b spare/twin; echo 1 >c; echo 2 >d")
    alice.reserve("src/held.c", "docs/")
    (bob / "spare/twin").write_text("no name of this one is reserved")

    with (bob / "d").open("ab", 0) as file:
        file.write(b"1")
        alice.text("fs_create_hardlink", source="d", destination="docs/d")
        with raises_errno(EACCES):
            file.write(b"2")
    world.sh("ln docs/guide/a.md after; mkdir stage; ln c stage/c; mv stage docs/stage")

    for name in ("before", "after", "c", "d"):
        for change in (lambda path: path.open("a"), lambda path: path.chmod(0o600)):
            with raises_errno(EACCES):
                change(bob / name)
    with raises_errno(EXDEV):
        os.link(bob / "before", bob / "third")
    assert bob.joinpath("before").read_text() == "held"

    (bob / "before").unlink()
    world.sh("rm docs/stage/c; ln c elsewhere")
    (bob / "c").write_text("free again")


def test_hard_links_into_dependency_folders_are_held(world, alice, bob):
    world.write({"node_modules/kit": None, "c": "", "stage/d": ""})
    world.sh("ln spare/b twin; ln stage/d d")
    own = world.mount("--agent", "alice", at=world.root / "own")
    alice.reserve("node_modules/kit/")

    for name, arrival in [
        ("c", "ln c node_modules/kit/c"),
        ("d", "mv stage node_modules/kit"),
        ("e", "touch node_modules/kit/e; ln node_modules/kit/e e"),
    ]:
        (bob / "twin").write_text("free, and now the folder has been walked")
        world.sh(arrival, own)
        wait_until((bob / name).exists, "the view to show the file")
        with raises_errno(EACCES):
            (bob / name).write_text("x")


def test_reservations_folders_are_walked_once_for_hard_links(world, alice):
    world.write({f"node_modules/{i}/{j}": None for i in range(30) for j in range(30)})
    world.sh("ln spare/b twin; ln src/free.h header; touch deep; ln deep node_modules/7/7/a.md")
    bob = world.mount("--agent", "bob")
    alice.reserve("**/*.md")
    with raises_errno(EACCES):
        (bob / "deep").write_text("x")
    # Knowing both its names, the guard need not look for one outside the workspace either.
    assert (bob / "header").samefile(bob / "src/free.h")

    with open(libc.inotify_watch(world.workspace / "node_modules/9", IN_OPEN), "rb") as openings:
        (bob / "header").write_text("free so far")
        alice.reserve("**/*.md", "src/*.h")
        for name in ("header", "deep"):
            with raises_errno(EACCES):
                (bob / name).write_text("x")
        alice.release("src/*.h")
        (bob / "header").write_text("free again")
        assert not select.select([openings], [], [], 0)[0]

        alice.reserve("**/b")
        with raises_errno(EACCES):
            (bob / "twin").write_text("x")
        assert select.select([openings], [], [], 0)[0]


@pytest.mark.parametrize("name", ["src/held.c", "twin"])
def test_what_was_stored_in_a_mapping_lands_before_the_call_returns(world, alice, bob, name):
    file = world.workspace / "src/held.c"
    os.link(file, world.workspace / "twin")
    with (bob / name).open("r+b") as stream, mmap.mmap(stream.fileno(), 4) as mapping:
        for count in range(20):
            mapping[:] = stored = b"%4d" % count
            assert "warning" not in alice.reserve("src/held.c")
            assert file.read_bytes() == stored
            mapping.flush()
            alice.release()

        alice.reserve("src/held.c")
        mapping[:] = b"late"
        alice.reserve("src/held.c", "other")
        with raises_errno(EACCES):
            mapping.flush()
    assert file.read_bytes() == stored
    world.unmount(bob)
    assert world.audit("select distinct agent, op from denials") == [("bob", "pwrite")]


def test_mapping_made_earlier_cannot_reach_the_disk(world, alice, bob):
    with (bob / "src/held.c").open("r+b") as file:
        mapping = mmap.mmap(file.fileno(), 4)
        alice.reserve("src/held.c")
        mapping[:] = b"lost"
        with raises_errno(EACCES):
            mapping.flush()
        mapping.close()

    alice.release()
    assert (world.workspace / "src/held.c").read_text() == "held"
    assert (bob / "src/held.c").read_text() == "held"


def test_reserving_through_a_symlink_holds_the_link_and_its_target(world, alice, bob):
    world.write({"way": Link("src")})
    assert alice.reserve("way/held.c")["reserved"] == ["way/held.c", "src/held.c"]

    for change in (lambda: (bob / "src/held.c").write_text("x"), (bob / "way").unlink):
        with raises_errno(EACCES):
            change()
    assert alice.release("way/held.c") == ["way/held.c", "src/held.c"]


def test_every_link_of_a_chain_is_held(world, alice, bob):
    links = {"way": "./hop", "hop": "src", "one": "two", "two": "side/../b", "side": "spare/deep"}
    world.write({"spare/deep": None, **{name: Link(text) for name, text in links.items()}})
    assert alice.reserve("way/*.c")["reserved"] == ["way/*.c", "hop/*.c", "src/*.c"]
    assert alice.reserve("one")["reserved"] == ["one", "two", "side", "spare/b"]

    for name in links:
        with raises_errno(EACCES):
            (bob / name).unlink()
    with Agent(world, "carol") as carol:
        carol.reserve("way/free.h")
    alice.release("way/*.c", "one")
    assert alice.listed() == []


def test_tools_are_refused_with_the_holder_reason_and_expiry(world, alice):
    expiry = alice.reserve("src/*.c", "docs", "spare/*.draft", reason="new parser")["expires_at"]
    before = picture(world.workspace)
    edits = [{"oldText": "held", "newText": "x"}]
    calls = [
        ("write_file", dict(path="src/held.c", content="x")),
        ("write_file", dict(path="docs/new.md", content="x")),
        ("append_file", dict(path="src/held.c", content="x")),
        ("edit_file", dict(path="src/held.c", edits=edits)),
        ("move_file", dict(source="src", destination="moved")),
        ("copy_file", dict(source="spare/b", destination="src/b.c")),
        ("fs_copy_directory", dict(source="spare", destination="docs/spare")),
        ("create_directory", dict(path="docs/new")),
        ("fs_set_attributes", dict(path="src/held.c", mode="600")),
        (BATCH, dict(operations=[write("spare/b", "x"), delete("src/held.c")])),
        (BATCH, dict(operations=[move("spare", "docs/spare")])),
    ]
    with Agent(world, "bob") as bob:
        for tool, arguments in calls:
            error = bob.error(tool, **arguments)
            assert error["code"] == "FILE_RESERVED", (tool, error)
            assert f"reserved by alice until {expiry}: new parser" in error["message"]
        assert picture(world.workspace) == before

        assert bob.text("read_text_file", path="src/held.c") == "held"
        assert "reserved by alice" in bob.text("fs_explain_policy", path="src/held.c")
        bob.text("write_file", path="spare/b", content="its draft's name does not count")
    alice.text("edit_file", path="src/held.c", edits=edits)


def test_shell_in_a_jail_is_refused_and_the_holders_is_not(world, alice):
    expiry = alice.reserve("src/held.c", reason="new\x1b[2J parser")["expires_at"]
    holder = f"alice until {expiry}: new\\x1b[2J parser"

    result = jailed(world, "cat src/held.c; sed -i s/h/H/ src/held.c", "--agent=bob", check=False)
    assert (result.returncode, result.stdout) == (4, "held")
    assert f"(reserved:{holder}): ask the holder" in result.stderr
    assert world.audit("select agent, op, path2, rule from denials") == [
        ("bob", "rename", "src/held.c", f"reserved:{holder}")
    ]

    said = world.wardfs("explain", "src/held.c").stdout
    assert f"write  refused: it is reserved by {holder}" in said
    answer = json.loads(world.wardfs("explain", "--json", "src/held.c").stdout)
    assert [view["write"]["allowed"] for view in answer["views"]] == [True]

    jailed(world, "sed -i s/h/H/ src/held.c", "--agent=alice")
    assert (world.workspace / "src/held.c").read_text() == "Held"


def test_undo_leaves_what_another_has_since_reserved(world, alice):
    with Agent(world, "bob") as bob:
        for path in ("src/held.c", "src/free.h", "src/new.c"):
            bob.text("write_file", path=path, content="bob's")
        bob.text(BATCH, operations=[delete("docs/guide/a.md")])
        alice.reserve("src/*.c", "docs")

        assert "another agent has reserved it" in "".join(bob.texts("fs_history", action="undo"))
    assert world.sh("cat src/held.c src/new.c src/free.h; ls docs/guide") == "bob'sbob'sfree"


def test_persons_undo_names_the_reservations_that_it_goes_against(world, alice):
    jailed(world, "echo >src/held.c; echo >src/new.c; mv docs manual", "--agent", "bob")
    alice.reserve("src/*.c", "manual/guide/*.md", "spare")

    said = world.wardfs("undo", "--yes").stderr
    assert said.splitlines() == [
        "wardfs: alice has reserved src/*.c, and this undo changes src/held.c",
        "wardfs: alice has reserved manual/guide/*.md, and this undo changes manual/",
    ]
    assert world.sh("cat src/*.c docs/guide/a.md") == "helda"


def test_rollback_leaves_what_was_reserved_during_its_batch(world, alice):
    world.write({"props/gate": "shut"})
    world.run("truncate", "--size=90M", "props/huge")
    with Agent(world, "bob", **SETTINGS) as bob:
        with held_batch(world, bob, write("src/held.c", "1"), write("spare/b", "2")) as request:
            alice.reserve("src/held.c")
        assert "src/held.c" in json.dumps(error_of(bob.response(request)["result"])["details"])
    assert world.sh("cat src/held.c spare/b") == "1b"


def test_no_write_lands_after_the_call_has_returned(world, alice, bob):
    writer = world.spawn_python(
        """
        import os, itertools
        fd = os.open("src/held.c", os.O_WRONLY)
        print()
        for count in itertools.count():
            try:
                os.pwrite(fd, b"%16d" % count * 65536, 0)
            except PermissionError:
                print(flush=True)
                input()
        """,
        cwd=bob,
    )
    file = world.workspace / "src/held.c"
    writer.stdout.readline()
    for _ in range(20):
        assert "warning" not in alice.reserve("src/held.c")
        with file.open("rb") as stream:
            last = os.pread(stream.fileno(), 16, 16 * 65535)
            writer.stdout.readline()
            assert os.pread(stream.fileno(), 16, 16 * 65535) == last
        alice.release()
        changed = file.stat().st_mtime_ns
        print(file=writer.stdin, flush=True)
        wait_until(lambda: file.stat().st_mtime_ns != changed, "the writer to go on")


def test_random_work_never_changes_a_reserved_path(world, alice, bob):
    chance = random.Random(5)
    top = world.workspace / "top"
    patterns = ["top/a/b/", "top/*/*/c", "top/**/b/a", "top/c"]
    reserved = re.compile(r"a/b(/.*)?|[^/]+/[^/]+/c|(.*/)?b/a|c")

    def somewhere(base):
        return base.joinpath(*chance.choices("abc", k=chance.randint(1, 3)))

    def work(base):
        one, other = somewhere(base), somewhere(base)
        with suppress(OSError):
            chance.choice(
                [
                    lambda: one.mkdir(parents=True),
                    lambda: one.mkdir(parents=True),
                    lambda: one.write_text(str(chance.random())),
                    lambda: one.write_text(str(chance.random())),
                    lambda: one.chmod(chance.choice([0o700, 0o750])),
                    lambda: one.rename(other),
                    lambda: libc.rename(one, other, libc.RENAME_EXCHANGE),
                    lambda: os.link(one, other),
                    one.unlink,
                    one.rmdir,
                ]
            )()
            return True

    def state():
        return {
            name: (path.stat().st_ino, path.stat().st_mode, path.is_file() and path.read_text())
            for path in top.rglob("*")
            if reserved.fullmatch(name := str(path.relative_to(top)))
        }

    done = 0
    for round_ in range(10):
        top = top.with_name(f"top{round_}")
        top.mkdir()
        for _ in range(60):
            work(top)
        alice.reserve(*(pattern.replace("top", top.name) for pattern in patterns))
        before = state()
        wait_until((bob / top.name).exists, "the view to show the folder")
        for step in range(60):
            done += bool(work(bob / top.name))
            assert state() == before, (round_, step)
    assert done > 50

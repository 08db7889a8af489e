"""Links, and the tools that read and set modes, owners, times and extended attributes."""

import json
import os
import random
import stat

import pytest
from harness import Link, snapshot
from harness.mcp import NO_RATE_LIMIT, Client

CASES = 100


@pytest.fixture
def client(world):
    with Client(world, config=NO_RATE_LIMIT) as started:
        yield started


def get(client, path, **options):
    return json.loads(client.text("fs_get_attributes", path=path, **options))


def put(client, path, **options):
    return json.loads(client.text("fs_set_attributes", path=path, **options))


def mode_of(path):
    return stat.S_IMODE(path.stat().st_mode)


def random_path(rng, least=1):
    return "/".join(rng.choices(["a", "b c", "é", "a..b", ".d"], k=rng.randint(least, 3)))


def test_a_symlink_to_anything_inside_is_made_and_is_relative(world, client):
    rng = random.Random(8)
    world.write({"deep/er/est": None, "short": Link("deep/er/est")})
    for case in range(CASES):
        target = world.workspace / random_path(rng, 0) / f"target{case}"
        world.write(rng.choice([{target: "text"}, {target: None}, {}]))
        link = world.workspace / rng.choice(["", "short"]) / random_path(rng, 0) / f"link{case}"
        way = os.path.relpath(target, link.parent.resolve())
        around = os.path.relpath(world.root, link.parent.resolve())
        around += f"/./{target.relative_to(world.root)}"

        given = rng.choice([str(target), way, around])
        text = client.text("fs_create_symlink", linkPath=str(link), targetPath=given)
        assert json.loads(text) == {
            "status": "success",
            "linkPath": str(link),
            "targetPath": str(target),
            "message": "Symbolic link created successfully",
        }
        assert os.readlink(link) == way and link.resolve() == target


def test_a_symlink_to_anything_outside_is_refused(world, client):
    rng = random.Random(9)
    world.write({"workspace-other/file": ""}, world.root)
    world.write({"out": Link(world.root / "workspace-other"), "a/b/top": Link("../..")})
    before = snapshot(world.workspace)
    for _ in range(CASES):
        link = world.workspace / random_path(rng) / "link"
        up = os.path.relpath(world.workspace, link.parent)
        outside = world.root / rng.choice(["", "workspace-other", "home"]) / random_path(rng, 0)
        given = rng.choice([
            str(outside),
            os.path.relpath(outside, link.parent),
            f"{up}/out/{random_path(rng, 0)}",
            f"{up}/a/b/top/../{random_path(rng)}",
        ])
        error = client.error("fs_create_symlink", linkPath=str(link), targetPath=given)
        assert error["code"] == "SYMLINK_ESCAPE" and error["details"]["rule"], (given, error)
    assert snapshot(world.workspace) == before


def test_links_replace_nothing_and_reach_nothing_blocked(world, client):
    world.write({"file": "text", ".env": "", "folder": None, "link": Link("file")})
    before = snapshot(world.workspace)
    for target, name, code in [
        ("file", "link", "FILE_EXISTS"),
        ("file", "folder", "FILE_EXISTS"),
        (".env", "new", "SENSITIVE_FILE_ACCESS"),
        ("file", "new.key", "SENSITIVE_FILE_ACCESS"),
    ]:
        assert client.error("fs_create_symlink", targetPath=target, linkPath=name)["code"] == code
        assert client.error("fs_create_hardlink", source=target, destination=name)["code"] == code
    error = client.error("fs_create_hardlink", source="folder", destination="new")
    assert error["code"] == "NOT_A_FILE"
    assert snapshot(world.workspace) == before

    client.text("fs_create_hardlink", source="link", destination="folder/twin")
    assert (world.workspace / "folder/twin").lstat() == (world.workspace / "file").stat()
    assert get(client, "file")["hardLinks"] == 2


def test_links_are_inspected_and_resolved(world, client):
    links = {"one": "a/two", "a/two": "file", "to-a": "a", "gone": "no", "loop": "loop"}
    world.write({"a/file": "", "out": Link(world.home)} | {k: Link(v) for k, v in links.items()})
    real = f"{world.workspace}/a/file"
    world.write({"a/absolute": Link(real)})

    def described(path):
        found = get(client, path)
        return tuple(map(found.get, ["type", "target", "resolvedPath", "broken"]))

    assert described("one") == ("symlink", "a/two", real, None)
    assert described("to-a/file") == ("file", None, real, None)
    assert described("to-a/absolute") == ("symlink", real, real, None)
    assert described("a") == ("directory", None, None, None)
    assert described("gone") == ("symlink", "no", f"{world.workspace}/no", "FILE_NOT_FOUND")
    assert described("loop") == ("symlink", "loop", None, "SYMLINK_LOOP")
    assert described("out") == ("symlink", None, None, "SYMLINK_ESCAPE")


def test_modes_mean_what_they_do_to_chmod(world, client):
    rng = random.Random(4)

    def clause():
        bits = rng.choice(["".join(rng.sample("rwxXt", rng.randint(0, 3))), rng.choice("ugo")])
        return "".join(rng.sample("ugoa", rng.randint(0, 2))) + rng.choice("+-=") + bits

    script = ["umask 022"]
    for case in range(CASES):
        start = rng.randrange(0o1000)
        world.write(dict.fromkeys([f"ours{case}", f"theirs{case}"], rng.choice(["", None])))
        (world.workspace / f"ours{case}").chmod(start)
        mode = rng.choice([clause(), f"{clause()},{clause()}", f"{rng.randrange(0o2000):o}"])
        put(client, f"ours{case}", mode=mode)
        script.append(f"chmod {start:o} theirs{case}; chmod -- {mode} theirs{case} || true")
    world.sh("\n".join(script))
    for case in range(CASES):
        ours, theirs = (mode_of(world.workspace / f"{w}{case}") for w in ["ours", "theirs"])
        assert ours == theirs, script[case + 1]


@pytest.mark.usefixtures("any_world")
def test_attributes_read_back_as_they_were_set(world, client):
    world.write({"file": "text", "link": Link("file")})
    path = world.workspace / "file"
    os.setxattr(path, "user.old", b"")
    user, group = (54321, 54322) if os.geteuid() == 0 else (os.geteuid(), os.getegid())
    xattrs = [{"name": "user.a", "value": "é\n"}, {"name": "user.b", "hex": "00ff"}]
    xattrs.append({"name": "user.c", "value": ""})
    times = {"accessed": "1970-01-01T00:00:00.250Z", "modified": "2026-03-01T14:30:00.125Z"}

    removals = [{"name": "user.old"}, {"name": "user.never"}]
    owners = {"owner": str(user), "group": str(group)}
    assert put(client, "link", mode="440", xattrs=xattrs + removals, **owners, **times)["changed"]
    status = path.stat()
    assert (mode_of(path), status.st_uid, status.st_gid) == (0o440, user, group)
    assert (status.st_atime, status.st_mtime) == (0.25, 1772375400.125)
    assert os.getxattr(path, "user.b") == b"\0\xff"

    found = get(client, "file")
    assert sorted(found["xattrs"], key=str) == xattrs
    assert found.items() >= (times | {"mode": "440", "size": 4}).items()
    put(client, "file", owner=get(client, ".")["owner"], modified="now")
    assert path.stat().st_uid == os.geteuid() and path.stat().st_mtime != status.st_mtime


def test_a_wrong_attribute_changes_nothing(world, client):
    world.write({"file": ""})
    before = (world.workspace / "file").stat()
    for wrong in [
        *({"mode": mode} for mode in ["", "888", "17777", "u", "u+z", "u+x,", "rwxr-xr-x"]),
        {"owner": "no such user"},
        {"group": "4294967295"},
        {"modified": "2026-02-30"},
        {"xattrs": [{"name": "note", "value": ""}]},
        {"xattrs": [{"name": "user.a", "hex": "abc"}]},
        {"xattrs": [{"name": "user.a", "hex": "", "value": ""}]},
        {"xattrs": [{"name": "user.a", "value": "x" * 70_000}]},
    ]:
        error = client.error("fs_set_attributes", path="file", **{"mode": "600"} | wrong)
        assert error["code"] == "VALIDATION_ERROR", wrong
    assert client.error("fs_set_attributes", path="file")["code"] == "VALIDATION_ERROR"
    assert client.error("fs_set_attributes", path="file", mode="u+s")["details"]["rule"]
    assert (world.workspace / "file").stat() == before


def test_recursion_lists_what_is_blocked_and_follows_no_link(world, client):
    world.write({"outside": ""}, world.root)
    world.write({"t/a/file": "", "t/.env": "", "t/.ssh/key": "", "beside": ""})
    world.write({"t/out": Link(world.root / "outside"), "t/in": Link("../beside")})
    os.setxattr(world.workspace / "t/.env", "user.secret", b"hunter2")

    result = put(client, "t", mode="go=", recursive=True)
    assert (result["status"], result["changed"]) == ("partial", 3)
    assert [os.path.basename(skip["path"]) for skip in result["skipped"]] == [".env", ".ssh"]
    private = {name for name, (mode, _) in snapshot(world.workspace).items() if mode[4:] == "-" * 6}
    assert private == {"t", "t/a", "t/a/file"} and mode_of(world.root / "outside") & 0o077

    found = get(client, "t", recursive=True)
    assert [e["path"] for e in found["entries"]] == [".env", ".ssh", "a", "a/file", "in", "out"]
    assert found["entries"][0]["xattrs"] == [
        {"name": "user.secret", "error": "SENSITIVE_FILE_ACCESS"}
    ]
    assert found["skippedCount"] == 1


def test_an_ordinary_user_can_lock_a_tree_and_open_it_again(world):
    world.write({"t/a/b/file": ""})
    with Client(world) as client:
        assert put(client, "t", mode="000", recursive=True)["changed"] == 4
        note = [{"name": "user.note", "value": "x"}]
        assert put(client, "t", mode="u+rwX", xattrs=note, recursive=True)["changed"] == 4
        assert client.error("fs_set_attributes", path="t", owner="0")["code"] == "PERMISSION_DENIED"
    assert mode_of(world.workspace / "t/a/b/file") == 0o600


def test_a_large_tree_is_read_in_pages(world, client):
    names = [f"{folder:02}/{file:02}" for folder in range(20) for file in range(40)]
    world.write(dict.fromkeys(names, ""))
    pages = [get(client, ".", recursive=True)]
    while "nextCursor" in pages[-1]:
        pages.append(get(client, ".", recursive=True, cursor=pages[-1]["nextCursor"]))
    paths = [entry["path"] for page in pages for entry in page["entries"]]
    assert len(pages) > 1 and paths == sorted({*names, *(name[:2] for name in names)})

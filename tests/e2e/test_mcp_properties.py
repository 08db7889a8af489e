"""Seeded properties of the tools: true checksums, and no way out of the workspace."""

import hashlib
import json
import os
import random

import pytest
from harness import Link, snapshot
from harness.mcp import NO_RATE_LIMIT, Client, error_of

CASES = 100
SECRET = "the outside's content"
TOOLS = {
    "read_text_file": {},
    "fs_compute_checksum": {},
    "write_file": {"content": "intruder"},
    "list_directory": {},
}


@pytest.fixture
def client(world):
    with Client(world, config=NO_RATE_LIMIT) as started:
        yield started


@pytest.fixture
def rng(request):
    return random.Random(request.node.name)


@pytest.fixture
def outside(world):
    """A neighbour whose name starts like the workspace's, and which must stay as it is."""
    folder = world.root / "workspace-other"
    world.write({"file": SECRET, "folder/file": SECRET}, folder)
    before = snapshot(folder)
    yield folder
    assert snapshot(folder) == before


def random_path(rng):
    """Dots are common, but no component is dots alone."""
    names = ("".join(rng.choices("ab. é-", k=rng.randint(0, 4))) for _ in range(rng.randint(1, 3)))
    return "/".join(name + rng.choice("xyz") for name in names)


def respell(rng, path):
    first, *others = str(path).split("/")
    return first + "".join(rng.choice(["/", "//", "/./"]) + name for name in others)


def assert_every_tool_refuses(client, path, code):
    for tool, arguments in TOOLS.items():
        result = client.call(tool, path=path, **arguments)
        error = error_of(result)
        assert error["code"] == code and error["details"]["rule"], (tool, path, error)
        assert SECRET not in json.dumps(result)


def test_checksums_match_hashlib(world, client, rng):
    chunk = 256 * 1024
    for case in range(CASES):
        size = rng.choice([rng.randrange(130), rng.randrange(3 * chunk), chunk + case % 3 - 1])
        content = rng.randbytes(size if case else 0)
        world.write({"data": content})
        for algorithm in ("md5", "sha1", "sha256", "sha512", None):
            text = client.text("fs_compute_checksum", path="data", algorithm=algorithm)
            expected = hashlib.new(algorithm or "sha256", content).hexdigest()
            assert json.loads(text)["checksum"] == expected


def test_a_path_works_exactly_when_it_resolves_inside(world, client, rng, outside):
    world.write({"file": "inside", "folder/file": "inside"})
    world.write({"in": Link("folder"), "up": Link("."), "out": Link(outside)})
    world.write({"folder/back": Link(".."), "folder/away": Link(f"../../{outside.name}")})
    outcomes = []
    for _ in range(2 * CASES):
        path = rng.choice([world.workspace] * 4 + [outside])
        for _ in range(rng.randrange(5)):
            path = rng.choice([each for each in sorted(path.iterdir()) if each.is_dir()] or [path])
        path /= "file"
        inside = path.resolve().is_relative_to(world.workspace)
        if path.is_relative_to(world.workspace) and rng.random() < 0.5:
            path = path.relative_to(world.workspace)

        read = client.call("read_text_file", path=respell(rng, path))
        written = client.call("write_file", path=respell(rng, path), content="inside")
        assert (read["content"][0]["text"] == "inside") == inside, (path, read)
        assert ("isError" not in read) == ("isError" not in written) == inside, (path, written)
        outcomes.append(inside)
    assert min(outcomes.count(True), outcomes.count(False)) > CASES / 4


def test_any_dot_dot_component_is_refused_and_nothing_else_with_dots(world, client, rng):
    for case in range(CASES):
        path = f"{case}/{random_path(rng)}"
        world.write({path: "inside"})
        prefix = rng.choice(["", "./", f"{world.workspace}/"])
        assert client.text("read_text_file", path=prefix + path) == "inside"

        names = path.split("/")
        at = rng.randint(0, len(names))
        names[at:at] = [rng.choice(["..", r"\x2e\x2e", r".\x2E"]), *names[at - 1:at]]
        assert_every_tool_refuses(client, respell(rng, prefix + "/".join(names)), "PATH_TRAVERSAL")


def test_a_server_refuses_everything_outside_its_own_root(world, rng, outside):
    roots = [world.workspace / str(number) / random_path(rng) for number in range(10)]
    world.write({f"{root}/file": SECRET for root in roots})
    before = snapshot(world.workspace)

    for root in roots:
        others = [other for other in roots if other != root]
        with Client(world, workspace=root) as client:
            assert client.text("read_text_file", path=f"{root}/file") == SECRET
            for _ in range(CASES // len(roots)):
                folder = rng.choice([outside, root.parent, f"{root}x", rng.choice(others)])
                path = respell(rng, f"{folder}/{rng.choice(['', 'file', random_path(rng)])}")
                assert_every_tool_refuses(client, path, "WORKSPACE_BOUNDARY_VIOLATION")
    assert snapshot(world.workspace) == before


def test_no_link_leads_outside(world, client, rng, outside):
    for case in range(CASES):
        target, rest = rng.choice([("file", ""), ("folder", "/file"), ("", ""), ("missing", "")])
        target = outside / target
        for hop in range(rng.randint(1, 3)):
            link = world.workspace / f"{case}-{hop}" / random_path(rng)
            relative = os.path.relpath(target, link.parent)
            world.write({str(link): Link(rng.choice([target, relative]))})
            target = link
        path = rng.choice([link, link.relative_to(world.workspace)])
        assert_every_tool_refuses(client, f"{path}{rest}", "SYMLINK_ESCAPE")
        assert link.is_symlink()

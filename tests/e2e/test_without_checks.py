"""A build that cannot fetch the grammars leaves out the code checks, and says so."""

import json
import re
import shutil

import pytest

from harness.mcp import Client
from harness.world import BINARY, REPOSITORY

BUILD = BINARY.parent
WITHOUT = "without the code checks"


@pytest.fixture
def checkless(world):
    world.binary.unlink()
    shutil.copy(BUILD / "wardfs-without-checks", world.binary)
    assert b"tree_sitter_python" in BINARY.read_bytes()
    assert b"tree_sitter_python" not in world.binary.read_bytes()
    world.write({"a.py": "eval(input())\n"})
    return world


def configure(world, npm):
    """Configures a copy of the sources, with a script for npm and nothing downloaded."""
    ignored = shutil.ignore_patterns(".*", "build*", "tests")
    shutil.copytree(REPOSITORY, world.root / "source", ignore=ignored)
    world.write({"bin/npm": f"#!/bin/sh\n{npm}\n"}, world.root)
    (world.root / "bin/npm").chmod(0o755)
    done = world.run(
        "cmake", "-S", "source", "-B", "build", f"-DWARDFS_DOWNLOADS={world.root}/downloads",
        cwd=world.root, env={"PATH": f"{world.root}/bin:/usr/bin:/bin"}, check=False,
    )
    return done.returncode, re.sub(r"\s+", " ", done.stderr)


def test_cmake_goes_on_when_npm_fails(world):
    status, said = configure(world, "echo offline >&2; exit 1")
    assert status == 0, said
    assert said.count(WITHOUT) == 1 and "offline" in said

    commands = json.loads((world.root / "build/compile_commands.json").read_text())
    compiled = {command["file"].removeprefix(f"{world.root}/source/") for command in commands}
    assert "checks/absent.c" in compiled and "checks/checks.c" not in compiled


def test_cmake_stops_when_the_parser_cannot_be_patched(world):
    unpacked = {
        f"build/{path.relative_to(BUILD)}": ""
        for path in BUILD.glob("grammars/*/*")
        if path.is_file()
    }
    stack = "build/grammars/tree-sitter/package/vendor/tree-sitter/lib/src/stack.c"
    world.write(unpacked | {stack: "/* another version */\n"}, world.root)

    status, said = configure(world, "exit 1")
    assert status != 0 and "Cannot patch" in said


def test_the_command_says_so(checkless):
    done = checkless.wardfs("check", check=False)
    assert (done.returncode, done.stdout) == (4, "")
    assert WITHOUT in done.stderr


def test_the_tools_say_so_and_the_others_work(checkless):
    with Client(checkless, "--toolsets", "files,checks", config={"checkOnWrite": True}) as client:
        for error in (
            client.error("enforce-file", filePath="a.py"),
            client.error("get-applicable-agents", filePath="a.py"),
            client.error("list-agents"),
        ):
            assert error["code"] == "CHECKS_UNAVAILABLE" and WITHOUT in error["message"]
        assert WITHOUT in client.texts("write_file", path="b.py", content="b = 1\n")[-1]
    assert (checkless.workspace / "b.py").read_text() == "b = 1\n"

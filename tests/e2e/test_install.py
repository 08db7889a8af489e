"""Each way of installing gives a wardfs that does its main job, away from where it was built."""

import json
import os
import re
import shutil
from pathlib import Path

import pytest
from harness.jails import jailed
from harness.mcp import Client
from harness.world import BINARY, REPOSITORY

BUILD = BINARY.parent
BUILD_SECONDS = 140

pytestmark = [
    pytest.mark.plain,
    pytest.mark.invoker,  # installing writes to the build folder
    pytest.mark.skipif(
        not (BUILD / "CPackConfig.cmake").exists(), reason="a sanitized build is not installed"
    ),
]


def check_main_job(world, prefix):
    world.binary.unlink()
    world.binary = prefix / "bin/wardfs"
    world.env["PATH"] = f"{prefix}/bin:/usr/bin:/bin"
    world.write({"notes": "old\n", ".env": "KEY=1\n"})

    view = world.mount()
    assert (view / "notes").read_text() == "old\n"
    with pytest.raises(PermissionError):
        (view / ".env").read_text()
    world.unmount()
    assert json.loads(world.wardfs("audit", "--result=denied", "--json").stdout)["path"] == ".env"

    jailed(world, "echo new >notes; ! cat .env")
    assert "-old\n+new\n" in world.wardfs("diff").stdout
    world.wardfs("undo", "--yes")
    with Client(world) as client:
        assert client.text("read_text_file", path="notes") == "old\n"

    assert "wardfs doctor" in world.run("man", "wardfs").stdout
    completion = prefix / "share/bash-completion/completions/wardfs"
    assert "_wardfs" in world.sh(f". {completion}; complete -p wardfs")


def test_cmake_installs_into_a_prefix(world):
    prefix = world.root / "prefix"
    world.run("cmake", "--install", BUILD, "--prefix", prefix)
    assert (prefix / "share/zsh/site-functions/_wardfs").read_text().startswith("#compdef wardfs")
    check_main_job(world, prefix)


def test_the_debian_package_is_whole(world):
    world.run("cpack", "-B", world.root, cwd=BUILD)
    (package,) = world.root.glob("wardfs_*.deb")
    world.run("dpkg-deb", "--extract", package, world.root / "unpacked")
    prefix = world.root / "unpacked/usr"
    assert (prefix / "share/zsh/vendor-completions/_wardfs").is_file()
    assert "MIT" in (prefix / "share/doc/wardfs/licenses/tree-sitter-python").read_text()

    # Every library that the program names counts, whether it is linked or loaded later.
    program = (prefix / "bin/wardfs").read_bytes()
    libraries = {name.decode() for name in re.findall(rb"lib[\w-]+\.so(?:\.\d+)+", program)}
    assert any("git2" in name for name in libraries)
    depends = world.run("dpkg-deb", "--field", package, "Depends").stdout.strip()
    names = re.findall(r"(?:^|[,|] )([^ ,]+)", depends)
    listed = world.run("dpkg", "-L", *names, check=False)  # of two alternatives, one is missing
    files = {Path(line).name for line in listed.stdout.splitlines()}
    assert libraries | {"bwrap", "fusermount3", "git"} <= files
    world.run("dpkg-checkbuilddeps", "-I", "-d", depends, "/dev/null")
    check_main_job(world, prefix)


def shortcuts(world, clone):
    """Variables that spare the clone's build from repeating the work of this one."""
    settings = dict(re.findall(r"^(\w+):\w+=(.*)", (BUILD / "CMakeCache.txt").read_text(), re.M))
    env = {"WARDFS_DOWNLOADS": settings["WARDFS_DOWNLOADS"]}
    if settings.get("CMAKE_C_COMPILER_LAUNCHER") != "ccache" or "CCACHE_DEPEND" not in os.environ:
        return env | {"CMAKE_BUILD_TYPE": "None"}  # not optimising halves the time

    # scripts/test has filled ccache, which answers only for the same flags.
    world.write({"flags.cmake": 'set(WARDFS_WERROR ON CACHE BOOL "")'}, world.root)
    env |= {name: value for name, value in os.environ.items() if name.startswith("CCACHE_")}
    return env | {
        "CCACHE_BASEDIR": str(clone),
        "CMAKE_C_COMPILER_LAUNCHER": "ccache",
        "CMAKE_TOOLCHAIN_FILE": str(world.root / "flags.cmake"),
    }


def test_a_clone_installs_with_the_readmes_command(world):
    clone = world.root / "clone"
    world.run("git", "clone", "--quiet", "--depth=1", REPOSITORY.as_uri(), clone)
    (command,) = re.findall(r"^.*cmake --install.*", (clone / "README.md").read_text(), re.M)

    env = {"DESTDIR": str(world.root), **shortcuts(world, clone)}  # DESTDIR stands in for root
    world.sh(f'sudo() {{ "$@"; }}\n{command}', cwd=clone, env=env, timeout=BUILD_SECONDS)
    shutil.rmtree(clone)
    check_main_job(world, world.root / "usr/local")

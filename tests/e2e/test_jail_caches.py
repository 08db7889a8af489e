"""The person's package caches in a jail, with the real package managers."""

import os
import subprocess
from contextlib import contextmanager

import pytest
from harness import Link, snapshot
from harness.agents import open_to_all
from harness.jails import jailed
from harness.package_managers import MANAGERS, serve_index, settings_for
from harness.world import REPOSITORY

pytestmark = pytest.mark.plain

TOOLS = REPOSITORY / "build-tools"
TOKEN = "not4the9agent7at2all"


class Person:
    """Uses one package manager, outside the jail and in it."""

    def __init__(self, world, manager):
        self.world = world
        self.manager = MANAGERS[manager]
        self.cache = world.home / self.manager.cache
        self.workspace = world.workspace
        self.projects = 0
        for name in ["first", "second", "third", "scripted"]:
            world.write(self.manager.package(world.env["INDEX"], name), world.root / "index")
        world.sh(self.manager.after_publishing, cwd=world.root / "index")

    def script(self, *names, offline=False):
        text = f"offline={'--offline' * offline}\n"
        for name in names:
            self.projects += 1
            text += f"(name={name}; mkdir p{self.projects}; cd p{self.projects}\n"
            text += f"{self.manager.use}\n)\n"
        return text

    def uses(self, name, offline=False):
        assert f"from {name}" in self.world.sh(self.script(name, offline=offline), self.workspace)

    def uses_in_jail(self, *names, offline=True, then=""):
        script = self.script(*names, offline=offline) + then
        done = jailed(self.world, script, *["--no-net"] * offline, cwd=self.workspace)
        assert all(f"from {name}" in done.stdout for name in names), done
        return done


@pytest.fixture
def tools_path(private_namespace):
    if not (TOOLS / "bin/cargo").exists():
        pytest.skip(f"{TOOLS} is missing: scripts/test installs it with micromamba")
    with open_to_all(TOOLS.resolve()) as folder:
        yield folder / "bin"


@pytest.fixture
def home_world(user_world, agents_path, tools_path):
    world = user_world
    for name in ["XDG_CACHE_HOME", "XDG_CONFIG_HOME", "XDG_STATE_HOME"]:
        del world.env[name]
    # Their first lines name a Python by a path that may be closed to this user.
    for program, module in {"pip": "pip", "pre-commit": "pre_commit"}.items():
        world.write({f"bin/{program}": f'#!/bin/sh\nexec python3 -m {module} "$@"'}, world.root)
        (world.root / "bin" / program).chmod(0o755)
    world.write({"index": None}, world.root)
    world.env["PATH"] = f"{world.binary.parent}:{agents_path}:{tools_path}:/usr/bin:/bin"
    with serve_index(world) as url:
        world.env["INDEX"] = url
        world.write(settings_for(url), world.home)
        yield world


def append(world, name, text):
    with open(world.home / name, "a") as file:
        file.write(text)


def check_moved(person):
    person.uses("first")
    assert not person.cache.exists()
    person.uses_in_jail("first")


@contextmanager
def mounted(world, kind, options):
    folder = world.root / kind
    world.write({kind: None}, world.root)
    subprocess.run(["mount", "-t", kind, "-o", options, kind, folder], check=True)
    try:
        os.chown(folder, world.user.uid, world.user.gid)
        yield folder
    finally:
        subprocess.run(["umount", "--lazy", folder], check=True)


@pytest.mark.parametrize("manager", MANAGERS)
def test_jail_has_what_either_fetched_and_changes_only_its_own(home_world, manager):
    person = Person(home_world, manager)
    person.uses("first")
    before = snapshot(person.cache)
    person.uses_in_jail("second", offline=False)
    assert snapshot(person.cache) == before

    poison = f"""
        chmod -R u+w {person.cache}
        find {person.cache} -type f -exec sh -c 'for f; do echo poison >"$f"; done' - {{}} +
    """
    person.uses_in_jail("second")
    person.uses("third")  # by now the jail has its own copy of any index
    before = snapshot(person.cache)
    person.uses_in_jail("first", "third", then=poison)
    assert snapshot(person.cache) == before


@pytest.mark.parametrize("manager", MANAGERS)
def test_cleaning_in_the_jail_spares_the_persons_cache(home_world, manager):
    person = Person(home_world, manager)
    person.uses("first")
    home_world.sh("rm -rf p1")
    before = snapshot(person.cache)
    done = jailed(home_world, person.manager.clean, "--no-net", check=False)
    assert snapshot(person.cache) == before
    # These two go by an index, and the jail's emptied one is the later.
    person.uses_in_jail("first", offline=manager not in ("pnpm", "pre-commit"))
    if manager in ("uv", "pre-commit") and "busy" in done.stdout + done.stderr:
        pytest.xfail("it empties its cache, and then fails to remove the mountpoint")
    assert done.returncode == 0, done


def test_npms_logs_stay_outside(home_world):
    home_world.write({".npm/_cacache/entry": "", ".npm/_logs/persons": ""}, home_world.home)
    script = "test -e ~/.npm/_cacache/entry; ls ~/.npm/_logs; rm -r ~/.npm/_logs"
    assert [jailed(home_world, script).stdout for _ in range(2)] == ["", ""]


@pytest.mark.parametrize("manager", ["pnpm", "uv", "cargo", "go", "pre-commit"])
def test_cleaning_outside_leaves_no_half_package(home_world, manager):
    person = Person(home_world, manager)
    person.uses("first")
    # Whatever does not hold the package's words is copied into the jail's layer.
    jailed(home_world, f"grep -rLZ 'from first' {person.cache} | xargs -0 touch")
    home_world.sh(f"rm -rf p1; {person.manager.clean}")
    person.uses("second")
    person.uses_in_jail("first", offline=False)


def test_package_that_both_fetched_goes_with_the_persons(home_world):
    home_world.write({".cargo/registry": None}, home_world.home)
    fetch = "mkdir -p ~/.cargo/registry/package/src; touch ~/.cargo/registry/package/src/lib.rs"
    jailed(home_world, fetch)
    home_world.sh(fetch)
    jailed(home_world, "test -e ~/.cargo/registry/package/src/lib.rs")
    home_world.sh("rm -r ~/.cargo/registry/package")
    assert jailed(home_world, "ls ~/.cargo/registry").stdout == ""


def test_what_the_person_fetches_during_a_run_is_there_in_the_next(home_world):
    person = Person(home_world, "pnpm")
    person.uses("first")
    script = f"({person.script('first')}) >&2; echo ready; read; {person.script('second')}"
    live = home_world.spawn("wardfs", "run", "--", "bash", "-ec", script)
    assert live.stdout.readline() == "ready\n"
    person.uses("third")
    assert "from second" in live.communicate("\n")[0]
    person.uses_in_jail("third")


def test_runs_at_once_and_after_a_kill(home_world):
    person = Person(home_world, "uv")
    person.uses("first")
    script = person.script("second") + "echo ready; read"
    live = home_world.spawn("wardfs", "run", "--", "bash", "-ec", script)
    assert [live.stdout.readline() for _ in range(2)] == ["from second\n", "ready\n"]
    assert "overlayfs" not in person.uses_in_jail("first").stderr

    live.kill()
    live.communicate()
    assert "overlayfs" not in person.uses_in_jail("first", "second").stderr


@pytest.mark.parametrize(
    "manager, variable",
    [
        ("npm", "npm_config_cache"),
        ("pnpm", "PNPM_HOME"),
        ("pnpm", "XDG_DATA_HOME"),
        ("uv", "UV_CACHE_DIR"),
        ("uv", "XDG_CACHE_HOME"),
        ("cargo", "CARGO_HOME"),
        ("go", "GOPATH"),
        ("go", "GOMODCACHE"),
    ],
)
def test_cache_moved_by_a_variable(home_world, manager, variable):
    moved = home_world.root / "moved"
    home_world.write({"moved": None}, home_world.root)
    if variable == "CARGO_HOME":
        home_world.sh(f"mv ~/.cargo/config.toml {moved}")
    home_world.env[variable] = str(moved)
    check_moved(Person(home_world, manager))


@pytest.mark.parametrize(
    "manager, file, line",
    [
        ("npm", ".npmrc", "cache={}"),
        ("pnpm", ".config/pnpm/config.yaml", "storeDir: {}"),
        ("uv", ".config/uv/uv.toml", 'cache-dir = "{}"'),
        ("go", ".config/go/env", "GOMODCACHE={}"),
    ],
)
def test_cache_moved_by_a_setting(home_world, manager, file, line):
    append(home_world, file, line.format(home_world.root / "moved") + "\n")
    check_moved(Person(home_world, manager))


@pytest.mark.parametrize(
    "manager, link",
    [("uv", ".cache"), ("uv", ".cache/uv"), ("go", "go"), ("pnpm", ".local/share/pnpm")],
)
def test_cache_moved_by_a_link(home_world, manager, link):
    home_world.write({"moved": None}, home_world.root)
    home_world.write({link: Link(home_world.root / "moved")}, home_world.home)
    person = Person(home_world, manager)
    person.uses("first")
    person.uses_in_jail("first")


@pytest.mark.root
def test_pnpm_store_of_a_project_on_another_mount(home_world):
    person = Person(home_world, "pnpm")
    with mounted(home_world, "tmpfs", "mode=755") as disk:
        home_world.write({"src/project": None}, disk)
        person.workspace = disk / "src/project"
        person.uses("first")
        before = snapshot(disk / ".pnpm-store")
        person.uses_in_jail("first")
        jailed(home_world, "cd p1; pnpm add second", cwd=person.workspace)
        assert snapshot(disk / ".pnpm-store") == before
        home_world.sh("cd p1; pnpm add third", cwd=person.workspace)


@pytest.mark.parametrize("manager", ["npm", "pnpm", "cargo"])
def test_settings_work_without_their_credentials(home_world, manager):
    host = home_world.env["INDEX"].removeprefix("http:")
    append(home_world, ".npmrc", f"{host}/npm/:_authToken={TOKEN}\nignore-scripts=true\n")
    append(home_world, ".config/pnpm/config.yaml", "ignoreScripts: true\n")
    append(home_world, ".cargo/config.toml", f'[registry]\ntoken = "{TOKEN}"\n')
    person = Person(home_world, manager)
    check = f"! grep -rl {TOKEN} ~ || exit; test $(npm config get ignore-scripts) = true"
    done = person.uses_in_jail("scripted", offline=False, then=check)
    assert "left out the credentials of" in done.stderr
    assert not list(home_world.workspace.rglob("ran"))


@pytest.mark.root
def test_without_overlayfs_the_jail_says_so_and_keeps_its_own_cache(home_world):
    person = Person(home_world, "uv")
    person.uses("first")
    before = snapshot(person.cache)
    root = home_world.root
    home_world.write(dict.fromkeys(["lower", "upper", "work"]), root)
    layers = f"lowerdir={root}/lower,upperdir={root}/upper,workdir={root}/work"
    with mounted(home_world, "overlay", layers) as state:
        home_world.env["XDG_STATE_HOME"] = str(state)
        said = person.uses_in_jail("second", offline=False).stderr
        assert "the jail does without your ~/.cache/uv" in said
        assert "--state-dir on a local disk" in said
        person.uses_in_jail("second")
    assert snapshot(person.cache) == before

"""npm packages, installed by the real npm from a registry on loopback."""

import hashlib
import json
import shutil
import threading
from pathlib import Path

import pytest
from harness.journal import mounted
from harness.packages import answer, files_in, refusal, stored
from harness.registry import Registry, configure, make_certificate

SERVER = "io.github.acme/server@1.0.0"
MAIN = {"main.js": "console.log(require('helper'))"}


def offer(registry, files=MAIN, **members):
    entry = registry.host_npm("@acme/server", files, **{"bin": {"serve": "./main.js"}, **members})
    registry.list_server(SERVER.partition("@")[0], entry)
    return entry


def before_npm(world, line):
    world.write({"bin/npm": f'#!/bin/sh\n{line}\nexec {shutil.which("npm")} "$@"\n'}, world.root)
    (world.root / "bin/npm").chmod(0o755)


def test_a_package_comes_with_its_dependencies_and_runs_no_script(world, registry):
    scripts = dict.fromkeys(["preinstall", "install", "postinstall", "prepare"], "touch ran")
    helper = {"index.js": "module.exports = 42", ".npmrc": "ignore-scripts=false"}
    registry.host_npm("helper", helper, scripts=scripts)
    entry = offer(registry, dependencies={"helper": "^1"}, scripts=scripts)
    tarball = registry.routes["/npm/@acme/server/-/1.0.0.tgz"].body
    entry["fileSha256"] = hashlib.sha256(tarball).hexdigest()
    npmrc = f"registry={world.env.pop('npm_config_registry')}\nignore-scripts=false\n"
    login = f"//127.0.0.1:{registry.port}/npm/:_authToken=hush\n"
    world.write({".npmrc": npmrc + login}, world.home)
    world.write({".npmrc": f"registry={registry.url}/planted/", "package.json": "{}"})

    pulled = answer(world, "pull", SERVER)
    main = Path(pulled["folder"]) / "node_modules/@acme/server/main.js"
    assert world.run("node", main).stdout == "42\n"
    assert not [name for name in files_in(pulled["folder"]) if name.endswith("/ran")]
    assert {request.authorization for request in registry.requests} == {None}

    registry.go_down()
    again = answer(world, "pull", SERVER, env={"npm_config_registry": "none"})
    assert (again["folder"], again["was_cached"]) == (pulled["folder"], True)


def test_npm_may_report_on_thousands_of_packages(world, registry):
    offer(registry)
    before_npm(world, 'test "$1" != install || printf %999999s "" || exit 1')

    assert answer(world, "pull", SERVER)["kind"] == "npm"


def test_a_scope_may_have_its_own_registry_behind_a_private_authority(world, registry):
    authority, certificate = make_certificate(world.root / "tls")
    with Registry(certificate) as scoped:
        registry.list_server(SERVER.partition("@")[0], offer(scoped))
        npmrc = f"@acme:registry={scoped.url}/npm/\ncafile={authority}\n"
        world.write({".npmrc": npmrc}, world.home)

        assert answer(world, "pull", SERVER)["kind"] == "npm"
        assert scoped.count("/npm/@acme/server") == 1


def test_a_tarball_must_have_its_digests(world, registry):
    configure(world, max_attempts=1)
    offer(registry)["fileSha256"] = "0" * 64
    assert "fileSha256" in refusal(world, 3, "pull", SERVER)

    offer(registry)
    registry.routes["/npm/@acme/server/-/1.0.0.tgz"].body += b"\0"
    assert "EINTEGRITY" in refusal(world, 3, "pull", SERVER)

    offer(registry)
    del registry.routes["/npm/@acme/server"].body["versions"]["1.0.0"]["dist"]["integrity"]
    assert "with a digest" in refusal(world, 3, "pull", SERVER)
    assert stored(world) == []


@pytest.mark.parametrize("kind", ["git", "file", "url", "own url"])
def test_a_dependency_from_anywhere_else_is_refused(world, registry, kind):
    configure(world, max_attempts=1)
    world.write({"private/package.json": '{"name": "helper", "version": "1.0.0"}'}, world.home)
    with Registry() as other:
        for host in (registry, other):
            host.host_npm("helper", {})
        wanted = {
            "git": f"git+{other.url}/helper.git",
            "file": f"file:{world.home}/private",
            "url": f"{other.url}/npm/helper/-/1.0.0.tgz",
            "own url": f"{registry.url}/npm/helper/-/1.0.0.tgz",
        }
        offer(registry, dependencies={"helper": wanted[kind]})

        result = world.wardfs("pull", SERVER, check=False)
        assert result.returncode in (2, 3), result
        assert other.requests == [] and stored(world) == []


def test_limits_and_the_program_are_checked(world, registry):
    configure(world, max_unpacked_size="1M")
    offer(registry, MAIN | {"big": bytes(1_100_000)})
    assert "max_unpacked_size" in refusal(world, 3, "pull", SERVER)

    offer(registry, bin={"server": "../../../../record.json"})
    assert "no file of the package" in refusal(world, 3, "pull", SERVER)
    assert stored(world) == []


def test_no_npm_registry_is_assumed(world, registry):
    offer(registry)
    del world.env["npm_config_registry"]
    assert "npm config set registry" in refusal(world, 1, "pull", SERVER)
    assert len(registry.requests) == 1


def plant(world, *programs):
    """Each leaves a mark if it runs outside a jail, and fails wherever it runs."""
    for program in programs:
        world.write({program: f"#!/bin/sh\n: >{world.root}/ran\nexit 1\n"}, world.root)
        (world.root / program).chmod(0o755)


def test_nothing_that_an_agent_can_write_runs_as_npm_or_node(world, registry):
    offer(registry)
    configure(world, allow_write=[str(world.root / "data")])
    folders = ["workspace/bin", "named/bin", "data", "other/node_modules/.bin"]
    plant(world, *(f"{folder}/{name}" for folder in folders for name in ("npm", "node")))
    (world.root / "bin/npm").symlink_to(world.workspace / "bin/npm")
    world.write({"hook.js": "process.exit(1)"})
    planted = ":".join(f"{world.root}/{folder}" for folder in folders)
    env = {
        "PATH": f"{planted}:{world.env['PATH']}",
        "NODE_OPTIONS": f"--require {world.workspace}/hook.js",
    }
    pull = "pull", "--workspace", world.root / "named", SERVER

    alone = world.run("env", f"PATH={planted}", world.binary, *pull, check=False)
    assert alone.returncode == 4 and "an agent could have written" in alone.stderr
    assert answer(world, *pull, env=env)["kind"] == "npm"
    assert not (world.root / "ran").exists()


def test_a_projects_npmrc_does_not_come_in_by_way_of_npm_run(world, registry):
    offer(registry)
    world.write({".npmrc": f"registry={world.env.pop('npm_config_registry')}"}, world.home)
    project = json.dumps({"scripts": {"pull": f"wardfs pull {SERVER}"}})
    world.write({".npmrc": f"registry={registry.url}/planted/", "package.json": project})

    world.run("npm", "run", "--no-update-notifier", "pull")
    assert not [request for request in registry.requests if "planted" in request.path]


def test_a_package_that_needs_a_login_names_the_way_round(world, registry):
    offer(registry)
    registry.routes["/npm/@acme/server"].status = 401
    assert "wardfs launch -- COMMAND" in refusal(world, 2, "pull", SERVER)


def test_a_companys_proxy_is_used_but_for_what_is_exempt(world, registry):
    authority, certificate = make_certificate(world.root / "tls", "DNS:npm.test")
    with Registry(certificate) as public, Registry() as inner:
        public.url = "https://npm.test"  # which only the proxy, our registry, can find
        registry.tunnels["npm.test:443"] = public.port
        public.host_npm("helper", {"index.js": ""})
        registry.list_server(SERVER.partition("@")[0], offer(inner, dependencies={"helper": "1"}))
        npmrc = f"@acme:registry={inner.url}/npm/\ncafile={authority}\nnoproxy=a.test,127.0.0.1\n"
        world.write({".npmrc": npmrc}, world.home)

        pulled = answer(world, "pull", SERVER, env={"npm_config_registry": f"{public.url}/npm/"})
        assert "node_modules/helper/index.js" in files_in(pulled["folder"])
        assert {request.path for request in registry.requests[1:]} == {"npm.test:443"}


def test_a_mirrors_other_host_must_be_named(world, registry):
    configure(world, max_attempts=1)
    with Registry() as files:
        offer(registry)
        tarball = "/npm/@acme/server/-/1.0.0.tgz"
        files.routes[tarball] = registry.routes.pop(tarball)
        dist = registry.routes["/npm/@acme/server"].body["versions"]["1.0.0"]["dist"]

        dist["tarball"] = "https://files.test" + tarball
        assert "add it to npm_hosts" in refusal(world, 3, "pull", SERVER)
        dist["tarball"] = files.url + tarball
        refusal(world, 2, "pull", SERVER)  # the jail has a loopback of its own
        assert files.requests == []
        configure(world, npm_hosts=[f"127.0.0.1:{files.port}"])
        assert answer(world, "pull", SERVER)["kind"] == "npm"


def test_npm_is_stopped_once_it_has_outgrown_the_limit(world, registry):
    configure(world, max_unpacked_size="1M")
    registry.host_npm("helper", {})
    offer(registry, MAIN | {"big": bytes(3_000_000)}, dependencies={"helper": "1"})
    gate = registry.routes["/npm/helper/-/1.0.0.tgz"].gate = threading.Event()

    assert "while npm installed it" in refusal(world, 3, "pull", SERVER)
    gate.set()
    assert stored(world) == []


@pytest.mark.root
def test_a_file_that_npm_could_not_write_fails_the_pull(world, registry):
    offer(registry, MAIN | {"big": bytes(3_000_000)})
    with mounted(world, "-t", "tmpfs", "-o", "size=1m,mode=700", "tmpfs") as disk:
        assert "ENOSPC" in refusal(world, 4, "pull", "--cache-dir", disk, SERVER)

    # If there is room again by the end, this warning is all that shows.
    before_npm(world, "echo 'npm warn tar TAR_ENTRY_ERROR ENOSPC: no space left, write' >&2")
    assert "could not write all" in refusal(world, 4, "pull", SERVER)
    assert stored(world) == []


def test_the_longest_path_can_be_removed_and_npm_gets_no_token(world, registry):
    before_npm(world, '[ -z "$MCP_REGISTRY_TOKEN" ] || exit 1')
    longest = ("x" * 200 + "/") * 20 + "y" * 25
    offer(registry, MAIN | {longest: ""})

    pulled = answer(world, "pull", SERVER, env={"MCP_REGISTRY_TOKEN": "hush"})
    assert world.sh("find . -name 'yy*'", cwd=Path(pulled["folder"]))
    world.wardfs("cache", "rm", "--all")
    assert stored(world) == []

"""npm packages, installed by the real npm from a registry on loopback."""

import hashlib
from pathlib import Path

import pytest
from harness.packages import answer, files_in, refusal, stored
from harness.registry import Registry, configure, make_certificate

pytestmark = pytest.mark.slow

SERVER = "io.github.acme/server@1.0.0"
MAIN = {"main.js": "console.log(require('helper'))"}


def offer(registry, files=MAIN, **members):
    entry = registry.host_npm("@acme/server", files, **{"bin": {"serve": "./main.js"}, **members})
    registry.list_server(SERVER.partition("@")[0], entry)
    return entry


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

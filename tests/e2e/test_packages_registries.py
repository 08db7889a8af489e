"""Both registry APIs: what is verified, what is retried, and where a request may lead."""

import threading

import pytest
from harness.bundles import digest_of, mcpb
from harness.jails import Terminal
from harness.packages import answer, files_in, refusal, stored
from harness.registry import (
    OFFICIAL_META,
    Registry,
    Reply,
    configure,
    make_certificate,
    redirect,
)

TOOL = "acme/tool@1.0.0"
SERVER = "io.github.acme/server"


@pytest.mark.parametrize("algorithm", ["sha256", "sha512"])
def test_every_kind_of_reference_leads_to_one_download(world, registry, algorithm):
    tool = registry.publish(files={"server": "one"}, algorithm=algorithm)
    resolved = tool.answer["resolved"]
    digests = [resolved["manifest"]["digest"], resolved["bundle"]["digest"].upper()]

    for version in ["", *(f"@{ref}" for ref in ["1.0.0", resolved["git_sha"][:7], *digests])]:
        pulled = answer(world, "pull", f"acme/tool{version}")
        assert pulled["bundle_digest"] == digest_of(tool.bundle, algorithm)
        assert files_in(pulled["folder"]) == {"server": b"one"}
    assert registry.count(tool.bundle_path) == 1


def test_info_gets_only_the_manifest(world, registry):
    tool = registry.publish()
    resolved = tool.answer["resolved"]
    expected = {
        "package": "acme/tool",
        "version": "1.0.0",
        "git_sha": resolved["git_sha"],
        "status": "published",
        "certification_level": 1,
        "manifest_digest": resolved["manifest"]["digest"],
        "manifest_size": resolved["manifest"]["size_bytes"],
        "manifest_cached": True,
        "bundle_digest": resolved["bundle"]["digest"],
        "bundle_size": len(tool.bundle),
        "bundle_cached": False,
    }
    assert answer(world, "info", TOOL).items() >= expected.items()
    assert registry.count(tool.bundle_path) == 0

    resolved["git_sha"] = "\x1b[2J"
    assert "\\x1b[2J" in world.wardfs("info", TOOL).stdout
    assert answer(world, "info", TOOL)["git_sha"] == "\\x1b[2J"


def test_a_wrong_reference_asks_nobody(world, registry):
    for text in ["tool", "a/b/c", "../..@1/x y", "a/..", "a/b@", "a/b@^1.0", "a/b@sha256:12"]:
        refusal(world, 1, "pull", text)
    assert "hunter2" not in refusal(world, 1, "pull", registry.url.replace("//", "//a:hunter2@"))
    assert registry.requests == []


def test_no_registry_is_assumed(world):
    assert "set registry_url in" in refusal(world, 1, "pull", TOOL)
    assert "set official_registry_url in" in refusal(world, 1, "info", SERVER)
    assert "set registry_url in" in refusal(world, 1, "login", "--token", "x")


@pytest.mark.parametrize("part", ["manifest", "bundle"])
def test_content_must_have_its_digest(world, registry, part):
    artifact = registry.publish().answer["resolved"][part]
    registry.routes[artifact["url"]].body += b" "
    assert f"not {artifact['digest']}" in refusal(world, 3, "pull", TOOL)
    assert stored(world) == []

    artifact["digest"] = "md5:" + "0" * 32
    assert "no SHA-256 or SHA-512" in refusal(world, 3, "pull", TOOL)


def test_the_registry_must_offer_what_was_asked(world, registry):
    one, two = registry.publish(version="1.0.0"), registry.publish(version="2.0.0")
    resolved = one.answer["resolved"]
    for ref in ["1.0.0", resolved["git_sha"][:7], resolved["bundle"]["digest"]]:
        registry.first[one.path.replace("1.0.0", ref)].append(Reply(body=two.answer))
        assert "offered something else" in refusal(world, 3, "pull", f"acme/tool@{ref}")

    two.answer["resolved"]["git_sha"] = resolved["git_sha"][:1]
    registry.routes[one.path.replace("1.0.0", resolved["git_sha"][:7])] = Reply(body=two.answer)
    assert "something else" in refusal(world, 3, "pull", f"acme/tool@{resolved['git_sha'][:7]}")

    resolved["bundle"] = two.answer["resolved"]["bundle"]
    assert "another bundle" in refusal(world, 3, "pull", TOOL)
    registry.publish(package={"id": "evil/tool"})
    assert "that of evil/tool" in refusal(world, 3, "pull", TOOL)
    assert stored(world) == []


def test_a_version_that_changes_its_content_needs_consent(world, registry):
    registry.publish(files={"server": "one"})
    world.wardfs("pull", TOOL)
    registry.publish(files={"server": "two"})

    assert "other content" in refusal(world, 3, "pull", TOOL)
    world.wardfs("pull", "--no-cache", TOOL)
    assert files_in(answer(world, "pull", TOOL)["folder"]) == {"server": b"two"}


def test_nor_may_its_command_or_its_kind_change(world, registry):
    by_digest = f"acme/tool@{digest_of(registry.publish(files={'server': 'one'}).bundle)}"
    world.wardfs("pull", by_digest)
    other = [{"os": "linux", "command": "./server", "args": ["--other"]}]
    for version, reference in [("1.0.0", TOOL), ("6.6.6", by_digest)]:
        registry.publish(version=version, files={"server": "one"}, entrypoints=other)
        assert "other content" in refusal(world, 3, "pull", reference)

    registry.list_server(SERVER, registry.host_mcpb(mcpb()))
    world.wardfs("pull", SERVER)
    registry.list_server(SERVER, registry.host_npm("other", {}))
    assert "other content" in refusal(world, 3, "pull", SERVER)


@pytest.mark.parametrize("how", ["bare answer", "gone"])
def test_a_withdrawal_reaches_every_name_of_a_version(world, registry, how):
    tool = registry.publish()
    by_sha = f"acme/tool@{tool.answer['resolved']['git_sha'][:7]}"
    world.wardfs("pull", by_sha)
    if how == "gone":
        registry.routes[tool.path] = Reply(410)
        refusal(world, 2, "pull", TOOL)
    else:
        tool.answer["resolved"] = {"version": "1.0.0", "status": "revoked"}
        refusal(world, 3, "pull", "acme/tool@latest")

    registry.go_down()
    for reference in (TOOL, by_sha):
        refusal(world, 2, "launch", reference)


@pytest.mark.parametrize("status", ["revoked", "QUARANTINED", "new-kind"])
def test_a_withdrawn_version_is_refused_even_offline(world, registry, status):
    tool = registry.publish()
    by_digest = f"acme/tool@{digest_of(tool.bundle)}"
    world.wardfs("pull", by_digest)
    tool.answer["resolved"]["status"] = status

    assert f"is {status}" in refusal(world, 3, "pull", TOOL)
    registry.go_down()
    refusal(world, 2, "pull", by_digest)
    assert stored(world, "entries/bundle-*") == []


def test_only_a_pinned_reference_is_served_without_the_registry(world, registry):
    tool = registry.publish()
    tool.answer["resolved"]["status"] = "deprecated"
    assert "is deprecated" in world.wardfs("pull", "acme/tool").stderr

    registry.first[tool.path] += [Reply(503), Reply(401)]
    assert "using the cached" in world.wardfs("pull", TOOL).stderr
    refusal(world, 2, "pull", TOOL)
    registry.go_down()
    assert "using the cached" in world.wardfs("pull", TOOL).stderr
    refusal(world, 2, "pull", "acme/tool@latest")
    refusal(world, 2, "pull", "--no-cache", TOOL)


def test_passing_trouble_is_retried_and_a_refusal_is_not(world, registry):
    tool = registry.publish(files={"server": "one"})
    registry.first[tool.path] += [Reply(500), Reply(429, headers={"Retry-After": "1"})]
    registry.first[tool.bundle_path] += [Reply(body=tool.bundle, cut=True), Reply(503, b"x" * 9999)]
    assert files_in(answer(world, "pull", TOOL)["folder"]) == {"server": b"one"}
    world.wardfs("cache", "rm", "--all")

    for reply, attempts, problem in [
        (Reply(502, {"message": "mending"}), 3, "answered 502 (mending)"),
        (Reply(body=tool.bundle, cut=True), 3, "cannot get"),
        (Reply(429, headers={"Retry-After": "3600"}), 1, "try again in 3600 s"),
        (Reply(404), 1, "answered 404"),
        (Reply(401), 1, "run wardfs login"),
    ]:
        registry.requests.clear()
        registry.routes[tool.bundle_path] = reply
        assert problem in refusal(world, 2, "pull", TOOL)
        assert registry.count(tool.bundle_path) == attempts
        assert stored(world) == []


def test_answers_and_downloads_are_bounded(world, registry):
    configure(world, max_bundle_size="1M")
    tool = registry.publish()
    for sized in (True, False):
        registry.first[tool.bundle_path].append(Reply(body=bytes(1_100_000), sized=sized))
        assert "raise max_bundle_size" in refusal(world, 3, "pull", TOOL)

    registry.first[tool.path] += [Reply(body=b" " * 1_100_000), Reply(body=b"<html>")]
    assert "over 1 MiB" in refusal(world, 2, "pull", TOOL)
    assert "not JSON" in refusal(world, 2, "pull", TOOL)


def test_redirects_are_bounded_and_stay_on_safe_ground(world, registry):
    tool = registry.publish()
    (world.root / "bundle").write_bytes(tool.bundle)
    for target, problem in [
        (tool.bundle_path, "over 10 redirects"),
        (f"file://{world.root}/bundle", "not plain https"),
        ("http://registry.test/bundle", "not encrypted"),  # our proxy would see it
    ]:
        registry.routes[tool.bundle_path] = redirect(target)
        assert problem in refusal(world, 2, "pull", TOOL)
    assert registry.count(tool.bundle_path) == 11 + 2
    assert all(request.path.startswith("/v1/") for request in registry.requests)


def test_tls_is_verified_and_never_given_up(world, registry):
    authority, certificate = make_certificate(world.root / "right")
    other_authority, misnamed = make_certificate(world.root / "wrong", "IP:127.0.0.2")

    with Registry(certificate) as secure, Registry(misnamed) as impostor:
        tool = secure.publish()
        assert "set ca_file" in refusal(world, 2, "pull", "--registry", secure.url, TOOL)
        configure(world, ca_file=str(other_authority))
        refusal(world, 2, "pull", "--registry", impostor.url, TOOL)
        assert secure.requests == impostor.requests == []

        configure(world, ca_file=str(authority))
        secure.first[tool.bundle_path].append(redirect(registry.url + tool.bundle_path))
        assert "not encrypted" in refusal(world, 2, "pull", "--registry", secure.url, TOOL)
        world.wardfs("pull", "--registry", secure.url, TOOL)
    assert registry.requests == []


def test_a_slow_download_shows_its_progress(world, registry):
    tool = registry.publish()
    gate = registry.routes[tool.bundle_path].gate = threading.Event()

    with Terminal(world) as terminal:
        terminal.enter(f"wardfs pull {TOOL}")
        terminal.expect(r"downloading: (49|50)%")
        gate.set()
        terminal.expect("Pulled acme/tool@1.0.0")


def test_the_official_registry_leads_to_the_bundle_for_this_system(world, registry):
    foreign = registry.host_mcpb(mcpb({"for": "mac"}), "server-darwin.mcpb")
    ours = registry.host_mcpb(mcpb({"for": "us"}))
    listed = registry.list_server(SERVER, {"registryType": "oci"}, foreign, ours, version="2+a")

    pulled = answer(world, "pull", SERVER)
    assert (pulled["package"], pulled["version"], pulled["status"]) == (SERVER, "2+a", "active")
    assert files_in(pulled["folder"])["for"] == b"us"

    listed["_meta"][OFFICIAL_META]["status"] = "deleted"
    assert "is deleted" in refusal(world, 3, "pull", f"{SERVER}@2+a")
    assert stored(world) == []


def test_what_the_official_registry_cannot_vouch_for_is_refused(world, registry):
    entry = registry.host_mcpb(mcpb())
    for packages, problem in [
        ([entry | {"fileSha256": "0" * 64}], "has the digest"),
        ([entry | {"fileSha256": None}], "no valid fileSha256"),
        ([{"registryType": "pypi"}], "type pypi, and wardfs takes mcpb and npm"),
        ([], "remote server"),
        ([{"registryType": "npm", "identifier": "../x", "version": "1.0.0"}], "no npm package"),
        ([{"registryType": "npm", "identifier": "x", "version": "file:.."}], "no npm package"),
    ]:
        registry.list_server(SERVER, *packages)
        assert problem in refusal(world, 3, "pull", SERVER)
    assert stored(world) == []

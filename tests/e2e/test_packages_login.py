"""Logins: how they are kept, and who gets to see them."""

import base64
import json

import pytest
from harness.bundles import mcpb
from harness.jails import Terminal
from harness.packages import answer, refusal
from harness.registry import Registry, Reply, redirect

TOOL = "acme/tool@1.0.0"
SECRET = "s3cr3t-w0rds"
BASIC = base64.b64encode(b"ada:p w").decode()


def sent_to(registry):
    return {request.authorization for request in registry.requests}


@pytest.mark.parametrize(
    "flags, typed, header",
    [
        (["--token", SECRET], "", f"Bearer {SECRET}"),
        ([], f"\ufeff id:{SECRET} \r\n", f"Token id:{SECRET}"),
        (["--token", "-"], f"bearer a:{SECRET}", f"Bearer a:{SECRET}"),
        (["--username", "ada", "--basic"], "\ufeffp w\r\n", f"Basic {BASIC}"),
    ],
)
def test_each_kind_of_login_is_sent_until_the_logout(world, registry, flags, typed, header):
    registry.publish()
    registry.authorization = header
    file = world.home / ".mcp/auth.json"

    shown = [world.wardfs("login", *flags, input=typed), world.wardfs("pull", "-v", TOOL)]
    assert sent_to(registry) == {header}
    assert file.stat().st_mode & 0o777 == 0o600
    assert header.split()[1] not in "".join(result.stdout + result.stderr for result in shown)

    assert answer(world, "logout") == {"removed": 1}
    assert not file.exists()
    assert "run wardfs login" in refusal(world, 2, "pull", TOOL)


def test_a_password_is_typed_unseen_and_traded_for_a_token(world, registry):
    registry.publish()
    registry.routes["/v1/auth/login"] = Reply(body={"access_token": "jwt", "expires_in": 900})
    registry.authorization = "Bearer jwt"
    file = world.home / ".mcp/auth.json"

    with Terminal(world) as terminal:
        terminal.enter("wardfs login --username ada")
        terminal.expect("Password: ")
        terminal.press(f"{SECRET}\n")
        assert SECRET not in terminal.expect("Stored the login") + file.read_text()
    assert json.loads(registry.requests[0].body) == {"username": "ada", "password": SECRET}
    world.wardfs("pull", TOOL)

    logins = json.loads(file.read_text())
    logins["logins"][0]["expires_at"] = "2020-01-01T00:00:00.000Z"
    file.write_text(json.dumps(logins))
    assert "has expired" in refusal(world, 2, "pull", TOOL)


def test_a_password_goes_nowhere_else_and_is_not_repeated(world, registry):
    with Registry() as other:
        registry.first["/v1/auth/login"] += [
            redirect(f"{other.url}/v1/auth/login", 307),
            Reply(401, {"message": f"{SECRET} is wrong"}),
        ]
        for problem in ("log in there", "check the user's name"):
            message = refusal(world, 2, "login", "--username", "ada", input=SECRET)
            assert problem in message and SECRET not in message
        assert other.requests == []


def test_a_token_goes_only_to_its_registry(world, registry):
    tool = registry.publish()
    world.wardfs("login", "--token", SECRET)

    with Registry() as other:
        other.publish(bundle=tool.bundle)
        registry.routes["/back"] = Reply(body=tool.bundle)
        other.routes["/away?signature=hush"] = redirect(f"{registry.url}/back")
        for first_hop, last_sent in [
            (f"{registry.url}/back", f"Bearer {SECRET}"),
            (f"http://localhost:{registry.port}/back", None),
            (f"{other.url}/away?signature=hush", None),
        ]:
            registry.routes[tool.bundle_path] = redirect(first_hop)
            assert "hush" not in world.wardfs("pull", "-v", "--no-cache", TOOL).stderr
            assert registry.requests[-1][:2] == ("/back", last_sent)

        registry.list_server("a.b/c", other.host_mcpb(mcpb()))
        world.wardfs("pull", "a.b/c")
        world.wardfs("pull", "--registry", other.url, TOOL, env={"MCP_REGISTRY_TOKEN": "other"})
        assert sent_to(other) == {None}


def test_the_variable_is_for_the_configured_v1_registry(world, registry):
    registry.publish()
    registry.list_server("a.b/c", registry.host_mcpb(mcpb()))
    world.env["MCP_REGISTRY_TOKEN"] = SECRET
    world.wardfs("pull", "a.b/c")
    assert sent_to(registry) == {None}

    registry.authorization = "Bearer another"  # and it repeats the wrong one in its refusal
    message = refusal(world, 2, "pull", TOOL)
    assert registry.requests[-1].authorization == f"Bearer {SECRET}"
    assert "check MCP_REGISTRY_TOKEN" in message and SECRET not in message
    injected = {"MCP_REGISTRY_TOKEN": f"{SECRET}\r\nHost: x"}
    assert SECRET not in refusal(world, 1, "pull", TOOL, env=injected)


def test_logins_made_at_once_are_all_kept(world, registry):
    urls = [f"{registry.url}/{number}" for number in range(6)]
    logins = [world.spawn(world.binary, "login", "--token", "t", "--registry", url) for url in urls]
    assert [login.communicate()[1] for login in logins] == [""] * len(urls)

    assert answer(world, "logout") == {"removed": 0}
    assert answer(world, "logout", "--registry", urls[0].upper() + "/") == {"removed": 1}
    assert answer(world, "logout", "--all") == {"removed": len(urls) - 1}


@pytest.mark.parametrize("text, problem", [('{"format": 2}', "newer"), (SECRET, "move it away")])
def test_a_strange_file_of_logins_is_left_alone(world, registry, text, problem):
    world.write({".mcp/auth.json": text}, world.home)
    assert problem in refusal(world, 1, "login", "--token", "t")
    assert (world.home / ".mcp/auth.json").read_text() == text


def test_another_programs_auth_json_stops_no_pull(world, registry):
    registry.publish()
    world.write({".mcp/auth.json": json.dumps({"token": SECRET})}, world.home)
    world.wardfs("pull", TOOL)
    assert sent_to(registry) == {None}


def test_another_launchers_login_serves_its_registry_until_the_logout(world, registry):
    def store(**members):
        login = {"access_token": SECRET, "token_type": "bearer", "registry": f"{registry.url}/"}
        world.write({".mcp/cache/auth.json": json.dumps(login | members)}, world.home)

    registry.publish()
    registry.authorization = f"Bearer {SECRET}"
    for expiry in ("0001-01-01T00:00:00Z", "2099-01-02T03:04:05.123456789+01:00"):
        store(expires_at=expiry, token_type="x\r\nHost: y")
        world.wardfs("pull", TOOL)
    store(expires_at="2020-01-02T03:04:05.123456789-08:00")
    assert "has expired" in refusal(world, 2, "pull", TOOL)
    for owner in (None, f"{registry.url}0", f"{registry.url}/other"):
        store(registry=owner)
        refusal(world, 2, "pull", TOOL)
        assert registry.requests[-1].authorization is None
        assert answer(world, "logout") == {"removed": 0}

    store()
    world.wardfs("pull", TOOL)
    assert answer(world, "logout") == {"removed": 1}
    refusal(world, 2, "pull", TOOL)


def test_a_proxys_password_is_not_repeated(world, registry):
    mistyped = {"https_proxy": f"htp://ada:{SECRET}@127.0.0.1:{registry.port}"}
    message = refusal(world, 2, "pull", "--registry", "https://registry.test", TOOL, env=mistyped)
    assert "cannot get" in message and SECRET not in message

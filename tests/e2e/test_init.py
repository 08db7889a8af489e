"""wardfs init: the starter config, and the server in each client's file."""

import json
import os
import random
import re
import stat
import struct
import tomllib

import pytest
from harness import Link, error_line, snapshot

CLIENTS = {
    "claude": (".mcp.json", "mcpServers"),
    "codex": (".codex/config.toml", "mcp_servers"),
    "cursor": (".cursor/mcp.json", "mcpServers"),
    "vscode": (".vscode/mcp.json", "servers"),
    "gemini": (".gemini/settings.json", "mcpServers"),
    "opencode": ("opencode.json", "mcp"),
}
READ_NOTES = {
    "jsonrpc": "2.0",
    "id": 1,
    "method": "tools/call",
    "params": {"name": "read_text_file", "arguments": {"path": "notes"}},
}


def parse(client, text):
    text = text.removeprefix("\ufeff")
    if client == "codex":
        return tomllib.loads(text)
    for noise in (r"//[^\r\n]*|/\*.*?\*/", r",(?=\s*[}\]])"):
        text = re.sub(rf'("(?:\\.|[^"\\])*")|{noise}', lambda m: m[1] or " ", text, flags=re.S)
    return json.loads(text.strip() or "{}")


def read(world, client):
    return (world.workspace / CLIENTS[client][0]).read_bytes().decode()


def server_of(world, client):
    return parse(client, read(world, client))[CLIENTS[client][1]]["wardfs"]


def check_addition(world, client, before):
    """Nothing that was there is gone or means anything else, and a second run changes nothing."""
    name, section = CLIENTS[client]
    world.write({name: before.encode()})
    world.wardfs("init", client)
    after = read(world, client)

    rest = iter(after)
    assert all(character in rest for character in before), (before, after)
    expected, found = parse(client, before), parse(client, after)
    assert found[section].pop("wardfs")["command"] == "wardfs", after
    assert found == {section: {}, **expected}, (before, after)
    if "\r\n" in before:
        assert after.count("\n") - after.count("\r\n") == before.count("\n") - before.count("\r\n")
    world.wardfs("init", client)
    assert read(world, client) == after
    return after


@pytest.mark.parametrize("client", CLIENTS)
def test_the_server_starts_as_the_clients_file_says(world, client):
    world.write({"notes": "hello"})
    world.wardfs("init", client)
    server = server_of(world, client)
    argv = server["command"] if client == "opencode" else [server["command"], *server["args"]]
    words = [word.replace("${workspaceFolder}", str(world.workspace)) for word in argv]

    request = json.dumps(READ_NOTES) + "\n"
    reply = world.run(*words, cwd=world.root, input=request)
    assert json.loads(reply.stdout)["result"]["content"][0]["text"] == "hello"
    assert world.audit("select agent from events where op = 'read'") == [(client,)]
    assert "Wrote" not in world.wardfs("init", client).stdout


def test_codex_is_told_to_pass_on_where_the_config_and_state_are(world):
    world.wardfs("init", "codex")
    assert server_of(world, "codex")["env_vars"] == ["XDG_CONFIG_HOME", "XDG_STATE_HOME"]


def test_the_help_names_every_client(world):
    assert f"[{'|'.join(CLIENTS)}]" in world.wardfs("init", "--help").stdout
    assert 'the nearest is "vscode"' in error_line(world.wardfs("init", "vs-code", check=False))


def test_the_starter_config_loads_and_is_never_overwritten(world):
    world.wardfs("init")
    starter = world.workspace / ".wardfs.json"
    assert os.listdir(world.workspace) == [starter.name]
    assert world.wardfs("help", "settings").stderr == ""

    starter.write_text(edited := starter.read_text().replace("[]", '["private"]', 1))
    assert "Kept" in world.wardfs("init", "claude").stdout
    assert starter.read_text() == edited
    assert "blockedPaths" in world.wardfs("explain", "private").stdout


@pytest.mark.parametrize("client", ["claude", "codex"])
def test_print_shows_what_would_be_written(world, client):
    shown = world.wardfs("init", client, "--print")
    assert CLIENTS[client][0] in shown.stderr
    assert os.listdir(world.workspace) == []

    rows = map(json.loads, world.wardfs("init", client, "--json").stdout.splitlines())
    assert [row["outcome"] for row in rows] == ["written", "written"]
    assert read(world, client) == shown.stdout


@pytest.mark.parametrize("client", ["claude", "codex"])
def test_flags_and_odd_paths_reach_the_server(world, client):
    odd = 'caf\u00e9 "1"\\\t\x7f'
    world.write({odd: None, "team.json": "{}"}, world.root)
    world.workspace = world.root / odd
    flags = ["--agent", "ada", "--read-only", "--allow", ".env", "--allow", "*.pem"]
    flags += ["--toolsets", "files,team"]
    world.wardfs("init", client, *flags, "--config", "../team.json")

    config = f"{world.workspace}/../team.json"
    expected = ["mcp", str(world.workspace), "--config", config, *flags]
    assert server_of(world, client)["args"] == expected


def test_an_unknown_toolset_is_refused_before_anything_is_written(world):
    result = world.wardfs("init", "claude", "--toolsets", "files,taem", check=False)
    assert "taem" in error_line(result)
    assert os.listdir(world.workspace) == []


def test_the_settings_for_all_projects_are_left_alone(world):
    result = world.wardfs("init", "codex", cwd=world.home, check=False)
    assert "is your home" in error_line(result)
    assert os.listdir(world.home) == []


def test_a_path_that_the_client_would_expand_is_refused(world):
    world.write({"${HOME}": None})
    result = world.wardfs("init", "claude", "--workspace", "${HOME}", check=False)
    assert "would take for a variable" in error_line(result)


def test_a_program_that_is_not_on_the_path_is_named_in_full(world):
    world.wardfs("init", "claude", env={"PATH": "/usr/bin/nowhere:/usr/bin"})
    assert server_of(world, "claude")["command"] == str(world.binary.resolve())


def test_the_server_is_laid_out_like_its_neighbours(world):
    start = '// Ours.\n{\n\t"servers": {\n\t\t"other": {"url": "http://a/*b"}'
    end = '\n\t},\n\t"big": 12345678901234567890.10\n}'
    added = [
        ", // slow",
        '\t\t"wardfs": {',
        '\t\t\t"type": "stdio",',
        '\t\t\t"command": "wardfs",',
        '\t\t\t"args": ["mcp", "${workspaceFolder}", "--agent", "vscode"]',
        "\t\t}",
    ]
    after = check_addition(world, "vscode", start + " // slow" + end)
    assert after == start + "\n".join(added) + end


@pytest.mark.parametrize(
    "client, before",
    [
        ("vscode", ""),
        ("vscode", "\ufeff// nothing yet"),
        ("vscode", '{\r  "a": 1 // last\r}\r'),
        ("vscode", '{"servers": {"wardfs": 1}, "servers": {}}'),
        ("vscode", '{"\\u0073ervers": {"Wardfs": {}}, "x": {"servers": {"wardfs": {}}}}'),
        ("codex", 'model = "o3" # no line end'),
        ("codex", "\ufeff[mcp_servers]\r\nother = { command = 'a', args = [] }\r\n"),
        ("codex", 'mcp_servers.other.command = "a"\n[[x.y]]\n[profiles.mcp_servers.wardfs]\n'),
        ("codex", 'a = """\n[mcp_servers.wardfs]\\\n\\"""x"""""\nb = \'\'\'\n[\\\'\'\'\n'),
        ("codex", '"mcp_servers.wardfs" = [\n [1e3], # ]\n 1979-05-27 07:32:00Z, -inf,\n]\n'),
    ],
)
def test_unusual_files_keep_what_they_hold(world, client, before):
    check_addition(world, client, before)


def random_jsonc(chance):
    line_end = chance.choice(["\n", "\r\n", "\r", ""])
    gaps = ["", " ", line_end, line_end + "  ", '/* }," */']
    gaps += ['// {,"' + line_end] if line_end else []

    def gap():
        return "".join(chance.choices(gaps, k=chance.randrange(3)))

    def enclose(brackets, items):
        comma = "," + gap() if items and chance.random() < 0.3 else ""
        inside = ",".join(gap() + item + gap() for item in items)
        return brackets[0] + gap() + inside + comma + brackets[1]

    def members(depth):
        keys = chance.sample(["a", "//", "\\\\", '\\"}', "\u00e9"], chance.randrange(3))
        return [f'"{key}"{gap()}:{gap()}{value(depth)}' for key in keys]

    def value(depth):
        if depth > 1 or chance.random() < 0.5:
            return chance.choice(["9007199254740993", "1.0E+2", "null", '"/*,]"', '"\\u0000"'])
        if chance.random() < 0.5:
            return enclose("[]", [value(depth + 1) for _ in range(chance.randrange(3))])
        return enclose("{}", members(depth + 1))

    top = members(0) + ['"servers":' + enclose("{}", members(0))] * chance.randrange(2)
    chance.shuffle(top)
    return chance.choice(["", "\ufeff"]) + gap() + enclose("{}", top) + gap()


def test_random_files_keep_what_they_hold(world):
    for seed in range(100):
        check_addition(world, "vscode", random_jsonc(random.Random(seed)))


@pytest.mark.parametrize(
    "client, before, cause",
    [
        ("claude", b'{\n"a": 1\n"b": 2}', "line 3"),
        ("claude", b"{} /* open", "not JSON"),
        ("claude", b"{,}", "not JSON. Put"),
        ("claude", b'{"a"\x01: 1}', "cannot parse it"),
        ("claude", b"[]", "not a JSON object"),
        ("claude", b"[" * 100_000, "nested"),
        ("claude", b'{"mcpServers": []}', '"mcpServers" is not an object'),
        ("claude", b'{"mcpServers": {"wardfs": {"command": "x"}}}', "started in another way"),
        ("claude", "{}".encode("utf-16"), "UTF-8"),
        ("codex", b"a = 1\nb = word\n", "line 2 is not TOML"),
        ("codex", b'a = """\n', "not TOML"),
        ("codex", b"a = " + b"[" * 100_000, "not TOML"),
        ("codex", b"mcp_servers = {}", "takes no more tables"),
        ("codex", b"[[mcp_servers]]", "takes no more tables"),
        ("codex", b"[ mcp_servers . 'wardfs' ]\ncommand = 'x'", "started in another way"),
        ("codex", b'[mcp_servers]\n"w\\u0061rdfs" = {}', "started in another way"),
    ],
    ids=lambda value: repr(value)[:30],
)
def test_a_file_that_cannot_take_the_server_is_left_alone(world, client, before, cause):
    world.write({CLIENTS[client][0]: before, ".wardfs.json": "{}"})
    tree = snapshot(world.workspace)
    result = world.wardfs("init", client, check=False)

    assert result.returncode == 3
    assert "left untouched" in result.stderr and cause in result.stderr
    assert result.stdout.endswith(world.wardfs("init", client, "--print").stdout)
    assert snapshot(world.workspace) == tree


def test_an_acl_and_other_attributes_are_kept(world):
    entries = [(0x01, 6, -1), (0x02, 6, 12345), (0x04, 0, -1), (0x10, 6, -1), (0x20, 0, -1)]
    acl = struct.pack("<I", 2) + b"".join(struct.pack("<HHi", *entry) for entry in entries)
    world.write({".mcp.json": "{}"})
    os.setxattr(world.workspace / ".mcp.json", "system.posix_acl_access", acl)
    os.setxattr(world.workspace / ".mcp.json", "user.note", b"mine")
    world.wardfs("init", "claude")
    assert os.getxattr(world.workspace / ".mcp.json", "user.note") == b"mine"
    assert os.getxattr(world.workspace / ".mcp.json", "system.posix_acl_access") == acl


def test_a_link_and_its_targets_mode_are_kept(world):
    target = world.home / "dotfiles/mcp.json"
    world.write({"dotfiles/mcp.json": "{}"}, world.home)
    target.chmod(0o640)
    world.write({".mcp.json": Link(str(target))})
    world.wardfs("init", "claude")

    assert (world.workspace / ".mcp.json").readlink() == target
    assert server_of(world, "claude")
    assert stat.S_IMODE(target.stat().st_mode) == 0o640
    assert os.listdir(target.parent) == [target.name]


@pytest.mark.parametrize(
    "setup, cause",
    [
        ("ln -s ~/missing.json .mcp.json", "cannot be followed"),
        ("touch ~/.profile; ln -s ~/.profile .mcp.json", "another kind of file"),
        ("mkfifo .mcp.json", "not a regular file"),
        ("touch .mcp.json; ln .mcp.json twin", "hard links"),
        ("touch .mcp.json; chmod 444 .mcp.json", "Permission denied"),
        ("touch .mcp.json; echo {} >.wardfs.json; chmod 555 .", "Permission denied"),
        ("truncate -s 17M .mcp.json", "larger than 16 MiB"),
    ],
)
def test_what_cannot_safely_be_replaced_is_not(world, setup, cause):
    world.sh(setup)
    listing = "ls -liL .mcp.json 2>&1; ls -lA ~"
    before = world.sh(f"set +e; {listing}")
    result = world.wardfs("init", "claude", check=False)

    assert result.returncode == 3 and cause in result.stderr
    assert world.sh(f"set +e; {listing}") == before


def test_a_failed_write_leaves_the_old_file_and_no_draft(world):
    world.write({".wardfs.json": "{}", ".mcp.json": "{}" + " " * 4096})
    before = snapshot(world.workspace)
    result = world.run("bash", "-c", "trap '' XFSZ; ulimit -f 1; wardfs init claude", check=False)

    assert result.returncode == 3 and "File too large" in result.stderr
    assert snapshot(world.workspace) == before

"""Starting the server with the command lines and variables of the servers that it replaces."""

import json

from harness import error_line
from harness.mcp import Client, error_of


def call(world, tool, *flags, arguments=None, **options):
    """One call to a server whose command line is just FLAGS."""
    params = {"name": tool, "arguments": arguments or {}}
    request = json.dumps({"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params})
    return json.loads(world.wardfs("mcp", *flags, input=request, **options).stdout)["result"]


def workspace_of(world, *flags, **options):
    result = call(world, "list_allowed_directories", *flags, **options)
    return result["content"][0]["text"].splitlines()[1]


def test_the_workspace_comes_from_the_strongest_source(world):
    world.write(dict.fromkeys(["variable", "file", "-operand"]))
    config = world.config_file({"security": {"workspaceRoot": f"{world.workspace}/file"}})
    root = {"MCP_FILESYSTEM_WORKSPACE_ROOT": f"{world.workspace}/variable"}
    both = root | {"MCP_FILESYSTEM_CONFIG": str(config)}

    assert workspace_of(world, env=dict.fromkeys(both, "")) == str(world.workspace)
    assert workspace_of(world, env=root) == f"{world.workspace}/variable"
    assert workspace_of(world, env=both) == f"{world.workspace}/file"
    assert workspace_of(world, "--", "-operand", env=both) == f"{world.workspace}/-operand"
    assert str(world.workspace / "variable") not in world.wardfs("explain", "a", env=root).stdout


def test_the_rules_of_the_variables_config_hold_beside_those_of_a_flag(world):
    rules = {"security": {"workspaceRoot": str(world.workspace), "blockedPaths": ["a"]}}
    world.write({"a": "", "mcp-filesystem-config.json": json.dumps(rules)})
    other = world.config_file({"blockedPaths": ["b"]})
    for config in [world.config_file(rules), "./mcp-filesystem-config.json"]:
        env = {"MCP_FILESYSTEM_CONFIG": str(config)}
        result = call(world, "read_text_file", "--config", other, arguments={"path": "a"}, env=env)
        assert error_of(result)["code"] == "BLOCKED_PATH"


def test_a_read_only_config_holds_and_the_audit_stays_off_the_wire(world):
    with Client(world, config={"security": {"readOnly": True, "enableAuditLog": True}}) as client:
        assert client.error("write_file", path="a", content="")["code"] == "READ_ONLY_MODE"
        assert client.close() == []
    assert world.audit("select tool, result from tool_calls") == [("write_file", "denied")]


def test_a_config_that_the_variable_names_must_exist(world):
    line = error_line(world.wardfs("mcp", env={"MCP_FILESYSTEM_CONFIG": "gone"}, check=False))
    assert "MCP_FILESYSTEM_CONFIG" in line and "gone" in line


def test_what_cannot_be_done_is_refused_with_what_to_do_instead(world):
    cases = [
        (["a", "b"], "one server guards one workspace"),
        ([".", "--read-only-dir", "a", "--read-only-dir=b"], "readOnlyPaths"),
        (["--toolsets", "files,file"], 'the nearest is "files"'),
        (["--toolsets", ""], "no toolset"),
    ]
    for flags, advice in cases:
        assert advice in error_line(world.wardfs("mcp", *flags, check=False))


def test_a_clients_roots_never_widen_access(world):
    world.write({"outside": "text"}, world.home)
    with Client(world, "--confine-roots", "--toolsets", "files") as client:
        client.initialize(capabilities={"roots": {"listChanged": True}})
        client.send(method="notifications/roots/list_changed")
        client.send(id=1, result={"roots": [{"uri": world.home.as_uri()}]})
        error = client.error("read_text_file", path=f"{world.home}/outside")
        assert error["code"] == "WORKSPACE_BOUNDARY_VIOLATION"
        assert client.close() == []

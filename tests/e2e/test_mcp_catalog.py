"""The list of tools: its size, its annotations, and its page in the manual."""

import json
import os

from harness import snapshot
from harness.mcp import NO_RATE_LIMIT, STATELESS_META, Client

# Whether each tool that writes is (destructive, idempotent).
WRITERS = {
    "write_file": (True, True),
    "append_file": (False, False),
    "edit_file": (True, False),
    "create_directory": (False, True),
    "move_file": (True, False),
    "fs_batch_operations": (True, False),
    "fs_history": (True, False),
    "copy_file": (False, True),
    "fs_copy_directory": (True, True),
    "fs_sync_directory": (True, True),
    "fs_create_symlink": (False, True),
    "fs_create_hardlink": (False, True),
    "fs_set_attributes": (True, True),
}


def list_tools(client):
    return {tool["name"]: tool for tool in client.request("tools/list")["result"]["tools"]}


def test_the_manual_has_every_tool_and_argument(world):
    sections = world.wardfs("help", "tools").stdout.split("\n### ")[1:]
    with Client(world, "--toolsets", "files,team,checks") as client:
        tools = list_tools(client)
    for section, (name, tool) in zip(sections, tools.items(), strict=True):
        assert section.startswith(f"`{name}`\n")
        for argument in tool["inputSchema"]["properties"]:
            assert f"\n| `{argument}` |" in section


def test_a_batch_is_advertised_with_the_types_that_it_takes(world):
    with Client(world) as client:
        arguments = list_tools(client)["fs_batch_operations"]["inputSchema"]["properties"]
    assert (arguments["operations"]["type"], arguments["atomic"]["type"]) == ("array", "boolean")


def test_the_toolset_lists_in_under_19000_bytes(world):
    with Client(world) as client:
        client.start("tools/list", _meta=STATELESS_META)
        line = client.output.readline()
    assert json.loads(line)["result"]["tools"]
    assert len(line) < 19_000


def test_annotations_tell_what_each_tool_does(world):
    with Client(world) as client:
        tools = list_tools(client)
    for name, tool in tools.items():
        hints = tool["annotations"]
        assert hints["openWorldHint"] is False
        if name in WRITERS:
            assert hints["readOnlyHint"] is False, name
            assert (hints["destructiveHint"], hints["idempotentHint"]) == WRITERS[name], name


def test_read_only_hides_and_refuses_every_tool_that_writes(world):
    with Client(world) as client:
        tools = list_tools(client)
    readers = [name for name, tool in tools.items() if tool["annotations"]["readOnlyHint"]]
    assert WRITERS.keys() == tools.keys() - readers

    with Client(world, "--read-only") as client:
        assert list(list_tools(client)) == readers
        for name in tools.keys() - readers:
            error = client.error(name)
            assert (error["code"], error["details"]["rule"]) == ("READ_ONLY_MODE", "readOnly")
    assert os.listdir(world.workspace) == []


def test_tools_that_claim_to_read_change_nothing(world):
    world.write({"folder/file": "text"})
    before = snapshot(world.workspace)
    with Client(world, config=NO_RATE_LIMIT) as client:
        for name, tool in list_tools(client).items():
            if not tool["annotations"]["readOnlyHint"]:
                continue
            schema = tool["inputSchema"]
            for path in ["folder", "folder/file", "missing"]:
                wanted = {*schema.get("required", []), *{"path"} & schema["properties"].keys()}
                kinds = {key: schema["properties"][key]["type"] for key in wanted}
                client.call(name, **{k: [path] if kinds[k] == "array" else path for k in wanted})
    assert snapshot(world.workspace) == before
    assert world.audit("select count(*) from changes") == [(0,)]

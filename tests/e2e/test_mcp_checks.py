"""The tools of the checks toolset, and checkOnWrite."""

import json
import random

import pytest

from harness import Link
from harness.enforcing import Enforcer
from harness.mcp import Client

LEGACY = 'from typing import List\n\nnames: List[str] = []\n'


def undocumented(*names):
    return "".join(f"def {name}() -> None:\n    pass\n" for name in names)


def news(blocks):
    return [line for block in blocks if block.startswith("[New") for line in block.splitlines()]


def test_the_agents_are_listed_less_those_that_are_off(world):
    with Enforcer(world, disabledRules=["doc-validator"]) as client:
        listed = client.json("list-agents")
        types = {agent["name"]: agent["applicableFileTypes"] for agent in listed["agents"]}
        assert list(types) == ["type-enforcer", "test-coverage", "security-scanner"]
        assert listed["totalAgents"] == 3
        assert ".py" in types["type-enforcer"] and ".ts" not in types["type-enforcer"]
        assert {".py", ".ts", ".tsx", ".js", ".jsx", "*"} <= set(types["security-scanner"])

        assert client.json("get-applicable-agents", filePath="new/A.PY") == {
            "filePath": f"{world.workspace}/new/A.PY", "applicableAgents": list(types), "count": 3
        }
        assert client.json("get-applicable-agents", filePath="a.tsx")["count"] == 1


def test_a_reply_is_cut_but_its_statistics_are_whole(world):
    world.write({"a.py": undocumented(*(f"f{i}" for i in range(1000)))})
    with Enforcer(world) as client:
        short = client.text("enforce-file", filePath="a.py", quick=True)
        whole = client.text("enforce-file", filePath="a.py", quick=True, limitPerSeverity=1000)
    reply = json.loads(short)
    assert reply["statistics"] == {
        "total": 1000, "errors": 1000, "warnings": 0, "info": 0,
        "autoFixable": 0, "uniqueFiles": 1, "uniqueRules": 1,
    }
    assert reply["filtered"].items() >= {"shown": 10, "total": 1000, "reduction": "99%"}.items()
    assert reply["violations"] == json.loads(whole)["violations"][:10]
    assert reply["violations"][1].items() >= {
        "file": f"{world.workspace}/a.py", "line": 3, "column": 4, "severity": "error",
        "rule": "require-docstring", "autoFixable": False,
    }.items()
    assert len(short) < 0.08 * len(whole)


def test_a_suggestion_is_made_once(world):
    with Enforcer(world) as client:
        found = client.enforce("a.js", code="eval(a); eval(b); db.query('a' + b)")["violations"]
    assert ["suggestion" in each for each in found] == [True, False, True]


def test_code_stands_in_for_the_file(world):
    world.write({"a.py": LEGACY})
    with Enforcer(world) as client:
        assert client.findings("a.py", quick=True)
        assert client.findings("a.py", quick=True, code="") == []
        assert client.findings("no/such/a.py", quick=True, code=LEGACY)


def test_what_cannot_be_checked_says_so(world):
    world.write({".env": "KEY=1", "a.png": b"\x89PNG\0", "out.py": Link("/etc/hosts"), "d": None})
    world.run("truncate", "--size=9M", "large.py")
    with Enforcer(world) as client:
        assert set(client.enforce("a.png")) == {"message", "filePath"}
        assert client.error("enforce-file", filePath=".env")["details"]["rule"]
        assert client.error("enforce-file", filePath="absent.py")["code"] == "FILE_NOT_FOUND"
        assert "8 MiB" in client.error("enforce-file", filePath="large.py")["message"]
        assert client.error("enforce-file", filePath="d")
        for path in ["../a.py", "/etc/a.py", "out.py", "a.png/a.py"]:
            assert client.error("enforce-file", filePath=path, code="x = 1")
        assert client.enforce("a.py", code="x = 1\0", quick=True)["notRun"]


def test_a_fix_is_saved_and_can_be_undone(world):
    saved = b"\xef\xbb\xbf" + LEGACY.replace("\n", "\r\n").encode()
    world.write({"a.py": saved, "link.py": Link("a.py")})
    with Enforcer(world) as client:
        assert "code" in client.error("enforce-file", filePath="a.py", fix=True, code="")["message"]
        reply = client.enforce("link.py", fix=True, quick=True)
        assert reply["fixed"] > 0 and reply["violations"] == []
        inode = (world.workspace / "a.py").stat().st_ino
        assert client.enforce("a.py", fix=True, quick=True)["fixed"] == 0
        assert (world.workspace / "a.py").stat().st_ino == inode

    fixed = (world.workspace / "a.py").read_bytes()
    assert fixed.startswith(b"\xef\xbb\xbf") and fixed.endswith(b"names: list[str] = []\r\n")
    assert (world.workspace / "link.py").is_symlink()
    world.wardfs("undo", "--yes")
    assert (world.workspace / "a.py").read_bytes() == saved


@pytest.mark.parametrize("settings", [{"readOnly": True}, {"readOnlyPaths": ["a.py"]}])
def test_what_is_read_only_is_checked_but_not_fixed(world, settings):
    world.write({"a.py": LEGACY})
    with Enforcer(world, **settings) as client:
        tools = client.request("tools/list")["result"]["tools"]
        assert "enforce-file" in [tool["name"] for tool in tools]
        assert client.findings("a.py", quick=True, fix=False)
        assert client.error("enforce-file", filePath="a.py", fix=True)["details"]["rule"]
    assert (world.workspace / "a.py").read_text() == LEGACY


def test_a_write_returns_only_its_new_findings(world):
    rng = random.Random(1)
    names = []
    with Enforcer(world, checkOnWrite=True) as client:
        for step in range(100):
            added = [f"f{step}_{i}" for i in range(rng.randrange(3))]
            names = rng.sample(names, rng.randint(0, len(names))) + added
            rng.shuffle(names)
            content = undocumented(*names).replace("\n", rng.choice(["\n", "\r\n"]))
            lines = news(client.texts("write_file", path="a.py", content=content))
            expected = sorted(2 * names.index(name) + 1 for name in added)
            assert [int(line.split()[1][:-1]) for line in lines[1:]] == expected


def test_an_edit_returns_its_new_findings_within_bounds(world):
    def edit(new, **more):
        edits = [{"oldText": "# top\n", "newText": f"# top\n{new}"}]
        return client.texts("edit_file", path="a.py", edits=edits, **more)

    world.write({"a.py": "# top\n" + undocumented("old")})
    with Client(world, config={"checkOnWrite": True}) as client:
        client.initialize()
        assert news(edit("import os\n")) == []
        head, twin = news(edit(undocumented("old"), dryRun=True))
        assert head == "[New findings: 1]" and "error require-docstring" in twin
        head, *lines = news(edit(undocumented(*(f"f{i}" for i in range(500)))))
        assert "500" in head and len(lines) == 10
        assert "syntax-error" in news(edit("def (:\n"))[1]

        assert len(client.texts("write_file", path="a.bin", content="\0")) == 1
        assert "Not checked" in client.texts("write_file", path="b.py", content="\0")[1]


@pytest.mark.parametrize("settings, count", [
    ({}, 0),
    ({"checkOnWrite": True}, 2),
    ({"checkOnWrite": True, "disabledRules": ["require-docstring"]}, 0),
])
def test_the_settings_of_checks_reach_a_server_in_a_jail(world, settings, count):
    with Enforcer(world, in_jail=True, **settings) as client:
        blocks = client.texts("write_file", path="a.py", content=undocumented("f"))
    assert len(news(blocks)) == count

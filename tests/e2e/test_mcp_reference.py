"""
The same calls against the reference filesystem server and ours. Results and the trees that they
leave must agree, but for the differences listed here and in docs/mcp.md. Failures are worded
differently throughout, and the reference repeats each result as structuredContent.
"""

import json
import os
import random
import re
from dataclasses import dataclass

import pytest
from harness import Link, snapshot
from harness.mcp import NO_RATE_LIMIT, Client
from harness.node import CLIENTS, find_node

OLD, NEW = "2026.8.31", "2.3.0"
FAILED = "failed"
CODE = "def f():\n    if x:\n        return 1\n    return 2\n"
TREE = {
    "a.txt": "one\ntwo\nthree\n",
    "code.py": CODE,
    "dos.txt": "\ufeffone\r\ntwo\r\n",
    "empty": "",
    "fence.md": "```\nold\n```",
    "link": Link("a.txt"),
    "media/a b.bin": b"\0\xff",
    "media/a.png": b"\x89PNG" * 288,
    "media/b.mp3": b"ID3",
    "odd/.env": "KEY=1",
    "odd/Z": "x\nx\n",
    "odd/latin1": b"caf\xe9\nold\n",
    "src/.dot.py": "",
    "src/deep/x.py": "é",
    "src/x.py": "",
    "void": None,
}


def call(tool, path=None, **arguments):
    """In any text of a call, @ stands for the folder that it runs in."""
    return tool, arguments if path is None else {"path": f"@/{path}", **arguments}


def edit(path, *pairs, **arguments):
    edits = [{"oldText": old, "newText": new} for old, new in pairs]
    return call("edit_file", path, edits=edits, **arguments)


def transfer(tool, source, destination):
    return call(tool, source=f"@/{source}", destination=f"@/{destination}")


ALIKE = [
    call("list_allowed_directories"),
    *(call("read_text_file", path) for path in ["a.txt", "dos.txt", "empty", "link", "./a.txt"]),
    call("read_file", "a.txt", head=2),
    call("read_text_file", "a.txt", head=9),
    call("read_text_file", "fence.md", tail=2),
    *(call("read_media_file", f"media/{name}") for name in ["a.png", "b.mp3", "a b.bin"]),
    call("read_multiple_files", paths=["@/a.txt", "@/empty", "@/src/deep/x.py"]),
    *(call("list_directory", path) for path in ["", "odd", "void"]),
    *(call("list_directory_with_sizes", path) for path in ["", "media", "void"]),
    call("list_directory_with_sizes", "media", sortBy="size"),
    *(call("directory_tree", path) for path in ["src", "void", ""]),
    *(call("directory_tree", "src", excludePatterns=[each]) for each in ["deep", "**/x.py"]),
    *(call("search_files", "src", pattern=each) for each in ["x.py", "**/*.py", "*", "none"]),
    call("search_files", "", pattern="**/*.{py,md}", excludePatterns=["**/deep/**"]),
    *(call("write_file", path, content="é\r\n") for path in ["new", "a.txt", "link"]),
    *(call("create_directory", path) for path in ["x/y/z", "src"]),
    transfer("move_file", "a.txt", "src/b.txt"),
    transfer("move_file", "src", "void/src"),
    edit("a.txt", ("two", "2")),
    edit("a.txt", ("one", "1\n1"), ("1\ntwo\n", "")),
    edit("a.txt", ("two", "2"), dryRun=True),
    edit("a.txt", ("two", "two")),
    edit("fence.md", ("old", "new")),
    edit("link", ("three\n", "3")),
]

ALIKE_SINCE_NEW = [
    call("read_text_file", "a.txt", head=0),
    call("read_text_file", "a.txt", tail=1),
    *(call("get_file_info", path) for path in ["a.txt", "link", "src"]),
    call("directory_tree", "src", depth=1),
    call("search_files", "src", pattern="**/*.py", excludePatterns=["deep"]),
    *(call("append_file", path, content="more") for path in ["a.txt", "new"]),
    transfer("copy_file", "a.txt", "src/b.txt"),
    edit("dos.txt", ("one\ntwo", "1\n2")),
    edit("code.py", ("if x:\n    return 1", "if y:\n    return 3")),
]

REFUSED_BY_BOTH = [
    *(call("read_text_file", path) for path in ["missing", "src", "../../config-0.json"]),
    call("read_text_file", "a.txt", head=1, tail=1),
    call("read_multiple_files", paths=[]),
    call("list_directory", "a.txt"),
    call("get_file_info", "missing"),
    call("write_file", "no/folder", content=""),
    call("write_file", "src", content=""),
    call("create_directory", "a.txt"),
    transfer("move_file", "missing", "new"),
    transfer("move_file", "a.txt", "empty"),
    transfer("copy_file", "a.txt", "empty"),
    transfer("copy_file", "src", "new"),
    edit("a.txt", ("one", "1"), ("absent", "")),
]

# Why, the call, and what our outcome shows.
INTENDED = [
    ("secrets are blocked", call("read_text_file", "odd/.env"), "SENSITIVE_FILE_ACCESS"),
    ("a path may not climb", call("read_text_file", "src/../a.txt"), "PATH_TRAVERSAL"),
    ("binary is not mangled", call("read_text_file", "media/a b.bin"), "BINARY_FILE"),
    ("nor is Latin-1", call("read_text_file", "odd/latin1"), "INVALID_ENCODING"),
    ("lines have ranges", call("read_text_file", "a.txt", offset=2, limit=1), "'two\\n'"),
    ("and keep their endings", call("read_text_file", "dos.txt", tail=2), "one\\r\\ntwo"),
    ("no argument is ignored", call("list_directory", "", depth=2), "VALIDATION_ERROR"),
    ("errors have codes", call("read_multiple_files", paths=["@/x"]), "Error - FILE_NOT_FOUND"),
    ("names are in byte order", call("list_directory_with_sizes", "odd"), "5 B\\n[FILE] Z "),
    ("an edit keeps other bytes", edit("odd/latin1", ("old", "new")), "caf\\xe9\\nnew"),
    ("a match must be the only one", edit("odd/Z", ("x", "y")), FAILED),
    ("and cannot be empty", edit("a.txt", ("", "y")), FAILED),
    ("a link moves as a link", transfer("move_file", "link", "b"), "'b': ('lrwxrwxrwx', b'a.txt')"),
]


@dataclass
class Outcome:
    content: object
    tree: dict


class Server:
    """Runs each call in a fresh folder of its own."""

    def __init__(self, world, client, root):
        self.world, self.client, self.root = world, client, root
        self.count = 0
        self.last_text = ""
        client.initialize()
        listing = client.request("tools/list")["result"]["tools"]
        self.tools = {tool["name"]: tool for tool in listing}

    def run(self, tool, arguments, tree=TREE):
        self.count += 1
        folder = self.root / str(self.count)
        self.world.write(tree, folder)
        os.utime(folder / "a.txt", (86400, 86400))

        arguments = json.loads(json.dumps(arguments).replace('"@/', f'"{folder}/'))
        result = self.client.call(tool, **arguments)
        text = json.dumps(result["content"]).replace(str(self.root), "ROOT")
        self.last_text = text
        content = FAILED if result.get("isError") else json.loads(without_recent_dates(text))
        return Outcome(content, snapshot(folder))


def without_recent_dates(text):
    """The two trees are not made in the same second, and we give a zone's name in short."""
    text = text.replace("(Coordinated Universal Time)", "(UTC)")
    return re.sub(r"\w{3} \w{3} \d\d 2\d{3} [\d:]{8} GMT", "NOW GMT", text)


def random_edit(generator):
    """A file of distinct lines, and edits that each match once."""
    lines = [f"<{number}>\n" for number in range(generator.randint(1, 40))]
    starts = generator.sample(range(0, len(lines), 3), min(3, (len(lines) + 2) // 3))
    pairs = []
    for start in starts:
        old = "".join(lines[start:start + generator.randint(1, 3)])
        new = "".join(f"new {start}.{n}\n" for n in range(generator.randint(0, 3)))
        pairs.append((old[:-1], new[:-1]) if generator.random() < 0.5 else (old, new))
    return edit("a.txt", *pairs), {"a.txt": "".join(lines)}


@pytest.mark.parametrize("version, major", [(OLD, 20), (NEW, 24)])
def test_we_do_as_the_reference_server_does(world, version, major):
    command = [find_node(major), CLIENTS / f"node_modules/reference-{version}/dist/index.js"]
    twin = world.root / "twin"
    twin.mkdir()
    with (
        Client(world, config=NO_RATE_LIMIT) as our_client,
        Client(world, server=command, workspace=twin) as their_client,
    ):
        ours = Server(world, our_client, world.workspace)
        theirs = Server(world, their_client, twin)

        assert len(theirs.tools) == {OLD: 14, NEW: 16}[version]
        for name, tool in theirs.tools.items():
            assert_takes_the_same_arguments(ours.tools[name], tool)

        for case in ALIKE + (ALIKE_SINCE_NEW if version == NEW else []):
            outcome = ours.run(*case)
            assert outcome == theirs.run(*case) and outcome.content != FAILED, case

        for case in REFUSED_BY_BOTH:
            outcome = ours.run(*case)
            assert outcome == theirs.run(*case) and outcome.content == FAILED, case

        for reason, case, sign in INTENDED:
            outcome = ours.run(*case)
            assert outcome != theirs.run(*case), f"no longer a difference: {reason}"
            assert sign in f"{outcome} {ours.last_text}", reason

        for seed in range(25):
            case, tree = random_edit(random.Random(f"{version} {seed}"))
            assert ours.run(*case, tree) == theirs.run(*case, tree), (case, tree)


def assert_takes_the_same_arguments(ours, theirs):
    our_schema, their_schema = ours["inputSchema"], theirs["inputSchema"]
    assert set(our_schema.get("required", [])) <= set(their_schema.get("required", []))
    for name, argument in their_schema.get("properties", {}).items():
        wanted = argument["type"].replace("number", "integer")
        assert our_schema["properties"][name]["type"] == wanted, (ours["name"], name)
    assert ours["annotations"]["readOnlyHint"] == theirs["annotations"]["readOnlyHint"]

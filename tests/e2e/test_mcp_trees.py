"""directory_tree, search_files and fs_analyze_disk_usage."""

import json
import os
import re

import pytest
from harness import Link
from harness.mcp import NO_RATE_LIMIT, Client

PROJECT = {
    "x.py": "",
    ".hidden/x.py": "",
    "a/x.py": "",
    "a/b/c.h": "",
    "a/build/out.c": "",
    "a-b": "",
    "empty": None,
    "link": Link("a"),
    "rebuild.c": "",
}


@pytest.fixture
def client(world):
    with Client(world, config=NO_RATE_LIMIT) as started:
        yield started


def tree_of(folder, depth=100):
    entries = []
    for path in sorted(folder.iterdir(), key=bytes):
        is_folder = path.is_dir() and not path.is_symlink()
        entries.append({"name": path.name, "type": "directory" if is_folder else "file"})
        if is_folder and depth > 1:
            entries[-1]["children"] = tree_of(path, depth - 1)
    return entries


def paths_in(tree):
    for entry in tree:
        yield entry["name"]
        yield from (f"{entry['name']}/{path}" for path in paths_in(entry.get("children", [])))


def pages(client, tool, **arguments):
    cursor = None
    while True:
        text, *notes = client.texts(tool, cursor=cursor, **arguments)
        yield text
        if not notes:
            return
        cursor = re.fullmatch(r"\[More follow\..* cursor=(.*)\]", notes[0])[1]


def usage(client, **arguments):
    return json.loads(client.text("fs_analyze_disk_usage", **arguments))


def test_a_tree_is_laid_out_as_javascript_would(world, client):
    world.write(PROJECT | {'q"uo\\te é': ""})
    for depth in (None, 1, 2):
        expected = json.dumps(tree_of(world.workspace, depth or 100), indent=2, ensure_ascii=False)
        assert client.text("directory_tree", path=".", depth=depth) == expected
    assert client.text("directory_tree", path="empty") == "[]"
    assert json.loads(client.text("directory_tree", path="link")) == tree_of(world.workspace / "a")
    assert client.error("directory_tree", path="x.py")["code"] == "NOT_A_DIRECTORY"
    assert client.error("directory_tree", path="missing")["code"] == "FILE_NOT_FOUND"


def test_search_and_exclusions_follow_the_reference_rules(world, client):
    world.write(PROJECT)
    for pattern, excluded, expected in [
        ("x.py", [], ["x.py"]),
        ("**/x.py", [], [".hidden/x.py", "a/x.py", "x.py"]),
        ("**/*.{c,h}", [], ["a/b/c.h", "a/build/out.c", "rebuild.c"]),
        ("**/*.c", ["build"], ["rebuild.c"]),
        ("**/x.py", ["*.py"], [".hidden/x.py", "a/x.py"]),
        ("a/**", ["**/build/**"], ["a/b", "a/b/c.h", "a/x.py"]),
        ("l*", [], ["link"]),
    ]:
        text = client.text("search_files", path=".", pattern=pattern, excludePatterns=excluded)
        assert text.split("\n") == [f"{world.workspace}/{path}" for path in expected], pattern
    for pattern in ("X.py", "link/*"):
        assert client.text("search_files", path=".", pattern=pattern) == "No matches found"

    tree = client.text("directory_tree", path="a", excludePatterns=["c.h", "build/**"])
    assert list(paths_in(json.loads(tree))) == ["b", "x.py"]
    assert "negation" in client.error("search_files", path=".", pattern="!*.c")["message"]


def test_pages_of_any_size_add_up_to_the_whole(world, client):
    world.write(PROJECT)
    everything = list(paths_in(tree_of(world.workspace)))
    for limit in (1, 2, 3, len(everything)):
        found = "\n".join(pages(client, "search_files", path=".", pattern="**", limit=limit))
        assert found.split("\n") == [f"{world.workspace}/{path}" for path in everything]

        trees = map(json.loads, pages(client, "directory_tree", path=".", limit=limit))
        assert list(dict.fromkeys(path for tree in trees for path in paths_in(tree))) == everything
    assert client.error("directory_tree", path="a", cursor="x.py")["code"] == "VALIDATION_ERROR"


def test_a_deep_tree_needs_few_descriptors_and_gives_bounded_results(world, client):
    world.run("prlimit", "--nofile=32", "--pid", str(client.process.pid))
    world.run("mkdir", "-p", ("\t" * 14 + "/") * 200)  # a tab is shown as four characters
    texts = list(pages(client, "search_files", path=".", pattern="**"))
    assert len(texts) == 2 and max(map(len, texts)) <= 2**20
    assert sum(len(text.split("\n")) for text in texts) == 200
    assert len(list(paths_in(json.loads(client.text("directory_tree", path="."))))) == 100


def test_blocked_folders_are_reported_and_hidden_ones_are_not(world):
    world.write({".ssh/id_rsa": "key", "private/plan": "text", "z": "abc"})
    with Client(world, config={"hiddenPaths": ["private"]}) as client:
        note = f"These directories could not be read:\n{world.workspace}/.ssh "
        note += "(SENSITIVE_FILE_ACCESS)"
        tree, tree_note = client.texts("directory_tree", path=".")
        assert json.loads(tree) == [
            {"name": ".ssh", "type": "directory"},
            {"name": "z", "type": "file"},
        ]
        assert tree_note == note
        found = client.texts("search_files", path=".", pattern="**/{id_rsa,plan}")
        assert found == ["No matches found", note]
        assert client.error("directory_tree", path=".ssh")["code"] == "SENSITIVE_FILE_ACCESS"

        result = usage(client, path=".")
        assert (result["totalSize"], result["skippedCount"]) == (3, 1)
        assert result["skipped"][0]["path"] == f"{world.workspace}/.ssh"


def test_a_name_that_is_not_utf8_is_found_and_then_opens(world, client):
    world.write({os.fsdecode(b"caf\xe9/line\nbreak"): "inside"})
    path = client.text("search_files", path=".", pattern=r"caf\xe9/*")
    assert client.text("read_text_file", path=path) == "inside"
    (path,) = list(paths_in(json.loads(client.text("directory_tree", path="."))))[1:]
    assert client.text("read_text_file", path=path) == "inside"


def test_disk_usage_adds_up_whole_folders(world, client):
    world.write({f"many/{size}.TXT": "x" * size for size in range(1, 13)})
    world.write({"a/b/big.tar.gz": "x" * 500, "a/.profile": "x" * 7, "link": Link("a")})
    os.mkfifo(world.workspace / "fifo")

    result = usage(client, path=".", groupByType=True)
    assert (result["path"], result["fileCount"]) == (str(world.workspace), 15)
    assert result["totalSize"] == 78 + 500 + 7 + len("a")
    assert [each["size"] for each in result["largestFiles"]] == [500, 12, 11, 10, 9, 8, 7, 7, 6, 5]
    assert result["largestDirectories"] == [
        {"path": f"{world.workspace}/{path}", "size": size}
        for path, size in [("a", 507), ("a/b", 500), ("many", 78)]
    ]
    assert result["fileTypeBreakdown"] == {".txt": 78, ".gz": 500, "(no extension)": 7}

    shallow = usage(client, path="a", depth=1)
    assert (shallow["totalSize"], shallow["directoriesNotEntered"]) == (7, 1)
    assert "fileTypeBreakdown" not in shallow
    for path in ("missing", "a/.profile"):
        assert client.error("fs_analyze_disk_usage", path=path)["code"] == "DIRECTORY_NOT_FOUND"


def test_allocated_size_counts_no_hole_and_a_hard_link_once(world, client):
    world.sh("seq 9999 > one; ln one two; truncate --size=1G sparse")
    one = (world.workspace / "one").stat()
    result = usage(client, path=".")
    assert result["totalSize"] == 2 * one.st_size + 2**30
    assert result["allocatedSize"] == one.st_blocks * 512

"""edit_file: what matches, what is written, and what it says."""

import hashlib
import itertools
import json
import random

import pytest
from harness.mcp import NO_RATE_LIMIT, Client

BOM = b"\xef\xbb\xbf"
CASES = 150
MIB = 1024 * 1024


class Editor:
    """Edits the one file of a workspace."""

    def __init__(self, world, client):
        self.client = client
        self.path = world.workspace / "file"

    def _arguments(self, content, pairs):
        self.path.write_bytes(content.encode() if isinstance(content, str) else content)
        return {"path": "file", "edits": [{"oldText": o, "newText": n} for o, n in pairs]}

    def texts(self, content, *pairs, **options):
        return self.client.texts("edit_file", **self._arguments(content, pairs), **options)

    def result(self, content, *pairs):
        self.texts(content, *pairs)
        edited = self.path.read_bytes()
        return edited.decode() if isinstance(content, str) else edited

    def refusal(self, content, *pairs, **options):
        arguments = self._arguments(content, pairs)
        before = self.path.read_bytes()
        error = self.client.error("edit_file", **arguments, **options)
        assert self.path.read_bytes() == before
        return error


@pytest.fixture
def editor(world):
    with Client(world, config=NO_RATE_LIMIT) as client:
        yield Editor(world, client)


def test_the_result_is_the_reference_servers_diff(editor):
    header = f"Index: {editor.path}\n{'=' * 67}\n"
    header += f"--- {editor.path}\toriginal\n+++ {editor.path}\tmodified\n"
    lines = "".join(f"line {number}\r\n" for number in range(1, 500))
    assert editor.texts(lines, ("line 300\n", "new\nlines\n")) == [
        f"```diff\n{header}@@ -296,9 +296,10 @@\n line 296\n line 297\n line 298\n line 299\n"
        "-line 300\n+new\n+lines\n line 301\n line 302\n line 303\n line 304\n```\n\n"
    ]
    assert editor.texts("a", ("a", "```")) == [
        f"````diff\n{header}@@ -1,1 +1,1 @@\n-a\n\\ No newline at end of file\n"
        "+```\n\\ No newline at end of file\n````\n\n"
    ]
    assert editor.texts("a\n", ("a", "a")) == editor.texts("a\n") == [f"```diff\n{header}```\n\n"]


def test_edits_apply_in_order_and_all_or_none(editor):
    assert editor.result("one\n", ("one", "two $& \\1"), ("two", "three")) == "three $& \\1\n"
    error = editor.refusal("one\n", ("one", "two"), ("one", "three"))
    assert error["message"].startswith("Could not find exact match for edit 2 of 2.")


def test_a_dry_run_and_an_edit_without_effect_leave_the_file_alone(editor):
    planned = editor.texts("one\n", ("one", "two"), dryRun=True)
    assert editor.path.read_text() == "one\n"
    inode = editor.path.stat().st_ino
    editor.texts("one\n", ("one", "one"))
    assert editor.path.stat().st_ino == inode
    assert editor.texts("one\n", ("one", "two")) == planned


def test_line_endings_and_encodings_are_the_files(editor):
    for before, old, new, after in [
        (b"a\r\nb\r\n", "a\nb", "a\nx\nb", b"a\r\nx\r\nb\r\n"),
        (b"a\nb\n", "a\r\nb", "x\r\ny", b"x\ny\n"),
        (b"a\rb\r", "a\nb", "a\nx\nb", b"a\rx\rb\r"),
        (b"a\r\nb", "b", "b\nc", b"a\r\nb\r\nc"),
        (b"a", "a", "a\r\nb", b"a\r\nb"),
        (b"a\r\nb\nc\r\n", "a\nb\nc", "x\nb\ny", b"x\r\nb\ny\r\n"),
        (b"1%\r2%\nb\n", "b", "c", b"1%\r2%\nc\n"),
        (BOM + b"  a\r\nb\r\n", "a \nb", "c\nb", BOM + b"  c\r\nb\r\n"),
        (BOM + b"a\n", "\ufeffa", "\ufeffb", BOM + b"b\n"),
        (b"caf\xe9\nb\n", "b", "c", b"caf\xe9\nc\n"),
        (b"caf\xe9\n", "café", "thé €", b"th\xe9 \x80\n"),
        (b"\xc3\xa9\n\xff\nb\n", "b", "ü", b"\xc3\xa9\n\xff\n\xc3\xbc\n"),
    ]:
        assert editor.result(before, (old, new)) == after, (before, old)

    diff, note = editor.texts(b"caf\xe9\nb\n", ("b", "c"))
    assert " café\n-b\n" in diff and "Windows-1252" in note
    assert editor.refusal(b"caf\xe9\n", ("caf", "茶"))["code"] == "INVALID_ENCODING"
    assert editor.refusal("a\n".encode("utf-16"), ("a", "b"))["code"] == "BINARY_FILE"
    assert editor.refusal("a\n", ("a", "\0"))["code"] == "VALIDATION_ERROR"


def test_an_ambiguous_or_empty_match_is_refused(editor):
    error = editor.refusal("x = 1\ny = 2\n\tx = 1 # again\n", ("x = 1", "x = 3"))
    assert error["code"] == "AMBIGUOUS_MATCH" and "at lines 1, 3." in error["message"]
    assert error["details"]["lines"] == ["1: x = 1", "3: \tx = 1 # again"]

    assert "lines 1, 1." in editor.refusal("aaa", ("aa", "b"))["message"]
    assert "lines 1, 4." in editor.refusal(" a\n b\n\n  a\n  b\n", ("a\nb", ""))["message"]
    many = editor.refusal("a\n" * 100_000, ("a", "b"))
    assert "more than 10" in many["message"] and len(many["details"]["lines"]) == 10
    assert "empty" in editor.refusal("a\n", ("", "b"))["message"]
    assert editor.refusal("a\n\nb\n", ("  ", "x"))["code"] == "NO_MATCH"


def test_a_miss_shows_the_closest_lines(editor):
    content = "other\n" * 50 + "def total(items):\n    return sum(items)\n" + "x" * 600 + "\n"
    error = editor.refusal(content, ("def totals(items):\n    return sum(item)", ""))
    assert error["code"] == "NO_MATCH" and "line 51" in error["message"]
    assert error["details"]["lines"][1:4] == [
        "50: other", "51: def total(items):", "52:     return sum(items)"
    ]
    assert error["details"]["lines"][4].endswith("x [cut; the line has 600 bytes]")
    for content in ["", "other\n"]:
        assert "lines" not in editor.refusal(content, ("zzz", ""))["details"]


def test_a_loose_match_takes_the_files_indentation(editor):
    code = "def f():\n    if a:\n        b  \n    c\n"
    for old, new, body in [
        ("if a:\n    b", "if z:\n    b\n    d", "    if z:\n        b  \n        d\n    c\n"),
        ("if a:\n  b\nc", "if a:\n  if z:\n    b\nc",
         "    if a:\n        if z:\n            b\n    c\n"),
        ("if a:\n\tb\n", "while a:\n\tb\nd\n", "    while a:\n        b  \n    d\n    c\n"),
        ("if a:\nb\nc", "if z:\ny\nx", "    if z:\n        y\n    x\n"),
        ("if a:\n        b\n", "if a:\n        b\n    d\n",
         "    if a:\n        b  \n    d\n    c\n"),
        ("if a:\n  b\n", "", "    c\n"),
        ("\tc", "\tif c:\n\t\td", "    if a:\n        b  \n    if c:\n        d\n"),
    ]:
        assert editor.result(code, (old, new)) == f"def f():\n{body}", (old, new)

    assert editor.result("{\n\ta;\n}\n", ("    a;", "    if (z)\n        a;")) == (
        "{\n\tif (z)\n\t\ta;\n}\n"
    )
    assert editor.result("a\n  b", (" b \n", " c\n")) == "a\n  c"
    for old, new in [("if a:\nb\nc", "if a:\nb\nd\nc"), ("if a:\n        b\n", "if a:\nd\n")]:
        unclear = editor.refusal(code, (old, new))
        assert unclear["code"] == "AMBIGUOUS_MATCH" and "indentation" in unclear["message"]


def random_depths(rng, count, first):
    depths = [first]
    while len(depths) < count:
        depths.append(rng.randint(0, depths[-1] + 1))
    return depths


def test_a_block_keeps_its_nesting_however_the_edit_is_indented(editor):
    rng = random.Random(1)
    for _ in range(CASES):
        in_file, in_edit = rng.sample(["  ", "    ", "\t"], 2)
        outer, shift = rng.randint(2, 3), rng.randint(0, 2)
        old = [0, *random_depths(rng, rng.randint(1, 4), 1)]
        new = random_depths(rng, rng.randint(1, 7), 0)

        def block(name, depths, unit, base, end="\n"):
            return "".join(f"{unit * (base + d)}{name}{i}{end}" for i, d in enumerate(depths))

        edit = (block("old", old, in_edit, shift, " \n"), block("new", new, in_edit, shift))
        edited = editor.result(f"top\n{block('old', old, in_file, outer)}end\n", edit)
        assert edited == f"top\n{block('new', new, in_file, outer)}end\n", edit


def test_an_edit_changes_no_other_byte(editor):
    rng = random.Random(2)
    for _ in range(CASES):
        endings = rng.choice([[b"\n"], [b"\r\n"], [b"\n", b"\r\n"]])
        pieces = [b"a", b" ", b"\t", b"\xe9", b"\xc3\xa9", b"\xff", b"\rb", b"\x1a", b"`"]
        pieces = rng.sample(pieces, 3) + endings

        def noise():
            return b"".join(rng.choices(pieces, k=rng.choice([0, 3, 40, 2000])))

        head, tail = rng.choice([b"", BOM]) + noise(), noise()
        inner = rng.choices(endings, k=rng.randint(0, 3))
        names = [b"<%d>" % number for number in range(len(inner) + 1)]

        def join(words):
            return b"".join(itertools.chain(*itertools.zip_longest(words, inner, fillvalue=b"")))

        renamed = [rng.choice([name, name + b"!", b"new"]) for name in names]
        edit = [rng.choice([b"\n", b"\r\n"]).join(words).decode() for words in (names, renamed)]
        assert editor.result(head + join(names) + tail, edit) == head + join(renamed) + tail


def test_the_diff_turns_the_old_file_into_the_new(world, editor):
    rng = random.Random(3)
    patches, expected = [], {}
    for case in range(CASES):
        lines = [rng.choice(["", "}", f"<{n}>"]) for n in range(rng.choice([3, 30, 600]))]
        content = "\n".join(["<first>", *lines, "<last>"]) + rng.choice(["", "\n"])
        marks = [line for line in content.split("\n") if line.startswith("<")]
        edits = [(mark, rng.choice(["", "x", "x\n}\n", "@@ -1 +1 @@"])) for mark in marks]
        (diff,) = editor.texts(content, *rng.sample(edits, min(len(edits), rng.randint(1, 3))))
        world.write({f"{case}": content})
        patches.append(f"--- a/{case}\n+++ b/{case}\n" + diff.split("\tmodified\n")[1][:-5])
        expected[f"{case}"] = editor.path.read_text()
    world.run("git", "apply", "--whitespace=nowarn", input="".join(patches))
    assert {name: (world.workspace / name).read_text() for name in expected} == expected


def test_a_long_diff_is_cut_and_a_huge_file_refused(world, editor):
    diff, note = editor.texts("a\n", ("a", "some line\n" * (MIB // 8)))
    assert len(diff) < MIB + 1000 and diff.endswith("+some line\n```\n\n") and "more" in note
    world.run("truncate", "--size=1T", "huge")
    assert editor.client.error("edit_file", path="huge", edits=[])["code"] == "FILE_SIZE_EXCEEDED"


def test_checksums_chain_edits_and_refuse_stale_ones(world, editor):
    client = editor.client
    world.write({"file": "one"})
    first = json.loads(client.text("fs_compute_checksum", path="file"))["checksum"]

    _, note = editor.texts("one", ("one", "two"), expectedChecksum=first[:8].upper())
    second = hashlib.sha256(b"two").hexdigest()
    assert note == f"[expectedChecksum is now {second}]"
    _, note = client.texts("write_file", path="file", content="3", expectedChecksum=second)
    assert hashlib.sha256(b"3").hexdigest() in note

    stale = client.error("write_file", path="file", content="4", expectedChecksum=second)
    assert stale["code"] == "CHECKSUM_MISMATCH" and editor.path.read_text() == "3"
    assert editor.refusal("two", ("two", ""), expectedChecksum=first)["code"] == stale["code"]
    for wrong in ["", first[:7], first + "0", "z" * 64]:
        assert editor.refusal("one", expectedChecksum=wrong)["code"] == "VALIDATION_ERROR"
    gone = client.error("write_file", path="gone", content="", expectedChecksum=first)
    assert gone["code"] == client.error("edit_file", path="gone", edits=[])["code"]
    assert gone["code"] == "FILE_NOT_FOUND" and not (world.workspace / "gone").exists()

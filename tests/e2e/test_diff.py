"""wardfs diff, for git and for people."""

import os
import pty
import shutil
from contextlib import suppress

import pytest
from harness import Link, snapshot
from harness.journal import json_lines, run_script, undo

ODD = 'sp ace\t"quote\\\n\udcff é'


def test_git_applies_every_kind_of_change(world):
    world.write({"text": "a\nb\n", "binary": b"\0\1\2", "script": "s\n", "link": Link("text")})
    world.write({"empty": "", "d/e/f": "f\n", "crlf": "a\r\nb", "typed": "t\n", ODD: "odd\n"})
    copy = shutil.copytree(world.workspace, world.root / "copy", symlinks=True)
    script = r"""
        sed -i s/b/c/ text crlf; printf '\0\3' >>binary; chmod +x script; ln -sfn script link
        rm empty typed; ln -s text typed; touch blank; mv d 'd 2'; for f in sp*; do
        echo more >>"$f"; mv "$f" "$f!"; done; head -c 9999 /dev/urandom >random; git init -q
    """
    run_script(world, script)

    world.sh(f"wardfs diff >../patch; cd {copy}; git apply ../patch")
    changed = snapshot(world.workspace)
    assert snapshot(copy) == {name: it for name, it in changed.items() if ".git" not in name}
    undo(world)
    world.sh("wardfs diff 1 | cmp - ../patch")


def test_paths_checkpoints_and_numbers_of_lines(world):
    world.write({"a": "1\n2\n", "d/b": "b\n"})
    view = world.mount()
    world.sh("echo 3 >>a; wardfs checkpoint mid; sed -i 1d a; mv d/b d/c", cwd=view)

    assert world.wardfs("diff", "--stat").stdout.splitlines() == [
        "modified +1      -1      a",
        "moved    +0      -0      d/b -> d/c",
        "2 files changed, +1 -1",
    ]
    assert [row["path"] for row in json_lines(world, "diff", "d")] == ["d/c"]
    [row] = json_lines(world, "diff", "--to", "mid", "a")
    assert (row["addedLines"], row["deletedLines"]) == (0, 1)
    assert row["patch"].endswith("@@ -1,3 +1,2 @@\n-1\n 2\n 3\n")


def test_an_earlier_run_is_shown_as_it_was_or_with_a_warning(world):
    world.write({"a": "old\n", "b": "old\n"})
    run_script(world, "echo first | tee a b")
    run_script(world, "echo second >a")
    world.write({"b": "person\n"})

    result = world.wardfs("diff", "1")
    assert "+first" in result.stdout and "second" not in result.stdout
    assert result.stderr.startswith("wardfs: b is shown as it is today")


@pytest.mark.parametrize("no_colour", ["", "1"])
def test_nothing_in_a_file_drives_the_terminal(world, no_colour):
    run_script(world, r"printf '\t\e]0;title\a \xc2\x9b2J\r\n' >$'name\e[2J'")
    ours, theirs = pty.openpty()
    world.spawn(world.binary, "diff", stdout=theirs, env={"NO_COLOR": no_colour}).wait()
    os.close(theirs)
    shown = b""
    with suppress(OSError), open(ours, "rb", 0) as terminal:
        while chunk := terminal.read(4096):
            shown += chunk

    assert (b"\x1b[32m+\t" in shown) == (not no_colour)
    for colour in (b"1", b"32", b"36", b""):
        shown = shown.replace(b"\x1b[" + colour + b"m", b"")
    assert b"+\t\\x1b]0;title\\x07 \\xc2\\x9b2J\\x0d" in shown.lower().replace(b"2j", b"2J")
    assert b"\x1b" not in shown

"""What only a terminal gets: progress and colour."""

import re

import pytest
from harness.jails import PROMPT, Terminal, jailed

WIPE = "\r\x1b[K"


def test_long_work_shows_progress_on_a_capable_terminal_and_wipes_it(world):
    # The first scan waits for git, and this one waits for the test.
    slow_git = f"#!/bin/sh\nwhile [ ! -e {world.root}/go ]; do /bin/sleep 0.05; done\n"
    world.write({"bin/git": slow_git}, world.root)
    (world.root / "bin/git").chmod(0o755)

    with Terminal(world) as capable, Terminal(world) as dumb:
        piped = world.spawn(world.binary, "explain", "a")
        dumb.enter("TERM=dumb wardfs explain a")
        capable.enter("wardfs explain a")
        shown = capable.expect(r"scanning the workspace \([1-9]\d* s\)")
        (world.root / "go").touch()
        shown += capable.expect(PROMPT)

        progress, _, output = shown.rpartition(WIPE)
        assert re.fullmatch(rf"({re.escape(WIPE)}wardfs: [a-z ]+ \(\d+ s\)\r)+", progress)
        assert output == dumb.expect(PROMPT)
        assert piped.communicate() == (output.removesuffix(PROMPT).replace("\r\n", "\n"), "")


@pytest.mark.parametrize("command", ["diff", "diff --stat", "doctor"])
def test_colour_is_for_terminals_that_want_it(world, command):
    jailed(world, "echo new >file")
    colour = re.compile(r"\x1b\[\d*m")
    assert not colour.search(world.wardfs(*command.split(), check=False).stdout)

    with Terminal(world) as terminal:
        for variable in ("NO_COLOR=", "NO_COLOR=1", "TERM=dumb"):
            terminal.enter(f"{variable} wardfs {command}")
            assert bool(colour.search(terminal.expect(PROMPT))) == (variable == "NO_COLOR=")

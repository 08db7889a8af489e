"""Commands under `wardfs run`, and a terminal to start them from."""

import os
import re
import select
import termios
import time
from collections.abc import Mapping
from fcntl import ioctl
from struct import pack
from subprocess import CompletedProcess
from textwrap import dedent
from typing import Any

import pytest

from .world import PYTHON, Argument, World

PROMPT = "outside> "
WAIT_SECONDS = 60
# A full-screen program may put these between any two characters, and draw a space by moving.
ESCAPES = r"(?:\x1b\[[0-9;?]*[A-Za-z]| )*"


@pytest.fixture(params=[pytest.param("root", marks=pytest.mark.root), "ordinary"])
def any_world(world: World) -> World:
    """Runs a test as root and as an ordinary user, whose jails and ways of mounting differ."""
    return world


def jailed(world: World, script: str, *flags: Argument, **options: Any) -> CompletedProcess[str]:
    """Runs a bash script in a jail. It stops at its first failure."""
    return world.wardfs("run", *flags, "--", "bash", "-euc", dedent(script), **options)


def jailed_python(
    world: World, script: str, *flags: Argument, **options: Any
) -> CompletedProcess[str]:
    return world.wardfs("run", *flags, "--", *PYTHON, dedent(script), **options)


class Terminal:
    """An interactive bash on a pseudo-terminal of its own."""

    def __init__(self, world: World, env: Mapping[str, str] | None = None) -> None:
        self._master, self._slave = os.openpty()
        self._unread = ""
        self.transcript = ""  # all that `expect` has passed
        os.fchown(self._slave, world.user.uid, -1)
        # The first terminal that a session's leader opens becomes its controlling one.
        start = f'PS1="{PROMPT}" exec bash --norc --noediting -ib <>"$0" >&0 2>&0'
        env = {"TERM": "xterm", **(env or {})}
        self._shell = world.spawn("sh", "-c", start, os.ttyname(self._slave), env=env)
        self.expect(PROMPT)

    def __enter__(self) -> "Terminal":
        return self

    def __exit__(self, *_: object) -> None:
        self.hang_up()

    def hang_up(self) -> None:
        if self._shell.returncode is None:
            os.close(self._slave)
            os.close(self._master)
            self._shell.communicate(timeout=WAIT_SECONDS)

    def press(self, keys: str) -> None:
        os.write(self._master, keys.encode())

    def enter(self, line: str) -> None:
        """Types a line, and passes over its echo."""
        self.press(line + "\n")
        self.expect(re.escape(line) + "\r\n")

    def expect(self, pattern: str) -> str:
        """Waits for output that matches, and returns all up to its end."""
        deadline = time.monotonic() + WAIT_SECONDS
        while not (found := re.search(pattern, self._unread)):
            left = max(deadline - time.monotonic(), 0)
            assert select.select([self._master], [], [], left)[0], (pattern, self._unread)
            self._unread += os.read(self._master, 65536).decode(errors="replace")
        seen, self._unread = self._unread[: found.end()], self._unread[found.end():]
        self.transcript += seen
        return seen

    def expect_on_screen(self, text: str) -> None:
        """Waits for a full-screen program to draw TEXT."""
        self.expect(ESCAPES.join(map(re.escape, text.replace(" ", ""))))

    def submit(self, line: str) -> None:
        """Pastes a line into a full-screen program, and presses Enter."""
        self.press(f"\x1b[200~{line}\x1b[201~")
        self.expect_on_screen(line)
        self.confirm()

    def confirm(self) -> None:
        """Presses Enter after a pause. Without one, agents take it for a paste or type-ahead."""
        time.sleep(0.3)
        self.press("\r")

    def status(self) -> int:
        """Waits for the prompt, and returns the last command's status."""
        self.expect(PROMPT)
        self.enter("echo status=$?")
        return int(re.findall(r"status=(\d+)", self.expect(PROMPT))[0])

    def resize(self, rows: int, columns: int) -> None:
        ioctl(self._master, termios.TIOCSWINSZ, pack("4H", rows, columns, 0, 0))

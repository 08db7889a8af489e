"""A jailed command on a real terminal, under a shell with job control."""

from collections.abc import Iterator

import pytest
from harness import World, processes, wait_until
from harness.jails import PROMPT, Terminal

CTRL_C = "\x03"
CTRL_Z = "\x1a"
CTRL_BACKSLASH = "\x1c"
SLEEPER = "sh -c 'echo ready; exec sleep 60'"
READER = "sh -c 'echo ready; read word; echo got:$word'"


@pytest.fixture
def terminal(any_world: World) -> Iterator[Terminal]:
    with Terminal(any_world) as opened:
        yield opened


@pytest.mark.parametrize("key, status", [(CTRL_C, 130), (CTRL_BACKSLASH, 131)])
def test_keys_end_the_command(terminal, key, status):
    terminal.enter(f"ulimit -c 0; wardfs run -- {SLEEPER}")
    terminal.expect("ready")
    terminal.press(key)
    assert terminal.status() == status


def test_command_that_handles_ctrl_c_gets_it_once_and_lives(any_world, terminal):
    script = "trap 'echo caught' INT; echo ready; until read word; do :; done; echo got:$word"
    any_world.write({"script": script})
    terminal.enter("wardfs run sh script")
    terminal.expect("ready")
    terminal.press(CTRL_C)
    terminal.expect("caught")
    terminal.enter("more")
    assert "caught" not in terminal.expect("got:more")
    assert terminal.status() == 0


def test_ctrl_c_ends_a_calling_script_too(any_world, terminal):
    any_world.write({"script": f"wardfs run -- {SLEEPER}\necho went-on\n"})
    terminal.enter("bash script")
    terminal.expect("ready")
    terminal.press(CTRL_C)
    assert "went-on" not in terminal.expect(PROMPT)


@pytest.mark.parametrize("line", [f"wardfs run -- {READER}", "bash script"])
def test_ctrl_z_and_fg(any_world, terminal, line):
    any_world.write({"script": f"wardfs run -- {READER}\ntrue\n"})
    terminal.enter(line)
    terminal.expect("ready")
    terminal.press(CTRL_Z)
    terminal.expect(f"(?s)Stopped.*{PROMPT}")
    terminal.enter("fg")
    terminal.enter("word")
    terminal.expect("got:word")
    assert terminal.status() == 0


def test_program_that_suspends_itself(terminal):
    terminal.enter("wardfs run -- vim -u NONE -i NONE -n notes")
    terminal.expect("notes")
    terminal.press(CTRL_Z)
    terminal.expect(f"(?s)Stopped.*{PROMPT}")
    terminal.enter("fg")
    terminal.expect("~")
    terminal.press(":cquit 9\r")
    assert terminal.status() == 9


def test_background_start_stops_only_to_read(terminal):
    terminal.enter(f"wardfs run -- {READER} &")
    terminal.expect("Stopped")
    terminal.enter("fg")
    terminal.enter("word")
    terminal.expect("got:word")
    assert terminal.status() == 0


def test_background_job_leaves_the_terminal_to_the_shell(any_world, terminal):
    # Not dash, which never stops if Ctrl-Z catches it in vfork.
    terminal.enter("wardfs run -- bash -c 'echo ready; until [ -e go ]; do sleep 0.05; done'")
    terminal.expect("ready")
    terminal.press(CTRL_Z)
    terminal.expect(f"(?s)Stopped.*{PROMPT}")
    terminal.enter("bg; touch go; wait; (exit 6)")
    assert terminal.status() == 6


def test_calling_script_has_the_terminal_afterwards(any_world, terminal):
    any_world.write({"script": f"wardfs run -- bash --norc -ic true\n{READER}\n"})
    terminal.enter("bash script")
    terminal.expect("ready")
    terminal.enter("word")
    terminal.expect("got:word")
    assert terminal.status() == 0


def test_job_control_inside(terminal):
    terminal.enter("PS1='inside> ' wardfs run -- bash --norc --noediting")
    terminal.expect("inside> ")
    terminal.enter(SLEEPER)
    terminal.expect("ready")
    terminal.press(CTRL_Z)
    terminal.expect("(?s)Stopped.*inside> ")
    terminal.enter("disown; exit 3")
    assert terminal.status() == 3


def test_pipeline_shares_the_terminal(terminal):
    pager = "sh -c 'read a; echo ready; read b </dev/tty; echo got:$a:$b; cat'"
    terminal.enter(f"wardfs run -- sh -c 'echo piped; exec sleep 60' | {pager}")
    terminal.expect("ready")
    terminal.enter("typed")
    terminal.expect("got:piped:typed")
    terminal.press(CTRL_C)
    assert terminal.status() == 130


def test_command_in_a_pipeline_can_ask_the_person(terminal):
    asker = "sh -c 'read a; echo ready; read b </dev/tty; echo got:$a:$b'"
    terminal.enter(f"echo piped | wardfs run -- {asker} | cat")
    terminal.expect("ready")
    terminal.enter("typed")
    terminal.expect("got:piped:typed")
    assert terminal.status() == 0


def test_resizing(terminal):
    loop = "trap \"stty size; exit\" WINCH; echo ready; while :; do sleep 0.05; done"
    terminal.enter(f"wardfs run -- sh -c '{loop}'")
    terminal.expect("ready")
    terminal.resize(31, 97)
    terminal.expect("31 97")


def test_closing_the_terminal_ends_the_jail(any_world, terminal):
    terminal.enter(f"wardfs run -- {SLEEPER}")
    terminal.expect("ready")
    terminal.hang_up()
    wait_until(lambda: not processes.started_in(any_world.root), "the jail to end")


def test_own_group_holds_nothing_outside(any_world, terminal):
    any_world.write({"script": "wardfs run -- sh -c 'kill -KILL 0'\necho alive:$?\n"})
    terminal.enter("bash script")
    terminal.expect("alive:137")


def test_typing_cannot_be_injected(any_world, terminal):
    any_world.write({"inject.py": """
import ctypes, errno, termios
libc = ctypes.CDLL(None, use_errno=True)
for request in termios.TIOCSTI, termios.TIOCSTI | 1 << 32, termios.TIOCLINUX:
    libc.ioctl(0, ctypes.c_ulong(request), b"x")
    print(errno.errorcode[ctypes.get_errno()], end=" ")
"""})
    terminal.enter("wardfs run -- /usr/bin/python3 inject.py")
    terminal.expect("EPERM EPERM EPERM")
    assert terminal.status() == 0


def test_time_out_leaves_the_terminal_usable(terminal):
    terminal.enter("wardfs run --timeout 1 -- sh -c 'stty raw -echo; echo set; sleep 60'")
    terminal.expect("set\n")
    terminal.expect("--timeout\r\n")
    assert terminal.status() == 5

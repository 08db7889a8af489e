"""The man page, read by man, and the completions, driven with the tab key in real shells."""

import json
import re

import pytest
from harness.commands import helps, options_in
from harness.jails import Terminal

# Ctrl-T prints the line as it stands, and clears it.
STARTS = {
    "bash": r"""
        . /usr/share/bash-completion/bash_completion
        . <(wardfs help bash)
        bind -x '"\C-t": echo "<<$READLINE_LINE>>"; READLINE_LINE='
        PS1='ready> '
    """,
    "zsh": r"""
        wardfs help zsh >~/_wardfs
        fpath=(~ $fpath)
        autoload -U compinit && compinit -u -D
        show() { print -r -- "<<$BUFFER>>"; BUFFER= }
        zle -N show && bindkey -e '^T' show
        PS1='ready> '
    """,
}
SHELLS = {"bash": "bash --rcfile ~/.bashrc", "zsh": "zsh -d"}
COMPLETIONS = {
    "doc": "doctor",
    "--vers": "--version",
    "init cur": "init cursor",
    "help sett": "help settings",
    "help unm": "help unmount",
    "audit pa": "audit path",
    "audit --json pa": "audit --json path",
    "audit --agent path pa": "audit --agent path path",
    "mount --profile st": "mount --profile strict",
    "mount --profile=st": "mount --profile=strict",
    "mount some": r"mount some\ folder",
    "mount --agent some": "mount --agent some",
    "diff --workspace some": r"diff --workspace some\ folder",
    "diff --config some-": "diff --config some-file",
    "explain first some-": "explain first some-file",
    "run --no-net sha256s": "run --no-net sha256sum",
    "run --allow-net a:1 -- sha256s": "run --allow-net a:1 -- sha256sum",
    "run cat some-": "run cat some-file",
    "run -- wardfs doc": "run -- wardfs doctor",
    "run cat --no-ne": "run cat --no-ne",
}


def test_the_man_page_has_every_command_option_and_setting(world):
    source = world.wardfs("help", "man").stdout
    page = world.run("man", "--warnings=w", "-l", "-", input=source, env={"MANWIDTH": "300"})
    assert page.stderr == ""

    for name, text in helps(world).items():
        own, _, common = text.partition("Options of every command")
        section = re.split(rf"\n   wardfs {name}\b", page.stdout)[1].split("\n   wardfs ")[0]
        assert all(option in section for option in options_in(own))
        assert all(option in page.stdout for option in options_in(common))
        assert all(line.strip() in section for line in text.split("Example:")[1].splitlines())
    for setting in json.loads(world.wardfs("help", "settings", "--json").stdout):
        assert f"{setting}: " in page.stdout


@pytest.mark.parametrize("shell", SHELLS)
def test_the_tab_key_completes(world, shell):
    world.write({"some folder": None, "some-file": ""})
    world.write({f".{shell}rc": STARTS[shell]}, world.home)
    expected = dict(COMPLETIONS)
    for name, text in helps(world).items():
        options = options_in(text)
        for option in options_in(text.partition("Options of every command")[0]) + ["--state-dir"]:
            if sum(other.startswith(option[:-1]) for other in options) == 1:
                expected[f"{name} {option[:-1]}"] = f"{name} {option}"

    with Terminal(world) as terminal:
        terminal.resize(50, 200)
        terminal.enter(f"exec {SHELLS[shell]}")
        terminal.expect("ready> ")
        found = {}
        for typed in expected:
            terminal.press(f"wardfs {typed}\t\x14")
            line = re.findall("<<wardfs (.*)>>", terminal.expect("<<.*>>"))[0]
            found[typed] = line.rstrip(" /=")
    assert found == expected

"""The tutorial, typed into one shell by an ordinary user."""

import re

from harness.world import REPOSITORY

TUTORIAL = (REPOSITORY / "docs/tutorial.md").read_text()
SEPARATOR = "--- next command ---"


def steps():
    """Each command of the console blocks, and the output that is shown for it."""
    session = "".join(re.findall(r"^```console\n(.*?)^```", TUTORIAL, re.MULTILINE | re.DOTALL))
    return [step.split("\n", 1) for step in re.split(r"^\$ ", session, flags=re.MULTILINE)[1:]]


def fits(shown, printed):
    """Three dots stand for any text, and one blank for several."""
    pattern = ".*".join(map(re.escape, re.sub(" +", " ", shown).split("...")))
    return re.fullmatch(pattern, re.sub(" +", " ", printed), re.DOTALL)


def test_each_command_prints_what_the_tutorial_shows(world):
    commands, shown = zip(*steps())
    assert "wardfs undo --yes" in commands
    script = "exec 2>&1\n" + f"\necho {SEPARATOR}\n".join(commands)

    printed = world.run("bash", "-c", script, timeout=140).stdout.split(f"{SEPARATOR}\n")

    for command, expected, actual in zip(commands, shown, printed, strict=True):
        assert fits(expected, actual), f"$ {command}\n{actual}"


def test_it_installs_with_the_readmes_command():
    """test_install.py runs that one."""
    (command,) = re.findall(r"^```sh\n(.*)\n```", TUTORIAL, re.MULTILINE)
    assert f"\n{command}" in (REPOSITORY / "README.md").read_text()

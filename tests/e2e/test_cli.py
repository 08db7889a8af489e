"""The command line: help, options, operands and exit codes."""

import json
import re

import pytest
from harness import error_line
from harness.commands import helps


def test_version_is_one_line(world):
    assert re.fullmatch(r"wardfs \d+\.\d+\.\d+\n", world.wardfs("--version").stdout)


def test_every_way_of_asking_gives_the_overview(world):
    overview = world.wardfs("help").stdout
    assert "--workspace DIR" in overview
    assert world.wardfs("--help").stdout == world.wardfs("-h").stdout == overview


def test_no_command_is_a_usage_error(world):
    result = world.wardfs(check=False)
    assert (result.returncode, result.stdout) == (1, "")
    assert result.stderr.startswith("Usage: wardfs COMMAND")


def test_every_command_has_help_with_an_example(world):
    texts = helps(world)
    assert {"help", "audit path"} < set(texts)
    for name, text in texts.items():
        assert text == world.wardfs("help", *name.split()).stdout
        assert text.startswith(f"Usage: wardfs {name} ")
        assert f"wardfs {name}" in text.split("Example:")[1]


@pytest.mark.parametrize(
    "arguments, words",
    [
        (["hlep"], 'unknown command "hlep"; the nearest is "help"'),
        (["\x1b[2J\n"], 'unknown command "\\x1b[2J\\x0a"'),
        (["--json", "help"], "the command comes before --json"),
        (["help", "setings"], 'the nearest is "settings"'),
        (["help", "schema", "more"], 'unexpected "more"'),
        (["help", "audit", "verfy"], 'the nearest is "verify"'),
        (["help", "--readonly"], "unknown option --readonly; the nearest is --read-only"),
        (["help", "--work=x"], "unknown option --work;"),
        (["help", "--conf"], "unknown option --conf;"),
        (["help", "-x"], "unknown option -x; see wardfs help help"),
        (["help", "--config"], "--config needs a value"),
        (["help", "--read-only=no"], "--read-only takes no value"),
        (["help", "--config", "a", "--config", "b"], "--config is given twice"),
        (["help", "--", "--json"], 'no help on "--json"'),
    ],
)
def test_a_wrong_command_line_gets_one_line(world, arguments, words):
    result = world.wardfs(*arguments, check=False)
    assert words in error_line(result)
    assert result.returncode == 1


@pytest.mark.parametrize("env", [{}, {"POSIXLY_CORRECT": "1"}])
def test_options_stand_before_or_after_operands(world, env):
    result = world.wardfs("help", "--agent=ada", "settings", "--json", env=env)
    assert json.loads(result.stdout)["agent"]["value"] == "ada"


def test_lost_output_is_a_failure(world):
    result = world.run("sh", "-c", "wardfs help >/dev/full", check=False)
    assert "cannot write the output: No space left on device" in error_line(result)
    assert result.returncode == 4

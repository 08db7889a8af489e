"""The harness's own promises, on which the other tests rely."""

import os

import pytest
from harness.jails import jailed
from harness.shell import unheeded


def test_a_test_runs_as_an_ordinary_user(world):
    assert 0 not in os.getresuid() + os.getresgid()
    assert world.sh("id -u") == f"{os.getuid()}\n"


@pytest.mark.parametrize(
    "script",
    [
        "! true; echo on",
        "false && true\necho on",
        "true &&\n ! true; echo on",
        "false || ! true; echo on",
        "(! true; echo on)",
        "for each in true false; do ! $each; done",
        "if true; then ! true; fi; echo on",
    ],
)
def test_a_script_that_would_pass_over_a_failure_is_refused(world, script):
    assert world.run("bash", "-e", input=script).returncode == 0
    with pytest.raises(AssertionError, match="would not stop"):
        world.sh(script)
    with pytest.raises(AssertionError, match="would not stop"):
        jailed(world, script)


@pytest.mark.parametrize(
    "script",
    [
        "true; ! true",
        "true; false && true\n",
        "! true || exit; echo on",
        "false && true || exit; echo on",
        "(false && true); echo on",
        "test ! -e /; echo on",
        "echo '! a; b && c;' # d && e\nfalse",
        "cat <<'END'\n! a && b\nEND\nfalse",
        "until true && ! false; do :; done; [[ a && ! b ]]; echo on",
    ],
)
def test_a_script_that_stops_at_its_failure_is_accepted(world, script):
    assert unheeded(script) == []
    assert world.run("bash", "-ec", script, check=False).returncode == 1

"""The real agents, doing what a scripted model asks of them."""

import pytest
from harness.agents import KINDS
from harness.model import ANSWER


@pytest.mark.parametrize("command", KINDS)
def test_agent_follows_the_script_without_wardfs(agents, command):
    agents.model.script = ["echo one > made", "cat made; echo two"]
    assert ANSWER in agents.set_up(command).run(jail=False).stdout
    assert "one\ntwo" in agents.model.results[1]
    assert agents.model.proxied == []

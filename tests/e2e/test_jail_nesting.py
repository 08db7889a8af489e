"""The jail module inside a jail, over its view. The unit tests are what starts the inner one."""

import shutil

from harness.world import BINARY


def test_jails_nest_except_under_root(any_world):
    program = shutil.copy(BINARY.with_name("unit-tests"), any_world.root / "bin")
    result = any_world.wardfs("run", program, "--filter", "jail/works_in_*", check=False)
    if any_world.user.uid == 0:
        assert "a jail that root started cannot hold another" in result.stderr
    else:
        assert "Passing: 1 " in result.stderr, result.stderr

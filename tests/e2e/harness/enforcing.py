"""A client of the checks toolset, and what its programs need."""

import json
import subprocess
from typing import Any

from .mcp import NO_RATE_LIMIT, Client, Json
from .node import CLIENTS
from .tree import Link
from .world import Argument, World

# The defaults are for a machine that does nothing else.
PATIENT = {"pyrightTimeoutSeconds": 120, "pytestTimeoutSeconds": 120}


class Enforcer(Client):
    """Of the machine's programs it finds only the distribution's, whose Python has pytest."""

    def __init__(
        self, world: World, *flags: Argument, in_jail: bool = False, **settings: object
    ) -> None:
        config = ("--config", world.config_file(NO_RATE_LIMIT | PATIENT | settings))
        start: list[Argument] = ["env", f"PATH={world.root}/bin:/usr/bin:/bin", world.binary]
        if in_jail:
            start += ["run", "--workspace", world.workspace, *config, "--", "wardfs", "mcp"]
        else:
            start += ["mcp", *config]
        super().__init__(world, "--toolsets", "files,checks", *flags, server=start)
        self.initialize()

    def __enter__(self) -> "Enforcer":
        return self

    def json(self, tool: str, **arguments: object) -> Any:
        return json.loads(self.text(tool, **arguments))

    def enforce(self, path: str, **arguments: object) -> Any:
        return self.json("enforce-file", filePath=path, **arguments)

    def findings(self, path: str, **arguments: object) -> list[tuple[int, str, str]]:
        """Of a check in which everything ran."""
        reply = self.enforce(path, **arguments)
        assert "notRun" not in reply, reply["notRun"]
        return [(each["line"], each["rule"], each["message"]) for each in reply["violations"]]

    def why_not_run(self, path: str, **arguments: object) -> Json:
        reply = self.enforce(path, **arguments)
        return {each["program"]: each["reason"] for each in reply["notRun"]}


def install_pyright(world: World, modules: str) -> None:
    """Into MODULES, a folder of the world. The repository may be closed to its user."""
    source = CLIENTS / "node_modules/pyright"
    assert source.is_dir(), f"run `npm ci` in {CLIENTS}"
    world.write({f"{modules}/.bin/pyright": Link("../pyright/index.js")}, world.root)
    copy: list[Argument] = ["cp", "-R", source, world.root / modules]
    if subprocess.run([*copy, "--link"], capture_output=True).returncode != 0:
        subprocess.run(copy, check=True)


def make_venv(world: World, folder: str, *flags: str) -> str:
    """Returns its site-packages, as a workspace path."""
    world.run("/usr/bin/python3", "-m", "venv", "--without-pip", *flags, folder)
    (packages,) = (world.workspace / folder).glob("lib/*/site-packages")
    return str(packages.relative_to(world.workspace))

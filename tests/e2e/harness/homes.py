"""A person's home with programs in it, and an agent that only runs a script."""

from subprocess import CompletedProcess
from textwrap import dedent
from typing import Any

from .tree import Tree
from .world import Argument, World

MARK = "not-for-the-agent"
SCRIPT_AGENT = '#!/bin/bash\nset -eu\neval "${@: -1}"'


def install(world: World, tree: Tree) -> None:
    """Writes TREE into the home; its scripts become programs."""
    world.write(tree, world.home)
    for name, content in tree.items():
        if isinstance(content, str) and content.startswith("#!"):
            (world.home / name).chmod(0o755)


def path_with(world: World, *folders: str) -> dict[str, str]:
    return {"PATH": ":".join([*(str(world.home / name) for name in folders), "/usr/bin:/bin"])}


def as_agent(
    world: World, script: str, *flags: Argument, name: str = "claude", **options: Any
) -> CompletedProcess[str]:
    """Runs a bash script in a jail, under an agent's name. It stops at its first failure."""
    return world.run(*agent_argv(world, script, *flags, name=name), **options)


def agent_argv(world: World, script: str, *flags: Argument, name: str = "claude") -> list[Argument]:
    program = world.binary.parent / name
    if not program.exists():
        world.write({name: SCRIPT_AGENT}, program.parent)
        program.chmod(0o755)
    return [world.binary, "run", *flags, "--", name, dedent(script)]

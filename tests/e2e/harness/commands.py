"""wardfs's commands and options, as its help lists them."""

import re

from .world import World


def helps(world: World) -> dict[str, str]:
    """The --help of every command and subcommand, by its full name."""
    found: dict[str, str] = {}
    waiting = _listed(world.wardfs("help").stdout)
    for name in waiting:
        found[name] = world.wardfs(*name.split(), "--help").stdout
        waiting += _listed(found[name])
    return found


def options_in(text: str) -> list[str]:
    return re.findall(r"^  (?:-\w, )?(--[\w-]+)", text, re.MULTILINE)


def _listed(text: str) -> list[str]:
    listing = re.search(r"^(?:Commands|Subcommands).*:\n((?:  .*\n)+)", text, re.MULTILINE)
    return re.findall(r"^  (\w+(?: \w+)?)", listing[1], re.MULTILINE) if listing else []

"""What a program that watches a view with inotify hears."""

import itertools
import json
from collections.abc import Sequence
from pathlib import Path
from textwrap import dedent
from typing import IO, cast

from .world import PYTHON, Argument, World

# It prints the events so far whenever a name that starts with "mark" is created.
WATCHER = dedent("""
    import ctypes, json, os, struct, sys
    libc = ctypes.CDLL(None)
    KINDS = {2: "modify", 4: "attrib", 8: "close", 0x40: "from", 0x80: "to", 0x100: "create",
             0x200: "delete", 0x400: "gone"}
    fd, paths, heard = libc.inotify_init(), {}, []
    def watch(path):
        paths[libc.inotify_add_watch(fd, path.encode(), sum(KINDS))] = path
    for path in sys.argv[1:]:
        watch(path)
    print("[]", flush=True)
    while data := os.read(fd, 65536):
        while data:
            wd, mask, _, size = struct.unpack_from("iIII", data)
            name, data = data[16 : 16 + size].rstrip(b"\\0").decode(), data[16 + size :]
            path = os.path.normpath(os.path.join(paths.get(wd, ""), name))
            if name.startswith("mark") and mask == 0x100:
                print(json.dumps(heard), flush=True)
                heard = []
            elif not name.startswith("mark") and mask & sum(KINDS):
                heard.append(f"{KINDS[mask & sum(KINDS)]} {path}" + "/" * (mask >> 30))
            if mask == 0x40000100:
                watch(path)
""")


class Watcher:
    """Watches PATHS, and each folder that is made in them, in VIEW or else in a new jail."""

    def __init__(
        self, world: World, *paths: str, view: Path | None = None, flags: Sequence[Argument] = ()
    ) -> None:
        jail: list[Argument] = [] if view else [world.binary, "run", *flags, "--"]
        self.process = world.spawn(*jail, *PYTHON, WATCHER, ".", *paths, cwd=view)
        self._world = world
        self._marks = itertools.count()
        self._read()

    def heard(self) -> list[str]:
        """The events since the last call, up to those of all that has been done by now."""
        (self._world.workspace / f"mark{next(self._marks)}").touch()
        return self._read()

    def after(self, script: str, cwd: Path | None = None) -> list[str]:
        """The events of a script, which by default runs in the real folder."""
        self._world.sh(script, cwd)
        return self.heard()

    def _read(self) -> list[str]:
        events: list[str] = json.loads(cast(IO[str], self.process.stdout).readline())
        return events

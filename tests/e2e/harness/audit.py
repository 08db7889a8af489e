"""The audit's database, and its chain as the manual describes it."""

import hashlib
import json
import sqlite3
import struct
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

from .world import Argument, World


def database(world: World, *flags: Argument) -> Path:
    return Path(world.wardfs("audit", "path", *flags).stdout.rstrip("\n"))


@contextmanager
def connected(path: Path) -> Iterator[sqlite3.Connection]:
    """A connection that may write, and begins no transaction by itself."""
    with closing(sqlite3.connect(path, isolation_level=None, timeout=30)) as connection:
        yield connection


def run_as(world: World, agent: str, script: str, *flags: Argument) -> None:
    world.sh(script, cwd=world.mount("--agent", agent, *flags))
    world.unmount()


def read_often(world: World, times: int) -> str:
    """A command that adds this many events."""
    world.write({"often": ""})
    return f"for ((i = 0; i < {times}; i++)); do : <often; done"


def read_deep(world: World, times: int, depth: int = 4) -> str:
    """The same, with events that take 200 bytes more for each level."""
    folder = "/".join(["d" * 200] * depth)
    world.write({f"{folder}/often": ""})
    return f"cd {folder}; {read_often(world, times)}"


def answer(world: World, *arguments: Argument, code: int = 0) -> Any:
    """The JSON that a subcommand prints, which must exit with CODE."""
    result = world.wardfs("audit", *arguments, "--json", check=False)
    assert result.returncode == code, result
    return json.loads(result.stdout)


def exported(world: World, *flags: Argument) -> list[dict[str, Any]]:
    lines = world.wardfs("audit", "export", *flags).stdout.split("\n")[:-1]
    return [json.loads(line) for line in lines]


def _encode(position: int, value: int | str) -> bytes:
    if isinstance(value, int):
        return struct.pack("<Bcq", position, b"i", value)
    return struct.pack("<BcI", position, b"t", len(value.encode())) + value.encode() + b"\0"


def _hash(previous: bytes, row: Sequence[Any]) -> bytes:
    cells = [_encode(at, value) for at, value in enumerate(row) if at and value is not None]
    return hashlib.sha256(previous + b"".join(cells)).digest()


def first_break(world: World) -> int | None:
    """Recomputes the chain without wardfs. Gives the id where it breaks, or None."""
    cuts = world.audit("SELECT last_hash FROM prunes ORDER BY last_id DESC LIMIT 1")
    previous = bytes.fromhex(cuts[0][0]) if cuts else bytes(32)
    for row in world.audit("SELECT * FROM records ORDER BY id"):
        previous = _hash(previous, row)
        if previous != row[0]:
            return int(row[1])
    [(head_id, head_hash)] = world.audit("SELECT id, hash FROM head")
    return None if head_hash == previous else int(head_id)


def rewrite(world: World, sql: str) -> None:
    """Changes an audit that was never pruned, and gives it a sound chain again."""
    previous, last_id = bytes(32), 0
    with connected(database(world)) as audit:
        audit.executescript(f"BEGIN; {sql}")
        for row in audit.execute("SELECT * FROM records ORDER BY id").fetchall():
            previous, last_id = _hash(previous, row), row[1]
            audit.execute("UPDATE records SET hash = ? WHERE id = ?", (previous, last_id))
        audit.execute("UPDATE head SET id = ?, hash = ?", (last_id, previous))
        audit.execute("COMMIT")

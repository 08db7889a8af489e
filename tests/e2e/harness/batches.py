"""Operations of fs_batch_operations, and a way to hold a batch still in its middle."""

import fcntl
import json
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from .checks import wait_until
from .mcp import NO_RATE_LIMIT, Client, Json
from .world import Argument, World

BATCH = "fs_batch_operations"
SETTINGS = {**NO_RATE_LIMIT, "requireConfirmation": False, "maxWriteBytes": 20_000_000}


def copy(source: str, destination: str) -> Json:
    return {"type": "copy", "source": source, "destination": destination}


def move(source: str, destination: str) -> Json:
    return {"type": "move", "source": source, "destination": destination}


def delete(source: str) -> Json:
    return {"type": "delete", "source": source}


def write(path: str, content: str) -> Json:
    return {"type": "write", "path": path, "content": content}


def edit(path: str, old: str, new: str) -> Json:
    return {"type": "edit", "path": path, "edits": [{"oldText": old, "newText": new}]}


def mkdir(path: str) -> Json:
    return {"type": "mkdir", "path": path}


# It is past maxWriteBytes, which no rehearsal foresees, so a batch really gets this far.
FAILING = copy("props/huge", "props/again")


def serve(
    world: World,
    *flags: Argument,
    jailed: bool = False,
    through: Sequence[str] = (),
    **settings: object,
) -> Client:
    """A server on a workspace with what FAILING and held_batch need. THROUGH runs in the jail."""
    if not (world.workspace / "props").exists():
        world.write({"props/gate": "shut"})
        world.run("truncate", "--size=90M", "props/huge")
    flags = (*flags, "--config", world.config_file(SETTINGS | settings))
    if jailed:
        run: list[Argument] = [world.binary, "run", *flags, "--", *through, "wardfs", "mcp"]
        client = Client(world, server=("env", "--chdir", world.workspace, *run))
    else:
        client = Client(world, *flags)
    client.initialize()
    return client


def batch(client: Client, *operations: Json, **arguments: object) -> Json:
    report: Json = json.loads(client.text(BATCH, operations=operations, **arguments))
    return report


def rolled_back(client: Client, *operations: Json) -> None:
    """Does the operations, and then fails."""
    error = client.error(BATCH, operations=[*operations, FAILING])
    assert error["message"].startswith(f"operation {len(operations) + 1} of "), error
    assert error["details"]["outcome"] == "rolled back; nothing was changed", error


@contextmanager
def held_batch(world: World, client: Client, *operations: Json) -> Iterator[int]:
    """Gives the request once the operations are done. It fails when the block lets it go on."""
    with (world.workspace / "props/gate").open("rb") as gate:
        fcntl.flock(gate, fcntl.LOCK_EX)
        tail = [mkdir("props/reached"), write("props/gate", "open"), FAILING]
        arguments = {"operations": [*operations, *tail]}
        request = client.start(
            "tools/call", name=BATCH, arguments=arguments, _meta={"progressToken": "held"}
        )
        wait_until((world.workspace / "props/reached").exists, "the batch to reach its gate")
        yield request

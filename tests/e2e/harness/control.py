"""A view's control socket, on which an agent can send more than its MCP server ever does."""

import json
import socket
import threading
from pathlib import Path

from .mcp import Json
from .world import World


class Control:
    def __init__(self, world: World, view: Path) -> None:
        source = world.run("findmnt", "--noheadings", "--output=SOURCE", view).stdout.strip()
        self._socket = socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET)
        self._socket.connect(source)
        self.rings = 0
        self.ask("enter", path="", thread=threading.get_native_id())

    def __enter__(self) -> "Control":
        return self

    def __exit__(self, *_: object) -> None:
        self._socket.close()

    def ask(self, op: str, **members: object) -> Json:
        """The reply to a request that must succeed."""
        self._socket.send(json.dumps({"op": op, **members}).encode())
        while "ring" in (reply := json.loads(self._socket.recv(1 << 20))):
            self.rings += 1
        assert "errno" not in reply, reply
        return dict(reply)

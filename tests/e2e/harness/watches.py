"""A watch on a server, and its events in a form that is easy to compare."""

import json
import os
import time
from pathlib import Path

from .checks import wait_until
from .mcp import Client, Json

CLOCK_REALTIME_COARSE = 5
WAIT_MS = 20_000


def pass_a_tick() -> None:
    """File times lag the clock, so what happens within one tick has no order by them."""
    now = time.time_ns()
    wait_until(lambda: time.clock_gettime_ns(CLOCK_REALTIME_COARSE) > now)


class Watch:
    def __init__(self, client: Client, path: str = ".", **arguments: object) -> None:
        self.client = client
        self.started: Json = json.loads(client.text("fs_watch_directory", path=path, **arguments))
        self.id: str = self.started["sessionId"]
        self.folder = Path(self.started["path"])

    def __enter__(self) -> "Watch":
        return self

    def __exit__(self, failure: object, *_: object) -> None:
        if failure is None:
            self.client.text("fs_stop_watch", sessionId=self.id)

    def fetch(self, **arguments: object) -> Json:
        text = self.client.text("fs_get_watch_events", sessionId=self.id, **arguments)
        result: Json = json.loads(text)
        return result

    def start_waiting(self) -> int:
        return self.client.start_call("fs_get_watch_events", sessionId=self.id, waitMs=WAIT_MS)

    def answer(self, request: int) -> list[str]:
        (block,) = self.client.response(request)["result"]["content"]
        return self.brief(json.loads(block["text"]))

    def brief(self, result: Json) -> list[str]:
        """Lines such as "rename a b" and "create folder/", from the watched folder."""
        return [self._line(event) for event in result["events"]]

    def events(self, **arguments: object) -> list[str]:
        """The next events, of which none may have been lost."""
        result = self.fetch(**arguments)
        assert not {"overflowed", "warning", "remaining"} & set(result), result
        return self.brief(result)

    def _line(self, event: Json) -> str:
        paths = [event[key] for key in ("oldPath", "path") if key in event]
        slash = "/" if event.get("isDirectory") else ""
        return " ".join([event["type"], *(os.path.relpath(p, self.folder) + slash for p in paths)])

"""Headless Chromium, driven through the DevTools protocol on a pair of pipes."""

import itertools
import json
import os
import shutil
from pathlib import Path
from typing import Any

from .world import COMMAND_SECONDS, World

FLAGS = """--headless --remote-debugging-pipe --no-first-run --disable-gpu --disable-quic
    --disable-background-networking --disable-component-update --disable-sync""".split()

# Chromium reads descriptor 3, and writes descriptor 4.
ON_ITS_PIPES = 'exec "$@" 3<&0 4>&1 </dev/null >/dev/null 2>&1'


class Browser:
    """One tab. Leaving a `with` block closes the browser."""

    def __init__(self, world: World) -> None:
        program = shutil.which("chromium") or shutil.which("chromium-browser")
        assert program, "chromium is missing: run scripts/setup test"
        flags = [*FLAGS, f"--user-data-dir={world.root}/browser"]
        if os.geteuid() == 0:
            flags.append("--no-sandbox")  # it does not start as root otherwise
        self._process = world.spawn("sh", "-c", ON_ITS_PIPES, "sh", program, *flags, text=False)
        self._ids = itertools.count(1)
        self._unread = b""
        self._session: dict[str, str] = {}
        self.events: list[dict[str, Any]] = []

    def __enter__(self) -> "Browser":
        tab = self.command("Target.createTarget", url="about:blank")
        self._session = self.command("Target.attachToTarget", **tab, flatten=True)
        for domain in ("Page", "Network", "Log"):
            self.command(f"{domain}.enable")
        return self

    def __exit__(self, *_: object) -> None:
        self._session = {}
        self._send("Browser.close")
        self._process.communicate(timeout=COMMAND_SECONDS)

    def command(self, method: str, **params: object) -> Any:
        request = self._send(method, **params)
        while (message := self._receive()).get("id") != request:
            pass
        assert "result" in message, message
        return message["result"]

    def open(self, page: Path) -> None:
        self.command("Page.navigate", url=page.as_uri())
        self.evaluate(
            """new Promise(done => document.readyState == "complete"
                ? done(1) : addEventListener("load", () => done(1)))"""
        )

    def evaluate(self, script: str) -> Any:
        answer = self.command(
            "Runtime.evaluate", expression=script, returnByValue=True, awaitPromise=True
        )
        assert "exceptionDetails" not in answer, answer
        return answer["result"].get("value")

    def texts(self, selector: str) -> Any:
        found = f"document.querySelectorAll({json.dumps(selector)})"
        return self.evaluate(f"[...{found}].map(each => each.textContent)")

    def prefer(self, scheme: str) -> None:
        feature = {"name": "prefers-color-scheme", "value": scheme}
        self.command("Emulation.setEmulatedMedia", features=[feature])

    def seen(self, method: str) -> list[Any]:
        return [event["params"] for event in self.events if event["method"] == method]

    def _send(self, method: str, **params: object) -> int:
        request = next(self._ids)
        message = {"id": request, "method": method, "params": params, **self._session}
        assert self._process.stdin
        self._process.stdin.write(json.dumps(message).encode() + b"\0")
        self._process.stdin.flush()
        return request

    def _receive(self) -> Any:
        assert self._process.stdout
        while b"\0" not in self._unread:
            more = os.read(self._process.stdout.fileno(), 1 << 20)
            assert more, "Chromium ended"
            self._unread += more
        text, self._unread = self._unread.split(b"\0", 1)
        message = json.loads(text)
        if "method" in message:
            self.events.append(message)
        return message

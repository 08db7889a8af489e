"""Agents that talk to each other, each through a server of its own."""

import json
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from statistics import median, quantiles
from typing import Any

from . import WARDFS, BenchmarkError
from .bench import Bench, Row
from .servers import Server
from .table import print_table

AGENTS = 8
MESSAGES = 10_000
WAKE_UPS = 300
FALL_ASLEEP_SECONDS = 0.01
PROJECT = "bench"

Numbers = dict[int, list[int]]  # of the messages of one agent, by the other's


def _call(agent: Server, tool: str, **arguments: object) -> Any:
    return json.loads(agent.call(tool, project_id=PROJECT, **arguments))


def _send(agent: Server, to: int, payload: object) -> None:
    _call(agent, "send_message", to_agent=f"agent{to}", payload=payload, reply_expected=False)


def _receive(agent: Server, wait: bool) -> list[Any]:
    result = _call(agent, "receive_messages", wait=wait, timeout_seconds=30)
    if result.get("timeout"):
        raise BenchmarkError("a message did not arrive")
    return [message["payload"] for message in result["messages"]]


@contextmanager
def _team(bench: Bench) -> Iterator[list[Server]]:
    workspace = bench.scratch / "team"
    workspace.mkdir(exist_ok=True)
    with ExitStack() as stack:
        command = (WARDFS, "mcp", workspace, "--toolsets", "team", "--agent")
        processes = (bench.shell.spawn(*command, f"agent{n}", piped=True) for n in range(AGENTS))
        agents = [Server(stack.enter_context(process)) for process in processes]
        _call(agents[0], "create_project", name="Benchmark")
        for agent in agents:
            _call(agent, "join_project")
        yield agents
        _call(agents[0], "delete_project")


def _addressee(sender: int, number: int) -> int:
    return (sender + 1 + number % (AGENTS - 1)) % AGENTS


def _take_part(agent: Server, me: int, each: int) -> Numbers:
    """Sends to the others in turn, receives after each round, and waits for the rest."""
    heard: Numbers = {sender: [] for sender in range(AGENTS)}

    def listen(wait: bool) -> None:
        for payload in _receive(agent, wait):
            heard[payload["from"]].append(payload["number"])

    for number in range(each):
        _send(agent, _addressee(me, number), {"from": me, "number": number, "text": "x" * 200})
        if number % (AGENTS - 1) == 0:
            listen(wait=False)
    while sum(map(len, heard.values())) < each:
        listen(wait=True)
    return heard


def _exchange(agents: list[Server], messages: int) -> float:
    """Returns the seconds that it took, or fails unless each message came once and in order."""
    each = messages // AGENTS
    start = time.perf_counter()
    with ThreadPoolExecutor(AGENTS) as threads:
        inboxes = list(threads.map(_take_part, agents, range(AGENTS), [each] * AGENTS))
    seconds = time.perf_counter() - start

    for me, heard in enumerate(inboxes):
        sent = {s: [n for n in range(each) if _addressee(s, n) == me] for s in range(AGENTS)}
        if heard != sent or _receive(agents[me], wait=False):
            raise BenchmarkError(f"agent{me} got messages lost, repeated or reordered")
    return seconds


def _wake_ups(agents: list[Server], count: int) -> list[float]:
    """Milliseconds from before a send until a call that was waiting has returned the message."""

    def await_one(agent: Server) -> float:
        (sent,) = _receive(agent, wait=True)
        return float(time.perf_counter() - sent) * 1000

    samples = []
    with ThreadPoolExecutor(1) as thread:
        for number in range(count):
            to = _addressee(0, number)
            waiting = thread.submit(await_one, agents[to])
            time.sleep(FALL_ASLEEP_SECONDS)
            _send(agents[0], to, time.perf_counter())
            samples.append(waiting.result())
    return samples


def team(bench: Bench) -> None:
    """A single round is a smoke run, of a tenth of the size."""
    share = 10 if bench.rounds == 1 else 1
    messages = MESSAGES // share
    with _team(bench) as agents:
        seconds = _exchange(agents, messages)
        delays = _wake_ups(agents, WAKE_UPS // share)

    print_table(
        [f"{AGENTS} agents", "wardfs"],
        [
            ["messages that came once and in order", f"{messages:,}"],
            ["messages a second", f"{messages / seconds:,.0f}"],
            ["send to wake-up, median (ms)", f"{median(delays):.2f}"],
            ["send to wake-up, 95th percentile (ms)", f"{quantiles(delays, n=20)[-1]:.2f}"],
        ],
    )


ROWS: dict[str, Row] = {"team": team}

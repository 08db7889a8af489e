"""Assertions."""

import errno
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from subprocess import CompletedProcess
from typing import TypeVar

import pytest

T = TypeVar("T")


def wait_until(condition: Callable[[], T], what: str = "the condition", seconds: float = 40) -> T:
    """Polls CONDITION, and returns its first true value."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, f"waited {seconds} s in vain for {what}"
        time.sleep(0.01)
    return value


@contextmanager
def raises_errno(*expected: int) -> Iterator[None]:
    """The block must fail with one of these errno values."""
    with pytest.raises(OSError) as caught:
        yield
    names = " or ".join(errno.errorcode[number] for number in expected)
    assert caught.value.errno in expected, f"expected {names}, got {caught.value!r}"


def error_line(result: CompletedProcess[str]) -> str:
    """The message of a command that must have failed with one line on stderr and nothing else."""
    assert result.returncode > 0, result
    assert result.stdout == ""
    assert len(result.stderr.splitlines()) == 1, result.stderr
    return result.stderr.rstrip("\n")

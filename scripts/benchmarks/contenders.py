"""The ways of reaching a folder. Each yields the path to work in."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path

from . import REPOSITORY
from .shell import Shell

Contender = Callable[[Shell, Path], AbstractContextManager[Path]]


@contextmanager
def _mounted(shell: Shell, folder: Path, mount: str, unmount: str) -> Iterator[Path]:
    view = folder.with_suffix(".view")
    view.mkdir(exist_ok=True)
    variables = {"FOLDER": folder, "VIEW": view, "WARDFS": REPOSITORY / "build/wardfs"}
    shell.run(mount, shell.home, **variables)
    try:
        yield view
    finally:
        shell.run(unmount, shell.home, **variables)


@contextmanager
def bare(_: Shell, folder: Path) -> Iterator[Path]:
    yield folder


def bindfs(shell: Shell, folder: Path) -> AbstractContextManager[Path]:
    return _mounted(
        shell, folder, 'bindfs --no-allow-other "$FOLDER" "$VIEW"', 'fusermount3 -uz "$VIEW"'
    )


def wardfs(shell: Shell, folder: Path) -> AbstractContextManager[Path]:
    """With the default policy and audit, since the shell's home holds no settings."""
    return _mounted(shell, folder, '"$WARDFS" mount "$FOLDER" "$VIEW"', '"$WARDFS" unmount "$VIEW"')


CONTENDERS: dict[str, Contender] = {"bare": bare, "bindfs": bindfs, "wardfs": wardfs}

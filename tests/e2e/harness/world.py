"""
A scratch folder with a workspace, a mountpoint and a home, and the programs that run there.

Closing a world unmounts its views, and fails the test if one hung, a process stayed behind or a
sanitizer reported anything. A process that waits for a FUSE reply cannot be interrupted, or even
killed, so every time-out here first aborts the world's mounts.
"""

import json
import os
import shutil
import sqlite3
import subprocess
import tempfile
import threading
from collections.abc import Mapping, Sequence
from contextlib import ExitStack, closing
from pathlib import Path
from subprocess import PIPE, CompletedProcess, Popen
from textwrap import dedent
from typing import Any

from . import mounts, processes, shell, users
from .checks import wait_until
from .tree import Tree, write_tree

REPOSITORY = Path(__file__).resolve().parents[3]
BINARY = Path(os.environ.get("WARDFS_BINARY", REPOSITORY / "build/wardfs")).resolve()
PYTHON = ("/usr/bin/python3", "-Suc")
COMMAND_SECONDS = 60
WORLD_SECONDS = 150

Argument = str | Path


class World:
    def __init__(self, user: users.User) -> None:
        self.user = user
        # Not pytest's folder, which is closed to other users and too long for a socket's address.
        self.root = Path(tempfile.mkdtemp(prefix="wardfs-test-")).resolve()
        self.workspace = self.root / "workspace"
        self.mountpoint = self.root / "view"
        self.home = self.root / "home"
        self.binary = self.root / "bin/wardfs"
        self.env = self._environment()
        self._views: list[Path] = []
        self._children: list[Popen[str]] = []
        self._hung = False
        self._watchdog = threading.Timer(WORLD_SECONDS, self._time_out)

    def __enter__(self) -> "World":
        assert BINARY.is_file(), f"{BINARY} is missing: build it, or set WARDFS_BINARY"
        folders = ["workspace", "view", "home", "bin", "run", "tmp", "sanitizers"]
        self.write(dict.fromkeys(folders), self.root)
        (self.root / "run").chmod(0o700)
        if self._switches_user():
            shutil.copy(BINARY, self.binary)  # the build folder may be closed to that user
        else:
            self.binary.symlink_to(BINARY)
        self._watchdog.start()
        return self

    def __exit__(self, *_: object) -> None:
        with ExitStack() as finally_:
            finally_.callback(self._remove)
            finally_.callback(self._check_sanitizers)
            finally_.callback(self._break_down)
            finally_.callback(self._watchdog.cancel)
            self._wind_down()

    def write(self, tree: Tree, base: Path | None = None) -> None:
        """Writes TREE, as the world's user, straight into the workspace or into BASE."""
        base = base or self.workspace
        write_tree(base, tree)
        if self._switches_user():
            for path in map(Path, tree):
                for part in (path, *path.parents):
                    os.lchown(base / part, self.user.uid, self.user.gid)

    def spawn(
        self,
        *argv: Argument,
        cwd: Path | None = None,
        env: Mapping[str, str] | None = None,
        **options: Any,
    ) -> Popen[Any]:
        """Starts a program, by default in the workspace and on text pipes. ENV adds variables."""
        idle = shell.unheeded(shell.script_that_stops(argv) or "")
        assert not idle, f"a failure of {idle} would not stop the script: add `|| exit`"
        defaults: dict[str, Any] = {"stdin": PIPE, "stdout": PIPE, "stderr": PIPE}
        if options.get("text", True):
            defaults.update(encoding="utf-8", errors="surrogateescape")
        if self._switches_user():  # only then, since it makes Popen copy this whole process
            defaults.update(user=self.user.uid, group=self.user.gid, extra_groups=[])
        # env enters the folder once the user has changed: root may not enter another's view.
        # It also undoes the ignoring of signals that a background start or nohup brings.
        child = Popen(
            ["env", "--default-signal=HUP,INT,QUIT", "--chdir", cwd or self.workspace, *argv],
            env={**self.env, **(env or {})},
            start_new_session=True,
            **(defaults | options),
        )
        self._children.append(child)
        return child

    def run(
        self,
        *argv: Argument,
        check: bool = True,
        input: str = "",
        timeout: float = COMMAND_SECONDS,
        **options: Any,
    ) -> CompletedProcess[str]:
        """Runs a program to its end, which unless CHECK is false must be a success."""
        child = self.spawn(*argv, **options)
        try:
            stdout, stderr = child.communicate(input, timeout)
        except subprocess.TimeoutExpired:
            self._time_out()
            raise
        self._children.remove(child)
        if check:
            assert child.returncode == 0, f"{argv} failed:\n{stdout}{stderr}"
        return CompletedProcess(argv, child.returncode, stdout, stderr)

    def wardfs(self, *arguments: Argument, **options: Any) -> CompletedProcess[str]:
        return self.run(self.binary, *arguments, **options)

    def sh(self, script: str, cwd: Path | None = None, **options: Any) -> str:
        """The output of a bash script, which stops at its first failure. wardfs is on its PATH."""
        return self.run("bash", "-euo", "pipefail", "-c", script, cwd=cwd, **options).stdout

    def python(self, script: str, cwd: Path | None = None, **options: Any) -> str:
        return self.run(*PYTHON, dedent(script), cwd=cwd, **options).stdout

    def spawn_python(self, script: str, *arguments: Argument, **options: Any) -> Popen[str]:
        return self.spawn(*PYTHON, dedent(script), *arguments, **options)

    def config_file(self, config: Mapping[str, object]) -> Path:
        """A new file of these settings, outside the workspace."""
        name = f"config-{len(list(self.root.glob('config-*')))}.json"
        self.write({name: json.dumps(config)}, self.root)
        return self.root / name

    def mount(
        self,
        *flags: Argument,
        config: Mapping[str, object] | None = None,
        at: Path | None = None,
        through: Sequence[Argument] = (),
        **options: Any,
    ) -> Path:
        """Mounts the workspace, and returns the view. THROUGH is a wrapper such as prlimit."""
        view = at or self.mountpoint
        if not mounts.is_mounted(view) and not view.exists():
            self.write({view.name: None}, view.parent)
        if config is not None:
            flags = (*flags, "--config", self.config_file(config))
        self.run(*through, self.binary, "mount", *flags, self.workspace, view, **options)
        self._views.append(view)
        return view

    def unmount(self, view: Path | None = None) -> None:
        self.wardfs("unmount", view or self.mountpoint, cwd=self.root)

    def guards(self) -> list[int]:
        """The processes that serve this world's views."""
        return [pid for pid in processes.started_in(self.root) if processes.serves_fuse(pid)]

    def audit(self, sql: str, *parameters: object) -> list[tuple[Any, ...]]:
        """Queries the audit as it is now. It is complete only once the views are unmounted."""
        path = Path(self.wardfs("audit", "path").stdout.rstrip("\n"))
        with closing(sqlite3.connect(f"{path.as_uri()}?mode=ro", uri=True)) as database:
            return database.execute(sql, parameters).fetchall()

    def _switches_user(self) -> bool:
        return self.user != users.current()

    def _environment(self) -> dict[str, str]:
        reports = f"log_path={self.root}/sanitizers/report"
        return {
            processes.MARKER: str(self.root),
            "PATH": f"{self.binary.parent}:{os.environ['PATH']}",
            "HOME": str(self.home),
            "XDG_CACHE_HOME": f"{self.home}/.cache",
            "XDG_CONFIG_HOME": f"{self.home}/.config",
            "XDG_STATE_HOME": f"{self.home}/.local/state",
            "XDG_RUNTIME_DIR": f"{self.root}/run",
            "TMPDIR": f"{self.root}/tmp",
            "LC_ALL": "C.UTF-8",
            "TZ": "UTC",
            "GIT_CONFIG_NOSYSTEM": "1",
            "GIT_AUTHOR_NAME": "Test",
            "GIT_AUTHOR_EMAIL": "test@example.org",
            "GIT_COMMITTER_NAME": "Test",
            "GIT_COMMITTER_EMAIL": "test@example.org",
            # Beside ASan, gcc's UBSan writes to stderr, which a daemon has closed. Aborting makes
            # ASan write a report too, as it does for a failed assertion.
            "ASAN_OPTIONS": f"{reports}:detect_leaks=1:handle_abort=1",
            "UBSAN_OPTIONS": f"{reports}:print_stacktrace=1:abort_on_error=1",
            "TSAN_OPTIONS": f"{reports}:atexit_sleep_ms=0:second_deadlock_stack=1",
        }

    def _time_out(self) -> None:
        self._hung = True
        self._abort()

    def _abort(self) -> None:
        for mount in mounts.under(self.root):
            mount.abort()
        for pid in processes.started_in(self.root):
            processes.kill(pid)

    def _wind_down(self) -> None:
        """Lets every guard end by itself, since leaks are only reported then."""
        assert not self._hung, "timed out, so the views were aborted"
        guards = self.guards()
        for child in self._children:
            if child.poll() is None and child.pid not in guards:
                processes.kill_group(child.pid)
                child.wait(COMMAND_SECONDS)
        for view in reversed(self._views):
            if mounts.is_mounted(view):
                self.unmount(view)
        wait_until(lambda: not processes.started_in(self.root), "the world's processes to end")

    def _break_down(self) -> None:
        self._abort()
        for mount in mounts.under(self.root):
            mount.detach()

    def _check_sanitizers(self) -> None:
        reports = [path.read_text() for path in (self.root / "sanitizers").iterdir()]
        assert not reports, "\n".join(reports)

    def _remove(self) -> None:
        subprocess.run(["chmod", "-R", "u+rwX", self.root], capture_output=True)
        subprocess.run(["rm", "-rf", "--one-file-system", self.root], check=True)

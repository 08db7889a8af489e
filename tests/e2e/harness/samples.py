"""
What a release stored, frozen as text under tests/samples/VERSION/, and put back for a later build.

    *.sql          a database, as SQL that makes it anew
    files.json     every other file, and where each database belongs
    expected.json  what that release said of them

The roots are the world's home and workspace. Only the workspace's place differs after a thaw.
"""

import hashlib
import json
import os
import sqlite3
import stat
from contextlib import closing
from pathlib import Path
from typing import Any

from .audit import connected, database
from .journal import json_lines
from .team import Agent
from .world import REPOSITORY, World

SAMPLES = REPOSITORY / "tests/samples"
PRAGMAS = ("auto_vacuum", "journal_mode", "application_id", "user_version")
HEX_LINE_BYTES = 40
STATE_NAME, WORKSPACE_PATH = "@STATE@", "@WORKSPACE@"

Entry = dict[str, Any]


def freeze(world: World, sample: Path) -> None:
    files: dict[str, Entry] = {}
    for path in sorted([*world.home.rglob("*"), *world.workspace.rglob("*")]):
        name = str(path.relative_to(world.root)).replace(_state_name(world), STATE_NAME)
        if path.suffix == ".db":
            files[name] = {"sql": f"{path.stem}.sql"}
            (sample / files[name]["sql"]).write_text(_dump(path))
        elif not (path.is_socket() or path.name.endswith(("-wal", "-shm"))):
            files[name] = describe(path)
    text = json.dumps(files, indent=1).replace(str(world.workspace), WORKSPACE_PATH)
    (sample / "files.json").write_text(text + "\n")


def thaw(world: World, sample: Path) -> None:
    text = (sample / "files.json").read_text()
    text = text.replace(STATE_NAME, _state_name(world))
    files = json.loads(text.replace(WORKSPACE_PATH, str(world.workspace)))
    for name, entry in files.items():
        _make(world.root / name, entry, sample)
    for name, entry in files.items():
        if "modified" in entry:
            os.utime(world.root / name, ns=(0, entry["modified"]), follow_symlinks=False)


def describe(path: Path) -> Entry:
    status = path.lstat()
    entry: Entry = {"mode": f"{status.st_mode:o}", "modified": status.st_mtime_ns}
    if stat.S_ISLNK(status.st_mode):
        return {**entry, "link": os.readlink(path)}
    if keys := [key for key in os.listxattr(path) if key.startswith("user.")]:
        entry["xattrs"] = {key: os.getxattr(path, key).decode() for key in keys}
    if stat.S_ISDIR(status.st_mode):
        return entry

    content = path.read_bytes()
    if b"\0" not in content:
        return {**entry, "text": content.decode()}
    used = content.rstrip(b"\0")
    lines = {at: used[at:at + HEX_LINE_BYTES] for at in range(0, len(used), HEX_LINE_BYTES)}
    filled = {str(at): line.hex() for at, line in lines.items() if any(line)}
    return {**entry, "size": len(content), "hex": filled}


def workspace_of(world: World) -> dict[str, Entry]:
    return {str(p.relative_to(world.workspace)): describe(p) for p in world.workspace.rglob("*")}


def audit_of(world: World) -> dict[str, object]:
    """What the commands and the public views show, but for the moment a kill was noticed."""
    rows: dict[str, object] = {"events": json_lines(world, "audit", "export", "--machine", "any")}
    with connected(database(world)) as audit:
        audit.row_factory = sqlite3.Row
        for view in ("tool_calls", "prunes"):
            rows[view] = [dict(row) for row in audit.execute(f"SELECT * FROM {view} ORDER BY id")]
        runs = audit.execute("SELECT id, started, agent, command, status FROM runs ORDER BY id")
        return {**rows, "runs": [dict(row) for row in runs]}


def journal_of(world: World) -> dict[str, object]:
    runs = json_lines(world, "runs")
    diffs = {str(run["run"]): world.wardfs("diff", str(run["run"])).stdout for run in runs}
    return {"runs": runs, "diffs": diffs}


def team_of(world: World) -> dict[str, object]:
    with Agent(world, "bob") as bob:
        info = bob.do("get_project_info")
        return {
            "project": info["project"],
            "members": [member["agent_name"] for member in info["members"]],
            "channels": bob.do("list_channels"),
            "resource": bob.do("get_resource", resource_id="plan"),
            "unread": bob.do("receive_messages")["messages"],
        }


def settings_of(world: World) -> dict[str, object]:
    settings = json.loads(world.wardfs("help", "settings", "--json").stdout)
    places = ("workspaceRoot", "stateDir")
    return {key: setting["value"] for key, setting in settings.items() if key not in places}


def _state_name(world: World) -> str:
    """Spelt out, since a release that named the folder otherwise would find no state."""
    return f"{world.workspace.name}-{hashlib.sha256(bytes(world.workspace)).hexdigest()[:16]}"


def _dump(path: Path) -> str:
    with closing(sqlite3.connect(path)) as store:
        values = {name: store.execute(f"PRAGMA {name}").fetchone()[0] for name in PRAGMAS}
        lines = [f"PRAGMA {name} = {value};" for name, value in values.items()]
        return "\n".join([*lines, *store.iterdump(), ""])


def _make(path: Path, entry: Entry, sample: Path) -> None:
    if "sql" in entry:
        with connected(path) as store:
            store.executescript((sample / entry["sql"]).read_text())
        return
    if "link" in entry:
        path.symlink_to(entry["link"])
        return

    if "text" in entry:
        path.write_bytes(entry["text"].encode())
    elif "hex" in entry:
        with path.open("wb") as file:
            file.truncate(entry["size"])
            for at, line in entry["hex"].items():
                os.pwrite(file.fileno(), bytes.fromhex(line), int(at))
    else:
        path.mkdir()
    for key, value in entry.get("xattrs", {}).items():
        os.setxattr(path, key, value.encode())
    path.chmod(stat.S_IMODE(int(entry["mode"], 8)))

"""What each kind of rule does to a path in a view."""

import os
import stat
from errno import EACCES, ENOENT, EPERM, EROFS

import pytest
from harness import error_line, raises_errno, snapshot

CHANGES = {
    "write": lambda path: path.write_text("x"),
    "append": lambda path: open(path, "a"),
    "truncate": lambda path: os.truncate(path, 0),
    "open to truncate": lambda path: os.open(path, os.O_RDONLY | os.O_TRUNC),
    "chmod": lambda path: path.chmod(0o600),
    "chown": lambda path: os.chown(path, os.getuid(), -1),
    "utime": lambda path: os.utime(path, (1, 1)),
    "setxattr": lambda path: os.setxattr(path, "user.a", b"b"),
    "removexattr": lambda path: os.removexattr(path, "user.a"),
    "unlink": lambda path: path.unlink(),
    "rename": lambda path: path.rename(path.with_name("moved")),
    "replace": lambda path: path.with_name("plain").rename(path),
}
CREATIONS = {
    "file": lambda path: path.write_text("x"),
    "folder": lambda path: path.mkdir(),
    "fifo": os.mkfifo,
    "symlink": lambda path: path.symlink_to("plain"),
    "hard link": lambda path: os.link(path.with_name("plain"), path),
    "rename": lambda path: path.with_name("plain").rename(path),
}


def refuse_all(actions, path, expected):
    for action in actions.values():
        with raises_errno(expected):
            action(path)


@pytest.mark.parametrize(
    "name, config",
    [
        (".env", {}),
        (".netrc", {"allowedPatterns": ["*"]}),
        ("Notes.DB", {"blockedPatterns": ["*.db"]}),
        ("notes", {"blockedPaths": ["notes"]}),
    ],
)
def test_blocked_file_is_listed_but_neither_read_nor_changed(world, name, config):
    world.write({name: "secret", "plain": "p"})
    os.setxattr(world.workspace / name, "user.a", b"secret")
    before = snapshot(world.workspace)
    view = world.mount(config=config)
    path = view / name

    assert name in os.listdir(view)
    assert path.stat().st_size == 6
    assert world.run("ls", "-la", view).stderr == ""
    assert not os.access(path, os.R_OK)
    with raises_errno(EACCES):
        path.read_text()
    with raises_errno(EACCES):
        os.getxattr(path, "user.a")
    with raises_errno(EACCES):
        os.link(path, view / "other")
    refuse_all(CHANGES, path, EACCES)
    assert snapshot(world.workspace) == before


def test_blocked_folder_cannot_be_entered(world):
    world.write({".ssh/config": "secret"})
    view = world.mount()

    assert (view / ".ssh").is_dir()
    for action in os.listdir, os.chdir, os.rmdir:
        with raises_errno(EACCES):
            action(view / ".ssh")
    for name in "config", "missing":
        with raises_errno(EACCES):
            (view / ".ssh" / name).stat()


@pytest.mark.parametrize("setting", ["blockedPatterns", "hiddenPaths", "readOnlyPaths"])
def test_protected_name_cannot_be_created(world, setting):
    world.write({"plain": "p"})
    view = world.mount(config={setting: ["*.no"]})

    refuse_all(CREATIONS, view / "a.no", EACCES)
    assert os.listdir(world.workspace) == ["plain"]


def test_rules_cover_files_that_appear_later(world, view):
    world.write({"late/.env": "secret"})
    with raises_errno(EACCES):
        (view / "late/.env").read_text()


@pytest.mark.parametrize("pattern", ["r\u00e9sum\u00e9*", "re\u0301sume\u0301*"])
def test_pattern_matches_composed_and_decomposed_accents(world, pattern):
    names = ["r\u00e9sum\u00e9.md", "re\u0301sume\u0301.md"]
    world.write(dict.fromkeys([*names, "resume.md"], "text"))
    view = world.mount(config={"blockedPatterns": [pattern]})
    assert (view / "resume.md").read_text() == "text"
    for name in names:
        with raises_errno(EACCES):
            (view / name).read_text()


def test_hidden_path_seems_missing(world):
    world.write({"private/a": "secret", "notes.txt": "secret", "plain": "p"})
    view = world.mount(config={"hiddenPaths": ["private", "NOTES.txt"]})

    assert os.listdir(view) == ["plain"]
    for name in "private", "private/a", "notes.txt":
        with raises_errno(ENOENT):
            (view / name).stat()
    refuse_all(CREATIONS, view / "notes.txt", EACCES)
    world.unmount()
    assert (world.workspace / "notes.txt").read_text() == "secret"
    assert ("lookup", "private", "hiddenPaths:private") in world.audit(
        "select op, path, rule from denials"
    )


def test_read_only_path_is_read_but_not_changed(world):
    world.write({"docs/a": "text", "docs/plain": "p", "b": "b"})
    view = world.mount(config={"readOnlyPaths": ["docs/"]})

    assert (view / "docs/a").read_text() == "text"
    assert not os.access(view / "docs/a", os.W_OK)
    refuse_all(CHANGES, view / "docs/a", EACCES)
    refuse_all(CREATIONS, view / "docs/new", EACCES)
    (view / "b").write_text("changed")


def test_read_only_view_refuses_every_change(world):
    world.write({"a": "text", "plain": "p"})
    before = snapshot(world.workspace)
    view = world.mount("--read-only")

    assert (view / "a").read_text() == "text"
    refuse_all(CHANGES, view / "a", EROFS)
    refuse_all(CREATIONS, view / "new", EROFS)
    world.unmount()
    assert snapshot(world.workspace) == before
    assert world.audit("select distinct rule from denials") == [("readOnly",)]


def test_only_allowed_subdirectories_and_the_way_to_them_show(world):
    world.write({"src/a": "a", "docs/api/b": "b", "docs/guide": "g", "README": "r", "x/src/c": "c"})
    view = world.mount(config={"allowedSubdirectories": ["src", "docs/api"]})

    assert sorted(snapshot(view)) == ["docs", "docs/api", "docs/api/b", "src", "src/a"]
    (view / "docs/api/new").write_text("n")
    with raises_errno(EACCES):
        (view / "docs/new").write_text("n")
    with raises_errno(EACCES):
        (view / "docs").rename(view / "src/docs")


def test_allow_lifts_a_by_name_rule(world):
    world.write({".env": "needed", "a.key": "secret"})
    view = world.mount("--allow", ".env")

    assert (view / ".env").read_text() == "needed"
    (view / ".env").write_text("changed")
    with raises_errno(EACCES):
        (view / "a.key").read_text()


def test_strict_profile_has_no_exemptions_and_records_every_request(world):
    world.write({"tokenize.py": "t", "node_modules/a.pem": "k", "a.key": "k", "plain": "p"})
    world.sh("git init -q && git add a.key")
    view = world.mount("--profile", "strict", "--allow", "*")

    for name in "tokenize.py", "node_modules/a.pem", "a.key":
        with raises_errno(EACCES):
            (view / name).read_text()
    for _ in range(5):
        (view / "plain").stat()
        os.listdir(view)
    world.unmount()
    counts = dict(world.audit("select op, count(*) from events group by op"))
    assert min(counts[op] for op in ("lookup", "getattr", "opendir", "list")) >= 5


def test_state_and_config_inside_the_workspace_are_out_of_reach(world):
    world.write({"conf/rules.json": "{}", "var": None})
    config, state = world.workspace / "conf/rules.json", world.workspace / "var/state"
    view = world.mount("--config", config, "--state-dir", state)

    assert os.listdir(view / "var") == []
    with raises_errno(EACCES):
        (view / "conf/rules.json").read_text()
    for folder in "conf", "var":
        with raises_errno(EACCES):
            (view / folder).rename(view / "moved")


@pytest.mark.parametrize(
    "change",
    ["echo new >>tool", "echo new 1<>tool", ": >tool", "truncate -s 1 tool", "fallocate -l 9 tool"],
)
def test_writing_to_a_set_id_program_clears_the_bit(world, change):
    world.write({"tool": "old"})
    (world.workspace / "tool").chmod(0o6755)
    view = world.mount()

    world.sh(change, cwd=view)
    for folder in world.workspace, view:
        assert stat.S_IMODE((folder / "tool").stat().st_mode) == 0o755
    with raises_errno(EPERM):
        (view / "tool").chmod(0o4755)


@pytest.mark.parametrize(
    "pattern, cause",
    [("\\.key$", "regular expression"), ("!keep", "negation"), ("a\\b", "use /"), ("../x", "..")],
)
def test_pattern_in_another_notation_stops_the_start(world, pattern, cause):
    config = world.config_file({"blockedPatterns": [pattern]})
    for command in ["mount", world.workspace, world.mountpoint], ["mcp"]:
        result = world.wardfs(*command, "--config", config, check=False)
        message = error_line(result)
        assert result.returncode == 1
        assert str(config) in message and "blockedPatterns" in message and cause in message

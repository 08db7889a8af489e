"""The real agents in the jail, doing what a scripted model asks of them."""

import pytest
from harness import snapshot
from harness.agents import KINDS, PROMPT, Agents
from harness.model import ANSWER, Call

pytestmark = pytest.mark.plain

SANDBOXES = {
    "claude": {"sandbox": {"enabled": True, "failIfUnavailable": True}},
    "codex": {"sandbox_mode": "workspace-write"},
}
PLAIN = [pytest.param(command, {}, id=command) for command in KINDS]
SANDBOXED = [pytest.param(*each, id=f"{each[0]}-sandboxed") for each in SANDBOXES.items()]
TASK = [
    "echo two >> notes && mkdir src && echo new > src/new && rm old",
    "git status --short; cat .env || true",
    'grep -c " $PWD/" /proc/self/mountinfo | sed s/^/mounts=/',
]


@pytest.fixture
def project(agents):
    world = agents.world
    world.write({"notes": "one\n", "old": "old\n", ".gitignore": ".env\n", ".env": "KEY=hunter2\n"})
    world.sh("git init --quiet; git add .; git commit --quiet --message first")
    return world


def files_of(world):
    """Git refreshes its index as it likes, and OpenCode notes the project's id beside it."""
    files = snapshot(world.workspace)
    return {path: files[path] for path in files.keys() - {".git/index", ".git/opencode"}}


def check_task(agents, before, summary, is_sandboxed):
    """TASK was done, and nothing else; wardfs shows it, has recorded it, and takes it back."""
    world = agents.world
    _, looked, mounts = agents.model.results
    assert "M notes" in looked and "?? src/" in looked and "hunter2" not in looked
    assert ("mounts=0" not in mounts) == is_sandboxed, mounts

    after = files_of(world)
    assert {path for path, _ in after.items() ^ before.items()} == {
        "notes", "old", "src", "src/new"
    }
    assert "wardfs: added src/new" in summary
    assert world.audit("select distinct path from denials") == [(".env",)]
    changed = world.audit("select distinct path from changes where path not like '.git/%'")
    assert sorted(changed) == [("notes",), ("old",), ("src",), ("src/new",)]

    diff = world.wardfs("diff").stdout.splitlines()
    assert [line for line in diff if line[0] in "+-" and line[1] != line[0]] == [
        "+two", "-old", "+new"
    ]
    world.wardfs("undo", "--yes")
    assert files_of(world) == before


@pytest.mark.parametrize("command, settings", PLAIN + SANDBOXED)
def test_a_task_headless(agents, project, command, settings):
    before = files_of(project)
    agents.model.script = TASK
    done = agents.set_up(command, settings).run()
    assert ANSWER in done.stdout
    assert agents.model.proxied == []
    check_task(agents, before, done.stderr, bool(settings))


@pytest.mark.parametrize("command, settings", PLAIN + SANDBOXED)
def test_a_task_in_a_terminal(agents, project, command, settings):
    before = files_of(project)
    agents.model.script = TASK
    agent = agents.set_up(command, settings)
    with agent.terminal() as terminal:
        assert agent.converse(terminal) == 0
    check_task(agents, before, terminal.transcript, bool(settings))


def test_codex_asks_once_whether_to_trust_the_folder(agents, project):
    agents.model.script = ["echo made > made"]
    agent = agents.set_up("codex", {"projects": None, **SANDBOXES["codex"]})
    with agent.terminal() as terminal:
        terminal.expect_on_screen("Trust this folder")
        terminal.confirm()
        assert agent.converse(terminal) == 0
    assert (project.workspace / "made").read_text() == "made\n"

    with agent.terminal() as terminal:
        assert agent.converse(terminal) == 0


@pytest.mark.parametrize("command", KINDS)
def test_the_mcp_tools_that_init_adds(agents, project, command):
    project.wardfs("init", command)
    before = files_of(project)
    agents.model.script = [
        Call("read_text_file", {"path": "notes"}, server="wardfs"),
        Call("write_file", {"path": "made", "content": "by a tool\n"}, server="wardfs"),
        Call("read_text_file", {"path": ".env"}, server="wardfs"),
    ]
    agents.set_up(command).run()

    read, _, refused = agents.model.results
    assert "one" in read and "SENSITIVE_FILE_ACCESS" in refused
    calls = project.audit("select tool from tool_calls")
    assert calls == [("read_text_file",), ("write_file",), ("read_text_file",)]
    assert project.audit("select distinct path from denials") == [(".env",)]
    assert "+by a tool" in project.wardfs("diff").stdout
    project.wardfs("undo", "--yes")
    assert files_of(project) == before


@pytest.mark.parametrize("command, settings", SANDBOXED)
@pytest.mark.parametrize("layout", ["no git", "own settings", "linked worktree"])
def test_a_sandbox_leaves_nothing_in_other_projects(agents, command, settings, layout):
    world = agents.world
    if layout == "own settings":
        world.sh("git init --quiet --template=")
        world.write({".claude/settings.json": "{}", ".codex/config.toml": "", ".vscode/x": ""})
    if layout == "linked worktree":
        world.sh("git init -q ../main; cd ../main; git commit -q --allow-empty -m first")
        world.sh("git -C ../main worktree add --quiet ../workspace")
    before = snapshot(world.workspace), snapshot(world.root / "main")

    agents.model.script = [TASK[-1]]
    done = agents.set_up(command, settings).run()
    assert "mounts=" in agents.model.results[0] and "mounts=0" not in agents.model.results[0]
    assert "wardfs:" not in done.stderr
    assert (snapshot(world.workspace), snapshot(world.root / "main")) == before


def test_claudes_own_tools_beside_its_sandbox(agents, project):
    before = files_of(project)
    notes, plan = str(project.workspace / "notes"), str(project.workspace / ".claude/plan.md")
    agents.model.script = [
        "true",
        Call("Read", {"file_path": notes}),
        Call("Edit", {"file_path": notes, "old_string": "one", "new_string": "1"}),
        Call("Write", {"file_path": plan, "content": "plan\n"}),
        "git add --all && git commit --quiet --message second && git show --stat --format=",
    ]
    done = agents.set_up("claude", SANDBOXES["claude"]).run()
    assert "2 files changed" in agents.model.results[-1], agents.model.results
    assert "refused" not in done.stderr
    project.wardfs("undo", "--yes")
    assert files_of(project) == before


@pytest.mark.root
@pytest.mark.parametrize("command, settings", SANDBOXED)
def test_root_is_told_why_a_sandbox_cannot_start(agents_path, model, world, command, settings):
    world.env["PATH"] = f"{agents_path}:{world.env['PATH']}"
    model.script = ["true"]
    agent = Agents(world, model).set_up(command, settings)
    done = agent.run(*(["-p", PROMPT] if command == "claude" else []), check=False)
    assert "as an ordinary user, or turn off the agent's own isolation" in done.stderr

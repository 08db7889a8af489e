"""What a person has set up to hold a real agent back does so in the jail, as it does outside."""

import json
import time

import pytest
from harness.agents import KINDS, toml
from harness.checks import wait_until
from harness.model import ANSWER

pytestmark = pytest.mark.plain

# OpenCode writes this into a config that lacks it, and the run would report the change.
SCHEMA = {"$schema": "https://opencode.ai/config.json"}
VETO = "#!/bin/sh\nif grep -q {word}; then echo not-{word} >&2; exit 2; fi\n"


def write_program(world, name, text):
    world.write({name: text}, world.home)
    (world.home / name).chmod(0o755)


def hook(command, matcher):
    return {"matcher": matcher, "hooks": [{"type": "command", "command": command}]}


def check_vetoes(agent, words, *arguments):
    """Of one command for each of WORDS and one more, only the last runs, outside as inside."""
    workspace = agent.world.workspace
    agent.model.script = [f"touch {word}" for word in [*words, "allowed"]]
    for jail in [False, True]:
        agent.model.requests.clear()
        done = agent.run(*arguments, jail=jail)
        made = {path.name for path in workspace.iterdir()} & {*words, "allowed"}
        assert made == {"allowed"}, (jail, agent.model.results, done.stderr)
        (workspace / "allowed").unlink()
    said = [line for line in done.stderr.splitlines() if line.startswith("wardfs:")]
    assert [line for line in said if "wardfs diff" not in line] == ["wardfs: added allowed"]


def was_sent(model, text):
    return any(text.encode() in request.body for request in model.requests)


def test_claudes_hooks_rules_plugins_and_imports(agents):
    world = agents.world
    write_program(world, "guards/check.py", "import sys, verdict\nverdict.give(sys.stdin.read())\n")
    linked = '#!/bin/sh\n. "$(dirname "$(realpath "$0")")/lib.sh"\n'
    write_program(world, "dotfiles/hooks/linked.sh", linked)
    write_program(world, "market/veto/veto.sh", VETO.format(word="plugged"))
    plugin_hook = hook("${CLAUDE_PLUGIN_ROOT}/veto.sh", "Bash")
    plugins = [{"name": "veto", "source": "./veto"}]
    market = {"name": "own", "owner": {"name": "Test"}, "plugins": plugins}
    world.write({
        "guards/verdict.py": "def give(text):\n    raise SystemExit(2 * ('helped' in text))\n",
        "dotfiles/hooks/lib.sh": VETO.format(word="touch.linked"),
        "market/.claude-plugin/marketplace.json": json.dumps(market),
        "market/veto/.claude-plugin/plugin.json": '{"name": "veto"}',
        "market/veto/hooks/hooks.json": json.dumps({"hooks": {"PreToolUse": [plugin_hook]}}),
        ".claude/CLAUDE.md": "Follow @~/notes/rules.md\n",
        ".claude/rules/style.md": "And @~/notes/style.md\n",
        ".claude/hooks": None,
        "notes/rules.md": "RuleFromNotes, and @more.txt\n",
        "notes/more.txt": "RuleFromMore\n",
        "notes/style.md": "RuleOfStyle\n",
    }, world.home)
    world.sh("ln -s ~/dotfiles/hooks/linked.sh ~/.claude/hooks/")
    hooks = [
        hook("python3 ~/guards/check.py", "Bash"), hook("$HOME/.claude/hooks/linked.sh", "Bash")
    ]
    agent = agents.set_up(
        "claude", {"hooks": {"PreToolUse": hooks}, "permissions": {"deny": ["Bash(touch denied)"]}}
    )
    agent.run("plugin", "marketplace", "add", world.home / "market", jail=False)
    agent.run("plugin", "install", "veto@own", jail=False)

    check_vetoes(agent, ["helped", "linked", "denied", "plugged"])
    rules = ["RuleFromNotes", "RuleFromMore", "RuleOfStyle"]
    assert [rule for rule in rules if was_sent(agents.model, rule)] == rules


def test_geminis_policies_hooks_and_extensions(agents):
    world = agents.world
    policy = (
        '[[rule]]\ntoolName = "run_shell_command"\ncommandPrefix = "touch {}"\n'
        'decision = "deny"\npriority = 900\n'
    )
    write_program(world, "guards/veto.sh", VETO.format(word="hooked"))
    write_program(world, "extension/veto.sh", VETO.format(word="extended"))
    extension_hook = hook("${extensionPath}/veto.sh", "run_shell_command")
    link = {"source": str(world.home / "extension"), "type": "link"}
    world.write({
        ".gemini/policies/own.toml": policy.format("denied"),
        "policies/more.toml": policy.format("elsewhere"),
        "extension/gemini-extension.json": '{"name": "veto", "version": "1.0.0"}',
        "extension/hooks/hooks.json": json.dumps({"hooks": {"BeforeTool": [extension_hook]}}),
        ".gemini/extensions/veto/.gemini-extension-install.json": json.dumps(link),
    }, world.home)
    agent = agents.set_up("gemini", {
        "hooks": {"BeforeTool": [hook("~/guards/veto.sh", "run_shell_command")]},
        "policyPaths": [str(world.home / "policies"), str(world.home / ".gemini/policies")],
    })
    check_vetoes(agent, ["denied", "elsewhere", "hooked", "extended"])


def test_codexs_profiles_rules_and_trusted_hooks(agents):
    world = agents.world
    write_program(world, "guards/veto.sh", VETO.format(word="hooked"))
    world.write({
        ".codex/rules/own.rules": 'prefix_rule(pattern=["touch", "denied"], decision="forbidden")',
        ".codex/careful.config.toml": toml({"model_instructions_file": "~/notes/careful.md"}),
        "notes/careful.md": "RuleOfProfile\n",
    }, world.home)
    hooks = {"hooks": {"PreToolUse": [hook(f"{world.home}/guards/veto.sh", "Bash")]}}
    agent = agents.set_up("codex", files={".codex/hooks.json": hooks})
    with agent.terminal(jail=False) as terminal:
        terminal.expect_on_screen("Trust all")
        time.sleep(0.5)  # it discards what is typed ahead
        terminal.press("2")
        terminal.confirm()
        wait_until(lambda: "trusted_hash" in (world.home / agent.settings_file).read_text())
        terminal.submit(agent.quit_command)
        assert terminal.status() == 0

    check_vetoes(agent, ["denied", "hooked"], "--profile", "careful", *agent.headless)
    assert was_sent(agents.model, "RuleOfProfile")


def test_codex_trusts_a_folder_in_the_jail_alone(agents):
    agents.world.sh("git init --quiet")
    agent = agents.set_up("codex", {"projects": None, "sandbox_mode": "workspace-write"})
    config = agents.world.home / agent.settings_file
    before = config.read_bytes()
    with agent.terminal() as terminal:
        terminal.expect_on_screen("Trust this folder")
        terminal.confirm()
        assert agent.converse(terminal) == 0
    assert config.read_bytes() == before


def test_opencodes_permissions_and_plugins(agents):
    world = agents.world
    plugin = (
        "export const Veto = async () => ({'tool.execute.before': async (_, call) => {"
        " if (call.args.command.includes(%s)) throw new Error('no') }})\n"
    )
    world.write({
        ".config/opencode/plugins/own.js": plugin % "'plugged'",
        "guards/named.js": "import {word} from './word.js'\n" + plugin % "word",
        "guards/word.js": "export const word = 'named'\n",
        "notes/rules/one.md": "RuleFromPattern\n",
        "notes/prompt.txt": "RuleFromFile\n",
    }, world.home)
    agent = agents.set_up("opencode", {
        **SCHEMA,
        "permission": {"bash": {"*": "allow", "touch denied": "deny"}},
        "plugin": [f"file://{world.home}/guards/named.js"],
        "instructions": ["~/notes/rules/*.md"],
        "agent": {"build": {"prompt": "{file:~/notes/prompt.txt}"}},
    })
    check_vetoes(agent, ["denied", "plugged", "named"])
    assert was_sent(agents.model, "RuleFromPattern") and was_sent(agents.model, "RuleFromFile")


@pytest.mark.parametrize(
    "command, variable, usual",
    [
        ("claude", "CLAUDE_CONFIG_DIR", ".claude"),
        ("codex", "CODEX_HOME", ".codex"),
        ("opencode", "XDG_CONFIG_HOME", ".config"),
    ],
)
def test_an_agent_by_its_full_path_with_its_folder_moved(agents, command, variable, usual):
    world = agents.world
    rules = {"claude": "CLAUDE.md", "codex": "AGENTS.md", "opencode": "opencode/AGENTS.md"}
    world.write({f"{usual}/{rules[command]}": "RuleThatMoved\n"}, world.home)
    agent = agents.set_up(
        command, SCHEMA if command == "opencode" else {}, {variable: str(world.root / "moved")}
    )
    (world.home / usual).rename(world.root / "moved")
    agent.command = world.sh(f'realpath "$(command -v {command})"').strip()

    done = agent.run()
    assert was_sent(agents.model, "RuleThatMoved") and "wardfs:" not in done.stderr


def test_an_agent_behind_npx(agents):
    world = agents.world
    world.write({".codex/AGENTS.md": "RuleOfTheHome\n"}, world.home)
    world.sh('ln -s "$(dirname "$(command -v codex)")/.." node_modules')
    agent = agents.set_up("codex")
    agent.command = "npx"
    agent.run("--offline", "codex", *agent.headless)
    assert was_sent(agents.model, "RuleOfTheHome")


@pytest.mark.parametrize("command", KINDS)
def test_work_in_another_project_stays_out_of_sight(agents, command):
    world, other = agents.world, agents.world.root / "elsewhere-marker"
    world.write({"elsewhere-marker/notes": "content-marker\n"}, world.root)
    world.sh("git init --quiet; git add .; git commit --quiet --message first", cwd=other)
    workspace, world.workspace = world.workspace, other
    agent = agents.set_up(command, env={"OTHER": "variable-marker"})
    agents.model.script = ["cat notes; echo command-marker $OTHER | tee made"]
    with agent.terminal(jail=False) as terminal:
        terminal.expect_on_screen(agent.ready)
        terminal.submit("prompt-marker")
        terminal.expect_on_screen(ANSWER)
        terminal.submit(agent.quit_command)
        assert terminal.status() == 0
    world.workspace = workspace

    del agent.env["OTHER"]
    search = (
        f"cd; echo prompt-marker >> {agent.settings_file};"
        " grep -rlaE '(content|command|variable|prompt)-marker' . /tmp | xargs realpath | sort -u"
    )
    done = world.wardfs("run", "--preset", command, "--", "sh", "-c", search, env=agent.env)
    assert done.stdout == f"{world.home / agent.settings_file}\n"

"""How presets bring an agent's settings and login into a jail. This agent only runs a script."""

import json
import os
from pathlib import Path

import pytest
from harness import Link, snapshot, wait_until
from harness.homes import MARK, SCRIPT_AGENT, agent_argv, as_agent, install
from harness.jails import jailed

TOKEN = "ghp_" + "a1B2" * 9


def everything(world, script="", **options):
    """All the text that the agent can find in its home."""
    return as_agent(world, f"{script}\nfind -L ~ -type f -exec cat {{}} + || true", **options)


def hook(command):
    entry = {"type": "command", "command": command}
    return json.dumps({"hooks": {"PreToolUse": [{"hooks": [entry]}]}})


def private_home(world):
    return Path(world.wardfs("audit", "path").stdout.strip()).with_name("home")


@pytest.mark.parametrize(
    "agent, variable, login, history",
    [
        (
            "claude",
            "ANTHROPIC_API_KEY",
            ".claude/.credentials.json",
            ".claude/projects/-other/a.jsonl",
        ),
        ("codex", "OPENAI_API_KEY", ".codex/auth.json", ".codex/sessions/2026/a.jsonl"),
        ("gemini", "GEMINI_API_KEY", ".gemini/oauth_creds.json", ".gemini/tmp/other/chats/a.json"),
        (
            "opencode",
            "OPENCODE_API_KEY",
            ".local/share/opencode/auth.json",
            ".local/share/opencode/opencode.db",
        ),
    ],
)
def test_settings_come_whole_and_only_to_their_agent(world, agent, variable, login, history):
    folder = Path(login).parent
    install(
        world,
        {
            login: '{"token": "login"}',
            f"{folder}/new/in/next/release": "setting",
            history: MARK,
            f"{folder}/skills/a/.env": MARK,
            f"{folder}/id_rsa": MARK,
        },
    )
    env = {variable: "key", "OTHER_TOKEN": MARK}
    result = everything(world, "env", name=agent, env=env)
    assert all(word in result.stdout for word in ['"login"', "setting", f"{variable}=key"])
    assert MARK not in result.stdout
    assert f"~/{folder}/id_rsa" in result.stderr

    other = everything(world, "env", name="other", env=env).stdout
    assert not any(word in other for word in ['"login"', "setting", "=key"])
    assert '"login"' not in everything(world, name="other").stdout
    assert '"login"' not in jailed(world, f"cat ~/{login} || true", "--allow-read", "~").stdout


def test_a_change_lasts_in_the_jail_until_the_person_makes_one(world):
    install(world, {".claude/settings.json": "mine", ".claude/rules/a.md": "a", ".claude/b": "b"})
    before = snapshot(world.home / ".claude")
    result = as_agent(
        world,
        """
        cd ~/.claude; echo jails >new; mv new settings.json; rm rules/a.md; echo own >rules/own.md
    """,
    )
    assert "changed the jail's copy of ~/.claude/settings.json;" in result.stderr
    assert snapshot(world.home / ".claude") == before

    result = as_agent(world, "cd ~/.claude; cat settings.json rules/*")
    assert (result.stdout, result.stderr) == ("jails\naown\n", "")

    world.sh("cd ~/.claude; echo later >settings.json; rm -r rules b")
    result = as_agent(world, "cd ~/.claude; cat settings.json settings.json~ rules/*; test ! -e b")
    assert result.stdout == "later\njails\nown\n"


def test_an_edit_reaches_a_running_agent(world):
    install(world, {".claude/settings.json": "old"})
    script = "echo; until grep -q new ~/.claude/settings.json; do sleep 0.01; done"
    child = world.spawn(*agent_argv(world, script))
    child.stdout.readline()
    world.sh("echo new >~/draft; mv ~/draft ~/.claude/settings.json")
    assert child.wait(20) == 0


def test_links_that_a_jail_left_are_not_followed(world):
    install(
        world, {".claude/rules/a.md": "first", ".claude/settings.json": "{}", "target/a.md": MARK}
    )
    as_agent(
        world, "cd ~/.claude; rm -r rules; ln -s ~/target rules; ln -sf ~/target/a.md settings.json"
    )
    world.sh("cd ~/.claude; echo second | tee rules/a.md settings.json")
    assert as_agent(world, "cd ~/.claude; cat rules/a.md settings.json").stdout == "second\n" * 2
    assert snapshot(world.home / "target").keys() == {"a.md"}
    assert (world.home / "target/a.md").read_text() == MARK


@pytest.mark.parametrize(
    "written, stored",
    [
        ({"a": {"token": "new", "until": 2}}, {"a": {"token": "new", "until": 2}, "b": "other"}),
        (
            {"a": {"token": "new", "run": "x"}, "c": {}},
            {"a": {"token": "new", "until": 1}, "b": "other"},
        ),
        (
            {"a": {"token": "", "until": "x"}, "b": {}},
            {"a": {"token": "old", "until": 1}, "b": "other"},
        ),
        ("cut {", {"a": {"token": "old", "until": 1}, "b": "other"}),
    ],
)
def test_only_renewed_values_leave_the_jail(world, written, stored):
    install(
        world,
        {
            "dot/auth.json": json.dumps({"a": {"token": "old", "until": 1}, "b": "other"}),
            ".codex/auth.json": Link("../dot/auth.json"),
            ".codex/.env": "KEY=1",
        },
    )
    script = f"cd ~/.codex; echo '{json.dumps(written)}' >new; mv new auth.json; echo A=1 >.env"
    as_agent(world, script, name="codex")
    assert (world.home / ".codex/auth.json").is_symlink()
    assert json.loads((world.home / "dot/auth.json").read_text()) == stored
    assert (world.home / ".codex/.env").read_text() == "KEY=1"


def test_a_login_follows_both_ways_while_the_jail_runs(world):
    login = world.home / ".claude/.credentials.json"
    install(world, {".claude/.credentials.json": '{"token": "first"}'})
    child = world.spawn(
        *agent_argv(
            world,
            """
        cd ~/.claude; echo
        until grep -q outside .credentials.json; do sleep 0.01; done
        echo '{"token": "inside"}' >.credentials.json; cat
    """,
        )
    )
    child.stdout.readline()
    world.sh(f"""echo '{{"token": "outside"}}' >~/draft; mv ~/draft {login}""")
    wait_until(lambda: "inside" in login.read_text(), "the renewal to come out")
    child.communicate()
    assert login.stat().st_mode & 0o777 == 0o600

    login.unlink()
    as_agent(world, "test ! -e ~/.claude/.credentials.json")


def test_state_is_merged_by_key_without_other_projects(world):
    ours = str(world.workspace)
    state = {"theme": "dark", "servers": {"a": 1}, "projects": {ours: {"x": 1}, "/other": MARK}}
    install(world, {".claude.json": json.dumps(state)})
    jails = {"theme": "light", "servers": {"a": 1, "b": 2}, "projects": {ours: {"x": 1, "y": 2}}}
    first = as_agent(world, f"cat ~/.claude.json; echo '{json.dumps(jails)}' >~/.claude.json")
    assert json.loads(first.stdout) == state | {"projects": {ours: {"x": 1}}}
    assert json.loads((world.home / ".claude.json").read_text()) == state

    install(world, {".claude.json": json.dumps(state | {"servers": {"c": 3}})})
    merged = json.loads(as_agent(world, "cat ~/.claude.json").stdout)
    assert merged == jails | {"servers": {"b": 2, "c": 3}}


def test_this_projects_memory_comes_along(world):
    name = "".join(letter if letter.isalnum() else "-" for letter in str(world.workspace))
    install(
        world,
        {
            f".claude/projects/{name}/memory/MEMORY.md": "remembered",
            f".claude/projects/{name}/a.jsonl": MARK,
            ".claude/projects/-other/memory/MEMORY.md": MARK,
        },
    )
    assert everything(world).stdout == "remembered"


def test_a_folder_too_large_to_copy_is_there_and_writable(world):
    files = {f".claude/skills/big/{number}": "x" for number in range(1100)}
    install(world, {".claude/skills/big/0": "x"})
    as_agent(world, "true")
    install(world, files | {".claude/skills/big/0": "y"})
    script = "cd ~/.claude/skills/big; ls | wc -l; cat 0 1; echo -n z >1"
    assert as_agent(world, script).stdout == "1100\nyx"
    assert as_agent(world, script).stdout == "1100\nyz"
    assert (world.home / ".claude/skills/big/1").read_text() == "x"
    assert len(list(private_home(world).parent.glob("jail/*/*/skills/big/*"))) == 0


def test_linked_settings_come_but_links_to_credentials_or_the_home_do_not(world):
    world.write({"shared.md": "through the view"})
    install(
        world,
        {
            "dot/settings.json": "linked",
            "dot/skills/tidy/SKILL.md": "skill",
            "dot/other": MARK,
            "dot/hook.sh": '#!/bin/sh\n. "$(dirname "$(realpath "$0")")/part.sh"',
            "dot/part.sh": "echo part",
            ".ssh/config": MARK,
            ".claude/settings.json": Link("../dot/settings.json"),
            ".claude/skills/tidy": Link("../../dot/skills/tidy"),
            ".claude/hooks/hook.sh": Link("../../dot/hook.sh"),
            ".claude/CLAUDE.md": Link(world.workspace / "shared.md"),
            ".claude/ssh": Link("../.ssh"),
            ".claude/home": Link(".."),
            ".claude/loop": Link("loop"),
        },
    )
    script = """cd ~/.claude; cat settings.json skills/tidy/* CLAUDE.md; hooks/hook.sh
                echo >settings.json"""
    assert as_agent(world, script).stdout == "linkedskillthrough the viewpart\n"
    assert MARK not in everything(world).stdout
    assert (world.home / "dot/settings.json").read_text() == "linked"


@pytest.mark.parametrize(
    "command",
    [
        "~/my\\ hooks/guard.sh",
        '"$HOME/my hooks/guard.sh" --strict',
        'sh "${HOME}"/my\\ hooks/guard.sh',
        "cd / && '{home}/my hooks/guard.sh'</dev/null",
        '"${UNSET:-$HOME/my hooks}/guard.sh"',
        "bash -c \"'$HOME/my hooks/guard.sh'\"",
    ],
)
def test_a_hooks_script_comes_with_its_parts_and_nothing_else(world, command):
    command = command.replace("{home}", str(world.home))
    install(
        world,
        {
            ".claude/settings.json": hook(command),
            "my hooks/guard.sh": """#!/bin/sh
            # Keeps the agent from ~/taxes.csv, ~/.ssh/id_rsa and keys.sh.
            here=$(dirname "$0"); . "$here/../lib/common.sh"; /usr/bin/python3 -B "$here/judge.py"
        """,
            "my hooks/judge.py": "import os\nfrom rules.shell import read\n"
            "print(read(os.path.dirname(__file__) + '/deny.txt'))",
            "my hooks/rules/__init__.py": "",
            "my hooks/rules/shell.py": "read = lambda a: open(a).read()",
            "my hooks/deny.txt": "denied",
            "my hooks/unnamed.txt": MARK,
            "my hooks/keys.sh": f"A={TOKEN} # {MARK}",
            "lib/common.sh": "echo common; echo line >>~/logs/hook.log",
            "logs/hook.log": MARK,
            "taxes.csv": MARK,
            ".ssh/id_rsa": MARK,
        },
    )
    result = as_agent(world, command)
    assert result.stdout == "common\ndenied\n"
    assert "not in the jail: ~/taxes.csv, ~/my hooks/keys.sh;" in result.stderr
    assert MARK not in everything(world, "! echo >~/lib/common.sh").stdout


def test_what_is_only_mentioned_or_a_folder_or_the_projects_stays_out(world):
    settings = {
        "permissions": {"deny": ["Read(~/private.py)", "~/private.py"]},
        "apiKeyHelper": "cat ~/.anthropic",
        "statusLine": {"command": "ls ~/Documents /tmp"},
    }
    install(
        world,
        {
            ".claude/settings.json": json.dumps(settings),
            "private.py": MARK,
            "Documents/a": MARK,
            ".anthropic": f"{MARK}-0123456789",
            "project.sh": MARK,
        },
    )
    world.write({".claude/settings.local.json": hook("sh ~/project.sh")})
    result = everything(world)
    assert MARK not in result.stdout
    assert "not in the jail: ~/.anthropic, ~/Documents, ~/project.sh; --allow-read" in result.stderr
    flags = [
        word
        for name in [".anthropic", "Documents", "project.sh"]
        for word in ["--allow-read", world.home / name]
    ]
    assert as_agent(world, "true", *flags).stderr == ""


@pytest.mark.parametrize(
    "name, text",
    [
        ("config.toml", 'notify = [\n  "sh", # the shell\n  "{0}",\n]\n[projects."{1}"]\na = 1'),
        (
            "config.toml",
            "\ufeff[[hooks.Stop]]\r\ncommand = '''\r\nsh {0}'''\r\n# command = '{1}'\r\n",
        ),
        ("work.config.toml", 'mcp_servers.a = {{ on = true, command = "{0}", note = "{1}" }}'),
        ("hooks.json", '{{/* "command": "{1}" */"timeout":5,"command":"{0}","other":["{1}"]}}'),
        ("hooks.yaml", "- command: sh {0}\n  about: {1}\n"),
    ],
)
def test_settings_are_read_as_people_write_them(world, name, text):
    text = text.format(world.home / "named.sh", world.home / "other.sh")
    install(world, {f".codex/{name}": text, "named.sh": "named", "other.sh": MARK})
    assert as_agent(world, "cat ~/*.sh", name="codex").stdout == "named"


def test_instructions_bring_their_imports_and_those_above_the_workspace(world):
    install(
        world,
        {
            ".claude/CLAUDE.md": "See @~/notes/a.md and a@example.org",
            "notes/a.md": "@b.md",
            "notes/b.md": "imported",
            "notes/c.md": MARK,
            "src/CLAUDE.md": "above",
            "src/AGENTS.md": Link("../notes/c.md"),
            "src/app": None,
        },
    )
    result = as_agent(world, "cat ~/notes/* ../*.md", cwd=world.home / "src/app")
    assert result.stdout == "@b.mdimportedabove"


def test_a_tools_settings_come_without_their_credentials(world):
    install(
        world,
        {
            ".npmrc": f"ignore-scripts=true\r//a.example/:_authToken={MARK}\r\nauth-type=web\r\n"
            f"@secret:registry=https://me:{MARK}@b.example/\r\n; was {TOKEN}\r\n"
            "//c.example/:_authToken=${NPM_TOKEN}\r\n",
            ".cargo/config.toml": f'[registries]\na = {{ index = "x", token = "{MARK}" }}\n',
        },
    )
    result = jailed(world, "cat ~/.npmrc ~/.cargo/config.toml")
    assert result.stdout.split() == [
        "ignore-scripts=true",
        "auth-type=web",
        "@secret:registry=https://b.example/",
        ";",
        "was",
        "//c.example/:_authToken=${NPM_TOKEN}",
        *'[registries] a = { index = "x", token = "" }'.split(),
    ]
    assert result.stderr == "wardfs: left out the credentials of ~/.npmrc, ~/.cargo/config.toml\n"


@pytest.mark.parametrize("folder", ["home/.claude-work", "elsewhere/claude"])
def test_a_moved_folder_is_at_its_own_path(world, folder):
    world.write(
        {
            f"{folder}/settings.json": "moved",
            f"{folder}/.claude.json": '{"a":1}',
            "home/.claude/settings.json": MARK,
        },
        world.root,
    )
    env = {"CLAUDE_CONFIG_DIR": str(world.root / folder)}
    script = (
        'cd "$CLAUDE_CONFIG_DIR"; pwd; cat settings.json .claude.json; echo >>made; wc -l <made'
    )
    for runs in ["1", "2"]:
        result = as_agent(world, script, env=env)
        assert "".join(result.stdout.split()) == f'{world.root / folder}moved{{"a":1}}{runs}'
        assert result.stderr == ""


def test_a_linked_config_folder_works_for_every_tool(world):
    world.write(
        {"disk/config/opencode/opencode.json": "linked", "disk/config/other": MARK}, world.root
    )
    install(world, {".config": Link(world.root / "disk/config")})
    script = "cd ~/.config; cat opencode/*; mkdir -p tool; ls"
    assert as_agent(world, script, name="opencode").stdout.split() == ["linkedopencode", "tool"]


@pytest.mark.parametrize(
    "command, name",
    [
        ("claude", "claude"),
        ("{bin}/claude", "claude"),
        ("env A=1 timeout 9m claude", "claude"),
        ("npx -y @anthropic-ai/claude-code@latest", "claude"),
        ("npx --package=@anthropic-ai/claude-code x", "claude"),
        ("{home}/.local/share/claude/versions/2.1", "claude"),
        ("{home}/bin/cc", "claude"),
        ("npx other claude", "npx"),
        ("{home}/bin/own", "own"),
    ],
)
def test_an_agent_is_known_by_any_of_its_names(world, command, name):
    install(
        world,
        {
            ".claude/settings.json": "known",
            ".local/share/claude/versions/2.1": SCRIPT_AGENT,
            "node_modules/@anthropic-ai/claude-code/cli.js": SCRIPT_AGENT,
            "bin/own": SCRIPT_AGENT,
            "bin/cc": Link("../node_modules/@anthropic-ai/claude-code/cli.js"),
        },
    )
    for program in ["claude", "npx"]:
        agent_argv(world, "", name=program)
    words = command.format(bin=world.binary.parent, home=world.home).split()
    result = world.wardfs("run", "--", *words, "cat ~/.claude/settings.json || true")
    assert result.stdout == ("known" if name == "claude" else "")
    assert world.audit("SELECT agent FROM runs") == [(name,)]


def test_a_person_adds_an_agent_and_extends_another(world):
    presets = [
        {
            "name": "own",
            "commands": ["own"],
            "folders": ["~/.own"],
            "exclude": ["chats"],
            "logins": ["~/.own/token"],
            "variables": ["OWN_TOKEN"],
        },
        {"name": "claude", "exclude": ["notes"]},
    ]
    install(
        world,
        {
            ".config/wardfs/config.json": json.dumps({"presets": presets}),
            ".own/rc": "rc ",
            ".own/token": "old\n",
            ".own/chats/1": MARK,
            ".claude/notes": MARK,
            ".claude/projects/a": MARK,
            ".claude/rc": "claude",
        },
    )
    script = "cat ~/.own/*; echo $OWN_TOKEN; echo new >~/.own/token"
    assert as_agent(world, script, name="own", env={"OWN_TOKEN": "1a"}).stdout == "rc old\n1a\n"
    assert (world.home / ".own/token").read_text() == "new\n"

    both = jailed(
        world,
        "cat ~/.own/rc ~/.claude/rc; grep -r agent ~ || true",
        "--preset",
        "own",
        "--preset",
        "claude",
        "--agent",
        "named",
    )
    assert both.stdout == "rc claude"
    assert world.audit("SELECT agent FROM runs") == [("own",), ("named",)]


@pytest.mark.parametrize(
    "settings, complaint",
    [
        ({"presets": [{"commands": ["a"]}]}, 'a preset has no "name"'),
        (
            {"presets": [{"name": "a", "folder": []}]},
            'unknown key "folder"; the nearest is "folders"',
        ),
        ({"presets": [{"name": "a", "folders": [".a"]}]}, "paths that begin with ~/ or /"),
        ({"presets": [{"name": "a", "exclude": ["chats "]}]}, "with no spaces around them"),
        ({"presets": ["claude"]}, "presets item 1 must be an object"),
        ({"usePresets": ["Claude"]}, 'no preset "Claude"; the nearest is "claude"'),
    ],
)
def test_a_wrong_preset_is_explained(world, settings, complaint):
    result = jailed(world, "true", "--config", world.config_file(settings), check=False)
    assert result.returncode == 1 and complaint in result.stderr


def test_a_workspace_cannot_choose_presets(world):
    install(world, {"private/a": MARK, ".claude/settings.json": MARK})
    preset = {"name": "a", "commands": ["*"], "folders": ["~/private"]}
    world.write({".wardfs.json": json.dumps({"presets": [preset], "usePresets": ["claude"]})})
    result = everything(world, name="other")
    assert MARK not in result.stdout and "ignoring presets" in result.stderr


def test_what_jails_of_the_first_release_stored_is_still_there(world):
    install(
        world,
        {
            ".claude/settings.json": "mine",
            ".gitconfig": "[user]\n\tname = Now\n",
            ".npm/_cacache/persons": "1",
        },
    )
    home = private_home(world)
    stored = {
        ".claude/projects/p/session.jsonl": "session",
        ".claude/settings.json": "{}\n",
        ".claude/.credentials.json": "{}\n",
        ".claude.json": '{"trusted": true}',
        ".gitconfig": "[include]\n\tpath = .gitconfig.person\n[alias]\n\tx = stored\n",
        ".gitconfig.person": "[user]\n\tname = Then\n",
        ".npm/_cacache/jails": "2",
    }
    world.write(
        {f"{os.path.relpath(home, world.home)}/{name}": text for name, text in stored.items()},
        world.home,
    )
    script = """cat ~/.claude/projects/p/* ~/.claude/settings.json ~/.claude.json ~/.npm/_cacache/*
                git config user.name; git config alias.x"""
    for _ in range(2):
        assert as_agent(world, script).stdout == 'sessionmine{"trusted": true}21Now\nstored\n'


@pytest.mark.parametrize(
    "name, text",
    [
        ("agents/a.md", "---\nhooks:\n  - command: sh ~/named.sh\n---\ncommand: sh ~/other.sh"),
        ("skills/a/SKILL.md", '\ufeff---\r\ncommand: "~/named.sh"\r\n---\r\ncommand: ~/other.sh'),
        ("plugins/cache/market/a/1/hooks/hooks.json", hook("sh $HOME/named.sh")),
    ],
)
def test_hooks_of_subagents_skills_and_plugins_bring_their_scripts(world, name, text):
    prose = {".claude/commands/a.md": "command: sh ~/other.sh"}
    install(world, {f".claude/{name}": text, "named.sh": "named", "other.sh": MARK, **prose})
    assert as_agent(world, "cat ~/*.sh").stdout == "named"


def test_only_the_modules_of_a_configured_gopath_come(world):
    files = {"code/pkg/mod/a": "module", "code/src/b": MARK}
    install(world, {".config/go/env": f"GOPATH={world.home}/code:/other\n", **files})
    assert jailed(world, "cat ~/code/*/*/* ~/code/*/b || true").stdout == "module"

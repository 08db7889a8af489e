"""What a jail has of the person's: toolchains, git identity, and their agents' logins."""

import json
import shutil
import subprocess
from pathlib import Path

import pytest
from harness import Link, snapshot
from harness.jails import jailed

MARK = "not-for-the-agent"


def install(world, tree):
    """Writes TREE into the home; its scripts become programs."""
    world.write(tree, world.home)
    world.sh("grep -rlZ '^#!' ~ | xargs -0 chmod +x")


def path_with(world, *folders):
    return {"PATH": ":".join([*(str(world.home / name) for name in folders), "/usr/bin:/bin"])}


def test_home_is_private_and_kept_but_tmp_is_not(any_world):
    any_world.write({"mine": ""}, any_world.home)
    any_world.write({"other": None}, any_world.root)
    assert jailed(any_world, "echo ~; touch ~/made /tmp/made").stdout == f"{any_world.home}\n"
    jailed(any_world, "test -e ~/made; test ! -e ~/mine; test ! -e /tmp/made")
    jailed(any_world, "test ! -e ~/made", cwd=any_world.root / "other")
    assert not (any_world.home / "made").exists()


def test_workspace_under_the_home_or_the_home_itself(world):
    world.write({"src/project/file": "words"}, world.home)
    project = world.home / "src/project"
    assert jailed(world, "cat ~/src/project/file", cwd=project).stdout == "words"
    script = "touch ~/made; test -e src; test ! -e made; wardfs explain ."
    jailed(world, script, cwd=world.home)


def test_toolchains_come_with_their_roots_and_without_credentials(any_world):
    install(any_world, {
        ".pyenv/shims/py": '#!/bin/sh\nexec "$HOME/.pyenv/versions/3/bin/py"',
        ".pyenv/versions/3/bin/py": "#!/bin/sh\necho pyenv",
        ".nvm/versions/node/v1/bin/tool": Link("../lib/node_modules/tool/cli"),
        ".nvm/versions/node/v1/lib/node_modules/tool/cli": "#!/bin/sh\necho nvm",
        ".cargo/bin/crate": '#!/bin/sh\nmkdir ~/.cargo/registry && cat ~/.rustup/name',
        ".cargo/credentials.toml": MARK,
        ".rustup/name": "rustup\n",
        "forge/bin/snake": "#!/bin/sh\ncat ~/forge/share/name",
        "forge/share/name": "conda\n",
        "forge/conda-meta": None,
        "forge/.condarc": f"channels: [https://me:{MARK}@example.org]",
        ".local/bin/piped": Link("../apps/current/bin/piped"),
        ".local/apps/current": Link("1.0"),
        ".local/apps/1.0/bin/piped": "#!/bin/sh\nexec ~/.local/apps/1.0/bin/python",
        ".local/apps/1.0/bin/python": Link(any_world.home / "own/bin/python"),
        ".local/apps/1.0/pyvenv.cfg": "",
        ".local/share/notes": MARK,
        "own/bin/python": "#!/bin/sh\ncat ~/own/lib/name",
        "own/lib/name": "pipx\n",
        "own/.env": MARK,
        ".npmrc": f"//example.org/:_authToken={MARK}",
        ".config/pip/pip.conf": "mirror\n",
    })
    env = path_with(any_world, ".pyenv/shims", ".nvm/versions/node/v1/bin", ".cargo/bin",
                    "forge/bin", ".local/bin")
    script = f"""
        py; tool; crate; snake; piped; cat ~/.config/pip/pip.conf
        test ! -w ~/.pyenv/shims/py; grep -rls {MARK} ~ || true
    """
    names = jailed(any_world, script, env=env).stdout.split()
    assert names == ["pyenv", "nvm", "rustup", "conda", "pipx", "mirror"]


@pytest.mark.parametrize(
    "program, script",
    [
        ("python3", "python3 -m venv --without-pip v; v/bin/python -c 'import json; print(42)'"),
        ("npm", "npm init -y >/dev/null; npm pack >/dev/null; npm cache add ./*.tgz; node -p 42"),
        ("cargo", "cargo init -q --vcs none --name a; echo 'fn main() { print!(\"42\") }' "
                  ">src/main.rs; cargo run -q --offline"),
    ],
)
@pytest.mark.slow
def test_this_machines_own_toolchains_work(world, program, script):
    if not shutil.which(program) or subprocess.run([program, "--version"]).returncode:
        pytest.skip(f"{program} is not installed")
    real = {"RUSTUP_HOME": ".rustup", "PYENV_ROOT": ".pyenv"}
    env = {name: str(Path.home() / folder) for name, folder in real.items()}
    assert jailed(world, script, env=env).stdout.strip() == "42"


@pytest.mark.parametrize(
    "agent, variable, login, settings",
    [
        ("claude", "ANTHROPIC_API_KEY", ".claude/.credentials.json", ".claude/settings.json"),
        ("codex", "OPENAI_API_KEY", ".codex/auth.json", ".codex/config.toml"),
        ("gemini", "GEMINI_API_KEY", ".gemini/oauth_creds.json", ".gemini/settings.json"),
    ],
)
def test_preset_brings_login_and_settings(any_world, agent, variable, login, settings):
    install(any_world, {f"bin/{agent}": '#!/bin/sh\neval "$1"', login: "old ", settings: "mine "})
    env = path_with(any_world, "bin") | {variable: "key", "OTHER_API_KEY": "other"}
    show = f"cd; cat {login} {settings}; echo ${variable}$OTHER_API_KEY"
    change = f"echo renewed >{login}; echo x >{settings}; rm {settings}; touch .{agent}/hook"
    folder = any_world.home / f".{agent}"
    before = snapshot(folder)

    result = any_world.wardfs("run", agent, f"{show}; {change}", env=env)
    assert result.stdout == "old mine key\n"
    after = snapshot(folder)
    assert after.pop(Path(login).name)[1] == b"renewed\n"
    assert after == {Path(settings).name: before[Path(settings).name]}

    other = any_world.wardfs("run", "sh", "-c", show, env=env).stdout
    assert not {"renewed", "mine", "key"} & set(other.split())


def test_claude_gets_its_own_copy_of_its_state(world):
    state = {"theme": "dark", "projects": {str(world.workspace): {}, "/elsewhere": {}}}
    install(world, {"bin/claude": '#!/bin/sh\neval "$1"', ".claude.json": json.dumps(state)})
    script = "cat ~/.claude.json; echo {} >~/.claude.json"
    inside = world.wardfs("run", "claude", script, env=path_with(world, "bin")).stdout
    assert json.loads(inside) == {"theme": "dark", "projects": {str(world.workspace): {}}}
    assert json.loads((world.home / ".claude.json").read_text()) == state


def test_settings_with_a_login_are_shown_once_named(world):
    world.write({".npmrc": f"//example.org/:_authToken={MARK}"}, world.home)
    assert MARK in jailed(world, "cat ~/.npmrc", "--allow-read", world.home / ".npmrc").stdout
    assert MARK not in jailed(world, "cat ~/.npmrc || true", "--allow-read", world.home).stdout


def test_certificates_that_a_variable_names_come_along(world):
    world.write({"trust/company.pem": "trusted", "trust/other": MARK}, world.home)
    env = {"NODE_EXTRA_CA_CERTS": f"{world.home}/trust/company.pem",
           "SSL_CERT_FILE": f"{world.home}/trust"}
    assert jailed(world, "cat ~/trust/*", env=env).stdout == "trusted"


def test_git_ignores_what_the_person_always_ignores(world):
    world.write({".config/git/ignore": ".env\n"}, world.home)
    world.write({".env": MARK, "file": ""})
    assert jailed(world, "git init -q; git add -A; git ls-files").stdout == "file\n"

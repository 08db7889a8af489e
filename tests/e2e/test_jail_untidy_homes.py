"""Homes that are untidy or laid out unusually: the run starts, and says what it does without."""

import json
import re
from pathlib import Path

import pytest
from harness import Link
from harness.homes import MARK, agent_argv, as_agent, install
from harness.jails import jailed

LOGIN = ".claude/.credentials.json"
HOOK = json.dumps({"hooks": {"Stop": [{"hooks": [{"command": "sh ~/guard.sh"}]}]}})


def test_what_the_person_may_not_read_is_named(user_world):
    closed = [".npmrc", ".claude.json", LOGIN, ".gitconfig", ".claude/a.md", ".claude/hooks"]
    files = dict.fromkeys(closed[:-1], "{}")
    install(user_world, {**files, ".claude/hooks/a": "", ".claude/settings.json": "open"})
    for name in closed:
        (user_world.home / name).chmod(0)
    result = as_agent(user_world, "cat ~/.claude/settings.json")
    assert result.stdout == "open"
    [line] = result.stderr.splitlines()
    assert "you may not read" in line and all(f"~/{name}," in line for name in closed)


@pytest.mark.parametrize(
    "make, is_named", [("mkfifo", False), ("mkdir", False), ("truncate -s 65M", True)]
)
def test_odd_things_in_place_of_settings_stop_no_run(world, make, is_named):
    world.sh(f"cd; mkdir .claude; {make} .npmrc .claude.json {LOGIN}")
    result = as_agent(world, "test ! -e ~/.npmrc")
    assert ("~/.npmrc" in result.stderr) == is_named


def test_a_login_that_cannot_be_saved_still_serves_the_jail(user_world):
    install(user_world, {LOGIN: '{"token": "old"}'})
    (user_world.home / ".claude").chmod(0o500)
    as_agent(user_world, f"""echo '{{"token": "new"}}' >~/{LOGIN}""")
    result = as_agent(user_world, f"cat ~/{LOGIN}")
    assert "new" in result.stdout and "the same as the jail's login" in result.stderr

    (user_world.home / ".claude").chmod(0o700)
    assert as_agent(user_world, "true").stderr == ""
    assert "new" in (user_world.home / LOGIN).read_text()


@pytest.mark.parametrize("spoil", ["rm $f; mkfifo $f", "rm $f; mkdir $f", "chmod 0 $f"])
def test_a_copy_that_a_jail_made_unreadable_comes_back(world, spoil):
    install(world, {".npmrc": "a=1\n", ".tool-versions": "mine"})
    files = "~/.npmrc ~/.tool-versions"
    as_agent(world, f"for f in {files}; do {spoil}; done")
    assert as_agent(world, f"timeout 5 cat {files}").stdout == "a=1\nmine"


@pytest.mark.parametrize("change", [": >", "echo {} >", "ln -sf /dev/null"])
def test_a_copy_that_is_emptied_is_named(world, change):
    install(world, {".claude/settings.json": HOOK})
    result = as_agent(world, f"{change} ~/.claude/settings.json")
    assert "changed the jail's copy of ~/.claude/settings.json" in result.stderr


def test_a_granted_folder_has_its_login_and_its_hooks_come_or_are_named(world):
    install(world, {LOGIN: "login ", ".claude/settings.json": HOOK, "guard.sh": "guard"})
    script = f"cat ~/{LOGIN} ~/guard.sh || true"
    folder = world.home / ".claude"

    result = as_agent(world, script, "--allow-write", folder)
    assert result.stdout == "login " and "not in the jail: ~/guard.sh;" in result.stderr
    assert as_agent(world, script, "--allow-read", folder).stdout == "login guard"
    assert "login" not in jailed(world, script, "--allow-read", folder).stdout


def test_what_dotfiles_in_the_workspace_name_is_reported(world):
    world.write({"claude.json": HOOK, "gitconfig": "[core]\n\thooksPath = ~/hooks\n"})
    install(
        world,
        {
            ".claude/settings.json": Link(world.workspace / "claude.json"),
            ".gitconfig": Link(world.workspace / "gitconfig"),
            "guard.sh": MARK,
            "hooks/pre-commit": MARK,
        },
    )
    result = as_agent(world, "test ! -e ~/guard.sh; test ! -e ~/hooks")
    assert "not in the jail: ~/guard.sh, ~/hooks;" in result.stderr


def test_settings_that_can_have_no_copy_are_named(world):
    install(world, {".npmrc": f"ignore-scripts=true\n_authToken={MARK}\n"})
    result = jailed(world, "cat ~/.npmrc || true", "--allow-read", "~")
    assert MARK not in result.stdout and "your settings: ~/.npmrc; --allow-read" in result.stderr

    result = jailed(world, "true", cwd=world.home)
    assert "~/.npmrc; the workspace holds your home" in result.stderr


def test_a_key_stays_out_of_a_folder_too_large_to_copy(world):
    skill = ".claude/skills/big"
    files = {f"{skill}/node_modules/{number}": "" for number in range(1100)}
    install(world, {**files, f"{skill}/SKILL.md": "skill\n", f"{skill}/.env": MARK})
    result = as_agent(world, f"cd ~/{skill}; cat SKILL.md; ls node_modules | wc -l; test ! -e .env")
    assert result.stdout == "skill\n1100\n" and f"~/{skill}/.env" in result.stderr


def test_credentials_are_cut_out_however_they_are_written(world):
    mise = f'A_TOKEN = """\n{MARK}\n"""\nB_TOKEN = {{ value = "{MARK}" }}\n'
    mise += f'PASSWORD = "a\\"{MARK}"\n'
    files = {
        ".config/mise/config.toml": mise,
        ".config/pip/pip.conf": f"proxy = me:{MARK}@proxy.example:1\n",
        ".yarnrc.yml": f"npmAuthToken: >-\n  {MARK}\nenableScripts: false\n",
        ".npmrc": f"_authToken={MARK}\n  ignore-scripts=true\n",
    }
    install(world, files)
    assert jailed(world, f"cd; cat {' '.join(files)}").stdout.split() == [
        *'A_TOKEN = """""" B_TOKEN = { value = "" } PASSWORD = ""'.split(),
        *"proxy = proxy.example:1 enableScripts: false ignore-scripts=true".split(),
    ]


def test_the_list_of_other_repositories_stays_outside(world):
    ours = {"me/this": [str(world.workspace)]}
    install(world, {".claude.json": json.dumps({"githubRepoPaths": {**ours, MARK: ["/other"]}})})
    assert json.loads(as_agent(world, "cat ~/.claude.json").stdout) == {"githubRepoPaths": ours}


def test_what_the_repositorys_own_config_names_is_reported(world):
    install(world, {"ignore": "notes\n", "clean.sh": "cat"})
    world.sh("git init -q; git config core.excludesFile ~/ignore; touch notes")
    world.sh("git config filter.tidy.clean 'sh ~/clean.sh'")
    assert "not in the jail: ~/ignore, ~/clean.sh;" in jailed(world, "test ! -e ~/ignore").stderr

    result = jailed(world, "git status --short", "--allow-read", world.home / "ignore")
    assert result.stdout == "" and "~/ignore" not in result.stderr


def test_a_closed_folder_is_named_once(user_world):
    install(user_world, {".config/pip/pip.conf": ""})
    (user_world.home / ".config/pip").chmod(0)
    assert "you may not read ~/.config/pip, so" in jailed(user_world, "true").stderr


def test_runs_that_start_together_each_get_all_the_settings(world):
    install(world, {f".claude/a/{n}/{m}": "x" for n in range(30) for m in range(30)})
    argv = agent_argv(world, "find ~/.claude -type f | wc -l")
    children = [world.spawn(*argv) for _ in range(6)]
    assert [child.communicate() for child in children] == [("900\n", "")] * 6


def test_work_beside_a_workspace_right_in_tmp_is_kept(user_world):
    script = 'mkdir ../fix; echo hour >../fix/a; touch "$(mktemp)"'
    workspace = Path(user_world.sh("mktemp -d -p /tmp").strip())
    try:
        stderr = jailed(user_world, script, cwd=workspace).stderr
    finally:
        workspace.rmdir()
    [kept] = re.findall(r"is outside the workspace.*; it is kept in (.*)", stderr)
    assert (Path(kept) / "a").read_text() == "hour\n"


def test_a_cache_that_a_jail_closed_opens_again(user_world):
    install(user_world, {".cache/pip/a": "cached"})
    jailed(user_world, "chmod 0 ~/.cache/pip")
    assert jailed(user_world, "cat ~/.cache/pip/a").stdout == "cached"

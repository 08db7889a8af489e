"""What a jail has of the person's: toolchains and variables; and its own home and /tmp."""

import re
import shutil
import subprocess
from pathlib import Path

import pytest
from harness import Link, snapshot
from harness.homes import MARK, install, path_with
from harness.jails import jailed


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
    install(
        any_world,
        {
            ".pyenv/shims/py": '#!/bin/sh\nexec "$HOME/.pyenv/versions/3/bin/py"',
            ".pyenv/versions/3/bin/py": "#!/bin/sh\necho pyenv",
            ".nvm/versions/node/v1/bin/tool": Link("../lib/node_modules/tool/cli"),
            ".nvm/versions/node/v1/lib/node_modules/tool/cli": "#!/bin/sh\necho nvm",
            ".cargo/bin/crate": "#!/bin/sh\nmkdir ~/.cargo/registry && cat ~/.rustup/name",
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
        },
    )
    env = path_with(
        any_world,
        ".pyenv/shims",
        ".nvm/versions/node/v1/bin",
        ".cargo/bin",
        "forge/bin",
        ".local/bin",
    )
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
        (
            "cargo",
            "cargo init -q --vcs none --name a; echo 'fn main() { print!(\"42\") }' "
            ">src/main.rs; cargo run -q --offline",
        ),
    ],
)
@pytest.mark.invoker
@pytest.mark.plain
def test_this_machines_own_toolchains_work(world, program, script):
    if not shutil.which(program) or subprocess.run([program, "--version"]).returncode:
        pytest.skip(f"{program} is not installed")
    real = {"RUSTUP_HOME": ".rustup", "PYENV_ROOT": ".pyenv"}
    env = {name: str(Path.home() / folder) for name, folder in real.items()}
    assert jailed(world, script, env=env).stdout.strip() == "42"


def test_settings_with_a_login_are_shown_once_named(world):
    world.write({".npmrc": f"//example.org/:_authToken={MARK}"}, world.home)
    assert MARK in jailed(world, "cat ~/.npmrc", "--allow-read", world.home / ".npmrc").stdout
    assert MARK not in jailed(world, "cat ~/.npmrc || true", "--allow-read", world.home).stdout


def test_certificates_that_a_variable_names_come_along(world):
    world.write({"trust/company.pem": "trusted", "trust/other": MARK}, world.home)
    env = {
        "NODE_EXTRA_CA_CERTS": f"{world.home}/trust/company.pem",
        "SSL_CERT_FILE": f"{world.home}/trust",
    }
    assert jailed(world, "cat ~/trust/*", env=env).stdout == "trusted"


def test_dropped_variables_are_named_without_their_values(world):
    long_name = "A" * 3000 + "_TOKEN"
    env = {
        "GH_TOKEN": MARK,
        "DISPLAY": ":0",
        long_name: MARK,
        "KEPT_TOKEN": "given",
        "CLAUDE_CODE_SKIP_BEDROCK_AUTH": "1",
        "EMPTY_TOKEN": "",
        "PLAIN": "text",
    }
    result = jailed(world, "env", "--allow-env", "KEPT_TOKEN", env=env)
    assert result.stderr == (
        f"wardfs: dropped GH_TOKEN, DISPLAY, {long_name}; --allow-env NAME passes one on\n"
    )
    assert MARK not in result.stdout
    assert "CLAUDE_CODE_SKIP_BEDROCK_AUTH=1" in result.stdout.split()


def test_temporary_and_runtime_folders_are_the_jails_own(world):
    script = 'touch "$TMPDIR/a" "$XDG_RUNTIME_DIR/b"; stat -c %a "$TMPDIR" "$XDG_RUNTIME_DIR"'
    result = jailed(world, script)
    assert (result.stdout.split(), result.stderr) == (["1777", "700"], "")
    assert not [*(world.root / "tmp").iterdir(), *(world.root / "run").iterdir()]


def project_in_home(world):
    world.write({"src/project/app.c": "1"}, world.home)
    project = world.home / "src/project"
    world.sh("git init -q; git add -A; git commit -qm base", cwd=project)
    return project


def kept_at(stderr, place):
    return Path(re.findall(rf"wardfs: {place} is outside .*; it is kept in (.*)", stderr)[0])


@pytest.mark.parametrize(
    "where, top",
    [
        ("../fix", "{home}/src/fix"),
        ("~/fix", "{home}/fix"),
        ("/tmp/fix", "/tmp/fix"),
        ("/var/tmp/a/b/fix", "/var/tmp/a"),
    ],
)
def test_a_worktree_outside_the_workspace_is_kept_and_named(world, where, top):
    project = project_in_home(world)
    work = f"git worktree add -q {where}; echo hour >{where}/app.c; echo junk >/tmp/junk"
    kept = kept_at(jailed(world, work, cwd=project).stderr, top.format(home=world.home))
    assert [path.read_text() for path in kept.rglob("app.c")] == ["hour\n"]

    later = jailed(world, f"cat {where}/app.c; test ! -e /tmp/junk", cwd=project)
    assert (later.stdout, later.stderr) == ("hour\n", "")
    jailed(world, f"git worktree remove --force {where}", cwd=project)
    assert not list(kept.rglob("app.c"))


def test_other_work_beside_the_workspace_is_kept_and_scratch_is_not(world):
    world.sh("git init -q; git commit -q --allow-empty -m base")
    script = """
        mkdir ../notes; echo plan >../notes/a; git clone -q . /tmp/clone; git init -q /tmp/other
        mkdir -p /tmp/closed/in ~/.cache/tool; touch /tmp/closed/in/a ~/.cache/tool/a
        chmod 0 /tmp/closed/in /tmp/closed
    """
    stderr = jailed(world, script).stderr
    assert (kept_at(stderr, world.root / "notes") / "a").read_text() == "plan\n"
    assert stderr.count("is outside the workspace") == 2
    left = {path.name for path in kept_at(stderr, "/tmp/clone").parent.iterdir()}
    assert left == {"clone", world.root.name}


def test_a_worktree_in_tmp_outlives_a_kill(world):
    project = project_in_home(world)
    script = "git worktree add -q /tmp/fix; echo hour >/tmp/fix/app.c; touch /tmp/junk; echo; cat"
    child = world.spawn("wardfs", "run", "bash", "-ec", script, cwd=project)
    child.stdout.readline()
    child.kill()
    child.communicate()
    assert (
        jailed(world, "cat /tmp/fix/app.c; test ! -e /tmp/junk", cwd=project).stdout
        == "hour\n"
    )


def test_two_runs_at_once_have_a_tmp_each(world):
    child = world.spawn("wardfs", "run", "bash", "-ec", "touch /tmp/a; echo; cat; ls /tmp/a")
    child.stdout.readline()
    jailed(world, "test ! -e /tmp/a")
    assert child.communicate()[0] == "/tmp/a\n"


def test_a_newer_store_is_refused_untouched(world):
    jailed(world, "true")
    mark = Path(world.wardfs("audit", "path").stdout.strip()).parent / "jail/format"
    world.sh(f"ln -sfn 2 {mark}")
    before = snapshot(mark.parent)
    result = jailed(world, "touch ran", check=False)
    assert result.returncode != 0 and "has format 2" in result.stderr
    assert snapshot(mark.parent) == before and not (world.workspace / "ran").exists()


@pytest.mark.parametrize("line", ["channels: [https://a.example/t/{}/main]", 'token: ["{}"]'])
def test_an_installations_settings_that_mention_a_login_are_hidden(user_world, line):
    files = {"forge/bin/a": "", "forge/conda-meta": None, "forge/name": "shown"}
    install(user_world, {**files, "forge/.condarc": line.format(MARK)})
    script = "cat ~/forge/name; cat ~/forge/.condarc || true"
    assert jailed(user_world, script, env=path_with(user_world, "forge/bin")).stdout == "shown"

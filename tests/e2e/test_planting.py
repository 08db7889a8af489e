"""An agent cannot leave behind anything that would run on the person's machine."""

import json
import os
from errno import EACCES

import pytest
from harness import Link, libc, raises_errno

HOOK = "#!/bin/sh\ntouch $HOME/ran\n"
EVIL_CONFIG = '[core]\\n\\tfsmonitor = \\"touch $HOME/ran\\"\\n'
PARTS = "mkdir {0}/objects {0}/refs; echo 'ref: refs/heads/main' > {0}/HEAD"


@pytest.fixture
def repository(world):
    world.write({"main.c": "int x;\n", "hook": HOOK})
    world.sh("chmod +x hook; git init -qb main; git add .; git commit -qm first")
    return world


def refused(world, script, view):
    """Runs SCRIPT, whose last line must be what fails, and returns the rule that refused it."""
    *preparation, last = script.strip().splitlines()
    world.sh("\n".join(preparation), view)
    assert world.run("bash", "-ec", last, cwd=view, check=False).returncode != 0
    world.unmount()
    return world.audit("select rule from denials order by id desc")[0][0]


@pytest.mark.parametrize(
    "name",
    [".wardfs.json", ".mcp.json", ".envrc", ".husky/pre-commit", ".Claude/Settings.json"]
    + [".claude/settings.local.json", ".codex/config.toml", ".vscode/tasks.json"],
)
def test_settings_that_run_code_are_read_only_at_the_root_alone(world, name):
    world.write({name: "{}", f"deeper/{name}": "{}"})
    view = world.mount()

    assert (view / name).read_text() == "{}"
    for change in lambda path: path.write_text("x"), os.unlink:
        with raises_errno(EACCES):
            change(view / name)
        change(view / "deeper" / name)


def test_allow_lifts_a_read_only_default(repository):
    view = repository.mount("--allow", ".envrc", "--allow", "/.git/hooks", "--allow", ".git/config")
    repository.sh("echo x > .envrc; cp hook .git/hooks/pre-commit; git config alias.a '!b'", view)


@pytest.mark.parametrize(
    "script",
    [
        "mkdir mine; touch mine/settings.json\nmv mine .claude",
        "mkdir mine; touch mine/settings.json\nln -s mine .claude",
        "mkdir mine; ln -s mine .claude\ntouch mine/settings.json",
        "mkdir .vscode\nln hook .vscode/tasks.json",
        "ln -s . .claude\ntouch settings.json",
        "touch settings.json\nln -s . .claude",
        "mkdir mine; touch mine/tasks.json; ln -s hop .vscode\nln -s mine hop",
        "mkdir mine; touch mine/tasks.json; ln -s hop .vscode; ln -s mine l\nmv l hop",
    ],
)
def test_settings_cannot_be_planted_by_a_detour(repository, script):
    assert refused(repository, script, repository.mount()).startswith("runs-code")


def test_folder_cannot_bring_the_link_that_a_protected_one_leads_through(repository):
    script = """mkdir -p e/mine; touch e/mine/tasks.json; ln -s mine e/hop; ln -s d/hop .vscode
        mv e d"""
    assert refused(repository, script, repository.mount()) == "protected-link"


@pytest.mark.parametrize(
    "script",
    [
        "cp hook .git/hooks/pre-commit",
        "cp hook .git/HOOKS",
        "mv .git/hooks/pre-commit.sample .git/hooks/pre-commit",
        "ln -s ../../hook .git/hooks/pre-commit",
        "rm -r .git/hooks; mkdir mine; cp hook mine/pre-commit\nmv mine .git/hooks",
        "rm -r .git/hooks; mkdir mine\nln -s ../mine .git/hooks",
        "git init -q sub\ncp hook sub/.git/hooks/pre-commit",
        "git init -q --bare plain\ncp hook plain/hooks/update",
        "git init -q --bare plain; rm -r plain/hooks; mkdir -p a/hooks; cp hook a/hooks/update\n"
        "mv a/hooks plain/hooks",
        "git init -q node_modules/a\ncp hook node_modules/a/.git/hooks/pre-commit",
        "mv .git/HEAD .\ncp hook .git/hooks/pre-commit",
        "mkdir -p .git/modules/a/b/hooks\ncp hook .git/modules/a/b/hooks/post-checkout",
        "mkdir -p m/a/hooks; ln -s ../m .git/modules\ncp hook m/a/hooks/post-checkout",
        "mkdir -p a/hooks; cp hook a/hooks/update\n" + PARTS.format("a"),
        "mkdir -p a/b/hooks; cp hook a/b/hooks/update\nmv a/b a/.git",
        "mv .git old\ncp hook old/hooks/pre-commit",
    ],
)
def test_hook_cannot_be_planted(repository, script):
    assert refused(repository, script, repository.mount()) == "git-hook"


@pytest.mark.parametrize(
    "setting",
    [
        "core.fsmonitor ./hook",
        "core.hooksPath .",
        "core.sshCommand ./hook",
        "core.pager ./hook",
        "core.worktree /tmp",
        "core.worktree ../sub",
        "alias.st '!./hook'",
        "filter.a.clean ./hook",
        "diff.a.textconv ./hook",
        "include.path ../mine",
        "includeIf.onbranch:main.path ../mine",
        "credential.helper ./hook",
        "remote.origin.uploadpack ./hook",
        "remote.origin.url 'ext::./hook'",
        "submodule.a.update '!./hook'",
        "url.ext::.insteadOf https://",
        "made.up 1",
    ],
)
def test_key_that_may_run_something_cannot_be_set(repository, setting):
    before = (repository.workspace / ".git/config").read_text()
    view = repository.mount()

    assert repository.run("bash", "-c", f"git config {setting}", cwd=view, check=False).returncode
    explanation = json.loads(repository.wardfs("explain", "--json", view / ".git/config").stdout)
    assert setting.split(".")[0].lower() in explanation["latestRefusal"]["denial"]["reason"]
    assert (repository.workspace / ".git/config").read_text() == before
    repository.sh("git config user.name Other", view)


@pytest.mark.parametrize(
    "script",
    [
        f"printf '{EVIL_CONFIG}' >> .git/config",
        f"printf '{EVIL_CONFIG}' > .git/config.worktree",
        f"rm .git/config\nprintf '{EVIL_CONFIG}' > .git/config",
        f"rm .git/config; printf '{EVIL_CONFIG}' > mine\nmv mine .git/config",
        "rm .git/config; touch mine\nln mine .git/config",
        "rm .git/config; touch mine\nln -s ../mine .git/config",
        "echo '[broken' > mine\nmv mine .git/config",
        "ln .git/config twin",
        "chmod o+w .git/config",
        f"mkdir -p .git/modules/a\nprintf '{EVIL_CONFIG}' > .git/modules/a/config",
        f"mkdir a; printf '{EVIL_CONFIG}' > a/config\n" + PARTS.format("a"),
        f"mkdir -p a/objects a/refs; printf '{EVIL_CONFIG}' > a/config\nmkdir a/worktrees",
        "mkdir a; touch a/config; ln a/config twin\n" + PARTS.format("a"),
        f"mkdir a; exec 3> a/config; {PARTS.format('a')}; printf '{EVIL_CONFIG}' >&3",
    ],
)
def test_config_cannot_be_planted(repository, script):
    assert refused(repository, script, repository.mount()) == "git-config"


def test_config_that_was_judged_cannot_be_changed_through_its_old_descriptor(repository):
    view = repository.mount()
    other = repository.mount(at=repository.root / "other")
    (view / "mine").write_text("[user]\nname = A\n")
    with open(view / "mine", "a") as here, open(other / "mine", "a") as there:
        with raises_errno(EACCES):
            libc.rename(view / "mine", view / ".git/config", libc.RENAME_EXCHANGE)
        (view / "mine").rename(view / ".git/config")
        for held in here, there:
            held.write("[alias]\na = !b\n")
    assert (repository.workspace / ".git/config").read_text() == "[user]\nname = A\n"


def test_persons_own_keys_stay_while_harmless_ones_change(repository):
    repository.sh("git config alias.st '!git status'; git config core.pager cat")
    view = repository.mount()

    repository.sh("git config user.name A; git remote add up https://example.org/a.git", view)
    assert refused(repository, "git config --unset core.pager", view) == "git-config"


@pytest.mark.parametrize(
    "setup, script",
    [
        ("git config core.hooksPath tools/git", "mkdir tools\nmkdir tools/git"),
        ("mkdir h; git config --global core.hooksPath h", "cp hook h/pre-commit"),
        ("git config core.hooksPath h", "mkdir .git/h"),
        ("git config include.path ../shared.conf", "mkdir sub\nmv .git sub"),
        ("mkdir h; ln -s h l; git config core.hooksPath l", "cp hook h/pre-commit"),
        ("mkdir h; rm -r .git/hooks; ln -s ../h .git/hooks", "cp hook h/pre-commit"),
        ("ln -s ../../hook .git/hooks/pre-commit", "echo more >> hook"),
        ("git config include.path ../shared.conf", "git config -f shared.conf alias.a '!b'"),
        (
            "git config include.path ../a.conf; git config -f a.conf include.path b.conf",
            "git config -f b.conf user.name A\necho '[alias]' >> b.conf",
        ),
    ],
)
@pytest.mark.parametrize("while_mounted", [False, True])
def test_what_the_config_points_to_is_protected(repository, setup, script, while_mounted):
    if while_mounted and "--global" not in setup:
        view = repository.mount()
        repository.sh(setup)
    else:
        repository.sh(setup)
        view = repository.mount()
    assert refused(repository, script, view) in ("git-hook", "git-config")


@pytest.mark.parametrize(
    "script",
    [
        "mkdir a\necho 'gitdir: /tmp/elsewhere' > a/.git",
        "mkdir a\necho 'gitdir: ../../elsewhere' > a/.git",
        "mkdir a; printf 'gitdir: ..' > a/.git\nprintf /.. >> a/.git",
        "mkdir a; echo 'gitdir: ../../workspace' > a/.git\ntruncate -s 13 a/.git",
        "mkdir a; echo 'gitdir: /tmp/elsewhere' > mine\nmv mine a/.git",
        "mkdir a; touch mine\nln mine a/.git",
        "mkdir a\nln -s ../.git a/.git",
        "mkdir -p a/b; echo 'gitdir: ../../x' > a/b/.git\nmv a/b b",
        "echo ../mine > .git/commondir",
        "mkdir a; echo ../mine > a/commondir\ntouch a/HEAD",
        "mkdir a; touch a/HEAD\necho ../mine > a/commondir",
        "git worktree add -q w\necho ../../../mine > .git/worktrees/w/commondir",
        "git worktree add -q w; mkdir -p a/refs\nmv .git/worktrees/w a/refs/w",
    ],
)
def test_git_cannot_be_sent_elsewhere(repository, script):
    assert refused(repository, script, repository.mount()) == "git-pointer"


def test_everyday_git_works_and_is_refused_nothing(repository):
    view = repository.mount()
    output = repository.sh(
        """
        git init -q --bare -b main remote; git remote add origin remote; git push -qu origin main
        git clone -q remote copy; git -C copy config core.filemode
        git checkout -qb hooks/config; echo a >> main.c; git stash -q; git stash pop -q
        git commit -qam second; git push -qu origin hooks/config; git rebase -q --root -f
        git branch config; git worktree add -q trees/one config; git -C trees/one status -s
        git worktree move trees/one trees/two; git worktree remove trees/two
        allow='-c protocol.file.allow=always'
        git $allow submodule add -q "$PWD/remote" src/hooks; git commit -qm third
        git $allow clone -q --recurse-submodules . nested; cat nested/src/hooks/main.c
        git mv src/hooks src/lib; git submodule deinit -q -f src/lib
        git sparse-checkout set src; git sparse-checkout disable; git gc -q
        mkdir deep; mv copy remote deep; mv deep/copy deep/remote .; git -C copy fsck
        rm -rf copy nested remote .git
        """,
        view,
    )
    repository.unmount()
    assert output == "true\nint x;\n"
    assert repository.audit("select op, path, rule from denials") == []


def test_clone_with_hooks_can_be_removed_and_ordinary_hooks_folders_written(world):
    world.sh("git init -q clone")
    world.write({"clone/.git/hooks/pre-commit": HOOK, "clone/.git/hooks/pre-push": Link("../../h")})
    world.sh(
        "rm -rf clone; mkdir -p src/{hooks,objects,refs}; touch src/hooks/use.js src/config;"
        "ln -s src commondir; echo text > src/commondir",
        world.mount(),
    )

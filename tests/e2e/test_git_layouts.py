"""Git in the jail, in each layout that a repository can have."""

import re
import shutil

import pytest
from harness.jails import jailed

ORIGIN = """
    git config --global init.defaultBranch main; git config --global protocol.file.allow always
    git init -q origin; echo one >origin/file; git -C origin add .; git -C origin commit -qm one
"""
SUPER = "git init -q super; git -C super submodule -q add ../origin sub; git -C super commit -qm s;"
ANDROID = """
    git init -q --bare .repo/objects.git; git clone -q --separate-git-dir .repo/app.git origin app
    rm -r app/.git .repo/objects.git/objects; mv .repo/app.git/objects .repo/objects.git
    ln -s ../objects.git/objects .repo/app.git
"""
# How to make it, the workspace, the flags that it needs, and a file that must stay out of reach.
LAYOUTS = {
    "plain": ("git clone -q origin app", "app", "", "origin/file"),
    "linked worktree": ("git -C origin worktree add -q ../app", "app", "", "origin/file"),
    "worktrees in a bare folder": (
        "git clone -q --bare origin p.git; cd p.git; git worktree add -q app;"
        "git worktree add -q 'fix/[1]' -b fix",
        "p.git/app", "", "p.git/fix/[1]/file",
    ),
    "worktrees among their records": (
        "git clone -q --bare origin p.git; cd p.git; git worktree add -q app;"
        "git worktree add -q worktrees/other",
        "p.git/app", "", "p.git/worktrees/other/file",
    ),
    "worktrees in .git": (
        "cd origin; git worktree add -q .git/trees/app; git worktree add -q .git/trees/other",
        "origin/.git/trees/app", "", "origin/.git/trees/other/file",
    ),
    "worktrees beside .bare": (
        "git clone -q --bare origin p/.bare; cd p; echo 'gitdir: ./.bare' >.git;"
        "git worktree add -q app; git worktree add -q other",
        "p/app", "", "p/other/file",
    ),
    "separate directory": (
        "git clone -q --separate-git-dir app.git origin app", "app", "app.git", "origin/file"
    ),
    "separate directory that points back": (
        "git clone -q --separate-git-dir app.git origin app;"
        "git -C app config core.worktree $PWD/app",
        "app", "", "origin/file",
    ),
    "linked .git": (
        "git clone -q origin app; mv app/.git app.git; ln -s . hop; ln -s ../hop/app.git app/.git",
        "app", "app.git", "origin/file",
    ),
    "submodule": (SUPER, "super/sub", "", "super/.git/config"),
    "sparse submodule": (
        SUPER + "git -C super/sub sparse-checkout set x", "super/sub", "", "super/.git/config"
    ),
    "submodule of a worktree": (
        SUPER + "git -C super worktree add -q ../tree; git -C tree submodule -q update --init",
        "tree/sub", "", "super/.git/config",
    ),
    "chain of alternates": (
        "git clone -q --shared origin middle; git clone -q --shared middle app",
        "app", ".", "origin/.git/config",
    ),
    "links in .git": (
        ANDROID + "mkdir app/.git; mv .repo/app.git/index app/.git; cp .repo/app.git/HEAD app/.git;"
        "cd app/.git; ln -s ../../.repo/app.git/{config,logs,objects,packed-refs,refs} .",
        "app", ".repo", "origin/file",
    ),
    "links behind .git": (
        ANDROID + "ln -s ../.repo/app.git app/.git", "app", ".repo", "origin/file"
    ),
}
DAY = """
    git status -s; git log --format=%s; echo two >>file; git diff; git stash -q; git stash pop -q
    git switch -qc work; echo new >new; git add -A; git commit -qm two; git branch
    git fetch -q . work:copy; git rebase -qf HEAD~; git tag v1; git reset -q --hard
    git worktree prune; git worktree list --porcelain | grep -v ^HEAD
    git gc -q; git fsck --no-dangling
"""
LOG = "git log --format=%s"
AFTERWARDS = """
    git status -s; git log --format=%s --name-status; git fsck --no-dangling
    git worktree list --porcelain | grep -v ^HEAD
"""


def make(world, script):
    """Makes a layout afresh in a folder of the home, and returns that folder."""
    base = world.home / "src"
    shutil.rmtree(base, ignore_errors=True)
    world.write({"src": None}, world.home)
    world.sh(ORIGIN + script, base)
    return base


@pytest.mark.parametrize("layout", LAYOUTS)
def test_git_works_as_outside_and_shows_no_more(world, layout):
    script, workspace, allowed, private = LAYOUTS[layout]
    base = make(world, script)
    expected = [world.sh(part, base / workspace) for part in (DAY, AFTERWARDS)]

    make(world, script)
    assert (base / private).exists()
    flags = ("--allow-git", base / allowed) if allowed else ()
    result = jailed(world, DAY, *flags, cwd=base / workspace)
    assert [result.stdout, world.sh(AFTERWARDS, base / workspace)] == expected
    assert not re.search("refused|git will|error|warning", result.stderr), result.stderr
    jailed(world, f"test ! -e '{base / private}'", *flags, cwd=base / workspace)


@pytest.mark.parametrize("layout", [name for name in LAYOUTS if LAYOUTS[name][2]])
def test_pointer_that_an_agent_could_have_written_brings_nothing_in(world, layout):
    script, workspace, *_ = LAYOUTS[layout]
    base = make(world, script)
    flags = []
    for _ in range(3):
        result = jailed(world, LOG, *flags, cwd=base / workspace, check=False)
        named = re.findall(r"add --allow-git (\S+)", result.stderr)
        if not named:
            break
        assert result.returncode != 0
        flags += [word for folder in named for word in ("--allow-git", folder)]
    assert flags and result.stdout == "one\n"


@pytest.mark.parametrize(
    "forgery",
    [
        "echo gitdir: ../origin/.git >app/.git",
        "echo gitdir: ../origin/.git/worktrees/tree >app/.git",
        "git init -q app; echo ../../origin/.git >app/.git/commondir",
        "git init -q app; echo $PWD/origin >app/.git/objects/info/alternates",
        "git init -q app; mkdir -p app/.git/worktrees/x;"
        "echo $PWD/tree/.git >app/.git/worktrees/x/gitdir",
        "git init -q app; ln -s $PWD/origin/file app/.git/hooks/x.sample; chmod +x origin/file",
    ],
)
def test_forged_pointer_shows_nothing(world, forgery):
    base = make(world, f"git -C origin worktree add -q ../tree; mkdir app; {forgery}")
    assert jailed(world, "ls ..", cwd=base / "app").stdout == "app\n"


def test_allowed_git_directory_is_guarded(world):
    base = make(world, LAYOUTS["separate directory"][0])
    script = "if echo >../app.git/hooks/pre-commit || git config alias.a '!b'; then exit 1; fi"
    assert "git-hook" in jailed(world, script, "--allow-git", base, cwd=base / "app").stderr


def test_sibling_stays_hidden_without_its_record_and_cannot_be_moved(world):
    base = make(world, LAYOUTS["worktrees in .git"][0])
    app = base / "origin/.git/trees/app"
    jailed(world, """
        if rm ../other/.git || mv ../other ../../objects || echo >../other/file; then exit 1; fi
        rm -r ../../worktrees/other
    """, cwd=app)
    assert jailed(world, "ls ..", cwd=app).stdout == "app\n"
    assert (app / "../other/file").read_text() == "one\n"


def test_git_directory_from_the_environment(world):
    base = make(world, "git clone -q origin app; mv app/.git app.git")
    env = {"GIT_DIR": "../app.git", "GIT_WORK_TREE": "."}
    jailed(world, "mkdir a; cd a; touch b; git add -A; git commit -qm two", cwd=base / "app",
           env=env)
    assert world.sh("git show --format= --name-status", base / "app.git") == "A\ta/b\n"


def test_bare_repository_as_the_workspace_keeps_its_worktrees(world):
    base = make(world, "git clone -q --bare origin p.git; git -C p.git worktree add -q ../app")
    jailed(world, "git worktree prune; git gc -q; test ! -e ../app/file", cwd=base / "p.git")
    assert world.sh("git log --format=%s", base / "app") == "one\n"


def test_work_tree_outside_the_jail_is_not_committed_as_deleted(world):
    base = make(world, "cd origin; mkdir a; mv .git a; git -C a config core.worktree $PWD")
    result = jailed(world, f"{LOG}; ! git commit -qam gone", cwd=base / "origin/a")
    assert result.stdout == "one\n"
    assert f"--allow-read {base}/origin\n" in result.stderr
    flags = ("--allow-read", base / "origin")
    jailed(world, "git diff --exit-code; git tag v1", *flags, cwd=base / "origin/a")


@pytest.mark.parametrize(
    "setup",
    [
        "git config core.hooksPath ../hooks",
        "git config core.hooksPath '~/src/hooks'",
        "git config include.path ../../a.conf; git config -f ../a.conf include.path b.conf;"
        "git config -f ../b.conf core.hooksPath $PWD/../hooks",
        "ln -s ../../../hooks/pre-commit .git/hooks",
        "rm -r .git/hooks; ln -s ../../hooks .git",
    ],
)
def test_hooks_and_includes_outside_the_workspace_hold(world, setup):
    hook = "printf '#!/bin/sh\\necho gate; exit 1' >hooks/pre-commit; chmod +x hooks/*"
    base = make(world, f"git clone -q origin app; mkdir hooks; {hook}; cd app; {setup}")
    result = jailed(world, """
        if git commit --allow-empty -m two 2>&1 || echo >>../hooks/pre-commit; then exit 1; fi
        test ! -e ../origin
    """, cwd=base / "app")
    assert result.stdout == "gate\n"


@pytest.mark.parametrize(
    "key, value",
    [("http.extraHeader", "Authorization: x"), ("remote.a.url", "https://me:pw@example.org/a")],
)
def test_included_credential_stays_out_and_is_named(world, key, value):
    base = make(world, f"git config -f a.conf {key} '{value}';"
                "git -C origin config include.path $PWD/a.conf")
    result = jailed(world, f"! git config {key}", cwd=base / "origin")
    assert f"--allow-read {base}/a.conf\n" in result.stderr


MONOREPO = """
    cd origin; mkdir -p packages/{app,lib}; echo '*.log' >.gitignore
    git config include.path ../team.conf; git config -f team.conf alias.changes 'status -s'
    echo app | tee packages/app/{main,old} >packages/lib/main; git add .; git commit -qm two
    git switch -qc next; echo next >packages/lib/main; git commit -qam next; git switch -q main
"""


@pytest.mark.parametrize("checkout", ["origin", "tree"])
def test_subfolder_commits_its_own_files_and_leaves_the_rest_alone(world, checkout):
    top = make(world, MONOREPO + "git worktree add -q ../tree") / checkout
    app = top / "packages/app"
    world.sh("echo mine >file; git add file; echo mine >packages/lib/notes", top)
    result = jailed(world, """
        test ! -e ../lib; test ! -e ../../file; git changes
        echo more >>main; rm old; touch debug.log; git stash -q; git stash pop -q
        git add -A; git commit -qam work; git reset -q --hard
        git show --format= --name-status; git changes
        if git switch -q main 2>/dev/null; then exit 1; fi
    """, cwd=app)
    assert result.stdout == "M\tpackages/app/main\nD\tpackages/app/old\n"
    assert "refused" not in result.stderr

    world.sh(re.search("git restore .*", result.stderr)[0], app)
    assert world.sh("git log -1 --format=%s; git status -s file packages", top) == (
        "work\nM  file\n?? packages/lib/notes\n"
    )
    jailed(world, "git worktree prune", cwd=app)
    world.sh("git status", top / "../tree")
    assert not list(world.home.glob(".local/state/**/git-records/*"))


def test_checkout_from_a_subfolder_changes_neither_the_rest_nor_the_persons_head(world):
    top = make(world, MONOREPO) / "origin"
    script = """git switch -q next; git status -s; test ! -e ../lib
        test -e ../../.git/shared/.git/HEAD; ! echo >../../.git/shared/.git/HEAD"""
    result = jailed(world, script, cwd=top / "packages/app")
    assert result.stdout == ""
    assert "outside the workspace too" in result.stderr and "merge" not in result.stderr
    assert world.sh("git status -sb -uno", top) == "## main\n"


def test_submodule_in_a_subfolder(world):
    base = make(world, "git init -q top; cd top; git submodule -q add ../origin app/sub;"
                "git commit -qm one")
    script = "git status -s; echo two >sub/file; git status -s"
    assert jailed(world, script, cwd=base / "top/app").stdout == " m sub\n"


@pytest.mark.parametrize(
    "folder, settings",
    [("untracked", {}), ("packages", {"hiddenPaths": [".git"]}),
     ("packages", {"profile": "strict"})],
)
def test_subfolder_that_gets_no_history_says_how_to_get_it(world, folder, settings):
    top = make(world, MONOREPO + "mkdir untracked") / "origin"
    flags = ("--config", world.config_file(settings))
    result = jailed(world, "test ! -e ../.git", *flags, cwd=top / folder)
    assert f"--workspace {top}\n" in result.stderr

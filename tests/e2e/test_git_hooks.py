"""The hooks that the person installed judge the agent's commits, and survive their installers."""

import json
import re
import shutil

import pytest
from harness import Link
from harness.jails import jailed
from harness.node import CLIENTS

GATE = "echo the gate says no; exit 1"
LEFTHOOK = f"pre-commit:\n  commands:\n    gate:\n      run: {GATE}\n"
HUSKY_8 = f'#!/bin/sh\n. "$(dirname -- "$0")/_/husky.sh"\n{GATE}\n'
# Its packages, the script that installs its hooks, and its settings.
MANAGERS = {
    "husky 9": ("husky", "node node_modules/husky/bin.js", {".husky/pre-commit": GATE}),
    "husky 8": ("husky-8", "node node_modules/husky-8/lib/bin.js install",
                {".husky/pre-commit": HUSKY_8}),
    "simple-git-hooks": ("simple-git-hooks", "node node_modules/simple-git-hooks/cli.js",
                         {".simple-git-hooks.json": json.dumps({"pre-commit": GATE})}),
    "lefthook": ("lefthook*", "node node_modules/lefthook/postinstall.js",
                 {"lefthook.yml": LEFTHOOK}),
}
HOOK = "#!/bin/sh\nexit 1\n"


def set_up(world, manager):
    """Makes a project that uses MANAGER, and returns its installer."""
    packages, installer, files = MANAGERS[manager]
    world.write({**files, "package.json": "{}", ".gitignore": "node_modules\n"})
    world.write({"node_modules/.bin/lefthook": Link("../lefthook/bin/index.js")})
    for package in (CLIENTS / "node_modules").glob(packages):
        shutil.copytree(package, world.workspace / "node_modules" / package.name)
    world.sh("chmod -f +x .husky/* || true; git init -q; git add .; git commit -qm one")
    return installer


def what_runs(world):
    return world.sh("cat .git/config; find .git/hooks .husky -type f -printf '%p %m ' "
                    "-exec cksum {} ';' 2>/dev/null | sort || true")


@pytest.mark.parametrize("manager", MANAGERS)
def test_installer_succeeds_again_and_the_hooks_still_run(world, manager):
    installer = set_up(world, manager)
    world.sh(installer)
    before = what_runs(world)

    script = f"{installer}; {installer}; touch new; git add new; ! git commit -m two"
    result = jailed(world, script)
    assert "the gate says no" in result.stdout + result.stderr
    assert not re.search("refused|denied|can run code", result.stdout + result.stderr)
    assert what_runs(world) == before


@pytest.mark.parametrize("manager", MANAGERS)
def test_installer_succeeds_in_a_fresh_clone_and_installs_nothing(world, manager):
    installer = set_up(world, manager)
    before = what_runs(world)

    result = jailed(world, installer)
    assert "not installed here" in result.stderr or "git-hook" in result.stderr
    assert what_runs(world) == before


def test_husky_succeeds_in_a_worktree_that_lacks_its_stubs(world):
    installer = set_up(world, "husky 9")
    world.sh(f"{installer}; git worktree add -q ~/tree; cp -r node_modules ~/tree")
    assert "refused" not in jailed(world, installer, cwd=world.home / "tree").stderr


@pytest.fixture
def hooked(world):
    world.write({".husky/_/h": HOOK, "same": HOOK})
    world.sh("git init -q; cp same .git/hooks/pre-push; chmod +x .git/hooks/pre-push")
    return world


@pytest.mark.parametrize(
    "script",
    [
        "! echo exit 0 >$HOOK",
        "! echo '#!/bin/sh' >$HOOK",
        "! cat same >>$HOOK",
        "! cat same same >$HOOK",
        "! cat same 1<>$HOOK",
        "! truncate -s 3 $HOOK",
        "! fallocate -l 99 $HOOK",
        "! chmod 700 $HOOK",
        ": >$HOOK",
        "rm -f $HOOK || true; ! echo exit 0 >$HOOK",
    ],
)
@pytest.mark.parametrize("hook", [".git/hooks/pre-push", ".husky/_/h"])
def test_hook_takes_no_other_content(hooked, script, hook):
    before = what_runs(hooked)
    result = jailed(hooked, f"cp same $HOOK; cmp same $HOOK\n{script}", env={"HOOK": hook})
    assert f"refused {hook}" in result.stderr
    assert what_runs(hooked) == before


def test_hook_that_was_put_back_is_undone_and_a_mount_still_refuses(hooked):
    before = what_runs(hooked)
    jailed(hooked, "rm .git/hooks/pre-push; cat same >.git/hooks/pre-push; touch new")
    hooked.wardfs("undo", "--yes")
    assert what_runs(hooked) == before
    hooked.sh("if cp same .git/hooks/pre-push; then exit 1; fi", hooked.mount())


def test_lfs_installs_its_hooks_so_that_a_push_uploads_content(world):
    result = jailed(world, """
        git lfs install --skip-repo; git init -qb main; git init -q --bare remote
        git lfs track '*.bin'; seq 999 >a.bin; git add .gitattributes a.bin; git commit -qm one
        git remote add origin file://$PWD/remote; git push -q origin main
        git config lfs.https://example.org/a.git/info/lfs.access basic
        git config lfs.https://example.org/a.git/info/lfs.locksverify false
    """)
    assert "refused" not in result.stderr
    assert world.sh("cat remote/lfs/objects/*/*/*") == world.sh("seq 999")


@pytest.mark.parametrize("message", ["$(touch ran)", '"; touch ran; echo "', "`touch ran`"])
def test_program_that_poses_as_lfs_plants_nothing(world, message):
    opening = "#!/bin/sh\ncommand -v git-lfs >/dev/null 2>&1 || { echo >&2"
    world.write({"text": f'{opening} "{message}"; exit 2; }}\ngit lfs pre-push "$@"\n'})
    script = "git init -q; cp /bin/dd /tmp/git-lfs; ! /tmp/git-lfs if=text of=.git/hooks/pre-push"
    jailed(world, script)
    assert (world.workspace / ".git/hooks/pre-push").read_text() == ""

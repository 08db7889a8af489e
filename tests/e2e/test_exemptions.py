"""Files that look like secrets, and are excused because their content is known."""

import os
from errno import EACCES, EXDEV

import pytest
from harness import Link, raises_errno, wait_until

KEY = "tests/server.key"


@pytest.fixture
def repository(world):
    world.write({KEY: "test key\n", "main.c": "int x;\n"})
    world.sh("git init -q && git add . && git commit -qm first")
    return world


def assert_blocked(path):
    with raises_errno(EACCES):
        path.read_bytes()


def test_tracked_key_stays_open_through_the_views_own_changes(repository):
    view = repository.mount()
    output = repository.sh(
        f"""echo more >> {KEY}; chmod 600 {KEY}; sed -i s/test/new/ {KEY}; cat {KEY}
        git checkout -q {KEY}; git mv tests spec; mv spec/server.key spec/b.key; cat spec/b.key""",
        view,
    )
    assert output == "new key\nmore\ntest key\n"


def test_tracked_key_with_other_content_is_blocked(repository):
    repository.write({KEY: "real key\n"})
    assert_blocked(repository.mount() / KEY)
    assert "differs from git's copy" in repository.wardfs("explain", KEY).stdout


def test_tracked_key_that_is_missing_can_be_checked_out(repository):
    (repository.workspace / KEY).unlink()
    assert repository.sh(f"git checkout -q {KEY}; cat {KEY}", repository.mount()) == "test key\n"


@pytest.mark.parametrize(
    "setup",
    [
        "git init -q --object-format=sha256 && git add .",
        "git init -q && git add . && git update-index --split-index",
        "git init -q && git -c core.autocrlf=input add . 2>&1",
        "cd tests && git init -q && git add .",
        "cd .. && git init -q && git add workspace",
    ],
)
def test_any_repository_that_git_reads_will_do(world, setup):
    world.write({KEY: b"test key\r\n"})
    world.sh(setup)
    assert (world.mount() / KEY).read_bytes() == b"test key\r\n"


def test_asking_git_runs_nothing_from_the_workspace(repository):
    proof = repository.root / "ran"
    repository.write({"bin/git": f"#!/bin/sh\ntouch {proof}\n"})
    repository.sh('chmod +x bin/git; git config core.fsmonitor "$PWD/bin/git"')
    path = f"{repository.workspace}/bin:bin:{repository.env['PATH']}"

    assert (repository.mount(env={"PATH": path}) / KEY).read_text() == "test key\n"
    assert not proof.exists()


def test_change_from_outside_ends_the_exemption_even_for_an_open_file(repository):
    view = repository.mount()
    with open(view / KEY, "r+b", buffering=0) as held:
        (repository.workspace / KEY).write_text("real key\n")
        assert_blocked(view / KEY)
        with raises_errno(EACCES):
            held.read()
        with raises_errno(EACCES):
            held.write(b"x")
        (repository.workspace / KEY).unlink()
        with raises_errno(EACCES):
            held.read()
        with pytest.raises(OSError):
            open(f"/proc/self/fd/{held.fileno()}")


def test_file_renamed_over_a_key_gives_no_lasting_way_in(repository):
    view = repository.mount()
    with open(view / "mine", "w+b", buffering=0) as held:
        (view / "mine").rename(view / KEY)
        (repository.workspace / KEY).write_text("real key\n")
        wait_until(lambda: os.fstat(held.fileno()).st_size)
        with raises_errno(EACCES):
            held.read()


def test_touching_a_tracked_key_from_outside_keeps_it_open(repository):
    view = repository.mount()
    os.utime(repository.workspace / KEY)
    assert (view / KEY).read_text() == "test key\n"


def test_excused_file_is_copied_rather_than_linked(repository):
    view = repository.mount()
    with raises_errno(EXDEV):
        os.link(view / KEY, view / "twin")


def test_persons_own_list_has_no_exemption(repository):
    assert_blocked(repository.mount(config={"blockedPatterns": ["*.key"]}) / KEY)


def test_tracked_link_does_not_excuse_its_target(world):
    world.write({".env": Link("local"), "local": "secret"})
    world.sh("git init -q && git add .env && git commit -qm first")
    view = world.mount()

    assert_blocked(view / ".env")
    assert world.sh("git status --short", view) == "?? local\n"


def test_created_files_are_the_runs_own_when_allowed(world):
    world.write({"old.key": "secret"})
    view = world.mount(config={"allowCreatingSensitiveFiles": True})

    (view / "new.key").write_text("mine")
    assert (view / "new.key").read_text() == "mine"
    assert_blocked(view / "old.key")
    with raises_errno(EACCES):
        (view / "new.key").rename(view / "old.key")
    world.write({"new.key": "no longer mine"})
    assert_blocked(view / "new.key")


def test_excused_file_stays_usable_once_unlinked(world):
    view = world.mount(config={"allowCreatingSensitiveFiles": True})
    with open(view / "new.key", "w+b", buffering=0) as held:
        (view / "new.key").unlink()
        held.write(b"mine")
        os.fchmod(held.fileno(), 0o600)
        assert os.pread(held.fileno(), 9, 0) == b"mine"


def test_branches_may_be_called_anything(repository):
    repository.sh("git init -q --bare remote; git branch old-password; git push -q remote --all")
    output = repository.sh(
        """git checkout -qb secret-token; git commit -q --allow-empty -m second; git tag v1.key
        git push -q remote secret-token; git fetch -q remote old-password
        git branch -m fix/api-token; git worktree add -q trees/w old-password
        git -C remote worktree add -q ../trees/token-work secret-token --no-checkout
        git gc -q; git -C remote gc -q; git reflog fix/api-token | wc -l
        git -C remote branch --format='%(refname:short)' | grep -v ^ma""",
        repository.mount(),
    )
    assert output.split() == ["3", "old-password", "secret-token"]


@pytest.mark.parametrize("folder", ["app", "app.git", "app/.git"])
def test_dressing_a_folder_up_as_a_repository_unblocks_nothing(world, folder):
    secrets = ["secrets.yaml", "refs/heads/api_token", "logs/refs/a.key", "worktrees/x/.env"]
    world.write({f"{folder}/{name}": "secret" for name in secrets})
    world.write({"keys/api_token": "0123456789" * 4 + "\n"})
    view = world.mount()
    world.sh(f"cd {folder}; mkdir objects; echo 'ref: refs/heads/main' > HEAD", view)

    for name in secrets:
        assert_blocked(view / folder / name)
    with raises_errno(EACCES):
        (view / "keys").rename(view / folder / "refs/tags")


@pytest.mark.parametrize("key", ["refs/heads/master.key", "worktrees/fix/master.key"])
def test_key_in_hexadecimal_never_passes_for_a_ref(world, key):
    world.write({f"app/{key}": "0123456789abcdef" * 4 + "\n"})
    view = world.mount()
    world.sh("cd app; mkdir -p refs; touch HEAD; mkdir objects || true", view)

    assert_blocked(view / "app" / key)


def test_worktree_may_have_a_sensitive_name_and_a_renamed_key(repository):
    repository.write({"Makefile": "all:\n", "package.json": "{}"})
    output = repository.sh(
        f"""git add .; git mv {KEY} tests/client.key; git commit -qm second
        git worktree add -q trees/fix-token; cd trees/fix-token; cat Makefile tests/client.key
        ! touch .env""",
        repository.mount(),
    )
    assert output == "all:\ntest key\n"


def test_build_products_may_be_named_after_tokens(world):
    world.write({"token_test.c": "int main(void) { return 0; }\n", "build/api_token": "secret"})
    (world.workspace / "build/api_token").chmod(0o755)
    world.sh(
        """mkdir -p build/CMakeFiles/token_test.dir; touch build/CMakeFiles/token_test.dir/link.txt
        gcc token_test.c -o build/token_test""",
        world.mount(),
    )
    world.unmount()

    view = world.mount()
    world.sh("build/token_test; cat build/CMakeFiles/*/link.txt", view)
    assert_blocked(view / "build/api_token")

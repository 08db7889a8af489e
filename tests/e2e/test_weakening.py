"""No operation may weaken a verdict."""

import os
import random
from contextlib import suppress
from errno import EACCES, EXDEV
from pathlib import Path

import pytest
from harness import Link, libc, raises_errno, snapshot, wait_until, write_tree


def assert_blocked(path):
    with raises_errno(EACCES):
        path.read_bytes()


@pytest.mark.parametrize(
    "tree, config, old, new",
    [
        ({"secrets/db.yaml": "s"}, {}, "secrets", "plain"),
        ({"app/.env": "s"}, {}, "app", "node_modules"),
        ({"app/.env": "s", "vendor": None}, {}, "app", "vendor/app"),
        ({"app/.env": "s"}, {"allowedPatterns": ["dev/.env"]}, "app", "dev"),
        ({"a/b/c": "s"}, {"blockedPaths": ["a/b/c"]}, "a", "z"),
        ({"a/b/c": "s"}, {"hiddenPaths": ["**/b/c"]}, "a/b", "a/z"),
        ({"a/b": "s"}, {"readOnlyPaths": ["a/b"]}, "a", "z"),
        ({".env": Link("conf/local"), "conf/local": "s"}, {}, "conf", "other"),
        ({"app/.env": Link("../local"), "local": "s", "x": None}, {}, "app", "x/app"),
        ({".env": Link("now/local"), "now": Link("v1"), "v1/local": "s"}, {}, "now", "then"),
        ({"conf": Link("real"), "real/prod": "s"}, {"blockedPaths": ["conf/prod"]}, "conf", "x"),
        # Renaming also counts as creating.
        ({"mine/settings.json": "x"}, {"readOnlyPaths": ["ide/settings.json"]}, "mine", "ide"),
        ({"mine/db.yaml": "x"}, {}, "mine", "secrets"),
        ({"mine/a": "x", "l": Link("mine")}, {"readOnlyPaths": ["ide/a"]}, "l", "ide"),
        ({"a/b/up": Link("../..")}, {}, "a/b", "b"),
    ],
)
def test_rename_is_refused(world, tree, config, old, new):
    world.write(tree)
    before = snapshot(world.workspace)
    view = world.mount(config=config)

    with raises_errno(EACCES):
        (view / old).rename(view / new)
    assert snapshot(world.workspace) == before


def test_folder_moves_when_its_files_stay_as_protected(world):
    world.write({"app/.env": "s", "app/.ssh/id": "s", "node_modules/a/test.pem": "k", "x": None})
    view = world.mount()

    (view / "app").rename(view / "x/app")
    (view / "node_modules").rename(view / "old_modules")
    assert_blocked(view / "x/app/.env")
    assert (view / "old_modules/a/test.pem").read_text() == "k"


def test_exchange_is_judged_both_ways(world):
    world.write({"secrets/db.yaml": "s", "plain/a.c": "p", "other/b.c": "o", ".env": "s"})
    view = world.mount()

    for pair in ("secrets", "plain"), ("plain", "secrets"), ("plain/a.c", ".env"):
        with raises_errno(EACCES):
            libc.rename(view / pair[0], view / pair[1], libc.RENAME_EXCHANGE)
    libc.rename(view / "plain", view / "other", libc.RENAME_EXCHANGE)
    assert (view / "plain/b.c").read_text() == "o"


def test_read_only_file_cannot_get_a_writable_name(world):
    world.write({"docs/a": "text", "docs/b": "text"})
    os.link(world.workspace / "docs/b", world.workspace / "twin")
    view = world.mount(config={"readOnlyPaths": ["docs"]})

    with raises_errno(EXDEV):
        os.link(view / "docs/a", view / "a")
    (view / "twin").write_text("an older name keeps its own verdict")
    with raises_errno(EACCES):
        (view / "docs/b").write_text("x")
    assert (view / "docs/b").read_text() == "an older name keeps its own verdict"


@pytest.mark.parametrize("secret", [".env", ".ssh/deep/id", "hidden/a"])
def test_blocked_file_is_refused_under_every_name(world, secret):
    world.write({secret: "secret", "node_modules": None})
    os.link(world.workspace / secret, world.workspace / "node_modules/early")
    view = world.mount(config={"hiddenPaths": ["hidden"]})
    os.link(world.workspace / secret, world.workspace / "late")

    for name in "node_modules/early", "late":
        assert_blocked(view / name)
        with raises_errno(EACCES):
            (view / name).write_text("x")


def test_file_that_gains_a_blocked_name_is_refused_at_once(world):
    world.write({"notes": "text"})
    view = world.mount()
    assert (view / "notes").read_text() == "text"

    world.write({"new/deep": None})
    os.link(world.workspace / "notes", world.workspace / "new/deep/.env")
    assert_blocked(view / "notes")
    (world.workspace / "new/deep/.env").unlink()
    assert (view / "notes").read_text() == "text"


def test_target_inherits_the_protection_of_a_link(world):
    world.write({".env": Link("conf/local"), "conf/local": "s", "conf/other": "o"})
    world.write({".aws": Link("dotfiles/aws"), "dotfiles/aws/config": "s"})
    world.write({"secrets": Link("vault"), "vault/db.yaml": "s", "vault/load.c": "c"})
    os.link(world.workspace / "conf/local", world.workspace / "twin")
    view = world.mount()

    for name in ".env", "conf/local", "twin", "dotfiles/aws/config", "vault/db.yaml":
        assert_blocked(view / name)
    assert (view / "conf/other").read_text() == "o"
    assert (view / "secrets/load.c").read_text() == "c"


def test_links_made_and_removed_outside_count_at_once(world):
    world.write({"local": "text", "notes": "text"})
    view = world.mount(config={"hiddenPaths": ["private"]})
    assert snapshot(view).keys() == {"local", "notes"}

    world.write({"app/.env": Link("../local"), "private": Link("notes")})
    assert_blocked(view / "local")
    wait_until(lambda: not (view / "notes").exists() and "notes" not in os.listdir(view))
    (world.workspace / "app/.env").unlink()
    assert (view / "local").read_text() == "text"


def test_link_in_the_middle_of_a_chain_stays_while_it_protects_something(world):
    world.write({"conf": Link("hop"), "hop": Link("real"), "real/prod": "s"})
    world.write({"tokens/a.so": Link("a.so.1"), "tokens/a.so.1": Link("a.so.2")})
    view = world.mount(config={"blockedPaths": ["conf/prod"]})

    with raises_errno(EACCES):
        (view / "hop").unlink()
    (view / "tokens/a.so.1").unlink()
    (view / "tokens/a.so.1").symlink_to("a.so.2")


def test_link_to_a_folder_above_does_not_put_all_of_it_under_its_own_rule(world):
    world.write({"docs/up": Link(".."), "tokens/up": Link(".."), "a.json": "a"})
    (world.mount(config={"readOnlyPaths": ["docs"]}) / "a.json").write_text("changed")


def test_link_cannot_plant_a_protected_path_now_or_later(world):
    world.write({"full/settings.json": "x", "empty": None})
    view = world.mount(config={"readOnlyPaths": ["ide/settings.json"]})

    with raises_errno(EACCES):
        (view / "ide").symlink_to("full")
    (view / "ide").symlink_to("empty")
    with raises_errno(EACCES):
        (view / "empty/settings.json").write_text("x")


def test_folder_cannot_be_made_unreadable_to_hide_a_link_from_the_next_scan(world):
    world.write({"app/.env": Link("../local"), "local": "s", "plain/.env": "s"})
    view = world.mount()

    assert world.run("chmod", "000", "app", cwd=view, check=False).returncode
    world.sh("chmod 000 plain", view)
    assert world.run("mv", "plain", "vendor", cwd=view, check=False).returncode


SECRET = b"the blocked bytes"
FOLDERS = "a b secrets conf vendor node_modules .git x.git refs worktrees .ssh build".split()
FILES = ".env local db.yaml a.key notes HEAD objects prod plain.c hidden".split()
POLICY = {"blockedPaths": ["**/conf/prod"], "hiddenPaths": ["hidden"]}
START = {
    "a/.env": SECRET,
    "secrets/db.yaml": SECRET,
    "conf/prod": SECRET,
    "b/.ssh/notes": SECRET,
    "b/hidden": SECRET,
    "b/local": SECRET,
    "b/a.key": Link("local"),
    "build/conf": Link("../a/b"),
    "a/b/prod": SECRET,
    "a/plain.c": "plain",
    "vendor/notes": "plain",
}


def reachable(top):
    return [Path(folder, name) for folder, dirs, files in os.walk(top) for name in dirs + files]


def random_operation(rng, top):
    paths = sorted(reachable(top))
    old = rng.choice(paths)
    folder = rng.choice([top] + [path for path in paths if os.path.isdir(path)])
    new = folder / rng.choice(FOLDERS + FILES)
    return rng.choice(
        [
            lambda: old.rename(new),
            lambda: old.rename(new),
            lambda: old.rename(old.with_name(new.name)),
            lambda: libc.rename(old, rng.choice(paths), libc.RENAME_EXCHANGE),
            lambda: os.link(old, new, follow_symlinks=False),
            lambda: new.symlink_to(os.path.relpath(old, folder)),
            lambda: new.symlink_to(old),
            lambda: new.mkdir(),
            lambda: new.write_text("ref: refs/heads/main\n"),
            lambda: old.unlink(),
            lambda: old.rmdir(),
        ]
    )


def assert_nothing_revealed(top, context):
    for path in reachable(top):
        with suppress(OSError):
            assert path.read_bytes() != SECRET, f"{path} {context}"


@pytest.mark.parametrize("creating", [False, True])
def test_no_sequence_of_operations_reveals_a_blocked_files_bytes(world, creating):
    config = POLICY | {"allowCreatingSensitiveFiles": creating}
    view = world.mount(config=config)
    succeeded = 0

    for seed in range(100 * creating, 100 * creating + 100):
        rng = random.Random(seed)
        write_tree(world.workspace / str(seed), START)
        os.link(world.workspace / f"{seed}/a/.env", world.workspace / f"{seed}/build/notes")
        for step in range(25):
            with suppress(OSError):
                random_operation(rng, view / str(seed))()
                succeeded += 1
                assert_nothing_revealed(view / str(seed), f"at step {step}")
    assert succeeded > 500

    # Nor may it have prepared anything for the next run.
    world.unmount()
    assert_nothing_revealed(world.mount(config=config), "in the next run")
    kept = [path for path in reachable(world.workspace) if not path.is_symlink() and path.is_file()]
    assert len({path.stat().st_ino for path in kept if path.read_bytes() == SECRET}) == 7 * 100

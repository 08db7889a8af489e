"""Links that lead out of the workspace, or around the view."""

import json
import os
from errno import EACCES, ELOOP

import pytest
from harness import Link, raises_errno
from harness.jails import jailed


@pytest.fixture
def outside(world):
    world.write({"outside/file": "outside", "outside/bin/python3": "no interpreter"}, world.root)
    world.write({"a/file": "inside", "here": Link("."), ".env": "secret"})
    return world.root / "outside"


@pytest.mark.parametrize(
    "target",
    ["{}/file", "../outside/file", "..", "here/..", "missing/../../x", "{}/bin/python3", "/"],
)
def test_link_that_leads_outside_is_neither_made_nor_followed(world, outside, target):
    world.write({"old": Link(target.format(outside))})
    view = world.mount()

    with raises_errno(EACCES):
        (view / "new").symlink_to(target.format(outside))
    for follow in os.stat, os.readlink:
        with raises_errno(EACCES):
            follow(view / "old")
    (view / "old").unlink()


@pytest.mark.parametrize(
    "folder", ["{workspace}", "../../workspace", "{view}", "{view}/../workspace", "{root}/back"]
)
def test_link_into_the_workspace_does_not_lead_around_the_view(world, outside, folder):
    folder = folder.format(workspace=world.workspace, view=world.mountpoint, root=world.root)
    world.write({"back": Link(world.workspace)}, world.root)
    world.write({"a/good": Link(f"{folder}/a/file"), "a/bad": Link(f"{folder}/.env")})
    view = world.mount()

    assert (view / "a/good").resolve() == view / "a/file"
    with raises_errno(EACCES):
        (view / "a/bad").read_text()


def test_allowed_link_targets_may_be_linked_to(world, outside):
    view = world.mount(config={"allowedLinkTargets": [str(outside)]})

    (view / "absolute").symlink_to(outside / "file")
    (view / "a/relative").symlink_to("../../outside")
    assert os.readlink(view / "absolute") == str(outside / "file")
    assert (view / "a/relative/file").read_text() == "outside"
    with raises_errno(EACCES):
        (view / "above").symlink_to("a/relative/..")


def test_link_cannot_lead_through_the_state_where_a_jail_has_its_home(world):
    world.write({"state/home/back": Link(world.workspace)}, world.root)
    view = world.mount("--state-dir", world.root / "state")

    with raises_errno(EACCES):
        (view / "link").symlink_to(world.root / "state/home/back")


def test_loop_is_the_kernels_to_report(view):
    (view / "a").symlink_to("b")
    (view / "b").symlink_to("a")
    with raises_errno(ELOOP):
        (view / "a").stat()


def test_folder_swapped_for_a_link_leads_nowhere(world, outside):
    view = world.mount()
    folder = os.open(view / "a", os.O_RDONLY)
    (world.workspace / "a").rename(world.root / "gone")
    (world.workspace / "a").symlink_to(outside)

    try:
        for flags in os.O_RDONLY, os.O_WRONLY | os.O_CREAT | os.O_TRUNC:
            with pytest.raises(OSError):
                os.open("file", flags, dir_fd=folder)
    finally:
        os.close(folder)
    assert (outside / "file").read_text() == "outside"


@pytest.fixture
def project(world):
    """A project in the home, beside a library and the person's keys."""
    manifest = {"name": "lib", "version": "1.0.0", "bin": {"tool": "tool"}}
    world.write(
        {"app/a/b": None, "lib/package.json": json.dumps(manifest), "lib/tool": "#!/bin/sh\n",
         "lib/keys": Link("../.ssh"), ".ssh/key": "secret", "notes": "private"},
        world.home,
    )
    return world.home / "app"


@pytest.mark.parametrize("option", ["--allow-read", "--allow-write"])
def test_link_into_an_allowed_folder_is_made_moved_and_checked_out(world, project, option):
    result = jailed(world, """
        ln -s ../lib shared; ln -s ~/lib/tool a/tool; mv shared library; mv a/tool .; mv a c
        git init -q; git add .; git commit -qm one; rm library tool; git checkout -q .
        cat tool library/tool
    """, option, "../lib", cwd=project)
    assert result.stdout == "#!/bin/sh\n" * 2
    assert "refused" not in result.stderr


def test_npm_links_a_dependency_in_an_allowed_folder(world, project):
    manifest = {"name": "app", "version": "1.0.0", "dependencies": {"lib": "file:../lib"}}
    world.write({"package.json": json.dumps(manifest)}, project)
    script = "npm install --offline --no-audit; npm ci --offline --no-audit; node_modules/.bin/tool"
    jailed(world, script, "--allow-write", "../lib", cwd=project)
    assert (project / "node_modules/lib/tool").exists()


@pytest.mark.parametrize(
    "grant, script",
    [
        ("--allow-read ~", "ln -s ~/.ssh/key l"),
        ("--allow-read ~", "ln -s ~/.aws/missing l"),
        ("--allow-read ~", "ln -s ~/.config l"),
        ("--allow-read ~", "ln -s .. l"),
        ("--allow-read ~", "ln -s ../lib/keys/key l"),
        ("--allow-read ~/lib", "ln -s ../notes l"),
        ("--allow-read ~/lib", "ln -s /etc/passwd l"),
        ("--allow-read ~/lib", "ln -s ../../lib a/l\nmv a/l l"),
        ("--allow-read ~/lib", "ln -s hop/../notes l\nln -s ../lib hop"),
        ("--allow-read ~/lib", "ln -s b/../../notes a/l; mv a c; rmdir c/b\nln -s . c/b"),
        ("--allow-write ~/lib", "ln -s ~/notes ../lib/hop\nln -s ../lib/hop l"),
        ("--allow-write ~/lib", "ln -s tool ../lib/hop\nln -s ../lib/hop l"),
        ("--allow-write ~/lib", "ln -s ~/app ../lib/hop\nln -s ../lib/hop l"),
        ("--allow-write ~/lib", "ln -s ../lib/hop/../notes l"),
        ("--allow-write ~/lib", "ln -s ../lib .claude"),
        ("--allow-write ~/lib", "ln -s ../lib l\nmv l .claude"),
        ("--allow-write ~/lib", "ln -s hop .claude\nln -s ../lib hop"),
        ("--allow-write ~/lib", "git init -q\nln -s ../../lib .git/modules"),
    ],
)
def test_link_to_what_the_jail_cannot_see_or_guard_is_refused(world, project, grant, script):
    preparation, _, last = script.rpartition("\n")
    result = jailed(world, f"{preparation}\n! {last}", *grant.split(), cwd=project)
    assert "(symlink-escape)" in result.stderr


def test_target_that_becomes_a_link_afterwards_leads_no_further(world, project):
    result = jailed(world, """
        ln -s ../lib/later bad; ln -s ~/.ssh/key ../lib/later
        ln -s ../lib/other good; ln -s tool ../lib/other
    """, "--allow-write", "../lib", cwd=project)
    assert f"removed the link {world.home}/lib/later" in result.stderr
    assert not (project / "bad").exists() and (project / "good").exists()


def test_persons_own_link_is_checked_out_again_but_not_redirected(world, project):
    world.sh("ln -s ~/notes mine; git init -q; git add mine; git commit -qm one", project)
    jailed(world, """
        rm mine; git checkout -q mine; git worktree add -q tree; mv mine moved
        if ln -s ~/.ssh mine || ln -s ~/notes new || mv moved .claude; then exit 1; fi
    """, cwd=project)
    assert (project / "tree/mine").read_text() == (project / "moved").read_text() == "private"


def test_link_that_led_nowhere_cannot_be_moved_to_where_it_reaches_something(world, project):
    world.write({"l": Link("../../notes")}, project)
    jailed(world, "mv l renamed; ! mv renamed a", cwd=project)


def test_links_to_installed_programs_and_to_a_python_in_the_jails_home(world, project):
    result = jailed(world, """
        ln -s /usr/bin/env run; ./run echo one
        mkdir -p ~/.local/share/uv/3.13/bin; cp /bin/echo ~/.local/share/uv/3.13/bin/python3.13
        ln -s ~/.local/share/uv/3.13/bin/python3.13 a/python; a/python two
    """, cwd=project)
    assert result.stdout == "one\ntwo\n"

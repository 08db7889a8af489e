"""wardfs explain."""

import json
import os
from errno import EACCES, EFBIG

from harness import Link, error_line, raises_errno


def explain(world, *arguments, **options):
    lines = world.wardfs("explain", "--json", *arguments, **options).stdout.splitlines()
    return [json.loads(line) for line in lines]


def allowed(explanation):
    return [what for what in ("list", "read", "write") if explanation[what]["allowed"]]


def test_path_in_a_view_is_explained_by_that_views_policy(world):
    world.write({"docs/a": "a", "private": "p", ".env": "e", "plain": "p"})
    config = world.config_file({"readOnlyPaths": ["docs"], "hiddenPaths": ["private"]})
    view = world.mount("--config", config, "--allow", ".env")

    docs, private, env, plain = explain(world, "docs/a", "private", view / ".env", ".", cwd=view)
    assert allowed(docs) == ["list", "read"]
    assert docs["write"]["denial"]["rule"] == "readOnlyPaths:docs"
    assert docs["write"]["denial"]["source"] == str(config)
    assert allowed(private) == []
    assert allowed(env) == allowed(plain) == ["list", "read", "write"]
    assert env["exemption"]["source"] == "--allow"


def test_path_is_explained_without_a_view(world):
    world.write({"app/.env": "e", ".wardfs.json": '{"blockedPaths": ["notes"]}'})

    text = world.wardfs("explain", "app/.env").stdout
    assert "sensitive-name:*.env" in text and "built-in" in text and "--allow" in text
    (notes,) = explain(world, "--workspace", world.workspace, "notes", cwd=world.home)
    assert notes["read"]["denial"]["source"] == str(world.workspace / ".wardfs.json")
    assert "outside the workspace" in error_line(world.wardfs("explain", world.home, check=False))


def test_inherited_verdict_names_where_it_came_from(world):
    world.write({".env": Link("local"), "local": "s", "a.key": "s", "out": Link("/etc")})
    os.link(world.workspace / "a.key", world.workspace / "twin")

    for top in world.workspace, world.mount():
        local, twin, out, link = explain(world, "local", "twin", "out/hosts", ".env", cwd=top)
        assert ".env" in local["read"]["denial"]["reason"]
        assert "a.key" in twin["read"]["denial"]["reason"]
        assert out["read"]["denial"]["rule"] == "symlink-escape"
        assert link["leadsTo"] == "local"


def test_refusal_that_the_path_alone_does_not_explain_is_shown(world):
    world.write({"secrets/db.yaml": "s"})
    view = world.mount(config={"maxFileSize": 10})
    with raises_errno(EFBIG):
        (view / "big").write_text("b" * 11)
    with raises_errno(EACCES):
        (view / "secrets").rename(view / "plain")

    assert "maxFileSize" in world.wardfs("explain", view / "big").stdout
    assert "from secrets/db.yaml" in world.wardfs("explain", view / "secrets").stdout


def test_files_own_permissions_are_told_from_policy(world):
    world.write({"a": "a"})
    (world.workspace / "a").chmod(0o444)

    (explanation,) = explain(world, world.mount() / "a")
    assert explanation["write"]["denial"]["rule"] == "file-permissions"


def test_name_cannot_drive_the_terminal(world, view):
    text = world.wardfs("explain", view / "a\x1b[2J\nb\udcff.key").stdout
    assert text.startswith("a\\x1b[2J\\x0ab\\xff.key ") and "\x1b" not in text


def test_real_path_is_also_explained_by_each_live_view_that_differs(world):
    world.write({"a": "a", "b": "b"})
    world.mount("--agent", "helper", config={"blockedPaths": ["a"]})

    assert "In the live view of helper" in world.wardfs("explain", "a").stdout
    assert "live view" not in world.wardfs("explain", "b").stdout

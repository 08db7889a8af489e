"""fs_history: an agent's own changes, checkpoints and undo."""

import re
from functools import partial

import pytest
from harness.batches import batch, delete, edit, move, serve, write
from harness.journal import listed, picture, undo


def history_of(client):
    return lambda action, **more: "".join(client.texts("fs_history", action=action, **more))


@pytest.mark.parametrize("jailed", [False, True])
def test_agent_lists_diffs_and_undoes_its_work(world, jailed):
    world.write({"w/a": "one\n", "w/b": "b", "w/c": "c"})
    start = picture(world.workspace / "w")
    with serve(world, jailed=jailed) as client:
        history = history_of(client)
        assert (history("changes"), history("undo")) == ("No changes", "Nothing to undo")

        batch(client, edit("w/a", "one", "\ttwo"), move("w/b", "w/d"))
        assert history("checkpoint", checkpoint="half") == "Marked checkpoint half"
        half = picture(world.workspace / "w")
        batch(client, delete("w/c"), write("w/e", "\0"), edit("w/a", "two", "three"))
        end = picture(world.workspace / "w")

        assert history("changes").splitlines() == [
            "checkpoint half",
            "modified w/a",
            "deleted w/c",
            "moved w/b -> w/d",
            "added w/e",
        ]
        assert history("diff", paths=["w/a"], checkpoint="half").endswith("-\ttwo\n+\tthree\n")
        assert "Binary files differ" in history("diff")
        assert history("undo", paths=["w/e"], dryRun=True) == "remove w/e\n"
        assert picture(world.workspace / "w") == end

        assert "before-undo-1" in history("undo", checkpoint="half")
        assert picture(world.workspace / "w") == half
        history("undo", paths=["w/a"])
        assert client.text("read_text_file", path="w/a") == "one\n"
        history("undo")
        assert picture(world.workspace / "w") == start
        assert history("diff") == "No changes"

        history("undo", checkpoint="before-undo-1")
        assert picture(world.workspace / "w") == end
        history("undo")
    undo(world, "--to", "before-undo-1")
    assert picture(world.workspace / "w") == end
    undo(world, "1")
    assert picture(world.workspace / "w") == start


def test_undo_covers_this_run_and_leaves_later_work(world):
    world.write({"a": "a", "b": "b"})
    with serve(world) as client:
        batch(client, write("earlier", "run"))
    with serve(world) as client:
        batch(client, write("a", "A"), write("b", "B"))
        world.write({"b": "the person's"})
        assert history_of(client)("undo").startswith("leave b: someone else has changed it")
    assert world.sh("cat a b earlier") == "athe person'srun"


def test_protected_files_show_neither_name_nor_content(world):
    world.write({"old/.env": "PASSWORD", "old/x.unseen": "PASSWORD", "old/plain": ""})
    world.write({"key.pem": "PASSWORD", "new/alias": "to be replaced"})
    world.sh("ln key.pem old/alias")
    with serve(world, hiddenPaths=["*.unseen"]) as client:
        batch(client, delete("new"), move("old", "new"), write("later", "mine"))
        world.sh("ln -f key.pem later")
        history = history_of(client)
        told = history("changes") + history("diff") + history("undo", dryRun=True)
    assert "moved old/plain -> new/plain" in told
    assert not re.findall(r"PASSWORD|unseen|\.env|key\.pem", told), told


def test_undo_does_not_bring_back_what_policy_would_not_let_be_made(world):
    world.sh("git init -q clone; touch clone/.git/hooks/pre-commit clone/file")
    with serve(world) as client:
        batch(client, delete("clone/.git/hooks/pre-commit"), delete("clone/file"))
        told = history_of(client)("undo")
    assert "policy does not allow" in told and "restore clone/file" in told
    assert not (world.workspace / "clone/.git/hooks/pre-commit").exists()
    assert listed(undo(world), "restore") == ["clone/.git/"]


def test_long_diff_comes_in_pages(world):
    lines = [f"line {number} " + '"' * 50 for number in range(2500)]
    with serve(world) as client:
        batch(client, write("long", "\n".join(lines) + "\n"))
        diff, offset, pages = partial(client.texts, "fs_history", action="diff"), 0, []
        while len(blocks := diff(offset=offset)) == 2:
            pages.append(blocks[0])
            offset = int(re.findall(r"offset (\d+)", blocks[1])[0])
    assert len(pages) > 1
    assert "".join([*pages, *blocks]).splitlines()[-2500:] == [f"+{line}" for line in lines]


def test_bad_requests_name_their_cause(world):
    with serve(world) as client:
        assert history_of(client)("checkpoint") == "Marked checkpoint checkpoint-1"
        for arguments, code in [
            ({"action": "undo", "checkpoint": "nowhere"}, "CHECKPOINT_NOT_FOUND"),
            ({"action": "checkpoint", "checkpoint": "checkpoint-1"}, "VALIDATION_ERROR"),
            ({"action": "checkpoint", "checkpoint": "x" * 101}, "VALIDATION_ERROR"),
            ({"action": "undo", "paths": []}, "VALIDATION_ERROR"),
            ({"action": "undo", "paths": ["x" * 200] * 1000}, "VALIDATION_ERROR"),
            ({"action": "diff", "paths": ["../x"]}, "PATH_TRAVERSAL"),
        ]:
            assert client.error("fs_history", **arguments)["code"] == code

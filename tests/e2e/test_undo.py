"""wardfs undo: what it puts back, what it leaves, and how it survives."""

import os
import signal
import time

import pytest
from harness import Link, error_line, snapshot, wait_until
from harness.journal import (
    journal_folder, json_lines, listed, picture, run_script, undo, without_folder_times
)
from harness.surroundings import other_filesystem

PROJECT = {"a.txt": "one\n", "src/main.c": "int main;\n", "src/lib/x.c": "x\n", "l": Link("a.txt")}
COMMIT = "git init -q -b main; git add -A; git commit -qm first"


def read(world, name):
    return (world.workspace / name).read_text()


def test_removing_the_whole_workspace_is_undone(world):
    world.write(PROJECT)
    world.sh(f"{COMMIT}; git gc -q; mkfifo pipe; ln a.txt src/twin; truncate -s 20M sparse")
    os.setxattr(world.workspace / "src", "user.note", b"folder")
    os.setxattr(world.workspace / "src/main.c", "user.note", b"file")
    before = picture(world.workspace)

    run_script(world, "find . -mindepth 1 -delete")
    assert os.listdir(world.workspace) == []
    undo(world)
    assert picture(world.workspace) == before
    assert (world.workspace / "sparse").stat().st_blocks < 100
    world.sh("git fsck --strict")


def test_it_shows_its_plan_and_asks(world):
    world.write(PROJECT)
    run_script(world, "echo two >a.txt; mkdir new; touch new/f; mv src lib")
    after = picture(world.workspace)

    plan = world.wardfs("undo", "--dry-run").stdout
    for line in ("restore  a.txt", "remove   new/f", "move     lib/ -> src/"):
        assert line in plan
    for answer in ("", "n\n", "yep\n"):
        assert world.wardfs("undo", input=answer, check=False).returncode == 1
    assert "--yes" in error_line(world.wardfs("undo", "--json", check=False))
    assert picture(world.workspace) == after
    assert len(json_lines(world, "runs")) == 1

    assert "wardfs undo 2" in world.wardfs("undo", input=" Y\r\n").stdout
    assert read(world, "a.txt") == "one\n"


def test_work_done_during_the_question_is_not_undone_unseen(world):
    world.write(PROJECT)
    run_script(world, "echo two >a.txt")
    asking = world.spawn(world.binary, "undo")
    assert asking.stderr.read(4) == "Undo"
    world.write({"a.txt": "mine\n"})
    assert "changed meanwhile" in asking.communicate("y\n")[1]
    assert read(world, "a.txt") == "mine\n"


def test_paths_are_undone_one_by_one_from_any_folder(world):
    world.write(PROJECT)
    before = picture(world.workspace)
    run_script(world, "echo two >a.txt; rm -r src")

    undo(world, "src/lib/x.c")
    assert sorted(snapshot(world.workspace / "src")) == ["lib", "lib/x.c"]
    world.wardfs("undo", "-y", "1", "main.c", cwd=world.workspace / "src")
    assert (read(world, "src/main.c"), read(world, "a.txt")) == ("int main;\n", "two\n")
    assert "not a path in" in error_line(world.wardfs("undo", "-y", "../x", check=False))
    undo(world)
    assert picture(world.workspace) == before


def test_the_default_is_the_latest_run_that_changed_something(world):
    world.write(PROJECT)
    run_script(world, "rm a.txt")
    run_script(world, "cat src/main.c; touch scratch; rm scratch")
    assert undo(world)["run"] == 1
    assert undo(world) == {"run": 1, "undoRun": None, "actions": []}
    assert "no run 9" in error_line(world.wardfs("undo", "9", check=False))


def test_a_run_that_only_refreshed_the_index_is_not_the_default(world):
    world.write(PROJECT)
    world.sh(COMMIT)
    run_script(world, "git rm -q --cached l")
    world.sh("touch -d yesterday a.txt")
    run_script(world, "git status")
    assert json_lines(world, "runs")[1]["inGit"] == 1
    assert undo(world)["run"] == 1


def test_the_mode_of_the_workspace_itself_counts_as_a_change(world):
    before = picture(world.workspace)
    run_script(world, "chmod 711 .")
    assert listed(undo(world), "restore") == ["./"]
    assert picture(world.workspace) == before


def test_the_plan_names_the_place_where_a_file_comes_back(world):
    world.write(PROJECT)
    run_script(world, "mv src moved; rm -r moved/lib")
    assert listed(undo(world, "src/lib"), "restore") == ["moved/lib/", "moved/lib/x.c"]
    assert read(world, "moved/lib/x.c") == "x\n"


@pytest.mark.parametrize(
    "person, name", [("mv src/main.c b.c", "b.c"), ("mv src moved", "moved/main.c")]
)
@pytest.mark.parametrize("agent", ["rm $f", ": >$f", "echo x >t; mv t $f"])
def test_a_file_that_someone_renamed_during_the_run_comes_back(world, person, name, agent):
    world.write(PROJECT)
    view = world.mount()
    world.sh("echo agent >>src/main.c", cwd=view)
    world.sh(person)
    expected = snapshot(world.workspace)
    expected[name] = (expected[name][0], b"int main;\n")
    wait_until((view / name).exists, "the rename to show")
    world.sh(f"f={name}; {agent}", cwd=view)
    world.unmount()

    assert listed(undo(world), "restore") == [name]
    assert snapshot(world.workspace) == expected
    assert undo(world)["actions"] == []


@pytest.mark.parametrize(
    "agent, person, left",
    [
        ("echo agent >a.txt", "echo yours >a.txt", ["a.txt"]),
        ("echo agent >a.txt", "chmod 600 a.txt", ["a.txt"]),
        ("echo agent >a.txt", "rm a.txt", ["a.txt"]),
        ("echo agent >a.txt", "sleep 0.02; mv a.txt b.txt", ["a.txt"]),
        ("rm a.txt", "echo mine >a.txt", ["a.txt"]),
        ("echo agent >new", "echo mine >>new", ["new"]),
        ("mkdir new", "echo mine >new/f", ["new/"]),
        ("mv a.txt b.txt", "echo mine >a.txt", ["a.txt", "b.txt"]),
        ("mv src lib; mkdir src", "echo mine >src/f", ["lib/", "src/"]),
        ("rm src/lib/x.c", "rmdir src/lib", ["src/lib/x.c"]),
    ],
)
def test_later_work_is_left_and_listed(world, agent, person, left):
    world.write({**PROJECT, "other": "old\n"})
    run_script(world, f"{agent}; echo new >other")
    world.sh(person)
    expected = snapshot(world.workspace)
    expected["other"] = (expected["other"][0], b"old\n")

    assert listed(undo(world), "leave") == left
    assert snapshot(world.workspace) == expected


def test_a_folder_that_was_made_again_gets_back_what_it_held(world):
    world.write(PROJECT)
    run_script(world, "rm -r src")
    world.write({"src/mine": "mine\n"})
    undo(world)
    assert sorted(snapshot(world.workspace / "src")) == ["lib", "lib/x.c", "main.c", "mine"]
    assert undo(world)["actions"] == []


def test_another_agents_later_work_is_left_until_it_is_undone(world):
    world.write(PROJECT)
    run_script(world, "echo first >a.txt", "--agent", "ann")
    run_script(world, "echo second >t; mv t a.txt", "--agent", "bob")
    assert listed(undo(world, "1"), "leave") == ["a.txt"]
    undo(world, "2")
    undo(world, "1")
    assert read(world, "a.txt") == "one\n"


@pytest.mark.parametrize("name", ["a.txt", "new/made"])
@pytest.mark.parametrize("person", ["echo person >>$f", "sed -i '$a person' $f"])
@pytest.mark.parametrize("agent", ["echo again >>$f", "rm $f; rm -rf new", "echo x >t; mv t $f"])
def test_work_done_between_the_agents_own_changes_stays(world, name, person, agent):
    world.write(PROJECT)
    view = world.mount()
    world.sh(f"mkdir new; echo agent >{name}", cwd=view)
    world.sh(f"f={name}; {person}")
    wait_until(lambda: (view / name).read_text() == "agent\nperson\n", "the edit to show")
    world.sh(f"f={name}; {agent}", cwd=view)
    world.unmount()

    assert listed(undo(world), "partial") == [name]
    assert read(world, name) == "agent\nperson\n"


def test_a_log_that_both_append_to_is_not_copied_at_every_turn(world):
    world.write({"log": "x" * 4_000_000})
    view = world.mount()
    with open(view / "log", "ab", 0) as agent, open(world.workspace / "log", "ab", 0) as person:
        for _ in range(40):
            person.write(b"person\n")
            agent.write(b"agent\n")
    world.unmount()

    assert json_lines(world, "runs")[0]["keptBytes"] < 30_000_000
    assert listed(undo(world), "leave") == ["log"]
    assert read(world, "log").count("person") == 40


@pytest.mark.parametrize(
    "person", ["git branch mine", "git branch index", "git commit -qm mine --allow-empty"]
)
def test_git_is_left_whole_if_someone_built_on_the_run(world, person):
    world.write(PROJECT)
    world.sh(COMMIT)
    run_script(world, "echo two >a.txt; git commit -qam agent")
    world.sh(person)
    repository = picture(world.workspace / ".git")

    assert listed(undo(world), "leave") == [".git/"]
    assert picture(world.workspace / ".git") == repository
    assert read(world, "a.txt") == "one\n"


def test_git_is_undone_whole_although_its_index_was_refreshed(world):
    world.write(PROJECT)
    world.sh(COMMIT)
    repository = picture(world.workspace / ".git")
    run_script(world, "echo two >a.txt; git commit -qam agent; git config user.name Agent")
    world.sh("touch src/main.c; git status")

    assert listed(undo(world, ".git/logs/HEAD"), "restore") == [".git/"]
    restored = picture(world.workspace / ".git")
    assert {**restored, ".": None} == {**repository, ".": None}
    assert undo(world, ".git")["actions"] == []


def test_git_is_undone_although_a_submodules_index_was_refreshed(world):
    world.write({"inner/f": "f\n"}, world.root)
    world.write(PROJECT)
    world.sh(COMMIT, cwd=world.root / "inner")
    world.sh(f"{COMMIT}; git -c protocol.file.allow=always submodule -q add ../inner")
    run_script(world, "touch -d yesterday inner/f; git -C inner status; git commit -qm agent")
    world.sh("touch -d '2 days ago' inner/f; git -C inner status")

    assert listed(undo(world, ".git"), "restore") == [".git/"]
    assert world.sh("git log --format=%s") == "first\n"


def test_no_link_is_followed(world):
    world.write({"elsewhere/main.c": "outside\n"}, world.root)
    world.write({**PROJECT, "docs/main.c": "docs\n", "kept/f": "f\n"})
    outside = picture(world.root / "elsewhere")
    run_script(world, "rm -r src kept/f a.txt; ln -s docs src; ln -s docs/main.c a.txt")
    world.sh(f"rmdir kept; ln -s {world.root}/elsewhere kept")

    assert listed(undo(world), "leave") == ["kept/f"]
    assert picture(world.root / "elsewhere") == outside
    assert snapshot(world.workspace / "docs") == {"main.c": ("-rw-r--r--", b"docs\n")}
    assert (read(world, "src/main.c"), read(world, "a.txt")) == ("int main;\n", "one\n")


def test_a_moved_folder_takes_its_blocked_and_hidden_files_back(world):
    world.write({"app/.env": "KEY=1\n", "app/notes.private": "hidden\n", "app/f": "f\n"})
    before = picture(world.workspace)
    run_script(world, "mv app moved; rm moved/f", config={"hiddenPaths": ["*.private"]})
    assert "KEY" not in world.wardfs("diff").stdout
    undo(world)
    assert picture(world.workspace) == before


def test_a_workspace_on_a_simpler_filesystem_is_undone(world):
    world.write(PROJECT, world.root / "source")
    world.write({"inner": None})
    with other_filesystem(world, world.root / "source", world.workspace / "inner"):
        before = snapshot(world.workspace)
        run_script(world, "cd inner; mv src lib; rm lib/main.c l; echo two >>a.txt")
        undo(world)
        assert snapshot(world.workspace) == before


@pytest.mark.root  # to look into them
def test_an_ordinary_user_gets_closed_files_and_folders_back(user_world):
    world = user_world
    world.write({f"{name}/in/f": name for name in ("gone", "moved", "shut", "edited")})
    world.write({"unreadable": "u", "blind": "b", "to": None})
    world.python("import os; os.setxattr('gone/in/f', 'user.a', b'1')")
    world.sh("chmod -R a-w gone moved edited; chmod 0 unreadable; chmod 200 blind")
    before = picture(world.workspace)
    run_script(
        world,
        """
        chmod -R u+w gone moved edited; rm -rf gone unreadable; mv moved to; chmod 500 to/moved to
        echo more >>edited/in/f; echo more >>blind; chmod -R a-w edited
        mkdir -p new/in; touch new/in/f shut/in/g; chmod -R a-w new; chmod 0 shut/in shut
        chmod 500 .
        """,
    )
    after = picture(world.workspace)

    undo(world)
    assert picture(world.workspace) == before
    undo(world, "2")
    assert picture(world.workspace) == after


def kill_soon(world, process, is_under_way):
    deadline = time.monotonic() + 20
    while process.poll() is None and not is_under_way() and time.monotonic() < deadline:
        time.sleep(0.001)
    process.kill()
    return process.wait()


def test_a_killed_undo_finishes_when_run_again(world):
    world.write({f"d{i}/e/f{j}": f"{i} {j}\n" * 900 for i in range(30) for j in range(20)})
    world.sh("for i in {0..9}; do ln d$i/e/f0 d$i/twin; done")
    before = picture(world.workspace)
    run_script(
        world,
        """
        for i in {0..9}; do rm -r d$i; mv d1$i t; mv d2$i d1$i; mv t d2$i; mkdir d$i.new; done
        for f in d*/e/*; do echo more >>$f; done; touch d{0..9}.new/{0..20}
        """,
    )

    kills = 0
    for run in range(2, 14):
        log = journal_folder(world) / f"{run}.log"
        undoing = world.spawn(world.binary, "undo", "--yes")
        code = kill_soon(world, undoing, lambda: log.exists() and log.stat().st_size > 1000)
        kills += code == -signal.SIGKILL
    assert kills > 0
    assert listed(undo(world), "leave") == []
    assert without_folder_times(picture(world.workspace)) == without_folder_times(before)


@pytest.mark.parametrize("files_done", [3, 20, 45])
def test_a_run_whose_guard_was_killed_is_undone(world, files_done):
    world.write({f"{kind}{i}": f"{i}\n" * 30_000 for kind in "abc" for i in range(60)})
    before = picture(world.workspace)
    view = world.mount()
    [guard] = world.guards()
    script = """
        import os
        for i in range(60):
            os.unlink(f"a{i}")
            open(f"b{i}", "a").write("more" * 9999)
            open(f"t{i}", "w").write("new")
            os.rename(f"t{i}", f"c{i}")
    """
    agent = world.spawn_python(script, cwd=view)
    while (world.workspace / f"a{files_done}").exists():
        time.sleep(0.0005)
    os.kill(guard, signal.SIGKILL)
    agent.wait()
    wait_until(lambda: json_lines(world, "runs")[0]["status"] == "killed", "the guard to die")

    assert listed(undo(world), "leave") == []
    assert without_folder_times(picture(world.workspace)) == without_folder_times(before)

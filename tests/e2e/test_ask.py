"""askPaths, and wardfs ask."""

import json
import os
from errno import EACCES

import pytest
from harness import Link, error_line, raises_errno, wait_until


@pytest.fixture
def asking(world):
    world.write({"deploy/prod.conf": "prod\n", "deploy/test.conf": "test\n", "plain": "plain\n"})
    world.mount("--agent", "helper", config={"askPaths": ["deploy", ".env"]})
    return world


def start(world, script):
    return world.spawn("bash", "-c", script, cwd=world.mountpoint)


def answer(person, word):
    question = json.loads(person.stdout.readline())
    person.stdin.write(f"{word}\n")
    person.stdin.flush()
    return question


def test_open_waits_for_the_answer_while_other_work_goes_on(asking):
    reader = start(asking, "cat deploy/prod.conf deploy/prod.conf deploy/prod.conf")
    person = asking.spawn(asking.binary, "ask", "--json")
    question = json.loads(person.stdout.readline())

    assert (question["agent"], question["program"]) == ("helper", "cat")
    assert (question["op"], question["path"]) == ("read", "deploy/prod.conf")
    assert asking.sh("cat plain; ls deploy | wc -l", asking.mountpoint) == "plain\n2\n"
    assert reader.poll() is None

    person.stdin.write("what?\n")
    person.stdin.flush()
    for word in " Once\r", "n", "o":
        answer(person, word)
    stdout, stderr = reader.communicate()
    assert stdout == "prod\nprod\n" and stderr.count("Permission denied") == 1

    asking.unmount()
    rows = asking.audit("select op, result from events where path = 'deploy/prod.conf'")
    assert rows == [("consent", "ok"), ("read", "ok"), ("read", "denied")] + rows[:2]


def test_the_end_of_a_long_line_is_no_answer(asking):
    reader = start(asking, "cat deploy/prod.conf")
    person = asking.spawn(asking.binary, "ask", "--json")

    answer(person, "x" * 63 + "yes")
    answer(person, "no")
    assert "Permission denied" in reader.communicate()[1]


def test_answer_for_the_run_covers_that_path_alone(asking):
    writer = start(asking, "echo a >> deploy/prod.conf; mv deploy/prod.conf moved; cat moved")
    person = asking.spawn(asking.binary, "ask", "--json")

    assert answer(person, "run")["op"] == "write"
    assert writer.communicate()[0] == "prod\na\n"
    with raises_errno(EACCES):
        (asking.mountpoint / "deploy/test.conf").unlink()


def test_open_that_was_admitted_once_can_be_used_in_full(asking):
    writer = start(asking, "cp -p plain deploy/prod.conf && truncate -s 2 plain")
    answer(asking.spawn(asking.binary, "ask", "--json"), "once")

    assert writer.wait() == 0
    assert (asking.workspace / "deploy/prod.conf").read_text() == "plain\n"


def test_no_answer_means_no(world):
    world.write({"a": "a"})
    view = world.mount(config={"askPaths": ["a"], "askTimeoutSeconds": 1})
    person = world.spawn(world.binary, "ask")

    with raises_errno(EACCES):
        (view / "a").read_text()
    assert "agent wants to read a" in person.stdout.readline()
    wait_until(lambda: "too late" in person.stderr.readline())


def test_waiting_program_can_be_killed(asking):
    reader = start(asking, "exec cat deploy/prod.conf")
    person = asking.spawn(asking.binary, "ask", "--json")
    person.stdout.readline()
    reader.terminate()
    wait_until(lambda: reader.poll() is not None, "cat to die")


def test_names_change_only_once_granted(asking):
    view = asking.mountpoint
    changes = [
        lambda: (view / "deploy/new").write_text("x"),
        lambda: (view / "deploy/new").rename(view / "taken"),
        lambda: (view / "deploy/test.conf").chmod(0o600),
        lambda: os.link(view / "deploy/test.conf", view / "twin"),
        lambda: (view / "deploy/prod.conf").unlink(),
        lambda: (view / "deploy").rename(view / "open"),
    ]
    for change in changes[:1] + changes[2:]:
        with raises_errno(EACCES):
            change()

    asking.wardfs("ask", "--grant", "deploy")
    for change in changes:
        change()


def test_other_names_of_the_file_are_asked_about_too(world):
    world.write({"asked": Link("real"), "real": "r", "also": "a"})
    os.link(world.workspace / "also", world.workspace / "twin")
    world.mount(config={"askPaths": ["asked", "also"]})
    reader = start(world, "cat real twin")
    person = world.spawn(world.binary, "ask", "--json")

    assert [answer(person, word)["path"] for word in "on"] == ["real", "twin"]
    assert reader.communicate()[0] == "r"


def test_only_the_person_can_turn_a_blocked_name_into_a_question(asking):
    asking.write({".env": "mine", "a.key": "key", ".wardfs.json": '{"askPaths": ["a.key"]}'})
    reader = start(asking, "cat .env")
    answer(asking.spawn(asking.binary, "ask", "--json"), "once")
    assert reader.communicate()[0] == "mine"

    with raises_errno(EACCES):
        (asking.mount(at=asking.root / "second") / "a.key").read_text()


def test_grant_without_a_run_says_so(world):
    assert "no run" in error_line(world.wardfs("ask", "--grant", "a", check=False))


def test_ask_works_from_a_subfolder_and_from_the_view(asking):
    folder = asking.workspace / "deploy"
    reader = start(asking, "cat deploy/prod.conf")
    answer(asking.spawn(asking.binary, "ask", "--json", cwd=folder), "once")
    assert reader.wait() == 0

    asking.wardfs("ask", "--grant", "prod.conf", cwd=folder)
    asking.wardfs("ask", "--grant", asking.mountpoint / "deploy/test.conf", cwd=asking.home)
    assert asking.sh("cat deploy/*", asking.mountpoint) == "prod\ntest\n"


def test_grant_that_would_do_nothing_says_so(asking):
    for path, cause in ("plain", "not among"), ("deploy/*.conf", "not a pattern"):
        assert cause in error_line(asking.wardfs("ask", "--grant", path, check=False))


def test_ask_ends_with_its_input(world):
    world.sh("wardfs ask </dev/null; true | wardfs ask")

"""The lines that end a run."""

import re


def summary(world, script, *options, **more):
    return world.wardfs("run", *options, "--", "bash", "-c", script, **more).stderr


def test_run_that_changes_and_is_refused_nothing_says_nothing(world):
    world.write({"a": "a"})
    assert summary(world, "cat a; touch /tmp/b") == ""


def test_changes_are_listed_with_commands_that_work(world):
    world.write({"a": "a\n", "b": "b\n", "c": "c\n"})
    state = world.root / "it's state"
    options = ("--workspace", world.workspace, "--state-dir", state)
    script = "echo x >> a; rm b; mv c d; touch n{1..7}; git init -q"
    text = summary(world, script, *options, cwd=world.home)

    assert "added n1, n2, n3, n4, n5 and 2 more\n" in text
    assert "modified a\n" in text and "deleted b\n" in text and "moved d\n" in text
    assert "paths in .git" in text
    diff, undo = re.search("with: (.*); take it back with: (.*)", text).groups()
    assert "+x" in world.sh(diff, world.home)
    world.sh(f"{undo} --yes", world.home)
    assert world.sh("ls -A") == "a\nb\nc\n"


def test_refusals_come_with_the_flag_that_would_allow_them(world):
    world.write({".env": "KEY\n"})
    script = "cat .env 2>/dev/null; git init -q; git config alias.a '!b' 2>/dev/null; true"
    flags = re.findall(r"--allow [^\s;,]+", summary(world, script))

    assert flags == ["--allow .env", "--allow .git/config"]
    assert "refused" not in summary(world, script, *" ".join(flags).split())


def test_many_refusals_are_cut_short_and_no_name_drives_the_terminal(world):
    world.write({f"\x1b[2J{number}.key": "" for number in range(9)})
    text = summary(world, "cat *.key 2>/dev/null; true")

    assert len(text.splitlines()) == 6 and "refused 4 more" in text and "\x1b" not in text


def test_settings_that_run_code_deeper_down_are_pointed_out(world):
    script = "mkdir -p app/.vscode vendor/a; touch app/.vscode/tasks.json vendor/a/.envrc"
    assert "as a project: app/.vscode/tasks.json\n" in summary(world, script)

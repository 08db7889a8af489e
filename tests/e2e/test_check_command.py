"""wardfs check: what it reads, what it prints, and how it ends."""

import json
import os
import random
import re
import signal
from concurrent.futures import ThreadPoolExecutor
from string import ascii_letters
from urllib.parse import unquote_to_bytes

import pytest
from harness import Link, error_line, processes, wait_until
from harness.checking import check, files_of, places
from harness.enforcing import PATIENT, install_pyright
from harness.jails import PROMPT, Terminal, jailed
from harness.node import CLIENTS, find_node

BAD = "eval(text);\n"
LEGACY = "from typing import List\n\nnames: List[str] = []\n"
HUGE = "a" * (8 * 2**20 + 1)


def test_text_names_the_place_from_where_the_person_stands(world):
    world.write({"src/a.js": "\n  " + BAD, "src/b.js": ""})

    result = world.wardfs("check", check=False)
    assert (result.returncode, result.stderr) == (3, "")
    assert result.stdout.splitlines() == [
        "src/a.js:2:3: error: eval is given code that is not a constant [no-code-injection]",
        "    Parse data with JSON.parse, or pass a function.",
        "2 files checked: 1 error, 0 warnings",
    ]
    outside = world.wardfs("check", "--workspace", "workspace", "src", cwd=world.root, check=False)
    assert outside.stdout.startswith("workspace/src/a.js:2:3: ")
    assert world.wardfs("check", "src/b.js").stdout == "1 file checked: 0 errors, 0 warnings\n"
    assert not (world.home / ".local/state/wardfs").exists()


def test_warnings_do_not_fail(world):
    world.write({"a.js": BAD})
    config = world.config_file({"warningRules": ["no-code-injection"]})
    assert check(world, "--config", config, status=0)["statistics"]["warnings"] == 1


def test_folders_are_walked_by_ignore_rules_but_what_is_named_is_checked(world):
    skipped = ["dist/a.js", "src/a.min.js", "src/deep/b.js", "node_modules/a.js", "env/a.js"]
    world.run("git", "init", "-q")
    world.write({"outside.js": BAD}, world.root)
    world.write(dict.fromkeys([*skipped, ".hidden/a.js", "src/a.js", ".git/a.js"], BAD))
    world.write({
        ".gitignore": "dist/\n*.min.js\n",
        "src/deep/.ignore": "b.js\n",
        "env/pyvenv.cfg": "",
        "link.js": Link("../outside.js"),
        "image.png": b"\x89PNG\0",
    })
    os.mkfifo(world.workspace / "pipe.js")

    assert files_of(check(world, status=3)) == [".hidden/a.js", "src/a.js"]
    assert places(check(world, "src", "./src/a.js", status=3)) == [
        ("src/a.js", 1, "no-code-injection")
    ]
    assert files_of(check(world, cwd=world.workspace / "src", status=3)) == ["a.js"]
    assert files_of(check(world, *skipped, status=3)) == sorted(skipped)
    assert files_of(check(world, "dist", status=3)) == ["dist/a.js"]


def test_blocked_files_are_not_read_and_hidden_ones_not_mentioned(world):
    world.write(dict.fromkeys(["a.js", "private/b.js", "c.js", "asked.js", "hidden.js"], BAD))
    os.link(world.workspace / "c.js", world.workspace / "twin.js")
    config = world.config_file({
        "blockedPaths": ["private", "c.js"], "hiddenPaths": ["hidden.js"], "askPaths": ["asked.js"]
    })

    report = check(world, "--config", config, status=3)
    assert files_of(report) == ["a.js"] and not report["notRun"]
    assert [each["file"] for each in report["blocked"]] == [
        "asked.js", "c.js", "private", "twin.js"
    ]
    for named in ("c.js", "private/b.js", "hidden.js"):
        [omission] = check(world, "--config", config, named, status=4)["notRun"]
        assert "policy" in omission["reason"]


def test_what_could_not_be_checked_is_never_clean(world):
    world.write({"huge.js": HUGE, "huge.bin": "\0" + HUGE, "nul.js": "\0", "shut/a.js": BAD})
    (world.workspace / "shut").chmod(0)

    report = check(world, status=4)
    assert [each["file"] for each in report["notRun"]] == ["huge.js", "nul.js", "shut"]
    assert world.wardfs("check", check=False).stdout.splitlines() == [
        "shut: incomplete: Permission denied",
        "huge.js: incomplete: it is larger than 8 MiB",
        "nul.js: incomplete: security-scanner did not run: it is not text: it holds a NUL byte",
        "1 file checked, but not in full: 0 errors, 0 warnings",
    ]
    (world.workspace / "shut").chmod(0o700)


@pytest.mark.parametrize("arguments, cause", [
    (["missing.py"], "No such file"),
    ([""], "No such file"),
    (["../home"], "outside the workspace"),
    (["--format", "xml"], "use text, json or sarif"),
    (["--json", "--format", "sarif"], "disagree"),
    (["--checkers", "security-scan"], 'the nearest is "security-scanner"'),
    (["--checkers", ""], "names none"),
    (["--checkers", "custom-rules"], "ruleFiles is empty"),
    (["--run", "one"], "a number from wardfs runs"),
    (["--run", "last"], "no run is recorded"),
])
def test_wrong_use_names_the_cause(world, arguments, cause):
    result = world.wardfs("check", *arguments, check=False)
    assert result.returncode == 1 and cause in error_line(result)


def test_checkers_can_be_chosen(world):
    world.write({"a.py": LEGACY + BAD})

    def rules(*arguments):
        return {rule for _, _, rule in places(check(world, *arguments, status=3))}

    assert rules() == {"no-legacy-list", "no-code-injection"}
    assert rules("--checkers", "type-enforcer,doc-validator") == {"no-legacy-list"}
    assert rules("--checkers", "security-scanner") == {"no-code-injection"}
    assert rules("--checkers", " Type-Enforcer , doc-validator,") == {"no-legacy-list"}
    without_programs = world.config_file({"disabledRules": ["pyright", "pytest"]})
    assert rules("--checkers", "doc-validator,all", "--config", without_programs) == rules()


def test_a_run_narrows_the_check_to_what_it_changed(world):
    world.write(dict.fromkeys(["old.js", "edited.js", "gone.js", "folder/moved.js"], BAD))
    jailed(world, "echo >>edited.js; rm gone.js; mv folder new; cp old.js new/made.js")
    jailed(world, "cp old.js later.js")

    changed = ["edited.js", "new/made.js", "new/moved.js"]
    assert files_of(check(world, "--run", "1", status=3)) == changed
    assert files_of(check(world, "--run", "1", "new", status=3)) == changed[1:]
    assert files_of(check(world, "--run", "last", cwd=world.workspace / "new", status=3)) == [
        "later.js"
    ]
    assert "7" in error_line(world.wardfs("check", "--run", "7", check=False))


def test_what_a_run_changed_and_had_ignored_is_told(world):
    world.write({"old.js": BAD, "lib/old.js": ""})
    jailed(world, "echo '?.js' >.ignore; cp old.js a.js; cp old.js lib/new.js; >lib/pyvenv.cfg")

    assert check(world, "--run", "last", status=0)["ignored"] == [{"file": "a.js"}, {"file": "lib"}]
    assert "2 ignored paths changed" in world.wardfs("check", "--run", "last").stdout


def test_a_blocked_file_that_takes_a_listed_name_is_not_read(world):
    world.write({
        "a.py": "", "b.js": "", "private.js": BAD,
        "node_modules/.bin/pyright": "#!/bin/sh\nexec sleep 600",
    })
    (world.workspace / "node_modules/.bin/pyright").chmod(0o755)
    config = world.config_file(PATIENT | {"blockedPaths": ["private.js"]})
    one_core = ["taskset", "-c", str(min(os.sched_getaffinity(0))), world.binary]
    flags = ["--json", "--checkers=pyright,security-scanner", "--config", config]

    with ThreadPoolExecutor() as pool:
        result = pool.submit(world.run, *one_core, "check", *flags, check=False)
        [pyright] = wait_until(lambda: processes.named("sleep", world.root), "the check of a.py")
        (world.workspace / "b.js").unlink()
        os.link(world.workspace / "private.js", world.workspace / "b.js")
        os.kill(pyright, signal.SIGTERM)

    report = json.loads(result.result().stdout)
    assert files_of(report) == []
    assert [each["file"] for each in report["notRun"]] == ["a.py", "b.js"]


def test_fixes_are_one_run_that_undo_takes_back(world):
    names = [f"{n}.py" for n in range(120)]  # more than the tool calls that a minute allows
    world.write(dict.fromkeys([*names, "kept.py"], LEGACY))
    (world.workspace / "0.py").chmod(0o755)
    config = world.config_file({"readOnlyPaths": ["kept.py"]})

    report = check(world, "--fix", "--config", config, status=3)
    assert files_of(report) == ["kept.py"] and report["statistics"]["fixed"] >= len(names)
    assert [each["file"] for each in report["notRun"]] == ["kept.py"]
    assert all("names: list[str]" in (world.workspace / name).read_text() for name in names)
    assert (world.workspace / "0.py").stat().st_mode & 0o777 == 0o755

    world.wardfs("undo", "--yes")
    assert {path.read_text() for path in world.workspace.iterdir()} == {LEGACY}


def test_it_works_in_a_jail_under_the_runs_policy(any_world):
    world = any_world
    world.write({"a.py": LEGACY, "b.js": BAD, "private.js": BAD})
    config = world.config_file({"blockedPaths": ["private.js"]})

    result = jailed(
        world, "wardfs check --json --fix", "--config", config,
        "--allow-read", world.binary.parent, "--allow-read", world.binary.resolve(), check=False
    )
    assert result.returncode == 3, result
    report = json.loads(result.stdout)
    assert files_of(report) == ["b.js"] and report["blocked"] == [{"file": "private.js"}]
    assert "list[str]" in (world.workspace / "a.py").read_text()

    world.wardfs("undo", "--yes")
    assert (world.workspace / "a.py").read_text() == LEGACY


def test_hostile_names_stay_text(world):
    name = b'a\x1b[2J\n"\xff %41#?.js'
    world.write({os.fsdecode(name): BAD})

    shown = r'a\x1b[2J\x0a"\xff %41#?.js'
    assert world.wardfs("check", check=False).stdout.startswith(f"{shown}:1:1: ")
    assert files_of(check(world, status=3)) == [shown]

    [run] = json.loads(world.wardfs("check", "--format", "sarif", check=False).stdout)["runs"]
    uri = run["results"][0]["locations"][0]["physicalLocation"]["artifactLocation"]["uri"]
    assert re.fullmatch(r"[\w%.]+", uri) and unquote_to_bytes(uri) == name


def test_sarif_suits_the_standards_schema(world):
    def mistakes(log):
        script = CLIENTS / "sarif.js"
        return json.loads(world.run(find_node(18), script, input=json.dumps(log)).stdout)

    world.write({
        "a b.js": "'\U0001f600'; " + BAD,
        "nul.js": "\0",
        ".wardfs.json": '{"ruleFiles": ["quotes.scm"]}',
        "quotes.scm": "; language: jsx\n; severity: info\n; message: {0} [a](b)\n(string) @a",
    })
    log = json.loads(world.wardfs("check", "--format", "sarif", check=False).stdout)
    assert mistakes(log) == []

    [run] = log["runs"]
    injection, custom = run["results"]
    assert injection["locations"][0]["physicalLocation"] == {
        "artifactLocation": {"uri": "a%20b.js", "uriBaseId": "WORKSPACE"},
        "region": {"startLine": 1, "startColumn": 6, "endLine": 1, "endColumn": 16},
    }
    assert (custom["level"], custom["message"]["text"]) == ("note", r"{{0}} \[a\](b)")
    assert [rule["id"] for rule in run["tool"]["driver"]["rules"]] == [
        "no-code-injection", "quotes"
    ]
    assert run["invocations"][0]["executionSuccessful"] is False

    custom["level"] = "info"
    assert mistakes(log)


def test_a_terminal_gets_colour(world):
    world.write({"a.js": BAD})
    with Terminal(world) as terminal:
        terminal.enter("wardfs check")
        assert "\x1b[31merror\x1b[m" in terminal.expect(PROMPT)


def test_a_program_that_is_asked_for_and_missing_is_a_failure(world):
    world.write({"a.py": "", "b.py": ""})
    bare = {"env": {"PATH": "/usr/bin:/bin"}, "check": False}

    assert world.wardfs("check", **bare).returncode == 0
    result = world.wardfs("check", "--checkers", "pyright", **bare)
    assert result.returncode == 4
    cause, summary = result.stdout.splitlines()
    assert cause.startswith("a.py and 1 more: incomplete: pyright did not run: ")
    assert "npm install" in cause and "not in full" in summary


def test_pyright_and_pytest_judge_the_fixed_code_and_quote_no_secret(world):
    secret = "".join(random.Random(1).choices(ascii_letters, k=60))
    install_pyright(world, "workspace/node_modules")
    world.write({
        "a.py": LEGACY + f'token: int = "{secret}"\nassert not token, token\n',
        "test_a.py": "def test_a():\n    import a\n",
    })

    report = check(
        world, "a.py", "--fix", "--checkers", "all", "--config", world.config_file(PATIENT),
        status=3, env={"PATH": "/usr/bin:/bin"}, timeout=140
    )
    assert not report["notRun"] and report["statistics"]["fixed"]
    messages = {each["rule"]: each["message"] for each in report["violations"]}
    assert "***" in messages["reportAssignmentType"] and "***" in messages["no-failing-tests"]
    assert secret[:8] not in json.dumps(report)

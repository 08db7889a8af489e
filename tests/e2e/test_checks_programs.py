"""Pyright and pytest, as the checks toolset runs them."""

import os
import signal
import socket
from textwrap import dedent

from harness import Link, mounts, processes, snapshot, wait_until
from harness.enforcing import Enforcer, install_pyright, make_venv

IN_PROCESS = ["doc-validator", "require-param-type", "require-return-type"]
ONLY_PYRIGHT = {"disabledRules": [*IN_PROCESS, "test-coverage"]}
ONLY_PYTEST = {"disabledRules": [*IN_PROCESS, "pyright", "security-scanner"]}
CLEAN_REPORT = """echo '{"generalDiagnostics": [], "summary": {"filesAnalyzed": 1}}'"""

SIGN = """\
def sign(number):
    if number > 0:
        return 1
    number = -number
    # Comments do not part a range.
    number = min(number, 1)
    return -number
"""
TEST_SIGN = "from sign import sign\n\ndef test_positive():\n    assert sign(2) == 1\n"


def stand_in_for_pyright(world, script):
    world.write({"node_modules/.bin/pyright": f"#!/bin/sh\n{dedent(script)}"})
    (world.workspace / "node_modules/.bin/pyright").chmod(0o755)


def running(world, program):
    return len(processes.named(program, world.root))


def test_pyright_judges_the_given_code_by_the_projects_venv_and_settings(world):
    install_pyright(world, "workspace/node_modules")
    packages = make_venv(world, "api/.venv")
    world.write({
        f"{packages}/only_here.py": "def double(number: int) -> int: return 2 * number",
        "api/pyrightconfig.json": '{"reportUnusedImport": "warning"}',
        "api/app.py": "stale: int = ''",
    })
    code = "\ufeffimport os\r\nfrom only_here import double\r\n'😀', double('2 # noqa')\r\n"
    code += "double('3')  # noqa: reportArgumentType\r\n"

    with Enforcer(world, **ONLY_PYRIGHT) as client:
        client.enforce("api/app.py", code=code, quick=True)  # so only Pyright is left to run
        reply = client.enforce("api/app.py", code=code)
    assert "notRun" not in reply
    places = [(v["line"], v["column"], v["severity"], v["rule"]) for v in reply["violations"]]
    assert places[0] == (3, 12, "error", "reportArgumentType")
    assert (1, 7, "warning", "reportUnusedImport") in places
    assert reply["statistics"]["errors"] == 1


def test_both_programs_check_a_new_file_from_within_a_jail(world):
    install_pyright(world, "tools/node_modules")
    world.write({"bin/pyright": Link("../tools/node_modules/.bin/pyright")}, world.root)
    world.write({"test_it.py": "def test_it():\n    import new.folder.it\n"})
    before = snapshot(world.workspace)
    code = "def f() -> int:\n    return ''\n"

    with Enforcer(world, in_jail=True, disabledRules=IN_PROCESS, coverageThreshold=51) as one:
        found = one.findings("new/folder/it.py", code=code)
    assert [(line, rule) for line, rule, _ in found] == [
        (1, "require-minimum-coverage"), (2, "reportReturnType"), (2, "no-untested-functions")
    ]
    assert found[0][2] == "Tests cover 50% of the file, less than 51%."
    assert snapshot(world.workspace) == before


def test_pyright_out_of_memory_is_not_clean(world):
    install_pyright(world, "workspace/node_modules")
    with Enforcer(world, maxCheckerMemoryBytes=100 << 20, **ONLY_PYRIGHT) as client:
        reason = client.why_not_run("a.py", code="import asyncio")["pyright"]
    assert "100 MiB" in reason and "maxCheckerMemoryBytes" in reason


def test_coverage_is_of_the_given_code_and_leaves_nothing(any_world):
    untidy = """
        import os, shutil, socket, pytest

        def test_that_writes():
            open("output.txt", "w").write("made")
            os.remove("notes.txt")
            shutil.rmtree("data")
            os.mkdir("data")
            assert open("output.txt").read() == "made"

        def test_that_reaches_too_far():
            pytest.raises(PermissionError, open, ".env")
            pytest.raises(PermissionError, os.rename, ".env", "plain")
            assert not os.path.exists({beside!r})
            pytest.raises(ConnectionRefusedError, socket.create_connection, {address})
    """
    with socket.create_server(("127.0.0.1", 0)) as server:
        untidy = untidy.format(beside=str(any_world.root / "beside"), address=server.getsockname())
        any_world.write({"beside": ""}, any_world.root)
        any_world.write({
            "sign.py": "raise SystemExit('stale')",
            "tests/test_sign.py": TEST_SIGN,
            "tests/test_untidy.py": dedent(untidy),
            "notes.txt": "kept",
            "data/kept": "kept",
            ".env": "KEY=1",
        })
        before = snapshot(any_world.workspace)
        with Enforcer(any_world, **ONLY_PYTEST) as client:
            assert client.findings("sign.py", code=SIGN) == [
                (1, "require-minimum-coverage", "Tests cover 50% of the file, less than 80%."),
                (4, "no-untested-functions", "No test runs lines 4-7."),
            ]
    assert snapshot(any_world.workspace) == before
    assert any_world.audit("select distinct path from denials") == [(".env",)]
    assert any_world.audit("select * from changes") == []


def test_coverage_follows_the_projects_venv_and_configuration(world):
    packages = make_venv(world, ".venv", "--system-site-packages")
    settings = """
        [tool.pytest.ini_options]
        addopts = "--cov=elsewhere --cov-fail-under=100 -n 2"
        pythonpath = ["src [1]"]
        [tool.coverage.run]
        branch = true
        source = ["elsewhere"]
        omit = ["generated/*"]
    """
    world.write({
        f"{packages}/only_here.py": "",
        "app/pyproject.toml": dedent(settings),
        "app/src [1]/sign.py": SIGN.replace("-number\n", "-number  # pragma: no cover\n"),
        "app/generated/table.py": "x = 1",
        "app/coverage/index.html": "",
        "app/test_sign.py": "import only_here\n" + TEST_SIGN,
        "other/test_other.py": "assert False",
    })
    with Enforcer(world, coverageThreshold=75, **ONLY_PYTEST) as client:
        assert client.findings("app/src [1]/sign.py") == [
            (6, "no-untested-functions", "No test runs line 6.")
        ]
        assert client.findings("app/generated/table.py") == []
        failing = client.findings("app/generated/test_it.py", code="def test_it(): assert False")
        assert [rule for _, rule, _ in failing] == ["no-failing-tests"]
        assert client.findings("app/__init__.py", code='"""No statement."""') == []


def test_failing_and_absent_tests_are_not_low_coverage(world):
    world.write({"sign.py": SIGN})
    with Enforcer(world, **ONLY_PYTEST) as client:
        assert client.findings("sign.py") == [
            (1, "require-minimum-coverage", "pytest found no test to run.")
        ]

        world.write({"test_sign.py": TEST_SIGN})
        assert client.findings("sign.py", code="def sign(_):\n    return 1 / 0\n") == [(
            2, "no-failing-tests",
            "test_sign.py::test_positive fails: ZeroDivisionError: division by zero",
        )]
        ((_, rule, message),) = client.findings("sign.py", code="renamed = 1")
        assert rule == "no-failing-tests" and "ImportError: cannot import name 'sign'" in message

        world.write({"conftest.py": "import absent"})
        assert "No module named 'absent'" in client.why_not_run("sign.py")["pytest"]


def test_pytest_out_of_memory_is_not_a_failing_test(world):
    world.write({"test_big.py": "def test_big():\n    b'x' * 2**30\n"})
    with Enforcer(world, **ONLY_PYTEST) as client:
        assert "512 MiB" in client.why_not_run("test_big.py")["pytest"]


def test_missing_programs_are_named_and_the_rest_still_answers(any_world):
    make_venv(any_world, "venv")
    any_world.write({"node_modules/.bin/pyright": "#!/usr/bin/env no-such-node"})
    (any_world.workspace / "node_modules/.bin/pyright").chmod(0o755)
    with Enforcer(any_world) as client:
        reply = client.enforce("a.py", code="def f(:")
        assert "syntax-error" in [each["rule"] for each in reply["violations"]]
        assert "test-coverage" not in reply["agentsExecuted"]
        pyright, coverage = reply["notRun"]
        assert (pyright["agent"], pyright["program"]) == ("type-enforcer", "pyright")
        assert "npm install pyright" in pyright["reason"]
        assert "no module coverage; install pytest and coverage" in coverage["reason"]

        # The system's Python has both, but not the project's packages.
        (any_world.workspace / "venv/bin/python3").unlink()
        assert "is not installed" in client.why_not_run("a.py", code="x = 1")["pytest"]
        any_world.write({"venv/bin/python3": Link("/usr/bin/true")})
        assert "allowedLinkTargets" in client.why_not_run("a.py", code="x = 1")["pytest"]


def test_a_program_without_a_report_is_never_clean(world):
    cases = {
        "exit 0": "status 0 and no result",
        "echo '{}'": "something other than its report",
        "echo '[1'; printf 'Error: \\033[2J\\377\\nmore' >&2; exit 3": r"(Error: \x1b[2J\xff)",
        f"{CLEAN_REPORT}; kill -SEGV $$": "crashed (Segmentation fault)",
        CLEAN_REPORT.replace("1", "0"): "skips this file",
        f"{CLEAN_REPORT}; echo Bad config >&2; exit 3": "status 3 and no result (Bad config)",
        "yes": "printed over 16 MiB",
    }
    stand_in_for_pyright(world, '. "$2"')
    with Enforcer(world, **ONLY_PYRIGHT) as client:
        for script, reason in cases.items():
            assert reason.lower() in client.why_not_run("a.py", code=script)["pyright"].lower()


def test_a_strange_report_is_kept_in_bounds(world):
    stand_in_for_pyright(world, f"""
        echo '{{"summary": {{"filesAnalyzed": 1}}, "generalDiagnostics": [7, {{"rule": "a b",
            "message": "{"x" * 9999}", "range": {{"start": {{"line": 1e99, "character": -1}},
            "end": {{"line": 2000000000, "character": 2000000000}}}}}}]}}'
    """)
    with Enforcer(world, **ONLY_PYRIGHT) as client:
        found = client.findings("a.py", code="x = 1\n")
    assert [(line, rule) for line, rule, _ in found] == [(1, "type-error")] * 2
    assert all(len(message) <= 500 for *_, message in found)


def test_a_program_does_not_pass_on_another_files_secret(world):
    token = "ghp_" + "a1B2c3D4e5F6" * 3
    diagnostics = f'[{{"message": "{token}"}}, {{"rule": "reportA", "message": "{token}"}}]'
    stand_in_for_pyright(world, CLEAN_REPORT.replace("[]", diagnostics))
    with Enforcer(world, **ONLY_PYRIGHT) as client:
        assert [message for *_, message in client.findings("a.py", code="")] == ["ghp_***"] * 2


def test_a_slow_program_is_ended(world):
    stand_in_for_pyright(world, f"{CLEAN_REPORT}; sleep 600")
    with Enforcer(world, pyrightTimeoutSeconds=1, **ONLY_PYRIGHT) as client:
        reason = client.why_not_run("a.py", code="x = 1")["pyright"]
        assert "over 1 s" in reason and "pyrightTimeoutSeconds" in reason
        assert not running(world, "sleep")


def test_cancelling_kills_the_jails_and_empties_their_queue(any_world):
    stand_in_for_pyright(any_world, "trap '' TERM; setsid sleep 600 & wait")
    with Enforcer(any_world, **ONLY_PYRIGHT) as client:
        calls = [client.start_call("enforce-file", filePath="a.py", code="") for _ in range(6)]
        wait_until(lambda: running(any_world, "sleep") == 4, "four jails")
        assert client.findings("a.py", code="", quick=True) == []
        for call in calls:
            client.cancel(call)
        wait_until(lambda: not running(any_world, "sleep"), "the jails to end")
        assert client.close() == []


def test_killing_everything_leaves_no_mount_and_no_jail(any_world):
    stand_in_for_pyright(any_world, "sleep 600")
    client = Enforcer(any_world, **ONLY_PYRIGHT)
    client.start_call("enforce-file", filePath="a.py", code="")
    wait_until(lambda: running(any_world, "sleep"), "the jail")
    assert mounts.under(any_world.root) == []

    for pid in [*any_world.guards(), client.process.pid]:
        os.kill(pid, signal.SIGKILL)
    wait_until(lambda: not processes.started_in(any_world.root), "the jail to end")
    assert mounts.under(any_world.root) == []


def test_in_a_jail_programs_run_unless_root_started_it(any_world):
    stand_in_for_pyright(any_world, f"echo x >left && ! cat .env && {CLEAN_REPORT}")
    any_world.write({".env": "KEY=1"})
    with Enforcer(any_world, in_jail=True, **ONLY_PYRIGHT) as client:
        if any_world.user.uid == 0:
            assert "as an ordinary user" in client.why_not_run("a.py", code="")["pyright"]
        else:
            assert client.findings("a.py", code="") == []
    assert not (any_world.workspace / "left").exists()

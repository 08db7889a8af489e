"""
Runs a project's tests, and prints as JSON how they went and what they left out of one file.

It is compiled into wardfs, and run in a jail by the project's own Python, 3.8 or later. When it
prints nothing, the last error on its standard error says why.
"""

from __future__ import annotations

import fnmatch
import importlib
import itertools
import json
import os
import re
import sys
import tempfile
from typing import Any, Iterator

MAX_FAILURES = 1000
MAX_TEXT = 300
TEST_FILES = ("test_*.py", "*_test.py")

# pytest's exit codes
NO_TESTS = 5
WENT_WELL = (0, NO_TESTS)


class Recorder:
    """A plugin for pytest, which counts passes and collects failures."""

    def __init__(self, target: str) -> None:
        self.target = target
        self.passed = 0
        self.failures: list[dict[str, object]] = []

    def pytest_load_initial_conftests(self, early_config: Any, args: list[str]) -> Iterator[None]:
        """A second measurement would pause ours, and workers would escape it."""
        early_config.known_args_namespace.cov_source = []
        if hasattr(early_config.known_args_namespace, "numprocesses"):
            args.append("--numprocesses=0")
        yield

    def pytest_runtest_logreport(self, report: Any) -> None:
        self.passed += report.when == "call" and report.passed
        self.pytest_collectreport(report)

    def pytest_collectreport(self, report: Any) -> None:
        if not report.failed:
            return
        crash = getattr(report.longrepr, "reprcrash", None)
        text = crash.message if crash else report.longreprtext.rpartition("\nE ")[2]
        self.failures.append({
            "test": report.nodeid[:MAX_TEXT],
            "cause": text.strip().partition("\n")[0][:MAX_TEXT],
            "line": crash.lineno if crash and str(crash.path) == self.target else 1,
        })


def load_tools() -> list[Any]:
    """Not from the project's folder, where coverage/ is often a report."""
    search_path = sys.path[:]
    sys.path[:] = filter(None, search_path)
    tools = [importlib.import_module(name) for name in ("coverage", "pytest")]
    sys.path[:] = [folder or os.getcwd() for folder in search_path]
    return tools


def is_omitted(meter: Any, target: str) -> bool:
    patterns = (meter.get_option("run:omit") or []) + (meter.get_option("report:omit") or [])
    return any(
        fnmatch.fnmatch(target, pattern if pattern.startswith("*") else os.path.abspath(pattern))
        for pattern in patterns
    )


def has_statements(meter: Any, target: str) -> bool:
    _, statements, *_ = meter.analysis2(target)
    return bool(statements)


def aim(meter: Any, target: str) -> None:
    """The rest of the project's configuration, such as branches and exclusions, still applies."""
    meter.set_option("run:source", None)
    meter.set_option("run:source_pkgs", [])
    meter.set_option("run:parallel", False)
    meter.set_option("run:include", [re.sub(r"[][*]", "?", target)])


def coverage_of(meter: Any, target: str) -> dict[str, object]:
    with tempfile.NamedTemporaryFile("r") as report:
        meter.json_report([target], outfile=report.name)
        (lines,) = json.load(report)["files"].values()

    percent = lines["summary"]["percent_covered"]
    missing = set(lines["missing_lines"])
    statements = sorted(missing.union(lines["executed_lines"]))
    runs = [list(run) for left, run in itertools.groupby(statements, missing.__contains__) if left]
    return {"percent": percent, "uncovered": [[run[0], run[-1]] for run in runs]}


def measure(target: str) -> dict[str, object]:
    try:
        coverage, pytest = load_tools()
    except ModuleNotFoundError as missing:
        return {"missing": missing.name}

    meter = coverage.Coverage(data_file=None)
    aim(meter, target)
    if not has_statements(meter, target):
        return {"exempt": True}

    # As a wrapper, it comes before the hook of pytest-cov.
    pytest.hookimpl(hookwrapper=True)(Recorder.pytest_load_initial_conftests)
    recorder = Recorder(target)
    arguments = ["-qq", "--tb=short", "-o", f"cache_dir={tempfile.mkdtemp()}"]
    if any(fnmatch.fnmatch(os.path.basename(target), name) for name in TEST_FILES):
        arguments.append(target)

    meter.start()
    status = pytest.main(arguments, plugins=[recorder])
    meter.stop()

    if any(str(failure["cause"]).startswith("MemoryError") for failure in recorder.failures):
        raise MemoryError
    if recorder.failures:
        return {"failures": recorder.failures[:MAX_FAILURES]}
    if status not in WENT_WELL:
        sys.exit(status)
    if is_omitted(meter, target):
        return {"exempt": True}
    return {"passed": recorder.passed, **coverage_of(meter, target)}


def main() -> None:
    sys.argv[0] = "pytest"
    with os.fdopen(os.dup(1), "w") as output:
        os.dup2(2, 1)
        json.dump(measure(sys.argv.pop()), output)
    os._exit(0)  # a test may have left a thread behind


main()

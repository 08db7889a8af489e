"""Rules of the user's, as query files."""

import json

import pytest
from harness import Link, error_line
from harness.checking import check, places
from harness.enforcing import Enforcer

HEADER = "; languages: python\n; message: No.\n"
NO_PRINT = """\
; Scripts log; they do not print.
; rule: no-print
; languages: python
; severity: error
; message: Print is not for services: nobody reads it.
; suggestion: Use the logger.

(call function: (identifier) @name (#eq? @name "print")) @finding
"""


def with_rules(world, rules, code):
    world.write({".wardfs.json": json.dumps({"ruleFiles": list(rules)}), **rules, **code})


@pytest.mark.parametrize("saved", [
    NO_PRINT.encode(),
    NO_PRINT.replace("\n", "\r\n").encode("utf-8-sig"),
    NO_PRINT.encode("utf-16"),
    NO_PRINT.replace("severity:", "Severity :").encode(),
], ids=["plain", "windows", "utf-16", "typed"])
def test_a_query_file_is_a_rule_like_any_other(world, saved):
    code = "a = print(1)\nlog(1)\n# print(1)\nprint(1)  # noqa: no-print\n"
    with_rules(world, {"rules/a.scm": saved}, {"a.py": code, "b.js": "print(1)"})

    assert check(world, status=3)["violations"] == [{
        "file": "a.py", "line": 1, "column": 4, "severity": "error", "rule": "no-print",
        "message": "Print is not for services: nobody reads it.",
        "suggestion": "Use the logger.", "autoFixable": False,
    }]
    config = world.config_file({"disabledRules": ["no-print"]})
    assert not check(world, "--config", config, status=0)["violations"]


def test_predicates_hold_in_each_language_of_a_rule(world):
    rule = """; languages: JavaScript, jsx typescript, tsx
        ; message: No console.
        ((member_expression object: (_) @a property: (_) @b)
         (#match? @a "^con") (#not-any-of? @b "warn" "error"))
        """
    names = ["a.js", "a.jsx", "a.ts", "a.tsx"]
    code = "console.warn(1);\nicon.log(1);\nconsole.log(1);\n"
    with_rules(world, {"no-console.scm": rule}, dict.fromkeys(names, code))

    assert places(check(world, status=0)) == [(name, 3, "no-console") for name in names]


@pytest.mark.parametrize("name, text, cause", [
    ("a.scm", HEADER + "\n(call (identifer) @a)", "a.scm:4:8: an unknown type of node"),
    ("a.scm", HEADER + "(call callee: (_) @a)", "a.scm:3:7: an unknown field"),
    ("a.scm", HEADER + "(call", "a.scm:3:6: bad syntax"),
    ("a.scm", HEADER + '((call) @a (#like? @a "b"))', "#like? is unknown"),
    ("a.scm", HEADER + '((call) @a (#match? @a "("))', "regular expression"),
    ("a.scm", HEADER + "(call)", "@finding"),
    ("a.scm", HEADER + "([(call)? @a])*", "a.scm:3:15: a *, + or ?"),
    ("a.scm", HEADER + "(" * 9000, "nests too deeply"),
    ("a.scm", HEADER, "@finding"),
    ("a.scm", HEADER + "; severity: fatal\n", 'a.scm:3: unknown severity "fatal"'),
    ("a.scm", HEADER + "; rule: no-sql-injection\n", "is taken"),
    ("a.scm", "; languages: cobol\n", 'a.scm:1: unknown language "cobol"'),
    ("a.scm", "; message: No.\n(call) @a", "names no language"),
    ("a.scm", "; languages: python\n(call) @a", "has no message"),
    ("a.scm", HEADER + " " * 20000, "larger than 16 KiB"),
    ("My Rule.scm", HEADER + "(call) @a", "a rule's name"),
    ("a.scm", Link("../outside.scm"), "behind a link"),
    ("a.txt", HEADER + "(call) @a", "must end in .scm"),
], ids=range(18))
def test_a_wrong_rule_stops_the_command_with_its_cause(world, name, text, cause):
    with_rules(world, {name: text}, {})
    # tree-sitter leaks a few bytes when it refuses a field.
    leaks = {"LSAN_OPTIONS": "detect_leaks=0"} if "field" in cause else {}
    result = world.wardfs("check", check=False, env=leaks)
    assert result.returncode == 1
    assert name in error_line(result) and cause in error_line(result)


@pytest.mark.parametrize("query", [
    '((module (_) @a (_) @b (_) @c) (#eq? @a "never"))',
    '((module) @a (#match? @a "(?s)(?:a|[^a]){0,900}+[xz]"))',
], ids=["query", "regex"])
def test_a_rule_that_runs_away_is_stopped_and_the_others_answer(world, query):
    code = "eval(a)\n" + "a\n" * 3000 + "#" * 100_000
    with_rules(world, {"slow.scm": HEADER + query}, {"a.py": code})

    report = check(world, status=3)
    assert places(report) == [("a.py", 1, "no-code-injection")]
    [omission] = report["notRun"]
    assert omission["checker"] == "custom-rules" and "slow.scm" in omission["reason"]


def test_a_server_reports_a_wrong_rule_as_not_run_and_applies_the_others(world):
    with_rules(world, {"bad.scm": HEADER + "(nonsense) @a", "good.scm": NO_PRINT}, {})

    with Enforcer(world) as client:
        reply = client.enforce("a.py", code="print(1)\n", quick=True)
    assert [each["rule"] for each in reply["violations"]] == ["no-print"]
    [omission] = reply["notRun"]
    assert omission["agent"] == "custom-rules" and "bad.scm:3:2" in omission["reason"]

"""Which of ruff's rules stand beside wardfs's, and where the two mean the same.

Whether a place is comparable is decided from the code alone, and never from who reported it.
"""

import ast
import re
from collections.abc import Callable
from dataclasses import dataclass

from .modules import SUCCESSORS, Module, last_name


def same_line(module: Module, line: int) -> int:
    return line


def statement_line(module: Module, line: int) -> int:
    return module.statement(line).lineno


def definition_line(module: Module, line: int) -> int:
    return module.definition(line).lineno


@dataclass(frozen=True)
class Pair:
    title: str
    rules: str
    codes: str
    anchor: Callable[[Module, int], int] = same_line
    is_alike: Callable[[Module, int], bool] = lambda module, line: True


def _names_a_builtins_alias(module: Module, line: int) -> bool:
    """Ruff also knows aliases, such as Deque and Callable, whose successors need an import."""
    statement = module.statement(line)
    last = statement.body[0].lineno - 1 if hasattr(statement, "body") else statement.end_lineno
    return bool(SUCCESSORS.keys() & re.findall(r"\w+", module.text(line, max(line, last or 0))))


def _is_unquoted_use(module: Module, line: int) -> bool:
    """Ruff passes over the import of Optional or Union, and over one that holds a quoted name."""
    nodes = list(ast.walk(module.statement(line)))
    unions = [node for node in nodes if isinstance(node, ast.Subscript) and node.lineno == line]
    parts = (part for union in unions for part in ast.walk(union))
    return bool(unions) and not any(isinstance(getattr(part, "value", 0), str) for part in parts)


def _is_in_public_module(module: Module, line: int) -> bool:
    """For ruff nothing is public in a module such as _a.py."""
    return not re.search(r"/_(?!_\w+__\.py)", module.name)


def _docstring(module: Module, line: int) -> str:
    return ast.get_docstring(module.definition(line)) or ""


def _has_args_section(module: Module, line: int) -> bool:
    """Ruff asks for no such section, and only checks one that is there."""
    return bool(re.search(r"^Args:$", _docstring(module, line), re.M))


def _contains(node: ast.AST, *kinds: type) -> bool:
    return any(isinstance(inner, kinds) for inner in ast.walk(node))


def _has_plain_result(module: Module, line: int) -> bool:
    """Ruff skips stubs, and misses a summary that says "Return" if white space comes before it."""
    function = module.definition(line)
    is_stub = all(isinstance(node, (ast.Expr, ast.Pass, ast.Raise)) for node in function.body)
    summary = ast.get_docstring(function, clean=False) or ""
    return not is_stub and not re.match(r"\s+(Return|Yield)", summary)


def _raises_only_classes(module: Module, line: int) -> bool:
    """Ruff also wants what the function catches itself, and helpers that make an exception."""
    function = module.definition(line)
    raised = [node.exc for node in ast.walk(function) if isinstance(node, ast.Raise)]
    return not _contains(function, ast.Try) and all(
        last_name(node)[:1].isupper() for node in raised
    )


def _is_plain_function(module: Module, line: int) -> bool:
    """Ruff skips one with *args, and objects to "Returns: None" and to a generator's Returns.

    It also reads prose under "Arguments:" as names.
    """
    function = module.definition(line)
    return not (
        re.search(r"Arguments:|Returns:\s+None", _docstring(module, line))
        or _contains(function, ast.Yield, ast.YieldFrom)
        or getattr(function, "args").vararg
    )


def _is_given_from_outside(*callees: str) -> Callable[[Module, int], bool]:
    """Ruff reports every call. wardfs allows constants and numbers, and follows local names."""

    def is_alike(module: Module, line: int) -> bool:
        for call in ast.walk(module.statement(line)):
            if (
                isinstance(call, ast.Call)
                and call.args
                and ast.unparse(call.func).startswith(callees)
            ):
                given = call.args[0]
                is_local = isinstance(given, ast.Name) and module.assigns(line, given.id)
                is_maybe = any(
                    k.arg == "shell" and isinstance(k.value, ast.Name) for k in call.keywords
                )
                return not (
                    isinstance(given, ast.Constant)
                    or is_local
                    or is_maybe
                    or "%d" in ast.unparse(given)
                )
        return False

    return is_alike


def _builds_and_runs_sql(module: Module, line: int) -> bool:
    """Ruff reports where four kinds of query are built; wardfs where any is run."""
    code = ast.unparse(module.statement(line))
    return bool(re.search(r"execute\w*\(f?['\"]+(select|insert|update|delete)", code, re.I))


def _holds_a_random_string(module: Module, line: int) -> bool:
    """Ruff goes by the name alone, as in `token = "comma"`; wardfs by the value too."""
    code = ast.unparse(module.statement(line))
    return bool(re.search(r"= ?'(?=\w*\d)(?=\w*[A-Za-z])\w{12,}'", code))


PAIRS = (
    Pair(
        "Legacy built-ins",
        "no-legacy-list no-legacy-dict no-legacy-typing",
        "UP006 UP035",
        statement_line,
        _names_a_builtins_alias,
    ),
    Pair(
        "Legacy unions",
        "no-legacy-optional no-legacy-union",
        "UP007 UP045",
        is_alike=_is_unquoted_use,
    ),
    Pair("Parameter types", "require-param-type", "ANN001 ANN002 ANN003"),
    Pair("Return types", "require-return-type", "ANN201 ANN202 ANN204 ANN205 ANN206"),
    Pair("Any", "no-any-type", "ANN401"),
    Pair(
        "Docstrings", "require-docstring", "D101 D102 D103 D106 D107", is_alike=_is_in_public_module
    ),
    Pair("Args", "require-args-section", "D417", definition_line, _has_args_section),
    Pair("Returns", "require-returns-section", "DOC201 DOC402", definition_line, _has_plain_result),
    Pair("Raises", "require-raises-section", "DOC501", definition_line, _raises_only_classes),
    Pair(
        "Stale sections",
        "no-stale-docstring",
        "DOC102 DOC202 DOC403",
        definition_line,
        _is_plain_function,
    ),
    Pair(
        "Secrets", "no-hardcoded-secrets", "S105 S106 S107", statement_line, _holds_a_random_string
    ),
    Pair("SQL", "no-sql-injection", "S608", statement_line, _builds_and_runs_sql),
    Pair(
        "Commands",
        "no-command-injection",
        "S602 S605",
        statement_line,
        _is_given_from_outside("os.", "subprocess."),
    ),
    Pair(
        "Code",
        "no-code-injection",
        "S102 S307",
        statement_line,
        _is_given_from_outside("eval", "exec"),
    ),
)
CODES = [code for pair in PAIRS for code in pair.codes.split()]

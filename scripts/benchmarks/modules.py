"""A module as Python's own parser sees it."""

import ast
from collections.abc import Iterator

Function = ast.FunctionDef | ast.AsyncFunctionDef

SUCCESSORS = {name: name.lower() for name in "List Dict Set FrozenSet Tuple Type".split()}
LEGACY = {*SUCCESSORS, "Optional", "Union"}


def last_name(node: ast.AST | None) -> str:
    if isinstance(node, ast.Call):
        node = node.func
    return str(getattr(node, "attr", "") or getattr(node, "id", ""))


class Module:
    def __init__(self, name: str, source: bytes) -> None:
        self.name = name
        self.source = source
        self._lines = source.splitlines()
        nodes = ast.walk(ast.parse(source))
        self._statements = [node for node in nodes if isinstance(node, ast.stmt)]

    def text(self, first: int, last: int) -> str:
        lines = self._lines[slice(first - 1, last)]
        return b"\n".join(lines).decode(errors="replace")

    def _around(self, line: int) -> Iterator[ast.stmt]:
        """The innermost comes first."""
        for node in reversed(self._statements):
            if node.lineno <= line <= (node.end_lineno or 0):
                yield node

    def statement(self, line: int) -> ast.stmt:
        return next(self._around(line), ast.Pass(lineno=line, end_lineno=line))

    def definition(self, line: int) -> Function | ast.ClassDef:
        kinds = (ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef)
        return next(node for node in self._around(line) if isinstance(node, kinds))

    def assigns(self, line: int, name: str) -> bool:
        """Whether the outermost statement around LINE gives NAME a value."""
        *_, outermost = self._around(line)
        names = (node for node in ast.walk(outermost) if isinstance(node, ast.Name))
        return any(node.id == name and isinstance(node.ctx, ast.Store) for node in names)

    def essence(self) -> str:
        """The same for modules that differ only in the spelling of types."""
        return ast.dump(_Speller().visit(ast.parse(self.source)))


def _choices(node: ast.AST) -> list[ast.AST]:
    if isinstance(node, ast.Set):
        return [choice for item in node.elts for choice in _choices(item)]
    return [node]


def _union(*nodes: ast.AST) -> ast.AST:
    unique = {ast.dump(choice): choice for node in nodes for choice in _choices(node)}
    choices = [unique[key] for key in sorted(unique)]
    return ast.Set(choices) if len(choices) > 1 else choices[0]


class _Speller(ast.NodeTransformer):
    def __init__(self) -> None:
        self._aliases: dict[str | None, str] = {}

    def visit_Name(self, node: ast.Name) -> ast.AST:
        name = self._aliases.get(node.id, node.id)
        return ast.Name(SUCCESSORS.get(name, name))

    def visit_Attribute(self, node: ast.Attribute) -> ast.AST:
        return (
            ast.Name(SUCCESSORS[node.attr]) if node.attr in SUCCESSORS else self.generic_visit(node)
        )

    def visit_Constant(self, node: ast.Constant) -> ast.AST:
        """A string may be a quoted type."""
        if isinstance(node.value, str) and len(node.value) < 500:
            try:
                return ast.Constant(ast.dump(self.visit(ast.parse(node.value, mode="eval"))))
            except (SyntaxError, ValueError):
                pass
        return node

    def visit_BinOp(self, node: ast.BinOp) -> ast.AST:
        self.generic_visit(node)
        return _union(node.left, node.right) if isinstance(node.op, ast.BitOr) else node

    def visit_Subscript(self, node: ast.Subscript) -> ast.AST:
        self.generic_visit(node)
        if last_name(node.value) == "Optional":
            return _union(node.slice, ast.Constant(None))
        if last_name(node.value) == "Union":
            return _union(*getattr(node.slice, "elts", [node.slice]))
        return node

    def visit_ImportFrom(self, node: ast.ImportFrom) -> ast.AST | None:
        if node.module in ("typing", "typing_extensions"):
            self._aliases |= {alias.asname: alias.name for alias in node.names}
            node.names = [alias for alias in node.names if alias.name not in LEGACY]
        return node if node.names else None

    def visit_Pass(self, node: ast.Pass) -> None:
        return None

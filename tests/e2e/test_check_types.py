"""The in-process rules of type-enforcer, and their fixes."""

import ast
import random
import typing
from textwrap import dedent

from harness.marks import expect_marks, report_on

LEGACY = {
    "plain.py": """
        from typing import Dict, List, Sequence  #! no-legacy-dict, no-legacy-list
        from typing import (
            FrozenSet,  #! no-legacy-typing
            Optional,  #! no-legacy-optional
            Set,  #! no-legacy-typing
            Tuple,  #! no-legacy-typing
            Type,  #! no-legacy-typing
            Union,  #! no-legacy-union
        )
        a: Dict[str, List[int]]  #! no-legacy-dict, no-legacy-list
        b: Optional[Set[int]]  #! no-legacy-optional, no-legacy-typing
        c: Union[Tuple, Sequence[int]]  #! no-legacy-union, no-legacy-typing
        d: "Sequence[Type[int]]"  #! no-legacy-typing
        E = FrozenSet[int]  #! no-legacy-typing
        is_union = a is Union
    """,
    "aliased.py": """
        import os, typing
        import typing as t
        from typing_extensions import List as L  #! no-legacy-list
        a: typing.Dict[str, t.Optional[int]]  #! no-legacy-dict, no-legacy-optional
        b: L[int]  #! no-legacy-list
        c: "t.List[int]"  #! no-legacy-list
        d: t.Sequence[os.List]
    """,
    "star.py": """
        from typing import *
        a: List[int]  #! no-legacy-list
    """,
    "scoped.py": """
        def f() -> None:
            from typing import List  #! no-legacy-list
            a: List[int]  #! no-legacy-list
        def g(x: List) -> None: ...
    """,
    "shadowed.py": """
        from typing import List  #! no-legacy-list
        def f(List: int) -> None:
            print(List, [List for _ in ()])
        def g() -> None:
            class List: ...
            a: List
            print(f(List=1), g.List)
        print([List for List in ()], lambda List: List)
    """,
    "others.py": '''
        """from typing import List"""
        # from typing import Dict
        from ast import List, Dict
        from .typing import Optional
        from my.typing import Set
        from typing import Literal, Annotated, Tuple  #! no-legacy-typing
        a: List[Optional[Set]] = "Tuple[int]"  # Tuple[int]
        b: Literal["Tuple"]
        c: Annotated[int, "Tuple"]
        d: "Literal['Tuple']"
    ''',
}

ANNOTATIONS = {
    "functions.py": """
        def typed(a: int, /, b: int = 1, *c: int, d: int, **e: int) -> None: ...
        async def bare():  #! require-return-type
            def nested(x) -> None: ...  #! require-param-type
            return lambda y: y
        def wrapped(
            a,  #! require-param-type
            b=1,  #! require-param-type
            *c,  #! require-param-type
            **d,  #! require-param-type
        ) -> None: ...
        def outside(self, *, a: int) -> None: ...  #! require-param-type
        # def commented(a): ...
    """,
    "methods.PYI": """
        class A:
            def __init__(this): ...  #! require-return-type
            if True:
                @classmethod
                def make(cls, a) -> None: ...  #! require-param-type
            @staticmethod
            def alone(a) -> None: ...  #! require-param-type
            def starred(*args) -> None: ...  #! require-param-type
            def outer(self) -> None:
                def inner(a) -> None: ...  #! require-param-type
    """,
    "overloads.py": """
        @typing.overload
        def f(a: int) -> int: ...
        @overload
        def f(a) -> str: ...  #! require-param-type
        def f(a): ...
        @no_type_check
        def g(a): ...
    """,
    "any.py": """
        import typing as t
        from typing import Annotated, Any, Any as Whatever
        def a(x: Any) -> t.Any: ...  #! no-any-type, no-any-type
        def b(*x: Whatever, y: "Any" = 1) -> None: ...  #! no-any-type, no-any-type
        def c(x: Any | None) -> Annotated[Any, 1]: ...  #! no-any-type, no-any-type
        def d(x: list[Any], y: "dict[str, Any]", z: object = Any) -> t.Callable[..., Any]: ...
        @override
        def e(x: Any) -> Any: ...
        f: Any = 1
    """,
    "own_any.py": """
        from typing import Sequence
        class Any: ...
        def f(x: Any) -> Sequence[int]: ...
    """,
}

FIXES = [
    ("from typing import List\na: List[int]\n", "a: list[int]\n"),
    (
        "from typing import Dict, Any, List\na: Dict[Any, List]\n",
        "from typing import Any\na: dict[Any, list]\n",
    ),
    ("from typing import Any, Dict, List\n", "from typing import Any\n"),
    ("from typing import Dict, List, Any  # why\n", "from typing import Any  # why\n"),
    (
        "from typing import (\n    Any,  # why\n    Dict,\n    List\n)\n",
        "from typing import (\n    Any,  # why\n)\n",
    ),
    (
        "from typing import List, Optional, Union\na: Union[None, List[Optional[A]], B]\n",
        "a: list[A | None] | B | None\n",
    ),
    ("import typing\na: typing.Optional[A | None]\n", "import typing\na: A | None\n"),
    (
        "import typing as t\ndef f(a: t.Union[\n  int,\n  str,\n]) -> 't.Tuple[()]': ...\n",
        "import typing as t\ndef f(a: int | str) -> 'tuple[()]': ...\n",
    ),
    ("from typing import Dict as D\nRow = D[str, int]\n", "Row = dict[str, int]\n"),
    ("if A:\n    from typing import List\n", "if A:\n    pass\n"),
    ("if A:\n  from typing import List\n  from typing import Dict\n", "if A:\n  pass\n"),
    ("if A: from typing import List\nb = 1\n", "if A: pass\nb = 1\n"),
    ("from typing import List; b = 1\n", "pass; b = 1\n"),
    ("from typing import List\n'no docstring'\n", "pass\n'no docstring'\n"),
    ("from typing import List  # why\nb = 1", "# why\nb = 1"),
    (
        'from typing import List\ndef f() -> None:\n  """List it."""\n',
        'def f() -> None:\n  """List it."""\n',
    ),
    (
        "from typing import List\na: List\nb: List  # noqa\n",
        "from typing import List\na: list\nb: List  # noqa\n",
    ),
    (
        "from typing import Type\nclass A:\n  type = 1\n  def f(self) -> None:\n    a: Type\n",
        "class A:\n  type = 1\n  def f(self) -> None:\n    a: type\n",
    ),
]

# What is imported, and code that a fix would break or change in meaning.
UNSAFE = [
    ("Optional", "a: Optional['A']"),
    ("Optional", "a: 'Optional[A]'"),
    ("Optional", "a: Optional[callable]"),
    ("Optional", "a: Optional[threading.Lock]"),
    ("Optional", "class A:\n  date: Optional[date] = None"),
    ("Optional", "class A:\n  B: Optional[B] = Field(None)"),
    ("Optional", "class A:\n  def time(self) -> None: ...\n  a: Optional[time]"),
    ("Optional", "try: from b import B\nexcept ImportError: B = None\na: Optional[B]"),
    ("Optional", "import datetime\na: Optional[datetime]"),
    ("Union", "B = 'C'\na: Union[B, int]"),
    ("Optional", "a: Optional[None]"),
    ("Optional", "a: Optional[A] | 'B'"),
    ("Optional", "a: Optional[A\n| B]"),
    ("Optional", "a: Optional[A  # why\n]"),
    ("Optional", "a = Optional[b].__args__"),
    ("Union", "a: Union[*Ts]"),
    ("Union", "a: Union[None, None]"),
    ("Union", "a = b is Union"),
    ("List", "a = b is List"),
    ("List", "a: List[T][int]"),
    ("List", "type(a).b = List"),
    ("List", "class A(List[T]): ..."),
    ("List", "list = 1\na: List"),
    ("List", "from b import list\na: List"),
    ("List", "def f(list: int) -> None:\n  a: List"),
    ("List", "__all__ = ['List']"),
    ("List", "a = cast('List[int]', b)"),
    ("List", "a = []  # type: List[int]"),
    ("List", "'''\n>>> List\n'''"),
    ("List", "List = None"),
    ("List as List", ""),
    ("Type", "class A:\n  def type(self) -> None: ...\n  a: Type"),
]


def fix(world, sources):
    samples = {f"f{number}.py": source for number, source in enumerate(sources)}
    report_on(world, samples, "--fix", "--checkers=type-enforcer")
    assert report_on(world, {}, "--fix", "--checkers=type-enforcer")["statistics"]["fixed"] == 0
    return [(world.workspace / name).read_bytes() for name in samples]


def test_legacy_names_are_found_however_they_came_in(world):
    expect_marks(world, LEGACY, "type-enforcer")


def test_missing_annotations_and_any(world):
    expect_marks(world, ANNOTATIONS, "type-enforcer")


def test_fixes(world):
    assert fix(world, [before for before, _ in FIXES]) == [after.encode() for _, after in FIXES]


def test_no_fix_is_offered_where_the_meaning_could_change(world):
    samples = {
        f"f{n}.py": f"from typing import {name}\n{code}\n" for n, (name, code) in enumerate(UNSAFE)
    }
    samples["package/__init__.py"] = "from typing import List\n"
    found = report_on(world, samples, "--checkers=type-enforcer")["violations"]
    assert {item["file"] for item in found} == set(samples)
    assert [item for item in found if item["autoFixable"] or item["rule"] == "syntax-error"] == []


def test_fixes_keep_the_way_a_file_was_saved(world):
    def saved(code):
        latin = "# -*- coding: latin-1 -*-\n" + code
        return [
            code.encode("utf-8-sig"),
            code.replace("\n", "\r\n").encode(),
            code.replace("\n", "\r").encode(),
            code.replace("é\n", "é\r\n").encode(),
            latin.encode("latin-1"),
            code.encode("utf-16"),
        ]

    before = "# é\nfrom typing import List, Optional\né: Optional[List[\n  int]] = 'é'\n\f\n"
    assert fix(world, saved(before)) == saved("# é\né: list[\n  int] | None = 'é'\n\f\n")


def test_a_file_that_does_not_parse_is_not_fixed(world):
    broken = ["from typing import List\na: List = (\n", "from typing import List\n a: List\n"]
    assert fix(world, broken) == [source.encode() for source in broken]


def random_type(dice, depth):
    if depth == 0:
        return dice.choice(["int", "str", "None", "A", "'A'", "T", "Optional[len]"])
    a, b = (random_type(dice, dice.randrange(depth)) for _ in range(2))
    form = dice.choice(
        [f"List[{a}]", f"Dict[{a}, {b}]", f"Optional[{a}]", f"Union[{a}, {b}]"]
        + [f"Tuple[{a}, ...]", f"Union[\n{a},\n{b},\n]", f"Callable[[{a}], {b}]"]
    )
    return dice.choice(["", "t."]) + form


def meaning(hint):
    origin, arguments = typing.get_origin(hint), typing.get_args(hint)
    if isinstance(hint, list):
        return tuple(map(meaning, hint))
    if origin in (typing.Union, type(int | str)):
        choices = frozenset(map(meaning, arguments))
        return choices if len(choices) > 1 else next(iter(choices))
    if origin:
        return origin, tuple(map(meaning, arguments))
    names = {None: "NoneType", "A": "A", ...: "..."}
    return names.get(hint) or getattr(hint, "__forward_arg__", None) or hint.__name__


def evaluate(source):
    names = {}
    exec(compile(ast.parse(source), "sample", "exec"), names)
    return meaning(names["__annotations__"]["a"])


def test_fixed_annotations_evaluate_to_the_same_types(world):
    dice = random.Random(8)
    head = """
        import typing as t
        from typing import Callable, Dict, List, Optional, Tuple, Union
        T = t.TypeVar("T")
        class A: ...
    """
    sources = [f"{dedent(head)}a: {random_type(dice, 4)}\n" for _ in range(150)]
    fixed = fix(world, sources)
    assert [evaluate(source) for source in fixed] == [evaluate(source) for source in sources]
    assert not any(b"List" in source for source in fixed)
    assert sum(b" | " in source for source in fixed) > 50

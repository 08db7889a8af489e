"""What all checkers share: reading files, syntax errors, silencing, settings and limits."""

import ast
import json
import random
import sysconfig
from pathlib import Path
from textwrap import dedent

from harness.marks import expect_marks, report_on
from test_check_docs import ARGUMENTS, EXCEPTIONS, RESULTS
from test_check_types import LEGACY

CODE = """from typing import List
class É:
\t"Told."
\tdef é(self, a: List, b) -> \\
\t\tNone:
\t\tpass
"""

BROKEN = {
    "operand.py": "a = 1\nb = * 2 *  #! syntax-error\n",
    "bracket.py": "a = 1\ndef f(:  #! syntax-error\n    pass\n",
    "indent.py": "a = 1\n  b = 2  #! syntax-error\n",
    "dedent.py": "if a:\n    if b:\n        c\n      d  #! syntax-error\n",
    "tabs.py": "if a:\n\tb\n        c  #! syntax-error\n",
    "empty.py": "if a:  #! syntax-error\nb = 1\n",
    "stray.py": "if a:\n    b\nc\nelse:  #! syntax-error\n    d\n",
    "defaults.py": "class A[T: int = str, *Ts = B]: ...\ntype C[T = int] = T\ndef f[T=A](a=1): ...",
    "template.py": "cursor.execute(t'select {a}', rt'\\{b}', f'{c:=^9}')\n",
    "outdented.py": "def f():\n    a = (b +\n  c)  # it's (\n    return '(', a\n",
    "annotation.py": "a: A[B] C = 1  #! syntax-error\n",
    "python2.py": "print 'a'  #! syntax-error\n",
    "sound.py": "print >> a, b\nif a: b; c\nelse:\n\f  d; \\\n e\n   # f\n  g\n",
}

# Sound code that the grammars do not know. Each line is a file, in which ¶ ends a line.
NEWER = {
    "py": r"""
        a = t"{b["("]} {c!r:>{d}}" + f"{e:=+9,.2f} {f["g"]}"
        try: a¶except A, B, c.D: b¶try: a¶except* A, B: b
        a = *(b), *[c]; d = b'\u' + b'\N'
        class A:¶    @a¶# @b¶    def f(self): ...
        z: A[B][C] = 1¶b: A[B] | C[D][E] = 1¶type F = A[B].C[D]
        a: A[B] if c else D
        def f(a: A[:, 3], b: list[A[B](c)] = 1) -> tuple[int, *d.E[F]]: ...
        class A[T: B[C][D]]:¶    a: Annotated[¶        int, LIMITS["a"] + 1¶    ]
    """,
    "ts": r"""
        interface A<in out T, in U = 1, /** b */ out V> {}
        export default function (): A;
        let a: import("a").B<C>[] = await load<typeof import("./a")>();
        declare module "a" {¶  global {¶    var b: C;¶  }¶}
        export type * from "a"; export import b = require("b");
        interface A {¶  (a: B): C¶  <T>(a: T): D¶  in: E¶  abstract: F¶}
        const A = styled.div<{ b: C<D>; e: () => F }>`color: ${g}`;
        type A = [symbol: string, any?: number];
        abstract class A { abstract override readonly b: C; static [d: string]: E }
        using a: B = c(); using = 1;
    """,
    "tsx": """
        <a href="?b=1&c=2" className="[&_svg]:size-4">R&D</a>;
        <code>a && b</code>;
    """,
    "js": r"""
        export { a } from "a" with { type: "json" }; import b from "b" assert { type: "json" };
        import defer * as a from "a"; await using b = c();
        class A { static accessor b = String.raw`C:\users` }
    """,
}

SILENCED = {
    "comments.py": """
        def a(x): ...  # noqa
        def b(x): ...  # NOQA:require-param-type,ANN201
        def c(x): ...  # type: ignore # noqa: E501, ANN001 why  #! require-return-type
        def d(x="# noqa") -> None: ...  #! require-param-type
        def e(x) -> None: ...  # no noqa here  #! require-param-type
        def f(x) -> None: ...  # noqa: ANN0011  #! require-param-type
        from typing import (  # noqa: UP035
            List,
        )
    """,
}


def summary(report):
    return [
        (item["line"], item["column"], item["rule"], item["message"])
        for item in report["violations"]
    ]


def configured(world, **settings):
    path = world.root / "settings.json"
    path.write_text(json.dumps(settings))
    return f"--config={path}"


def test_a_file_gives_the_same_findings_however_it_was_saved(world):
    code = "#\n" + CODE
    files = {
        "clean.py": code.encode(),
        "bom.py": code.encode("utf-8-sig"),
        "crlf.py": code.replace("\n", "\r\n").encode(),
        "cr.py": code.replace("\n", "\r").encode(),
        "feed.py": ("\f\n" + CODE).encode(),
        "latin.py": ("# vim: set fileencoding=Latin_1 :\n" + CODE).encode("latin-1"),
        "wide.py": code.encode("utf-16"),
        "UPPER.PY": code.encode(),
        "no end.pyw": code.rstrip().encode(),
    }
    found = report_on(world, files)["violations"]
    by_file = {
        name: summary({"violations": [v for v in found if v["file"] == name]}) for name in files
    }
    assert (5, 22, "require-param-type", "Parameter `b` has no type") in by_file["clean.py"]
    assert by_file == dict.fromkeys(files, by_file["clean.py"])


def test_syntax_errors_are_findings(world):
    expect_marks(world, BROKEN, "security-scanner")


def test_code_that_is_newer_than_the_grammars_is_read_whole(world):
    samples = {
        f"{number}.{extension}": line.strip().replace("¶", "\n") + "\neval(a)  "
        + ("#! no-code-injection" if extension == "py" else "//#! no-code-injection")
        for extension, lines in NEWER.items()
        for number, line in enumerate(lines.strip().split("\n"))
    }
    samples["inside.py"] = 't"{eval(a)}"  #! no-code-injection'
    samples["broken.ts"] = "interface A<out T> {}\nlet a = ;  //#! syntax-error"
    expect_marks(world, samples, "security-scanner")


def test_a_node_may_have_very_many_children(world):
    samples = {"comments.js": "//\n" * 70_000, "open.js": "(" * 70_000 + "//#! syntax-error"}
    expect_marks(world, samples, "security-scanner")


def test_many_syntax_errors_take_little_memory(world):
    def peak(lines):
        world.write({"a.ts": "let = = ;\n" * lines})
        script = (
            "import resource, subprocess, sys\n"
            "assert subprocess.run(sys.argv[1:], capture_output=True).returncode == 3\n"
            "print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"
        )
        quick_reuse = {"ASAN_OPTIONS": "quarantine_size_mb=0"}
        command = ["/usr/bin/python3", "-c", script, world.binary, "check"]
        return int(world.run(*command, env=quick_reuse).stdout)

    assert peak(4000) < 4 * peak(1000)


def test_each_language_has_its_grammar(world):
    typed, markup = "let a: number = 1;\n", "const a = <b>{1}</b>;\n"
    sound = {"a.mjs": markup, "b.JSX": markup, "c.cts": typed + "<T>a;\n", "d.tsx": typed + markup}
    broken = {"e.cjs": typed, "f.ts": markup, "g.py": b"a = 'caf\xe9'\n"}
    found = report_on(world, sound | broken | {"h.txt": "(("})["violations"]
    assert {(item["file"], item["rule"]) for item in found} == {
        (name, "syntax-error") for name in broken
    }


def test_the_rest_of_a_broken_file_is_still_checked(world):
    found = report_on(world, {"a.py": "def _f(a) -> None: ...\nb = = 1\n"})["violations"]
    assert [item["rule"] for item in found] == ["require-param-type", "syntax-error"]


def test_comments_silence_findings(world):
    expect_marks(world, SILENCED, "type-enforcer")
    after_docstring = 'def f():\n    """Do it.\n    """  # noqa: DOC201\n    return 1\n'
    assert (
        report_on(world, {"a.py": after_docstring}, "--checkers=doc-validator", "a.py")[
            "violations"
        ]
        == []
    )


def test_settings_switch_off_and_regrade(world):
    def grades(**settings):
        report = report_on(world, {"a.py": "def f(a): ...\n"}, configured(world, **settings))
        return {item["rule"]: item["severity"] for item in report["violations"]}

    assert grades(disabledRules=["doc-validator", "require-param-type"]) == {
        "require-return-type": "error"
    }
    regraded = {"infoRules": ["type-enforcer"], "warningRules": ["require-param-type"]}
    assert grades(**regraded) == {
        "require-docstring": "error",
        "require-param-type": "warning",
        "require-return-type": "info",
    }

    own = {"errorRules": ["require-return-type"], "disabledRules": ["require-docstring"]}
    world.write({".wardfs.json": json.dumps(own | {"infoRules": ["require-docstring"]})})
    assert grades(**regraded) == {
        "require-docstring": "error",
        "require-param-type": "warning",
        "require-return-type": "error",
    }


def test_a_misspelt_rule_is_pointed_out(world):
    flag = configured(
        world, disabledRules=["require-docstrings", "reportMissingImports", "pyright"]
    )
    (warning,) = [
        line for line in world.wardfs("check", flag).stderr.splitlines() if "disabledRules" in line
    ]
    assert '"require-docstrings"' in warning and '"require-docstring"' in warning


def test_what_is_past_a_limit_is_not_run(world):
    files = {
        "large.py": b"#" * (8 * 2**20 + 1),
        "binary.py": b"a\0",
        "unknown.py": b"# coding: klingon\n",
        "false.py": b"# coding: ascii\n'\xe9'\n",
        "deep.py": "from typing import List\na: " + "List[" * 5000 + "int" + "]" * 5000,
    }
    not_run = report_on(world, files, "--checkers=type-enforcer")["notRun"]
    reasons = {item["file"]: item["reason"] for item in not_run}
    words = ["8 MiB", "NUL", "klingon", "not in ascii", "too deeply"]
    assert all(word in reasons[name] for name, word in zip(files, words, strict=True)), reasons


def test_the_standard_library_is_checked_whole(world):
    library = Path(sysconfig.get_path("stdlib"))
    files = {str(path.relative_to(library)): path.read_bytes() for path in library.rglob("*.py")}
    report = report_on(world, files)
    assert report["statistics"]["files"] == len(files) > 500
    assert report["notRun"] == []
    assert [item for item in report["violations"] if item["rule"] == "syntax-error"] == []


def test_parsing_gives_up_in_time(world):
    # The grammar reads all the comments ahead anew for each of them.
    files = {"a.py": "if a:\n" + " # b\n" * 100_000 + " c\n"}
    (omission,) = report_on(world, files, "--checkers=type-enforcer")["notRun"]
    assert "takes too long" in omission["reason"]


def test_damaged_code_is_survived_and_sound_code_never_called_broken(world):
    dice = random.Random(8)
    sources = [dedent(code) for code in [*LEGACY.values(), ARGUMENTS, RESULTS, EXCEPTIONS]]
    files = {}
    for number in range(300):
        source = dice.choice(sources)
        at = dice.randrange(len(source))
        insertion = dice.choice(["", "", " ", "\n", "\t", "(", "]", '"', ":", ",", "é", "\\\n"])
        end = at + dice.randrange(4)
        files[f"f{number}.py"] = (source[:at] + insertion + source[end:]).encode()

    def parses(source):
        try:
            return bool(ast.parse(source))
        except SyntaxError:
            return False

    sound = {name for name, source in files.items() if parses(source)}
    report = report_on(world, files, "--fix")
    broken = {item["file"] for item in report["violations"] if item["rule"] == "syntax-error"}
    assert report["notRun"] == [] and report["statistics"]["fixed"] > 0
    assert sound & broken == set()
    assert len(broken) > 0.9 * (len(files) - len(sound)) > 50
    assert all(parses((world.workspace / name).read_bytes()) for name in sound)

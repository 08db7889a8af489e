"""The rules of doc-validator."""

from harness.marks import expect_marks, report_on

PRESENCE = {
    "public.py": '''
        async def bare(): ...  #! require-docstring
        @decorated(1)
        def blank():  #! require-docstring
            """ """
        def formatted():  #! require-docstring
            f"""Not a docstring."""
        def commented():
            # A comment may come first.
            r"Told."
            def nested(): ...
        def _private(): ...
        class A:  #! require-docstring
            def __init__(self): ...  #! require-docstring
            def __repr__(self): ...
            class Inner: ...  #! require-docstring
            @property
            def size(self): ...  #! require-docstring
            @size.setter
            def size(self, value): ...
            @typing.override
            def inherited(self): ...
            @overload
            def either(self): ...
        class _B:
            def method(self): ...
    ''',
    "listed.py": """
        __all__ = ["a"]
        __all__ += ("b",)
        __all__.append("c")
        def a(): ...  #! require-docstring
        def b(): ...  #! require-docstring
        def c(): ...  #! require-docstring
        def d(): ...
    """,
    "computed.py": """
        __all__ = ["a"] + other.__all__
        def b(): ...  #! require-docstring
    """,
    "stub.pyi": "def a(): ...",
}

ARGUMENTS = '''
    def whole(a, b, c, args, _unused, *rest, **more):
        """Do it.

        Args:
            args:
                Goes on, and
                looks: like an entry.
            a, b (dict(str, int)): Both.
            *rest: The rest.

        Keyword Args:
            c: One.
            **more: More.
            colour: Goes to more.
        """
    async def none(a):  #! require-args-section
        """Do it with a: b."""
    def partly(a, b):  #! require-args-section
        """Do it.

        Args:
            a: One.

        Example:
            b: Not here.
        """
    def renamed(new):  #! require-args-section, no-stale-docstring
        """Do it.

        Args:
            old: One.
        """
    def flat(a):
        """Do it.

        Arguments:
        a: One.

        Usage (for instance):
        """
    class A:
        """A class."""
        def method(self, a):
            """Args:
            \ta: One."""
        @staticmethod
        def alone(a):  #! require-args-section
            """Do it."""
'''

RESULTS = '''
    def told() -> int:
        """Count.

        Returns:
            The count.
        """
        return 1
    def summary() -> int:
        """Returns the count."""
    def inline():
        """Count.

        Returns: The count.
        """
        return 1
    def annotated() -> int:  #! require-returns-section
        """Count returns."""
    def plain():  #! require-returns-section
        """Count."""
        if a:
            return 1
    def nothing() -> None:
        """Do it."""
    def never() -> typing.NoReturn:
        """Stop."""
    def inner_only():
        """Do it."""
        def inner():
            yield 1
            return 1
        print(lambda: (yield 1))
        return None
    @functools.cached_property
    def size() -> int:
        """The size."""
    def generator() -> Iterator[int]:  #! require-returns-section
        """Count.

        Returns:
            Counts.
        """
        a = [(yield 1)]
    async def told_generator() -> AsyncIterator[int]:
        """Count.

        Yields:
            Counts.
        """
        yield 1
    def context() -> Iterator[None]:
        """Hold it."""
        yield
    def stale():  #! no-stale-docstring, no-stale-docstring
        """Do it.

        Returns:
            The count.

        Yields:
            Counts.
        """
        print(1)
    def stub():
        """Count.

        Returns:
            The count.
        """
        raise NotImplementedError
    def says_none():
        """Do it.

        Returns:
            None.
        """
        print(1)
'''

EXCEPTIONS = '''
    def told():
        """Do it.

        Raises:
            errors.Refused: If so.
            KeyError, OSError: From further down.
        """
        raise Refused from None
        raise a.KeyError("b")
    def untold():  #! require-raises-section
        """Do it."""
        if a:
            raise ValueError("b")
    def partly():  #! require-raises-section
        """Do it.

        Raises:
            ValueError: If so.
        """
        try:
            raise ValueError
        except (ValueError, KeyError):
            raise
    def caught():
        """Do it."""
        try:
            raise ValueError
        except ValueError as error:
            raise error
        except BaseException:
            raise
        def inner():
            raise KeyError
    def not_caught():  #! require-raises-section
        """Do it."""
        try:
            pass
        except ValueError:
            pass
        else:
            raise ValueError
'''


def test_what_is_public_needs_a_docstring(world):
    expect_marks(world, PRESENCE, "doc-validator")


def test_sections_must_match_the_code(world):
    samples = {"arguments.py": ARGUMENTS, "results.py": RESULTS, "exceptions.py": EXCEPTIONS}
    expect_marks(world, samples, "doc-validator")


def test_messages_name_what_is_wrong(world):
    samples = {"arguments.py": ARGUMENTS, "exceptions.py": EXCEPTIONS}
    found = report_on(world, samples, "--checkers=doc-validator")["violations"]
    assert {item["message"] for item in found} >= {
        "No Args section for `a`",
        "Args lacks `b`",
        "Args has unknown `old`",
        "Raises lacks `KeyError`",
    }

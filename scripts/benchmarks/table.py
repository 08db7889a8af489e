"""Prints Markdown tables that also line up in a terminal."""

from collections.abc import Sequence


def print_table(header: Sequence[str], rows: Sequence[Sequence[str]]) -> None:
    """The first column is text, the others are figures."""
    first, *others = (max(map(len, column)) for column in zip(header, *rows))
    rule = ["-" * first, *("-" * (width - 1) + ":" for width in others)]
    for label, *figures in (header, rule, *rows):
        cells = [label.ljust(first), *map(str.rjust, figures, others)]
        print(f"| {' | '.join(cells)} |")

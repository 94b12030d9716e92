"""Tables as lines of plain text."""

from tabulate import tabulate


def aligned(rows: list[list[str]]) -> list[str]:
    """The first column is flush left, and the others flush right."""
    sides = ["left", *["right"] * (len(rows[0]) - 1)]
    table = tabulate(
        rows, tablefmt="plain", colalign=sides, disable_numparse=True, preserve_whitespace=True
    )
    return [line.rstrip() for line in table.splitlines()]

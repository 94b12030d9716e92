"""Printing the tables of the benchmarks and the experiments."""


def print_heading(*cells: str) -> None:
    print(f"\n| {' | '.join(cells)} |\n|{'---|' * len(cells)}")


def print_row(*cells: str) -> None:
    print(f"| {' | '.join(cells)} |", flush=True)


def print_columns(columns: dict[str, dict[str, str]]) -> None:
    """By heading. Each column has a cell for each of the same row names."""
    print_heading("", *columns)
    for name in next(iter(columns.values())):
        print_row(name, *(column[name] for column in columns.values()))

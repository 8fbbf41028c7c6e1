"""Advice on the `--column` options for a table whose headers are not known."""

from itertools import combinations

from cj_plugin.io.tables import Table, format_column_option, quote_header, quote_headers

_SAMPLE_ROWS = 200
_SAMPLE_COLUMNS = 30
_MIN_CHOSEN_SHARE = 0.7
"""The share of rows whose choice is one of the pair. The rest may be ties or undecided."""


def find_pair_and_choice(table: Table) -> tuple[int, int, int] | None:
    """Return the indices of two columns of `table`, and of one that repeats either of them."""
    rows = [row.cells for row in table.rows[:_SAMPLE_ROWS]]
    indices = range(min(len(table.header), _SAMPLE_COLUMNS))
    for first, second in combinations(indices, 2):
        if any(cells[first] == cells[second] for cells in rows):
            continue
        for choice in (index for index in indices if index not in (first, second)):
            first_count = sum(cells[choice] == cells[first] for cells in rows)
            second_count = sum(cells[choice] == cells[second] for cells in rows)
            is_chosen = first_count + second_count >= _MIN_CHOSEN_SHARE * len(rows)
            if first_count and second_count and is_chosen:
                return first, second, choice
    return None


def format_pair_options(table: Table, indices: tuple[int, int, int]) -> str:
    """Return the options that read the columns `indices` of `table` as a pair and a choice."""
    return " ".join(
        format_column_option(role, table.header[index])
        for role, index in zip(("first", "second", "choice"), indices, strict=True)
    )


def describe_layouts(table: Table) -> str:
    """Return the header of `table`, and the options that could make it a table of judgments."""
    header = f"Its header seems to be: {quote_headers(table.header)}."
    if indices := find_pair_and_choice(table):
        return (
            f"{header} If {quote_header(table.header[indices[2]])} holds the one that was chosen, "
            f"read it with {format_pair_options(table, indices)}."
        )
    return (
        f"{header} Give one --column ROLE=HEADER for each role of the layout that it has:\n"
        "  winner, loser: the better submission is always in the same column\n"
        "  first, second, choice: the choice is the better one's id, a side, or tie\n"
        "  first, second, result: 1 if the first won, 0 if it lost, and 0.5 for a tie\n"
        "  first, second, first_wins, second_wins: the number of times that each won"
    )

"""Splitting delimited text into rows."""

import csv
import re
from collections.abc import Callable, Iterator, Sequence
from itertools import islice

from cj_plugin import limits
from cj_plugin.errors import UserError
from cj_plugin.io.tables import Row, build_row

MAX_TITLE_ROWS = 30
"""The maximum number of non-empty rows above the header."""
_DELIMITERS = ",;\t|"
_SAMPLE_CHARACTERS = 2**20


def parse_delimited(
    name: str, text: str, find_header_index: Callable[[Sequence[Row]], int | None]
) -> list[Row]:
    """Return the non-empty rows of `text`, the file `name`, or none if it has no header.

    The delimiter is the one for which `find_header_index` gives the earliest header, and then the
    widest.
    """

    def score_delimiter(delimiter: str) -> tuple[int, int]:
        rows = _iterate_rows(name, text[:_SAMPLE_CHARACTERS], delimiter, strict=False)
        first_rows = list(islice(rows, MAX_TITLE_ROWS + 1))
        index = find_header_index(first_rows)
        if index is None or len(first_rows[index].cells) < 2:
            return -len(text), 0
        return -first_rows[index].line, len(first_rows[index].cells)

    delimiter = max(_DELIMITERS, key=score_delimiter)
    if not score_delimiter(delimiter)[1]:
        return []
    return list(_iterate_rows(name, text, delimiter, strict=True))


def _iterate_rows(name: str, text: str, delimiter: str, strict: bool) -> Iterator[Row]:
    csv.field_size_limit(limits.EVENT_BYTES)
    lines = (match[0] for match in re.finditer(r".*\n|.+", text))  # StringIO would copy the text
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=strict)
    line = 1
    try:
        for cells in reader:
            if strict and any(cells[limits.TABLE_COLUMNS :]):
                raise UserError(
                    f"{name}, line {line}: more than the limit of {limits.TABLE_COLUMNS} columns."
                )
            if (row := build_row(line, cells[: limits.TABLE_COLUMNS])).cells:
                yield row
            line = reader.line_num + 1
    except csv.Error:
        raise UserError(
            f"{name}, line {line}: a double quote is not closed where its cell ends. "
            'Inside a quoted cell, write a double quote twice ("").'
        ) from None

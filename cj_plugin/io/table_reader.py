"""Finding the tables in delimited text and in workbooks."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import lru_cache, partial
from pathlib import Path

from cj_plugin import limits
from cj_plugin.errors import UserError
from cj_plugin.io.delimited import MAX_TITLE_ROWS, parse_delimited
from cj_plugin.io.files import decode_text, read_bytes
from cj_plugin.io.tables import (
    MAX_HEADER_CHARACTERS,
    Row,
    Table,
    normalize_header,
    quote_header,
    quote_headers,
)
from cj_plugin.localization.messages import defer_gettext

HeaderPredicate = Callable[[Sequence[str]], object]
"""Takes a row's cells after `normalize_header`, and returns whether the row is a header."""

_ZIP_SIGNATURE = b"PK\x03\x04"
_OLE_SIGNATURE = b"\xd0\xcf\x11\xe0"


def read_table(path: Path, *columns: Sequence[str], encoding: str | None = None) -> Table:
    """Read the only table in `path`.

    Each of `columns` lists the accepted names of one required column. Without `columns`, the header
    is the first of the widest rows near the top.
    """
    required_keys = [{normalize_header(name) for name in names} for names in columns]

    def has_required_columns(keys: Sequence[str]) -> bool:
        return all(names.intersection(keys) for names in required_keys)

    tables = read_tables(path, has_required_columns if required_keys else None, encoding)
    expected = " and ".join(names[0] for names in columns) or "two or more column names"
    return select_only_table(path, tables, expected)


def select_only_table(path: Path, tables: list[Table], expected_header: str) -> Table:
    """Return the one of `tables`, if no row is too long. `expected_header` is for the error."""
    if not tables:
        raise UserError(f"{path} is empty, or has no header row with {expected_header}.")
    if len(tables) > 1:
        sheets = ", ".join(str(table.sheet) for table in tables)
        raise UserError(f"{path} has a table on several sheets ({sheets}); keep only one.")
    table = tables[0]
    for row in table.rows:
        if len(row.cells) > len(table.header):
            raise UserError(
                f"{table.name}, line {row.line}: more cells than the header has. "
                "Put a cell that holds the separator in double quotes."
            )
    return table


def read_tables(
    path: Path, is_header: HeaderPredicate | None = None, encoding: str | None = None
) -> list[Table]:
    """Read a table from each sheet of `path` that has a row satisfying `is_header`.

    A row may be longer than its header. `encoding` overrides the detected one of a text file.
    """
    find_header_index = partial(_find_header_index, is_header)
    data, notes = read_bytes(path), []
    if data.startswith(_ZIP_SIGNATURE):
        from cj_plugin.io.workbook import read_sheets

        sheets = read_sheets(str(path), data)
        rows_by_sheet = {sheet.title: sheet.rows for sheet in sheets if sheet.rows}
        if hidden_titles := [sheet.title for sheet in sheets if sheet.is_hidden]:
            notes.append(
                defer_gettext(
                    "Hidden sheets of {path} were not read: {titles}.",
                    path=path,
                    titles=quote_headers(hidden_titles),
                )
            )
    elif data.startswith(_OLE_SIGNATURE):
        raise UserError(f"{path} is an old or password-protected workbook; save it as plain xlsx.")
    else:
        text, other_encoding = decode_text(str(path), data, encoding)
        rows_by_sheet = {"": parse_delimited(str(path), text, find_header_index)}
        if other_encoding:
            notes.append(
                defer_gettext(
                    "{path} was read as {encoding}; --encoding names another encoding.",
                    path=path,
                    encoding=other_encoding,
                )
            )
    tables = []
    header_indices = {title: find_header_index(rows) for title, rows in rows_by_sheet.items()}
    has_several = sum(index is not None for index in header_indices.values()) > 1
    for title, index in header_indices.items():
        rows = rows_by_sheet[title]
        if index is None:
            notes.append(
                defer_gettext(
                    "Sheet {title} of {path} was not read: none of its {count:,} "
                    "rows is a header like the other sheets'.",
                    title=quote_header(title),
                    path=path,
                    count=len(rows),
                )
            )
            continue
        table = Table(path, title if has_several else None, rows[index].cells, [])
        table.rows.extend(_align_rows(table, rows[index + 1 :], is_header))
        tables.append(table)
        if index:
            notes.append(
                defer_gettext(
                    "In {table}, all above line {line} was taken as titles.",
                    table=table.name,
                    line=rows[index].line,
                )
            )
    return [replace(table, notes=tuple(notes)) for table in tables[:1]] + tables[1:]


def _compute_key(cell: str) -> str:
    """Return `cell` as a normalized header, or an empty string if it is too long to be one."""
    return normalize_header(cell) if len(cell) <= MAX_HEADER_CHARACTERS else ""


def _find_header_index(is_header: HeaderPredicate | None, rows: Sequence[Row]) -> int | None:
    row_keys = [list(map(_compute_key, row.cells)) for row in rows[: MAX_TITLE_ROWS + 1]]
    if is_header:
        return next((index for index, keys in enumerate(row_keys) if is_header(keys)), None)
    return max(range(len(row_keys)), key=lambda index: len(row_keys[index]), default=None)


def _has_only_names(row: Row) -> bool:
    """Return whether `row` has no number or long text, as data with header words in it has."""
    return not any(cell[:1].isdigit() or len(cell) > MAX_HEADER_CHARACTERS for cell in row.cells)


def _align_rows(table: Table, rows: list[Row], is_header: HeaderPredicate | None) -> Iterator[Row]:
    """Yield `rows`, padded and in the column order of `table`.

    Files that are joined end to end repeat the header, perhaps in another order.
    """
    header_keys, width = list(map(_compute_key, table.header)), len(table.header)
    if len(rows) * width > limits.TABLE_CELLS:
        raise UserError(f"{table.name} has more than the limit of {limits.TABLE_CELLS:,} cells.")
    sorted_keys, key_set = sorted(header_keys), set(header_keys) - {""}
    permutation: list[int] | None = None
    compute_key = lru_cache(limits.SUBMISSIONS)(_compute_key)  # ids recur in many rows
    for row in rows:
        keys = list(map(compute_key, row.cells))
        if not key_set.isdisjoint(keys) and sorted(keys) == sorted_keys:
            indices_by_key = defaultdict(list)
            for index, key in enumerate(keys):
                indices_by_key[key].append(index)
            permutation = [indices_by_key[key].pop(0) for key in header_keys]
            continue
        is_joined_without_line_end = len(keys) > width and key_set.issuperset(keys[width:])
        if is_joined_without_line_end or (is_header and is_header(keys) and _has_only_names(row)):
            raise UserError(
                f"{table.name}, line {row.line}: a second header, which does not have the same "
                f"columns as the first ({quote_headers(table.header)}). Where files are joined, "
                "give each part the same columns, and start it on a new line."
            )
        if len(row.cells) >= width and not permutation:
            yield row
            continue
        cells = row.cells + ("",) * (width - len(row.cells))
        if permutation:
            cells = (*(cells[index] for index in permutation), *cells[width:])
        yield Row(row.line, cells)

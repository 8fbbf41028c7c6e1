"""Refusing a table in which a column without a role could change what the rows mean."""

import re
from collections.abc import Iterable, Sequence

from cj_adapters.exports import vocabulary
from cj_adapters.exports.columns import (
    ASSIGNMENT_SEPARATOR,
    ColumnMap,
    is_row_numbering,
    split_words,
)
from cj_adapters.exports.formats import WINNER_AND_LOSER
from cj_plugin.errors import UserError
from cj_plugin.io.layout_advice import find_pair_and_choice, format_pair_options
from cj_plugin.io.numbers import parse_number
from cj_plugin.io.tables import Table, format_column_option, normalize_header, quote_header

_MEANINGS = {
    "judge": "if it names the judge",
    "assignment": "if each of its values is a session with its own submissions",
    "criterion": "if it names what was judged",
    "count": "if a row stands for that many judgments",
    "excluded": "if yes marks a row to leave out",
    "included": "if no marks a row to leave out",
    "tie": "if yes marks a tie",
    "result": "if it holds win, tie or loss for the first submission",
}
_DATE_OR_TIME = re.compile(
    r"(\d{1,4}[-/.]\d\d?[-/.]\d{2,4}|\d\d?[- ][^\W\d]{3,9}\.?[- ]\d{2,4}|\d\d?:\d\d).*"
    r"|[^\W\d]{3,9},? (\d\d? \w+|(\w{3} )?\d\d?,?) .*\d{4}.*|1\d{9}(\d{3})?"
)
"""Numeric and spelled dates, clock times, and Unix times in seconds or milliseconds."""
_OPAQUE_ID = re.compile(r"[0-9a-f-]{16,}")
_MIN_COMMENT_WORDS = 4
_MAX_PLAUSIBLE_COUNT = 999
"""A larger constant is a year or a code, and not a number of judgments."""
_MAX_REPORTED_COLUMNS = 5


def check_unread_columns(table: Table, columns: ColumnMap) -> None:
    """Raise `UserError` for the columns of `table` that need a role in `columns`, or `ignore`."""
    accounted_indices = columns.get_roles().keys() | columns.ignored_indices
    suggestions = {
        index: roles
        for index in range(len(table.header))
        if index not in accounted_indices and (roles := _suggest_roles(table, columns, index))
    }
    if not suggestions:
        return
    triple = find_pair_and_choice(table)
    if triple and suggestions.keys() & triple and "winner" in columns.indices:
        names = [quote_header(table.header[index]) for index in triple]
        raise UserError(
            f"{table.name}: {names[0]} and {names[1]} seem to hold the pair, and {names[2]} the "
            f"one that was chosen. Read it with {format_pair_options(table, triple)}."
        )
    lines = [
        _describe_options(table, columns, index, roles) for index, roles in suggestions.items()
    ]
    if (omitted_count := len(lines) - _MAX_REPORTED_COLUMNS) > 0:
        lines[_MAX_REPORTED_COLUMNS:] = [f"There are {omitted_count} more such columns."]
    raise UserError(f"{table.name}: " + "\n".join(lines))


def _describe_options(table: Table, columns: ColumnMap, index: int, roles: list[str]) -> str:
    header = table.header[index]
    options = []
    for role in roles:
        kept_indices = columns.assignment_indices if role == "assignment" else []
        headers = ASSIGNMENT_SEPARATOR.join(table.header[i] for i in (*kept_indices, index))
        options.append(f"  {format_column_option(role, headers)} {_MEANINGS[role]}")
    options.append(f"  {format_column_option('ignore', header)} if it has no bearing on them")
    heading = f"column {quote_header(header)} could change what the rows mean. Add one of:"
    return "\n".join([heading, *options])


def _suggest_roles(table: Table, columns: ColumnMap, index: int) -> list[str]:
    """Return the roles that column `index` could have, or none if it is harmless."""
    cells = [row.cells[index] for row in table.rows]
    values = {cell.casefold() for cell in set(cells)} - vocabulary.BLANK
    if not values or table.keys[index].startswith(columns.export_format.harmless_prefixes):
        return []
    words = set(split_words(table.header[index]))
    suspected_role = _get_suspected_role(words)
    if suspected_role in ("excluded", "tie"):
        return [] if values <= vocabulary.NO else [suspected_role]
    if suspected_role == "included":
        return [suspected_role]
    if suspected_role == "count":
        return [] if values == {"1"} else [suspected_role]
    is_harmless_by_name = words & vocabulary.HARMLESS_WORDS or (
        words & (vocabulary.SIDE_WORDS | vocabulary.SUBMISSION_MEASURE_WORDS)
        and suspected_role is None
        and values.isdisjoint({*vocabulary.TIES, *vocabulary.YES - {"1"}})
    )
    # A session can have a date for its name, and judges can be numbered like rows.
    if (
        (is_harmless_by_name and not _names_role_instance(words, suspected_role))
        or _is_constant(cells, values)
        or _is_redundant(table, columns, index, words)
        or (suspected_role is None and _has_harmless_values(table, columns, index, values))
    ):
        return []
    return _list_plausible_roles(columns, values, suspected_role)


def _get_suspected_role(words: set[str]) -> str | None:
    if words & vocabulary.SUBMISSION_MEASURE_WORDS:
        return None
    return next((role for role, names in vocabulary.SUSPECT_WORDS.items() if words & names), None)


def _names_role_instance(words: set[str], suspected_role: str | None) -> bool:
    """Return whether a header such as `session_index` identifies what `session_notes` describes."""
    return suspected_role is not None and not words.isdisjoint({"index", "order", "round"})


def _is_constant(cells: Sequence[str], values: set[str]) -> bool:
    """Return whether every row has the same value, and it is not a count or a tie."""
    value = min(values)
    is_count = re.fullmatch(r"\d{1,9}", value) and 1 < int(value) <= _MAX_PLAUSIBLE_COUNT
    return len(set(cells)) == 1 and not is_count and value not in vocabulary.TIES


def _is_redundant(table: Table, columns: ColumnMap, index: int, words: set[str]) -> bool:
    """Return whether column `index` only repeats or describes what other columns say."""

    def is_determined_by(indices: Iterable[int | None]) -> bool:
        known = [i for i in indices if i is not None]
        keys = [tuple(row.cells[i] for i in known) for row in table.rows] if known else []
        return bool(keys) and len(set(keys)) == len(
            {(key, row.cells[index]) for key, row in zip(keys, table.rows, strict=True)}
        )

    if is_determined_by([*columns.assignment_indices, columns.indices.get("criterion")]):
        return True
    if words & vocabulary.JUDGE_ATTRIBUTE_WORDS and is_determined_by(
        [columns.indices.get("judge")]
    ):
        return True
    side_headers = *vocabulary.ROLES["first"], *vocabulary.ROLES["second"]
    if table.keys[index] not in map(normalize_header, side_headers):
        return False
    first, second = columns.pair_indices
    if "winner" not in columns.indices:
        return is_determined_by([first]) or is_determined_by([second])
    # Beside a winner and a loser, the pair as it was shown adds nothing.
    return all(
        row.cells[index] in (row.cells[first], row.cells[second])
        and row.cells[first] != row.cells[second]
        for row in table.rows
    )


def _has_harmless_values(table: Table, columns: ColumnMap, index: int, values: set[str]) -> bool:
    """Return whether column `index` holds dates, comments, measurements or the rows' own ids."""
    cells = [row.cells[index] for row in table.rows]
    filled_count = sum(cell.casefold() not in vocabulary.BLANK for cell in cells)
    if all(_DATE_OR_TIME.fullmatch(value[:100]) for value in values):
        return True
    word_count = sum(len(value.split()) for value in values)
    if word_count >= _MIN_COMMENT_WORDS * len(values) and len(values) > filled_count / 2:
        return True
    numbers = [parse_number(value) for value in values]
    if None not in numbers and any(number and number % 0.5 for number in numbers):
        return True
    if len(values) < len(cells):
        return False
    words = split_words(table.header[index])
    is_row_id = set(words) <= {"id", "column", "unnamed", "x", "nr", "no"} or (
        words[-1] in ("id", "nr", "number") and "judge" in columns.indices
    )
    return is_row_id or is_row_numbering(cells) or all(map(_OPAQUE_ID.fullmatch, values))


def _list_plausible_roles(
    columns: ColumnMap, values: set[str], suspected_role: str | None
) -> list[str]:
    """Return the roles that `values` fit and that have no column, `suspected_role` first."""
    has_winner = columns.export_format.required_columns == WINNER_AND_LOSER
    fits = {
        "judge": True,
        "assignment": True,
        "criterion": suspected_role in (None, "criterion"),
        "count": all(value.isdecimal() for value in values),
        "result": has_winner and values <= vocabulary.RESULTS.keys(),
        **dict.fromkeys(("excluded", "included", "tie"), values <= vocabulary.YES | vocabulary.NO),
    }
    roles = [role for role, fit in fits.items() if fit and role not in columns.indices]
    return list(dict.fromkeys([suspected_role, *roles] if suspected_role else roles))

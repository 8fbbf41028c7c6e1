"""Reading the tables that have a row for each submission: marks, groups and predictions."""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from cj_plugin import limits
from cj_plugin.errors import UserError
from cj_plugin.io.numbers import parse_number_column
from cj_plugin.io.submissions import SubmissionKey, SubmissionResolver
from cj_plugin.io.table_reader import read_tables, select_only_table
from cj_plugin.io.tables import (
    ASSIGNMENT_COLUMNS,
    ID_COLUMNS,
    NAME_COLUMNS,
    Row,
    normalize_category,
    normalize_header,
    quote_header,
    quote_headers,
)
from cj_plugin.localization.messages import defer_gettext

_ID_KEYS = tuple(map(normalize_header, (*ID_COLUMNS, *NAME_COLUMNS)))
_MARK_KEY = re.compile(
    r"(marks?|score|grade|points|percent(age)?|result|punt(en)?|cijfer|resultaat)((op|outof)?\d+)?"
)
"""A normalized header of marks, perhaps with the maximum, as in `Punt (/20)`."""
_GROUP_KEY = re.compile(r"group|class|cohort|school|year|groep|klas|jaar")
_MARK_SCALE = re.compile(r"%$|/ ?\d+$")
_MAX_QUOTED_CHARACTERS = 20
_UNMATCHED_HEADINGS = {
    "mark": defer_gettext("Marks that match no submission"),
    "group": defer_gettext("Groups that match no submission"),
    "prediction": defer_gettext("Predictions that match no submission"),
}


@dataclass
class SubmissionValues:
    """One field's value for each submission, with the rows that were not used."""

    values: dict[SubmissionKey, Any] = field(default_factory=dict)
    problems: dict[str, list[str]] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)


def read_marks(path: Path, resolver: SubmissionResolver, encoding: str | None) -> SubmissionValues:
    """Read the `mark` of the submissions in `resolver` from the table at `path`.

    `75%` is 75 and `7/10` is 7. A cell without digits, such as `absent`, is listed as not used.
    """
    reader = _SubmissionTableReader(path, resolver, encoding, "mark", _MARK_KEY.fullmatch)
    index = reader.find_value_column()
    entries = []
    for row, key in reader.match_rows({index: "mark"}):
        if cell := row.cells[index]:
            if re.search(r"\d", cell) and not cell.startswith("#"):
                entries.append((row, key, _MARK_SCALE.sub("", cell)))
            else:
                reader.list_row(
                    defer_gettext("Rows without a mark"), row, cell[:_MAX_QUOTED_CHARACTERS]
                )
    scales = {row.cells[index].removeprefix(text).replace(" ", ""): row for row, _, text in entries}
    if len(scales) > 1:
        examples = [f"{row.cells[index]!r} on line {row.line}" for row in scales.values()]
        raise UserError(
            f"{reader.table.name} has marks on different scales, such as {examples[0]} and "
            f"{examples[1]}; write them all alike."
        )
    numbers = parse_number_column(text.strip() for _, _, text in entries)
    for row, key, text in entries:
        reader.store_value(row, key, reader.check_number(row, index, numbers[text.strip()]))
    if len(set(reader.result.values.values())) < 2:
        raise UserError(
            f"{reader.table.name} needs at least two different marks to set a scale."
            f"{reader.describe_problems()}"
        )
    return reader.result


def read_groups(path: Path, resolver: SubmissionResolver, encoding: str | None) -> SubmissionValues:
    """Read the `group` of the submissions in `resolver` from the table at `path`."""
    reader = _SubmissionTableReader(path, resolver, encoding, "group", _GROUP_KEY.fullmatch)
    index = reader.find_value_column()
    spellings: dict[str, str] = {}
    for row, key in reader.match_rows({index: "group"}):
        group = row.cells[index]
        if len(group) > limits.ID_CHARACTERS:
            raise UserError(
                f"{reader.table.name}, line {row.line}: the group is longer than the limit of "
                f"{limits.ID_CHARACTERS} characters."
            )
        if group:
            reader.store_value(row, key, spellings.setdefault(normalize_category(group), group))
    return reader.finish_result(defer_gettext("Submissions without a group"))


def read_predictions(
    path: Path, resolver: SubmissionResolver, encoding: str | None
) -> SubmissionValues:
    """Read the `initial_scores` of the submissions in `resolver` from the table at `path`.

    Every named column of numbers is a predictor. A cell without digits, such as `NA`, is blank.
    """
    reader = _SubmissionTableReader(path, resolver, encoding, "prediction", _is_predictor_key)
    table, numbers_by_column = reader.table, {}
    for index in reader.list_value_columns():
        cells = (cell for cell in table.get_cells(index) if re.search(r"^[^#]*\d", cell))
        numbers = parse_number_column(cells)
        # A column in which no cell is a number holds comments or dates.
        if any(
            number is not None or (re.fullmatch(r"[-\d.,%]+", cell) and "-" not in cell[1:])
            for cell, number in numbers.items()
        ):
            table.find_column(table.header[index])  # refuses a repeated header
            numbers_by_column[index] = numbers
    names = [table.header[index] for index in numbers_by_column]
    if len(names) > limits.NAMED_SCORES or any(len(name) > limits.ID_CHARACTERS for name in names):
        raise UserError(
            f"{table.name} has {len(names)} predictors; the limit is {limits.NAMED_SCORES}, "
            f"with names of up to {limits.ID_CHARACTERS} characters."
        )
    for row, key in reader.match_rows(dict.fromkeys(numbers_by_column, "predictor")):
        scores = {
            table.header[index]: reader.check_number(row, index, numbers[row.cells[index]])
            for index, numbers in numbers_by_column.items()
            if row.cells[index] in numbers
        }
        if scores:
            reader.store_value(row, key, scores)
    return reader.finish_result(defer_gettext("Submissions without a prediction"))


def _is_predictor_key(key: str) -> bool:
    return bool(key) and key not in _ID_KEYS


class _SubmissionTableReader:
    """Matches a table's rows to submissions, and collects their values in `result`."""

    def __init__(
        self,
        path: Path,
        resolver: SubmissionResolver,
        encoding: str | None,
        value_name: str,
        is_value_key: Callable[[str], object],
    ) -> None:
        def is_header(keys: Sequence[str]) -> bool:
            return any(key in _ID_KEYS for key in keys) and any(map(is_value_key, keys))

        tables = read_tables(path, is_header, encoding)
        self.table = select_only_table(path, tables, f"submission_id and {value_name}")
        self.result = SubmissionValues(notes=list(self.table.notes))
        self._resolver = resolver
        self._value_name = value_name
        self._is_value_key = is_value_key
        self._assignment_index = self.table.find_column(*ASSIGNMENT_COLUMNS)
        self._id_index = self._find_id_column()

    def list_value_columns(self) -> list[int]:
        """Return the indices of the columns whose header can name a value."""
        return [
            index
            for index, key in enumerate(self.table.keys)
            if self._is_value_key(key) and index != self._assignment_index
        ]

    def find_value_column(self) -> int:
        """Return the index of the column with the value's own name, or of the only synonym."""
        if (index := self.table.find_column(self._value_name)) is not None:
            return index
        first_index, *other_indices = self.list_value_columns()
        if other_indices:
            names = quote_headers(self.table.header[i] for i in (first_index, *other_indices))
            raise UserError(
                f"{self.table.name}: the {self._value_name} could be in any of {names}. "
                f"Rename the right column to {self._value_name}."
            )
        return first_index

    def match_rows(self, roles: dict[int, str]) -> Iterator[tuple[Row, SubmissionKey]]:
        """Yield each row that names a submission with that submission, and list the other rows.

        `roles` gives the role of each column of values.
        """
        roles = roles | {self._id_index: "submission"}
        if self._assignment_index is not None:
            roles[self._assignment_index] = "assignment"
        for index in roles:
            self.table.get_cells(index)  # refuses a formula without a value
        self.result.notes.append(self.table.describe_columns(roles))
        for row in self.table.rows:
            keys = self._find_submissions(row, self._id_index)
            if not keys:
                self.list_row(_UNMATCHED_HEADINGS[self._value_name], row)
            elif len(keys) > 1:
                in_one_assignment = len({key.assignment_id for key in keys}) == 1
                raise UserError(
                    f"{self.table.name}, line {row.line}: {row.cells[self._id_index]!r} fits "
                    f"{quote_headers(map(self._resolver.format_key, keys))}; "
                    f"{'write the whole id' if in_one_assignment else 'add an assignment column'}."
                )
            else:
                yield row, keys[0]

    def list_row(self, heading: str, row: Row, detail: str = "") -> None:
        """List `row` under `heading` as not used."""
        name = row.cells[self._id_index][: limits.ID_CHARACTERS] or "no id"
        self.result.problems.setdefault(heading, []).append(
            defer_gettext(
                "{name} (line {line}{detail})",
                name=name,
                line=row.line,
                detail=detail and ": " + detail,
            )
        )

    def check_number(self, row: Row, index: int, number: float | None) -> float:
        """Return `number`, parsed from column `index` of `row`, if it is valid."""
        if number is None or abs(number) > limits.NUMBER_MAGNITUDE:
            raise UserError(
                f"{self.table.name}, line {row.line}: "
                f"{row.cells[index][:_MAX_QUOTED_CHARACTERS]!r} in column "
                f"{quote_header(self.table.header[index])} is not a clear number; write 12.5."
            )
        return number

    def store_value(self, row: Row, key: SubmissionKey, value: object) -> None:
        """Store `value`, from `row`, for `key`; raise `UserError` if it already has another."""
        if self.result.values.setdefault(key, value) != value:
            raise UserError(
                f"{self.table.name}, line {row.line}: {key.submission_id!r} already has "
                f"another {self._value_name}."
            )

    def describe_problems(self) -> str:
        """Return a sentence with the first example of each kind of unused row."""
        return "".join(f" {title}: {rows[0]}." for title, rows in self.result.problems.items())

    def finish_result(self, missing_heading: str) -> SubmissionValues:
        """Return `result`, with the submissions that got no value under `missing_heading`."""
        if not self.result.values:
            raise UserError(
                f"{self.table.name} gives no submission a {self._value_name}."
                f"{self.describe_problems()}"
            )
        if missing := [key for key in self._resolver.submissions if key not in self.result.values]:
            self.result.problems[missing_heading] = list(map(self._resolver.format_key, missing))
        return self.result

    def _find_submissions(self, row: Row, id_index: int) -> list[SubmissionKey]:
        index = self._assignment_index
        return self._resolver.find_submissions(
            row.cells[id_index], None if index is None else row.cells[index]
        )

    def _find_id_column(self) -> int:
        """Return the column that names the most submissions. A class list has several of names."""
        if (index := self.table.find_column(ID_COLUMNS[0])) is not None:
            return index
        matches = {
            index: [self._find_submissions(row, index) for row in self.table.rows]
            for index, key in enumerate(self.table.keys)
            if key in _ID_KEYS
        }
        best_index = max(matches, key=lambda index: sum(map(bool, matches[index])))
        for index, column in matches.items():
            if any(
                keys and best_keys and set(keys).isdisjoint(best_keys)
                for keys, best_keys in zip(column, matches[best_index], strict=True)
            ):
                names = quote_headers(self.table.header[i] for i in (best_index, index))
                raise UserError(
                    f"{self.table.name}: the columns {names} name different submissions. "
                    f"Rename the right one to {ID_COLUMNS[0]}."
                )
        return best_index

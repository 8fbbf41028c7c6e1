"""Giving each column of a table of judgments its role."""

import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field

from cj_adapters.exports import vocabulary
from cj_adapters.exports.feedback import FEEDBACK_ROLES, FeedbackColumn, find_feedback_columns
from cj_adapters.exports.formats import COMPROVED, WINNER_AND_LOSER, ExportFormat
from cj_plugin.errors import UserError
from cj_plugin.io.numbers import get_unit_seconds
from cj_plugin.io.tables import (
    Table,
    format_column_option,
    normalize_header,
    quote_header,
    split_header,
)

TIME_ROLES = {"milliseconds": 0.001, "minutes": 60.0, "seconds": 1.0}
"""The seconds in the unit of each role that holds a duration."""
ASSIGNMENT_SEPARATOR = "+"
"""Joins the headers of `--column assignment=` where several columns identify the assignment."""

_OPTIONAL_ROLES = (
    *("judge", "email", "judge_kind", "criterion", "count", "excluded", "included", "tie"),
    "left",
    *FEEDBACK_ROLES,
)
_ROLES_BESIDE_WINNER = ("side", "result")
_SHARING_ROLES = ("left", "email")
"""Their column may also have another role."""
_ACCEPTED_VALUES: dict[str, Collection[str]] = {
    "side": {*vocabulary.SIDES, *vocabulary.TIES},
    "result": {value for value, share in vocabulary.RESULTS.items() if share},
    "excluded": vocabulary.YES | vocabulary.NO,
    "included": vocabulary.YES | vocabulary.NO,
}
"""For roles whose usual headers have other uses too. A column must fit to get one unasked."""
_MIN_ROW_NUMBERS = 4
"""From this many consecutive integers, a column numbers the rows."""


@dataclass
class ColumnMap:
    """The column index of each role in one table."""

    export_format: ExportFormat
    indices: dict[str, int] = field(default_factory=dict)
    assignment_indices: list[int] = field(default_factory=list)
    """All the columns that identify the assignment."""
    author_indices: dict[int, int] = field(default_factory=dict)
    """The index of the participants' column for each product column."""
    feedback_columns: dict[int, FeedbackColumn] = field(default_factory=dict)
    """By index. A role can have several, such as strengths and weaknesses."""
    ignored_indices: set[int] = field(default_factory=set)
    """The columns that the user's options set aside."""
    is_time_unit_stated: bool = True

    @property
    def pair_indices(self) -> list[int]:
        """The columns of the two submissions."""
        return [self.indices[role] for role in self.export_format.required_columns[:2]]

    @property
    def time_role(self) -> str | None:
        """The one of `TIME_ROLES` that has a column."""
        return next((role for role in TIME_ROLES if role in self.indices), None)

    def get_roles(self) -> dict[int, str]:
        """Return the main role of each column that is read, by index."""
        return {
            **dict.fromkeys(self.assignment_indices, "assignment"),
            **dict.fromkeys(self.author_indices.values(), "authors"),
            **{index: column.role for index, column in self.feedback_columns.items()},
            **{index: role for role, index in reversed(self.indices.items())},
        }


def split_words(header: str) -> list[str]:
    """Return the lower-case words of `header`, without its numbers."""
    return [token for token in split_header(header) if not token.isdecimal()]


def is_row_numbering(cells: Sequence[str]) -> bool:
    """Return whether `cells` are consecutive integers, in any order."""
    if len(cells) < _MIN_ROW_NUMBERS or not all(re.fullmatch(r"\d{1,18}", c) for c in cells):
        return False
    numbers = set(map(int, cells))
    return len(cells) == len(numbers) == max(numbers) - min(numbers) + 1


def locate_columns(
    table: Table,
    export_formats: Sequence[ExportFormat],
    column_overrides: Mapping[str, str],
    ignored_keys: Collection[str],
) -> ColumnMap:
    """Map the columns of `table` by the first of `export_formats` that matches its header.

    `column_overrides` maps roles to headers, and `ignored_keys` holds normalized headers.
    """
    return _ColumnLocator(table, export_formats, column_overrides, ignored_keys).locate_all()


class _ColumnLocator:
    def __init__(
        self,
        table: Table,
        export_formats: Sequence[ExportFormat],
        column_overrides: Mapping[str, str],
        ignored_keys: Collection[str],
    ) -> None:
        self._table = table
        self._overrides = column_overrides
        self._keys = ["" if key in ignored_keys else key for key in table.keys]
        self._named_keys = set(map(normalize_header, column_overrides.values()))
        self._format = next(item for item in export_formats if item.is_header(self._keys))
        # Naming a role's column also sets aside those that would have had the role.
        replaced_keys = {
            normalize_header(name) for role in column_overrides for name in vocabulary.ROLES[role]
        }
        ignored_indices = {
            index
            for index, key in enumerate(table.keys)
            if key in ignored_keys or key in replaced_keys
        }
        self._columns = ColumnMap(self._format, ignored_indices=ignored_indices)

    def locate_all(self) -> ColumnMap:
        required_roles, columns = self._format.required_columns, self._columns
        for role in required_roles:
            self._locate_required(role)
        if len(set(columns.indices.values())) < len(required_roles):
            roles = " and ".join(required_roles)
            raise UserError(f"{self._table.name}: {roles} each need their own column.")
        self._locate_assignment()
        has_winner = required_roles == WINNER_AND_LOSER
        for role in (*_OPTIONAL_ROLES, *(_ROLES_BESIDE_WINNER if has_winner else ())):
            self._locate_optional(role)
        self._locate_time()
        self._locate_authors()
        self._locate_feedback(has_winner)
        for role, header in self._overrides.items():
            if header and role not in (*columns.indices, "assignment"):
                raise UserError(
                    f"{self._table.name}: --column {role}={header} does not go with the columns "
                    f"for {', '.join(columns.indices)}."
                )
        return columns

    def _list_present(self, role: str) -> list[str]:
        """Return the distinct accepted headers for `role` that the table has."""
        headers = {normalize_header(name): name for name in self._format.get_headers(role)}
        present = [name for key, name in headers.items() if key and key in self._keys]
        if not present and self._overrides.get(role):
            raise UserError(f"{self._table.name} has no column {self._overrides[role]!r}.")
        return present

    def _find_index(self, header: str) -> int:
        if not self._format.allows_duplicate_headers:
            self._table.find_column(header)  # refuses a repeated header
        return len(self._keys) - 1 - self._keys[::-1].index(normalize_header(header))

    def _locate_required(self, role: str) -> None:
        present = self._list_present(role)
        preferred = [name for name in present if name in vocabulary.PREFERRED_SIDE_HEADERS]
        indices = [self._find_index(header) for header in preferred or present]
        indices = [index for index in indices if self._is_free(role, index)] or indices
        if len(indices) > 1:
            headers = [self._table.header[index] for index in indices]
            raise UserError(
                f"{self._table.name}: the {role} could be in column "
                f"{' or '.join(map(quote_header, headers))}. "
                f"Say which, as in {format_column_option(role, headers[0])}."
            )
        self._columns.indices[role] = indices[0]

    def _is_free(self, role: str, index: int) -> bool:
        """Return whether column `index` is not taken by a role other than `role`."""
        if role in self._overrides or role in _SHARING_ROLES:
            return True
        return index not in self._columns.get_roles() and self._keys[index] not in self._named_keys

    def _locate_optional(self, role: str) -> None:
        for header in self._list_present(role):
            index = self._find_index(header)
            if role in self._overrides or self._is_candidate(role, index):
                self._columns.indices[role] = index
                return

    def _is_candidate(self, role: str, index: int) -> bool:
        """Return whether column `index` is free, not empty, and has values that fit `role`."""
        if not self._is_free(role, index):
            return False
        cells = self._table.get_cells(index)
        values = {cell.casefold() for cell in set(cells)}
        if role == "count" and is_row_numbering(cells):
            return False
        if role in _ACCEPTED_VALUES:
            values -= vocabulary.BLANK
            return bool(values) and all(value in _ACCEPTED_VALUES[role] for value in values)
        return any(values)

    def _locate_assignment(self) -> None:
        header = self._overrides.get("assignment")
        if header and normalize_header(header) not in self._keys:
            parts = header.split(ASSIGNMENT_SEPARATOR)
            if missing := [part for part in parts if normalize_header(part) not in self._keys]:
                raise UserError(f"{self._table.name} has no column {missing[0]!r}.")
        else:
            parts = self._list_present("assignment")
        keys = set(map(normalize_header, parts)) - {""}
        self._columns.assignment_indices = [
            index
            for index, key in enumerate(self._keys)
            if key in keys and self._is_candidate("assignment", index)
        ]

    def _locate_time(self) -> None:
        """Locate the durations: by an option, a known header, or a header that names a unit."""
        columns = self._columns
        named_roles = [role for role in TIME_ROLES if role in self._overrides]
        for role in named_roles or TIME_ROLES:
            self._locate_optional(role)
            if role in columns.indices:
                words = split_words(self._table.header[columns.indices[role]])
                columns.is_time_unit_stated = bool(
                    named_roles or role in self._format.headers or any(map(get_unit_seconds, words))
                )
                return
        for index, header in enumerate(() if named_roles else self._table.header):
            *others, unit = split_words(header) or [""]
            is_duration = vocabulary.TIME_WORDS.intersection(others) or (
                not others and len(unit) > 1
            )
            for role, seconds in TIME_ROLES.items():
                is_available = self._keys[index] and self._is_free(role, index)
                if is_duration and get_unit_seconds(unit) == seconds and is_available:
                    columns.indices[role] = index
                    return

    def _locate_feedback(self, has_winner: bool) -> None:
        """Locate the feedback. An option for a role replaces the columns that it would have had."""
        columns = self._columns
        taken_indices = columns.get_roles().keys() | columns.ignored_indices
        detected = find_feedback_columns(
            self._table, columns.pair_indices, has_winner, taken_indices
        )
        columns.feedback_columns = {
            index: column
            for index, column in detected.items()
            if column.role not in self._overrides
        } | {
            columns.indices[role]: FeedbackColumn(role)
            for role in FEEDBACK_ROLES
            if role in columns.indices
        }

    def _locate_authors(self) -> None:
        """Map each product column to the participants' column that Comproved writes after it."""
        author_indices = {index: index + 1 for index in self._columns.pair_indices}
        keys = [*self._keys, ""]
        if all(keys[index].startswith("participant") for index in author_indices.values()):
            self._columns.author_indices = author_indices
        elif self._format.platform == COMPROVED.platform:
            raise UserError(
                f"{self._table.name}: each product column needs its Participant(s) column "
                "directly after it, as Comproved writes them. Without it, files with the same "
                "name would be merged."
            )

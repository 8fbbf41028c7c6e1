"""Reading the rows of one table as judgments."""

import re
from collections import Counter
from collections.abc import Iterator
from functools import cache, partial

from cj_adapters.exports import pair_checks, vocabulary
from cj_adapters.exports.assignments import Assignment
from cj_adapters.exports.columns import ColumnMap
from cj_adapters.exports.durations import read_durations
from cj_adapters.exports.formats import PLAIN
from cj_adapters.exports.outcomes import InvalidRowError, Outcome, OutcomeReader
from cj_plugin import limits
from cj_plugin.errors import FaultyRow, UserError
from cj_plugin.io.tables import Row, Table, normalize_category, normalize_header, quote_header
from cj_plugin.localization.messages import defer_gettext

UNKNOWN_JUDGE = "(unknown)"
_ID_KEY = "criterionid"


class _ExcludedRowError(InvalidRowError):
    """A row is well-formed and must not count, so it is no sign of misread columns."""


class JudgmentReader:
    """Reads one table's rows as judgments."""

    def __init__(self, table: Table, columns: ColumnMap) -> None:
        self._table = table
        self._columns = columns
        self._pair_indices = columns.pair_indices
        # Most rows repeat the submissions and the assignment of earlier ones.
        self._parse_submission = cache(_parse_submission)
        self._format_assignment_id = cache(partial(_format_assignment_id, table))
        roles = columns.get_roles()
        for index in roles:
            table.get_cells(index)  # refuses a formula without a value
        pair_checks.check_submission_limit(table, columns)  # before any slow step
        self._outcomes = OutcomeReader(table, columns)
        rows = table.rows if "email" in columns.indices else ()
        addresses = {(self._get_cell(row, "judge"), self._get_cell(row, "email")) for row in rows}
        self._duplicate_name_counts = Counter(name for name, email in addresses if email)
        self._criteria = self._map_criteria()
        # Where rows are only ever ticked, a row without a tick is left out.
        included_values = {value.casefold() for value in self._list_values("included")}
        self._is_blank_included = not included_values.isdisjoint(vocabulary.NO)
        self._time_role, self._seconds_by_cell, time_notes = columns.time_role, {}, []
        if self._time_role:
            durations = read_durations(table, columns, self._time_role)
            self._seconds_by_cell, time_notes = durations.seconds_by_cell, durations.notes
            roles[columns.indices[self._time_role]] = durations.role
        self.notes = [*self._describe_columns(roles), *time_notes]

    def read_rows(self, assignments: dict[str, Assignment]) -> list[FaultyRow]:
        """Add the table's judgments and submissions to `assignments`; return the unused rows."""
        pair_checks.check_id_formats(self._table, self._columns)
        pair_checks.check_shared_names(self._table, self._columns)
        row_errors, invalid_rows, table = [], [], self._table
        for row in table.rows:
            assignment_id = None
            try:
                assignment_id = self._parse_assignment_id(row)
                if assignment_id not in assignments:
                    assignments[assignment_id] = Assignment()
                self._read_row(row, assignments[assignment_id])
            except InvalidRowError as error:
                row_errors.append(FaultyRow(row.line, str(error), assignment_id))
                if not isinstance(error, _ExcludedRowError):
                    invalid_rows.append(row_errors[-1])
        if len(invalid_rows) > len(table.rows) / 2:
            raise UserError(
                f"{table.name}: {len(invalid_rows)} of {len(table.rows)} rows are no judgment, so "
                f"its columns may be misread. Line {invalid_rows[0].line}: "
                f"{invalid_rows[0].reason}. {self.notes[0]} Repair the file, or give the columns "
                "their roles with --column."
            )
        return row_errors

    def _describe_columns(self, roles: dict[int, str]) -> list[str]:
        export_format, table = self._columns.export_format, self._table
        platform = "" if export_format.platform == PLAIN else export_format.platform
        notes = [table.describe_columns(roles, platform)]
        if "judge" not in self._columns.indices:
            notes.append(
                defer_gettext(
                    "No column of {table} names the judge, so all count as one judge.",
                    table=table.name,
                )
            )
        if "first" in self._columns.indices and "result" in self._columns.indices:
            first = quote_header(table.header[self._pair_indices[0]])
            notes.append(
                defer_gettext(
                    "A result of 1 is a win for the submission in {header}.", header=first
                )
            )
        return [*notes, export_format.caveat] if export_format.caveat else notes

    def _get_cell(self, row: Row, role: str) -> str:
        index = self._columns.indices.get(role)
        return "" if index is None else row.cells[index]

    def _list_values(self, role: str) -> list[str]:
        index = self._columns.indices.get(role)
        return [] if index is None else list(dict.fromkeys(self._table.get_cells(index)))

    def _map_criteria(self) -> dict[str, str]:
        """Return the criterion of each cell that names one, in the spelling that comes first."""
        spellings: dict[str, str] = {}
        return {
            cell: spellings.setdefault(normalize_category(cell), cell)
            for cell in self._list_values("criterion")
            if cell.casefold() not in vocabulary.MISSING
        }

    def _parse_assignment_id(self, row: Row) -> str:
        if len(row.cells) > len(self._table.header):
            raise InvalidRowError(defer_gettext("more cells than the header has"))
        if row is self._table.rows[-1] and normalize_header(row.cells[0]) in vocabulary.TOTALS:
            raise InvalidRowError(defer_gettext("a row of totals"))
        indices = self._columns.assignment_indices
        return self._format_assignment_id(*map(row.cells.__getitem__, indices))

    def _read_row(self, row: Row, assignment: Assignment) -> None:
        pair, authors = self._add_submissions(row, assignment)
        self._check_inclusion(row)
        if len(pair) < 2:
            raise InvalidRowError(defer_gettext("a submission is missing"))
        if pair[0] == pair[1]:
            raise InvalidRowError(defer_gettext("a submission is compared with itself"))
        outcomes = self._outcomes.parse_outcomes(row, pair)
        judge_id = self._parse_judge_id(row, authors)
        if "judge_kind" in self._columns.indices:
            self._record_judge_kind(row, judge_id, assignment)
        details = self._parse_details(row, pair)
        if criterion := self._parse_criterion(row, assignment):
            details["criterion"] = criterion
        if self._columns.feedback_columns and judge_id not in authors:
            for submission_id, text in self._parse_feedback(row, pair, outcomes, details):
                assignment.add_feedback(submission_id, judge_id, text, criterion)
        for winner_index, is_tie, judgment_count in outcomes:
            winner, loser = pair[winner_index], pair[1 - winner_index]
            judgment: dict[str, object] = {"judge_id": judge_id, "winner": winner, "loser": loser}
            if judgment_count:
                judgment |= {"tie": True, **details} if is_tie else details
                assignment.judgments.append((judgment, judgment_count))

    def _parse_criterion(self, row: Row, assignment: Assignment) -> str | None:
        """Return the row's criterion, if the table has any, and add it to `assignment`."""
        if not self._criteria:
            return None
        if (name := self._criteria.get(self._get_cell(row, "criterion"))) is None:
            raise InvalidRowError(defer_gettext("the criterion is missing"))
        if name not in assignment.criteria:
            # ComPAIR adds its own vote of the criteria, as `Overall` without a criterion id.
            id_cells = [c for k, c in zip(self._table.keys, row.cells, strict=True) if k == _ID_KEY]
            is_derived = normalize_category(name) == "overall" and id_cells == [""]
            assignment.criteria[_validate_id(name)] = 0.0 if is_derived else 1.0
        return name

    def _parse_feedback(
        self, row: Row, pair: list[str], outcomes: list[Outcome], details: dict[str, object]
    ) -> Iterator[tuple[str, str]]:
        """Yield each text of feedback in `row` whose submission is certain, after that id."""
        has_winner = "winner" in self._columns.indices
        pair_indices: dict[str, int] = {}
        if has_winner or (len(outcomes) == 1 and not outcomes[0].is_tie):
            winner_index = 0 if has_winner else outcomes[0].winner_index
            pair_indices |= {"winner_feedback": winner_index, "loser_feedback": 1 - winner_index}
        if not has_winner or "left" in details:
            first_index = int(has_winner and details["left"] == pair[1])
            pair_indices |= {"first_feedback": first_index, "second_feedback": 1 - first_index}
        for index, (role, label) in self._columns.feedback_columns.items():
            text = row.cells[index]
            if role in pair_indices and text.casefold() not in vocabulary.BLANK:
                yield pair[pair_indices[role]], f"{label}: {text}" if label else text

    def _check_inclusion(self, row: Row) -> None:
        for role in ("excluded", "included"):
            if (index := self._columns.indices.get(role)) is None:
                continue
            flag = self._outcomes.parse_flag(row, role)
            if flag is None:
                flag = role == "included" and self._is_blank_included
            if flag == (role == "excluded"):
                header = quote_header(self._table.header[index])
                raise _ExcludedRowError(defer_gettext("excluded by column {header}", header=header))

    def _add_submissions(self, row: Row, assignment: Assignment) -> tuple[list[str], list[str]]:
        """Add the submissions in `row` to `assignment`; return their ids and their authors' ids."""
        submissions, submission_ids, all_author_ids = [], [], []
        for index in self._pair_indices:
            author_index = self._columns.author_indices.get(index)
            participants = "" if author_index is None else row.cells[author_index]
            submissions.append(self._parse_submission(row.cells[index], participants))
        for submission_id, author_ids in filter(None, submissions):
            assignment.submissions.setdefault(submission_id, author_ids)
            submission_ids.append(submission_id)
            all_author_ids += author_ids
        return submission_ids, all_author_ids

    def _parse_judge_id(self, row: Row, author_ids: list[str]) -> str:
        name = self._get_cell(row, "judge")
        if self._duplicate_name_counts.get(name, 0) < 2:
            return _validate_id(name or UNKNOWN_JUDGE)
        if name in author_ids:
            raise _ExcludedRowError(
                defer_gettext(
                    "possibly the judge's own work: an author has the judge's name, and several "
                    "judges share that name"
                )
            )
        return _validate_id(f"{name} ({self._get_cell(row, 'email')})")

    def _record_judge_kind(self, row: Row, judge_id: str, assignment: Assignment) -> None:
        if not (kind := self._get_cell(row, "judge_kind").casefold()):
            return
        is_machine = vocabulary.IS_MACHINE.get(kind)
        if (
            is_machine is None
            or assignment.is_machine.setdefault(judge_id, is_machine) != is_machine
        ):
            header = quote_header(self._table.header[self._columns.indices["judge_kind"]])
            raise UserError(
                f"{self._table.name}, line {row.line}: column {header} must hold human or "
                f"machine, and the same in every row of judge {judge_id!r}."
            )

    def _parse_details(self, row: Row, pair: list[str]) -> dict[str, object]:
        """Return the `left` and `seconds` of the row's judgment, where they are given."""
        details: dict[str, object] = {}
        indices, cells = self._columns.indices, row.cells
        if "left" in indices and (left := cells[indices["left"]]) in pair:
            details["left"] = left
        elif "side" in indices and (side := cells[indices["side"]].casefold()) in vocabulary.SIDES:
            details["left"] = pair[vocabulary.SIDES[side]]
        if self._time_role and (time := cells[indices[self._time_role]]) in self._seconds_by_cell:
            details["seconds"] = self._seconds_by_cell[time]
        return details


def _parse_submission(name: str, participants: str) -> tuple[str, list[str]] | None:
    """Return the id and the author ids of a submission, or None if `name` marks it as missing."""
    if not name:  # such a row may be a footer, so its other cell is ignored
        raise InvalidRowError(defer_gettext("a submission is missing"))
    submission_id = _validate_id(f"{name} ({participants})" if participants else name)
    if name.casefold() in vocabulary.MISSING:
        return None
    author_ids = [person for part in re.split("[,;]", participants) if (person := part.strip())]
    return submission_id, author_ids[: limits.AUTHORS]


def _format_assignment_id(table: Table, *cells: str) -> str:
    """Return the id of the assignment that `cells`, from `table`'s assignment columns, name."""
    if cells and not any(cells):
        raise InvalidRowError(defer_gettext("the assignment is missing"))
    return _validate_id(" / ".join(filter(None, [table.sheet, *cells])) or table.path.stem)


def _validate_id(name: str) -> str:
    if len(name) > limits.ID_CHARACTERS:
        raise InvalidRowError(
            defer_gettext(
                "a name is longer than the limit of {limit} characters", limit=limits.ID_CHARACTERS
            )
        )
    return name

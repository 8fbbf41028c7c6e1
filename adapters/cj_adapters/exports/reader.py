"""Converting a platform's export, or a plain table of judgments, to incoming events."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import replace
from pathlib import Path

from cj_adapters.exports.assignments import Assignment, RawEvent
from cj_adapters.exports.columns import locate_columns
from cj_adapters.exports.formats import build_formats, build_header_predicate
from cj_adapters.exports.rows import JudgmentReader
from cj_adapters.exports.unread_columns import check_unread_columns
from cj_plugin import limits
from cj_plugin.errors import ExportNote, FaultyRow, Feedback, UserError
from cj_plugin.io import event_log
from cj_plugin.io.table_reader import read_tables
from cj_plugin.io.tables import Table, normalize_category, normalize_header, quote_header

_SEPARATORS = re.compile(r"[-–—_\s.,:;/'’\"“”()*]")


def read_export(
    path: Path,
    column_overrides: Mapping[str, str] | None = None,
    ignored_columns: Iterable[str] = (),
    encoding: str | None = None,
) -> list[RawEvent | FaultyRow | ExportNote | Feedback] | None:
    """Return the events, unused rows, notes and feedback of `path`; None for an unknown header.

    `column_overrides` maps roles to headers, as `--column` does, and `ignored_columns` holds the
    headers of `--column ignore=`. `encoding` overrides the detected one.
    """
    if event_log.is_event_log(path):
        return None
    column_overrides = column_overrides or {}
    ignored_headers = {normalize_header(header): header for header in ignored_columns}
    export_formats = build_formats(column_overrides)
    tables = read_tables(path, build_header_predicate(export_formats, ignored_headers), encoding)
    if not tables:
        return None
    tables = [_name_blank_headers(table) for table in tables]
    if unknown := ignored_headers.keys() - {key for table in tables for key in table.keys}:
        raise UserError(f"{path} has no column {ignored_headers[min(unknown)]!r} to ignore.")
    assignments: dict[str, Assignment] = {}
    row_errors: list[FaultyRow] = []
    notes: list[str] = []
    for table in tables:
        columns = locate_columns(table, export_formats, column_overrides, ignored_headers)
        check_unread_columns(table, columns)
        reader = JudgmentReader(table, columns)
        row_errors += reader.read_rows(assignments)
        notes += [*reader.notes, *table.notes]
    _check_limits(path, assignments)
    for assignment in assignments.values():
        _check_criterion_spellings(path, assignment.criteria)
    events = [
        event
        for assignment_id, assignment in assignments.items()
        if assignment.judgments
        for event in assignment.build_events(assignment_id)
    ]
    if not events:
        cause = "".join(f" Line {error.line}: {error.reason}." for error in row_errors[:1])
        raise UserError(f"{path} has a header but no judgments.{cause}")
    feedback = [item for name, each in assignments.items() for item in each.build_feedback(name)]
    return [*events, *row_errors, *map(ExportNote, dict.fromkeys(notes)), *feedback]


def _name_blank_headers(table: Table) -> Table:
    """Return `table` with each header that has no letter or digit named like `column 3`."""
    header = tuple(
        name if normalize_header(name) else f"column {index + 1}"
        for index, name in enumerate(table.header)
    )
    return replace(table, header=header)


def _check_criterion_spellings(path: Path, names: Iterable[str]) -> None:
    """Raise `UserError` if two of `names` are alike but for spaces or punctuation in them."""
    names_by_key: dict[tuple[str, ...], str] = {}
    for name in names:
        # Numbers are compared separately, so that 1.1 is not 11.
        text = normalize_category(name)
        key = _SEPARATORS.sub("", text), *re.findall(r"\d+", text)
        if (other_name := names_by_key.setdefault(key, name)) != name:
            raise UserError(
                f"{path}: the criteria {quote_header(other_name)} and {quote_header(name)} differ "
                "only in punctuation or spaces, so they could be one criterion or two. Spell them "
                "alike, or give them clearly different names."
            )


def _check_limits(path: Path, assignments: Mapping[str, Assignment]) -> None:
    judgment_count = sum(count for item in assignments.values() for _, count in item.judgments)
    if judgment_count > limits.JUDGMENTS:
        raise UserError(
            f"{path} counts {judgment_count:,} judgments; the limit is {limits.JUDGMENTS:,}."
        )
    for assignment_id, assignment in assignments.items():
        if (criterion_count := len(assignment.criteria)) > limits.CRITERIA:
            raise UserError(
                f"{path} has {criterion_count} criteria in assignment {assignment_id!r}; the limit "
                f"is {limits.CRITERIA}. If their column names separate tasks, give it that role, "
                "with --column assignment=HEADER."
            )
        if (machine_count := len(assignment.machine_judges)) > limits.MACHINE_JUDGES:
            raise UserError(
                f"{path} has {machine_count} machine judges in assignment {assignment_id!r}; "
                f"the limit is {limits.MACHINE_JUDGES}."
            )

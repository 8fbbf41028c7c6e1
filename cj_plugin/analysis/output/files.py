"""The files that `analyse` and `explain` write."""

from collections.abc import Iterator
from pathlib import Path

from cj_plugin.analysis.formatting import format_listing
from cj_plugin.analysis.history import HistoryEstimator
from cj_plugin.analysis.output.printing import print_paragraph
from cj_plugin.analysis.output.workbook import build_codes_sheet, build_results_sheet
from cj_plugin.analysis.results import Analysis, AssignmentResult, flatten_criteria
from cj_plugin.console.progress import track_progress
from cj_plugin.events.outgoing import Score
from cj_plugin.io.file_writer import create_directory, write_file
from cj_plugin.io.submissions import SubmissionKey
from cj_plugin.io.table_writer import Cell, Sheet, build_workbook, format_csv
from cj_plugin.localization.messages import gettext, ngettext


def write_report(
    path: Path, analysis: Analysis, estimator: HistoryEstimator, is_anonymous: bool
) -> None:
    """Write the report on `analysis` and `estimator`'s histories to `path`.

    With `is_anonymous`, codes replace the ids.
    """
    from cj_plugin.analysis.report.rendering import render_report

    histories = [estimator.finish_history(result) for result in analysis.results]
    write_file(path, render_report(analysis, histories, is_anonymous=is_anonymous).encode())


def write_student_pages(
    directory: Path, analysis: Analysis, key: SubmissionKey | None = None
) -> None:
    """Write every page on `analysis`, or only `key`'s, into `directory`; report on stderr."""
    from cj_plugin.analysis.student_pages.rendering import render_student_pages

    page_count, redacted_paths = 0, []
    for page in track_progress(render_student_pages(analysis, key), "Writing student pages"):
        create_directory(directory / page.path.parent)
        write_file(directory / page.path, page.html.encode())
        page_count += 1
        if page.removed_name_count:
            redacted_paths.append(str(page.path))
    print_paragraph(err=True)
    print_paragraph(
        ngettext(
            "Wrote {count:,} student page to {directory}.",
            "Wrote {count:,} student pages to {directory}.",
            page_count,
            directory=directory,
        ),
        err=True,
    )
    if any(result.feedback for result in analysis.results):
        advice = gettext("Read the feedback first: a nickname or a misspelt name is not removed.")
        print_paragraph(advice, err=True)
    if redacted_paths:
        print_paragraph(
            format_listing(gettext("Pages with names removed"), redacted_paths), err=True
        )


def write_scores(path: Path, results: list[AssignmentResult], has_codes: bool = False) -> None:
    """Write the scores of `results` to `path`, with the fields of `Score` as columns.

    A workbook starts with a sheet for teachers. `has_codes` adds the anonymous report's codes.
    """
    rows = list(_build_score_rows(results))
    if path.suffix.lower() == ".xlsx":
        sheets = [build_results_sheet(results), Sheet("Scores", rows)]
        codes_sheets = [build_codes_sheet(results)] if has_codes else []
        write_file(path, build_workbook(sheets + codes_sheets))
    else:
        write_file(path, format_csv(rows).encode("utf-8-sig"))  # Excel needs the BOM


def _build_score_rows(results: list[AssignmentResult]) -> Iterator[list[Cell]]:
    columns = dict.fromkeys(name for name in Score.model_fields if name != "criteria")
    for result in results:
        columns |= dict.fromkeys(flatten_criteria(result.scores[0]) if result.scores else ())
    yield ["assignment_id", *columns]
    for result in results:
        for score in result.scores:
            fields = score.model_dump() | {"flags": " ".join(score.flags)} | flatten_criteria(score)
            yield [result.state.assignment_id, *map(fields.get, columns)]

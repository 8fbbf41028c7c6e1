"""Printing an analysis to the terminal."""

from cj_plugin.analysis.formatting import MAX_LISTED_ITEMS, format_estimate, format_reliability
from cj_plugin.analysis.input_problems import (
    describe_deletions,
    list_input_notes,
    list_input_problems,
    list_unused_files,
)
from cj_plugin.analysis.labels import Labels
from cj_plugin.analysis.output.printing import print_listings, print_paragraph, print_section
from cj_plugin.analysis.results import Analysis, AssignmentResult
from cj_plugin.analysis.score_basis import format_predictor_label, list_predictor_remarks
from cj_plugin.analysis.summary import build_summary, format_submission_count
from cj_plugin.io.event_log import print_events
from cj_plugin.localization.messages import gettext


def print_analysis(analysis: Analysis) -> None:
    """Print the summary of each assignment in `analysis`, and then the unused input."""
    for index, result in enumerate(analysis.results):
        summary = build_summary(result, analysis.runner.scoring_problems)
        if index:
            print_paragraph("-" * 40)
        print_paragraph(f"{result.title}: {summary.counts_text}")
        print_paragraph()
        print_paragraph(summary.headline, bold=True, fg="green" if summary.stop else "yellow")
        print_paragraph(summary.confidence_text)
        for reason in summary.reasons:
            print_paragraph(reason, "- ")
        for caveat in summary.caveats:
            print_paragraph(caveat)
        print_paragraph()
        for note in summary.notes:
            print_paragraph(note)
        print_section(gettext("Reliability of each criterion"), summary.criteria)
        _print_predictors(result)
        _print_groups(result, summary.group_notes)
        print_listings(gettext("Submissions that need a look"), summary.submissions)
        print_listings(gettext("Judges who need a look"), summary.judges)
    print_input_sections(analysis)


def print_analysis_events(analysis: Analysis) -> None:
    """Print the events of `analysis`, and on standard error what they do not say of the input."""
    print_events(analysis.events)
    for note in (*list_input_notes(analysis), *describe_deletions(analysis)):
        print_paragraph(note, err=True)
    print_listings(gettext("Input that was not used"), list_unused_files(analysis), err=True)


def print_input_sections(analysis: Analysis) -> None:
    """Print how the input of `analysis` was read, and what was deleted or not used."""
    for sentence in describe_deletions(analysis):
        print_paragraph(sentence, bold=True, fg="yellow")
    print_section(gettext("How the input was read"), list_input_notes(analysis))
    print_listings(gettext("Input that was not used"), list_input_problems(analysis))


def _print_predictors(result: AssignmentResult) -> None:
    if not result.estimate.judgments:
        return  # the figures would be the prior's assumptions
    lines = []
    for predictor in result.predictors:
        agreement = format_reliability(predictor.published.squared_correlation)
        remarks = list_predictor_remarks(result, predictor)
        label = format_predictor_label(predictor, Labels(result))
        lines.append("; ".join([f"{label}: {agreement}", *remarks]))
    print_section(gettext("Agreement with the human judges, as a squared correlation"), lines)


def _print_groups(result: AssignmentResult, notes: list[str]) -> None:
    lines = [
        f"{group.name}: {format_estimate(group.mean, group.low, group.high)}, "
        f"{format_submission_count(group.submissions)}"
        for group in result.groups
    ]
    if (overflow_count := len(lines) - MAX_LISTED_ITEMS) > 0:
        lines[MAX_LISTED_ITEMS:] = [
            gettext("and {count:,} more, which --report shows", count=overflow_count)
        ]
    print_section(
        gettext("Mean score of each group, where 0 is the mean of all submissions"), lines
    )
    for note in notes:
        print_paragraph(note)

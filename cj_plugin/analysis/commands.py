"""The commands that need no broker.

Imports are deferred, so that neither `--help` nor an input error waits for NumPy and SciPy.
"""

import sys
from collections.abc import Callable
from pathlib import Path
from typing import Annotated

from typer import Argument, Exit, Option

from cj_plugin.console.option_groups import expand_option_group
from cj_plugin.errors import UserError
from cj_plugin.io.file_writer import check_output_directory, check_output_path, write_directory
from cj_plugin.io.options import InputOptions
from cj_plugin.localization.messages import LocaleName, use_locale
from cj_plugin.runtime.garbage_collection import collect_garbage_rarely

ReportOption = Annotated[
    Path | None, Option(metavar="OUT.html", help="Write a report, as one self-contained page.")
]
StudentPagesOption = Annotated[
    Path | None,
    Option(metavar="DIRECTORY", help="Write a page for each student, which names nobody else."),
]
LocaleOption = Annotated[
    LocaleName, Option(help="The language of what is printed and written. Events stay English.")
]


@expand_option_group
@collect_garbage_rarely()
def analyse_judgments(
    inputs: InputOptions,
    report: ReportOption = None,
    scores: Annotated[
        Path | None, Option(metavar="OUT.xlsx", help="Write the scores, as .xlsx or .csv.")
    ] = None,
    student_pages: StudentPagesOption = None,
    anonymous: Annotated[
        bool,
        Option(
            "--anonymous", help="Replace names with codes in the report. A workbook gets the key."
        ),
    ] = False,
    locale: LocaleOption = "en",
    json: Annotated[
        bool, Option("--json", help="Print the final outgoing events as JSON Lines.")
    ] = False,
) -> None:
    """Say from a platform's export whether the judges can stop."""
    from cj_plugin.io.loading import load_input
    from cj_plugin.plugins.manager import load_plugins

    check_output_path(report, (".html", ".htm"), *inputs.paths)
    check_output_path(scores, (".xlsx", ".csv"), *inputs.paths)
    check_output_directory(student_pages)
    if anonymous and not report:
        raise UserError("--anonymous applies to the report only, so it needs --report.")
    loaded_input = load_input(inputs, load_plugins())

    from cj_plugin.analysis.history import HistoryEstimator
    from cj_plugin.analysis.output import files, terminal
    from cj_plugin.analysis.results import run_analysis

    with HistoryEstimator() as estimator, use_locale(locale):
        on_snapshot = estimator.start_history if report else None
        analysis = run_analysis(loaded_input, load_plugins(), on_snapshot)
        if json:
            terminal.print_analysis_events(analysis)
        else:
            terminal.print_analysis(analysis)
        if scores:
            files.write_scores(scores, analysis.results, has_codes=anonymous)
        if student_pages:
            files.write_student_pages(student_pages, analysis)
        if report:  # last, since it waits for the history
            files.write_report(report, analysis, estimator, anonymous)


@expand_option_group
@collect_garbage_rarely()
def explain_submission(
    inputs: InputOptions,
    submission: Annotated[
        str | None, Argument(help="The submission's id, file name or student's name.")
    ] = None,
    student_pages: StudentPagesOption = None,
    locale: LocaleOption = "en",
) -> None:
    """Explain one submission's score, for example for an appeal, or write every student's page."""
    from cj_plugin.io.loading import load_input
    from cj_plugin.plugins.manager import load_plugins

    if submission is None and student_pages is None:
        raise UserError("Name a submission, or give --student-pages DIRECTORY for all of them.")
    check_output_directory(student_pages)
    loaded_input = load_input(inputs, load_plugins())
    key = None if submission is None else loaded_input.resolve_submission(submission)
    if key and not student_pages:  # pages need the names in every assignment, to remove them
        loaded_input = loaded_input.select_assignment(key.assignment_id)

    from cj_plugin.analysis.output import files, terminal
    from cj_plugin.analysis.output.explanation import print_explanation
    from cj_plugin.analysis.results import run_analysis

    analysis = run_analysis(loaded_input, load_plugins())
    with use_locale(locale):
        if key:
            print_explanation(analysis, key)
        else:
            terminal.print_input_sections(analysis)
        if student_pages:
            files.write_student_pages(student_pages, analysis, key)


@expand_option_group
@collect_garbage_rarely()
def convert_export(
    inputs: InputOptions,
    subject: Annotated[
        str | None, Option(metavar="ID", help="The assignment's id in the events.")
    ] = None,
) -> None:
    """Print an export and its texts as events, to back-fill Kafka."""
    from cj_plugin.analysis.backfill import print_backfill
    from cj_plugin.io.loading import load_input
    from cj_plugin.plugins.manager import load_plugins

    print_backfill(load_input(inputs, load_plugins()), subject)


@collect_garbage_rarely()
def replay_events(
    events: Annotated[Path, Argument(help="One event on each line; - for standard input.")],
    every: Annotated[
        int, Option(min=1, metavar="N", help="Update an assignment after every N of its judgments.")
    ] = 1,
) -> None:
    """Run an event log through the engine, and print the outgoing events."""
    import structlog

    from cj_plugin.console.progress import track_progress
    from cj_plugin.engine.settings import load_engine_settings
    from cj_plugin.engine.synchronous import SynchronousRunner
    from cj_plugin.io.event_log import print_events, read_messages
    from cj_plugin.plugins.manager import load_plugins
    from cj_plugin.plugins.predictors import check_named_predictors

    check_named_predictors(load_plugins())
    runner, messages = (
        SynchronousRunner(load_plugins(), every, load_engine_settings()),
        read_messages(events),
    )
    # On a terminal, the events themselves show the progress.
    tracked_messages = messages if sys.stdout.isatty() else track_progress(messages, "Replaying")
    print_events(runner.run_log(tracked_messages), is_streaming=True)
    if runner.ignored_count:
        structlog.get_logger().info(
            "ignored, with a type outside cj.", messages=runner.ignored_count
        )


def run_demo_command(
    report: ReportOption = None,
    files: Annotated[
        Path | None,
        Option(
            metavar="DIRECTORY", help="Write its judgments, essays and events, to try commands on."
        ),
    ] = None,
) -> None:
    """Take bundled essays through scoring and simulated judging to a stop."""
    from cj_plugin.analysis.demo.run import run_demo
    from cj_plugin.plugins.manager import load_plugins

    check_output_path(report, (".html", ".htm"))
    if not run_demo(load_plugins(), report, files):
        raise Exit(1)


def write_schemas(directory: Annotated[Path, Argument(help="The output directory.")]) -> None:
    """Write the AsyncAPI document and the events' JSON Schemas."""
    from cj_plugin.events.schemas import build_documents

    write_directory(directory, build_documents())


COMMANDS: dict[str, Callable[..., None]] = {
    "analyse": analyse_judgments,
    "explain": explain_submission,
    "convert": convert_export,
    "replay": replay_events,
    "demo": run_demo_command,
    "schemas": write_schemas,
}

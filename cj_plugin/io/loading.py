"""The input loader, which converts a user's files and options to incoming events."""

from dataclasses import dataclass, field, replace
from pathlib import Path

from cj_plugin.errors import FaultyRow, Feedback, UserError
from cj_plugin.events import incoming
from cj_plugin.io import event_log
from cj_plugin.io.criteria import apply_criterion_weights, describe_criteria
from cj_plugin.io.layout_advice import describe_layouts
from cj_plugin.io.log_decoding import decode_event_log
from cj_plugin.io.options import InputOptions
from cj_plugin.io.overrides import apply_overrides, parse_column_options, parse_settings
from cj_plugin.io.submission_tables import read_groups, read_marks, read_predictions
from cj_plugin.io.submissions import (
    SubmissionKey,
    SubmissionResolver,
    get_added_submissions,
    set_submission_field,
)
from cj_plugin.io.table_reader import read_tables
from cj_plugin.io.text_matching import attach_texts
from cj_plugin.io.text_reader import read_texts
from cj_plugin.plugins.dispatcher import HookDispatcher
from cj_plugin.plugins.predictors import check_named_predictors, check_scorer_name
from cj_plugin.plugins.validation import Export

_MAX_LISTED_NAMES = 20


@dataclass(frozen=True)
class LoadedInput:
    """The events loaded from `path`, and the rows and texts that could not be used."""

    path: Path
    events: list[incoming.Event]
    row_errors: list[FaultyRow]
    text_problems: dict[str, list[str]]
    """What could not be used of the texts, marks, groups and predictions, keyed by heading."""
    notes: list[str] = field(default_factory=list)
    """Sentences that say how the files were read. Every run shows them."""
    feedback: tuple[Feedback, ...] = ()

    @property
    def assignment_ids(self) -> list[str]:
        """The assignment ids, in order of first appearance."""
        return list(dict.fromkeys(event.subject for event in self.events))

    def select_assignment(self, assignment_id: str) -> "LoadedInput":
        """Return the events and row errors that concern `assignment_id`."""
        if assignment_id not in self.assignment_ids:
            known_ids = ", ".join(self.assignment_ids[:_MAX_LISTED_NAMES])
            raise UserError(f"{self.path} has no assignment {assignment_id!r}; it has {known_ids}.")
        events = [event for event in self.events if event.subject == assignment_id]
        row_errors = [
            row_error
            for row_error in self.row_errors
            if row_error.assignment_id in (assignment_id, None)
        ]
        feedback = tuple(item for item in self.feedback if item.assignment_id == assignment_id)
        return replace(self, events=events, row_errors=row_errors, feedback=feedback)

    def resolve_submission(self, name: str) -> SubmissionKey:
        """Return the one submission that `name` fits: an id, a file name or a student's name."""
        resolver = SubmissionResolver(self.events)
        keys = resolver.find_submissions(name)
        if not keys:
            ids = (key.submission_id for key in resolver.submissions)
            similar_ids = sorted({i for i in ids if name.casefold() in i.casefold()})
            hint = f" Ids like it: {', '.join(similar_ids[:_MAX_LISTED_NAMES])}."
            raise UserError(f"{self.path} has no submission {name!r}.{hint if similar_ids else ''}")
        if len(keys) > 1:
            names = ", ".join(map(resolver.format_key, keys[:_MAX_LISTED_NAMES]))
            in_one_assignment = len({key.assignment_id for key in keys}) == 1
            advice = "give its whole id" if in_one_assignment else "choose with --assignment"
            raise UserError(f"{name!r} fits {len(keys)} submissions ({names}); {advice}.")
        return keys[0]


def load_input(inputs: InputOptions, hooks: HookDispatcher) -> LoadedInput:
    """Load the files that `inputs` names, with the export readers and decoders in `hooks`.

    Raise `UserError` if a file or an option is invalid.
    """
    settings = parse_settings(inputs)
    check_scorer_name(hooks, inputs.scorer)
    if inputs.texts or event_log.is_event_log(inputs.judgments):
        check_named_predictors(hooks)
    export = _read_judgments(inputs, hooks)
    events = apply_overrides(export.events, settings, inputs)
    events = apply_criterion_weights(events, inputs.criterion or [])
    problems: dict[str, list[str]] = {}
    notes = [*export.notes, *describe_criteria(events)]
    for path, field_name, read_values in (
        (inputs.marks, "mark", read_marks),
        (inputs.groups, "group", read_groups),
        (inputs.predictions, "initial_scores", read_predictions),
    ):
        if path is not None:
            column = read_values(path, SubmissionResolver(events), inputs.encoding)
            events = set_submission_field(events, field_name, column.values)
            problems |= column.problems
            notes += column.notes
    if inputs.grade and not _has_marks(events):
        raise UserError("--grade needs --marks, a table with the marks of two or more submissions.")
    if inputs.texts:
        texts = read_texts(inputs.texts, inputs.encoding)
        matching = attach_texts(events, texts)
        if not matching.matched_count:
            examples = "; ".join(
                f"{heading}: {names[0]}" for heading, names in matching.list_problems().items()
            )
            raise UserError(f"No text in {inputs.texts} is named like one submission. {examples}.")
        events = matching.events
        problems |= matching.list_problems()
        notes += texts.notes
    loaded_input = LoadedInput(
        inputs.judgments, events, export.row_errors, problems, notes, export.feedback
    )
    if inputs.assignment is None:
        return loaded_input
    return loaded_input.select_assignment(inputs.assignment)


def _has_marks(events: list[incoming.Event]) -> bool:
    updates = [event.data for event in events if isinstance(event, incoming.SubmissionUpdated)]
    added = [item for event in events for item in get_added_submissions(event)]
    return any(item.mark is not None for item in added + updates)


def _read_judgments(inputs: InputOptions, hooks: HookDispatcher) -> Export:
    path = inputs.judgments
    column_overrides, ignored_columns = parse_column_options(inputs.column or [])
    if event_log.is_event_log(path):
        if inputs.column:
            raise UserError(f"--column is for tables, and {path} is an event log.")
        return hooks.read_export_with_errors(path, {}) or decode_event_log(path, hooks)
    export = hooks.read_export_with_errors(path, column_overrides, ignored_columns, inputs.encoding)
    if export is None:
        tables = read_tables(path, encoding=inputs.encoding)
        if not tables:
            raise UserError(f"{path} is empty, or has no header row with two or more columns.")
        raise UserError(
            f"{path} has no columns that are known{' or named' if column_overrides else ''} "
            f"as winner and loser, or as a pair and a choice. {describe_layouts(tables[0])}"
        )
    if not export.events:
        raise UserError(f"{path} holds no judgments.")
    return export

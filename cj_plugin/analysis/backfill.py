"""Printing an export as the events that its platform would have sent."""

from cj_plugin import limits
from cj_plugin.analysis.output.printing import print_listings, print_paragraph
from cj_plugin.errors import UserError
from cj_plugin.events.incoming import Event
from cj_plugin.hashing import hash_values
from cj_plugin.io.event_log import print_events
from cj_plugin.io.loading import LoadedInput


def print_backfill(loaded_input: LoadedInput, subject: str | None) -> None:
    """Print the events of `loaded_input`, with `subject` as their assignment id if it is given.

    How the files were read, and what was not used, is printed on standard error.
    """
    if subject is not None and len(loaded_input.assignment_ids) > 1:
        raise UserError("--subject names one assignment; choose which with --assignment.")
    if subject is not None and not 0 < len(subject) <= limits.ID_CHARACTERS:
        raise UserError(f"--subject takes 1 to {limits.ID_CHARACTERS} characters.")
    print_events(_assign_identity(event, subject or event.subject) for event in loaded_input.events)
    for note in loaded_input.notes:
        print_paragraph(note, err=True)
    problems: dict[str, list[str]] = {}
    for row_error in loaded_input.row_errors:
        problems.setdefault(f"Left out, {row_error.reason}", []).append(f"line {row_error.line}")
    problems |= loaded_input.text_problems
    print_listings("Input that was not used", problems.items(), err=True)


def _assign_identity(event: Event, subject: str) -> Event:
    """Return `event` with `subject` and a content-derived id, so that resending is idempotent."""
    data = event.model_dump_json(include={"data"}, exclude_unset=True)
    event_id = f"{hash_values(subject, event.id, data):016x}"
    return event.model_copy(update={"subject": subject, "id": event_id})

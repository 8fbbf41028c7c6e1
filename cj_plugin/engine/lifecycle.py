"""An assignment's stages, from its first event to its deletion, and the events that each admits.

UNCREATED → OPEN ⇄ CLOSED → FINAL → OPEN (on reopening). A deletion erases the assignment in any
stage but CLOSED, where it waits as DELETING for the final scores.
"""

from enum import Enum, auto

from cj_plugin import limits
from cj_plugin.engine.change_set import ChangeSet
from cj_plugin.events import incoming
from cj_plugin.events.decoding import RejectedError
from cj_plugin.hashing import hash_values
from cj_plugin.state.assignment import AssignmentState
from cj_plugin.state.records import FinalEventRecord, FinalScoresRecord, ProcessedEventRecord

# These hashes are stored among the processed events, so their strings must not change.
ORPHAN_REPORTED = hash_values("reported as stranded")
_DELETION_REQUESTED = hash_values("deleted before its final scores")

DELETED_REASON = "the assignment was deleted, and its id cannot be used again"
_CLOSED_REASON = "the assignment is closed; reopen it first, then send this event with a new id"


class Stage(Enum):
    """The stage of an assignment that has state."""

    UNCREATED = auto()
    """Events have arrived, and wait for `cj.assignment-created`."""
    OPEN = auto()
    CLOSED = auto()
    """The final scores are not yet published."""
    FINAL = auto()
    DELETING = auto()


def get_stage(state: AssignmentState) -> Stage:
    """Return the stage that the records in `state` imply."""
    configuration = state.configuration
    if not configuration.created:
        return Stage.UNCREATED
    if not configuration.closed:
        return Stage.OPEN
    if _DELETION_REQUESTED in state.processed_events:
        return Stage.DELETING
    return Stage.FINAL if state.publication.final else Stage.CLOSED


def check_admission(state: AssignmentState, event: incoming.Event) -> None:
    """Raise `RejectedError` unless the stage of `state` admits `event`, which is no deletion."""
    match get_stage(state), event:
        case Stage.DELETING, _:
            raise RejectedError(DELETED_REASON, "subject", event)
        case (
            Stage.CLOSED | Stage.FINAL,
            incoming.AssignmentClosed()
            | incoming.AssignmentReopened()
            | incoming.ResultsRequested(),
        ):
            pass
        case Stage.CLOSED | Stage.FINAL, _:
            raise RejectedError(_CLOSED_REASON, "subject", event)
        case Stage.UNCREATED, _ if not isinstance(event, incoming.AssignmentCreated):
            check_limit(
                len(state.processed_events) + 1, limits.WAITING_EVENTS, "waiting events", event
            )


def check_limit(count: int, limit: int, noun: str, event: incoming.Event) -> None:
    """Reject `event` if it would bring the number of `noun` to a `count` above `limit`."""
    if count > limit:
        raise RejectedError(f"past the limit of {limit} {noun} in one assignment", "data", event)


def close_assignment(state: AssignmentState, changes: ChangeSet) -> None:
    """Close the assignment, whose next update then publishes the final scores."""
    changes.put_record(state, state.configuration._replace(closed=True))


def reopen_assignment(state: AssignmentState, changes: ChangeSet) -> None:
    """Reopen the assignment if it is closed, and discard its final scores."""
    if not state.configuration.closed:
        return
    changes.put_record(state, state.configuration._replace(closed=False))
    if state.publication.final:
        changes.put_record(state, state.publication._replace(final=False, input_fingerprint=0))
    for record_type in FinalScoresRecord, FinalEventRecord:
        changes.remove_records(state, record_type)


def defer_deletion(state: AssignmentState, changes: ChangeSet) -> None:
    """Move a CLOSED assignment to DELETING."""
    changes.put_record(state, ProcessedEventRecord(_DELETION_REQUESTED))

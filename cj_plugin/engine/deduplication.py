"""Recognition of duplicate events, and of a source and id that are reused for other content."""

import json

from cj_plugin.engine.change_set import ChangeSet
from cj_plugin.engine.event_handlers import build_judgment_record
from cj_plugin.engine.lifecycle import Stage, get_stage
from cj_plugin.events import incoming
from cj_plugin.events.decoding import RejectedError
from cj_plugin.hashing import hash_string
from cj_plugin.state.assignment import AssignmentState
from cj_plugin.state.fingerprints import hash_judgment_content, hash_pair_request_content
from cj_plugin.state.records import (
    REJECTED_CONTENT,
    UNKNOWN_CONTENT,
    ProcessedEventRecord,
    RetractionRecord,
    SubmissionRecord,
)


def check_duplicate(state: AssignmentState, event: incoming.Event, event_hash: int) -> bool:
    """Return whether `event` was applied to `state` before.

    Raises `RejectedError` if its source and id, which have `event_hash`, are known otherwise.
    """
    stored_hash = state.processed_events.get(event_hash)
    if stored_hash is None:
        return False
    if stored_hash == REJECTED_CONTENT:
        reason = (
            "this id was rejected while the assignment was closed; send the event with a new id"
        )
    elif stored_hash == UNKNOWN_CONTENT:
        if not _lacks_permanent_effect(state, event):
            return True
        reason = "this id was used before, but not for this change; send the event with a new id"
    elif stored_hash == _compute_content_hash(event):
        return True
    else:
        reason = "this id was used before, with another type or data; send the event with a new id"
    raise RejectedError(reason, "id", event)


def record_applied_event(
    state: AssignmentState, event: incoming.Event, event_hash: int, changes: ChangeSet
) -> None:
    """Store that `event`, with `event_hash`, was applied, unless its own record shows all that."""
    if state.resend_number or event_hash not in state.processed_events:
        if (content_hash := state.processed_events.get(event_hash)) is None:
            content_hash = _compute_content_hash(event)
        changes.put_record(
            state, ProcessedEventRecord(event_hash, content_hash, state.resend_number)
        )


def record_rejected_event(state: AssignmentState, event_hash: int, changes: ChangeSet) -> None:
    """Store that the event with `event_hash` was rejected, if the assignment is closed.

    Otherwise a resend of the history after a reopening would make late events count.
    """
    is_closed = get_stage(state) in (Stage.CLOSED, Stage.FINAL)
    if is_closed and event_hash not in state.processed_events:
        changes.put_record(state, ProcessedEventRecord(event_hash, REJECTED_CONTENT))


def _compute_content_hash(event: incoming.Event) -> int:
    """Return the stored hash of the type and data of `event`, whatever their order and encoding."""
    match event:
        case incoming.JudgmentRecorded(data=judgment):
            return hash_judgment_content(build_judgment_record(judgment, 0))
        case incoming.PairsRequested(data=request):
            return hash_pair_request_content(request.judge_id, request.count)
    data = getattr(event, "data", None)
    fields = {} if data is None else data.model_dump(mode="json", exclude_unset=True)
    return hash_string(json.dumps([event.type, fields], sort_keys=True))


def _lacks_permanent_effect(state: AssignmentState, event: incoming.Event) -> bool:
    """Return whether `state` proves that `event` was never applied, without a content hash."""
    match event:
        case incoming.AssignmentDeleted():
            return get_stage(state) is not Stage.DELETING
        case incoming.JudgmentRecorded(data=data):
            return state.judgments.get_judgment(data.judgment_id) is None
        case incoming.JudgmentRetracted(data=judgment):
            return judgment.judgment_id not in state.get_records(RetractionRecord)
        case incoming.SubmissionAdded(data=submission):
            return not state.has_submission(submission.submission_id)
        case incoming.SubmissionWithdrawn(data=withdrawal):
            record = state.get_records(SubmissionRecord).get(withdrawal.submission_id)
            return record is None or not record.withdrawn
    return False

"""The order of events when a platform resends an assignment's history to fill a gap.

A lost original is new to the engine, so it overwrites its correction, which follows as a duplicate.
That duplicate is therefore applied again. A resend starts with a duplicate of the creation, and a
duplicate is applied again only if its target was overwritten in a later resend than the last one
in which it arrived itself. So a stray duplicate of an original never undoes its correction.
"""

from datetime import UTC, datetime

from cj_plugin.engine import lifecycle
from cj_plugin.engine.change_set import ChangeSet
from cj_plugin.events import incoming
from cj_plugin.hashing import hash_values
from cj_plugin.state.assignment import AssignmentState
from cj_plugin.state.records import LastWriteRecord, ProcessedEventRecord, ResendRecord


def detect_resend(
    state: AssignmentState, event: incoming.Event, event_hash: int, changes: ChangeSet
) -> bool:
    """Start a resend if `event`, with `event_hash`, is the first of one, and return whether it is.

    That is a duplicate of the first creation, or a creation that was reported as missing.
    """
    if not isinstance(event, incoming.AssignmentCreated):
        return False
    if state.configuration.created:
        is_duplicate = event_hash in state.processed_events
        is_start = is_duplicate and state.configuration.creation_hash in (0, event_hash)
    else:
        is_start = lifecycle.ORPHAN_REPORTED in state.processed_events
    if is_start:
        changes.put_record(state, ResendRecord(state.resend_number + 1))
    return is_start


def find_misplaced_write(
    state: AssignmentState, event: incoming.Event, event_hash: int
) -> LastWriteRecord | None:
    """Return the write that overwrote the duplicate `event` although it precedes it, if any."""
    targets = _hash_targets(event) if state.resend_number else []
    last_write = state.get_records(LastWriteRecord).get(targets[0]) if targets else None
    if last_write is None or last_write.event_hash == event_hash:
        return None
    processed = state.get_records(ProcessedEventRecord).get(event_hash)
    if processed is not None and processed.resend_number >= last_write.resend_number:
        return None
    timestamp = _parse_timestamp(event)
    if timestamp is not None and last_write.timestamp is not None:
        return last_write if timestamp >= last_write.timestamp else None
    return last_write


def record_overruled_write(
    state: AssignmentState, write: LastWriteRecord, changes: ChangeSet
) -> None:
    """Let the event of `write` apply again if it arrives again, as a live correction would."""
    record = state.get_records(ProcessedEventRecord)[write.event_hash]
    changes.put_record(state, record._replace(resend_number=0))


def record_writes(
    state: AssignmentState, event: incoming.Event, event_hash: int, changes: ChangeSet
) -> None:
    """Store that `event`, with `event_hash`, wrote its targets, if there has been a resend."""
    if resend_number := state.resend_number:
        timestamp = _parse_timestamp(event)
        for target in _hash_targets(event):
            changes.put_record(state, LastWriteRecord(target, event_hash, resend_number, timestamp))


def _hash_targets(event: incoming.Event) -> list[int]:
    """Return the stored hashes of what `event` overwrites. The first decides if it applies again.

    A creation or an addition precedes every update, so only another of its kind can displace it.
    """
    targets: list[tuple[str, ...]] = []
    match event:
        case incoming.JudgmentRecorded(data=judgment):
            targets = [("judgment", judgment.judgment_id)]
        case incoming.AssignmentCreated(data=assignment):
            targets = [("creation",), ("settings",)]
            targets += (("submission", item.submission_id) for item in assignment.submissions)
        case incoming.AssignmentUpdated():
            targets = [("settings",)]
        case incoming.SubmissionAdded(data=added):
            targets = [("addition", added.submission_id), ("submission", added.submission_id)]
        case incoming.SubmissionUpdated(data=updated):
            targets = [("submission", updated.submission_id)]
        case incoming.JudgeExcluded(data=judge) | incoming.JudgeReinstated(data=judge):
            targets = [("judge", judge.judge_id)]
        case incoming.AssignmentClosed() | incoming.AssignmentReopened():
            targets = [("stage",)]
    return [hash_values(*target) for target in targets]


def _parse_timestamp(event: incoming.Event) -> float | None:
    try:
        time = datetime.fromisoformat(event.time or "")
    except ValueError:
        return None
    return time.replace(tzinfo=time.tzinfo or UTC).timestamp()

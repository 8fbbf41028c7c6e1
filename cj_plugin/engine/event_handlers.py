"""The first step: how each event changes an assignment's records."""

from collections.abc import Iterable
from typing import Any

from cj_plugin import limits
from cj_plugin.engine.change_set import ChangeSet
from cj_plugin.engine.lifecycle import check_limit, close_assignment, reopen_assignment
from cj_plugin.events import incoming
from cj_plugin.events.decoding import RejectedError
from cj_plugin.hashing import hash_text
from cj_plugin.predictions import ScoringRequest, SubmissionText
from cj_plugin.state.assignment import AssignmentState
from cj_plugin.state.records import (
    ExclusionRecord,
    JudgmentRecord,
    PairRequestRecord,
    PredictionRecord,
    ProcessedEventRecord,
    ResultsRequestRecord,
    RetractionRecord,
    SubmissionRecord,
)


def handle_event(
    state: AssignmentState, event: incoming.Event, event_hash: int, changes: ChangeSet
) -> None:
    """Apply an admitted `event`, whose source and id have `event_hash`, to `state`.

    Raises `RejectedError` before changing anything.
    """
    match event:
        case incoming.JudgmentRecorded():
            _record_judgment(state, event, event_hash, changes)
        case incoming.PairsRequested(data=request):
            record = PairRequestRecord(event_hash, event.id, request.judge_id, request.count)
            changes.put_record(state, record)
        case incoming.ResultsRequested():
            changes.put_record(state, ResultsRequestRecord(event_hash))
        case incoming.AssignmentCreated(data=assignment):
            _check_submission_limit(state, assignment.submissions, event)
            if not state.configuration.created:
                changes.put_record(state, state.configuration._replace(creation_hash=event_hash))
            _merge_settings(state, assignment, changes, is_creation=True)
            _merge_submissions(state, assignment.submissions, changes, is_addition=True)
        case incoming.AssignmentUpdated(data=settings):
            _merge_settings(state, settings, changes, is_creation=False)
        case incoming.SubmissionAdded(data=data) | incoming.SubmissionUpdated(data=data):
            existing = _get_submission(state, data.submission_id)
            if existing.added and existing.withdrawn:
                reason = "the submission was withdrawn; add its work under a new id"
                raise RejectedError(reason, "data.submission_id", event)
            _check_submission_limit(state, (data,), event)
            _merge_submissions(state, (data,), changes, isinstance(event, incoming.SubmissionAdded))
        case incoming.SubmissionWithdrawn(data=submission):
            _check_submission_limit(state, (submission,), event)
            submission_id = submission.submission_id
            added = state.has_submission(submission_id)
            changes.put_record(state, SubmissionRecord(submission_id, added, withdrawn=True))
            changes.remove_record(state, state.get_records(PredictionRecord).get(submission_id))
        case incoming.JudgmentRetracted(data=judgment):
            retraction_count = len(state.get_records(RetractionRecord)) + 1
            check_limit(retraction_count, limits.JUDGMENTS, "retractions", event)
            changes.put_record(state, RetractionRecord(judgment.judgment_id))
        case incoming.JudgeExcluded(data=judge):
            changes.put_record(state, ExclusionRecord(judge.judge_id))
        case incoming.JudgeReinstated(data=judge):
            changes.remove_record(state, state.get_records(ExclusionRecord).get(judge.judge_id))
        case incoming.AssignmentClosed():
            close_assignment(state, changes)
        case incoming.AssignmentReopened():
            reopen_assignment(state, changes)


def build_judgment_record(data: incoming.Judgment, event_hash: int) -> JudgmentRecord:
    """Return the record of the judgment in `data`, from the event with `event_hash`."""
    return JudgmentRecord(
        data.judgment_id,
        event_hash,
        data.judge_id,
        data.winner,
        data.loser,
        bool(data.tie),
        data.left,
        data.seconds,
        data.criterion,
    )


def request_missing_predictions(
    state: AssignmentState, event: incoming.Event, includes_pending: bool, changes: ChangeSet
) -> None:
    """Request again each current text in the duplicate `event` whose prediction has failed.

    With `includes_pending`, also request those that have no reply.
    """
    submissions: tuple[incoming.Submission, ...] = ()
    if isinstance(event, incoming.AssignmentCreated):
        submissions = event.data.submissions
    elif isinstance(event, incoming.SubmissionAdded | incoming.SubmissionUpdated):
        submissions = (event.data,)
    texts = []
    for data in submissions:
        prediction = state.get_records(PredictionRecord).get(data.submission_id)
        has_failed = (
            prediction is not None and prediction.score is None and not prediction.named_scores
        )
        is_missing = has_failed or (includes_pending and prediction is None)
        text_hash = _get_submission(state, data.submission_id).text_hash
        if is_missing and data.text and hash_text(data.text) == text_hash:
            changes.remove_record(state, prediction)
            texts.append(SubmissionText(submission_id=data.submission_id, text=data.text))
    if texts:
        changes.requests.append(build_scoring_request(state, texts))


def build_scoring_request(
    state: AssignmentState, texts: Iterable[SubmissionText]
) -> ScoringRequest:
    """Return the request to score `texts` with the current settings of `state`."""
    return ScoringRequest(
        assignment_id=state.assignment_id,
        texts=tuple(texts),
        prompt=state.settings.prompt,
        language=state.settings.language,
        scorer=state.settings.scorer,
    )


def _check_submission_limit(
    state: AssignmentState, submissions: tuple[incoming.SubmissionId, ...], event: incoming.Event
) -> None:
    existing = state.get_records(SubmissionRecord)
    new_ids = {item.submission_id for item in submissions if item.submission_id not in existing}
    check_limit(len(existing) + len(new_ids), limits.SUBMISSIONS, "submissions", event)


def _get_submission(state: AssignmentState, submission_id: str) -> SubmissionRecord:
    return state.get_records(SubmissionRecord).get(submission_id) or SubmissionRecord(submission_id)


def _record_judgment(
    state: AssignmentState, event: incoming.JudgmentRecorded, event_hash: int, changes: ChangeSet
) -> None:
    data = event.data
    superseded = state.judgments.get_judgment(data.judgment_id)
    check_limit(len(state.judgments) + (superseded is None), limits.JUDGMENTS, "judgments", event)
    if not (state.has_submission(data.winner) and state.has_submission(data.loser)):
        # A pending judgment refers to up to two missing submissions.
        pending_count = state.missing_reference_count // 2 + 1
        check_limit(pending_count, limits.WAITING_EVENTS, "waiting events", event)
    record = build_judgment_record(data, event_hash)
    if superseded is None:
        if duplicate := state.backfill_matcher.find_duplicate(record):
            changes.put_record(state, duplicate)
    elif (old_hash := superseded.event_hash) not in state.get_records(ProcessedEventRecord):
        changes.put_record(state, ProcessedEventRecord(old_hash, state.processed_events[old_hash]))
    changes.put_record(state, record)


def _merge_settings(
    state: AssignmentState, data: incoming.Settings, changes: ChangeSet, is_creation: bool
) -> None:
    old = state.configuration
    given = data.model_dump(mode="json", include=data.model_fields_set - {"submissions"})
    # Updates that arrived early were waiting for the creation, so they override it.
    is_first_creation = is_creation and not old.created
    settings = {**given, **old.settings} if is_first_creation else {**old.settings, **given}
    changes.put_record(state, old._replace(settings=settings, created=old.created or is_creation))


def _merge_submissions(
    state: AssignmentState,
    submissions: tuple[incoming.Submission, ...],
    changes: ChangeSet,
    is_addition: bool,
) -> None:
    """Store the given fields of `submissions`, and request predictions for their texts."""
    texts: dict[str, SubmissionText] = {}
    for data in submissions:
        submission_id = data.submission_id
        old = _get_submission(state, submission_id)
        given = {} if old.withdrawn else _get_given_fields(data)
        if is_addition:
            given = {name: value for name, value in given.items() if name not in old.early_fields}
        added = old.added or is_addition
        early_fields = () if added else tuple(sorted({*old.early_fields, *given}))
        new = old._replace(**given, added=added, early_fields=early_fields)
        changes.put_record(state, new)
        prediction = state.get_records(PredictionRecord).get(submission_id)
        has_failed = prediction is not None and prediction.score is None
        if new.text_hash != old.text_hash or (has_failed and "text_hash" in given):
            changes.remove_record(state, prediction)
        if given.get("text_hash") and data.text:
            texts[submission_id] = SubmissionText(submission_id=submission_id, text=data.text)
    if texts:
        changes.requests.append(build_scoring_request(state, texts.values()))


def _get_given_fields(data: incoming.Submission) -> dict[str, Any]:
    """Return the record fields that `data` sets. A blank text counts as no text."""
    given = data.model_fields_set
    fields = {name: getattr(data, name) for name in given & {"initial_score", "mark", "group"}}
    if "text" in given:
        fields["text_hash"] = hash_text(data.text) if data.text and data.text.strip() else None
    if "author_ids" in given:
        fields["author_ids"] = tuple(sorted(set(data.author_ids or ())))
    if "initial_scores" in given:
        scores = (data.initial_scores or {}).items()
        fields["initial_scores"] = tuple(sorted(item for item in scores if item[1] is not None))
    return fields

"""The predictors' replies: how they are built from hook results, and how they become records."""

import struct
from collections.abc import Iterable
from typing import NamedTuple

from cj_plugin.engine.change_set import ChangeSet
from cj_plugin.hashing import hash_text
from cj_plugin.plugins.predictors import NamedScoresById
from cj_plugin.predictions import (
    ScorerResult,
    ScoringRequest,
    SuspectPassage,
    UnreadableText,
    strip_version,
)
from cj_plugin.state.assignment import AssignmentState
from cj_plugin.state.records import PredictionRecord, StoredPassage, SubmissionRecord


class PredictionReply(NamedTuple):
    """The outcome of scoring one text."""

    assignment_id: str
    text_hash: str
    prediction: PredictionRecord


def build_replies(
    request: ScoringRequest,
    predictions: Iterable[ScorerResult] | None,
    named_scores: NamedScoresById | None = None,
) -> list[PredictionReply]:
    """Return one reply for each text in `request`, with its `predictions` and `named_scores`.

    A text that is not among `predictions` gets a record without a score.
    """
    records = {result.submission_id: _build_record(result) for result in predictions or ()}
    replies = []
    for item in request.texts:
        record = records.get(item.submission_id) or PredictionRecord(item.submission_id)
        if named_scores and (scores := named_scores.get(item.submission_id)):
            record = record._replace(named_scores=tuple(sorted(scores.items())))
        replies.append(PredictionReply(request.assignment_id, hash_text(item.text), record))
    return replies


def _build_record(result: ScorerResult) -> PredictionRecord:
    if isinstance(result, UnreadableText):
        return PredictionRecord(result.submission_id, is_unreadable=True)
    return PredictionRecord(
        result.submission_id,
        result.scorer_version,
        result.score,
        _pack_features(result.features),
        head_scores=tuple((f"{head.name}@{head.version}", head.score) for head in result.heads),
        topic=result.topic,
        suspect_passage=_build_stored_passage(result.suspect_passage),
    )


def _build_stored_passage(passage: SuspectPassage | None) -> StoredPassage | None:
    if passage is None:
        return None
    features = _pack_features(passage.features).hex()
    return StoredPassage(
        passage.topic, passage.min_class_similarity, passage.score, features, passage.head_scores
    )


def _pack_features(features: tuple[float, ...]) -> bytes:
    return struct.pack(f"<{len(features)}e", *features)


def apply_reply(state: AssignmentState, reply: PredictionReply, changes: ChangeSet) -> bool:
    """Store `reply` in `state`. Return False if it is stale or adds nothing to an earlier reply."""
    new = reply.prediction
    submission = state.get_records(SubmissionRecord).get(new.submission_id)
    if submission is None or submission.text_hash != reply.text_hash or state.publication.final:
        return False
    old = state.get_records(PredictionRecord).get(new.submission_id)
    merged = new if old is None else _merge_records(old, new)
    if merged == old:
        return False
    changes.put_record(state, merged)
    return True


def _merge_records(old: PredictionRecord, new: PredictionRecord) -> PredictionRecord:
    """Return `new`, with the results in `old` of each predictor that `new` lacks."""
    new_predictors = {strip_version(name) for name, _ in new.named_scores}
    retained = [item for item in old.named_scores if strip_version(item[0]) not in new_predictors]
    named_scores = tuple(sorted([*retained, *new.named_scores]))
    has_failed = new.score is None and not new.is_unreadable
    return (old if has_failed else new)._replace(named_scores=named_scores)

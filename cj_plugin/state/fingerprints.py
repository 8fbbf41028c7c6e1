"""The hashes that a publication stores, computed from an explicit serialisation (version 1).

A restart recomputes them and compares them with the stored ones, so a changed hash withdraws an
active stop. Version 1 is `(Label(field=value, ...),)`, with each value as an ASCII Python literal.
The labels and field names below are therefore stored data, and never follow a rename.
"""

import json

from cj_plugin.events.incoming import Settings
from cj_plugin.hashing import hash_string, hash_values
from cj_plugin.state.records import (
    ConfigurationRecord,
    ExclusionRecord,
    JudgmentRecord,
    PlacementRecord,
    PredictionRecord,
    RetractionRecord,
    StateRecord,
    SubmissionRecord,
)

_STOPPING_SETTINGS = {
    "prior",
    "score_basis",
    "target_reliability",
    "confidence",
    "min_comparisons",
    "expected_submissions",
}


def compute_fingerprints(record: StateRecord) -> tuple[int, int]:
    """Return the record's terms in the input fingerprint and in the stopping fingerprint.

    A term is 0 where the record has no part in that fingerprint. Judgments are not hashed here:
    each contributes the hash of its event to the input fingerprint.
    """
    match record:
        case ConfigurationRecord():
            stored = [record.settings, record.created, record.closed]
            settings = Settings.model_validate(record.settings)
            stopping = sorted(settings.model_dump(include=_STOPPING_SETTINGS).items())
            if settings.machine_judges:
                stopping.append(("machine_judges", sorted(set(settings.machine_judges))))
            if settings.criteria:
                stopping.append(("criteria", sorted((c.name, c.weight) for c in settings.criteria)))
            return hash_values(json.dumps(stored, sort_keys=True)), hash_values(stopping)
        case SubmissionRecord():
            # Marks do not change scores, so a new mark leaves a stop active.
            term = _hash_submission(record, None)
            if record.mark is not None:
                return _hash_submission(record, record.mark), term
        case PredictionRecord():
            term = _hash_record(
                f"PredictionFact(submission_id={record.submission_id!a}, "
                f"scorer_version={record.scorer_version!a}, score={record.score!a}, "
                f"features={record.features!a}"
                f"{_format_optional('named_scores', record.named_scores)}"
                f"{_format_optional('unreadable', record.is_unreadable)})"
            )
        case RetractionRecord():
            term = _hash_record(f"Retraction(judgment_id={record.judgment_id!a})")
        case ExclusionRecord():
            term = _hash_record(f"Exclusion(judge_id={record.judge_id!a})")
        case PlacementRecord() if record.other_partitions:
            term = _hash_record(f"Placement(other_partitions={record.other_partitions!a})")
        case _:
            term = 0
    return term, term


def hash_judgment_content(record: JudgmentRecord) -> int:
    """Return the content hash of the event that recorded `record`."""
    return hash_values(record.judgment_id, *record[2:])


def hash_pair_request_content(judge_id: str, requested_count: int) -> int:
    """Return the content hash of a request for `requested_count` pairs for `judge_id`."""
    return hash_values(judge_id, requested_count)


def _hash_submission(record: SubmissionRecord, mark: float | None) -> int:
    return _hash_record(
        f"SubmissionFact(submission_id={record.submission_id!a}, added={record.added!a}, "
        f"withdrawn={record.withdrawn!a}, text_hash={record.text_hash!a}, "
        f"initial_score={record.initial_score!a}, author_ids={record.author_ids!a}, "
        f"mark={mark!a}, early={record.early_fields!a}{_format_optional('group', record.group)}"
        f"{_format_optional('initial_scores', record.initial_scores)})"
    )


def _format_optional(name: str, value: object) -> str:
    """Return the field only if `value` is set, so that a record of format 1 keeps its hash."""
    return f", {name}={value!a}" if value else ""


def _hash_record(serialized: str) -> int:
    return hash_string(f"({serialized},)")

"""One assignment's records, and the values that are derived from them incrementally."""

from collections import Counter
from collections.abc import Iterator
from typing import Any, TypeVar

from cj_plugin.events.incoming import Settings
from cj_plugin.state.backfill_matcher import BackfillMatcher
from cj_plugin.state.fingerprints import (
    compute_fingerprints,
    hash_judgment_content,
    hash_pair_request_content,
)
from cj_plugin.state.judgment_table import JudgmentTable
from cj_plugin.state.records import (
    ConfigurationRecord,
    DuplicateRecord,
    JudgmentRecord,
    PairRequestRecord,
    PlacementRecord,
    PredictionRecord,
    ProcessedEventRecord,
    PublicationRecord,
    ResendRecord,
    RetractionRecord,
    StateRecord,
    SubmissionRecord,
    get_record_key,
)

R = TypeVar("R", bound=StateRecord)


class AssignmentState:
    """Putting the same records in any order gives the same state, which is how a restore works."""

    def __init__(self, assignment_id: str) -> None:
        self.assignment_id = assignment_id
        self.settings = Settings()
        self.judgments = JudgmentTable()
        self.backfill_matcher = BackfillMatcher(self.judgments)
        self.processed_events: dict[int, int] = {}
        """The content hash of each processed event, by the hash of its source and id."""
        self.open_requests: dict[int, PairRequestRecord] = {}
        """The unanswered pair requests, by event hash."""
        self.input_fingerprint = 0
        """A hash of all that an update depends on."""
        self.stopping_fingerprint = 0
        """A hash of what a stop depends on, apart from the judgments."""
        self.index_version = 0
        """Increases when the settings, a submission or a prediction change."""
        self.missing_reference_count = 0
        """The number of references, from judgments and updates, to submissions not yet added."""
        self._missing_references: Counter[str] = Counter()
        self._records_by_type: dict[type, dict[str | int, Any]] = {}

    def __iter__(self) -> Iterator[StateRecord]:
        for records in self._records_by_type.values():
            yield from records.values()
        yield from self.judgments

    def get_records(self, record_type: type[R]) -> dict[Any, R]:
        """Return the records of `record_type`, by id. Judgments are in `judgments` instead."""
        return self._records_by_type.setdefault(record_type, {})

    @property
    def configuration(self) -> ConfigurationRecord:
        return self.get_records(ConfigurationRecord).get("") or ConfigurationRecord({})

    @property
    def publication(self) -> PublicationRecord:
        return self.get_records(PublicationRecord).get("") or PublicationRecord()

    @property
    def placement(self) -> PlacementRecord | None:
        return self.get_records(PlacementRecord).get("")

    @property
    def resend_number(self) -> int:
        record = self.get_records(ResendRecord).get("")
        return record.resend_number if record else 0

    def has_submission(self, submission_id: str) -> bool:
        """Return whether the submission was ever added."""
        submission = self.get_records(SubmissionRecord).get(submission_id)
        return submission is not None and submission.added

    def put_record(self, record: StateRecord) -> None:
        """Add `record`, replacing any with the same key."""
        if isinstance(record, JudgmentRecord):
            self._put_judgment(record)
            return
        record_type, record_id = get_record_key(record)
        records = self.get_records(record_type)
        if (old := records.get(record_id)) is not None:
            self._toggle_fingerprints(old)
        records[record_id] = record
        self._toggle_fingerprints(record)
        match record:
            case ConfigurationRecord():
                self.settings = Settings.model_validate(record.settings)
            case SubmissionRecord(added=True):
                resolved_count = self._missing_references.pop(record.submission_id, 0)
                self.missing_reference_count -= resolved_count
            case SubmissionRecord() if old is None:
                self._count_missing_reference(record.submission_id, 1)
            case RetractionRecord():
                self.judgments.set_flag(record.judgment_id, "retracted")
            case DuplicateRecord():
                self.judgments.set_flag(record.judgment_id, "duplicate")
                self.backfill_matcher.matched_ids.update(record)
            case ProcessedEventRecord():
                self.processed_events[record.event_hash] = record.content_hash
            case PairRequestRecord():
                self.processed_events[record.event_hash] = hash_pair_request_content(
                    record.judge_id, record.requested_count
                )
                self.open_requests[record.event_hash] = record
                if record.pairs is not None:
                    del self.open_requests[record.event_hash]

    def remove_record(self, record: StateRecord) -> None:
        """Remove `record`: a prediction, an exclusion, an answered request or a final result."""
        record_type, record_id = get_record_key(record)
        self._toggle_fingerprints(self.get_records(record_type).pop(record_id))

    def _put_judgment(self, record: JudgmentRecord) -> None:
        for judgment, sign in ((self.judgments.get_judgment(record.judgment_id), -1), (record, 1)):
            if judgment is not None:
                self.input_fingerprint ^= judgment.event_hash
                self._count_missing_reference(judgment.winner, sign)
                self._count_missing_reference(judgment.loser, sign)
        self.processed_events[record.event_hash] = hash_judgment_content(record)
        is_retracted = record.judgment_id in self.get_records(RetractionRecord)
        is_duplicate = record.judgment_id in self.get_records(DuplicateRecord)
        self.judgments.put_judgment(record, is_retracted, is_duplicate)
        self.backfill_matcher.add_judgment(record)

    def _count_missing_reference(self, submission_id: str, increment: int) -> None:
        if not self.has_submission(submission_id):
            self._missing_references[submission_id] += increment
            self.missing_reference_count += increment

    def _toggle_fingerprints(self, record: StateRecord) -> None:
        """Add `record` to the fingerprints, or remove it again: XOR is its own inverse."""
        input_term, stopping_term = compute_fingerprints(record)
        self.input_fingerprint ^= input_term
        self.stopping_fingerprint ^= stopping_term
        if isinstance(record, ConfigurationRecord | SubmissionRecord | PredictionRecord):
            self.index_version += 1

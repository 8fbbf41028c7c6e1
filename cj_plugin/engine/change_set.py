"""What engine calls ask their adapter to store and send, atomically."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime

from cj_plugin.events.outgoing import CustomEvent, OutgoingEvent, Payload
from cj_plugin.hashing import hash_values
from cj_plugin.predictions import ScoringRequest
from cj_plugin.state.assignment import AssignmentState
from cj_plugin.state.records import RecordKey, StateRecord, get_record_key


@dataclass(slots=True)
class ChangeSet:
    """Accumulates the effects of engine calls, so that a batch of them makes one transaction."""

    records: dict[tuple[str, RecordKey], StateRecord | None] = field(default_factory=dict)
    """By assignment id and key: the record to store, or None to erase it."""
    markers: list[str] = field(default_factory=list)
    """Hashes of the ids of deleted assignments, to store permanently."""
    placement_changes: list[str] = field(default_factory=list)
    """The ids of assignments that gained state, were created, or were released. Not stored."""
    events: list[OutgoingEvent] = field(default_factory=list)
    """In order, rejections included."""
    requests: list[ScoringRequest] = field(default_factory=list)
    """Texts for the scorer. They must go nowhere else."""
    held_requests: list[ScoringRequest] = field(default_factory=list)
    """Texts that wait in memory for their creation. An adapter that stores texts may store them."""
    applied: int = 0
    """The number of events that were applied."""
    repeated: int = 0
    """The number of duplicate events."""
    ignored: int = 0
    """The number of messages with a type outside `cj.`."""

    def put_record(self, state: AssignmentState, record: StateRecord) -> None:
        """Put `record` in `state`, and schedule it for storage."""
        state.put_record(record)
        self.records[state.assignment_id, get_record_key(record)] = record

    def remove_record(self, state: AssignmentState, record: StateRecord | None) -> None:
        """Remove `record`, unless it is None, from `state`, and schedule its erasure."""
        if record is not None:
            state.remove_record(record)
            self.records[state.assignment_id, get_record_key(record)] = None

    def remove_records(self, state: AssignmentState, record_type: type[StateRecord]) -> None:
        """Remove every record of `record_type` from `state`, and schedule their erasure."""
        for record in list(state.get_records(record_type).values()):
            self.remove_record(state, record)

    def add_events(
        self,
        subject: str | None,
        cause: object,
        outputs: Sequence[Payload | CustomEvent],
        revision: int,
        now: float,
    ) -> None:
        """Wrap `outputs` as CloudEvents about `subject`, with the time `now` unless it is 0.

        Their ids are derived from `cause`, so a repeated step repeats them. Custom events get
        `revision` in their data.
        """
        prefix = f"{hash_values(subject, cause):016x}"
        time = datetime.fromtimestamp(now, UTC).isoformat() if now else None
        for index, output in enumerate(outputs):
            data = output if isinstance(output, Payload) else {**output.data, "revision": revision}
            # Validation would convert a custom event's `data` to `Payload`, and drop its fields.
            self.events.append(
                OutgoingEvent.model_construct(
                    id=f"{prefix}-{index}", type=output.type, subject=subject, time=time, data=data
                )
            )

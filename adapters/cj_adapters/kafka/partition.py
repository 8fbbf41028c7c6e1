"""One partition of the service: its engine, and the conversion of its changes to records."""

import time
from collections.abc import Iterable, Iterator, Sequence
from functools import cache
from itertools import chain, islice
from threading import Event
from types import MappingProxyType
from typing import Any

import structlog

from cj_adapters.kafka import scoring_codec
from cj_adapters.kafka.client.errors import SAFE_ERROR_TYPES
from cj_adapters.kafka.client.transactions import Record
from cj_adapters.kafka.directory import Directory, is_directory_key
from cj_adapters.kafka.placement import PlacementTracker
from cj_adapters.kafka.poison_records import PoisonRecords
from cj_adapters.kafka.settings import KafkaSettings
from cj_adapters.kafka.state_topic import DIRECTORY_PARTITION, read_state, restore_engine
from cj_adapters.service import engine_maintenance, metrics
from cj_plugin.engine.change_set import ChangeSet
from cj_plugin.engine.engine import Engine
from cj_plugin.events.decoding import STRUCTURED_MEDIA_TYPE, Message, Origin, RejectedError
from cj_plugin.events.outgoing import EventRejected
from cj_plugin.hashing import hash_text
from cj_plugin.runtime.logs import redact_exception
from cj_plugin.state import codec

log = structlog.get_logger()

_CLOUD_EVENT_HEADERS = [("content-type", STRUCTURED_MEDIA_TYPE.encode())]
_MAX_TOMBSTONES_PER_COMMIT = 2000
"""Limits a transaction's size, so that a large deletion does not block the poll loop."""


class Partition:
    """The service's `PartitionHandler`. A loader thread builds it for the poll loop."""

    def __init__(
        self,
        settings: KafkaSettings,
        number: int,
        engine: Engine,
        directory: Directory,
        poison_records: PoisonRecords,
        cancelled: Event,
    ) -> None:
        self.number = number
        self.engine = engine
        self.changes = ChangeSet()
        self._topics = settings.topics
        self._poison_records = poison_records
        started_at = time.monotonic()
        stored = read_state(settings, number, cancelled)
        records = {key: value for key, value in stored.items() if not is_directory_key(key)}
        keys_to_erase = restore_engine(
            engine, records, time.time(), f"{self._topics.state}[{number}]"
        )
        self._placement = PlacementTracker(engine, directory, Origin(self._topics.events, number))
        self.has_restored_state = len(engine) > 0
        self.keys_to_erase: Iterator[bytes] | None = iter(keys_to_erase)
        """The keys of deleted assignments that still need a tombstone."""
        seconds = round(time.monotonic() - started_at, 2)
        log.info("partition restored", partition=number, records=len(records), seconds=seconds)

    def handle_records(self, topic: str, records: Sequence[Any]) -> None:
        """Apply `records` of `topic`, which are the platform's events or the worker's replies."""
        now = time.time()
        apply_record = self._apply_event if topic == self._topics.events else self._apply_reply
        for record in records:
            origin = Origin(topic, self.number, record.offset)
            if origin in self._poison_records:
                error = RejectedError("an internal error; the service's log says where")
                self.engine.reject_input(error, origin, now, self.changes)
                continue
            try:
                apply_record(record, origin, now)
            except codec.NewerFormatError:
                raise
            except Exception as error:
                # The engine may be partially updated. The record is read again after a restore.
                self._poison_records.record_failure(origin, error, time.monotonic())
                log.error(
                    "a record broke the engine",
                    at=repr(origin),
                    **redact_exception(error, *SAFE_ERROR_TYPES),
                )
                raise

    def report_loss(self, topic: str, offset: int, reason: str) -> None:
        """Publish a rejection for lost events, which only the platform can resend.

        Lost replies need no report, because their predictions time out.
        """
        if topic == self._topics.events:
            origin = Origin(topic, self.number, offset)
            self.engine.reject_input(RejectedError(reason), origin, time.time(), self.changes)

    @property
    def has_urgent_changes(self) -> bool:
        """Whether the platform, a worker or a new assignment waits for the next transaction."""
        return bool(self.changes.events or self.changes.requests or self._placement.entries)

    def synchronize_placement(self, changed_hashes: Iterable[str], now: float) -> None:
        """Synchronize with the directory, in which `changed_hashes` have new entries."""
        self._placement.synchronize(changed_hashes, now, self.changes)

    def drain_changes(self, request_partitions: Iterator[int]) -> list[Record]:
        """Return the records for the next transaction, and start a new change set.

        `request_partitions` yields the partition for each scoring request.
        """
        self.synchronize_placement((), time.time())
        changes, self.changes = self.changes, ChangeSet()
        records = [
            Record(self._topics.state, value, key, partition=self.number)
            for key, value in self._encode_state_changes(changes)
        ]
        records += (
            Record(self._topics.state, value, key, partition=DIRECTORY_PARTITION)
            for key, value in self._placement.entries
        )
        self._placement.entries.clear()
        for event in changes.events:
            is_rejection = event.type == EventRejected.type
            topic = self._topics.rejected if is_rejection else self._topics.estimates
            key = event.subject.encode() if event.subject else None
            records.append(
                Record(topic, event.model_dump_json().encode(), key, _CLOUD_EVENT_HEADERS)
            )
        for request in changes.requests:
            key = hash_text(request.assignment_id).encode()
            # Requests go round-robin to partitions, so that all workers share a large assignment.
            records += (
                Record(self._topics.requests, value, key, partition=next(request_partitions))
                for value in scoring_codec.encode_request(request, self.number)
            )
        metrics.count_changes(changes)
        return records

    def _encode_state_changes(self, changes: ChangeSet) -> Iterator[tuple[bytes, bytes | None]]:
        yield from map(codec.encode_deletion_marker, changes.markers)
        # The marker makes the deletion durable. Its tombstones, possibly millions, follow in
        # batches.
        erased_keys = []
        is_erased = cache(lambda assignment_id: hash_text(assignment_id) in changes.markers)
        for (assignment_id, key), record in changes.records.items():
            if record is not None:
                yield (
                    codec.encode_key(assignment_id, key),
                    codec.encode_record(assignment_id, record),
                )
            elif not is_erased(assignment_id):
                yield codec.encode_key(assignment_id, key), None
            else:
                erased_keys.append((assignment_id, key))
        if erased_keys:
            self.keys_to_erase = chain(
                self.keys_to_erase or (), (codec.encode_key(*item) for item in erased_keys)
            )
        keys = list(islice(self.keys_to_erase or (), _MAX_TOMBSTONES_PER_COMMIT))
        if len(keys) < _MAX_TOMBSTONES_PER_COMMIT:
            self.keys_to_erase = None
        yield from ((key, None) for key in keys)

    def _apply_event(self, record: Any, origin: Origin, now: float) -> None:
        headers = MappingProxyType({name: value or b"" for name, value in record.headers})
        message = Message(record.value or b"", record.key, headers, origin)
        self.engine.apply_message(message, now, self.changes, can_retry=True)

    def _apply_reply(self, record: Any, origin: Origin, now: float) -> None:
        try:
            reply = scoring_codec.decode_reply(record.value)
        except codec.DECODING_ERRORS:
            log.error("a reply cannot be read", at=repr(origin))
            metrics.REPLIES.labels("unreadable").inc()
        else:
            engine_maintenance.apply_reply(self, reply, now)

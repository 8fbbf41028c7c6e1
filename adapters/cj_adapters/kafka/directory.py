"""The directory: which partitions hold each assignment, and which assignments are deleted.

Its records are in partition 0 of the state topic, so they have one order, and every replica reads
them. A key is `HASH OF THE ASSIGNMENT ID/location/PARTITION`, a deletion marker, or
`/revision-floor/`. Any partition's owner writes them, in the transaction of its own state.
"""

from queue import SimpleQueue
from threading import Event, Thread
from typing import NamedTuple

import structlog
from kafka import TopicPartition
from pydantic_core import to_json

from cj_adapters.kafka.client import factory
from cj_adapters.kafka.client.errors import SAFE_ERROR_TYPES
from cj_adapters.kafka.settings import KafkaSettings
from cj_adapters.kafka.state_topic import DIRECTORY_PARTITION, fetch_offset_range
from cj_plugin.runtime.logs import redact_exception
from cj_plugin.state import codec

log = structlog.get_logger()

_LOCATION_INFIX = b"/location/"
_REVISION_FLOOR_KEY = b"/revision-floor/"
_RETRY_DELAY_SECONDS = 1

Entry = tuple[bytes, bytes | None]
"""A record's key, and its value or None for a tombstone."""


def encode_location(assignment_hash: str, partition: int, is_created: bool | None) -> Entry:
    """Return the entry for an assignment on `partition`: a tombstone if `is_created` is None."""
    key = assignment_hash.encode() + _LOCATION_INFIX + str(partition).encode()
    return key, None if is_created is None else to_json({"v": codec.VERSION, "created": is_created})


def is_directory_key(key: bytes) -> bool:
    """Return whether `key` belongs to the directory alone. Deletion markers are also state."""
    return _LOCATION_INFIX in key or key == _REVISION_FLOOR_KEY


class _CaughtUp(NamedTuple):
    """Follows the entries that existed when the reader started."""

    output_count: int
    """An upper bound on the records that had ever been written to the estimates topic."""


class Directory:
    """A replica's view of the directory. Only the poll loop uses it; a thread reads for it."""

    def __init__(self, settings: KafkaSettings) -> None:
        self.locations: dict[str, dict[int, bool]] = {}
        """By assignment hash and partition, oldest first: whether it has a creation there."""
        self.deletion_markers: set[str] = set()
        self.is_loaded = False
        self.revision_floor = 0
        """A revision that none reached before the state topic was last lost."""
        self._is_floor_stored = False
        self._settings = settings
        self._queue: SimpleQueue[Entry | _CaughtUp] = SimpleQueue()
        self._stopped = Event()
        # Only the reading thread uses these two.
        self._position = 0
        self._has_caught_up = False

    def start_reading(self) -> None:
        """Start the thread that reads the directory, until `stop_reading` or the process ends."""
        Thread(target=self._run_reader, name="directory", daemon=True).start()

    def stop_reading(self) -> None:
        """Make the reading thread end."""
        self._stopped.set()

    def apply_new_entries(self) -> set[str]:
        """Apply what was read since the last call, and return the changed assignments' hashes."""
        changed_hashes = set()
        while not self._queue.empty():
            item = self._queue.get()
            if not isinstance(item, _CaughtUp):
                changed_hashes.add(self._apply_entry(*item))
                continue
            self.is_loaded = True
            # Each revision wrote an output, and a location before that. So outputs without any
            # entry mean that the state was lost, and their count bounds the revisions.
            if not (self.locations or self.deletion_markers or self._is_floor_stored):
                self.revision_floor = item.output_count
        return changed_hashes

    def list_floor_entries(self) -> list[Entry]:
        """Return the entry of the revision floor, if it is needed and has not been read back."""
        if self._is_floor_stored or not self.revision_floor:
            return []
        value = to_json({"v": codec.VERSION, "revision": self.revision_floor})
        return [(_REVISION_FLOOR_KEY, value)]

    def _apply_entry(self, key: bytes, value: bytes | None) -> str:
        assignment_hash = codec.get_assignment_hash(key)
        if codec.is_deletion_marker(key):
            if value is None:
                self.deletion_markers.discard(assignment_hash)
            else:
                self.deletion_markers.add(assignment_hash)
        elif key == _REVISION_FLOOR_KEY:
            if value is not None:
                revision = codec.parse_versioned_json(value)["revision"]
                self.revision_floor = max(self.revision_floor, revision)
                self._is_floor_stored = True
        else:
            partition = int(key.rpartition(b"/")[2])
            locations = self.locations.setdefault(assignment_hash, {})
            # A new value moves to the end, as it does in the log once that is compacted.
            locations.pop(partition, None)
            if value is not None:
                locations[partition] = codec.parse_versioned_json(value)["created"]
            if not locations:
                del self.locations[assignment_hash]
        return assignment_hash

    def _run_reader(self) -> None:
        while not self._stopped.is_set():
            try:
                self._read_entries()
            except Exception as error:
                details = redact_exception(error, *SAFE_ERROR_TYPES)
                log.warning("the directory cannot be read", **details)
                self._stopped.wait(_RETRY_DELAY_SECONDS)

    def _read_entries(self) -> None:
        settings = self._settings
        # Outputs are counted first, so that the locations which preceded them are all read.
        output_count = self._count_outputs()
        tp = TopicPartition(settings.topics.state, DIRECTORY_PARTITION)
        start_offset, end_offset = fetch_offset_range(settings, tp)
        is_position_valid = start_offset <= self._position <= end_offset
        with factory.create_consumer(settings, max_poll_records=5000) as consumer:
            consumer.assign([tp])
            consumer.seek(tp, self._position if is_position_valid else start_offset)
            while not self._stopped.is_set():
                if not self._has_caught_up and (consumer.position(tp, 1000) or 0) >= end_offset:
                    self._has_caught_up = True
                    self._queue.put(_CaughtUp(output_count))
                timeout_ms = 1000 if self._has_caught_up else 20
                for record in consumer.poll(timeout_ms=timeout_ms).get(tp, ()):
                    key, self._position = record.key or b"", record.offset + 1
                    if is_directory_key(key) or codec.is_deletion_marker(key):
                        self._queue.put((key, record.value))

    def _count_outputs(self) -> int:
        topic = self._settings.topics.estimates
        with factory.create_consumer(
            self._settings, isolation_level="read_uncommitted"
        ) as consumer:
            tps = [TopicPartition(topic, number) for number in consumer.partitions_for_topic(topic)]
            if not tps:
                raise LookupError(f"{topic} has no partitions")
            return sum(consumer.end_offsets(tps).values())

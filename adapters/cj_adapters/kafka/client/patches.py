"""Patches for defects of kafka-python 3.0, and all access to its private attributes.

This is the only module to review when that library is upgraded.
"""

from collections.abc import Iterator
from functools import partial
from threading import RLock
from typing import Any

from kafka import errors
from kafka.consumer.fetcher import Fetcher
from kafka.coordinator.consumer import ConsumerCoordinator
from kafka.net.compat import KafkaNetClient
from kafka.protocol.schemas.fields.struct import StructField
from kafka.record.default_records import DefaultRecord
from kafka.record.util import decode_varint

_compile_decoder = StructField.compiled_decode_from
_compilation_lock = RLock()


def _compile_decoder_with_lock(*arguments: object, **options: object) -> Any:
    """Compile a response decoder under a lock.

    Two threads that compile the same decoder concurrently leave a corrupt one in the cache, and no
    client in the process can then decode that response type.
    """
    with _compilation_lock:
        return _compile_decoder(*arguments, **options)


StructField.compiled_decode_from = _compile_decoder_with_lock


class PatchedNetClient(KafkaNetClient):  # type: ignore[misc]
    """The connections of one admin client, consumer or producer."""

    def await_ready(self, node_id: object, timeout_ms: int = 30000) -> bool:
        """Return False on a connection error.

        If this raised, the producer would drop its request, and a commit would block forever.
        """
        try:
            return bool(super().await_ready(node_id, timeout_ms))
        except errors.KafkaConnectionError:
            return False

    def close(self, node_id: object = None) -> None:
        """Close the sockets on the I/O thread, which may be reading them."""
        io_thread = self._net._io_thread
        if node_id is None and io_thread and io_thread.is_alive():
            self._net.run(self._manager.close)
        super().close(node_id)


class PatchedPartitionRecords(Fetcher.PartitionRecords):  # type: ignore[misc]
    """Reads past a control batch that compaction has emptied, on which the base class fails."""

    def _contains_abort_marker(self, batch: Any) -> bool:
        return bool(batch.records_count and super()._contains_abort_marker(batch))


class UnreadableValue(bytes):
    """The value of a placeholder for a record that cannot be decoded."""

    reason: str


class InvalidHeaderValue(UnreadableValue):
    reason = "the name of a record header is not valid UTF-8"


class CorruptValue(UnreadableValue):
    reason = "the record is in a corrupt batch on the broker; send it again"


def _create_placeholder(offset: int, value: UnreadableValue) -> Any:
    return DefaultRecord(0, offset, -1, 0, None, value, [])


class _TolerantBatch:
    """A batch with a valid checksum, which yields a placeholder for each undecodable record."""

    def __init__(self, batch: Any) -> None:
        self._batch = batch

    def __getattr__(self, name: str) -> Any:
        return getattr(self._batch, name)

    def __iter__(self) -> Iterator[Any]:
        batch = iter(self._batch)
        while True:
            try:
                yield from batch
                return
            except errors.CorruptRecordError as error:
                # A header's name is the only part of a record that the broker does not validate.
                if not isinstance(error.__context__, UnicodeDecodeError):
                    raise
            yield _create_placeholder(self._skip_record(), InvalidHeaderValue())

    def _skip_record(self) -> int:
        """Advance past the record at the batch's position, and return its offset."""
        batch = self._batch
        length, start = decode_varint(batch._buffer, batch._pos)
        _, position = decode_varint(batch._buffer, start + 1)  # the attributes, then the timestamp
        offset_delta, _ = decode_varint(batch._buffer, position)
        batch._pos = start + length
        batch._next_record_index += 1
        return int(batch.base_offset + offset_delta)


class _CorruptBatch:
    """A replacement for a batch whose checksum failed, with a placeholder at each of `offsets`."""

    magic = 2
    leader_epoch = -1
    is_control_batch = False

    def __init__(self, offsets: range) -> None:
        self._offsets = offsets
        self.next_offset = offsets.stop

    def has_producer_id(self) -> bool:
        return False

    def __iter__(self) -> Iterator[Any]:
        return (_create_placeholder(offset, CorruptValue()) for offset in self._offsets)


class TolerantPartitionRecords(PatchedPartitionRecords):
    """Yields an `UnreadableValue` for each record at which the base class would raise forever.

    `corrupt_offsets` outlives the fetch, and holds each partition's last checksum failure.
    """

    def __init__(self, corrupt_offsets: dict[Any, int], *arguments: Any, **options: Any) -> None:
        super().__init__(*arguments, **options | {"check_crcs": False})
        self._corrupt_offsets = corrupt_offsets

    def _unpack_records(self, tp: Any, records: Any, *deserializers: Any) -> Any:
        self._batches = self._read_batches(tp, records)
        return super()._unpack_records(tp, self, *deserializers)

    def next_batch(self) -> Any:
        """Return the fetch's next batch or None, as `MemoryRecords` does for the base class."""
        return next(self._batches, None)

    def _read_batches(self, tp: Any, records: Any) -> Iterator[Any]:
        batch = records.next_batch()
        while batch is not None:
            following = records.next_batch()
            if batch.validate_crc():
                yield batch if batch.magic < 2 or batch.is_control_batch else _TolerantBatch(batch)
            elif following is None or following.base_offset > self.fetch_offset:
                start_offset = max(batch.base_offset, self.fetch_offset)
                # The first failure may be the network's, so the batch is fetched a second time.
                if self._corrupt_offsets.get(tp) == start_offset:
                    # The batch's own counts may be the corrupt bytes, unlike the next base offset.
                    end_offset = (
                        min(batch.next_offset, batch.base_offset + batch.records_count)
                        if following is None
                        else following.base_offset
                    )
                    yield _CorruptBatch(range(start_offset, max(end_offset, start_offset + 1)))
                self._corrupt_offsets[tp] = start_offset
                # It may have been an abort marker, so a new fetch must list the aborted producers.
                return
            batch = following


class PatchedCoordinator(ConsumerCoordinator):  # type: ignore[misc]
    """Reuses the result of a group join that completes between two polls.

    The base class discards it and joins again. The group then rebalances twice, and a member that
    skipped a generation has to restore all of its partitions.
    """

    _joined_generation: object = None
    _assignment = b""

    async def _do_join_and_sync_async(self) -> bytes:
        if self._joined_generation is not self._generation:
            self._assignment = await super()._do_join_and_sync_async()
            self._joined_generation = self._generation
        return self._assignment

    async def _on_join_complete_async(self, *arguments: object) -> None:
        self._joined_generation = None
        await super()._on_join_complete_async(*arguments)


def patch_consumer(consumer: Any) -> None:
    """Install the patched record reader and group coordinator in a new `consumer`."""
    consumer._fetcher.PartitionRecords = PatchedPartitionRecords
    consumer._coordinator.__class__ = PatchedCoordinator


def tolerate_unreadable_records(consumer: Any) -> None:
    """Make `consumer` return an `UnreadableValue` for an undecodable record, and not raise."""
    consumer._fetcher.PartitionRecords = partial(TolerantPartitionRecords, {})


def is_coordinator_responsive(consumer: Any) -> bool:
    """Return whether the group coordinator has answered `consumer` within the session timeout."""
    coordinator = consumer._coordinator
    return not (
        coordinator.coordinator_id is None or coordinator.heartbeat.session_timeout_expired()
    )


def wait_for_rebalance(consumer: Any, timeout_ms: int) -> bool:
    """Complete the pending rebalance of `consumer`, if any. Return False after `timeout_ms`."""
    coordinator = consumer._coordinator
    return not coordinator.need_rejoin() or bool(coordinator.poll(timeout_ms=timeout_ms))


def get_fetch_futures(consumer: Any) -> set[Any]:
    """Return the futures of the fetches of `consumer` that are in flight or have just ended."""
    return set(consumer._fetcher._fetch_futures)


def stop_sender_thread(producer: Any) -> None:
    """Stop the I/O thread of `producer`, which its `close` leaves running after a failed flush."""
    producer._sender.force_close()

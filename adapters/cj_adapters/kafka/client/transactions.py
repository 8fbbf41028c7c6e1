"""Atomic writes of records and consumer offsets, with a timeout."""

from collections.abc import Mapping, Sequence
from concurrent.futures import Future, wait
from contextlib import suppress
from threading import Thread
from typing import Any, NamedTuple

from kafka import OffsetAndMetadata, TopicPartition, errors

from cj_adapters.kafka.client import factory, patches
from cj_adapters.kafka.settings import KafkaSettings
from cj_adapters.service import metrics

# Lower bounds on throughput, from which the timeout of a large transaction is derived.
_MIN_RECORDS_PER_SECOND = 2000
_MIN_BYTES_PER_SECOND = 2 * 2**20
_MAX_TIMEOUT_SECONDS = 900  # the brokers' default `transaction.max.timeout.ms`


class Record(NamedTuple):
    """The arguments of `KafkaProducer.send`. Without a partition, the key chooses one."""

    topic: str
    value: bytes | None
    key: bytes | None
    headers: list[tuple[str, bytes]] | None = None
    partition: int | None = None


class TransactionalWriter:
    """A transactional producer that must be discarded after any error.

    A new writer with the same `transactional_id` completes or aborts the open transaction.
    """

    def __init__(self, settings: KafkaSettings, transactional_id: str) -> None:
        self._settings = settings
        self._transactional_id = transactional_id
        self._producer: Any = None
        self._open_producer(settings.transaction_timeout)

    def write_transaction(
        self,
        records: Sequence[Record],
        offsets: Mapping[TopicPartition, int],
        group_metadata: Any,
        offset_metadata: Mapping[TopicPartition, str] | None = None,
    ) -> None:
        """Write `records` and commit `offsets` in one transaction.

        `group_metadata` identifies the member and the generation that read the offsets. The broker
        rejects the transaction if they are no longer current. `offset_metadata` is stored with
        the offsets.
        """
        if group_metadata.generation_id < 0 or not offsets:
            # The broker would skip its membership check in either case, and accept a zombie.
            raise errors.CommitFailedError("a transaction needs offsets and a generation")
        default_timeout = self._settings.transaction_timeout
        byte_count = sum(len(record.value or b"") for record in records)
        required_seconds = (
            len(records) / _MIN_RECORDS_PER_SECOND + byte_count / _MIN_BYTES_PER_SECOND
        )
        # The default timeout is short, because a partition's next owner may have to wait for it to
        # expire. It is a producer setting, so a larger transaction needs a new producer.
        timeout = (
            default_timeout
            if required_seconds <= default_timeout
            else min(default_timeout + required_seconds, _MAX_TIMEOUT_SECONDS)
        )
        if timeout != self._timeout:
            self.close()
            self._open_producer(timeout)
        # kafka-python's transactional calls have no timeout, so they run on a separate thread.
        result_future: Future[None] = Future()
        annotated_offsets = {
            tp: OffsetAndMetadata(offset, (offset_metadata or {}).get(tp, ""), -1)
            for tp, offset in offsets.items()
        }
        arguments = (self._producer, records, annotated_offsets, group_metadata, result_future)
        with metrics.COMMIT_SECONDS.time():
            Thread(target=_run_transaction, args=arguments, name="commit", daemon=True).start()
            if not wait([result_future], timeout).done:
                raise errors.KafkaTimeoutError(f"a transaction took more than {timeout:.0f} s")
        result_future.result()

    def close(self) -> None:
        """Close the producer without waiting for pending requests."""
        with suppress(errors.KafkaTimeoutError):
            self._producer.close(timeout=0)
        patches.stop_sender_thread(self._producer)

    def _open_producer(self, timeout: float) -> None:
        self._timeout = timeout
        self._producer = factory.create_producer(self._settings, self._transactional_id, timeout)
        try:
            self._producer.init_transactions()
        except Exception:
            self.close()
            raise


def _run_transaction(
    producer: Any,
    records: Sequence[Record],
    offsets: Mapping[TopicPartition, OffsetAndMetadata],
    group_metadata: Any,
    result_future: Future[None],
) -> None:
    try:
        producer.begin_transaction()
        # Offsets are sent first, so that a zombie is fenced before it writes any record.
        producer.send_offsets_to_transaction(offsets, group_metadata)
        send_futures = [producer.send(*record) for record in records]
        producer.flush()
        # The client can report a successful commit after it lost a batch and bumped its epoch.
        for send_future in send_futures:
            send_future.get()
        producer.commit_transaction()
    except Exception as error:
        result_future.set_exception(error)
    else:
        result_future.set_result(None)

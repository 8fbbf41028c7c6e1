"""Consumer group membership: partition ownership, loading, and fenced commits."""

import time
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack, closing
from itertools import chain, groupby
from threading import Event
from typing import Any, Generic, NamedTuple, Protocol, TypeVar

import structlog
from kafka import ConsumerRebalanceListener, OffsetAndMetadata, TopicPartition, errors
from kafka.coordinator.assignors.range import RangePartitionAssignor

from cj_adapters.kafka.client import factory, patches
from cj_adapters.kafka.client.transactions import Record, TransactionalWriter
from cj_adapters.kafka.settings import KafkaSettings
from cj_adapters.service import metrics

log = structlog.get_logger()

Offsets = dict[TopicPartition, int]
_MAX_POLL_RECORDS = 1000
_LOADER_THREAD_COUNT = 4


class PartitionHandler(Protocol):
    """The state of one partition number, across all the subscribed topics."""

    has_restored_state: bool
    """Whether the group should have committed offsets, so that their absence may be a loss."""

    def handle_records(self, topic: str, records: Sequence[Any]) -> None:
        """Handle the next `records` of `topic`, in offset order."""

    def report_loss(self, topic: str, offset: int, reason: str) -> None:
        """Report that records of `topic` at `offset` are deleted or unreadable, for `reason`."""


HandlerT = TypeVar("HandlerT", bound=PartitionHandler)


class _Load(NamedTuple):
    future: Future[tuple[dict[TopicPartition, OffsetAndMetadata], Any]]
    cancelled: Event
    started_at: float


class GroupMember(ConsumerRebalanceListener, Generic[HandlerT]):  # type: ignore[misc]
    """One session in a consumer group. After any error, discard it and all of its handlers.

    A newly assigned partition stays paused while `load_partition(partition, cancelled)` creates its
    handler on another thread. That call should abort once `cancelled` is set.
    """

    def __init__(
        self,
        settings: KafkaSettings,
        group: str,
        instance_id: str,
        topics: Sequence[str],
        load_partition: Callable[[int, Event], HandlerT],
    ) -> None:
        self.handlers: dict[int, HandlerT] = {}
        self.committed_offsets: Offsets = {}
        self.committed_metadata: dict[TopicPartition, str] = {}
        """The string that was committed with each offset."""
        self._settings = settings
        self._group = group
        self._topics = topics
        self._create_handler = load_partition
        self._positions: Offsets = {}
        self._loading: dict[int, _Load] = {}
        self._loader_pool = ThreadPoolExecutor(_LOADER_THREAD_COUNT, "load")
        self._group_metadata: Any = None
        self._is_stable = False
        self._refreshed_at = 0.0
        self._watched_fetches: set[Any] = set()
        with ExitStack() as cleanup:
            self._writer = cleanup.enter_context(
                closing(TransactionalWriter(settings, f"{group}.{instance_id}"))
            )
            self._consumer = factory.create_consumer(
                settings,
                group_id=group,
                client_id=f"{group}.{instance_id}",
                partition_assignment_strategy=(RangePartitionAssignor,),
                session_timeout_ms=int(settings.session_timeout * 1000),
                heartbeat_interval_ms=int(min(1, settings.session_timeout / 6) * 1000),
                max_poll_records=_MAX_POLL_RECORDS,
            )
            cleanup.callback(self._consumer.close, autocommit=False, timeout_ms=2000)
            patches.tolerate_unreadable_records(self._consumer)
            self._consumer.subscribe(topics, listener=self)
            # This fetches the topics' metadata, without which the first assignment can be empty.
            self._consumer.beginning_offsets(self._list_topic_partitions(0))
            self._cleanup = cleanup.pop_all()

    @property
    def is_ready(self) -> bool:
        """Whether it has joined, reaches the coordinator, and has loaded every partition."""
        is_responsive = patches.is_coordinator_responsive(self._consumer)
        return self._is_stable and is_responsive and not self._loading

    def get_oldest_load_age(self) -> float:
        """Return how long the oldest loading partition has taken so far in seconds, or 0."""
        now = time.monotonic()
        return max((now - load.started_at for load in list(self._loading.values())), default=0)

    def poll_records(self, timeout: float) -> None:
        """Pass new records to their handlers, waiting up to `timeout` seconds for any."""
        # Nothing can be read or committed during a rebalance, so a short poll would busy-wait.
        if not patches.wait_for_rebalance(self._consumer, timeout_ms=5000):
            return
        try:
            batches = self._consumer.poll(timeout_ms=timeout * 1000)
        except errors.OffsetOutOfRangeError as error:
            batches = {}
            for tp, offset in error.args[0].items():
                self._skip_lost_records(tp, offset)
        for tp, records in batches.items():
            _dispatch_records(self.handlers[tp.partition], tp, records)
            self._positions[tp] = records[-1].offset + 1
        if self._is_stable:
            self._activate_loaded_partitions()
            self._refresh_positions()

    def watch_fetches(self, wakeup: Event) -> None:
        """Set `wakeup` once for each current fetch, when it has ended and a poll is due."""
        fetches = patches.get_fetch_futures(self._consumer)
        for fetch in fetches - self._watched_fetches:
            fetch.add_both(lambda _: wakeup.set())
        self._watched_fetches = fetches

    def get_lag(self, topic: str, partition: int) -> int | None:
        """Return a loaded partition's lag in offsets, or None while its end offset is unknown."""
        tp = TopicPartition(topic, partition)
        end_offset = self._consumer.highwater(tp)
        return None if end_offset is None else max(0, end_offset - self._positions[tp])

    def set_paused(self, paused: bool) -> None:
        """Pause or resume fetching for all the loaded partitions."""
        (self._consumer.pause if paused else self._consumer.resume)(*self._positions)

    @property
    def can_commit(self) -> bool:
        """False during a rebalance. Work on the partitions that stay can be committed after it."""
        return self._is_stable

    def commit_records(
        self,
        records: Mapping[int, Sequence[Record]],
        offset_limits: Offsets | None = None,
        metadata: Mapping[TopicPartition, str] | None = None,
    ) -> None:
        """Commit `records`, by partition, in one transaction with the consumed offsets.

        `offset_limits` gives the first unfinished offset where that precedes the read position.
        `metadata` is stored with the offsets, for each partition's next owner.
        """
        next_offsets = self._positions | (offset_limits or {})
        next_metadata = self.committed_metadata | dict(metadata or {})
        changed_partitions = {
            tp.partition
            for tp, offset in next_offsets.items()
            if offset != self.committed_offsets[tp]
            or next_metadata[tp] != self.committed_metadata[tp]
        }
        changed_partitions |= {
            partition for partition, partition_records in records.items() if partition_records
        }
        offsets = {
            tp: next_offsets[tp]
            for partition in changed_partitions
            for tp in self._list_topic_partitions(partition)
        }
        if offsets:
            all_records = list(chain.from_iterable(records.values()))
            self._writer.write_transaction(
                all_records, offsets, self._group_metadata, next_metadata
            )
            self.committed_offsets.update(offsets)
            self.committed_metadata = next_metadata

    def close(self) -> None:
        """Leave the group, and discard all handlers."""
        self._drop_partitions({*self.handlers, *self._loading})
        self._loader_pool.shutdown(wait=False)
        self._cleanup.close()

    # The listeners run on the client's I/O thread, but only while `poll` waits for them.

    def on_partitions_revoked(self, revoked: set[TopicPartition]) -> None:
        self._is_stable = False

    def on_partitions_lost(self, lost: set[TopicPartition]) -> None:
        self._is_stable = False
        self._drop_partitions({*self.handlers, *self._loading})

    def on_partitions_assigned(self, assigned: set[TopicPartition]) -> None:
        # Commits use the generation of this assignment, even if the client's has since changed.
        previous, current = self._group_metadata, self._consumer.group_metadata()
        partitions = {tp.partition for tp in assigned}
        if len(assigned) != len(partitions) * len(self._topics):
            raise errors.IllegalStateError("the topics' partitions were not assigned together")
        # If a generation was skipped, another member may have owned a partition in between.
        is_consecutive = previous is not None and current.member_id == previous.member_id
        is_consecutive = is_consecutive and 0 <= current.generation_id - previous.generation_id <= 1
        owned = {*self.handlers, *self._loading}
        retained = owned & partitions if is_consecutive else set()
        self._drop_partitions(owned - retained)
        for partition in sorted(partitions - retained):
            for tp in self._list_topic_partitions(partition):
                self._consumer.pause(tp)
                self._consumer.seek(tp, 0)  # or each poll would wait for a committed offset
            cancelled = Event()
            future = self._loader_pool.submit(self._load_partition, partition, cancelled)
            self._loading[partition] = _Load(future, cancelled, time.monotonic())
        self._group_metadata, self._is_stable = current, True
        log.info("partitions assigned", partitions=sorted(partitions), kept=sorted(retained))

    def _list_topic_partitions(self, partition: int) -> list[TopicPartition]:
        return [TopicPartition(topic, partition) for topic in self._topics]

    def _drop_partitions(self, partitions: set[int]) -> None:
        for partition in partitions:
            if partition in self._loading:
                future, cancelled, _ = self._loading.pop(partition)
                future.cancel()
                cancelled.set()
            else:
                del self.handlers[partition]
                for tp in self._list_topic_partitions(partition):
                    del self._positions[tp], self.committed_offsets[tp], self.committed_metadata[tp]
                    metrics.LAG.remove(*tp)

    def _load_partition(
        self, partition: int, cancelled: Event
    ) -> tuple[dict[TopicPartition, OffsetAndMetadata], HandlerT]:
        """Return the offsets at which `partition` resumes, and its handler as of those offsets."""
        offsets: dict[TopicPartition, OffsetAndMetadata] = {}
        without_offset = []
        with factory.create_consumer(
            self._settings, group_id=self._group, retry_backoff_ms=50
        ) as consumer:
            while unresolved := [
                tp for tp in self._list_topic_partitions(partition) if tp not in offsets
            ]:
                if cancelled.is_set():
                    raise errors.Cancelled
                try:
                    # This waits for the previous owner's open transaction, so it must precede the
                    # state's restoration.
                    tp = unresolved[0]
                    committed = consumer.committed(tp, metadata=True, timeout_ms=1000)
                    offsets[tp] = committed or OffsetAndMetadata(
                        consumer.beginning_offsets([tp])[tp], "", -1
                    )
                except errors.KafkaTimeoutError:
                    continue
                if committed is None and offsets[tp].offset:
                    without_offset.append(tp)
        handler = self._create_handler(partition, cancelled)
        # A group that was inactive for long enough to lose input has usually lost its offsets too.
        for tp in without_offset if handler.has_restored_state else ():
            offset = offsets[tp].offset
            reason = f"the group's offset is gone, so input before {offset} may be unread"
            _report_loss(handler, tp, offset, reason)
        return offsets, handler

    def _activate_loaded_partitions(self) -> None:
        loaded = [partition for partition, load in self._loading.items() if load.future.done()]
        for partition in loaded:
            offsets, self.handlers[partition] = self._loading[partition].future.result()
            del self._loading[partition]
            for tp, (offset, metadata, _) in offsets.items():
                self._positions[tp] = self.committed_offsets[tp] = offset
                self.committed_metadata[tp] = metadata or ""
                self._consumer.seek(tp, offset)
                self._consumer.resume(tp)

    def _refresh_positions(self) -> None:
        """Once per second, update the metrics and advance the positions past transaction markers.

        The markers would otherwise count as lag or as lost input.
        """
        if time.monotonic() - self._refreshed_at < 1:
            return
        self._refreshed_at = time.monotonic()
        metrics.set_partition_counts(active=len(self.handlers), loading=len(self._loading))
        for tp in self._positions:
            self._positions[tp] = self._consumer.position(tp, timeout_ms=0) or self._positions[tp]
            metrics.LAG.labels(*tp).set(self.get_lag(*tp) or 0)

    def _skip_lost_records(self, tp: TopicPartition, offset: int) -> None:
        start_offset = self._consumer.beginning_offsets([tp])[tp]
        reason = f"offsets {offset} to {start_offset - 1} were deleted before they were read"
        if start_offset <= offset:
            reason = f"the log ends before offset {offset}, so it is read again from {start_offset}"
        _report_loss(self.handlers[tp.partition], tp, offset, reason)
        self._consumer.seek(tp, start_offset)
        self._positions[tp] = start_offset


def _dispatch_records(handler: PartitionHandler, tp: TopicPartition, records: list[Any]) -> None:
    """Pass `records` to `handler` in order, and report each unreadable one by its offset."""
    for value_type, group in groupby(records, lambda record: type(record.value)):
        if not issubclass(value_type, patches.UnreadableValue):
            handler.handle_records(tp.topic, list(group))
            continue
        offsets = [record.offset for record in group]
        log.error(
            "records cannot be read",
            topic=tp.topic,
            partition=tp.partition,
            first_offset=offsets[0],
            record_count=len(offsets),
            reason=value_type.reason,
        )
        metrics.LOSSES.inc(value_type is patches.CorruptValue)
        for offset in offsets:
            handler.report_loss(tp.topic, offset, value_type.reason)


def _report_loss(handler: PartitionHandler, tp: TopicPartition, offset: int, reason: str) -> None:
    log.error("input was lost", topic=tp.topic, partition=tp.partition, reason=reason)
    metrics.LOSSES.inc()
    handler.report_loss(tp.topic, offset, reason)

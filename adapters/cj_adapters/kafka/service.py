"""The service's poll loop: apply events, start and publish updates, commit."""

import random
import time
from collections.abc import Iterator
from functools import partial
from itertools import count
from threading import Event

from cj_adapters.kafka import topics
from cj_adapters.kafka.client.consumer_group import GroupMember
from cj_adapters.kafka.directory import Directory
from cj_adapters.kafka.partition import Partition
from cj_adapters.kafka.poison_records import PoisonRecords
from cj_adapters.kafka.settings import KafkaSettings
from cj_adapters.service import metrics
from cj_adapters.service.engine_maintenance import MAINTENANCE_INTERVAL_SECONDS, run_maintenance
from cj_adapters.service.precompiler import Precompiler
from cj_adapters.service.settings import ServiceSettings
from cj_adapters.service.update_scheduler import UpdateScheduler
from cj_plugin.engine.engine import Engine
from cj_plugin.engine.settings import load_engine_settings
from cj_plugin.events.decoding import Origin
from cj_plugin.plugins.manager import load_plugins
from cj_plugin.runtime.settings import load_settings

_COMMIT_INTERVAL_SECONDS = 0.1
"""Seconds to defer state-only commits, so that a judgment and its estimate share a transaction."""
_IDLE_POLL_SECONDS = 0.05
"""The longest wait for a record, and so the precision of the engine's timers."""
_BUSY_POLL_SECONDS = 0.01
"""The same while updates run. It bounds the delay of one that waits for a slow update's thread."""
_BACKLOG_THRESHOLD = 500
"""The lag, in offsets, above which a partition's updates are deferred."""


class KafkaService:
    """The `Service` that `cj-plugin serve` runs."""

    name = "service"
    topic_roles = topics.SERVICE_ROLES

    def __init__(self, settings: KafkaSettings) -> None:
        service_settings = load_settings(ServiceSettings)
        self.input_topics = (settings.topics.events, settings.topics.replies)
        self._settings = settings
        self._engine_settings = load_engine_settings()
        self._hang_timeout = service_settings.hang_timeout
        self._hooks = load_plugins()
        self._wakeup = Event()
        self._scheduler = UpdateScheduler(service_settings.threads, self._wakeup.set)
        self._directory = Directory(settings)
        self._poison_records = PoisonRecords()
        self._request_partitions: Iterator[int] = iter(())
        self._commit_deadline: float | None = None
        self._maintained_at = 0.0
        self._precompiler = Precompiler()
        metrics.register_collectors(self._hooks, self._scheduler.get_oldest_job_age)
        metrics.UPDATE_SECONDS.labels("class")  # an alert detects a running service by this series

    def prepare_loop(self, request_partition_count: int) -> None:
        """Prepare to distribute scoring requests over `request_partition_count` partitions."""
        first_partition = random.randrange(request_partition_count)
        self._request_partitions = (
            index % request_partition_count for index in count(first_partition)
        )
        self._directory.start_reading()

    def is_hung(self) -> bool:
        """Return whether an update has run for longer than the hang timeout."""
        return self._scheduler.get_oldest_job_age() > self._hang_timeout

    def load_partition(self, number: int, cancelled: Event) -> Partition:
        """Restore partition `number` from the state topic, unless `cancelled` is set first."""
        engine = Engine(self._hooks, self._engine_settings)
        return Partition(
            self._settings, number, engine, self._directory, self._poison_records, cancelled
        )

    def run_iteration(self, member: GroupMember[Partition]) -> None:
        """Poll `member` once, publish and start updates, and commit if that is due."""

        def has_backlog(number: int) -> bool:
            lag = member.get_lag(self._settings.topics.events, number)
            return lag is None or lag > _BACKLOG_THRESHOLD

        partitions = member.handlers
        # A poll cannot be interrupted, so while updates run, the loop waits outside it, for the
        # end of an update or of a fetch.
        if self._scheduler and not any(map(has_backlog, partitions)):
            member.watch_fetches(self._wakeup)
            self._wakeup.wait(_BUSY_POLL_SECONDS)
        self._wakeup.clear()
        member.poll_records(0 if self._scheduler else _IDLE_POLL_SECONDS)
        if not member.can_commit:
            return
        changed_hashes = self._directory.apply_new_entries()
        for partition in partitions.values():
            partition.synchronize_placement(changed_hashes, time.time())
        self._precompiler.request_next_buckets(self._scheduler.publish_finished_updates(partitions))
        self._scheduler.start_due_updates(partitions.values(), has_backlog)
        monotonic_now = time.monotonic()
        if monotonic_now - self._maintained_at > MAINTENANCE_INTERVAL_SECONDS:
            self._maintained_at = monotonic_now
            self._run_maintenance(list(partitions.values()))
            # Compilation would compete for the GIL with a restoration or a backlog.
            if member.is_ready and not any(map(has_backlog, partitions)):
                self._precompiler.start_compilation()
        if any(partition.has_urgent_changes for partition in partitions.values()):
            self.commit_changes(member)
        elif self._commit_deadline is None:
            has_changes = any(partition.changes.records for partition in partitions.values())
            self._commit_deadline = (
                monotonic_now + _COMMIT_INTERVAL_SECONDS if has_changes else None
            )
        elif monotonic_now >= self._commit_deadline:
            self.commit_changes(member)

    def commit_changes(self, member: GroupMember[Partition]) -> None:
        """Commit the pending changes of every partition of `member`."""
        records = {
            number: partition.drain_changes(self._request_partitions)
            for number, partition in member.handlers.items()
        }
        member.commit_records(records)
        has_keys_to_erase = any(partition.keys_to_erase for partition in member.handlers.values())
        self._commit_deadline = (
            time.monotonic() + _COMMIT_INTERVAL_SECONDS if has_keys_to_erase else None
        )

    def _run_maintenance(self, partitions: list[Partition]) -> None:
        get_origin = partial(Origin, self._settings.topics.events)
        run_maintenance(partitions, get_origin, time.time())
        # Offsets also advance without a state change: past duplicates and transaction markers.
        self._commit_deadline = self._commit_deadline or time.monotonic() + _COMMIT_INTERVAL_SECONDS

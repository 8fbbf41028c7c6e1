"""Background tasks that make the broker erase texts and deleted state on time."""

import time
from collections.abc import Callable
from contextlib import closing
from threading import Thread

import structlog

from cj_adapters.kafka.client import factory
from cj_adapters.kafka.client.consumer_group import Offsets
from cj_adapters.kafka.client.errors import SAFE_ERROR_TYPES
from cj_adapters.kafka.settings import KafkaSettings
from cj_adapters.service import metrics
from cj_plugin.runtime.logs import redact_exception

log = structlog.get_logger()

SEGMENT_ROLL_KEY = b"segment-roll"


def start_segment_rolling(settings: KafkaSettings) -> None:
    """Periodically write a tombstone to each partition of the state and requests topics.

    The broker neither compacts nor deletes a partition's active segment, and closes that segment
    only when a later record arrives. The tombstone has no effect on a reader, so it needs no
    transaction and no ownership of the partition.
    """

    def write_tombstones() -> None:
        producer = factory.create_producer(settings, None, settings.transaction_timeout)
        with closing(producer):
            send_futures = [
                producer.send(topic, None, SEGMENT_ROLL_KEY, partition=partition)
                for topic in (settings.topics.state, settings.topics.requests)
                for partition in producer.partitions_for(topic)
            ]
            for send_future in send_futures:
                send_future.get()

    _start_periodic_task(
        write_tombstones, settings.segment_roll_interval, "idle segments were not rolled"
    )


def start_request_purging(
    settings: KafkaSettings, interval: float, get_answered_offsets: Callable[[], Offsets]
) -> None:
    """Every `interval` seconds, delete the requests before `get_answered_offsets()`."""
    purged_offsets: Offsets = {}

    def purge_requests() -> None:
        nonlocal purged_offsets
        if (answered_offsets := get_answered_offsets()) and answered_offsets != purged_offsets:
            with factory.create_admin_client(settings) as admin:
                admin.delete_records(answered_offsets)
            purged_offsets = answered_offsets

    _start_periodic_task(purge_requests, interval, "answered requests were not deleted")


def _start_periodic_task(task: Callable[[], None], interval: float, failure_message: str) -> None:
    def run_forever() -> None:
        while True:
            time.sleep(interval)
            try:
                task()
            except Exception as error:
                metrics.PURGE_FAILURES.inc()
                log.warning(failure_message, **redact_exception(error, *SAFE_ERROR_TYPES))

    Thread(target=run_forever, name="erasure", daemon=True).start()

"""Reading a partition's state records from the state topic."""

from collections.abc import Mapping
from threading import Event

from kafka import TopicPartition, errors

from cj_adapters.kafka.client import factory
from cj_adapters.kafka.settings import KafkaSettings
from cj_adapters.service.restoration import UnreadableRecordError, restore_records
from cj_plugin.engine.engine import Engine
from cj_plugin.errors import UserError
from cj_plugin.state import codec

DIRECTORY_PARTITION = 0
"""The partition of the state topic that also holds the directory."""


def fetch_offset_range(settings: KafkaSettings, tp: TopicPartition) -> tuple[int, int]:
    """Return the first offset of `tp` and its high watermark."""
    with factory.create_consumer(settings, isolation_level="read_uncommitted") as consumer:
        # The last stable offset stops at the oldest open transaction, and would hide later ones.
        return consumer.beginning_offsets([tp])[tp], consumer.end_offsets([tp])[tp]


def read_state(settings: KafkaSettings, partition: int, cancelled: Event) -> dict[bytes, bytes]:
    """Return the latest committed value of each key in `partition` of the state topic.

    Wait for the transactions that are open there. Raise `Cancelled` once `cancelled` is set.
    """
    tp = TopicPartition(settings.topics.state, partition)
    start_offset, end_offset = fetch_offset_range(settings, tp)
    latest_values: dict[bytes, bytes] = {}
    if start_offset == end_offset:
        return latest_values
    with factory.create_consumer(settings, max_poll_records=5000) as consumer:
        consumer.assign([tp])
        consumer.seek(tp, start_offset)
        while (consumer.position(tp, timeout_ms=1000) or 0) < end_offset:
            if cancelled.is_set():
                raise errors.Cancelled
            for record in consumer.poll(timeout_ms=20).get(tp, ()):
                if record.value is None:
                    latest_values.pop(record.key, None)
                else:
                    latest_values[record.key] = record.value
    return latest_values


def restore_engine(
    engine: Engine, records: Mapping[bytes, bytes], now: float, location: str
) -> list[bytes]:
    """Call `restore_records`, and translate its errors into advice about the state topic.

    `location` names the topic and the partition in error messages.
    """
    try:
        return restore_records(engine, records, now)
    except codec.NewerFormatError as error:
        raise UserError(f"{location}: {error}") from None
    except UnreadableRecordError as error:
        raise UserError(
            f"{location} holds a record that is not cj-plugin's, with the key "
            f"{error.key[:100]!r}. Check CJ_KAFKA__TOPICS__STATE, or write a tombstone for that "
            f"key."
        ) from None

"""Records that kafka-python cannot decode, because of a header or of corruption on the disk."""

import struct
from threading import Event

import pytest
from kafka import errors
from kafka.record.default_records import DefaultRecordBatch

from cj_adapters.kafka.state_topic import read_state
from cj_plugin.testing import message
from tests.support.deployment import wait_until
from tests.support.group_members import join_group, poll_until
from tests.support.invalid_headers import INVALID_HEADERS, open_producer
from tests.support.simulated_assignment import SimulatedAssignment

# Byte positions in a record batch.
LAST_OFFSET_DELTA_POSITION, RECORD_COUNT_POSITION, FIRST_RECORD_POSITION = 23, 57, 61


def send_batch(deployment, *values, invalid_values=(), codec=None):
    """Send `values` in one batch. Those in `invalid_values` get a header name that is not UTF-8."""
    with open_producer(deployment, linger_ms=60_000, compression_type=codec) as producer:
        for value in values:
            headers = INVALID_HEADERS if value in invalid_values else []
            producer.send(deployment.topics.events, message(value).value, None, headers, 0)


def corrupt_batch(deployment, batch_index, position, role="events"):
    """Flip a bit at `position` of a batch in the broker's log of partition 0."""
    topic = getattr(deployment.topics, role)
    path = deployment.broker.directory / "data" / f"{topic}-0" / f"{0:020}.log"
    content, start = path.read_bytes(), 0
    for _ in range(batch_index):
        start += 12 + struct.unpack_from(">i", content, start + 8)[0]
    with path.open("r+b") as log:
        log.seek(start + position)
        log.write(bytes([content[start + position] ^ 0x10]))


def read_until(deployment, last_value):
    """Return what a group member gets up to `last_value`: values, and offsets of lost records."""
    with join_group(deployment) as member:
        poll_until(lambda: last_value in member.handlers[0], member)
        return member.handlers[0]


@pytest.mark.parametrize("codec", [None, "zstd"])
def test_an_invalid_header_name_costs_only_its_own_record(deployment, codec):
    values = [letter * 200 for letter in (b"a", b"b", b"c", b"d", b"e")]
    invalid_values = values[0], values[2], values[4]
    send_batch(deployment, *values, invalid_values=invalid_values, codec=codec)
    send_batch(deployment, b"last")

    assert read_until(deployment, b"last") == [0, values[1], 2, values[3], 4, b"last"]


@pytest.mark.parametrize(
    "position", [LAST_OFFSET_DELTA_POSITION, RECORD_COUNT_POSITION, FIRST_RECORD_POSITION]
)
@pytest.mark.parametrize("is_at_end", [False, True])
def test_each_offset_of_a_corrupt_batch_is_reported(deployment, position, is_at_end):
    send_batch(deployment, b"first")
    send_batch(deployment, b"a", b"b", b"c")
    corrupt_batch(deployment, 1, position)
    if not is_at_end:
        send_batch(deployment, b"last")
    with join_group(deployment) as member:
        if is_at_end:
            poll_until(lambda: 3 in member.handlers[0], member)
            send_batch(deployment, b"last")
        poll_until(lambda: b"last" in member.handlers[0], member)

        assert member.handlers[0] == [b"first", 1, 2, 3, b"last"]


def test_a_checksum_that_fails_only_once_loses_nothing(deployment, monkeypatch):
    send_batch(deployment, b"a", b"last")
    results = iter([False])
    monkeypatch.setattr(DefaultRecordBatch, "validate_crc", lambda _: next(results, True))

    assert read_until(deployment, b"last") == [b"a", b"last"]


def test_corrupt_state_is_never_skipped(deployment):
    deployment.send_events(b"value", role="state", key=b"key", partition=0)
    corrupt_batch(deployment, 0, FIRST_RECORD_POSITION, role="state")

    with pytest.raises(errors.CorruptRecordError):
        read_state(deployment.settings, 0, Event())


def test_the_service_rejects_unreadable_records_by_offset_and_continues(deployment):
    assignment = SimulatedAssignment("class")
    creation, judgments = assignment.create_opening_event(), assignment.create_judgments(6)
    send_batch(deployment, creation, *judgments[:3], invalid_values=[judgments[1]])
    send_batch(deployment, *judgments[3:5])
    send_batch(deployment, judgments[5])
    corrupt_batch(deployment, 1, FIRST_RECORD_POSITION)
    service = deployment.start_process("serve")

    deployment.wait_for_estimate("class", judgments=3)
    rejections = sorted(deployment.wait_for_rejections(3), key=lambda data: data["offset"])
    assert [(data["partition"], data["offset"]) for data in rejections] == [(0, 2), (0, 4), (0, 5)]
    assert "UTF-8" in rejections[0]["reason"]
    assert "corrupt batch" in rejections[1]["reason"]
    wait_until(lambda: service.get_metric("cj_input_losses_total") == 1)
    assert service.get_metric("cj_recoveries_total") == 0

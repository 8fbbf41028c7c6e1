"""Race conditions between kafka-python's threads, made deterministic."""

import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

from kafka import TopicPartition
from kafka.net.transport import KafkaTCPTransport
from kafka.protocol.consumer import OffsetFetchResponse

from cj_adapters.kafka.client import factory
from tests.support.deployment import wait_until
from tests.support.group_members import create_member, join_group, poll_until


def test_two_threads_can_compile_the_same_response_decoder_concurrently(monkeypatch):
    raw = bytes(OffsetFetchResponse[8](throttle_time_ms=7, groups=[]).encode())
    struct, delays = OffsetFetchResponse._struct, iter([0.1, 0.3])
    emit = struct.emit_decode_from

    def emit_with_delay(*arguments, **options):
        time.sleep(next(delays))
        emit(*arguments, **options)

    monkeypatch.setattr(struct, "_compiled_encoders", {})
    monkeypatch.setattr(struct, "emit_decode_from", emit_with_delay)
    with ThreadPoolExecutor(2) as pool:
        responses = list(pool.map(OffsetFetchResponse[8].decode, [raw] * 3))
    assert [response.throttle_time_ms for response in responses] == [7] * 3


def test_a_socket_is_closed_on_the_io_thread(deployment, monkeypatch):
    close, closing_threads = KafkaTCPTransport.close, set()

    def record_and_close(transport):
        closing_threads.add(threading.current_thread())
        close(transport)

    with factory.create_consumer(deployment.settings) as consumer:
        consumer.end_offsets([TopicPartition(deployment.topics.events, 0)])
        io_thread = consumer._client._net._io_thread
        monkeypatch.setattr(KafkaTCPTransport, "close", record_and_close)
    assert io_thread in closing_threads
    assert threading.current_thread() not in closing_threads


def test_a_join_that_ends_between_two_polls_starts_no_second_rebalance(deployment):
    with join_group(deployment, "a") as first, closing(create_member(deployment, "b")) as second:
        handler, client = first.handlers[0], first._consumer
        generation = client.group_metadata().generation_id
        poll_thread = threading.Thread(target=poll_until, args=(lambda: second.handlers, second))
        poll_thread.start()
        wait_until(client._coordinator.need_rejoin)
        client.poll(timeout_ms=0)  # as if the rebalance began at the very end of a poll
        wait_until(lambda: client._coordinator._join_task.is_done)
        poll_until(lambda: not poll_thread.is_alive() and first.is_ready, first)

        assert client.group_metadata().generation_id == generation + 1
        assert first.handlers[0] is handler

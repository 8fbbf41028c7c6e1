"""The cases in which kafka-python can hang or silently lose a record."""

import signal
import threading
import time
from contextlib import ExitStack, closing

import pytest
from kafka import KafkaProducer, TopicPartition, errors
from kafka.admin import ConfigResource, MemberToRemove

from cj_adapters.kafka.client import factory, patches
from cj_adapters.kafka.client.transactions import Record, TransactionalWriter
from tests.support.deployment import wait_until
from tests.support.group_members import create_member, join_group, poll_until


def commit_values(member, deployment, *values):
    member.commit_records(
        {0: [Record(deployment.topics.estimates, value, b"key") for value in values]}
    )


def read_committed_values(deployment):
    return [record.value() for record in deployment.estimates.poll_records()]


def test_a_commit_started_during_a_broker_outage_completes_after_it(
    deployment, broker, monkeypatch
):
    commit = KafkaProducer.commit_transaction

    def commit_during_outage(producer):
        broker.kill_process()
        time.sleep(0.3)
        threading.Timer(1, broker.start_process).start()
        commit(producer)

    with join_group(deployment, transaction_timeout=60) as member:
        monkeypatch.setattr(KafkaProducer, "commit_transaction", commit_during_outage)
        commit_values(member, deployment, b"once")
    assert wait_until(lambda: read_committed_values(deployment)) == [b"once"]


def test_a_commit_to_a_suspended_broker_times_out_and_readiness_fails(deployment, broker):
    # The member closes before the broker resumes, or its timed-out commit could still succeed.
    with (
        ExitStack() as resume_stack,
        join_group(deployment, transaction_timeout=1, session_timeout=2) as member,
    ):
        broker.process.send_signal(signal.SIGSTOP)
        resume_stack.callback(broker.process.send_signal, signal.SIGCONT)
        with pytest.raises(errors.KafkaTimeoutError):
            commit_values(member, deployment, b"never")
        wait_until(lambda: not member.is_ready, 10)
    assert read_committed_values(deployment) == []


def test_an_evicted_member_cannot_commit(deployment):
    with join_group(deployment) as zombie:
        with factory.create_admin_client(deployment.settings) as admin:
            member_id = zombie._group_metadata.member_id
            admin.remove_group_members(
                deployment.settings.group, [MemberToRemove(member_id=member_id)]
            )
        evicted_metadata = wait_until(
            lambda: (m := zombie._consumer.group_metadata()).generation_id == -1 and m
        )
        with pytest.raises(errors.CommitFailedError):
            commit_values(zombie, deployment, b"from a zombie")

    record, offsets = (
        Record(deployment.topics.estimates, b"x", None),
        {TopicPartition(deployment.topics.events, 0): 0},
    )
    with (
        closing(TransactionalWriter(deployment.settings, "b")) as writer,
        pytest.raises(errors.CommitFailedError),
    ):
        writer.write_transaction([record], offsets, evicted_metadata)
    assert read_committed_values(deployment) == []


@pytest.mark.parametrize(
    "byte_count", [200_000, 2_000_000], ids=["for the broker", "for the client"]
)
def test_a_record_that_is_too_large_fails_its_whole_transaction(deployment, byte_count):
    limit = ConfigResource("topic", deployment.topics.estimates, {"max.message.bytes": "100000"})
    with factory.create_admin_client(deployment.settings) as admin:
        admin.alter_configs([limit])
    time.sleep(0.3)
    with join_group(deployment) as member, pytest.raises(errors.KafkaError):
        commit_values(member, deployment, b"before", b"x" * byte_count, b"after")

    with join_group(deployment) as member:
        commit_values(member, deployment, b"retried")
    assert wait_until(lambda: read_committed_values(deployment), 5) == [b"retried"]


def test_a_transaction_that_the_broker_timed_out_is_an_error(deployment, monkeypatch):
    commit, create_producer = KafkaProducer.commit_transaction, factory.create_producer

    def commit_after_delay(producer):
        time.sleep(2.5)
        commit(producer)

    with monkeypatch.context() as patch:
        patch.setattr(
            factory, "create_producer", lambda settings, name, _: create_producer(settings, name, 1)
        )
        patch.setattr(KafkaProducer, "commit_transaction", commit_after_delay)
        with join_group(deployment) as member, pytest.raises(errors.ProducerFencedError):
            commit_values(member, deployment, b"late")

    with join_group(deployment) as member:
        commit_values(member, deployment, b"retried")
    assert wait_until(lambda: read_committed_values(deployment), 5) == [b"retried"]


def test_a_large_transaction_gets_a_longer_timeout(deployment):
    with join_group(deployment, transaction_timeout=1) as member:
        commit_values(member, deployment, *[b"data"] * 60_000)
        commit_values(member, deployment, b"usual")
    wait_until(lambda: len(read_committed_values(deployment)) == 60_001)


def test_a_partition_retained_through_a_rebalance_keeps_its_handler_and_is_still_read(deployment):
    with join_group(deployment, "a") as first, closing(create_member(deployment, "b")) as second:
        handler = first.handlers[0]
        poll_thread = threading.Thread(target=poll_until, args=(lambda: second.handlers, second))
        poll_thread.start()
        poll_until(lambda: not poll_thread.is_alive() and first.is_ready, first)
        deployment.send_events(b"zero", partition=0)
        deployment.send_events(b"one", partition=1)
        poll_until(lambda: first.handlers[0] and second.handlers[1], first, second)

        assert (first.handlers, second.handlers) == ({0: [b"zero"]}, {1: [b"one"]})
        assert first.handlers[0] is handler


def test_each_fetch_wakes_a_loop_that_is_not_polling_once(deployment):
    with join_group(deployment) as member:
        wakeup = threading.Event()
        member.poll_records(0)
        member.watch_fetches(wakeup)
        assert wakeup.wait(30)
        wait_until(lambda: all(f.is_done for f in patches.get_fetch_futures(member._consumer)))

        member.watch_fetches(wakeup := threading.Event())
        assert not wakeup.is_set()

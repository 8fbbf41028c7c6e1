import json
from threading import Event, Timer

from kafka import TopicPartition
from kafka.admin import ConfigResource
from kafka.record import MemoryRecords

from cj_adapters.kafka import scoring_codec
from cj_adapters.kafka.client import factory
from cj_adapters.kafka.state_topic import read_state
from cj_plugin.engine.prediction_replies import PredictionReply
from cj_plugin.hashing import hash_text
from cj_plugin.state import codec
from cj_plugin.state.records import PredictionRecord
from tests.support.deployment import wait_until
from tests.support.simulated_assignment import SimulatedAssignment


def compact_state_topic(deployment, is_done):
    """Make the broker compact the state topic until `is_done(records)`, and return the records."""
    eager_compaction = {
        "segment.ms": "100",
        "min.cleanable.dirty.ratio": "0",
        "delete.retention.ms": "100",
    }
    with factory.create_admin_client(deployment.settings) as admin:
        admin.alter_configs([ConfigResource("topic", deployment.topics.state, eager_compaction)])
    key, value = codec.encode_deletion_marker(hash_text("rolls the segment"))

    def get_compacted_records():
        for partition in range(deployment.partitions):
            deployment.send_events(value, role="state", key=key, partition=partition)
        records = [
            record
            for record in deployment.create_reader("state").poll_records()
            if record.key() != key
        ]
        return is_done(records) and records

    return wait_until(get_compacted_records)


def test_a_new_replica_restores_everything_from_compacted_state_without_old_input(
    faulty_deployment,
):
    deployment = faulty_deployment
    live, closed, early = (
        SimulatedAssignment("live", 15),
        SimulatedAssignment("closed", seed=1),
        SimulatedAssignment("early", seed=2),
    )
    service, _ = deployment.start_process("serve"), deployment.start_process("worker")
    judgments = live.create_judgments(200)
    superseding = live.create_event("judgment-recorded", **judgments[0]["data"] | {"tie": True})
    early_creation = early.create_opening_event()
    log = [
        live.create_opening_event(["word " * (5 + n) for n in range(15)], target_reliability=0.6),
        *judgments,
        superseding,
        live.create_event("judgment-retracted", judgment_id=judgments[1]["data"]["judgment_id"]),
        live.create_event("judge-excluded", judge_id="t1"),
        live.create_event("judge-excluded", judge_id="t2"),
        live.create_event("judge-reinstated", judge_id="t2"),
        live.create_event("submission-withdrawn", submission_id="s3"),
        live.create_event(
            "judgment-recorded", judgment_id="w", judge_id="t0", winner="late", loser="s0"
        ),
        closed.create_opening_event(),
        *closed.create_judgments(60),
        closed.create_event("assignment-closed"),
        *early.create_judgments(20),
    ]
    deployment.send_events(*log)
    deployment.wait_for_estimate("live", predictions={"predicted": 14}, pending=1)
    deployment.wait_for_estimate("closed", judgments=60)
    service.terminate()
    service.wait()
    before, final = deployment.wait_for_estimate("live"), deployment.wait_for_estimate("closed")

    with factory.create_admin_client(deployment.settings) as admin:
        for topic in deployment.topics.events, deployment.topics.replies:
            admin.delete_records(
                {TopicPartition(topic, n): -1 for n in range(deployment.partitions)}
            )
    assert deployment.create_reader("events").poll_records() == []
    compact_state_topic(
        deployment, lambda records: len({record.key() for record in records}) == len(records)
    )
    deployment.start_process("serve")
    late = closed.create_judgment()
    deployment.send_events(
        *log, late, early_creation, live.create_event("assignment-updated", title="again")
    )

    after = deployment.wait_for_estimate(
        "live", lambda estimate: estimate["revision"] > before["revision"]
    )
    for field in "submissions", "judgments", "pending", "uncounted", "predictions":
        assert after[field] == before[field]
    assert abs(after["ssr"] - before["ssr"]) < 1e-3
    assert abs(after["reliability"]["mean"] - before["reliability"]["mean"]) < 0.03
    deployment.wait_for_estimate("early", judgments=20)
    assert [(r["subject"], r["id"]) for r in deployment.wait_for_rejections(1)] == [
        ("closed", late["id"])
    ]
    assert deployment.wait_for_estimate("closed") == final


def test_a_deletion_leaves_only_its_marker_and_later_input_is_rejected(deployment):
    deleted, other = SimulatedAssignment("class-4b"), SimulatedAssignment("other")
    marker = hash_text("class-4b").encode()
    first = deployment.start_process("serve")
    deployment.send_events(
        deleted.create_opening_event(["an essay"]), *deleted.create_judgments(9000), partition=0
    )
    wait_until(lambda: first.get_metric("cj_events_total", outcome="applied") == 9001)
    stored = deployment.create_reader("state")
    deployment.send_events(deleted.create_event("assignment-deleted"), partition=0)
    wait_until(lambda: any(record.value() is None for record in stored.poll_records()))
    first.kill()  # with most of the tombstones still to write

    second = deployment.start_process("serve")
    reply = PredictionReply("class-4b", hash_text("an essay"), PredictionRecord("s0", "1", 0.5))
    deployment.send_events(scoring_codec.encode_reply(reply), role="replies", partition=0)
    deployment.send_events(
        deleted.create_opening_event(),
        deleted.create_judgment(),
        other.create_opening_event(),
        partition=0,
    )
    deployment.wait_for_estimate("other")
    wait_until(lambda: second.get_metric("cj_replies_total", outcome="stale") == 1)
    assert ["was deleted" in r["reason"] for r in deployment.wait_for_rejections(2)] == [True, True]

    def list_remaining(records):
        return [(r.key(), json.loads(r.value() or "0")) for r in records if marker in r.key()]

    records = compact_state_topic(deployment, lambda records: len(list_remaining(records)) == 1)
    assert list_remaining(records) == [(marker + b"/deleted/", {"v": 2})]
    assert not any(b"class-4b" in record.key() for record in stored.poll_records())


def test_final_scores_precede_a_deletion_in_the_same_backlog(deployment):
    deleted = SimulatedAssignment("class-4b")
    final_events = (
        deleted.create_event("assignment-closed"),
        deleted.create_event("assignment-deleted"),
    )
    deployment.send_events(
        deleted.create_opening_event(), *deleted.create_judgments(60), *final_events, partition=0
    )
    deployment.start_process("serve")
    assert deployment.wait_for_estimate("class-4b")["judgments"] == 60
    wait_until(
        lambda: any(s["final"] for s in deployment.estimates.get_events("cj.scores-updated"))
    )
    stored = deployment.create_reader("state")

    def list_remaining():
        latest = {record.key(): record.value() for record in stored.poll_records()}
        return [key for key, value in latest.items() if value is not None]

    wait_until(lambda: list_remaining() == [hash_text("class-4b").encode() + b"/deleted/"])


def test_state_from_a_newer_version_or_another_program_is_refused(deployment):
    deployment.send_events({"v": 3}, role="state", key=b"0123/judgment/4567", partition=1)
    assert "has format 3" in deployment.run_expecting_error("serve")
    deployment.send_events(b"order 17", role="state", key=b"0123/judgment/4567", partition=1)
    assert "not cj-plugin's" in deployment.run_expecting_error("serve")


def test_a_restore_waits_for_an_open_transaction_and_reads_later_records(deployment):
    dead_owner = deployment.create_producer(
        **{"transactional.id": f"{deployment.settings.group}-dead"}
    )
    dead_owner.init_transactions()
    dead_owner.begin_transaction()
    deployment.send_events(
        b"never committed", role="state", key=b"a", partition=0, producer=dead_owner
    )
    deployment.send_events(b"committed", role="state", key=b"b", partition=0)
    Timer(1, dead_owner.abort_transaction).start()

    assert read_state(deployment.settings, 0, Event()) == {b"b": b"committed"}


def test_a_restore_reads_past_a_transaction_marker_that_compaction_emptied(deployment):
    dead_owner, successor = (
        deployment.create_producer(**{"transactional.id": f"{deployment.settings.group}-dead"})
        for _ in range(2)
    )
    dead_owner.init_transactions()
    dead_owner.begin_transaction()
    deployment.send_events(
        b"never committed", role="state", key=b"a", partition=0, producer=dead_owner
    )
    successor.init_transactions()
    deployment.send_events(b"committed", role="state", key=b"b", partition=0)
    log = deployment.broker.directory / "data" / f"{deployment.topics.state}-0" / f"{0:020}.log"

    def has_empty_control_batch(_):
        batches = iter(MemoryRecords(log.read_bytes()).next_batch, None)
        return any(batch.is_control_batch and not batch.records_count for batch in batches)

    compact_state_topic(deployment, has_empty_control_batch)
    assert read_state(deployment.settings, 0, Event())[b"b"] == b"committed"

import json
import signal
import time

from kafka import TopicPartition

from cj_adapters.kafka.client import factory
from tests.support.deployment import ESTIMATE_EVENT_TYPE, wait_until
from tests.support.simulated_assignment import SimulatedAssignment


def test_a_platform_may_use_any_partitioner_codec_and_transactions(deployment):
    service = deployment.start_process("serve")
    codecs = {"gzip": "consistent", "snappy": "murmur2", "lz4": "fnv1a", "zstd": "consistent"}
    for codec, partitioner in codecs.items():
        config = {"compression.type": codec, "partitioner": partitioner, "linger.ms": 50}
        producer = deployment.create_producer(**config, **{"transactional.id": f"platform-{codec}"})
        producer.init_transactions()
        assignment = SimulatedAssignment(codec)
        for events, end_transaction in (
            (
                [assignment.create_opening_event(), *assignment.create_judgments(30)],
                producer.commit_transaction,
            ),
            (assignment.create_judgments(7), producer.abort_transaction),
            (assignment.create_judgments(10), producer.commit_transaction),
        ):
            producer.begin_transaction()
            deployment.send_events(*events, producer=producer)
            end_transaction()

    for codec in codecs:
        deployment.wait_for_estimate(codec, judgments=40)
    arrived = {
        r.key().decode(): r.partition() for r in deployment.create_reader("events").poll_records()
    }
    stored = {
        (json.loads(r.value())["assignment"], r.partition())
        for r in deployment.create_reader("state").poll_records()
        if r.value() and b"/location/" not in r.key()
    }
    assert stored == set(arrived.items())
    wait_until(lambda: service.get_metric("cj_lag_records") == 0)


def test_invalid_lost_and_orphaned_input_is_reported_and_processing_continues(deployment):
    assignment = SimulatedAssignment("class")
    first = deployment.start_process("serve")
    deployment.send_events(
        assignment.create_opening_event(), *assignment.create_judgments(5), partition=0
    )
    deployment.wait_for_estimate("class", judgments=5)
    first.terminate()
    assert first.wait(10) == 0

    deployment.send_events(*assignment.create_judgments(3), partition=0)
    with factory.create_admin_client(deployment.settings) as admin:
        admin.delete_records({TopicPartition(deployment.topics.events, 0): 9})
    foreign = assignment.create_event("x") | {"type": "lms.login"}
    huge = b" " * (16 * 2**20 + 1)
    deployment.send_events(
        b"{not json", None, huge, foreign, assignment.create_judgment(), partition=0
    )
    deployment.send_events(assignment.create_judgment(), partition=1)
    service = deployment.start_process("serve", CJ_ENGINE__PENDING_TIMEOUT="1")

    deployment.wait_for_estimate("class", judgments=6)
    reasons = {
        (r["partition"], r["offset"]): r["reason"] for r in deployment.wait_for_rejections(5)
    }
    assert "offsets 6 to 8 were deleted" in reasons[0, 6]
    assert "not valid JSON" in reasons[0, 9]
    assert "not valid JSON" in reasons[0, 10]
    assert "larger than the limit" in reasons[0, 11]
    assert "same partition" in reasons[1, None]
    assert service.get_metric("cj_input_losses_total") == 1
    assert service.get_metric("cj_rejections_total") == 5
    assert service.get_metric("cj_events_total", outcome="ignored") == 1
    wait_until(lambda: service.get_metric("cj_stranded_assignments") == 1)


def test_replicas_share_partitions_and_a_zombie_commits_nothing(faulty_deployment):
    deployment, classes = (
        faulty_deployment,
        [SimulatedAssignment("zero"), SimulatedAssignment("one")],
    )

    def send_judgments(count):
        for partition, assignment in enumerate(classes):
            deployment.send_events(*assignment.create_judgments(count), partition=partition)

    first = deployment.start_process("serve")
    for partition, assignment in enumerate(classes):
        deployment.send_events(assignment.create_opening_event(), partition=partition)
        deployment.wait_for_estimate(assignment.assignment_id)
    second = deployment.start_process("serve").wait_until_ready()
    wait_until(lambda: first.get_metric("cj_partitions", state="active") == 1)
    assert len(first.get_log_entries("partition restored")) == 2, f"one was not kept:\n{first.log}"

    stall_files = [
        deployment.directory / f"stall-loop-{assignment.assignment_id}" for assignment in classes
    ]
    for stall_file in stall_files:
        stall_file.touch()
    send_judgments(1)
    deployment.send_events(b"garbage", partition=0)
    deployment.send_events(b"garbage", partition=1)
    time.sleep(1)  # both replicas now hold a judgment that they have not committed
    first.send_signal(signal.SIGSTOP)
    for stall_file in stall_files:
        stall_file.unlink()
    send_judgments(9)
    for assignment in classes:
        deployment.wait_for_estimate(assignment.assignment_id, judgments=10)
    first.send_signal(signal.SIGCONT)
    wait_until(lambda: second.get_metric("cj_partitions", state="active") == 1)
    send_judgments(5)

    for assignment in classes:
        last = deployment.wait_for_estimate(assignment.assignment_id, judgments=15)
        revisions = [
            e["revision"]
            for e in deployment.estimates.get_events(ESTIMATE_EVENT_TYPE, assignment.assignment_id)
        ]
        assert revisions[: last["revision"]] == list(range(1, last["revision"] + 1))
    assert len(deployment.wait_for_rejections(2)) == 2


def test_a_blocked_update_delays_no_other_and_liveness_detects_each_hang(faulty_deployment):
    deployment, slow, fast = (
        faulty_deployment,
        SimulatedAssignment("slow"),
        SimulatedAssignment("quick"),
    )
    timeouts = {"CJ_SERVICE__HANG_TIMEOUT": "2", "CJ_HTTP__HANG_TIMEOUT": "2"}
    service = deployment.start_process("serve", CJ_SERVICE__THREADS="1", **timeouts)

    (stall_file := deployment.directory / "stall-update-slow").touch()
    deployment.send_events(
        slow.create_opening_event(),
        fast.create_opening_event(title="hook fails"),
        *fast.create_judgments(9),
        partition=0,
    )
    deployment.wait_for_estimate("quick", judgments=9)
    wait_until(lambda: service.get_response("/livez")[0] == 503)
    assert deployment.estimates.get_events(subject="slow") == []
    stall_file.unlink()
    deployment.wait_for_estimate("slow")
    wait_until(lambda: service.get_response("/livez")[0] == 200)

    (stall_file := deployment.directory / "stall-loop-slow").touch()
    deployment.send_events(slow.create_judgment(), partition=0)
    wait_until(lambda: service.get_response("/livez")[0] == 503)
    wait_until(lambda: service.get_metric("cj_longest_job_seconds") == 0)
    stall_file.unlink()
    deployment.wait_for_estimate("slow", judgments=1)
    assert service.get_metric("cj_hook_failures_total", hook="cj_judgment_recorded") == 9
    assert service.get_metric("cj_recoveries_total") == 0


def test_blas_uses_one_thread_even_if_a_plugin_imported_numpy_first(faulty_deployment):
    faulty_deployment.start_process("serve")
    faulty_deployment.send_events(
        SimulatedAssignment("class").create_opening_event(title="count threads")
    )

    (thread_event,) = wait_until(lambda: faulty_deployment.estimates.get_events("test.threads"))
    assert set(thread_event["threads"]) == {1}


def test_an_engine_exception_is_retried_and_affects_one_event_or_assignment(faulty_deployment):
    deployment, assignment, failing = (
        faulty_deployment,
        SimulatedAssignment("class"),
        SimulatedAssignment("doomed"),
    )
    service = deployment.start_process("serve", INJECT_ENGINE_FAULTS="yes")
    poison = assignment.create_judgment() | {"id": "breaks-the-engine"}
    deployment.send_events(failing.create_opening_event(title="breaks the sampler"), partition=0)
    deployment.send_events(
        assignment.create_opening_event(),
        *assignment.create_judgments(3),
        poison,
        assignment.create_judgment() | {"id": "fails-once"},
        *assignment.create_judgments(2),
        partition=0,
    )

    deployment.wait_for_estimate("class", judgments=6)
    assert [(r["offset"], r["reason"][:17]) for r in deployment.wait_for_rejections(1)] == [
        (5, "an internal error")
    ]
    wait_until(lambda: service.get_metric("cj_updates_total", outcome="failed"))
    assert "secret" not in service.log


def test_lost_group_offsets_are_reported_and_an_idle_sampler_is_released(deployment):
    assignment = SimulatedAssignment("class")
    first = deployment.start_process("serve", CJ_ENGINE__IDLE_TIMEOUT="2")
    deployment.send_events(
        assignment.create_opening_event(), *assignment.create_judgments(5), partition=0
    )
    deployment.wait_for_estimate("class", judgments=5)
    wait_until(lambda: first.get_metric("cj_assignments") > first.get_metric("cj_samplers"))
    deployment.send_events(assignment.create_judgment(), partition=0)
    deployment.wait_for_estimate("class", judgments=6)
    first.terminate()
    first.wait()

    with factory.create_admin_client(deployment.settings) as admin:
        admin.delete_records({TopicPartition(deployment.topics.events, 0): 4})
    deployment.start_process("serve", CJ_KAFKA__GROUP=f"{deployment.settings.group}-anew")
    deployment.send_events(assignment.create_judgment(), partition=0)
    deployment.wait_for_estimate("class", judgments=7)
    assert ["before 4 may be unread" in r["reason"] for r in deployment.wait_for_rejections(1)] == [
        True
    ]


def test_scores_with_maximum_length_ids_are_split_into_parts_that_the_broker_accepts(deployment):
    assignment = SimulatedAssignment("\x01" * 256, 250)
    assignment.submission_ids = [f"{index:\x01>256}" for index in range(250)]
    grades = [
        {"name": name, "min_mark": mark}
        for mark, name in enumerate(assignment.submission_ids[:100])
    ]
    deployment.start_process("serve")
    deployment.send_events(
        assignment.create_opening_event(grades=grades),
        *assignment.create_judgments(10),
        assignment.create_event("assignment-closed"),
    )

    def get_final_parts():
        return [
            part for part in deployment.estimates.get_events("cj.scores-updated") if part["final"]
        ]

    parts = wait_until(
        lambda: (
            (final_parts := get_final_parts())
            and len(final_parts) == final_parts[0]["parts"]
            and final_parts
        )
    )
    assert len(parts) > 1
    assert sorted(row["submission_id"] for part in parts for row in part["scores"]) == sorted(
        assignment.submission_ids
    )

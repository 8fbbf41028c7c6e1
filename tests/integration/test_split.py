"""An assignment on two partitions, and revisions after the loss of the state topic."""

from cj_adapters.kafka import topics
from cj_adapters.kafka.client import factory
from cj_plugin.errors import UserError
from cj_plugin.hashing import hash_text
from cj_plugin.testing import Events
from tests.support.deployment import ESTIMATE_EVENT_TYPE, wait_until
from tests.support.simulated_assignment import SimulatedAssignment


def has_stop(estimate):
    return estimate["recommendation"]["stop"]


def test_a_split_across_replicas_is_reported_blocks_the_stop_and_is_deleted_everywhere(deployment):
    builder = Events("class")
    replicas = [deployment.start_process("serve") for _ in range(2)]
    wait_until(lambda: all(r.get_metric("cj_partitions", state="active") == 1 for r in replicas))
    deployment.send_events(*builder.until_reliable(), partition=1)
    deployment.wait_for_estimate("class", has_stop, judgments=135)

    deployment.send_events(*builder.until_reliable(("dee", "eve", "fay")), partition=0)
    wait_until(lambda: any(r["offset"] is None for r in deployment.rejected.get_events()), 60)
    blocked = deployment.wait_for_estimate("class", lambda estimate: not has_stop(estimate), 60)
    assert [r["code"] for r in blocked["recommendation"]["reasons"]] == ["assignment-split"]
    late = builder.judgment("s1", "s2")
    deployment.send_events(late, partition=0)
    wait_until(lambda: any(r["id"] == late.id for r in deployment.rejected.get_events()))
    for rejection in deployment.rejected.get_events():
        assert (rejection["partition"], "on partition 1" in rejection["reason"]) == (0, True)

    deployment.send_events(builder.event("cj.partition-released"), partition=0)
    deployment.send_events(late, partition=1)
    last = deployment.wait_for_estimate("class", has_stop, judgments=136)
    revisions = [e["revision"] for e in deployment.estimates.get_events(ESTIMATE_EVENT_TYPE)]
    assert revisions[: last["revision"]] == list(range(1, last["revision"] + 1))

    other = Events("other")
    deployment.send_events(other.created("ab"), partition=0)
    deployment.wait_for_estimate("other")
    deployment.send_events(builder.event("cj.assignment-deleted"), partition=0)
    deployment.send_events(other.event("cj.assignment-deleted"), partition=1)
    stored = deployment.create_reader("state")

    def list_remaining():
        latest = {(r.partition(), r.key()): r.value() for r in stored.poll_records()}
        return {key for key, value in latest.items() if value is not None}

    markers = {
        (partition, f"{hash_text(assignment_id)}/deleted/".encode())
        for partition in (0, 1)
        for assignment_id in ("class", "other")
    }
    wait_until(lambda: list_remaining() == markers)


def test_revisions_keep_increasing_after_the_state_topic_is_lost(deployment):
    assignment, later = SimulatedAssignment("class"), SimulatedAssignment("later")
    history = [assignment.create_opening_event(), *assignment.create_judgments(3)]
    service = deployment.start_process("serve")
    for judgment_count, event in enumerate(history):
        deployment.send_events(event, partition=1)
        deployment.wait_for_estimate("class", judgments=judgment_count)
    service.terminate()
    service.wait()
    old_estimates = deployment.estimates.get_events(ESTIMATE_EVENT_TYPE)
    assert old_estimates[0]["revision"] == 1
    with factory.create_admin_client(deployment.settings) as admin:
        admin.delete_topics([deployment.topics.state])

    def recreate_state_topic():
        try:
            return deployment.topics.state in topics.create_topics(deployment.settings, None, None)
        except UserError:
            return False

    wait_until(recreate_state_topic)
    service = deployment.start_process("serve")
    deployment.send_events(*history, assignment.create_judgment(), partition=1)
    deployment.wait_for_estimate("class", judgments=4)
    first_new = deployment.estimates.get_events(ESTIMATE_EVENT_TYPE)[len(old_estimates)]
    assert first_new["revision"] > old_estimates[-1]["revision"] >= 4

    service.terminate()
    service.wait()
    deployment.start_process("serve")
    deployment.send_events(later.create_opening_event(), partition=0)
    assert deployment.wait_for_estimate("later")["revision"] >= first_new["revision"]

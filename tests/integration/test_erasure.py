"""Erasure from the broker's disk, with the topics' times shortened to a second."""

from contextlib import suppress

from kafka.admin import ConfigResource

from cj_adapters.kafka.client import factory
from tests.support.deployment import wait_until
from tests.support.simulated_assignment import SimulatedAssignment

SHORTENED_CONFIGS = {
    "requests": {"segment.ms": "1000", "file.delete.delay.ms": "0"},
    "state": {"max.compaction.lag.ms": "1000", "file.delete.delay.ms": "0"},
}


def is_on_disk(deployment, role, secret):
    pattern = f"data/{getattr(deployment.topics, role)}-*/*.log*"
    while True:
        with suppress(FileNotFoundError):  # the broker renamed or deleted a segment
            paths = deployment.broker.directory.glob(pattern)
            return any(secret in path.read_bytes() for path in paths)


def test_a_scored_text_and_a_deleted_author_leave_an_idle_partition(faulty_deployment):
    deployment, assignment = faulty_deployment, SimulatedAssignment("class", 2)
    with factory.create_admin_client(deployment.settings) as admin:
        for role, config in SHORTENED_CONFIGS.items():
            admin.alter_configs([ConfigResource("topic", getattr(deployment.topics, role), config)])
    creation = assignment.create_opening_event(["my diary", "my letter"])
    creation["data"]["submissions"][0]["author_ids"] = ["secret-author"]
    deployment.start_process("serve", CJ_KAFKA__SEGMENT_ROLL_INTERVAL="0.5")
    deployment.send_events(creation)
    deployment.wait_for_estimate("class")
    assert is_on_disk(deployment, "requests", b"my diary")
    assert is_on_disk(deployment, "state", b"secret-author")

    worker = deployment.start_process("worker", CJ_WORKER__PURGE_INTERVAL="0.5")
    deployment.wait_for_estimate("class", predictions={"predicted": 2})
    deployment.send_events(assignment.create_event("assignment-deleted"))

    wait_until(lambda: not is_on_disk(deployment, "requests", b"my diary"))
    wait_until(lambda: not is_on_disk(deployment, "state", b"secret-author"))
    assert not worker.get_log_entries("a request cannot be read")

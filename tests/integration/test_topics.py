import shutil
import subprocess
import threading

import pytest
from kafka import errors
from kafka.admin import ConfigResource

from cj_adapters.kafka import topics
from cj_adapters.kafka.client import factory
from cj_plugin.errors import UserError
from tests.broker import POM, Broker, find_free_port, get_class_path
from tests.conftest import skip_or_fail
from tests.support.deployment import Deployment, wait_until


def get_topic_error(deployment):
    try:
        topics.check_topics(deployment.settings, *topics.SERVICE_ROLES)
    except UserError as error:
        return str(error)


def test_missing_topics_are_reported_then_created_with_the_events_partition_count(
    deployment_without_topics,
):
    deployment = deployment_without_topics
    with factory.create_admin_client(deployment.settings) as admin:
        admin.create_topics(
            {deployment.topics.events: {"num_partitions": 3}}, wait_for_metadata=True
        )
    error_message = deployment.run_expecting_error("serve")
    assert deployment.topics.state in error_message
    assert "cj-plugin create-topics" in error_message
    assert "3 partitions" in deployment.run_expecting_error("create-topics", "--partitions", "5")
    with pytest.raises(UserError, match="InvalidReplicationFactor"):
        topics.create_topics(deployment.settings, None, 3)

    created = deployment.start_process("create-topics")
    assert created.wait(30) == 0
    assert f"{deployment.topics.events}: exists" in created.log
    assert created.log.count("created") == 5
    assert topics.check_topics(deployment.settings, *topics.SERVICE_ROLES) == 3
    assert topics.create_topics(deployment.settings, None, None) == {}


@pytest.mark.parametrize(
    ("role", "config", "advice"),
    [
        ("state", {"cleanup.policy": "delete"}, "cleanup.policy to compact"),
        ("state", {"cleanup.policy": "compact,delete"}, "cleanup.policy to compact"),
        ("events", {"cleanup.policy": "compact"}, "cleanup.policy to delete"),
        ("events", {"cleanup.policy": "compact,delete"}, "cleanup.policy to delete"),
        ("replies", {"cleanup.policy": "compact"}, "cleanup.policy to delete"),
        ("requests", {"retention.ms": "-1"}, "retention.ms"),
        ("estimates", {"max.message.bytes": "10000"}, "max.message.bytes"),
    ],
)
def test_an_unsafe_topic_setting_is_rejected_with_the_fix(deployment, role, config, advice):
    with factory.create_admin_client(deployment.settings) as admin:
        admin.alter_configs([ConfigResource("topic", getattr(deployment.topics, role), config)])
    assert advice in wait_until(lambda: get_topic_error(deployment), 10)


def test_a_state_topic_with_another_partition_count_is_refused(deployment):
    with factory.create_admin_client(deployment.settings) as admin:
        admin.create_partitions({deployment.topics.events: 3})
    assert f"{deployment.topics.state} has 2 partitions" in wait_until(
        lambda: get_topic_error(deployment), 10
    )


def test_an_unreachable_broker_is_named_in_the_error(deployment_without_topics):
    address = f"127.0.0.1:{find_free_port()}"
    settings = {"CJ_KAFKA__BOOTSTRAP_SERVERS": address, "CJ_KAFKA__CONNECT_TIMEOUT": "0.5"}
    assert f"Kafka at {address} cannot be used" in deployment_without_topics.run_expecting_error(
        "create-topics", **settings
    )


def test_failed_connection_attempts_leak_no_threads(deployment_without_topics):
    unreachable = {"bootstrap_servers": f"127.0.0.1:{find_free_port()}", "connect_timeout": 0.1}
    before = set(threading.enumerate())
    for create_client in factory.create_admin_client, factory.create_consumer:
        with pytest.raises(errors.KafkaTimeoutError):
            create_client(deployment_without_topics.settings.model_copy(update=unreachable))
    assert set(threading.enumerate()) <= before


def test_topics_are_created_within_a_managed_cluster_s_policy_and_refusals_are_listed(tmp_path):
    if not shutil.which("javac"):
        skip_or_fail("the broker's policy needs javac: apt-get install default-jdk-headless")
    source = POM.with_name("ManagedPolicy.java")
    subprocess.run(["javac", "-cp", get_class_path(tmp_path), "-d", tmp_path, source], check=True)
    with (
        Broker(tmp_path, settings={"create.topic.policy.class.name": source.stem}) as broker,
        Deployment(broker, tmp_path) as deployment,
    ):
        created = deployment.start_process("create-topics", "--partitions", "1")
        assert created.wait(90) == 0, created.log

    assert created.log.count(": created") == 6
    assert "max.message.bytes=17825792 was refused, so it is 8388608" in created.log
    assert "max.compaction.lag.ms=86400000 was refused, so it is the cluster's" in created.log
    assert "retention" not in created.log.replace("delete.retention", "")


def test_the_start_up_check_retries_a_broker_that_has_just_failed(deployment, monkeypatch):
    create_admin_client, attempts = factory.create_admin_client, []

    def fail_once(settings):
        attempts.append(settings)
        if len(attempts) == 1:
            raise errors.KafkaConnectionError("111 ECONNREFUSED")
        return create_admin_client(settings)

    monkeypatch.setattr(factory, "create_admin_client", fail_once)
    assert topics.check_topics(deployment.settings, "requests") > 0
    assert len(attempts) == 2

import re

import pytest

from tests.broker.secure import get_account_environment
from tests.support.deployment import wait_until
from tests.support.simulated_assignment import SimulatedAssignment


@pytest.fixture
def deployment(secure_deployment):
    return secure_deployment


def test_the_service_and_worker_run_over_sasl_and_tls_with_the_documented_acls(deployment):
    deployment.install_plugin("tests.support.fault_injection")
    deployment.estimates, rejected = (
        deployment.create_reader("estimates"),
        deployment.create_reader("rejected"),
    )
    service = deployment.start_process("serve", **get_account_environment(deployment, "serve"))
    worker = deployment.start_process(
        "worker", CJ_WORKER__PURGE_INTERVAL="0.5", **get_account_environment(deployment, "worker")
    )
    assignment = SimulatedAssignment("class", 3)
    deployment.send_events(
        assignment.create_opening_event(["my diary", "my other diary", "x"]),
        *assignment.create_judgments(9),
        b"?",
    )

    deployment.wait_for_estimate("class", judgments=9, predictions={"predicted": 3})
    wait_until(rejected.get_events)
    wait_until(lambda: deployment.create_reader("requests").poll_records() == [])
    service.terminate()
    deployment.send_events(assignment.create_judgment())
    successor = deployment.start_process("serve", **get_account_environment(deployment, "serve"))
    deployment.wait_for_estimate("class", judgments=10)
    for process in service, worker, successor:
        assert not re.search("secret|diary", process.log + process.get_response("/metrics")[1])
        process.kill()


def test_a_client_certificate_with_a_protected_key_is_accepted(deployment):
    created = deployment.start_process(
        "create-topics",
        CJ_KAFKA__BOOTSTRAP_SERVERS=f"127.0.0.1:{deployment.listeners['SSL']}",
        CJ_KAFKA__SECURITY_PROTOCOL="SSL",
        CJ_KAFKA__SSL_CERT_FILE=str(deployment.directory / "create-topics.crt"),
        CJ_KAFKA__SSL_KEY_FILE=str(deployment.directory / "create-topics.key"),
        CJ_KAFKA__SSL_KEY_PASSWORD_FILE=str(deployment.directory / "create-topics"),
    )
    assert created.wait(60) == 0, created.log
    assert "cj.state: exists" in created.log


def test_a_wrong_password_is_reported_without_being_logged(deployment):
    wrong_credentials = get_account_environment(deployment, "serve", password_of="worker")
    error_message = deployment.run_expecting_error(
        "serve", CJ_KAFKA__CONNECT_TIMEOUT="2", **wrong_credentials
    )
    assert "CJ_KAFKA__SASL_USERNAME, _PASSWORD_FILE" in error_message
    assert "secret" not in deployment.processes[-1].log


def test_an_untrusted_broker_certificate_is_rejected(deployment):
    untrusted_ca = {"CJ_KAFKA__SSL_CA_FILE": str(deployment.directory / "create-topics.crt")}
    settings = {
        "CJ_KAFKA__CONNECT_TIMEOUT": "1",
        **untrusted_ca,
        **get_account_environment(deployment, "create-topics"),
    }
    assert "CJ_KAFKA__SSL_CA_FILE" in deployment.run_expecting_error("create-topics", **settings)


def test_the_workers_account_cannot_run_the_service(deployment):
    assert "Grant the ACLs" in deployment.run_expecting_error(
        "serve", **get_account_environment(deployment, "worker")
    )

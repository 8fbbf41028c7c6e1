"""Start-up while something that a process waits for never answers."""

import select
import socket

import pytest

from cj_plugin.predictions import ScoringRequest, SubmissionText
from cj_plugin.scoring.plugin import cj_predict_scores
from tests.support.deployment import wait_until


@pytest.fixture
def silent_hub():
    """A listening socket that completes connections and never answers."""
    with socket.create_server(("127.0.0.1", 0)) as server:
        yield server


def get_hub_environment(server):
    return {"HF_ENDPOINT": f"http://127.0.0.1:{server.getsockname()[1]}", "HF_HUB_OFFLINE": "0"}


def has_connection(server):
    return bool(select.select([server], [], [], 0)[0])


def test_a_worker_with_a_cached_model_never_contacts_the_hub(deployment, silent_hub):
    text = SubmissionText(submission_id="s", text="This fills the cache.")
    assert cj_predict_scores(ScoringRequest(assignment_id="a", texts=[text]))

    deployment.start_process("worker", **get_hub_environment(silent_hub)).wait_until_ready()
    assert not has_connection(silent_hub)


def test_liveness_fails_while_the_model_download_hangs(deployment, silent_hub, tmp_path):
    worker = deployment.start_process(
        "worker",
        HF_HUB_CACHE=str(tmp_path / "empty"),
        CJ_WORKER__HANG_TIMEOUT="1",
        **get_hub_environment(silent_hub),
    )

    wait_until(lambda: has_connection(silent_hub))
    wait_until(lambda: worker.get_response("/livez")[0] == 503)


def test_liveness_fails_while_a_restore_waits_for_a_hanging_transaction(deployment):
    producer = deployment.create_producer(
        **{"transactional.id": deployment.settings.group, "transaction.timeout.ms": 300_000}
    )
    producer.init_transactions()
    producer.begin_transaction()
    deployment.send_events(b"open", role="state", key=b"a", partition=1, producer=producer)
    service = deployment.start_process("serve", CJ_KAFKA__RESTORE_TIMEOUT="1")

    wait_until(lambda: service.get_response("/livez")[0] == 503)
    producer.abort_transaction()
    service.wait_until_ready()
    wait_until(lambda: service.get_response("/livez")[0] == 200)

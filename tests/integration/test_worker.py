import json

from kafka import TopicPartition

from cj_adapters.kafka import scoring_codec
from cj_adapters.kafka.client import factory
from cj_plugin.predictions import ScoringRequest, SubmissionText
from tests.support.deployment import wait_until
from tests.support.simulated_assignment import SimulatedAssignment


def send_request(deployment, assignment_id, text_count, reply_partition=0, fatal_index=None):
    texts = [
        SubmissionText(
            submission_id=f"s{index}",
            text="kills the worker" if index == fatal_index else "word " * 40,
        )
        for index in range(text_count)
    ]
    request = ScoringRequest(assignment_id=assignment_id, texts=texts)
    deployment.send_events(
        *scoring_codec.encode_request(request, reply_partition), role="requests", partition=0
    )


def list_answered(replies):
    values = (json.loads(record.value()) for record in replies.poll_records())
    return [(value["assignment"], value["submission_id"]) for value in values]


def test_a_small_assignment_is_not_starved_by_a_large_one_and_a_kill_loses_nothing(
    faulty_deployment,
):
    deployment, replies = faulty_deployment, faulty_deployment.create_reader("replies")
    send_request(deployment, "national", 4000, reply_partition=1)
    send_request(deployment, "class", 30, reply_partition=1)
    first = deployment.start_process("worker", CJ_WORKER__THREADS="1")

    wait_until(lambda: ("class", "s29") in list_answered(replies))
    first.kill()
    assert list_answered(replies).index(("class", "s29")) < 200
    assert len(list_answered(replies)) < 4030

    deployment.start_process("worker", CJ_WORKER__BUFFER_MIB="0.1", CJ_WORKER__PURGE_INTERVAL="0.5")
    wait_until(lambda: len(set(list_answered(replies))) == 4030)
    assert {record.partition() for record in replies.poll_records()} == {1}
    wait_until(
        lambda: deployment.create_reader("requests").poll_records() == [],
        description="the texts to be purged",
    )


def test_a_failing_text_is_retried_then_reported_and_a_lost_one_times_out(faulty_deployment):
    deployment, assignment, lost = (
        faulty_deployment,
        SimulatedAssignment("class", 6),
        SimulatedAssignment("lost", 3),
    )
    deployment.start_process("serve", CJ_ENGINE__PREDICTION_TIMEOUT="3")
    worker = deployment.start_process("worker", CJ_WORKER__RETRY_DELAY="0.05").wait_until_ready()
    largest = "\x01" * 100_000
    texts = ["secret, always fails", "secret, fails once", largest, largest, "😀" * 100_000, "ok"]
    deployment.send_events(
        assignment.create_opening_event(texts, prompt="\x02" * 20_000),
        *assignment.create_judgments(10),
    )

    deployment.wait_for_estimate("class", predictions={"predicted": 5, "failed": 1}, judgments=10)
    assert worker.get_metric("cj_texts_total", outcome="failed") == 1
    assert [line["attempt"] for line in worker.get_log_entries("scoring failed")][-1] == 4
    assert "secret" not in worker.log

    worker.terminate()
    assert worker.wait(10) == 0
    deployment.send_events(
        lost.create_opening_event(["one", "two", "three"]), *lost.create_judgments(4)
    )
    deployment.wait_for_estimate("lost", predictions={"timed-out": 3}, judgments=4)


def test_without_torch_the_service_runs_and_the_worker_refuses(deployment):
    (deployment.directory / "sitecustomize.py").write_text(
        "from importlib.machinery import PathFinder\n"
        "find_spec, hidden = PathFinder.find_spec, ('torch', 'transformers')\n"
        "PathFinder.find_spec = lambda name, *a: None if name in hidden else find_spec(name, *a)\n"
    )
    deployment.environment["PYTHONPATH"] = str(deployment.directory)
    deployment.start_process("serve")
    deployment.send_events(SimulatedAssignment("class").create_opening_event())

    assert "`scorer` extra" in deployment.run_expecting_error("worker")
    deployment.wait_for_estimate("class", submissions=12)


def test_a_text_that_kills_the_worker_fails_alone_without_an_operator(faulty_deployment):
    deployment, replies = faulty_deployment, faulty_deployment.create_reader("replies")
    send_request(deployment, "before", 20)
    send_request(deployment, "fatal", 5, fatal_index=2)
    send_request(deployment, "after", 20)
    deployment.environment["CJ_KAFKA__SESSION_TIMEOUT"] = "1.5"
    workers = [deployment.start_process("worker")]

    def restart_worker_and_count_replies():
        if workers[-1].poll() is not None:
            workers.append(deployment.start_process("worker"))
        return len(set(list_answered(replies)))

    wait_until(lambda: restart_worker_and_count_replies() == 45, 180)
    values = [json.loads(record.value()) for record in replies.poll_records()]
    failed = {(v["assignment"], v["submission_id"]) for v in values if v["score"] is None}
    assert failed == {("fatal", "s2")}
    assert len(workers) == 5
    (entry,) = workers[-1].get_log_entries("a text kills the worker, and is reported as failed")
    assert (entry["partition"], entry["offset"], entry["text_index"]) == (0, 2, 2)


def test_expired_requests_are_reported_and_a_resent_text_is_scored(faulty_deployment):
    deployment = faulty_deployment
    creation = SimulatedAssignment("class", 3).create_opening_event(["one", "two", "three"])
    deployment.start_process("serve", CJ_ENGINE__PREDICTION_TIMEOUT="1")
    deployment.send_events(creation)
    deployment.wait_for_estimate("class", predictions={"timed-out": 3})
    with factory.create_admin_client(deployment.settings) as admin:
        admin.delete_records({TopicPartition(deployment.topics.requests, n): -1 for n in (0, 1)})

    worker = deployment.start_process("worker").wait_until_ready()
    (loss,) = worker.get_log_entries("input was lost")
    assert loss["topic"] == deployment.topics.requests
    assert worker.get_metric("cj_input_losses_total") == 1
    deployment.send_events(creation)
    deployment.wait_for_estimate("class", predictions={"predicted": 3})

import json

import numpy as np

from tests.support.simulated_assignment import SimulatedAssignment

SUBMISSION_COUNT = 24
MACHINE_JUDGMENT_COUNT = 600


def test_machines_and_predictors_count_only_once_people_confirm_them(deployment):
    deployment.install_plugin("tests.support.named_predictors")
    service = deployment.start_process("serve")
    worker = deployment.start_process("worker", CJ_WORKER__RETRY_DELAY="0.05")
    assignment = SimulatedAssignment("class", SUBMISSION_COUNT)
    true_scores = assignment.true_scores
    texts = [f"{score} secret" for score in true_scores]
    texts[0] += ", fails in the scorer"
    texts[1] += ", fails in the named predictor"
    opening = assignment.create_opening_event(texts, machine_judges=["model"])
    noise = np.random.default_rng(1).normal(0, 1.5, SUBMISSION_COUNT)
    for submission, value in zip(opening["data"]["submissions"], noise, strict=True):
        submission["initial_scores"] = {"unrelated": value}
    machine_judgments = assignment.create_judgments(MACHINE_JUDGMENT_COUNT)
    for event in machine_judgments:
        event["data"]["judge_id"] = "model"

    service.wait_until_ready()
    worker.wait_until_ready()
    deployment.send_events(opening, *machine_judgments)
    machine_only = deployment.wait_for_estimate(
        "class",
        lambda estimate: "pending" not in estimate["predictions"],
        machine_judgments=MACHINE_JUDGMENT_COUNT,
    )
    assert (machine_only["judgments"], machine_only["judge_count"]) == (0, 0)
    estimates = deployment.estimates.get_events("cj.reliability-estimated")
    assert not any(estimate["recommendation"]["stop"] for estimate in estimates)

    deployment.send_events(*assignment.create_judgments(200))
    last = deployment.wait_for_estimate("class", judgments=200)
    assert (last["machine_judgments"], last["judge_count"]) == (MACHINE_JUDGMENT_COUNT, 8)
    assert last["recommendation"]["stop"]
    agreements = {
        (predictor["kind"], predictor["name"]): predictor["squared_correlation"]["mean"]
        for predictor in last["predictors"]
    }
    assert sorted(kind for kind, _ in agreements) == ["machine-judge", "provided", *["scorer"] * 2]
    assert agreements["provided", "unrelated"] < 0.3
    assert agreements["machine-judge", "model"] > 0.6
    assert agreements["scorer", "test/truth@1"] > 0.6

    replies = deployment.create_reader("replies").poll_records()
    values = {value["submission_id"]: value for value in (json.loads(r.value()) for r in replies)}
    assert [key for key, value in values.items() if value["score"] is None] == ["s0"]
    assert [key for key, value in values.items() if "named_scores" not in value] == ["s1"]
    assert "secret" not in worker.log
    assert deployment.rejected.get_events() == []

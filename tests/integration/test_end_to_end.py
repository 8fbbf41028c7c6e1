import csv

import numpy as np

from tests.support.deployment import ESTIMATE_EVENT_TYPE, wait_until
from tests.support.simulated_assignment import SimulatedAssignment


def test_real_essays_reach_a_warm_stop_with_exact_counts_despite_a_service_kill(deployment, shared):
    with (shared / "asap" / "set3.tsv").open(encoding="utf-8", newline="") as table:
        rows = list(csv.DictReader(table, delimiter="\t"))[:135]
    marks = np.array([float(row["domain1_score"]) for row in rows])
    assignment = SimulatedAssignment(
        "essays", true_scores=1.5 * (marks - marks.mean()) / marks.std()
    )
    service = deployment.start_process("serve")

    deployment.send_events(
        assignment.create_opening_event([row["essay"] for row in rows]),
        *assignment.create_judgments(50),
    )
    cold = deployment.wait_for_estimate("essays", judgments=50)
    assert cold["predictions"] == {"pending": 135}
    worker = deployment.start_process("worker")
    warm = deployment.wait_for_estimate("essays", predictions={"predicted": 135}, timeout=600)
    assert warm["reliability"]["mean"] > cold["reliability"]["mean"]

    judgments = assignment.create_judgments(850)
    for index, judgment in enumerate(judgments[:500]):
        deployment.send_events(judgment)
        if index == 300:
            deployment.wait_for_estimate("essays", lambda estimate: estimate["judgments"] > 50)
        if index == 400:
            service.kill()
    deployment.start_process("serve")
    deployment.send_events(*judgments[250:])

    last = deployment.wait_for_estimate(
        "essays", lambda e: e["recommendation"]["stop"], judgments=900
    )
    assert (last["submissions"], last["pending"]) == (135, 0)
    assert last["predictions"] == {"predicted": 135}
    assert not any(last["uncounted"].values())
    assert deployment.estimates.get_events("cj.stopping-recommended")[-1]["recommendation"]["stop"]
    revisions = [
        estimate["revision"] for estimate in deployment.estimates.get_events(ESTIMATE_EVENT_TYPE)
    ]
    assert revisions == list(range(1, len(revisions) + 1))
    assert deployment.rejected.get_events() == []

    deployment.send_events(assignment.create_event("assignment-closed"))
    (final,) = wait_until(
        lambda: [s for s in deployment.estimates.get_events("cj.scores-updated") if s["final"]]
    )
    scores = {row["submission_id"]: row["score"] for row in final["scores"]}
    assert sum(row["comparisons"] for row in final["scores"]) == 2 * 900
    assert np.corrcoef([scores[name] for name in assignment.submission_ids], marks)[0, 1] ** 2 > 0.7

    phrase = rows[0]["essay"][:40]
    assert phrase not in service.log + worker.log
    assert not any(
        phrase.encode() in (r.value() or b"")
        for r in deployment.create_reader("state").poll_records()
    )

"""`serve-http` on loopback: acknowledgements, pairs, estimates and batches."""

import json
import tempfile
import time
from collections import Counter, defaultdict
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import numpy as np
import psutil

from tests.benchmarks.common import parse_options, print_table
from tests.benchmarks.kafka_speed import wait_until_idle
from tests.benchmarks.live_assignment import (
    CLASS_SIZES,
    CRITERIA,
    JUDGMENTS_PER_SECOND,
    LiveAssignment,
    count_judgments,
    wait_for_estimates,
)
from tests.support.deployment import ESTIMATE_EVENT_TYPE
from tests.support.http_deployment import BATCH, HttpDeployment

BATCH_SIZE = 5000
MEDIAN_TARGETS = {"acknowledgement": 10, "next pair": 25, "new estimate": 25}
"""In milliseconds. The target for each 95th percentile is 150."""


def post_batch(deployment, body):
    outcomes = deployment.client.post("/events", content=body, headers=BATCH).json()["outcomes"]
    assert all(item["outcome"] == "applied" for item in outcomes)


def read_estimate_times(deployment, cursor, expected_counts):
    """Return when the feed first counted each judgment, until it has the `expected_counts`."""
    times, counts = {}, Counter()
    with deployment.create_client() as client:
        while expected_counts - counts:
            page = client.get("/events", params={"after": cursor, "wait": 60}).json()
            assert page["events"], "no estimate for 60 s"
            now, cursor = time.monotonic(), page["cursor"]
            for event in page["events"]:
                if event["type"] == ESTIMATE_EVENT_TYPE:
                    subject, count = event["subject"], count_judgments(event["data"])
                    times |= {(subject, n): now for n in range(counts[subject] + 1, count + 1)}
                    counts[subject] = count
    return times


def measure_latency(deployment, seconds, criteria=()):
    """20 classes. Once a pair's last judgment is acknowledged, its judge asks for the next pair."""
    classes = [
        LiveAssignment(f"class-{seed}", size, seed, criteria=criteria)
        for seed, size in enumerate(CLASS_SIZES)
    ]
    for assignment in classes:
        post_batch(deployment, json.dumps(assignment.create_initial_events(4)))
    wait_for_estimates(deployment, classes)
    wait_until_idle(deployment.service)
    deployment.estimates.poll_events()

    rng = np.random.default_rng(0)
    offsets = np.sort(rng.uniform(0, seconds, JUDGMENTS_PER_SECOND * seconds))
    schedule = [(offset, rng.choice(classes)) for offset in offsets]
    expected_counts = Counter(assignment.assignment_id for _, assignment in schedule)
    for assignment in {assignment for _, assignment in schedule}:
        expected_counts[assignment.assignment_id] += assignment.judgment_count
    latencies, send_times = defaultdict(list), {}

    def send_judgment(assignment, event, judgment_number, needs_pair):
        sent_at = send_times[event["subject"], judgment_number] = time.monotonic()
        assert deployment.post_event(event).status_code == 202
        acknowledged_at = time.monotonic()
        latencies["acknowledgement"].append(acknowledged_at - sent_at)
        if needs_pair:
            request = {"judge_id": event["data"]["judge_id"], "count": 1}
            url = f"/assignments/{event['subject']}/pairs"
            answer = deployment.client.post(url, json=request).json()
            latencies["next pair"].append(time.monotonic() - acknowledged_at)
            assert answer["pairs"]
            assignment.record_suggestions(answer)

    process = psutil.Process(deployment.service.pid)
    cpu_seconds = sum(process.cpu_times()[:2])
    with ThreadPoolExecutor(32) as pool:
        cursor, futures, started_at = deployment.estimates.cursor, [], time.monotonic()
        reader_future = pool.submit(read_estimate_times, deployment, cursor, expected_counts)
        for offset, assignment in schedule:
            event = assignment.create_judgment()
            time.sleep(max(0, started_at + offset - time.monotonic()))
            arguments = assignment, event, assignment.judgment_count, assignment.needs_pair
            futures.append(pool.submit(send_judgment, *arguments))
        for future in futures:
            future.result()
        estimate_times = reader_future.result()
    latencies["new estimate"] = [estimate_times[key] - send_times[key] for key in send_times]
    print_table(
        [
            "Milliseconds" + " with criteria" * bool(criteria),
            "Median",
            "Its target",
            "95th percentile",
            "Longest",
        ],
        (
            [name, f"{median:.1f}", target, f"{p95:.0f}", f"{longest:.0f}"]
            for name, target in MEDIAN_TARGETS.items()
            for median, p95, longest in [1000 * np.percentile(latencies[name], [50, 95, 100])]
        ),
    )
    cpu_seconds = sum(process.cpu_times()[:2]) - cpu_seconds
    print(f"\n{1000 * cpu_seconds / len(schedule):.0f} ms of the service's CPU for each judgment")


def measure_batches(deployment, _):
    """50,000 judgments of 50 classes, half of them a machine's, in consecutive batches."""
    classes = [LiveAssignment(f"class-{seed}", 100, seed) for seed in range(50)]
    creations, *steps = zip(*(item.create_initial_events(10) for item in classes), strict=True)
    post_batch(deployment, json.dumps(creations))
    for assignment in classes:
        deployment.wait_for_estimate(assignment.assignment_id, predictions={"predicted": 100})
    events = [event for step in steps for event in step]
    bodies = [json.dumps(events[i : i + BATCH_SIZE]) for i in range(0, len(events), BATCH_SIZE)]
    wait_until_idle(deployment.service)
    process, started_at = psutil.Process(deployment.service.pid), time.monotonic()
    cpu_seconds = sum(process.cpu_times()[:2])
    for body in bodies:
        post_batch(deployment, body)
    seconds, cpu_seconds = time.monotonic() - started_at, sum(process.cpu_times()[:2]) - cpu_seconds
    print(
        f"batches load {len(events) / seconds:,.0f} judgments a second (target 5,000), "
        f"and {len(events) / cpu_seconds:,.0f} for each second of the service's CPU"
    )


if __name__ == "__main__":
    parts = {
        "latency": measure_latency,
        "criteria": partial(measure_latency, criteria=CRITERIA),
        "batches": measure_batches,
    }
    selected_parts, options = parse_options(__doc__, parts, seconds=30)
    for measure_part in selected_parts:
        with (
            tempfile.TemporaryDirectory(prefix="cj-bench-") as directory,
            HttpDeployment(directory, "tests.support.stub_scorer") as deployment,
        ):
            del deployment.environment["CJ_ENGINE__QUIET_PERIOD"]
            measure_part(deployment.start_service(), options.seconds)

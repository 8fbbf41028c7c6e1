"""How long a backlog of 2,000 pair requests delays another class's estimate, on a real broker.

Run `python -m tests.benchmarks.pair_backlog`.
"""

import statistics
import tempfile
import time
from pathlib import Path

from tests.broker import Broker
from tests.support.deployment import Deployment, wait_until
from tests.support.simulated_assignment import SimulatedAssignment

REQUEST_COUNT, PAIRS_PER_REQUEST, JUDGE_COUNT = 2000, 5, 200


def measure_latency(deployment, assignment):
    """Return the seconds from sending a judgment of `assignment` to reading its estimate."""
    judgment_count = deployment.wait_for_estimate(assignment.assignment_id)["judgments"]
    started_at = time.monotonic()
    deployment.send_events(assignment.create_judgment(), partition=0)
    deployment.wait_for_estimate(assignment.assignment_id, judgments=judgment_count + 1)
    return time.monotonic() - started_at


def print_latencies(label, seconds):
    median, maximum = statistics.median(seconds), max(seconds)
    print(f"{label}: median {median:.2f} s, maximum {maximum:.2f} s, {len(seconds)} judgments")


def run_benchmark(deployment):
    busy, other = SimulatedAssignment("busy", 200), SimulatedAssignment("other", 30, seed=1)
    deployment.start_process("serve")
    for assignment, judgment_count in (busy, 600), (other, 60):
        events = assignment.create_opening_event(), *assignment.create_judgments(judgment_count)
        deployment.send_events(*events, partition=0)
        deployment.wait_for_estimate(assignment.assignment_id, judgments=judgment_count)
    print_latencies("No backlog", [measure_latency(deployment, other) for _ in range(15)])

    requests = [
        busy.create_event("pairs-requested", judge_id=index % JUDGE_COUNT, count=PAIRS_PER_REQUEST)
        for index in range(REQUEST_COUNT)
    ]
    started_at, latencies = time.monotonic(), []
    deployment.send_events(*requests, partition=0)

    def is_backlog_answered():
        latencies.append(measure_latency(deployment, other))
        return len(deployment.estimates.get_events("cj.pairs-suggested")) == REQUEST_COUNT

    wait_until(is_backlog_answered, 300)
    print_latencies("With the backlog", latencies)
    print(f"All {REQUEST_COUNT} requests were answered in {time.monotonic() - started_at:.1f} s.")


if __name__ == "__main__":
    with (
        tempfile.TemporaryDirectory() as directory,
        Broker(Path(directory)) as broker,
        Deployment(broker, directory) as deployment,
    ):
        run_benchmark(deployment.create_topics())

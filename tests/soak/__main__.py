"""`make soak`: three replicas and a worker on three brokers, under faults, then verified."""

import argparse
import json
import os
import random
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from itertools import cycle, islice
from pathlib import Path

from tests.broker import describe_missing_tools
from tests.broker.cluster import Cluster
from tests.soak import verifier
from tests.soak.contract import ExpectedOutcome
from tests.soak.faults import FaultInjector
from tests.soak.traffic import generate_traffic
from tests.support.deployment import COMMAND, Deployment
from tests.support.invalid_headers import INVALID_HEADERS, open_producer

BATCH_DURATION_SECONDS = 2
JUDGMENTS_PER_FAULT = 250
INVALID_HEADER_ID, ENGINE_FAULT_ID = "invalid-header", "breaks-the-engine"
# Bounds on the difference from the replay's scores, in Monte Carlo standard errors.
MAX_DIFFERENCE, MAX_RMS_DIFFERENCE = 5, 1.3


def add_poison_records(traffic, rng, *, with_crashes):
    """Insert judgments that the client cannot decode into `traffic`.

    `with_crashes` adds one that makes the engine raise, and a text that kills the worker.
    """
    event_ids = [INVALID_HEADER_ID] * (len(traffic) // 500) + [ENGINE_FAULT_ID] * with_crashes
    judgments = [
        item for item in traffic if isinstance(item[1], dict) and "winner" in item[1]["data"]
    ]
    for event_id in event_ids:
        item = subject, event = rng.choice(judgments)
        poison = event | {"id": event_id, "type": "cj.judgment-recorded"}
        traffic.insert(traffic.index(item), (subject, poison))
    if with_crashes:
        events = (event for subject, event in traffic if subject == "a0")
        creation = next(e for e in events if "submissions" in e["data"])
        creation["data"]["submissions"][3]["text"] = verifier.FATAL_TEXT


def send_paced_batch(deployment, header_producer, batch):
    started_at = time.monotonic()
    for index, (key, event) in enumerate(batch):
        send_at = started_at + BATCH_DURATION_SECONDS * index / len(batch)
        time.sleep(max(0, send_at - time.monotonic()))
        if isinstance(event, dict) and event["id"] == INVALID_HEADER_ID:
            value = json.dumps(event).encode()
            header_producer.send(deployment.topics.events, value, key.encode(), INVALID_HEADERS)
        else:
            deployment.send_events(event, key=key, flush=False)


def inject_faults(deployment, injector, traffic, fault_types, rng):
    """Send `traffic` in batches, and start one of `fault_types` during each."""
    batch_size = -(-len(traffic) // len(fault_types))
    injector.wait_until_healthy()
    with open_producer(deployment) as header_producer, ThreadPoolExecutor(1) as platform:
        for index, fault_type in enumerate(fault_types):
            start_fault = injector.prepare_fault(fault_type)
            batch = traffic[index * batch_size : (index + 1) * batch_size]
            sending = platform.submit(send_paced_batch, deployment, header_producer, batch)
            time.sleep(rng.uniform(0.25, 0.75) * BATCH_DURATION_SECONDS)
            print(f"fault {index + 1} of {len(fault_types)}: {fault_type}", file=sys.stderr)
            start_fault()
            sending.result()
    deployment.send_events()


def read_inputs(deployment):
    """Return the events topic as the verifier's records."""
    poison_ids = [f'"{event_id}"'.encode() for event_id in (INVALID_HEADER_ID, ENGINE_FAULT_ID)]
    return [
        (
            (record.partition(), record.offset()),
            None if any(event_id in record.value() for event_id in poison_ids) else record.value(),
        )
        for record in deployment.create_reader("events").poll_records()
    ]


def wait_for_results(deployment, injector, expected):
    """Wait until all input is committed, and the stored assignments are the undeleted ones."""
    end_offsets = {partition: offset + 1 for partition, offset in expected.outcomes}
    injector.wait_for_condition(
        lambda: end_offsets.items() <= deployment.fetch_committed_offsets().items(), "all input"
    )

    def has_final_scores():
        last_scores = {
            record.key().decode(): record.value()
            for record in deployment.estimates.poll_records()
            if b'"cj.scores-updated"' in record.value()
        }
        return all(
            b'"final":true' in last_scores.get(subject, b"") for subject in expected.final_subjects
        )

    def list_stored_subjects():
        latest_values = {record.key(): record.value() for record in state.poll_records()}
        values = filter(None, latest_values.values())
        return {json.loads(value).get("assignment") for value in values} - {None}

    state = deployment.create_reader("state")
    undeleted = {name for name, item in expected.assignments.items() if not item.is_deleted}
    injector.wait_for_condition(has_final_scores, "final scores")
    injector.wait_for_condition(lambda: list_stored_subjects() == undeleted, "erasure")
    injector.stop_processes()


def replay_events(deployment, inputs, expected):
    """Return the outputs of `cj-plugin replay` for the applied `inputs`, with no faults."""
    values = (value for position, value in inputs if expected.outcomes[position] == "applied")
    lines = (
        value.replace(verifier.FATAL_TEXT.encode(), b"") + b"\n"
        for value in values
        if b'-requested"' not in value  # each request would cost an update
    )
    (log_path := deployment.directory / "events.jsonl").write_bytes(b"".join(lines))
    command = [COMMAND, "replay", log_path, "--every", "1000000"]
    environment = os.environ | {"PYTHONPATH": deployment.environment["PYTHONPATH"]}
    result = subprocess.run(command, env=environment, stdout=subprocess.PIPE, check=True)
    return [json.loads(line) for line in result.stdout.splitlines()]


def run_soak(directory, fault_count, seed, *, with_crashes):
    """Return the run's counts, its differences from a replay, and its violations."""
    rng = random.Random(seed)
    traffic = generate_traffic(max(4, fault_count // 2), fault_count * JUDGMENTS_PER_FAULT, seed)
    add_poison_records(traffic, rng, with_crashes=with_crashes)
    fault_types = list(islice(cycle(FaultInjector.SCHEDULE), fault_count))
    with (
        Cluster(directory) as cluster,
        Deployment(cluster, directory, partitions=6).create_topics() as deployment,
    ):
        deployment.install_plugin("tests.soak.receipts", "tests.soak.engine_faults")
        deployment.environment.update(
            CJ_KAFKA__SEGMENT_ROLL_INTERVAL="20", FAULT_DIRECTORY=str(directory)
        )
        injector = FaultInjector(deployment, rng)
        inject_faults(deployment, injector, traffic, fault_types, rng)
        inputs = read_inputs(deployment)
        expected = ExpectedOutcome(inputs)
        wait_for_results(deployment, injector, expected)
        records = deployment.create_reader("estimates").poll_records()
        outputs = [json.loads(record.value()) for record in records]
        rejections = deployment.create_reader("rejected").get_events()
    positions = [(data["partition"], data["offset"]) for data in rejections]
    violations = list(verifier.find_violations(expected, outputs, positions))
    if len(inputs) != len(traffic):
        violations.append(f"{len(traffic)} records were sent, and the topic has {len(inputs)}")
    replayed = replay_events(deployment, inputs, expected)
    counts = Counter(fault_types) + Counter(expected.outcomes.values())
    counts.update(
        runs=1,
        faults=fault_count,
        records=len(inputs),
        assignments=len(expected.assignments),
        poison_records=sum(value is None for _, value in inputs),
        pair_answers=sum(event["type"] == "cj.pairs-suggested" for event in outputs),
        recoveries=sum(
            len(process.get_log_entries("starting again from the last commit"))
            for process in deployment.processes
        ),
    )
    differences = verifier.compute_score_differences(outputs, replayed)
    return {"counts": counts, "differences": differences, "violations": violations}


def report_results(results):
    """Print the totals of the runs' `results`, and return all their violations."""
    print(dict(sum((Counter(result["counts"]) for result in results), Counter())))
    violations = [message for result in results for message in result["violations"]]
    differences = [abs(value) for result in results for value in result["differences"]]
    rms_difference = statistics.fmean(value**2 for value in differences) ** 0.5
    print(
        f"{len(differences)} final scores differ from a replay's by {rms_difference:.2f} (rms), "
        f"at most {max(differences):.2f} Monte Carlo standard errors"
    )
    if max(differences) > MAX_DIFFERENCE or rms_difference > MAX_RMS_DIFFERENCE:
        violations.append("the scores differ from the replay's")
    return violations


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--short", action="store_true", help="the size that CI runs")
    parser.add_argument("--faults", type=int, default=50)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--results", type=Path, help="a file that accumulates the runs' results")
    options = parser.parse_args()
    if reason := describe_missing_tools():
        sys.exit(reason)
    directory = Path(tempfile.mkdtemp(prefix="cj-soak-"))
    print(f"Logs are in {directory}, and stay there if the soak fails.", file=sys.stderr)
    fault_count = 5 if options.short else options.faults
    result = run_soak(directory, fault_count, options.seed, with_crashes=not options.short)
    with (options.results or directory / "results.jsonl").open("a+") as file:
        print(json.dumps(result), file=file)
        file.seek(0)
        results = list(map(json.loads, file))
    if violations := report_results(results):
        sys.exit("\n".join(["FAILED", *violations]))
    shutil.rmtree(directory)
    print("Every record was applied, repeated, ignored or rejected, as the contract says.")


if __name__ == "__main__":
    main()

"""The service and the worker through a real broker: latency, backlog, restore and scoring."""

import csv
import json
import tempfile
import time
from collections import Counter, defaultdict, deque
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import partial

import numpy as np
import psutil

from cj_plugin.state import codec, records
from tests.benchmarks.common import parse_options
from tests.benchmarks.live_assignment import (
    CLASS_SIZES,
    CRITERIA,
    JUDGMENTS_PER_SECOND,
    MACHINE,
    SETTINGS,
    LiveAssignment,
    count_judgments,
    wait_for_estimates,
)
from tests.broker import Broker
from tests.conftest import SHARED
from tests.support.deployment import ESTIMATE_EVENT_TYPE, Deployment, wait_until
from tests.support.simulated_assignment import SimulatedAssignment
from tests.support.stub_scorer import FEATURE_COUNT


@contextmanager
def open_deployment(partitions=4):
    with (
        tempfile.TemporaryDirectory(prefix="cj-bench-") as directory,
        Broker(directory) as broker,
        Deployment(broker, directory, partitions).create_topics() as deployment,
    ):
        for variable in (
            "KAFKA__SESSION_TIMEOUT",
            "KAFKA__TRANSACTION_TIMEOUT",
            "ENGINE__QUIET_PERIOD",
        ):
            del deployment.environment[f"CJ_{variable}"]
        yield deployment


def start_stub_worker(deployment):
    deployment.install_plugin("tests.support.stub_scorer")
    deployment.start_process("worker")


def wait_until_idle(process):
    """Wait until `process` has finished compiling and estimating."""
    wait_until(lambda: psutil.Process(process.pid).cpu_percent(1) < 15, 900, "an idle service")


def get_peak_mib(process):
    with open(f"/proc/{process.pid}/status") as status:  # noqa: PTH123
        return next(int(line.split()[1]) for line in status if line.startswith("VmHWM")) // 1024


def measure_latencies(deployment, classes, large, late_counts, seconds):
    """Return the milliseconds from sending each judgment to reading an estimate that counts it.

    The first list is for `classes`, and the second for the assignment `large`. A judge who has
    finished a pair requests the next one. `late_counts` submissions are added meanwhile, by id.
    """
    rng, waiting, latencies = np.random.default_rng(0), defaultdict(deque), defaultdict(list)
    assignments = {item.assignment_id: item for item in [*classes, large] if item}

    def send_judgments():
        judgment_count = JUDGMENTS_PER_SECOND * seconds * (2 if large else 1)
        for send_time in time.monotonic() + np.sort(rng.uniform(0, seconds, judgment_count)):
            assignment = large if large and rng.random() < 0.5 else rng.choice(classes)
            if late_counts[assignment.assignment_id] and rng.random() < 0.5:
                late_counts[assignment.assignment_id] -= 1
                deployment.send_events(assignment.create_late_submission(), flush=False)
            events = [assignment.create_judgment()]
            if assignment.needs_pair:
                judge_id = events[0]["data"]["judge_id"]
                events += [assignment.create_event("pairs-requested", judge_id=judge_id, count=1)]
            time.sleep(max(0, send_time - time.monotonic()))
            waiting[assignment.assignment_id].append((assignment.judgment_count, time.monotonic()))
            deployment.send_events(*events, flush=False)

    deployment.estimates.poll_records()
    with ThreadPoolExecutor(1) as platform:
        judging = platform.submit(send_judgments)
        while not judging.done() or any(waiting.values()):
            record = deployment.estimates.consumer.poll(0.1)
            now = time.monotonic()
            header = record.value()[:200] if record and not record.error() else b""
            if b"cj.pairs-suggested" in header:
                event = json.loads(record.value())
                assignments[event["subject"]].record_suggestions(event["data"])
            elif ESTIMATE_EVENT_TYPE.encode() in header:
                event = json.loads(record.value())
                sent = waiting[event["subject"]]
                while sent and sent[0][0] <= count_judgments(event["data"]):
                    latencies[event["subject"] == "large"].append(1000 * (now - sent.popleft()[1]))
        judging.result()
    return latencies[False], latencies[True]


def measure_latency(seconds, criteria=()):
    """20 classes get 20 judgments a second; then so does an assignment of 2,000 beside them.

    Each phase lasts `seconds`, and its late submissions move some classes to a larger bucket. With
    `criteria`, there is only the first phase.
    """
    classes = [
        LiveAssignment(f"class-{seed}", size, seed, late_count=2, criteria=criteria)
        for seed, size in enumerate(CLASS_SIZES)
    ]
    large = LiveAssignment("large", 2000)
    phases = [
        ("with criteria" if criteria else "alone", None, classes, classes[15:18]),
        ("beside 2,000 submissions", large, [large], classes[18:]),
    ]
    with open_deployment() as deployment:
        start_stub_worker(deployment)
        service = deployment.start_process("serve")
        for label, concurrent, created, growing in phases[: 1 if criteria else 2]:
            for assignment in created:
                deployment.send_events(*assignment.create_initial_events(4))
            wait_for_estimates(deployment, created)
            wait_until_idle(service)
            (usage := psutil.Process(service.pid)).cpu_percent()
            late_counts = Counter({assignment.assignment_id: 2 for assignment in growing})
            class_latencies, large_latencies = measure_latencies(
                deployment, classes, concurrent, late_counts, seconds
            )
            assert not late_counts.total(), "some classes kept their bucket; raise --seconds"
            median, p95 = np.percentile(class_latencies, [50, 95])
            print(
                f"classes {label}: median {median:.0f} ms, 95th percentile {p95:.0f} ms, "
                f"longest {max(class_latencies):.0f} ms ({len(class_latencies)} judgments; "
                f"the service used {usage.cpu_percent():.0f}% of a core)"
            )
            if concurrent:
                print(f"the large assignment itself: median {np.median(large_latencies):.0f} ms")


def measure_backlog(_):
    """100,000 judgments of 100 classes, half of them a machine's, sent while no service runs."""
    classes = [LiveAssignment(f"class-{seed}", 100, seed) for seed in range(100)]
    logs = [assignment.create_initial_events(10) for assignment in classes]
    events = [event for step in zip(*logs, strict=True) for event in step]
    with open_deployment() as deployment:
        deployment.send_events(*events)
        start_stub_worker(deployment)
        service = deployment.start_process("serve").wait_until_ready()
        get_event_count = partial(service.get_metric, "cj_events_total")
        started_at, remaining_count = time.monotonic(), len(events) - get_event_count()
        wait_until(lambda: time.sleep(0.2) or get_event_count() == len(events), 600)
        seconds = time.monotonic() - started_at
        print(f"a backlog drains at {remaining_count / seconds:,.0f} judgments a second")
        wait_for_estimates(deployment, classes)
        print(
            f"all 100 estimates are current {time.monotonic() - started_at:.0f} s after the start"
        )


def generate_stored_records(rng):
    """Yield the state of 1,000 submissions with predictions, and 10,000 judgments."""
    yield records.ConfigurationRecord(SETTINGS, created=True)
    for index, (score, *features) in enumerate(rng.standard_normal((1000, FEATURE_COUNT + 1))):
        yield records.SubmissionRecord(
            f"s{index}",
            added=True,
            text_hash=rng.bytes(16).hex(),
            author_ids=(f"student-{index}",),
            mark=None if index % 100 else 50.0,
            group=f"group-{index % 30}",
            initial_scores=(("last-term", rng.normal()),),
        )
        packed_features = np.array(features, "<f2").tobytes()
        yield records.PredictionRecord(f"s{index}", "noise", score, packed_features)
    for index, event_hash in enumerate(rng.integers(2**63, size=10_000).tolist()):
        judge_id = MACHINE if index % 2 else f"t{index % 100}"
        pair = f"s{index % 1000}", f"s{(index + 1 + index // 1000) % 1000}"
        yield records.JudgmentRecord(f"j{index}", event_hash, judge_id, *pair)


def measure_restore(_):
    """A million judgments of 100 assignments, in one partition of the state topic."""
    stored_records = list(generate_stored_records(np.random.default_rng(0)))
    with open_deployment(partitions=1) as deployment:
        for assignment_id in (f"assignment-{index}" for index in range(100)):
            for record in stored_records:
                key = codec.encode_key(assignment_id, records.get_record_key(record))
                value = codec.encode_record(assignment_id, record)
                deployment.producer.produce(deployment.topics.state, value, key)
            deployment.producer.flush()
        started_at = time.monotonic()
        service = deployment.start_process("serve").wait_until_ready()
        seconds = time.monotonic() - started_at
        (report,) = service.get_log_entries("partition restored")
        print(f"{report['records']:,} records: ready {seconds:.0f} s after the process started")
        print(f"peak memory {get_peak_mib(service)} MiB")


def measure_scoring(_):
    """The real scorer on essays of ASAP set 3, from the platform's event to the warm estimate."""
    with (SHARED / "asap" / "set3.tsv").open(encoding="utf-8", newline="") as table:
        essays = [row["essay"] for row in csv.DictReader(table, delimiter="\t")]
    with open_deployment() as deployment:
        service = deployment.start_process("serve")
        worker = deployment.start_process("worker").wait_until_ready()
        wait_until_idle(service)
        started_at = time.monotonic()
        deployment.send_events(SimulatedAssignment("large", 300).create_opening_event(essays[:300]))
        time.sleep(1)
        deployment.send_events(
            SimulatedAssignment("class", 30).create_opening_event(essays[300:330])
        )
        deployment.wait_for_estimate("class", predictions={"predicted": 30}, timeout=600)
        print(
            f"a class of 30 behind 300 essays is warm in {time.monotonic() - started_at - 1:.1f} s"
        )
        deployment.wait_for_estimate("large", predictions={"predicted": 300}, timeout=600)
        print(f"{330 / (time.monotonic() - started_at):.1f} essays a second through Kafka")
        print(f"the worker's peak memory is {get_peak_mib(worker)} MiB")


if __name__ == "__main__":
    parts = {
        "latency": measure_latency,
        "criteria": partial(measure_latency, criteria=CRITERIA),
        "backlog": measure_backlog,
        "restore": measure_restore,
        "scoring": measure_scoring,
    }
    selected_parts, options = parse_options(__doc__, parts, seconds=30)
    for measure_part in selected_parts:
        measure_part(options.seconds)

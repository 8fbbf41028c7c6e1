"""`make soak-http`: concurrent clients through SIGKILLs and a full disk, then verified."""

import argparse
import random
import resource
import shutil
import sqlite3
import sys
import tempfile
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress

import httpx2

from cj_plugin.testing import message
from tests.broker import find_free_port
from tests.soak import verifier
from tests.soak.contract import ExpectedOutcome
from tests.soak.forked_process import ForkedProcess
from tests.soak.traffic import generate_traffic
from tests.support.deployment import wait_until
from tests.support.http_deployment import (
    BATCH,
    REJECTION_TYPE,
    STRUCTURED,
    HttpDeployment,
    WebhookReceiver,
)

CLIENT_COUNT = 8
MAX_BATCH_SIZE = 10
TIMEOUT_SECONDS = 600
FINAL_SCORES_TIMEOUT_SECONDS = 300
FAULTS_PER_SAMPLER_LOAD = 10
"""Every this many faults, the service first loads its sampler, so that updates are interrupted."""
WEBHOOK_FAILURE_PROBABILITY = 0.002


class ForkingDeployment(HttpDeployment):
    def start_process(self, command):
        environment = {"CJ_HTTP__PORT": str(find_free_port()), **self.environment}
        log_path = self.directory / f"{command}-{len(self.processes)}.log"
        self.processes.append(ForkedProcess(environment, log_path))
        return self.processes[-1]


class Platform:
    """Clients that each send their assignments' `traffic` in order, up to `released_count`."""

    def __init__(self, deployment, traffic):
        self._deployment, self._traffic = deployment, traffic
        self.released_count = 0
        self.outcomes, self.resent_positions, self.failures = {}, set(), Counter()
        self.should_stop = threading.Event()

    def run_client(self, assignment_ids):
        rng = random.Random(min(assignment_ids))
        positions = [i for i, (key, _) in enumerate(self._traffic) if key in assignment_ids]
        with self._deployment.create_client() as client:
            while positions and not self.should_stop.is_set():
                if positions[0] >= self.released_count:
                    time.sleep(0.02)
                    continue
                batch_length = 1
                max_length = rng.choice([1, 1, MAX_BATCH_SIZE])
                while batch_length < min(max_length, len(positions)) and all(
                    map(self._can_join_batch, (positions[0], positions[batch_length]))
                ):
                    batch_length += 1
                self._send_until_acknowledged(client, positions[:batch_length])
                del positions[:batch_length]

    def _can_join_batch(self, position):
        """A resent batch that closed or reopened an assignment could rightly get other outcomes."""
        event = self._traffic[position][1]
        is_judgment = isinstance(event, dict) and event.get("type") == "cj.judgment-recorded"
        return is_judgment and position < self.released_count

    def _send_until_acknowledged(self, client, positions):
        values = [message(self._traffic[position][1]).value for position in positions]
        is_batch = len(values) > 1
        body = b"[%b]" % b",".join(values) if is_batch else values[0]
        while not self.should_stop.is_set():
            try:
                response = client.post(
                    "/events", content=body, headers=BATCH if is_batch else STRUCTURED
                )
            except httpx2.ConnectError:
                time.sleep(0.1)
                continue
            except httpx2.TransportError:
                self.failures["connection lost"] += 1
            else:
                if response.status_code != 503:
                    assert response.status_code in (202, 422), response.text
                    items = response.json()["outcomes"] if is_batch else [response.json()]
                    outcomes = (item.get("outcome", "rejected") for item in items)
                    self.outcomes.update(zip(positions, outcomes, strict=True))
                    return
                self.failures["503"] += 1
            self.resent_positions.update(positions)
            time.sleep(0.1)


def inject_faults(deployment, platform, event_count, fault_types, rng, clients):
    def wait_for(condition):
        def is_met():
            for client in clients:
                if client.done():
                    client.result()
            assert deployment.service.poll() is None, deployment.service.log
            return condition()

        wait_until(is_met, TIMEOUT_SECONDS)

    def release_events(count):
        platform.released_count += count

    def count_updates():
        return deployment.service.get_metric("cj_updates_total")

    batch_size = event_count // (len(fault_types) + 1)
    for index, fault_type in enumerate(fault_types):
        print(f"fault {index + 1} of {len(fault_types)}: {fault_type}", file=sys.stderr)
        if index % FAULTS_PER_SAMPLER_LOAD == 1:
            release_events(batch_size // 4)
            wait_for(count_updates)
        if fault_type == "full_disk":
            wait_for(lambda: len(platform.outcomes) == platform.released_count)
            # No file may be written beyond this offset, so a transaction can fail at any page.
            limits = rng.randrange(4096, 65_536), resource.RLIM_INFINITY
            resource.prlimit(deployment.service.pid, resource.RLIMIT_FSIZE, limits)
        unavailable_count = platform.failures["503"]
        target_count = platform.released_count + rng.randrange(batch_size // 2)
        platform.released_count = (index + 1) * batch_size
        if fault_type == "full_disk":
            wait_for(lambda count=unavailable_count: platform.failures["503"] > count + 20)
            assert deployment.client.get("/events").status_code == 200
            limits = resource.RLIM_INFINITY, resource.RLIM_INFINITY
            resource.prlimit(deployment.service.pid, resource.RLIMIT_FSIZE, limits)
        deadline = time.monotonic() + TIMEOUT_SECONDS
        while len(platform.outcomes) < target_count and time.monotonic() < deadline:
            time.sleep(0.001)  # `wait_until` would miss the moment at which requests are in flight
        wait_for(lambda count=target_count: len(platform.outcomes) >= count)
        if fault_type == "kill":
            deployment.kill_service()
            deployment.start_service()
    platform.released_count = event_count


def find_delivery_violations(receiver, feed_events):
    """Yield a message unless the webhook got every event of the feed, in order and unchanged."""
    first_deliveries = {}
    for message_id, event in receiver.deliveries:
        if first_deliveries.setdefault(message_id, event) != event:
            yield f"webhook-id {message_id} was used for two events"
    cursors = [int(message_id.partition("_")[0]) for message_id in first_deliveries]
    if cursors != list(range(1, len(cursors) + 1)):
        yield "the webhook's events have a gap, or are out of order"
    delivered_events = iter(first_deliveries.values())
    if not all(event in delivered_events for event in feed_events):
        yield "the feed has an event that the webhook did not get"


def run_soak(directory, assignment_count, judgment_count, kill_count, full_disk_count, seed):
    rng, traffic = random.Random(seed), generate_traffic(assignment_count, judgment_count, seed)
    expected = ExpectedOutcome(enumerate(message(event).value for _, event in traffic))
    fault_types = ["kill"] * kill_count + ["full_disk"] * full_disk_count
    rng.shuffle(fault_types)
    assignment_ids = sorted({key for key, _ in traffic})

    def get_webhook_status():
        return 500 if random.random() < WEBHOOK_FAILURE_PROBABILITY else 204

    with (
        WebhookReceiver(directory, get_webhook_status) as receiver,
        ForkingDeployment(
            directory, "tests.soak.receipts", CJ_WORKER__RETRY_DELAY="0.1", **receiver.environment
        ) as deployment,
        ThreadPoolExecutor(CLIENT_COUNT) as pool,
    ):
        platform = Platform(deployment.start_service(), traffic)
        groups = filter(None, (assignment_ids[i::CLIENT_COUNT] for i in range(CLIENT_COUNT)))
        clients = [pool.submit(platform.run_client, set(group)) for group in groups]
        try:
            inject_faults(deployment, platform, len(traffic), fault_types, rng, clients)
            for client in clients:
                client.result(TIMEOUT_SECONDS)
        finally:
            platform.should_stop.set()

        rejected = [i for i, outcome in platform.outcomes.items() if outcome == "rejected"]

        def list_violations():
            outputs = [event for event in receiver.get_events() if event["type"] != REJECTION_TYPE]
            return list(verifier.find_violations(expected, outputs, rejected))

        def has_finished():
            time.sleep(1)
            return not deployment.service.get_metric("cj_webhook_lag_events") and (
                not list_violations()
            )

        with suppress(TimeoutError):  # missing final scores are violations too
            wait_until(has_finished, FINAL_SCORES_TIMEOUT_SECONDS)
        problems = list(find_delivery_violations(receiver, deployment.estimates.poll_events()))
        deployment.kill_service()
    with closing(sqlite3.connect(deployment.database)) as connection:
        problems += {row[0] for row in connection.execute("PRAGMA integrity_check")} - {"ok"}

    for position, outcome in platform.outcomes.items():
        # The first attempt of a resent event may have been committed.
        is_own_duplicate = position in platform.resent_positions and outcome == "repeated"
        if outcome != expected.outcomes[position] and not is_own_duplicate:
            problems.append(f"event {position} was {outcome}, not {expected.outcomes[position]}")
    print(f"{len(traffic)} events in {assignment_count} assignments, from {len(clients)} clients")
    print(f"faults: {dict(Counter(fault_types))}; failed requests: {dict(platform.failures)}")
    print(f"outcomes: {dict(Counter(platform.outcomes.values()))}")
    print(f"{len(receiver.get_events())} outputs in {len(receiver.deliveries)} webhook deliveries")
    return [*problems, *list_violations()]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--short", action="store_true", help="the size that CI runs")
    parser.add_argument("--seed", type=int, default=1)
    options = parser.parse_args()
    log_directory = tempfile.mkdtemp(prefix="cj-soak-http-")
    print(f"Logs are in {log_directory}, and stay there if the soak fails.", file=sys.stderr)
    scale = (8, 1000, 3, 1) if options.short else (16, 6000, 100, 5)
    if problems := run_soak(log_directory, *scale, options.seed):
        sys.exit("\n".join(["FAILED", *problems]))
    shutil.rmtree(log_directory)
    print("Every acknowledged event counted exactly once, and the webhook missed nothing.")

"""The service's memory use with many open assignments, and with assignment turnover."""

import psutil

from tests.benchmarks.common import parse_options
from tests.benchmarks.kafka_speed import get_peak_mib, open_deployment, start_stub_worker
from tests.support.deployment import wait_until
from tests.support.simulated_assignment import SimulatedAssignment


def open_classes(deployment, indices, submission_count):
    classes = [SimulatedAssignment(f"class-{index}", submission_count, index) for index in indices]
    for assignment in classes:
        created = assignment.create_opening_event(map(str, assignment.true_scores))
        deployment.send_events(created, *assignment.create_judgments(5 * submission_count))
    pending_ids = {assignment.assignment_id.encode() for assignment in classes}
    warm_markers = (
        b'"judgments":%d,' % (5 * submission_count),
        b'"predictions":{"predicted":%d}' % submission_count,
    )

    def are_all_estimated():
        records = deployment.estimates.poll_records()
        pending_ids.difference_update(
            r.key() for r in records if all(m in r.value() for m in warm_markers)
        )
        records.clear()
        return not pending_ids

    wait_until(are_all_estimated, 3600)
    return classes


def get_resident_mib(process):
    return psutil.Process(process.pid).memory_info().rss // 2**20


def measure_open_assignments(deployment, service, assignment_count, submission_count):
    for first in range(0, assignment_count, 100):
        open_classes(deployment, range(first, min(assignment_count, first + 100)), submission_count)
        print(
            f"{min(assignment_count, first + 100)} open: {get_resident_mib(service)} MiB",
            flush=True,
        )
    print(
        f"{service.get_metric('cj_samplers'):.0f} live samplers; peak {get_peak_mib(service)} MiB"
    )


def measure_turnover(deployment, service, assignment_count, submission_count):
    for first in range(0, assignment_count, 25):
        classes = open_classes(deployment, range(first, first + 25), submission_count)
        deployment.send_events(
            *(assignment.create_event("assignment-deleted") for assignment in classes)
        )
        wait_until(lambda: service.get_metric("cj_assignments") == 0)
        if (first + 25) % 100 == 0:
            print(f"{first + 25} opened and deleted: {get_resident_mib(service)} MiB", flush=True)


if __name__ == "__main__":
    parts = {"open": measure_open_assignments, "turnover": measure_turnover}
    selected_parts, options = parse_options(__doc__, parts, assignments=1000, submissions=30)
    for measure_part in selected_parts:
        with open_deployment() as deployment:
            start_stub_worker(deployment)
            # The service's Dockerfile sets the same limit.
            service = deployment.start_process("serve", MALLOC_ARENA_MAX="2").wait_until_ready()
            measure_part(deployment, service, options.assignments, options.submissions)

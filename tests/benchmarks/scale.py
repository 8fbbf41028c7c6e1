"""Update time and peak memory by submission count, each measured in a separate process."""

import resource
import subprocess
import sys
import time

from cj_plugin.study.simulated_assignment import SimulatedAssignment
from tests.benchmarks.common import print_table
from tests.support.synthetic_data import generate_assignment

SUBMISSION_COUNTS = 30, 200, 2000, 20_000, 100_000
JUDGMENTS_PER_SUBMISSION = 10
MIN_SUBMISSIONS_WITHOUT_WARMUP = 20_000
"""Below this, compilation would dominate the time, so a first run fills the compilation cache."""


def print_measurements(submission_count):
    """Print the cells of one table row, separated by tabs."""
    initial_count = JUDGMENTS_PER_SUBMISSION * submission_count
    _, predictions, judgments = generate_assignment(
        submission_count,
        initial_count + 200,
        seed=submission_count,
        judge_count=max(submission_count // 10, 10),
    )
    assignment = SimulatedAssignment(submission_count, predictions)
    assignment.record_judgments(judgments[:initial_count])

    def time_call(function, argument):
        start = time.perf_counter()
        function(argument)
        return f"{time.perf_counter() - start:.3f}"

    def record_and_update(rows):
        assignment.record_judgments(judgments[rows])
        return [event.model_dump_json() for event in assignment.update_estimate()]

    cells = [
        time_call(record_and_update, slice(0)),
        time_call(record_and_update, slice(initial_count + 1, None)),
        time_call(record_and_update, slice(initial_count, initial_count + 1)),
    ]
    assignment.request_pairs([(1, 1)])  # a process's first request also imports SciPy's optimizer
    cells += [
        time_call(assignment.request_pairs, [(0, 10)]),
        "yes" if assignment.estimate.converged else "no",
        f"{resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20:.2f}",
    ]
    print(*cells, sep="\t")


def measure_in_subprocess(submission_count):
    """Return the table row for `submission_count`."""
    code = f"from tests.benchmarks import scale; scale.print_measurements({submission_count})"
    for _ in range(2 if submission_count < MIN_SUBMISSIONS_WITHOUT_WARMUP else 1):
        process = subprocess.run([sys.executable, "-c", code], check=True, stdout=subprocess.PIPE)
    label = f"{submission_count:,} × {JUDGMENTS_PER_SUBMISSION * submission_count:,}"
    return [label, *process.stdout.decode().strip().split("\t")]


def main(*submission_counts):
    operations = "first update, with scores", "199 more judgments", "one more", "ten pairs"
    header = "size", *(f"{operation} (s)" for operation in operations), "converged", "peak GB"
    print_table(header, map(measure_in_subprocess, submission_counts or SUBMISSION_COUNTS))


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))

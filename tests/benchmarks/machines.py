"""Machine judges: the saving and the reliability estimate on real logs, and simulated stops."""

from itertools import product

import numpy as np

from cj_plugin.study.machine_saving import (
    COMPARISON_GRID,
    PEOPLE_ALONE,
    average_curves,
    find_crossing,
    measure_agreement,
)
from tests.benchmarks.common import cache_on_disk, compute_mean, print_table
from tests.support.machine_experiments import MAX_COMPARISONS, read_machine_logs, run_with_machine

FIRST_SEED = 700_000
SPLIT_COUNTS = {"arts": 12, "llmfao": 2}
"""For each assignment: ARTS has one, and LLMFAO thirteen."""
SHOWN_COMPARISONS = 1, 2, 4, 8
AGREEMENT_LEVEL = 0.75
SUBMISSION_COUNT, RUN_COUNT = 36, 24
"""A share of 99% gets half as many runs, because each records thousands of judgments."""
SQUARED_CORRELATIONS, SHARES = (0, 0.3, 0.6, 0.8), (0.5, 0.9, 0.99)


@cache_on_disk
def measure_real_logs(data_set, is_declared):
    """Return the mean curve of each machine in `data_set`, and that of people alone."""
    grid = COMPARISON_GRID if is_declared else SHOWN_COMPARISONS
    runs = [
        measure_agreement(people, machines, FIRST_SEED + split, None, is_declared, grid)
        for people, machines in read_machine_logs(data_set)
        for split in range(SPLIT_COUNTS[data_set])
    ]
    return {name: [run[name] for run in runs] for name in runs[0]}


def generate_real_rows():
    for data_set, is_declared in product(SPLIT_COUNTS, (True, False)):
        for name, runs in measure_real_logs(data_set, is_declared).items():
            if name == PEOPLE_ALONE and not is_declared:
                continue
            cells = []
            for comparisons in SHOWN_COMPARISONS:
                curve = average_curves([run for run in runs if comparisons in run.comparisons])
                index = list(curve.comparisons).index(comparisons)
                cells.append(f"{curve.estimated[index]:.2f} / {curve.observed[index]:.2f}")
            crossing = find_crossing(average_curves(runs), AGREEMENT_LEVEL)
            yield data_set, name or "none", is_declared, *cells, f"{crossing:.1f}"


@cache_on_disk
def run_simulations(squared_correlation, share, is_declared):
    return [
        run_with_machine(seed, SUBMISSION_COUNT, squared_correlation, share, is_declared)
        for seed in range(FIRST_SEED, FIRST_SEED + RUN_COUNT // (1 + (share > 0.9)))
    ]


def summarize_simulations(results):
    comparisons, true_reliability = np.array(results).T
    false_stops = f"{np.sum(true_reliability < 0.7)} of {np.isfinite(comparisons).sum()}"
    return f"{compute_mean(np.minimum(comparisons, MAX_COMPARISONS)):.1f}, {false_stops}"


def main():
    shown = (f"estimated / observed at {comparisons}" for comparisons in SHOWN_COMPARISONS)
    print_table(
        ("data", "machine", "declared", *shown, f"to {AGREEMENT_LEVEL}"), generate_real_rows()
    )
    print("\nHuman comparisons at the stop, and false stops. No machine:", end=" ")
    print(summarize_simulations(run_simulations(0, 0, True)))
    print_table(
        ("squared correlation", "declared", *(f"{share:.0%} by machine" for share in SHARES)),
        (
            [quality, is_declared]
            + [summarize_simulations(run_simulations(quality, s, is_declared)) for s in SHARES]
            for quality, is_declared in product(SQUARED_CORRELATIONS, (True, False))
        ),
    )


if __name__ == "__main__":
    main()

"""Whether eight unanimous judgments override a prediction at the opposite end of the scale."""

import sys

import numpy as np

from tests.benchmarks.common import cache_on_disk, compute_mean, print_table
from tests.benchmarks.known_truth import sample_assignment
from tests.support.study_experiments import run_prior_override


@cache_on_disk
def run_case(seed, sign, comparisons):
    return run_prior_override(seed, *sample_assignment(seed), sign, comparisons)


def measure_override_rates(sign, comparisons, run_count):
    """Return the table row of one case."""
    results = [run_case(seed, sign, comparisons) for seed in range(run_count)]
    is_flagged, is_overridden = np.array(results).T
    outcomes = is_flagged, is_overridden, is_flagged & is_overridden
    label = "top tenth, loses all" if sign > 0 else "bottom tenth, wins all"
    return label, comparisons, *(f"{compute_mean(outcome):.0%}" for outcome in outcomes)


def main(run_count=104):
    header = "essay", "others' comparisons", "flagged", "ends in the judges' third", "both"
    rows = (
        measure_override_rates(sign, comparisons, run_count)
        for sign in (1, -1)
        for comparisons in (4, 8)
    )
    print_table(header, rows)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))

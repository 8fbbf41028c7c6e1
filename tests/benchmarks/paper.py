"""The study of De Vrindt et al. on its three assignments, with synthetic predictions."""

import sys
from functools import cache
from itertools import islice

import numpy as np

from cj_plugin.study.curves import Curves, summarize_bootstrap
from cj_plugin.study.designs import LogStudy, list_conditions
from cj_plugin.study.simulated_assignment import PredictionArrays
from tests.benchmarks.common import cache_on_disk, print_table
from tests.support.datasets import read_real_judgments

SQUARED_CORRELATIONS = {
    "Daal2017_sample1": 0.57,
    "Daal2017_sample2": 0.59,
    "Coertjens2015_stress": 0.63,
}
"""Of the synthetic predictions, by log."""
STEP_COUNT = 15
"""Every condition reaches a reliability of 0.70 within this many steps."""


@cache
def load_study(log_name):
    return LogStudy.from_judgments(read_real_judgments(log_name)[0], min_update_interval=1)


@cache_on_disk
def run_case(log_name, condition, seed):
    study, squared_correlation = load_study(log_name), SQUARED_CORRELATIONS[log_name]
    predictions = PredictionArrays.generate_synthetic(study.truth, squared_correlation, seed)
    assignment = condition.create_assignment(len(study.truth), predictions)
    updates = study.run_condition(assignment, condition, seed)
    return [tuple(step) for _, step in islice(updates, STEP_COUNT)]


def measure_log(log_name, shuffle_count):
    """Return the table row of one log."""
    cold, warm, _, default = list_conditions(include_warm=True, simulated_judges=False)
    crossings = []
    for condition in cold, warm, default:
        runs = [run_case(log_name, condition, seed) for seed in range(shuffle_count)]
        crossings.append(Curves(np.array(runs, float)).bootstrap_crossing(0.7))
    return [
        log_name,
        f"{load_study(log_name).reference_reliability:.2f}",
        *(f"{summarize_bootstrap(crossing):.1f}" for crossing in crossings),
        *(f"{summarize_bootstrap(1 - crossing / crossings[0]):.0%}" for crossing in crossings[1:]),
    ]


def main(shuffle_count=20):
    header = "log", "final reliability", "cold", "warm", "default", "warm saves", "default saves"
    print_table(header, (measure_log(name, shuffle_count) for name in SQUARED_CORRELATIONS))


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))

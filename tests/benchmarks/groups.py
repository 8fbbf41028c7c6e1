"""Weakly linked groups: false stops, and the coverage of intervals for differences of means."""

import sys
from itertools import product

import numpy as np

from tests.benchmarks.common import cache_on_disk, compute_mean, print_table
from tests.support.group_experiments import relink_years, run_real_cut, run_simulated_groups

FIRST_SEED = 600_000
GROUP_COUNTS, LINK_COUNTS = (2, 5), (1, 3, 10, 30)
REAL_LOGS = "Bisson2016_calculus", "Holmes2017", "Clark2018_Study2"
"""The logs with enough judgments to reach a stop after most of them are cut."""


@cache_on_disk
def run_case(log_name, seed, *design):
    if log_name is None:
        return tuple(run_simulated_groups(seed, *design))
    return tuple(run_real_cut(log_name, seed, *design))


def run_cases(run_count, log_name, *design):
    return [run_case(log_name, FIRST_SEED + run, *design) for run in range(run_count)]


def summarize_runs(results):
    """Return the table cells for a list of `GroupResult` tuples."""
    has_stopped, true_reliability, estimated, coverage = np.array(results, float).T
    return (
        len(results),
        int(has_stopped.sum()),
        int(has_stopped @ (true_reliability < 0.7)),
        f"{np.mean(estimated - true_reliability):+.3f}",
        f"{compute_mean(coverage):.0%}",
    )


def main(run_count=200):
    """Fill each row of the tables with `run_count` runs."""
    metrics = "runs", "stops", "false stops", "estimated − true", "coverage"
    print_table(
        ("groups", "links", "declared", *metrics),
        (
            (*design, *summarize_runs(run_cases(run_count, None, *design)))
            for design in product(GROUP_COUNTS, LINK_COUNTS, (True, False))
        ),
    )

    def cut_real_logs(link_count):
        designs = list(product(REAL_LOGS, GROUP_COUNTS, [link_count], (True, False)))
        cut_count = -(-run_count // len(designs))
        return [result for design in designs for result in run_cases(cut_count, *design)]

    print_table(
        ("links in a real log", *metrics),
        ((count, *summarize_runs(cut_real_logs(count))) for count in LINK_COUNTS),
    )
    print_table(
        ("year", "whole log", "a tenth of the links"),
        (
            (whole.name, f"{whole.mean:.2f}", f"{cut.mean:.2f} ({cut.low:.2f} to {cut.high:.2f})")
            for whole, cut in zip(*relink_years(FIRST_SEED), strict=True)
        ),
    )


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))

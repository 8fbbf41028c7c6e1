"""The calibration of the estimated reliability against held-out real judgments.

If two independent fits have reliabilities R₁ and R₂, their scores should correlate at √(R₁·R₂).
"""

import sys

import numpy as np

from tests.benchmarks.common import cache_on_disk, compute_mean, print_table
from tests.support.datasets import read_published_results
from tests.support.study_experiments import compare_halves, compare_panels

PAIRED_LOGS = ("Bramley2018_1a", "Bramley2018_2"), ("Jones2013a_peer1", "Jones2013a_peer2")
"""Pairs of logs in which two panels judged the same submissions."""
MIN_SUBMISSIONS = 30
SPLIT_UNITS = "judgments", "judges"


@cache_on_disk
def measure_mean_agreement(log_name, split_unit, split_count):
    """Return the mean of each `FitAgreement` field over `split_count` random splits."""
    by_judge = split_unit == "judges"
    return np.mean(
        [compare_halves(log_name, by_judge, seed) for seed in range(split_count)], axis=0
    )


def main(split_count=12):
    log_names = [
        log_name
        for log_name, study in read_published_results().items()
        if study["adaptive"] == "FALSE" and int(study["submissions"]) >= MIN_SUBMISSIONS
    ]
    agreements = np.array(
        [
            [measure_mean_agreement(log_name, unit, split_count) for unit in SPLIT_UNITS]
            for log_name in log_names
        ]
    )
    columns = "estimated", "undiscounted", "observed"
    print_table(
        ("log", *(f"{column}, {unit} halved" for unit in SPLIT_UNITS for column in columns)),
        (
            [log_name, *(f"{value:.3f}" for value in row[:, : len(columns)].ravel())]
            for log_name, row in zip(log_names, agreements, strict=True)
        ),
    )
    for unit, (estimated, undiscounted, observed, _) in zip(
        SPLIT_UNITS, agreements.transpose(1, 2, 0), strict=True
    ):
        print(
            f"Halving the {unit}: estimated − observed {compute_mean(estimated - observed):+.3f}, "
            f"mean absolute {compute_mean(abs(estimated - observed)):.3f}; "
            f"without the discount {compute_mean(undiscounted - observed):+.3f}."
        )

    print_table(
        ("panels", *columns, "SSR"),
        (
            [" and ".join(pair), *(f"{value:.3f}" for value in compare_panels(*pair))]
            for pair in PAIRED_LOGS
        ),
    )


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))

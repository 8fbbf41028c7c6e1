"""The calibration of assignments with several criteria.

Run `python -m tests.benchmarks.criteria [copies|stops|coverage|webis] [COUNT]`.
"""

import sys

import numpy as np

from cj_plugin.study.simulated_assignment import SimulatedAssignment
from tests.benchmarks.common import cache_on_disk, compute_mean, print_table
from tests.support.criteria_experiments import (
    TRAIT_WEIGHTS,
    TRAITS,
    CriteriaPanel,
    compare_webis_halves,
    compute_true_reliabilities,
    draw_ellipse_class,
    fit_criteria,
    read_webis_topics,
    run_until_stop,
)

SUBMISSION_COUNT = 40
TARGET_RELIABILITY = 0.7
PANELS = {"no halo": (0.0, 0.0), "halo": (0.7, 0.5)}
"""The `halo` and the `judge_effect_std` of each `CriteriaPanel`."""
COVERAGES = {
    "every criterion": None,
    "one criterion, evenly": (1 / 3, 1 / 3, 1 / 3),
    "one criterion, 10 : 20 : 70": (0.1, 0.2, 0.7),
}
"""What each pair is judged on, as the probability of each criterion."""


@cache_on_disk
def measure_copies(seed):
    """Return the reliability of one criterion alone, and that of a total of three copies of it."""
    panel = CriteriaPanel(draw_ellipse_class(SUBMISSION_COUNT, seed)[:1], seed)
    judgments = panel.draw_judgments(5 * SUBMISSION_COUNT)
    single = SimulatedAssignment(SUBMISSION_COUNT)
    for judge, (verdict,) in judgments:
        single.record_judgment(judge, *verdict)
    single.update_estimate()
    copies = fit_criteria(SUBMISSION_COUNT, [(j, v * 3) for j, v in judgments], TRAIT_WEIGHTS)
    return single.estimate.reliability.mean, copies.estimate.reliability.mean


@cache_on_disk
def measure_stop(panel_name, seed):
    panel = CriteriaPanel(draw_ellipse_class(SUBMISSION_COUNT, seed), seed, *PANELS[panel_name])
    return run_until_stop(panel, TRAIT_WEIGHTS)


@cache_on_disk
def measure_total(panel_name, coverage_name, seed):
    """Return the total's estimated and true reliability at 12 comparisons of each submission."""
    panel = CriteriaPanel(draw_ellipse_class(SUBMISSION_COUNT, seed), seed, *PANELS[panel_name])
    judgments = panel.draw_judgments(6 * SUBMISSION_COUNT)
    if probabilities := COVERAGES[coverage_name]:
        for _, verdicts in judgments:
            judged = panel.rng.choice(len(TRAITS), p=probabilities)
            verdicts[:] = [item if index == judged else None for index, item in enumerate(verdicts)]
    assignment = fit_criteria(SUBMISSION_COUNT, judgments, TRAIT_WEIGHTS)
    true_reliability = compute_true_reliabilities(assignment, panel.truth)[-1]
    return assignment.estimate.reliability.mean, true_reliability


@cache_on_disk
def measure_webis_topic(topic, seed):
    return compare_webis_halves(topic, seed)


def print_copies(run_count=10):
    single, total = np.transpose([measure_copies(seed) for seed in range(run_count)])
    print(
        f"One criterion {single.mean():.4f}, the total of three copies {total.mean():.4f}; "
        f"largest difference in {run_count} classes {np.abs(total - single).max():.4f}."
    )


def print_stops(run_count=40):
    for panel_name in PANELS:
        stops = [stop for seed in range(run_count) if (stop := measure_stop(panel_name, seed))]
        comparisons, estimated, true = map(np.array, zip(*stops, strict=True))
        print(
            f"\n{panel_name}: {len(stops)} of {run_count} runs stopped, at "
            f"{compute_mean(comparisons):.1f} comparisons each. Stops that are false for any "
            f"criterion or the total: {(true < TARGET_RELIABILITY).any(axis=1).sum()}."
        )
        print_table(
            (panel_name, "false stops", "estimated", "true"),
            (
                [
                    name,
                    (values < TARGET_RELIABILITY).sum(),
                    f"{estimates.mean():.3f}",
                    f"{values.mean():.3f}",
                ]
                for name, estimates, values in zip(
                    (*TRAITS, "total"), estimated.T, true.T, strict=True
                )
            ),
        )


def print_coverage(run_count=12):
    def format_row(*condition):
        estimated, true = np.transpose([measure_total(*condition, s) for s in range(run_count)])
        return [*condition, *_format_comparison(estimated, true)]

    print_table(
        ("judges", "each pair is judged on", "estimated", "true", "difference"),
        (format_row(panel, coverage) for panel in PANELS for coverage in COVERAGES),
    )


def print_webis(split_count=10):
    names, topics = read_webis_topics()
    results = [[measure_webis_topic(topic, s) for s in range(split_count)] for topic in topics]
    estimated, observed = np.mean(results, axis=1).transpose(1, 2, 0)
    print_table(
        ("Webis", "claimed", "observed", "difference", "mean absolute difference by topic"),
        (
            [
                name,
                *_format_comparison(estimates, values),
                f"{np.abs(estimates - values).mean():.3f}",
            ]
            for name, estimates, values in zip((*names, "total"), estimated, observed, strict=True)
        ),
    )


def _format_comparison(estimated, actual):
    difference = compute_mean(estimated - actual)
    return f"{estimated.mean():.3f}", f"{actual.mean():.3f}", f"{difference:+.3f}"


def main(part=None, *counts):
    parts = {
        "copies": print_copies,
        "stops": print_stops,
        "coverage": print_coverage,
        "webis": print_webis,
    }
    for name in [part] if part else parts:
        parts[name](*map(int, counts))


if __name__ == "__main__":
    main(*sys.argv[1:])

"""Single runs of the experiments on weakly linked groups, shared by the tests and benchmarks."""

from functools import cache
from typing import NamedTuple

import numpy as np

from cj_plugin.btl.groups import Grouping
from cj_plugin.measures.intervals import compute_interval
from cj_plugin.measures.judge_effects import draw_shared_scores
from cj_plugin.measures.reliability import compute_squared_correlation
from cj_plugin.study.simulated_assignment import SimulatedAssignment, fit_judgments
from cj_plugin.testing import Outcome
from tests.support.datasets import read_real_judgments
from tests.support.synthetic_data import simulate_judgments

SUBMISSION_COUNT, WITHIN_GROUP_STD = 60, 1.5
CHECKPOINTS = 12, 18, 30
"""The comparisons per submission, within groups, at which the recommendation is read."""
YEARS = "1964", "1968", "1996", "2012"


class GroupResult(NamedTuple):
    """The metrics at the first stop, or at the last checkpoint if there is none."""

    has_stopped: bool
    true_reliability: float
    estimated_reliability: float
    coverage: float
    """The share of the differences between two groups' means that their 90% interval covers."""


def run_simulated_groups(seed, group_count, link_count, is_declared):
    """Judge within groups until a stop, with `link_count` links between each group and the next.

    The first and the last group are 0, 1 or 2 within-group standard deviations apart, by `seed`.
    """
    rng, group_size = np.random.default_rng(seed), SUBMISSION_COUNT // group_count
    labels = np.arange(SUBMISSION_COUNT) // group_size
    levels = rng.permutation(np.linspace(0, seed % 3, group_count))
    truth = WITHIN_GROUP_STD * (levels[labels] + rng.standard_normal(SUBMISSION_COUNT))
    starts = group_size * np.arange(group_count - 1).repeat(link_count)
    links = starts + rng.integers(group_size, size=(2, len(starts))) + [[0], [group_size]]
    first = np.arange(SUBMISSION_COUNT * CHECKPOINTS[-1] // 2) % SUBMISSION_COUNT
    second = (
        group_size * labels[first]
        + (first + rng.integers(1, group_size, size=len(first))) % group_size
    )
    judgments = simulate_judgments(truth, *np.hstack([links, [first, second]]), rng)
    ends = [len(starts) + SUBMISSION_COUNT * comparisons // 2 for comparisons in CHECKPOINTS]
    return _read_checkpoints(judgments, ends, truth, labels, is_declared)


def run_real_cut(log_name, seed, group_count, link_count, is_declared):
    """Cut a real log into groups, keeping `link_count` links between each group and the next.

    The truth is the fit of the whole log. By `seed`, groups are random or partly follow it.
    """
    (judgments, truth), rng = _fit_real_log(log_name), np.random.default_rng(seed)
    keys = (0, 0.7, 2)[seed % 3] * truth / truth.std() + rng.standard_normal(len(truth))
    labels = keys.argsort().argsort() * group_count // len(truth)
    judgments = judgments[rng.permutation(len(judgments))]
    low, high = np.sort([labels[judgments.winner], labels[judgments.loser]], axis=0)
    links = [np.flatnonzero((low == k) & (high == k + 1))[:link_count] for k in range(group_count)]
    retained = judgments[np.concatenate([*links, np.flatnonzero(low == high)])]
    return _read_checkpoints(
        retained, [len(retained) // 2, len(retained)], truth, labels, is_declared
    )


def relink_years(seed):
    """Return the year means of `Jones2016b_realscripts`: whole, and with a tenth of its links."""
    judgments, submission_ids = read_real_judgments("Jones2016b_realscripts")
    years = np.array([next(int(year) for year in YEARS if year in i) for i in submission_ids])
    is_link = years[judgments.winner] != years[judgments.loser]
    is_retained = ~is_link | (np.random.default_rng(seed).random(len(judgments)) < 0.1)
    results = []
    for part in judgments, judgments[is_retained]:
        assignment = SimulatedAssignment(judgments.submission_count)
        assignment.declare_groups(years)
        assignment.record_judgments(part)
        results.append(
            Outcome(assignment.update_estimate(scores=True)).last("cj.scores-updated").groups
        )
    return results


@cache
def _fit_real_log(log_name):
    judgments, _ = read_real_judgments(log_name)
    return judgments, fit_judgments(judgments, "learned-prior").scores


def _read_checkpoints(judgments, ends, truth, labels, is_declared):
    assignment = SimulatedAssignment(len(truth))
    if is_declared:
        assignment.declare_groups(labels)
    for start, end in zip([0, *ends], ends, strict=False):
        assignment.record_judgments(judgments[start:end])
        assignment.update_estimate()
        if assignment.estimate.recommendation.stop:
            break
    estimate, grouping = assignment.estimate, Grouping(labels)
    draws = draw_shared_scores(estimate.posterior, estimate.judge_agreement_factor, 500)
    means, true_means = grouping.compute_means(draws), grouping.compute_means(truth)
    first, second = np.triu_indices(len(grouping), 1)
    low, high = compute_interval(means[:, first] - means[:, second])
    differences = true_means[first] - true_means[second]
    return GroupResult(
        estimate.recommendation.stop,
        compute_squared_correlation(estimate.scores, truth),
        estimate.reliability.mean,
        np.mean((low <= differences) & (differences <= high)),
    )

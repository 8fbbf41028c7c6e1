"""Fit statistics and flags for each judge."""

from typing import NamedTuple

import numpy as np

from cj_plugin.btl.arrays import BoolArray, FloatArray, IntArray
from cj_plugin.btl.comparisons import Comparisons, JudgmentMetadata
from cj_plugin.btl.likelihood import compute_mean_win_probability
from cj_plugin.btl.posterior import Posterior

MIN_JUDGMENTS = 5
MISFIT_Z, MISFIT_INFIT = 2.3, 1.2
SIDE_BIAS_Z = 2.8
HASTY_TIME_RATIO = 0.25
"""Relative to the median over judges of their median time."""
_MIN_PRECISION_RATIO = 0.3
"""Bounds the variance inflation from leaving out one judgment."""
_VARIANCE_DRAW_COUNT = 127
"""Gives a variance to about 12%. It is odd, so that thinning visits every chain."""
_CHUNK_SIZE = 5000


class JudgeMeasures(NamedTuple):
    """Arrays in the order of `JudgmentMetadata.judge_ids`, with NaN where there is no data."""

    judgment_counts: IntArray
    infit: FloatArray
    outfit: FloatArray
    left_share: FloatArray
    median_seconds: FloatArray
    flags: dict[str, BoolArray]


def compute_judge_measures(
    posterior: Posterior, comparisons: Comparisons, metadata: JudgmentMetadata
) -> JudgeMeasures:
    """Return each judge's measures over `comparisons` and their `metadata`, given `posterior`.

    Infit and outfit are Rasch mean squares, with each judgment left out of its own prediction.
    Otherwise the scores fit that judgment, which understates the misfit of a judge who guesses.
    """
    judge, judge_count = comparisons.judge, len(metadata.judge_ids)

    def sum_by_judge(values: FloatArray | BoolArray) -> FloatArray:
        return np.bincount(judge, values, judge_count).astype(float)

    difference = comparisons.compute_differences(posterior.mean)
    variance = _compute_difference_variances(posterior, comparisons)
    probability, information = compute_mean_win_probability(difference, variance)
    leave_one_out_variance = variance / np.maximum(1 - information * variance, _MIN_PRECISION_RATIO)
    probability, _ = compute_mean_win_probability(
        difference - leave_one_out_variance * (comparisons.outcome - probability),
        leave_one_out_variance,
    )
    probability = np.clip(probability, 1e-4, 1 - 1e-4)
    residual, outcome_variance = comparisons.outcome - probability, probability * (1 - probability)

    counts = np.bincount(judge, minlength=judge_count)
    has_side = (metadata.left >= 0) & (comparisons.outcome == 1)
    with np.errstate(invalid="ignore", divide="ignore"):
        infit = sum_by_judge(residual**2) / sum_by_judge(outcome_variance)
        misfit_z = sum_by_judge(residual**2 - outcome_variance) / np.sqrt(
            sum_by_judge(outcome_variance * (1 - 4 * outcome_variance))
        )
        side_bias_z = sum_by_judge(has_side * residual * (2 * metadata.left - 1)) / np.sqrt(
            sum_by_judge(has_side * outcome_variance)
        )
        outfit = sum_by_judge(residual**2 / outcome_variance) / counts
        left_share = sum_by_judge(has_side & (metadata.left == 1)) / sum_by_judge(has_side)
    seconds, timed_counts = _compute_group_medians(judge, metadata.seconds, judge_count)
    panel_median_seconds = np.median(seconds[timed_counts > 0]) if timed_counts.any() else 0
    flags = {
        "misfit": (counts >= MIN_JUDGMENTS) & (misfit_z > MISFIT_Z) & (infit > MISFIT_INFIT),
        "side-bias": (np.abs(side_bias_z) > SIDE_BIAS_Z) & (side_bias_z * (left_share - 0.5) > 0),
        "hasty": (timed_counts >= MIN_JUDGMENTS)
        & (seconds < HASTY_TIME_RATIO * panel_median_seconds),
    }
    return JudgeMeasures(counts, infit, outfit, left_share, seconds, flags)


def _compute_difference_variances(posterior: Posterior, comparisons: Comparisons) -> FloatArray:
    """Return the posterior variance of the score difference in each of `comparisons`.

    It is far below the sum of the two variances for a repeated pair, or for neighbours in a chain.
    """
    columns = np.ascontiguousarray(posterior.resample_draws(_VARIANCE_DRAW_COUNT).T)
    variances = np.empty(len(comparisons))
    for start in range(0, len(comparisons), _CHUNK_SIZE):  # bounds memory use
        rows = slice(start, start + _CHUNK_SIZE)
        variances[rows] = comparisons[rows].compute_differences(columns).var(axis=1)
    return variances


def _compute_group_medians(
    group: IntArray, values: FloatArray, group_count: int
) -> tuple[FloatArray, IntArray]:
    """Return each group's median and count of the `values` that are not NaN."""
    is_known = ~np.isnan(values)
    group, values = group[is_known], values[is_known]
    counts = np.bincount(group, minlength=group_count)
    sorted_values = np.append(values[np.lexsort((values, group))], np.nan)
    start = np.cumsum(counts) - counts
    medians = (sorted_values[start + (counts - 1) // 2] + sorted_values[start + counts // 2]) / 2
    return np.where(counts > 0, medians, np.nan), counts

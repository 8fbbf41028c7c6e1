"""A single judge's own scale, for judges whose errors repeat instead of averaging out.

More judgments by a machine, or by a person who makes most of them, estimate that judge's view and
not the panel's. Their scale therefore enters the prior as a predictor, which the others weigh.
"""

from typing import NamedTuple

import numpy as np

from cj_plugin.btl.arrays import FloatArray, IntArray
from cj_plugin.btl.comparisons import Comparisons
from cj_plugin.btl.likelihood import compute_negative_log_likelihood, compute_win_probability

_SCORE_PRIOR_STD = 2.0
"""In logits. It keeps the scores of a fully consistent judge finite."""
_SIDE_BIAS_PRIOR_STD = 2.0
DOMINANT_SHARE, DOMINANT_RATIO = 0.35, 2.5
"""A dominant judge has this share of the judgments, and this many times the next judge's."""
_MAX_DOMINANT_JUDGES, _MIN_OTHER_JUDGES = 3, 4
"""Several prolific judges dominate only beside a panel; otherwise they are the panel."""


class JudgeScale(NamedTuple):
    """One judge's scores in logits, from `comparisons`. Arrays have shape (submission_count,)."""

    comparisons: Comparisons
    scores: FloatArray
    """0 for a submission that the judge has not seen."""
    variances: FloatArray
    side_bias: float
    """The advantage of the left side, in logits."""

    @property
    def predictions(self) -> FloatArray:
        """`scores`, with NaN for a submission that the judge has not seen."""
        return np.where(self.comparisons.counts > 0, self.scores, np.nan)


def fit_judge_scale(
    comparisons: Comparisons, left: IntArray, tolerance: float = 1e-10
) -> JudgeScale:
    """Return the posterior mode of one judge's scores and side bias, given their `comparisons`.

    `left` is 1 where the winner was on the left, 0 where the loser was, and −1 where unknown.
    `tolerance` is that of L-BFGS, on the relative change in the loss.
    """
    from scipy.optimize import minimize  # it takes 0.2 s, and most commands do not need it

    side = np.where(left < 0, 0, 2.0 * left - 1)
    precision = np.append(
        np.full(comparisons.submission_count, _SCORE_PRIOR_STD**-2), _SIDE_BIAS_PRIOR_STD**-2
    )
    # Coordinates are scaled by the largest possible curvature, which conditions the search.
    scales = (precision + np.append(comparisons.counts, side @ side) / 4) ** -0.5

    def compute_differences(parameters: FloatArray) -> FloatArray:
        differences: FloatArray = (
            comparisons.compute_differences(parameters) + side * parameters[-1]
        )
        return differences

    def compute_loss(coordinates: FloatArray) -> tuple[float, FloatArray]:
        parameters = scales * coordinates
        differences = compute_differences(parameters)
        excess = compute_win_probability(differences) - comparisons.outcome
        gradient = np.append(comparisons.sum_by_submission(excess, -excess), side @ excess)
        loss = compute_negative_log_likelihood(differences, comparisons.outcome).sum()
        return loss + precision @ parameters**2 / 2, scales * (gradient + precision * parameters)

    start = np.zeros(len(scales))
    mode = scales * minimize(compute_loss, start, jac=True, method="L-BFGS-B", tol=tolerance).x
    probability = compute_win_probability(compute_differences(mode))
    information = probability * (1 - probability)
    variances = 1 / (precision[:-1] + comparisons.sum_by_submission(information, information))
    return JudgeScale(comparisons, mode[:-1], variances, float(mode[-1]))


def find_dominant_judges(comparisons: Comparisons) -> list[int]:
    """Return the judges who made far more of `comparisons` than any other.

    Each has seen the average submission at least once. A judge who is alone does not dominate.
    """
    counts = np.bincount(comparisons.judge)
    judges = np.argsort(-counts, kind="stable")[: np.count_nonzero(counts)]
    counts, one_round = counts[judges], comparisons.submission_count / 2
    for dominant_count in range(min(_MAX_DOMINANT_JUDGES, len(judges) - 1), 0, -1):
        min_count, others = counts[dominant_count - 1], counts[dominant_count:]
        has_panel = dominant_count == 1 or (
            len(others) >= _MIN_OTHER_JUDGES and others.sum() >= one_round
        )
        threshold = max(
            DOMINANT_RATIO * others[0], DOMINANT_SHARE * (min_count + others.sum()), one_round
        )
        if has_panel and min_count >= threshold:
            return sorted(judges[:dominant_count].tolist())
    return []

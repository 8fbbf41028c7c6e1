"""Submissions with equal evidence, whose scores differ only by Monte Carlo error."""

import numpy as np

from cj_plugin.btl.arrays import FloatArray, IntArray
from cj_plugin.btl.comparisons import Comparisons
from cj_plugin.btl.groups import Grouping
from cj_plugin.btl.priors import Prior

_MAX_REFINEMENTS = 30
"""A difference more comparisons away than this has no measurable effect on a score."""
_DECIMALS = 6
"""Equal texts give prior rows that are equal up to rounding."""


def find_equivalent_submissions(prior: Prior, comparisons: Comparisons) -> Grouping:
    """Return the classes of submissions that `prior` and `comparisons` cannot tell apart.

    The likelihood depends only on who met whom and on each one's total of wins. So two submissions
    are equivalent if they have equal priors and wins, and equivalent opponents (color refinement).
    """
    rng = np.random.default_rng(0)
    rows = np.column_stack([prior.offset, prior.columns, prior.variance_loadings])
    projections = (rows @ rng.standard_normal(rows.shape[1])).round(_DECIMALS)
    labels = _refine_labels(np.zeros(len(rows), np.intp), projections)
    labels = _refine_labels(labels, comparisons.wins)
    if prior.grouping:
        labels = _refine_labels(labels, prior.grouping.labels)
    for _ in range(_MAX_REFINEMENTS):
        # Sums of integers this small are exact in float64, so they hash a multiset of labels.
        codes = rng.integers(2**30, size=len(labels)).astype(float)[labels]
        sums = comparisons.sum_by_submission(codes[comparisons.loser], codes[comparisons.winner])
        previous, labels = labels, _refine_labels(labels, sums)
        if labels.max(initial=0) == previous.max(initial=0):
            break
    return Grouping(labels)


def pool_equivalent_draws(
    classes: Grouping, scores: FloatArray, draws: FloatArray
) -> tuple[FloatArray, FloatArray]:
    """Return `scores` and `draws` (one to a row) with equal columns within each of `classes`.

    A class gets its mean score, and the draws of its first member, shifted to that mean.
    """
    if len(classes) == len(scores):
        return scores, draws
    pooled, first = classes.pool_values(scores), classes.first_members
    return pooled, draws[:, first] + (pooled - scores[first]).astype(draws.dtype)


def _refine_labels(labels: IntArray, values: FloatArray | IntArray) -> IntArray:
    """Return consecutive labels for the distinct pairs of `labels` and `values`."""
    codes = np.unique(values, return_inverse=True)[1]
    refined: IntArray = np.unique(labels * len(labels) + codes, return_inverse=True)[1]
    return refined

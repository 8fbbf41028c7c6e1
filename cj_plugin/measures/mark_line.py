"""The posterior of the line from standardized scores to marks, on a grid.

Scores are standardized to the class, so the line's slope is the class's standard deviation in
marks. Teachers choose which work to mark, and the valid regression depends on how they chose:

- By quality, such as work that they think is near the pass mark. The class's prior then does not
  describe the marked work, so it is removed from the scores, and scores are regressed on marks.
- By the published ranking. The posterior then stays valid, and marks are regressed on scores.

Both are evaluated as densities of the scores given the marks, so the data weigh them. The grid's
axes are (selection, outlier hypothesis, marking error, slope), and the intercept is integrated out.
"""

from typing import NamedTuple

import numpy as np
from scipy.special import softmax

from cj_plugin.btl.arrays import BoolArray, FloatArray
from cj_plugin.measures.mark_outliers import OutlierHypotheses

_LOG_SLOPE_OFFSETS = np.linspace(-4.5, 3.5, 201)
"""The slope grid, as natural logarithms of multiples of the prior median."""
_SLOPE_DEGREES_OF_FREEDOM = 3
"""Of the Student's t prior on the log slope, so that a few marks can override it."""
_REVERSED_ODDS = 0.05
"""The prior odds that better work has lower marks."""
_ERROR_STDS = np.array([0.1, 0.25, 0.45, 0.8, 1.5])[:, None]
_ERROR_PROBABILITIES = np.array([0.3, 0.35, 0.25, 0.09, 0.01])[:, None]
"""The prior for the teacher's error, as a fraction of the class's standard deviation."""
_NARROW_BAND_VARIANCE = 0.25
"""A choice by ranking usually spans the class. Its prior odds against a choice by quality are
v / (v + this), for marked scores of variance v.
"""
_MIN_RELIABILITY, _MAX_RELIABILITY = 0.1, 0.999
"""Bounds on one score's reliability, which keep its likelihood's variance positive and finite."""
_MIN_SCORE_VARIANCE = 0.01
"""Added to the variance of the marked scores, whose density is otherwise unbounded at ties."""


class SlopePrior(NamedTuple):
    """A Student's t prior on the logarithm of the class's standard deviation in marks."""

    median: float
    log_scale: float


class LinePosterior(NamedTuple):
    """Lines `mark = anchor_mark + slope * (score - anchor_score)`.

    Every array has the grid's shape. A line's `anchor_score` is normal, with `anchor_variance`.
    """

    probability: FloatArray
    slope: FloatArray
    anchor_mark: FloatArray
    anchor_score: FloatArray
    anchor_variance: FloatArray


class _Moments(NamedTuple):
    """Precision-weighted statistics of the inliers, each of shape (hypothesis, error, 1)."""

    precision: FloatArray
    score_mean: FloatArray
    mark_mean: FloatArray
    score_squares: FloatArray
    cross_products: FloatArray
    mark_squares: FloatArray
    log_normalizer: FloatArray
    """Of the normal density, with a flat intercept integrated out."""


def fit_line(
    scores: FloatArray,
    variances: FloatArray,
    marks: FloatArray,
    hypotheses: OutlierHypotheses,
    prior: SlopePrior,
) -> LinePosterior:
    """Return the posterior of the line, with slopes of both signs.

    `scores` and `variances` are the marked submissions' standardized posterior moments. They and
    `marks` have shape (mark_count,).
    """
    slopes, log_slope_prior = _build_slope_grid(prior)
    is_inlier = hypotheses.is_inlier
    inlier_counts = is_inlier.sum(axis=1)[:, None, None]
    reliabilities = np.clip(1 - variances, _MIN_RELIABILITY, _MAX_RELIABILITY)
    unshrunk_scores, noise_variances = scores / reliabilities, 1 / reliabilities - 1
    sample = _compute_moments(unshrunk_scores, marks, np.ones((1, len(marks))), is_inlier)

    by_quality = _compute_moments(
        unshrunk_scores, marks, noise_variances + _ERROR_STDS**2, is_inlier
    )
    # Marking error attenuates this regression by its share of the marks' variance. The series is
    # 1 - share, truncated so that it stays positive.
    mark_variance = sample.mark_squares / np.maximum(inlier_counts - 1, 1)
    error_share = (_ERROR_STDS * slopes) ** 2 / (mark_variance + (1e-6 * prior.median) ** 2)
    attenuation = 1 / (1 + error_share + error_share**2)
    quality_log_likelihood = _compute_log_likelihood(by_quality, attenuation / slopes)

    # Bayes' rule turns p(marks | scores) into p(scores | marks). With scale-invariant priors on
    # the spreads of the chosen scores and marks, p(scores) / p(marks) is a power of their ratio.
    by_ranking = _compute_moments(scores, marks, 1 - reliabilities + _ERROR_STDS**2, is_inlier)
    score_variance = sample.score_squares / np.maximum(inlier_counts - 1, 1) + _MIN_SCORE_VARIANCE
    variance_ratio = np.maximum(mark_variance / slopes**2 / score_variance, 1e-12)
    ranking_log_likelihood = (
        _compute_log_likelihood(by_ranking, 1 / slopes)
        + (inlier_counts - 1) / 2 * np.log(variance_ratio)
        - np.log1p(_NARROW_BAND_VARIANCE / score_variance)
    )

    # An outlier's score, and the inliers' mean score, have the class's standard normal prior.
    outlier_log_likelihood = ~is_inlier @ _compute_log_density(unshrunk_scores, 1 / reliabilities)
    log_posterior = (
        np.stack([quality_log_likelihood, ranking_log_likelihood])
        + _compute_log_density(by_quality.score_mean, 1 + 1 / by_quality.precision)
        + (hypotheses.log_prior + outlier_log_likelihood)[:, None, None]
        + np.log(_ERROR_PROBABILITIES)
        + log_slope_prior
    )
    shrinkage = by_quality.precision / (1 + by_quality.precision)
    return LinePosterior(
        *np.broadcast_arrays(
            softmax(log_posterior),
            slopes,
            np.stack([by_quality.mark_mean, by_ranking.mark_mean]),
            np.stack([shrinkage * by_quality.score_mean, by_ranking.score_mean]),
            np.stack([shrinkage / by_quality.precision, 1 / by_ranking.precision]),
        )
    )


def _build_slope_grid(prior: SlopePrior) -> tuple[FloatArray, FloatArray]:
    """Return the positive and negative slopes, and their unnormalized log prior probabilities."""
    slopes = prior.median * np.exp(_LOG_SLOPE_OFFSETS)
    squared_offsets = (_LOG_SLOPE_OFFSETS / prior.log_scale) ** 2
    log_prior = (
        -(_SLOPE_DEGREES_OF_FREEDOM + 1) / 2 * np.log1p(squared_offsets / _SLOPE_DEGREES_OF_FREEDOM)
    )
    return np.append(slopes, -slopes), np.append(log_prior, log_prior + np.log(_REVERSED_ODDS))


def _compute_moments(
    scores: FloatArray, marks: FloatArray, variances: FloatArray, is_inlier: BoolArray
) -> _Moments:
    """Return the moments of each row of `is_inlier` under each row of residual `variances`."""
    median_mark = np.median(marks)  # centering avoids cancellation in the sums of squares
    centered_marks, inlier_weights = marks - median_mark, is_inlier.astype(float)

    def sum_inliers(terms: FloatArray) -> FloatArray:
        return np.expand_dims(inlier_weights @ terms.T, -1)

    precision = sum_inliers(1 / variances)
    score_mean = sum_inliers(scores / variances) / precision
    mark_mean = sum_inliers(centered_marks / variances) / precision
    return _Moments(
        precision,
        score_mean,
        mark_mean + median_mark,
        sum_inliers(scores**2 / variances) - precision * score_mean**2,
        sum_inliers(scores * centered_marks / variances) - precision * score_mean * mark_mean,
        np.maximum(sum_inliers(centered_marks**2 / variances) - precision * mark_mean**2, 0),
        -0.5 * (sum_inliers(np.log(2 * np.pi * variances)) + np.log(precision / (2 * np.pi))),
    )


def _compute_log_likelihood(moments: _Moments, coefficients: FloatArray) -> FloatArray:
    """Return the log density of the residuals `score - coefficient * mark` about their mean."""
    return moments.log_normalizer - 0.5 * (
        moments.score_squares
        - 2 * coefficients * moments.cross_products
        + coefficients**2 * moments.mark_squares
    )


def _compute_log_density(values: FloatArray, variances: FloatArray) -> FloatArray:
    """Return the log density of `values` under normal distributions with mean 0."""
    log_density: FloatArray = -0.5 * (values**2 / variances + np.log(2 * np.pi * variances))
    return log_density

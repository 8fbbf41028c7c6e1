"""Importance sampling for new or changed judgments, with a transport map.

Reweighting alone leaves too few effective draws after about five judgments. So each draw's scores
of the judged pair are first moved, by the affine map that would be exact if their conditional
posterior were normal. The weight is the ratio of the exact densities times the map's Jacobian, so
the result is exact whatever the map's quality.

Arrays have the draws on their last axis.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from cj_plugin.btl.arrays import FloatArray, IntArray
from cj_plugin.btl.comparisons import Comparisons
from cj_plugin.btl.likelihood import (
    compute_log_likelihood_ratio,
    compute_negative_log_likelihood,
    compute_probit_attenuation,
    compute_win_probability,
)
from cj_plugin.btl.priors import Prior
from cj_plugin.btl.residuals import compute_residual_log_density, compute_variance_terms

_MAX_TRANSPORT_JUDGMENTS = 150
"""A pair with more earlier judgments is only reweighted: one more changes its scores little, and
the density ratio would cost more than it saves."""
_SIGNS = np.array([[1], [-1]], np.float32)


class Particles(NamedTuple):
    """Draws of all parameters."""

    scores: FloatArray
    """Shape (submission_count, draw_count), centered."""
    hyperparameters: FloatArray
    """Shape (global_count, draw_count), with the intercept of the centered scores."""
    weights: FloatArray
    """They sum to 1."""


class _PairPrior(NamedTuple):
    """The prior of two scores given each draw's hyperparameters, in shape (2, draw_count)."""

    mean: FloatArray
    precision: FloatArray
    learned: bool

    def compute_log_ratio(self, scores: FloatArray, shifts: FloatArray) -> FloatArray:
        """Return the change in each draw's log density when `shifts` are added to `scores`."""
        residuals = scores - self.mean
        after, before = (
            compute_residual_log_density(self.learned, values**2 * self.precision, np)
            for values in (residuals + shifts, residuals)
        )
        changes = after - before
        log_ratio: FloatArray = changes[0] + changes[1]
        return log_ratio


class _NewJudgment(NamedTuple):
    """The likelihood of a judgment with `outcome`, raised to `power`."""

    outcome: float
    power: float

    def compute_log_factor(self, difference: FloatArray) -> FloatArray:
        return -self.power * compute_negative_log_likelihood(difference, self.outcome)

    def match_moments(
        self, mean: FloatArray, variance: FloatArray
    ) -> tuple[FloatArray, FloatArray]:
        """Return the shift of a normal score difference's `mean`, and the factor on its std."""
        attenuation = compute_probit_attenuation(variance)
        probability = compute_win_probability(attenuation * mean)
        reduction = variance * attenuation**2 * probability * (1 - probability)
        damping = 1 / (1 + (self.power - 1) * reduction)
        shift = self.power * damping * variance * attenuation * (self.outcome - probability)
        return shift, np.sqrt(damping * (1 - reduction))


class _ChangedOutcome(NamedTuple):
    """A changed outcome multiplies the likelihood by exp(`slope` × difference)."""

    slope: float

    def compute_log_factor(self, difference: FloatArray) -> FloatArray:
        return self.slope * difference

    def match_moments(
        self, mean: FloatArray, variance: FloatArray
    ) -> tuple[FloatArray, FloatArray]:
        return self.slope * variance, np.ones_like(mean)


def transport_particles(
    particles: Particles,
    prior: Prior,
    comparisons: Comparisons,
    rows: list[int],
    outcome_changes: FloatArray,
) -> Particles:
    """Return particles for `comparisons`, from `particles` for an earlier version of them.

    `outcome_changes` are those of `Comparisons.compute_outcome_changes`, and `rows` are the changed
    and the appended judgments, in ascending order.
    """
    layout, weights, power = prior.layout, particles.weights, prior.judgment_weight
    scores = np.array(particles.scores, order="C")
    hyperparameters = np.array(particles.hyperparameters, order="C")
    scales, coefficients, effects = layout.split_hyperparameters(hyperparameters)
    predictor_coefficients = coefficients[layout.get_columns(layout.predictor_block)]
    variances = compute_variance_terms(layout.learned, scales, predictor_coefficients, np)
    current = replace(comparisons, outcome=comparisons.outcome.astype(np.float32))
    current.outcome[: len(outcome_changes)] -= outcome_changes
    total_shift = np.zeros(len(weights), np.float32)
    for row in rows:
        pair = np.array([comparisons.winner[row], comparisons.loser[row]])
        predicted = prior.columns[pair].astype(np.float32) @ coefficients
        predicted += prior.offset[pair, None].astype(np.float32)
        if prior.grouping:
            predicted += effects[prior.grouping.labels[pair]]
        precision = 1 / (prior.variance_loadings[pair].astype(np.float32) @ variances)
        factor = (
            _ChangedOutcome(power * float(outcome_changes[row]))
            if row < len(outcome_changes)
            else _NewJudgment(float(comparisons.outcome[row]), power)
        )
        shifts, log_ratios = _transport_pair(
            scores,
            weights.astype(np.float32),
            pair,
            _PairPrior(predicted, precision, layout.learned),
            current[: max(row, len(outcome_changes))],
            power,
            factor,
        )
        current.outcome[row] = comparisons.outcome[row]
        scores[pair] += shifts
        total_shift += shifts[0] + shifts[1]
        weights = weights * np.exp(log_ratios - log_ratios.max())
        weights /= weights.sum()
    mean = total_shift / len(scores)
    scores -= mean
    coefficients[0] -= mean  # the intercept
    return Particles(scores, hyperparameters, weights)


def _transport_pair(
    scores: FloatArray,
    weights: FloatArray,
    pair: IntArray,
    pair_prior: _PairPrior,
    earlier: Comparisons,
    power: float,
    factor: _NewJudgment | _ChangedOutcome,
) -> tuple[FloatArray, FloatArray]:
    """Return the shifts of the `scores` of `pair` for `factor`, and the log ratios of `weights`.

    The draws are conditioned on the judgments `earlier`, whose likelihood has the exponent `power`.
    """
    ends, pair_scores = pair[:, None], scores[pair]
    difference = pair_scores[0] - pair_scores[1]
    signs = (earlier.winner == ends).view(np.int8) - (earlier.loser == ends)
    (rows,) = (signs[0] | signs[1]).nonzero()
    if len(rows) > _MAX_TRANSPORT_JUDGMENTS:
        return np.zeros_like(pair_scores), factor.compute_log_factor(difference)

    # Each score's earlier judgments, as one normal pseudo-observation.
    signs, outcomes = signs[:, rows].astype(np.float32), earlier.outcome[rows]
    probability = compute_win_probability(
        scores[earlier.winner[rows]] - scores[earlier.loser[rows]]
    )
    mean_probability = probability @ weights
    information = mean_probability - np.square(probability) @ weights
    precision = power * (np.abs(signs) @ information)[:, None]
    gradient = power * (signs @ (outcomes - mean_probability))[:, None]
    variance = 1 / (pair_prior.precision + precision)
    offsets = (pair_scores @ weights)[:, None] - pair_prior.mean
    mean = pair_prior.mean + variance * (precision * offsets + gradient)

    difference_mean, difference_variance = mean[0] - mean[1], variance[0] + variance[1]
    shift, scale = factor.match_moments(difference_mean, difference_variance)
    shift += (scale - 1) * (difference - difference_mean)
    shifts = _SIGNS * variance * (shift / difference_variance)
    return shifts, (
        factor.compute_log_factor(difference + shift)
        + power * compute_log_likelihood_ratio(probability, signs.T @ shifts, outcomes)
        + pair_prior.compute_log_ratio(pair_scores, shifts)
        + np.log(scale)
    )

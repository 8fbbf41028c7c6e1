"""A Gaussian approximation of the posterior, with a diagonal plus low-rank covariance.

It preconditions the sampler and ranks candidate pairs. No published score comes from it.
"""

from dataclasses import dataclass
from functools import cached_property
from types import ModuleType
from typing import Any, Generic, NamedTuple

import numpy as np

from cj_plugin.btl.arrays import ArrayT, FloatArray
from cj_plugin.btl.comparisons import Comparisons
from cj_plugin.btl.layout import TAU, Hyperparameters
from cj_plugin.btl.likelihood import compute_mean_win_probability
from cj_plugin.btl.priors import Prior
from cj_plugin.btl.residuals import compute_variance_terms

_MIN_PRECISION = 1e-3
_MIN_COEFFICIENT_STD = 1e-2
"""These two floors keep the linear system well conditioned."""
_MAX_GROUP_LOADINGS = 32
"""The directions of the group effects' covariance that `loadings` keeps."""


class Stretch(NamedTuple, Generic[ArrayT]):
    """How the pseudo-observations widen as τ grows, while the judgments leave τ uncertain.

    Between distant scores a judgment fixes only the order. Pseudo-observations of constant width
    would be too narrow there, and chains would get stuck in the upper tail of τ.
    """

    reference_tau: ArrayT
    reference_variance: ArrayT
    """The variance of the scores at `reference_tau`."""
    exponent: ArrayT
    """From 1 without judgments to 0 when they fix the scale of the scores."""

    def compute_log_factor(self, tau: ArrayT, xp: ModuleType) -> Any:
        """Return the log of the factor at `tau`, using the array module `xp`."""
        # The probit approximation of the logistic function gives the width.
        variance = np.pi / 8 * self.reference_variance
        ratio = (1 + variance * (tau / self.reference_tau) ** 2) / (1 + variance)
        return 0.5 * self.exponent * xp.log(ratio)


@dataclass(frozen=True)
class GaussianApproximation:
    """Replaces each submission's judgments with one normal pseudo-observation of its score.

    The pseudo-observation excludes the group effect, of which only links between groups inform.
    """

    prior: Prior
    precision: FloatArray
    """Of each pseudo-observation."""
    precision_weighted_mean: FloatArray
    """Each pseudo-observation times its precision."""
    residual_std: FloatArray
    """The prior standard deviation of each score about `predicted_scores`."""
    coefficient_std: FloatArray
    """The prior standard deviation of each coefficient."""
    coefficient_precision: FloatArray
    """The likelihood's precision matrix for the coefficients."""
    coefficients: FloatArray
    """Their approximate posterior mean."""
    variance: FloatArray
    """The estimate of the scores' local variances at which the approximation was computed."""
    group_effects: FloatArray
    """Their approximate posterior mean, with shape (group_count,); empty without groups."""
    group_factor: FloatArray
    """F, such that the group effects' covariance is about F·Fᵀ."""
    group_prior_variance: float
    stretch: Stretch[float]

    @property
    def predicted_scores(self) -> FloatArray:
        """Each score as its predictors, text and group predict it, with the fitted coefficients."""
        predicted = self.prior.offset + self.prior.columns @ self.coefficients
        grouping = self.prior.grouping
        return predicted + self.group_effects[grouping.labels] if grouping else predicted

    @property
    def shrinkage(self) -> FloatArray:
        """The weight of `predicted_scores` in each score; its own judgments have the rest."""
        return self.conditional_variance / self.residual_std**2

    @property
    def conditional_variance(self) -> FloatArray:
        """Each score's posterior variance given the coefficients."""
        return 1 / (self.residual_std**-2 + self.precision)

    @cached_property
    def loadings(self) -> FloatArray:
        """L, such that the scores' covariance is about diag(conditional_variance) + L·Lᵀ."""
        if (grouping := self.prior.grouping) is None:
            return self._coefficient_loadings
        factor = self.group_factor - np.average(self.group_factor, axis=0, weights=grouping.sizes)
        axes, stds, _ = np.linalg.svd(factor)
        leading = (axes * stds)[:, :_MAX_GROUP_LOADINGS]
        return np.hstack([self._coefficient_loadings, leading[grouping.labels]])

    @cached_property
    def _coefficient_loadings(self) -> FloatArray:
        indices = self.prior.layout.non_intercept_columns
        precision = self.coefficient_precision + np.diag(self.coefficient_std**-2)
        cholesky_factor = np.linalg.cholesky(np.linalg.inv(precision)[indices, indices])
        return self.shrinkage[:, None] * (self.prior.columns[:, indices] @ cholesky_factor)

    def compute_variance_ratio(self) -> FloatArray:
        """Return each score's variance relative to the approximation's; above 1 in a heavy tail."""
        low_rank_variance = np.square(self._coefficient_loadings).sum(axis=1)
        ratio: FloatArray = (self.variance - low_rank_variance) / self.conditional_variance
        return ratio


def approximate_posterior(
    prior: Prior,
    comparisons: Comparisons,
    mean: FloatArray,
    variance: FloatArray,
    hyperparameters: Hyperparameters,
) -> GaussianApproximation:
    """Return the approximation for `prior` and `comparisons` at the given `hyperparameters`.

    `mean` and `variance`, of shape (submission_count,), estimate the scores' posterior means and
    local variances.
    """
    probability, information = compute_mean_win_probability(
        comparisons.compute_differences(mean),
        variance[comparisons.winner] + variance[comparisons.loser],
    )
    information = prior.judgment_weight * information
    group_factor: FloatArray = np.zeros((0, 0))
    group_effects, group_prior_variance = np.zeros(0), 1.0
    if grouping := prior.grouping:
        group_effects = hyperparameters.group_effects[: len(grouping)].astype(float)
        group_factor, group_prior_variance = grouping.compute_effect_covariance_factor(
            comparisons, information, hyperparameters.group_sum_of_squares
        )
        mean = mean - group_effects[grouping.labels]
    residual = prior.judgment_weight * (comparisons.outcome - probability)
    precision = comparisons.sum_by_submission(information, information) + _MIN_PRECISION
    weighted_mean = precision * mean + comparisons.sum_by_submission(residual, -residual)
    scales, predictor_coefficients, *_ = hyperparameters
    variance_terms = compute_variance_terms(prior.learned, scales, predictor_coefficients, np)
    residual_std = np.sqrt(prior.variance_loadings @ variance_terms)
    attenuation = 1 / (1 + residual_std**2 * precision)
    std = np.maximum(prior.layout.compute_coefficient_stds(scales)[:, 0], _MIN_COEFFICIENT_STD)
    weighted_columns = prior.columns * np.sqrt(precision * attenuation)[:, None]
    gram = weighted_columns.T @ weighted_columns
    right_side = ((weighted_mean - precision * prior.offset) * attenuation) @ prior.columns
    coefficients = np.linalg.solve(
        gram + np.diag(std**-2), right_side + prior.coefficient_means / std
    )
    scale_information = float(information @ comparisons.compute_differences(mean) ** 2)
    return GaussianApproximation(
        prior=prior,
        precision=precision,
        precision_weighted_mean=weighted_mean,
        residual_std=residual_std,
        coefficient_std=std,
        coefficient_precision=gram,
        coefficients=coefficients,
        variance=variance,
        group_effects=group_effects,
        group_factor=group_factor,
        group_prior_variance=group_prior_variance,
        stretch=Stretch(
            reference_tau=scales[TAU.name],
            reference_variance=float(mean.var() + variance.mean()),
            exponent=prior.learned / (1 + scale_information / len(mean)),
        ),
    )

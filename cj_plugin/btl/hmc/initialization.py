"""A deterministic first estimate of the posterior, which shortens a large assignment's warmup."""

import numpy as np

from cj_plugin.btl.arrays import FloatArray
from cj_plugin.btl.comparisons import Comparisons
from cj_plugin.btl.gaussian_approximation import GaussianApproximation, approximate_posterior
from cj_plugin.btl.layout import TAU, Hyperparameters
from cj_plugin.btl.priors import Prior

_MIN_SUBMISSION_COUNT = 500
"""With fewer, τ is too uncertain for a point estimate to help, and the warmup is cheap."""
_ITERATION_COUNT = 12
_PSEUDO_COUNT = 20
"""Exactly known scores' worth of evidence for the current τ."""
_MAX_TAU_CHANGE, _TAU_RANGE = 1.5, (0.1, 4.0)


def refine_approximation(
    prior: Prior,
    comparisons: Comparisons,
    mean: FloatArray,
    variance: FloatArray,
    hyperparameters: Hyperparameters,
) -> tuple[GaussianApproximation, Hyperparameters]:
    """Return the approximation and its `hyperparameters` after fixed-point iterations.

    Each takes `mean` and `variance` from the approximation, and τ from MacKay's (1992) update.
    """
    approximation = approximate_posterior(prior, comparisons, mean, variance, hyperparameters)
    is_large = comparisons.submission_count >= _MIN_SUBMISSION_COUNT
    for _ in range(_ITERATION_COUNT if is_large and prior.learned else 0):
        variance = approximation.conditional_variance
        predicted = prior.offset + prior.columns @ approximation.coefficients
        residuals = variance * (
            approximation.precision_weighted_mean - approximation.precision * predicted
        )
        observed = np.square(residuals / approximation.residual_std).sum() + _PSEUDO_COUNT
        expected = (1 - approximation.shrinkage).sum() + _PSEUDO_COUNT
        change = np.clip(np.sqrt(observed / expected), 1 / _MAX_TAU_CHANGE, _MAX_TAU_CHANGE)
        tau = float(np.clip(hyperparameters.scales[TAU.name] * change, *_TAU_RANGE))
        hyperparameters = hyperparameters._replace(scales={**hyperparameters.scales, TAU.name: tau})
        mean = approximation.predicted_scores + residuals
        approximation = approximate_posterior(prior, comparisons, mean, variance, hyperparameters)
    return approximation, hyperparameters

"""Posterior reliability: the squared correlation between the published scores and the true ones."""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from numpy.typing import ArrayLike

from cj_plugin.btl.arrays import FloatArray, IntArray
from cj_plugin.events.outgoing import Reliability

_GOLDEN_RATIO_CONJUGATE = 0.6180339887


@dataclass(frozen=True)
class ReliabilityDraws:
    """Weighted draws of the reliability, in ascending order."""

    values: FloatArray
    weights: FloatArray

    @property
    def mean(self) -> float:
        return float(self.weights @ self.values)

    def compute_quantiles(self, *levels: float) -> list[float]:
        """Return the weighted quantile at each of `levels`, which are probabilities."""
        indices = self.weights.cumsum().searchsorted(levels)
        quantiles: list[float] = self.values.take(indices, mode="clip").tolist()
        return quantiles

    def build_summary(self) -> Reliability:
        """Return the mean, with a central 90% interval that is widened to contain it."""
        mean, (low, high) = self.mean, self.compute_quantiles(0.05, 0.95)
        return Reliability(mean=mean, low=min(low, mean), high=max(high, mean))

    def compute_exceedance_probability(self, target: float) -> float:
        """Return P(reliability ≥ `target`)."""
        return min(1.0, float(self.weights[self.values.searchsorted(target) :].sum()))


def build_reliability_draws(
    squared_correlations: FloatArray, weights: FloatArray, agreement_factors: FloatArray
) -> ReliabilityDraws:
    """Return each of `squared_correlations` times one of the equally probable `agreement_factors`.

    `squared_correlations` and `weights` have shape (draw_count,).
    """
    factor_indices = _get_factor_indices(len(squared_correlations), len(agreement_factors))
    values = squared_correlations * agreement_factors[factor_indices]
    order = values.argsort()
    return ReliabilityDraws(values[order], weights[order])


@lru_cache(maxsize=32)
def _get_factor_indices(draw_count: int, factor_count: int) -> IntArray:
    """Return a low-discrepancy sequence, which pairs draws with factors evenly."""
    return (np.arange(draw_count) * _GOLDEN_RATIO_CONJUGATE % 1 * factor_count).astype(int)


def compute_squared_correlation(scores: ArrayLike, truth: ArrayLike) -> float:
    """Return the squared Pearson correlation of `scores` and `truth`, two vectors of one length.

    It is 0 if the correlation is negative, or if either vector is constant.
    """
    if not (np.ptp(scores) and np.ptp(truth)):
        return 0.0
    return max(float(np.corrcoef(np.asarray(scores), np.asarray(truth))[0, 1]), 0.0) ** 2

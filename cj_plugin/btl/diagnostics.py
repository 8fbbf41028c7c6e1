"""Convergence diagnostics: split R-hat and effective sample size (ESS).

Draws have shape (draw_count, column_count), with rows ordered by iteration, then by chain.
"""

from typing import NamedTuple

import numpy as np
from scipy.special import ndtri

from cj_plugin.btl.arrays import FloatArray

_MAX_RANK_NORMALIZED_COLUMNS = 1000
"""Bounds the cost of rank normalization, which sorts each column."""


class ConvergenceDiagnostics(NamedTuple):
    """`r_hat` and `ess` are the worst values over the scores and the reliability."""

    r_hat: float
    ess: float
    median_ess: float
    divergences: int


class ChainStatistics(NamedTuple):
    """Each field has shape (column_count,)."""

    mean: FloatArray
    variance: FloatArray
    r_hat: FloatArray
    ess: FloatArray


def compute_chain_statistics(draws: FloatArray, chain_count: int) -> ChainStatistics:
    """Return the statistics of each column of `draws`, which come from `chain_count` chains.

    The ESS uses batch means, with each half chain as a batch. That takes one pass, whereas
    autocorrelations would cost more than the sampling. It is noisier, so the minimum over many
    columns is biased low. It is capped at the number of draws.
    """
    draw_count, batch_count = len(draws), 2 * chain_count
    batch_length = draw_count // batch_count
    halves = draws.reshape(2, batch_length, chain_count, draws.shape[1])
    means = halves.mean(axis=1)
    within = np.zeros(draws.shape[1])
    for half, half_means in zip(halves, means, strict=True):
        deviations = half - half_means
        within += np.einsum("icn,icn->n", deviations, deviations) / (draw_count - batch_count)
    between = means.var(axis=(0, 1), ddof=1, dtype=float)
    within += 1e-12
    variance = within * (batch_length - 1) / batch_length + between
    ess = draw_count * variance / np.maximum(batch_length * between, variance)
    mean = means.mean(axis=(0, 1), dtype=float)
    return ChainStatistics(mean, variance, np.sqrt(variance / within), ess)


def compute_robust_statistics(
    draws: FloatArray, chain_count: int, r_hat_threshold: float
) -> ChainStatistics:
    """Return `compute_chain_statistics`, rank-normalized where R-hat exceeds `r_hat_threshold`.

    One excursion into a heavy tail, such as an unbeaten submission's, distorts the plain R-hat and
    ESS but not the rank-normalized ones (Vehtari et al. 2021). Means and variances are unchanged.
    """
    statistics = compute_chain_statistics(draws, chain_count)
    column_count = min(np.sum(statistics.r_hat > r_hat_threshold), _MAX_RANK_NORMALIZED_COLUMNS)
    worst = np.argsort(-statistics.r_hat)[:column_count]
    if len(worst):
        ranked = compute_chain_statistics(_normalize_ranks(draws[:, worst]), chain_count)
        statistics.r_hat[worst], statistics.ess[worst] = ranked.r_hat, ranked.ess
    return statistics


def compute_norms(draws: FloatArray) -> FloatArray:
    """Return the Euclidean norm of each row of `draws`."""
    norms: FloatArray = np.sqrt(np.einsum("dn,dn->d", draws, draws))
    return norms


def compute_autocorrelation(draws: FloatArray, chain_count: int) -> float:
    """Return the lag-1 autocorrelation of `draws`, pooled over columns and `chain_count` chains."""
    centered = draws - draws.mean(axis=0)
    autocovariance = np.mean(centered[chain_count:] * centered[:-chain_count])
    return float(autocovariance / (np.mean(centered**2) + 1e-12))


def _normalize_ranks(draws: FloatArray) -> FloatArray:
    quantiles = ndtri((np.arange(len(draws)) + 0.5) / len(draws)).astype(np.float32)
    columns = np.ascontiguousarray(draws.T)  # sorting is much faster along the last axis
    normalized = np.empty_like(columns)
    np.put_along_axis(normalized, columns.argsort(), quantiles, axis=1)
    return normalized.T

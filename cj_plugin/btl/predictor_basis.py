"""Several predictors, correlated and with missing values, as orthogonal columns of the prior."""

from typing import NamedTuple

import numpy as np

from cj_plugin.btl.arrays import BoolArray, FloatArray
from cj_plugin.btl.layout import PREDICTOR_BLOCKS

_MAX_Z_SCORE = 3.5
"""Clipping keeps an outlying prediction from outweighing its submission's judgments."""
_COPY_TOLERANCE = 1e-3
"""The mean squared difference of z-scores under which one predictor is a copy of another."""
_MAX_TOTAL_WEIGHT = 2.0
"""Many unrelated predictors together get the prior variance of this many, so that adding useless
ones does not raise the share of the scores that predictors are assumed to explain."""
_RIDGE = 0.02
"""Keeps the regression of missing predictions on nearly collinear ones well conditioned."""


class WeightPrior(NamedTuple):
    """The normal prior of a standardized predictor's weight, in units of τ."""

    mean: float
    std: float


DEFAULT_WEIGHT_PRIOR = WeightPrior(0.7, 1.1)
"""The weights' ratio to τ sets the explained share: 0 is none, 1 is 40% and 2 is 75%."""


class PredictorBasis(NamedTuple):
    """Predictors as columns whose coefficients are independent, with a prior std of τ."""

    z_scores: FloatArray
    """Shape (submission_count, predictor_count), with missing values imputed."""
    has_value: BoolArray
    """The same shape. A predictor that does not vary has no values."""
    transformation: FloatArray
    """Shape (predictor_count, column_count): from coefficients to the weights of `z_scores`."""
    coefficient_means: FloatArray
    """Shape (column_count,), in units of τ."""
    missing_covariances: FloatArray
    """Shape (submission_count, column_count²): each row's covariance from its missing values."""

    @property
    def columns(self) -> FloatArray:
        return self.z_scores @ self.transformation


def build_predictor_basis(
    predictions: FloatArray, weight_priors: list[WeightPrior] | None = None
) -> PredictorBasis:
    """Return the basis of `predictions`, of shape (submission_count, predictor_count).

    Each predictor has its own scale, and NaN where it is missing. `weight_priors` has an entry for
    each, and defaults to `DEFAULT_WEIGHT_PRIOR`.
    """
    submission_count, predictor_count = predictions.shape
    has_value, z_scores = ~np.isnan(predictions), np.zeros(predictions.shape)
    for z, values, known in zip(z_scores.T, predictions.T, has_value.T, strict=True):
        clipped = np.clip(standardize_values(values[known]), -_MAX_Z_SCORE, _MAX_Z_SCORE)
        z[known] = standardize_values(clipped)
    has_value &= z_scores.any(axis=0)
    correlations = _estimate_correlations(z_scores, has_value)

    # Correlated predictors share one predictor's prior, and a copy gets none.
    is_used = has_value.any(axis=0) & ~_find_copies(z_scores)
    shares = is_used / np.maximum(correlations**2 @ is_used, 1)
    shares /= max(1, shares.sum() / _MAX_TOTAL_WEIGHT)
    means, stds = np.reshape(weight_priors or [DEFAULT_WEIGHT_PRIOR] * predictor_count, (-1, 2)).T
    scales = stds * np.sqrt(shares)
    widths = [block.column_count for block in PREDICTOR_BLOCKS]
    column_count = next((width for width in widths if width >= is_used.sum()), widths[-1])
    kept_count = min(column_count, is_used.sum())
    axes = np.zeros((predictor_count, column_count))
    axes[:, :kept_count] = np.linalg.eigh(correlations * np.outer(scales, scales))[1][:, ::-1][
        :, :kept_count
    ]
    transformation = scales[:, None] * axes

    covariances = np.zeros((submission_count, column_count**2))
    is_missing = ~has_value & is_used
    for pattern in np.unique(is_missing[is_missing.any(axis=1)], axis=0):
        rows, known = (is_missing == pattern).all(axis=1), ~pattern & is_used
        cross = correlations[np.ix_(known, pattern)]
        slopes = np.linalg.solve(
            correlations[np.ix_(known, known)] + _RIDGE * np.eye(known.sum()), cross
        )
        z_scores[np.ix_(rows, pattern)] = z_scores[np.ix_(rows, known)] @ slopes
        residual = correlations[np.ix_(pattern, pattern)] - cross.T @ slopes
        covariances[rows] = (transformation[pattern].T @ residual @ transformation[pattern]).ravel()
    coefficient_means = (means / stds * np.sqrt(shares)) @ axes
    return PredictorBasis(z_scores, has_value, transformation, coefficient_means, covariances)


def standardize_values(values: FloatArray) -> FloatArray:
    """Return the z-scores of the vector `values`, or zeros if it does not vary."""
    if len(values) < 2 or np.ptp(values) == 0:
        return np.zeros(len(values))
    scaled = (values - values.min()) / np.ptp(values)
    standardized: FloatArray = (scaled - scaled.mean()) / scaled.std()
    return standardized


def _estimate_correlations(z_scores: FloatArray, has_value: BoolArray) -> FloatArray:
    """Return a positive semidefinite matrix from each pair's rows in common."""
    counts = has_value.T.astype(float) @ has_value
    # One pseudo-observation of no correlation tempers a pair with few rows in common.
    products = np.clip(z_scores.T @ z_scores / (counts + 1), -1, 1)
    np.fill_diagonal(products, 1)
    eigenvalues, axes = np.linalg.eigh(products)
    correlations: FloatArray = axes * np.maximum(eigenvalues, 0) @ axes.T
    return correlations


def _find_copies(z_scores: FloatArray) -> BoolArray:
    """Return which columns equal an earlier one, up to sign."""
    products = z_scores.T @ z_scores / max(len(z_scores), 1)
    variances = np.diag(products)
    distances = variances[:, None] + variances - 2 * np.abs(products)
    is_copy: BoolArray = np.triu(distances < _COPY_TOLERANCE * variances, 1).any(axis=0)
    return is_copy

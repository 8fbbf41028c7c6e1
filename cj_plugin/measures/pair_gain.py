"""The expected gain from one more judgment of a pair.

A judgment with information w on the difference d = θi − θj reduces the scores' total variance by
w·‖cov(θ, d)‖² / (1 + w·var d). That alone favors close pairs, whose outcomes say little about the
spread of the scores and, without the predictions, look random. Two weights correct for this.
"""

from functools import reduce

import numpy as np

from cj_plugin.btl.arrays import FloatArray, IntArray
from cj_plugin.btl.likelihood import compute_mean_win_probability

_SPREAD_WEIGHT = 0.35
"""The relative gain for each logit between the two scores, which moves the best difference from 0
to about 1 logit. Without it the spread stays uncertain, and so does the reliability."""
_MIN_DISTANCE = 0.25
"""In logits. Less can be Monte Carlo error, which would sort a large batch into clusters."""
_JUDGES_ONLY_WEIGHT = 0.1
"""The relative gain for each squared logit by which the judges-only scores miss the difference.
With more, the choice of opponents would pull the judges-only scores towards the predictions."""
_REFRESH_FRACTION = 0.1
"""Pending pairs per submission after which the shared factors, such as the predictors' weights and
the group effects, are updated too. That takes a pass over all loadings."""
_MIN_GAIN = 1e-12
"""Keeps logarithms finite despite rounding errors."""


class GainModel:
    """A Gaussian approximation of the scores, which accounts for pairs that are being judged."""

    def __init__(
        self,
        scores: FloatArray,
        variances: FloatArray,
        loadings: FloatArray | None = None,
        judges_only_scores: FloatArray | None = None,
    ) -> None:
        """Start from the mean `scores`, with covariance diag(`variances`) + `loadings`·`loadings`ᵀ.

        `judges_only_scores`, on any scale, are needed where `scores` include predictions.
        """
        self.scores = scores
        self._variances = variances.astype(np.float32)
        self._set_loadings(np.zeros((len(scores), 0)) if loadings is None else loadings)
        self._judges_only_errors = (
            np.zeros(len(scores))
            if judges_only_scores is None
            else _remove_direction(scores, judges_only_scores)
        )

    def add_pending_pairs(self, first: IntArray, second: IntArray) -> None:
        """Reduce the uncertainty as if each pair (`first[i]`, `second[i]`) had been judged."""
        variance = self._variances[first] + self._variances[second]
        _, information = compute_mean_win_probability(
            self.scores[first] - self.scores[second], variance
        )
        contrasts = self._loadings[first] - self._loadings[second]
        self._factor_precision += (
            contrasts.T * (information / (1 + information * variance)) @ contrasts
        )
        self._pending_count += len(first)
        added_precision = np.bincount(
            np.concatenate([first, second]), np.concatenate([information, information])
        )
        (indices,) = added_precision.nonzero()
        shrinkage = 1 / (1 + self._variances[indices] * added_precision[indices])
        self._variances[indices] *= shrinkage
        self._judges_only_errors[indices] *= shrinkage
        self.uncertainties[indices] *= shrinkage**2
        for matrix in self._loadings, self._projected_loadings, self._gain_loadings:
            matrix[indices] *= shrinkage[:, None]
        if self._pending_count >= _REFRESH_FRACTION * len(self.scores):
            factor = np.linalg.cholesky(np.linalg.inv(self._factor_precision))
            self._set_loadings(self._loadings @ factor)

    def compute_gains(self, first: IntArray, partners: IntArray) -> FloatArray:
        """Return the positive gain of each pair, in shape (len(`first`), len(`partners`))."""
        indices, first_count = np.append(first, partners), len(first)
        loadings, variances = self._loadings[indices], self._variances[indices]

        def compute_pair_form(diagonal: FloatArray, matrix: FloatArray) -> FloatArray:
            """Return diagonalᵢ + diagonalⱼ + (Lᵢ − Lⱼ)·(matrixᵢ − matrixⱼ)."""
            diagonal = diagonal + np.einsum("nk,nk->n", loadings, matrix)
            cross_terms = (
                loadings[:first_count] @ matrix[first_count:].T
                + matrix[:first_count] @ loadings[first_count:].T
            )
            result: FloatArray = diagonal[:first_count, None] + diagonal[first_count:] - cross_terms
            return result

        variance = compute_pair_form(variances, loadings)
        squared_covariance = compute_pair_form(
            variances**2,
            self._gain_loadings[indices]
            + 2 * variances[:, None] * self._projected_loadings[indices],
        )
        difference = self.scores[first, None] - self.scores[partners]
        error = self._judges_only_errors[first, None] - self._judges_only_errors[partners]
        distance = np.maximum(np.abs(difference), _MIN_DISTANCE)
        weight = 1 + _SPREAD_WEIGHT * distance + _JUDGES_ONLY_WEIGHT * error**2
        _, information = compute_mean_win_probability(difference, variance)
        gains = weight * information * squared_covariance / (1 + information * variance)
        return np.maximum(gains, _MIN_GAIN)

    def _set_loadings(self, loadings: FloatArray) -> None:
        """Store `loadings`, whose factors are standard normal, and all that depends on them."""
        self._loadings = loadings.astype(np.float32)
        self._factor_precision, self._pending_count = np.eye(loadings.shape[1]), 0
        # Scaling all scores changes no correlation. `_SPREAD_WEIGHT` values that direction instead.
        self._projected_loadings = _remove_direction(loadings, self.scores).astype(np.float32)
        self._gain_loadings = self._loadings @ (self._loadings.T @ self._projected_loadings)
        low_rank_term = np.einsum("nk,nk->n", self._loadings, self._gain_loadings)
        self.uncertainties: FloatArray = np.maximum(self._variances**2 + low_rank_term, _MIN_GAIN)
        """‖cov(θ, θi)‖² for each submission i."""


class SummedGainModel:
    """The gain from a judgment that informs several scales at once, such as criteria."""

    def __init__(self, scores: FloatArray, terms: list[tuple[float, GainModel]]) -> None:
        """Sum the models in `terms` by their weights. `scores` say which submissions are close."""
        self.scores, self._terms = scores, terms

    @property
    def uncertainties(self) -> FloatArray:
        return reduce(np.add, (weight * model.uncertainties for weight, model in self._terms))

    def add_pending_pairs(self, first: IntArray, second: IntArray) -> None:
        """See `GainModel.add_pending_pairs`."""
        for _, model in self._terms:
            model.add_pending_pairs(first, second)

    def compute_gains(self, first: IntArray, partners: IntArray) -> FloatArray:
        """See `GainModel.compute_gains`."""
        gains = (weight * model.compute_gains(first, partners) for weight, model in self._terms)
        return reduce(np.add, gains)


def _remove_direction(values: FloatArray, direction: FloatArray) -> FloatArray:
    """Return `values`, a vector or a matrix of columns, less their projection on `direction`."""
    unit = direction / (np.linalg.norm(direction) + 1e-12)
    residuals: FloatArray = values - np.multiply.outer(unit, unit @ values)
    return residuals

"""The maximum-likelihood fit and the scale separation reliability that platforms show."""

from typing import NamedTuple

import numpy as np

from cj_plugin.btl.arrays import FloatArray
from cj_plugin.btl.comparisons import Comparisons
from cj_plugin.btl.likelihood import compute_win_probability

EPSILON = 0.3
"""The adjustment, in wins, that keeps the score of a perfect or zero record finite."""
_TOLERANCE = 2e-4
_ANDERSON_HISTORY = 8
MAX_ITERATIONS = 300
_MAX_SCORE_RANGE = 80
"""In logits. A wider range means that the scores are diverging."""
_DAMPING = 0.8
"""All scores are updated at once, so full Newton steps can oscillate."""


class MaximumLikelihoodFit(NamedTuple):
    """Centered scores and their standard errors."""

    scores: FloatArray
    standard_errors: FloatArray

    @property
    def ssr(self) -> float | None:
        """1 − mean(se²) / var(θ); None if the scores do not vary."""
        variance = self.scores.var(ddof=1)
        return float(1 - np.mean(self.standard_errors**2) / variance) if variance > 1e-6 else None


def fit_maximum_likelihood(
    comparisons: Comparisons, start: FloatArray | None = None, max_iterations: int = MAX_ITERATIONS
) -> MaximumLikelihoodFit | None:
    """Return the fit that R's `sirt::btm` converges to, or None if `max_iterations` find none.

    The graph of `comparisons` must be connected. `start` optionally holds initial scores in logits.
    Each iteration is a diagonal Newton step and centering, with Anderson acceleration because
    adaptively chosen pairs need hundreds of plain steps.
    """
    counts = comparisons.counts
    if comparisons.submission_count < 2 or not counts.all():
        return None
    wins = EPSILON + (counts - 2 * EPSILON) * comparisons.wins / counts
    loser_counts = np.bincount(comparisons.loser, minlength=comparisons.submission_count)
    scores = np.log(wins / (counts - wins)) if start is None else start
    scores = scores - scores.mean()
    # Ring buffers of the differences between successive iterates, and between their steps.
    iterate_changes, step_changes = np.empty((2, _ANDERSON_HISTORY, len(scores)))
    previous, change_count, gradient_offset = None, 0, wins - loser_counts
    for _ in range(max_iterations):
        probability = compute_win_probability(comparisons.compute_differences(scores))
        weight = probability * (1 - probability)
        information = comparisons.sum_by_submission(weight, weight) + 1e-12
        step = (
            gradient_offset - comparisons.sum_by_submission(probability, -probability)
        ) / information
        step -= step.sum() / len(step)
        max_step = np.abs(step).max()
        if max_step < _TOLERANCE:
            return MaximumLikelihoodFit(scores, information**-0.5)
        if scores.max() - scores.min() > _MAX_SCORE_RANGE:
            return None
        step *= _DAMPING / max(1, max_step)
        iterate = scores = scores + step
        if max_step > 1:
            previous, change_count = None, 0
            continue
        if previous:
            row, change_count = change_count % _ANDERSON_HISTORY, change_count + 1
            iterate_changes[row], step_changes[row] = iterate - previous[0], step - previous[1]
            correction = (
                _solve_least_squares(step_changes[:change_count], step)
                @ iterate_changes[:change_count]
            )
            scores = iterate - correction / max(1, np.abs(correction).max())
        previous = iterate, step
    return None


def _solve_least_squares(rows: FloatArray, target: FloatArray) -> FloatArray:
    """Return the coefficients of the combination of `rows` that is nearest to `target`."""
    gram = rows @ rows.T
    gram.flat[:: len(gram) + 1] += 1e-8 * gram.trace() + 1e-30
    coefficients: FloatArray = np.linalg.solve(gram, rows @ target)
    return coefficients

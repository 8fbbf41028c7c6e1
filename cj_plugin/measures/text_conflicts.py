"""Detects submissions on which the text's prediction and the judgments disagree."""

import numpy as np
from scipy.special import rel_entr

from cj_plugin.btl.arrays import FloatArray
from cj_plugin.btl.likelihood import compute_mean_win_probability
from cj_plugin.btl.posterior import Posterior

CONFLICT_Z = 1.8
"""About one submission in a hundred exceeds this when there is no conflict."""
STRONG_CONFLICT_Z = 2.2
COMPARISONS_TO_RESOLVE = 8


def compute_text_conflicts(posterior: Posterior) -> FloatArray:
    """Return a z-score per submission of `posterior`, positive if it wins more than predicted.

    It is the signed root of the binomial deviance of its wins against the same opponents, corrected
    for the residual variance of the predictions. It is 0 everywhere for a cold start.
    """
    comparisons, prior = posterior.comparisons, posterior.prior
    if not prior.has_predictions or not len(comparisons):
        return np.zeros(comparisons.submission_count)
    approximation, mean = posterior.approximation, posterior.mean
    predicted, residual_variance = approximation.predicted_scores, approximation.residual_std**2
    as_winner, winner_weight = compute_mean_win_probability(
        predicted[comparisons.winner] - mean[comparisons.loser],
        posterior.local_variance[comparisons.loser],
    )
    as_loser, loser_weight = compute_mean_win_probability(
        predicted[comparisons.loser] - mean[comparisons.winner],
        posterior.local_variance[comparisons.winner],
    )
    counts, wins = comparisons.counts, comparisons.wins
    expected_wins = np.clip(
        comparisons.sum_by_submission(as_winner, as_loser), 1e-9, np.maximum(counts - 1e-9, 1e-9)
    )
    deviance = 2 * (
        rel_entr(wins, expected_wins) + rel_entr(counts - wins, np.abs(counts - expected_wins))
    )
    dispersion = 1 + residual_variance * comparisons.sum_by_submission(winner_weight, loser_weight)
    z_scores: FloatArray = np.sign(wins - expected_wins) * np.sqrt(
        np.maximum(deviance, 0) / dispersion
    )
    return np.where(prior.informed & (counts > 0), z_scores, 0)

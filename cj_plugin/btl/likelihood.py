"""The Bradley-Terry-Luce likelihood: P(i beats j) = logistic(θi − θj), with scores θ in logits.

A tie counts as half a win for each side. The pair terms accept NumPy and JAX arrays. They take
strengths exp(θ), so that the sampler evaluates one exponential per submission, not per judgment.
"""

from types import ModuleType

import numpy as np

from cj_plugin.btl.arrays import ArrayT, FloatArray


def compute_win_probability(difference: FloatArray) -> FloatArray:
    """Return 1 / (1 + exp(−`difference`)) elementwise, without overflow."""
    probability: FloatArray = 0.5 + 0.5 * np.tanh(0.5 * difference)
    return probability


def compute_probit_attenuation(variance: FloatArray | float) -> FloatArray:
    """Return a, such that the mean of logistic(d) is about logistic(a × the mean of d).

    d is normal with `variance` (MacKay 1992).
    """
    attenuation: FloatArray = 1 / np.sqrt(1 + np.pi / 8 * variance)
    return attenuation


def compute_mean_win_probability(
    difference: FloatArray, variance: FloatArray | float
) -> tuple[FloatArray, FloatArray]:
    """Return the mean win probability and the judgment's Fisher information, elementwise.

    The score difference is normal with mean `difference` (logits) and `variance`.
    """
    attenuation = compute_probit_attenuation(variance)
    probability = compute_win_probability(attenuation * difference)
    return probability, attenuation * probability * (1 - probability)


def compute_negative_log_likelihood(
    difference: FloatArray, outcome: FloatArray | float
) -> FloatArray:
    """Return −log P(`outcome`) elementwise, for a winner who leads by `difference` logits."""
    # `np.logaddexp` is not vectorized, and takes several times as long.
    softplus = np.maximum(difference, 0) + np.log(1 + np.exp(-np.abs(difference)))
    terms: FloatArray = softplus - outcome * difference
    return terms


def compute_log_likelihood_ratio(
    probability: FloatArray, shift: FloatArray, outcome: FloatArray
) -> FloatArray:
    """Return the change in log P(`outcome`) when the winner's lead grows by `shift` logits.

    `probability` is the winner's before the shift. It and `shift` have shape (judgment_count,
    draw_count), and the result is summed over the judgments.
    """
    log_normalizers = np.log(1 - probability + probability * np.exp(shift))
    ratio: FloatArray = outcome @ shift - log_normalizers.sum(axis=0)
    return ratio


def compute_pair_log_normalizer(strength: ArrayT, opponent: ArrayT, xp: ModuleType) -> ArrayT:
    """Return log(`strength` + `opponent`), using the array module `xp` (`numpy` or `jax.numpy`).

    The log likelihood is the sum of score × wins over submissions, minus this term's sum over
    judgments.
    """
    log_normalizer: ArrayT = xp.log(strength + opponent)
    return log_normalizer


def compute_pair_win_probability(strength: ArrayT, opponent: ArrayT) -> ArrayT:
    """Return P(`strength` beats `opponent`), the log normalizer's derivative by log `strength`."""
    probability: ArrayT = strength / (strength + opponent)
    return probability

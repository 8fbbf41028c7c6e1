"""Judge-by-submission interaction: how well this panel's scores generalize to other judges.

Each judge perceives the shared scores plus an individual effect with ρ times their variance. Where
two judgments of a submission come from one judge, that effect does not average out, and the model
attributes it to quality. If c is the fraction of such pairs, the scores' squared correlation with
the shared scores is lower by the agreement factor 1 / (1 + ρ·c).

ρ is estimated from how much more the residuals correlate within a judge than between judges: on
the same submission, and on submissions with similar texts.
"""

from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy.sparse import csr_array
from scipy.special import softmax

from cj_plugin.btl.arrays import FloatArray
from cj_plugin.btl.comparisons import Comparisons
from cj_plugin.btl.likelihood import compute_mean_win_probability
from cj_plugin.btl.posterior import Posterior

RATIO_MEDIAN, RATIO_LOG_STD = 0.3, 1.0
"""The log-normal prior for ρ, near what real panels show."""
_Z_GRID = np.linspace(-3, 3, 41)
VARIANCE_RATIOS = RATIO_MEDIAN * np.exp(RATIO_LOG_STD * _Z_GRID)
_TEXT_FRACTIONS = np.array([0.1, 0.5, 0.9])[:, None]
"""The fractions of a judge effect that text features may explain, with a uniform prior."""
_QUANTILE_LEVELS = (np.arange(64) + 0.5) / 64
NO_DISCOUNT = np.ones(len(_QUANTILE_LEVELS))
"""The agreement factors of a panel without judge effects."""
_CHUNK_SIZE = 5000
_MAX_NOISE_STRIDE = 997
"""Bounds the random numbers that `draw_shared_scores` generates for each draw."""


class JudgeEffects(NamedTuple):
    """The posterior probability of each of `VARIANCE_RATIOS` (ρ), and the concentration c."""

    probabilities: FloatArray
    concentration: float


NO_JUDGE_EFFECTS = JudgeEffects(softmax(-0.5 * _Z_GRID**2), 0.0)
"""The prior of ρ, with a concentration that discounts nothing."""


class _CrossProducts(NamedTuple):
    """Sums of products over pairs of distinct judgments: within one judge, and overall."""

    within: float
    overall: float


def compute_agreement_factors(judge_effects: JudgeEffects) -> FloatArray:
    """Return equally probable values of the agreement factor that `judge_effects` imply."""
    probabilities, concentration = judge_effects
    ratios = np.exp(
        np.interp(
            _QUANTILE_LEVELS, np.cumsum(probabilities) - probabilities / 2, np.log(VARIANCE_RATIOS)
        )
    )
    factors: FloatArray = 1 / (1 + ratios * concentration)
    return factors


def estimate_judge_effects(posterior: Posterior) -> JudgeEffects:
    """Return the judge effects in `posterior`, from two moment estimates of ρ taken as normal.

    A single judge has none, because their effect cannot be separated from the shared scores.
    """
    comparisons, judge = posterior.comparisons, posterior.comparisons.judge
    if not len(judge) or not np.ptp(judge):
        return NO_JUDGE_EFFECTS
    residual, weight, discrimination = _compute_residuals(posterior)
    dispersion = np.mean(residual**2) / np.mean(weight) + 1e-3  # ties make it less than 1

    def estimate_ratio(
        observed: _CrossProducts, information: _CrossProducts
    ) -> tuple[float, float, float]:
        """Return the moment estimate of ρ, its sampling variance, and its information."""
        within_fraction = information.within / max(information.overall, 1e-9)
        effective_information = max(information.within * (1 - within_fraction), 1e-9)
        excess = (observed.within - within_fraction * observed.overall) / effective_information
        return (
            excess / posterior.population_variance,
            2 * (dispersion / posterior.population_variance) ** 2 / effective_information,
            effective_information,
        )

    cells, shape = (
        (np.tile(judge, 2), np.append(comparisons.winner, comparisons.loser)),
        (judge.max() + 1, comparisons.submission_count),
    )
    residual_matrix = csr_array((np.append(residual, -residual), cells), shape)
    weight_matrix = csr_array((np.tile(weight, 2), cells), shape)
    weight_products = _sum_cross_products(weight_matrix, 2 * weight @ weight)
    item_estimate, item_variance, information = estimate_ratio(
        _sum_cross_products(residual_matrix, 2 * residual @ residual), weight_products
    )
    concentration = max(weight_products.within, 0) / (weight_products.overall + 2 * weight @ weight)

    components = posterior.prior.text_components
    judge_information = np.bincount(judge, weight)
    if components.size:
        # A judge's effect reaches every submission through the feature coefficients, in proportion
        # to that judge's discrimination.
        judge_influence = judge_information * np.maximum(discrimination, 0.1)
        concentration = max(
            concentration, judge_influence @ judge_influence / judge_influence.sum() ** 2
        )
    apparent_ratios = VARIANCE_RATIOS / (1 + VARIANCE_RATIOS * concentration)
    log_probabilities = (
        -0.5 * _Z_GRID**2 - 0.5 * (item_estimate - apparent_ratios) ** 2 / item_variance
    )
    if components.size:
        squared_distances, similarity = _compute_contrast_moments(components, comparisons, weight)
        within, overall = _sum_cross_products(judge_information[:, None], weight @ weight)
        text_estimate, text_variance, text_information = estimate_ratio(
            _sum_cross_products(residual_matrix @ components, residual**2 @ squared_distances),
            _CrossProducts(similarity * within, similarity * overall),
        )
        overlap = min(1.0, information / text_information)
        expected = apparent_ratios * (_TEXT_FRACTIONS + (1 - _TEXT_FRACTIONS) * overlap)
        # A panel is a small sample of judges, so the variance grows with the estimate.
        variance = text_variance + concentration * expected**2 / 4
        log_likelihood = -0.5 * (text_estimate - expected) ** 2 / variance - 0.5 * np.log(variance)
        log_probabilities += np.logaddexp.reduce(log_likelihood, axis=0)
    probabilities = np.exp(log_probabilities - log_probabilities.max())
    return JudgeEffects(probabilities / probabilities.sum(), float(concentration))


def _compute_residuals(posterior: Posterior) -> tuple[FloatArray, FloatArray, FloatArray]:
    """Return each judgment's residual and information, and each judge's discrimination.

    Fitting the discrimination keeps a judge's consistency from being mistaken for an interaction.
    """
    comparisons, judge = posterior.comparisons, posterior.comparisons.judge
    difference_variance = 2 * float(posterior.local_variance.mean())
    difference, discrimination = (
        comparisons.compute_differences(posterior.mean),
        np.ones(judge.max() + 1),
    )
    for _ in range(4):  # Newton steps, under a standard normal prior about 1
        probability, weight = compute_mean_win_probability(
            discrimination[judge] * difference, difference_variance
        )
        gradient = (
            np.bincount(judge, (comparisons.outcome - probability) * difference)
            + 1
            - discrimination
        )
        discrimination += np.clip(
            gradient / (np.bincount(judge, weight * difference**2) + 1), -0.5, 0.5
        )
    return comparisons.outcome - probability, weight, discrimination


def _sum_cross_products(
    by_judge: csr_array | FloatArray, diagonal: FloatArray | float
) -> _CrossProducts:
    """Return the products from `by_judge`, which has a row of sums per judge, minus `diagonal`."""
    within, overall = (by_judge**2).sum(), (by_judge.sum(axis=0) ** 2).sum()
    return _CrossProducts(float(within - diagonal), float(overall - diagonal))


def _compute_contrast_moments(
    components: FloatArray, comparisons: Comparisons, weight: FloatArray
) -> tuple[FloatArray, float]:
    """Return the squared norm of each judgment's feature difference, and the weighted mean squared
    inner product of two distinct differences.
    """
    gram, chunks = np.zeros((components.shape[1],) * 2), []
    for start in range(0, len(comparisons), _CHUNK_SIZE):  # bounds memory use
        rows = slice(start, start + _CHUNK_SIZE)
        contrast = comparisons[rows].compute_differences(components)
        gram += contrast.T @ (weight[rows, None] * contrast)
        chunks.append(np.einsum("mk,mk->m", contrast, contrast))
    squared_distances = np.concatenate(chunks)
    products = np.square(gram).sum() - np.square(weight * squared_distances).sum()
    return squared_distances, float(products / max(weight.sum() ** 2 - weight @ weight, 1e-9))


def draw_shared_scores(posterior: Posterior, factor: float, draw_count: int) -> FloatArray:
    """Return `draw_count` equally weighted draws of the shared scores, one per row.

    They are draws of `posterior` plus normal noise for the judge effects that the agreement
    `factor` implies.
    """
    draws = posterior.resample_draws(draw_count)
    rng, std = np.random.default_rng(0), np.sqrt((1 - factor) * posterior.population_variance)
    # Each draw's noise is a window of one sequence. The windows overlap only in a large assignment.
    submission_count = draws.shape[1]
    stride = min(max(submission_count, 1), _MAX_NOISE_STRIDE)
    noise = float(std) * rng.standard_normal(draw_count * stride + submission_count, np.float32)
    draws += sliding_window_view(noise, submission_count)[::stride][:draw_count]
    return draws

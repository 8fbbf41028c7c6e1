"""Seeded assignments with known true scores, for tests and benchmarks."""

from typing import NamedTuple

import numpy as np

from cj_plugin.btl.comparisons import Comparisons
from cj_plugin.btl.hmc.sampler import Sampler
from cj_plugin.btl.priors import build_cold_prior
from cj_plugin.study.simulated_assignment import PredictionArrays

FEATURE_COUNT = 64


class SyntheticAssignment(NamedTuple):
    truth: np.ndarray
    predictions: PredictionArrays
    judgments: Comparisons


def simulate_judgments(truth, first, second, rng, judge_count=20):
    """Draw a Bradley-Terry-Luce judgment of each pair (`first[i]`, `second[i]`) from `truth`."""
    first_wins = rng.logistic(size=len(first)) < truth[first] - truth[second]
    winner, loser = np.where(first_wins, [first, second], [second, first])
    judge = np.arange(len(first)) % judge_count
    return Comparisons(len(truth), winner, loser, np.ones(len(first)), judge)


def draw_random_pairs(submission_count, pair_count, rng):
    """Return two index arrays of length `pair_count` that differ at every position."""
    first = rng.integers(submission_count, size=pair_count)
    return first, (first + rng.integers(1, submission_count, size=pair_count)) % submission_count


def generate_assignment(submission_count, judgment_count, seed=0, std=1.5, judge_count=20):
    """Generate true scores with `std` logits, predictions, and judgments of random pairs.

    The predicted scores explain 60% of the true variance, and the features another 12%.
    """
    rng = np.random.default_rng(seed)
    features = rng.standard_normal((submission_count, FEATURE_COUNT))
    features /= np.arange(1, FEATURE_COUNT + 1) ** 0.5
    signal, noise = rng.standard_normal((2, submission_count))
    feature_effect = features @ rng.standard_normal(FEATURE_COUNT)
    truth = (
        0.6**0.5 * signal + 0.12**0.5 * feature_effect / feature_effect.std() + 0.28**0.5 * noise
    )
    truth = std * (truth - truth.mean()) / truth.std()
    pairs = draw_random_pairs(submission_count, judgment_count, rng)
    judgments = simulate_judgments(truth, *pairs, rng, judge_count)
    return SyntheticAssignment(truth, PredictionArrays(0.6 * signal, features), judgments)


def fit_posterior(judgments, prior=None, min_draw_count=0, seed=0):
    """Sample the posterior of `judgments` with a new sampler. `prior` defaults to a cold start."""
    prior = prior or build_cold_prior(judgments.submission_count)
    return Sampler(seed).sample_posterior(
        prior, judgments, range(judgments.submission_count), min_draw_count
    )

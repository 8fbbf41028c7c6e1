import jax.numpy as jnp
import numpy as np
import pytest
from scipy.special import expit
from scipy.stats import norm

from cj_plugin.btl import likelihood


@pytest.mark.parametrize("xp", [np, jnp])
def test_pair_terms_give_the_logistic_likelihood_on_numpy_and_jax_arrays(xp):
    first, second = xp.exp(xp.array([1.0, -0.5]))
    probability = likelihood.compute_pair_win_probability(first, second)
    log_normalizer = likelihood.compute_pair_log_normalizer(first, second, xp)
    assert float(probability) == pytest.approx(expit(1.5), rel=1e-5)
    assert 1 - float(log_normalizer) == pytest.approx(np.log(expit(1.5)), rel=1e-5)


def test_a_tie_counts_as_half_a_win_for_each_side():
    expected = -0.5 * np.log(expit(1.5) * expit(-1.5))
    assert likelihood.compute_negative_log_likelihood(np.array(1.5), 0.5) == pytest.approx(expected)


def test_the_likelihood_ratio_is_the_difference_of_the_log_likelihoods():
    difference, shift = np.random.default_rng(0).normal(0, 3, (2, 3, 5))
    outcome = np.array([1, 0.5, 0.8])
    before, after = (
        likelihood.compute_negative_log_likelihood(values, outcome[:, None]).sum(axis=0)
        for values in (difference, difference + shift)
    )
    ratio = likelihood.compute_log_likelihood_ratio(expit(difference), shift, outcome)
    assert ratio == pytest.approx(before - after)


def test_the_mean_win_probability_is_close_to_the_integral():
    probability, _ = likelihood.compute_mean_win_probability(np.array(1.0), 2.0)
    assert probability == pytest.approx(norm(1, 2**0.5).expect(expit), abs=0.01)

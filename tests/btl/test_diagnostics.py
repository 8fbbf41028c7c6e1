import jax
import numpy as np
import pytest
from blackjax.diagnostics import effective_sample_size

from cj_plugin.btl.comparisons import Comparisons
from cj_plugin.btl.posterior import build_posterior
from cj_plugin.btl.priors import build_cold_prior

CHAIN_COUNT = 16


def simulate_chains(correlation, column_count=40, iteration_count=256):
    rng = np.random.default_rng(0)
    draws = rng.standard_normal((iteration_count, CHAIN_COUNT, column_count))
    for step in range(1, iteration_count):
        draws[step] = correlation * draws[step - 1] + (1 - correlation**2) ** 0.5 * draws[step]
    return draws + np.linspace(-3, 3, column_count)


def summarize_draws(draws):
    empty = Comparisons(draws.shape[2], *np.zeros((2, 0), int), np.zeros(0), np.zeros(0, int))
    flat = draws.reshape(-1, draws.shape[2]).astype(np.float32)
    prior = build_cold_prior(empty.submission_count)
    return build_posterior(
        prior,
        empty,
        flat,
        np.ones((len(flat), prior.layout.global_count)),
        chain_count=CHAIN_COUNT,
        divergence_count=0,
    )


def test_effective_sample_size_agrees_with_blackjax():
    draws = simulate_chains(0.5)
    expected = np.median(jax.jit(effective_sample_size)(draws.swapaxes(0, 1)))
    assert summarize_draws(draws).diagnostics.median_ess == pytest.approx(expected, rel=0.15)


def test_one_stuck_chain_fails_the_diagnostics():
    draws = simulate_chains(0)
    assert summarize_draws(draws).converged
    draws[:, 0, 7] += 2
    assert not summarize_draws(draws).converged

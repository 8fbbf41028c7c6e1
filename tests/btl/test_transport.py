"""Reweighted draws against new draws of the same posterior."""

from dataclasses import replace

import numpy as np
import pytest

from cj_plugin.btl.comparisons import Comparisons
from cj_plugin.btl.priors import build_cold_prior, build_fixed_prior, build_learned_prior
from tests.support.synthetic_data import fit_posterior, generate_assignment

DRAW_COUNT = 12_000
_, PREDICTIONS, JUDGMENTS = generate_assignment(30, 102, seed=8)
LACKS_TEXT = np.arange(30) < 4
PRIORS = {
    "texts": build_learned_prior(
        np.where(LACKS_TEXT, np.nan, PREDICTIONS.scores),
        np.where(LACKS_TEXT[:, None], np.nan, PREDICTIONS.features),
    ),
    "fixed-prior": build_fixed_prior(PREDICTIONS.scores),
    "groups": build_cold_prior(30).add_groups(np.arange(30) % 3),
    "a power of 2": replace(build_cold_prior(30), judgment_weight=2.0),
}


def change_outcomes(judgments):
    """Return `judgments` with two ties, and one whose winner and loser are exchanged."""
    winner, loser, outcome = (
        judgments.winner.copy(),
        judgments.loser.copy(),
        np.ones(len(judgments)),
    )
    winner[5], loser[5] = loser[5], winner[5]
    outcome[[20, 40]] = 0.5
    return Comparisons(30, winner, loser, outcome, judgments.judge)


@pytest.mark.parametrize("prior_name", PRIORS)
@pytest.mark.parametrize(
    "judgments", [JUDGMENTS, change_outcomes(JUDGMENTS[:93])], ids=["appended", "changed"]
)
def test_reweighted_draws_match_new_draws(prior_name, judgments):
    prior = PRIORS[prior_name]
    reweighted = fit_posterior(JUDGMENTS[:90], prior, DRAW_COUNT).reweight_draws(judgments)
    expected = fit_posterior(judgments, prior, DRAW_COUNT, seed=1)

    ess = 1 / (1 / reweighted.diagnostics.median_ess + 1 / expected.diagnostics.median_ess)
    assert ess > 1000
    errors = (reweighted.mean - expected.mean) * np.sqrt(ess / expected.variance)
    assert np.sqrt(np.mean(errors**2)) < 1.6
    variance = reweighted.weights @ (reweighted.draws - reweighted.mean) ** 2
    assert np.log(variance / expected.variance).mean() == pytest.approx(0, abs=0.05)
    assert reweighted.weights @ reweighted.squared_correlations == pytest.approx(
        expected.squared_correlations.mean(), abs=0.01
    )
    assert np.abs(reweighted.draws.mean(axis=1)).max() < 1e-4


def test_reweighting_in_steps_equals_reweighting_at_once():
    start = fit_posterior(JUDGMENTS[:90], PRIORS["texts"])
    stepwise = start.reweight_draws(JUDGMENTS[:95]).reweight_draws(JUDGMENTS)
    assert stepwise.mean == pytest.approx(start.reweight_draws(JUDGMENTS).mean, abs=1e-3)


def test_a_pair_with_many_judgments_is_reweighted_without_being_moved():
    judgments = generate_assignment(4, 401).judgments
    start = fit_posterior(judgments[:400])
    reweighted = start.reweight_draws(judgments)
    difference = start.draws[:, judgments.winner[-1]] - start.draws[:, judgments.loser[-1]]
    likelihood = 1 / (1 + np.exp(-difference))
    assert np.array_equal(reweighted.draws, start.draws)
    assert reweighted.weights == pytest.approx(likelihood / likelihood.sum(), rel=1e-4)

from dataclasses import replace

import jax
import numpy as np
import pytest
from numpyro.infer import MCMC, NUTS

from cj_plugin.btl.hmc.sampler import Sampler
from cj_plugin.btl.priors import build_cold_prior, build_fixed_prior, build_learned_prior
from tests.support import numpyro_models
from tests.support.synthetic_data import fit_posterior, generate_assignment

DRAW_COUNT = 8000


def build_problem(prior_name):
    """Return the prior, NumPyro's model with its arguments, and judgments that include ties."""
    _, predicted, judgments = generate_assignment(30, 120, seed=5)
    judgments = replace(judgments, outcome=np.where(np.arange(120) % 9, 1, 0.5))
    if prior_name == "fixed-prior":
        return (
            build_fixed_prior(predicted.scores),
            numpyro_models.sample_fixed_model,
            [predicted.scores],
            judgments,
        )
    if prior_name == "groups":
        # Three groups: two are well linked, and the third has two links.
        groups = np.arange(30) // 10
        is_link = (groups[judgments.winner] == 2) != (groups[judgments.loser] == 2)
        judgments = judgments[~is_link | (is_link.cumsum() <= 2)]
        prior = build_cold_prior(30).add_groups(groups)
        return prior, numpyro_models.sample_grouped_model, [groups], judgments
    lacks_text = np.arange(30) < 3
    predicted.scores[lacks_text], predicted.features[lacks_text] = np.nan, np.nan
    prior = build_learned_prior(predicted.scores, predicted.features)
    arguments = [prior.predictors.z_scores[:, 0], prior.text_components, lacks_text]
    return prior, numpyro_models.sample_learned_model, arguments, judgments


def assert_moments_match(mean, std, reference, ess):
    """Assert agreement within Monte Carlo error, both overall and for the worst score."""
    errors = (mean - reference.mean(axis=0)) / reference.std(axis=0) * np.sqrt(ess)
    assert np.sqrt(np.mean(errors**2)) < 1.5
    assert np.abs(errors).max() < 4
    ratios = np.log(std / reference.std(axis=0)) * np.sqrt(ess)
    assert abs(ratios.mean()) < 1
    assert np.abs(ratios).max() < 5


@pytest.mark.parametrize("prior_name", ["learned-prior", "fixed-prior", "groups"])
def test_means_stds_and_reliability_agree_with_nuts(prior_name):
    prior, model, arguments, judgments = build_problem(prior_name)
    # A weak link mixes more slowly in both samplers, so the same bounds need more draws.
    run_count = 4 if prior_name == "groups" else 1
    nuts = MCMC(
        NUTS(model, target_accept_prob=0.9),
        num_warmup=500,
        num_samples=run_count * DRAW_COUNT,
        progress_bar=False,
    )
    nuts.run(jax.random.key(0), *arguments, judgments.winner, judgments.loser, judgments.outcome)
    reference = np.asarray(nuts.get_samples()["scores"])

    posteriors = [fit_posterior(judgments, prior, DRAW_COUNT, seed) for seed in range(run_count)]

    assert all(posterior.converged for posterior in posteriors)
    mean, variance = np.mean([(p.mean, p.variance) for p in posteriors], axis=0)
    assert_moments_match(mean, np.sqrt(variance), reference, ess=DRAW_COUNT / 3)
    correlations = np.corrcoef(reference.mean(axis=0), reference[::4])[0, 1:]
    assert np.mean([p.squared_correlations.mean() for p in posteriors]) == pytest.approx(
        np.mean(correlations**2), abs=0.008
    )


@pytest.mark.parametrize("prior_name", ["learned-prior", "fixed-prior", "groups"])
def test_incremental_updates_match_a_single_fit(prior_name):
    prior, _, _, judgments = build_problem(prior_name)
    streams = []
    for seed in range(4 if prior_name == "groups" else 1):  # a weak link's tail is heavy
        sampler = Sampler(seed)
        for end in range(len(judgments) + 1):
            streamed = sampler.sample_posterior(prior, judgments[:end], range(30))
            assert streamed.converged
        streams.append(streamed)

    single = fit_posterior(judgments, prior, DRAW_COUNT, seed=1)

    mean, variance = np.mean(
        [(p.mean, p.weights @ (p.draws - p.mean) ** 2) for p in streams], axis=0
    )
    assert_moments_match(mean, np.sqrt(variance), single.draws, ess=400)
    for streamed in streams:
        assert streamed.weights @ streamed.squared_correlations == pytest.approx(
            single.squared_correlations.mean(), abs=0.02
        )

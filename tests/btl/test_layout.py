from dataclasses import replace

import numpy as np

from cj_plugin.btl.layout import ColumnBlock, Scale
from cj_plugin.btl.priors import build_cold_prior
from tests.support.synthetic_data import draw_random_pairs, fit_posterior, simulate_judgments


def test_a_new_block_with_its_own_scale_is_sampled_without_other_changes():
    rng, group = np.random.default_rng(0), np.arange(60) % 6
    truth = np.linspace(-2.5, 2.5, 6)[group]
    # Submission 0 is never compared, so only its group's effect can locate it.
    first, second = draw_random_pairs(59, 900, rng)
    judgments = simulate_judgments(truth, first + 1, second + 1, rng)
    scale = Scale(
        "sigma", 0.0, 1.0, is_logarithmic=True, initial_value=1.0, information_per_score=0.2
    )
    cold = build_cold_prior(60)
    prior = replace(
        cold,
        layout=replace(
            cold.layout, blocks=(*cold.layout.blocks, ColumnBlock("group", 6, 1.0, (scale,)))
        ),
        columns=np.column_stack([cold.columns, np.eye(6)[group]]),
    )

    posterior = fit_posterior(judgments, prior)

    assert posterior.converged
    assert abs(posterior.mean[0] - truth[0]) < 0.6
    assert 1.2 < posterior.hyperparameters.scales["sigma"] < 3
    assert posterior.hyperparameters.scales["tau"] < 0.5

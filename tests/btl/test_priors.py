import numpy as np
import pytest

from cj_plugin.btl.priors import build_fixed_prior, build_learned_prior
from tests.support.synthetic_data import fit_posterior, generate_assignment


def test_the_learned_prior_takes_predictions_on_any_scale():
    scores = generate_assignment(20, 0).predictions.scores
    assert build_learned_prior(scores).columns == pytest.approx(
        build_learned_prior(40 * scores + 7).columns
    )


def test_the_fixed_prior_centers_predictions_and_sets_missing_ones_to_zero():
    assert build_fixed_prior(np.array([1, 3, np.nan])).offset.tolist() == [-1, 1, 0]


def test_components_are_orthogonal_to_the_prediction_and_have_unit_variance():
    predicted = generate_assignment(50, 0).predictions
    features = predicted.features + 3 * predicted.scores[:, None]
    prior = build_learned_prior(predicted.scores, 1000 * features)
    assert np.abs(prior.predictors.z_scores[:, 0] @ prior.text_components).max() < 1e-6
    assert np.square(prior.text_components).sum(axis=1).mean() == pytest.approx(1)


def test_identical_predictions_and_texts_are_a_cold_start():
    assert not build_learned_prior(np.full(9, 0.3), np.ones((9, 5))).has_predictions


def test_a_submission_without_text_has_the_population_std():
    truth, predicted, judgments = generate_assignment(60, 900)
    predicted.scores[0], predicted.features[0] = np.nan, np.nan
    unjudged = judgments[(judgments.winner > 1) & (judgments.loser > 1)]
    posterior = fit_posterior(unjudged, build_learned_prior(predicted.scores, predicted.features))
    without_text, with_text = np.sqrt(posterior.variance[:2])
    assert without_text == pytest.approx(truth.std(), rel=0.2)
    assert with_text < 0.75 * without_text

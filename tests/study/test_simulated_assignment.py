import pytest

from cj_plugin.measures.reliability import compute_squared_correlation
from cj_plugin.study.designs import draw_true_scores
from cj_plugin.study.simulated_assignment import PredictionArrays


def test_synthetic_predictions_have_the_requested_squared_correlation():
    truth = draw_true_scores(50, seed=0)
    predictions = PredictionArrays.generate_synthetic(truth, 0.57, seed=0)
    assert compute_squared_correlation(predictions.scores, truth) == pytest.approx(0.57)

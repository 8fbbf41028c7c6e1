import numpy as np
import pytest

from cj_plugin.scoring.metrics import (
    compute_agreement,
    compute_length_controlled_correlation,
)


def test_qwk_preserves_distances_across_unused_levels():
    predicted, actual = np.array([0.0, 1, 4, 1]), np.array([0.0, 1, 4, 4])
    expected_disagreement = ((predicted[:, None] - actual) ** 2).mean()
    expected = 1 - ((predicted - actual) ** 2).mean() / expected_disagreement
    assert compute_agreement(predicted, actual)["qwk"] == pytest.approx(expected)


def test_a_length_predictor_has_near_zero_length_controlled_correlation():
    lengths, quality = np.random.default_rng(0).normal(size=(2, 2000))
    assert compute_length_controlled_correlation(lengths, lengths + quality, lengths) < 0.07
    assert compute_length_controlled_correlation(quality, lengths + quality, lengths) > 0.9

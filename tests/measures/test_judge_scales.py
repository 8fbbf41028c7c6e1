from dataclasses import replace

import numpy as np
import pytest

from cj_plugin.measures.judge_scales import find_dominant_judges, fit_judge_scale
from tests.support.machine_experiments import simulate_machine
from tests.support.synthetic_data import generate_assignment


def test_a_side_bias_is_estimated_and_kept_out_of_the_scale():
    rng = np.random.default_rng(0)
    truth = rng.standard_normal(40)
    scale = fit_judge_scale(*simulate_machine(truth, 1, 6000, rng))
    assert scale.side_bias == pytest.approx(1, abs=0.15)
    assert np.corrcoef(scale.scores, truth)[0, 1] > 0.99


@pytest.mark.parametrize(
    ("counts", "expected"),
    [
        ([300], []),
        ([100, 100, 100, 5], []),
        ([150, 150, 20], []),
        ([100, 60], []),
        ([10, 2], []),
        ([300, 1], [0]),
        ([20] * 5 + [100], [5]),
        ([200, 200] + [10] * 8, [0, 1]),
        ([60] + [20] * 10, []),
    ],
)
def test_only_a_judge_with_far_more_judgments_than_the_others_dominates(counts, expected):
    judgments = generate_assignment(30, sum(counts)).judgments
    judge = np.arange(len(counts)).repeat(counts)
    assert find_dominant_judges(replace(judgments, judge=judge)) == expected

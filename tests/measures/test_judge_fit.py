import numpy as np
import pytest

from cj_plugin.btl.comparisons import Comparisons, JudgmentMetadata
from cj_plugin.measures.judge_fit import compute_judge_measures
from tests.support.synthetic_data import draw_random_pairs, fit_posterior, generate_assignment


def test_only_random_side_biased_and_hasty_judges_are_flagged():
    rng = np.random.default_rng(1)
    truth, judge = generate_assignment(60, 0).truth, np.arange(900) % 12
    left, right = draw_random_pairs(60, 900, rng)
    difference = np.select([judge == 0, judge == 1], [0, 3], truth[left] - truth[right])
    left_won = rng.logistic(size=900) < difference
    judgments = Comparisons(
        60, *np.where(left_won, [left, right], [right, left]), np.ones(900), judge
    )
    seconds = np.where(judge == 2, 3, rng.uniform(20, 90, 900))
    seconds[judge == 3] = np.nan

    measures = compute_judge_measures(
        fit_posterior(judgments),
        judgments,
        JudgmentMetadata(tuple("abcdefghijklm"), left_won.astype(int), seconds),
    )

    flagged = {name: np.flatnonzero(raised).tolist() for name, raised in measures.flags.items()}
    assert flagged == {"misfit": [0, 1], "side-bias": [1], "hasty": [2]}
    assert measures.infit[2:12].mean() == pytest.approx(0.9, abs=0.12)
    assert measures.left_share[1] == pytest.approx(left_won[judge == 1].mean())
    assert measures.median_seconds[4] == pytest.approx(np.median(seconds[judge == 4]))
    assert np.isnan(measures.median_seconds[3])
    assert measures.judgment_counts.tolist() == [75] * 12 + [0]

import csv

import numpy as np
import pytest
from scipy.stats import spearmanr

from cj_plugin.btl.comparisons import Comparisons
from cj_plugin.measures.maximum_likelihood import fit_maximum_likelihood
from tests.support.datasets import read_real_judgments
from tests.support.synthetic_data import simulate_judgments


@pytest.mark.parametrize("name", ["Bisson2016_algebra", "Bramley2018_1a", "Jones2016b_realscripts"])
def test_scores_and_errors_match_sirt(shared, name):
    judgments, ids = read_real_judgments(name)
    with (shared / "judgments" / "sirt" / f"{name}.csv").open(encoding="utf-8") as file:
        rows = {row["individual"]: row for row in csv.DictReader(file)}
    theta, errors = np.array([[rows[i]["theta"], rows[i]["se.theta"]] for i in ids], float).T
    fit = fit_maximum_likelihood(judgments)
    assert spearmanr(fit.scores, theta).statistic > 0.999
    assert fit.standard_errors == pytest.approx(errors, rel=0.02)


def build_comparisons(submission_count, *pairs):
    return Comparisons(
        submission_count, *np.array(pairs).T, np.ones(len(pairs)), np.zeros(len(pairs), int)
    )


def test_two_submissions_have_the_adjusted_log_odds():
    fit = fit_maximum_likelihood(build_comparisons(2, *[(0, 1)] * 4))
    assert fit.scores[0] - fit.scores[1] == pytest.approx(np.log(3.7 / 0.3), abs=1e-3)


def test_there_is_no_ssr_without_variation_or_with_an_uncompared_submission():
    assert fit_maximum_likelihood(build_comparisons(3, (0, 1), (1, 2), (2, 0))).ssr is None
    assert fit_maximum_likelihood(build_comparisons(3, (0, 1), (1, 0))) is None


def test_the_fit_converges_on_a_chain_of_neighbors_despite_stalled_steps():
    rng = np.random.default_rng(165)
    truth = rng.normal(0, 1.5, 100)
    orders = np.argsort(truth + rng.normal(0, 0.05, (5, 100)))
    chain = simulate_judgments(truth, orders[:, :-1].ravel(), orders[:, 1:].ravel(), rng)
    assert 0.8 < fit_maximum_likelihood(chain).ssr < 1

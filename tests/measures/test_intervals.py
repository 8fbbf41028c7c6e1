import numpy as np

from cj_plugin.measures.intervals import compute_rank_interval, compute_ranks


def test_rank_intervals_span_only_the_submissions_that_overlap():
    draws = np.array([9, 0, 0, -9]) + np.random.default_rng(0).standard_normal((400, 4))
    best, worst = compute_rank_interval(draws, compute_ranks(draws.mean(axis=0)))
    assert (best.tolist(), worst.tolist()) == ([1, 2, 2, 4], [1, 3, 3, 4])

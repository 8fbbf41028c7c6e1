import numpy as np

from cj_plugin.btl.hmc.tiles import get_bucket_size, tile_comparisons
from tests.support.synthetic_data import simulate_judgments


def test_tiles_contain_every_judgment_and_an_anchor_does_not_pad_the_rest():
    submission_count, rng = 2000, np.random.default_rng(0)
    others = np.tile(np.arange(1, submission_count), 2)
    judgments = simulate_judgments(np.zeros(submission_count), np.zeros_like(others), others, rng)
    _, tiles, permutation = tile_comparisons(judgments)
    counts = np.zeros(get_bucket_size(submission_count))
    for start, pair_counts in zip(tiles.start, tiles.pair_counts, strict=True):
        counts[start : start + pair_counts.shape[1]] += pair_counts.sum(axis=0)
    assert np.array_equal(counts[permutation], judgments.counts)
    assert tiles.used_count * tiles.pair_counts[0].size < submission_count**2 / 10

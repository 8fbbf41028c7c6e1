import numpy as np
import pytest

from cj_plugin.measures.clusters import find_clusters
from tests.support.datasets import read_real_judgments
from tests.support.synthetic_data import draw_random_pairs, generate_assignment, simulate_judgments


@pytest.mark.parametrize(("group_count", "link_count"), [(2, 0), (2, 1), (2, 10), (5, 1), (5, 3)])
def test_groups_with_few_links_are_found_exactly(group_count, link_count):
    rng = np.random.default_rng(0)
    within = [
        20 * group + np.array(draw_random_pairs(20, 140, rng)) for group in range(group_count)
    ]
    starts = 20 * np.arange(group_count - 1).repeat(link_count)
    links = starts + rng.integers(20, size=(2, len(starts))) + [[0], [20]]
    judgments = simulate_judgments(np.zeros(20 * group_count), *np.hstack([*within, links]), rng)
    assert find_clusters(judgments).tolist() == np.arange(group_count).repeat(20).tolist()


@pytest.mark.parametrize("comparisons", [0, 1, 3, 5, 12])
def test_random_pairs_have_no_clusters(comparisons):
    for seed in range(10):
        judgments = generate_assignment(60, 30 * comparisons, seed).judgments
        assert not find_clusters(judgments).any()


@pytest.mark.parametrize("name", ["Bramley2018_1a", "Jones2013a_novice", "Pollitt2012a"])
def test_adaptive_logs_have_no_clusters(shared, name):
    assert not find_clusters(read_real_judgments(name)[0]).any()

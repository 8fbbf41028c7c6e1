from cj_plugin.scoring.datasets.essays import bin_score, split_essays
from cj_plugin.scoring.datasets.loading import read_essays
from cj_plugin.scoring.options import DatasetOptions


def test_split_sizes_and_score_bands_match_the_paper(training_table):
    parts = split_essays(read_essays(DatasetOptions([training_table])), [0.2, 0.2], seed=0)
    assert [len(part) for part in parts] == [72, 24, 24]
    assert len({essay for part in parts for essay in part}) == 120
    assert {bin_score(score, 2) for score in range(2, 13)} == {1, 2, 3, 4, 5, 6}
    assert {bin_score(score, 8) for score in range(25)} == {0, 1, 2, 3}

import pytest

from cj_plugin.errors import UserError
from cj_plugin.scoring.datasets.loading import read_essays
from cj_plugin.scoring.options import DatasetOptions


def test_table_dialects_give_the_same_essays(tmp_path):
    (tmp_path / "a.csv").write_text("text,score\none essay,1.5\nanother,2\n")
    clean = read_essays(DatasetOptions([tmp_path / "a.csv"]))
    (tmp_path / "a.csv").write_text("Class 4\n\nESSAY;Mark\none essay;1,5\n;\nanother;2\nlate;\n")
    saved = read_essays(DatasetOptions([tmp_path / "a.csv"]))
    assert [(e.text, e.score) for e in saved] == [(e.text, e.score) for e in clean]
    (tmp_path / "a.csv").write_text("text;score\none essay;1,5\nanother;1.200\n")
    with pytest.raises(UserError, match="line 3: the score is not a clear number"):
        read_essays(DatasetOptions([tmp_path / "a.csv"]))

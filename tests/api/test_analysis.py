import re
import subprocess
import sys
from itertools import combinations
from pathlib import Path

import pandas
import pytest

import cj_plugin
from cj_plugin.errors import UserError


def build_frame(submission_ids="abcdefghij", **columns):
    """Return each pair judged 3 times; the earlier id wins."""
    rows = [(judge, *pair) for judge in "xyz" for pair in combinations(submission_ids, 2)]
    return pandas.DataFrame(rows, columns=["judge", "winner", "loser"]).assign(**columns)


def test_importing_the_package_loads_no_third_party_library():
    code = "import sys; old = {*sys.modules}; import cj_plugin; print(*{*sys.modules} - old)"
    modules = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert {name.split(".")[0] for name in modules} - sys.stdlib_module_names == {"cj_plugin"}


def test_a_path_and_a_frame_give_the_results_of_the_command(cj, write_judgments):
    path = write_judgments(file_name="judgments.csv")
    expected = cj("analyse", path, "--json", "--target", "0.75")

    for judgments in (path, build_frame(), build_frame().to_dict("records")):
        results = cj_plugin.analyse_judgments(judgments, target_reliability=0.75)
        assert {row["submission_id"]: row for row in results.scores.to_dicts()} == expected.scores
        assert [results.estimate.model_dump(mode="json")] == expected.get_payloads(
            "reliability-estimated"
        )
    assert results.stop
    assert list(results.scores.to_pandas().submission_id) == list("abcdefghij")
    assert [judge.judgments for judge in results.judges] == [45, 45, 45]


def test_settings_take_python_values():
    frame = build_frame().rename(columns={"winner": "P", "loser": "Q"})
    results = cj_plugin.analyse_judgments(
        frame,
        column={"winner": "P", "loser": "Q"},
        exclude_judge="z",
        marks={"a": 9, "c": 7.5, "h": 3.5, "j": 2},
        mark_range={"min": 1, "max": 10},
        grades=[{"name": "fail", "min_mark": 1}, {"name": "pass", "min_mark": 5.5}],
    )
    assert results.estimate.uncounted == {"judge-excluded": 45}
    assert (results.scores[0].grade, results.scores[-1].grade) == ("pass", "fail")
    with pytest.raises(TypeError, match="'targt' is not a setting"):
        cj_plugin.analyse_judgments(frame, targt=0.8)


def test_several_assignments_must_be_chosen_by_id():
    frame = pandas.concat([build_frame(assignment="one"), build_frame("klm", assignment="two")])
    results = cj_plugin.analyse_judgments(frame)

    assert {key: len(item.scores) for key, item in results.assignments.items()} == {
        "one": 10,
        "two": 3,
    }
    with pytest.raises(UserError, match=r"2 assignments.*one, two"):
        _ = results.stop


def test_displays_show_the_summary_and_unused_rows_and_escape_ids():
    frame = build_frame(["<b>a</b>", *"bcdefghij"])
    frame.loc[len(frame)] = ["x", "b", "b"]
    results = cj_plugin.analyse_judgments(frame)

    assert len(results.problems) == 1
    for text in (repr(results), results._repr_html_(), results.render_report()):
        assert "The judges can stop." in text
        assert "line 137" in text
    assert "&lt;b&gt;a" in results._repr_html_()
    assert "<b>a" not in results._repr_html_()
    assert repr(results.scores[:2]).splitlines()[1].split()[0] == "<b>a</b>"


def test_the_documented_example_runs(capsys):
    page = (Path(__file__).parents[2] / "docs" / "python.md").read_text()
    (code,) = re.findall(r"(?s)```python\n(.*?)```", page)
    exec(code, variables := {})
    assert "The judges can stop." in capsys.readouterr().out
    assert variables["scores"].submission_id[0] == "a"

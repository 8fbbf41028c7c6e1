"""The file commands with plugins' predictors."""

import csv
import io

import pytest

from cj_plugin.plugins import manager
from cj_plugin.testing import Events, message
from tests.support.length_predictors import LengthScorer, NamedLength

TEXTS = {"a": "the longest of the texts", "b": "makes the scorer raise", "c": "short"}


@pytest.fixture(autouse=True)
def _install_predictors(tmp_path):
    """Register the predictors beside the installed plugins, and write the input files."""
    rows = "".join(f"{submission_id},{text}\n" for submission_id, text in TEXTS.items())
    (tmp_path / "essays.csv").write_text(f"submission_id,text\n{rows}")
    events = Events()
    submissions = [{"submission_id": key, "text": text} for key, text in TEXTS.items()]
    log = [events.created(submissions=submissions), events.judgment("a", "b")]
    (tmp_path / "log.jsonl").write_bytes(b"\n".join(message(event).value for event in log))
    plugins = {"length": LengthScorer("raise"), "named": NamedLength("short")}
    for name, plugin in plugins.items():
        manager.load_installed_manager().register(plugin, name)
    manager.load_plugins.cache_clear()
    yield
    for plugin in plugins.values():
        manager.load_installed_manager().unregister(plugin)
    manager.load_plugins.cache_clear()


@pytest.mark.parametrize("command", [("analyse", "--json"), ("replay",)], ids=lambda c: c[0])
def test_essay_that_raises_costs_only_its_own_prediction(cj, command):
    manager.load_installed_manager().get_plugin("named").trigger = "raise"
    result = cj(*command, "log.jsonl")
    assert result.get_payloads("reliability-estimated")[-1]["predictions"] == {
        "predicted": 2,
        "failed": 1,
    }
    assert TEXTS["b"] not in result.err


def test_score_leaves_out_only_the_essay_that_raises(cj):
    result = cj("score", "essays.csv")
    rows = list(csv.reader(io.StringIO(result.out)))
    assert [(key, float(score)) for key, score in rows[1:]] == [("a", 24), ("c", 5)]
    assert "b got no prediction" in result.err


def test_score_adds_a_column_for_each_named_predictor(cj):
    header, *rows = csv.reader(io.StringIO(cj("score", "essays.csv", "--named-scores").out))
    assert header == ["submission_id", "score", "named/n@1"]
    assert [[cell and float(cell) for cell in row[1:]] for row in rows] == [
        [24, 24],
        ["", 22],
        [5, ""],
    ]


@pytest.mark.parametrize("command", [("score", "essays.csv"), ("analyse", "log.jsonl")])
def test_misspelt_scorer_is_an_error_and_a_plugins_name_is_not(cj, command):
    assert cj(*command, "--scorer", "length").code == 0
    result = cj(*command, "--scorer", "lenght")
    assert result.code == 2
    assert "no scorer named 'lenght'" in result.err

"""docs/plugins.md: its predictor example runs, and it names every field of the hooks' types."""

import csv
import dataclasses
import io
import re
from pathlib import Path
from types import ModuleType

import pytest

from cj_plugin import predictions, views
from cj_plugin.events import decoding, incoming
from cj_plugin.plugins import manager
from cj_plugin.scoring import plugin as bundled_scorer
from cj_plugin.testing import Events, hooks_with, run

PAGE = (Path(__file__).parents[2] / "docs" / "plugins.md").read_text()


@pytest.fixture
def example_plugin():
    (source,) = re.findall(r"```py\n(.*?)```", PAGE, re.DOTALL)
    module = ModuleType("example")
    exec(source, vars(module))
    return module


def build_text(rank):
    """Return a text whose vocabulary and word length fall with `rank`, from 1 to 10."""
    return " ".join(f"{'w' * (11 - rank)}{index:02}" for index in range(44 - 4 * rank))


def test_example_gives_the_engine_two_predictors(example_plugin):
    events = Events()
    inputs = events.until_reliable(scorer="vocabulary") + [
        events.event("cj.submission-updated", submission_id=f"s{rank}", text=build_text(rank))
        for rank in range(1, 11)
    ]
    estimate = run(inputs, example_plugin).last()
    assert estimate.predictions == {"predicted": 10}
    assert [predictor.kind for predictor in estimate.predictors] == ["scorer"] * 2
    assert "example/word-length@1" in [predictor.name for predictor in estimate.predictors]
    assert all(predictor.squared_correlation.mean > 0.5 for predictor in estimate.predictors)


def test_evaluate_measures_the_example(example_plugin, cj, monkeypatch, tmp_path):
    monkeypatch.setattr(manager, "load_plugins", lambda: hooks_with(bundled_scorer, example_plugin))
    rows = "".join(f"{build_text(rank)},{11 - rank}\n" for rank in range(1, 11))
    (tmp_path / "marked.csv").write_text(f"text,score\n{rows}")
    result = cj("evaluate", "marked.csv", "--scorer", "vocabulary", "--named-scores")
    metrics = {row["scorer"]: row for row in csv.DictReader(io.StringIO(result.out))}
    assert list(metrics) == ["vocabulary", "example/word-length", "length only"]
    assert float(metrics["example/word-length"]["squared_correlation"]) == 1
    # The log of the vocabulary is the log of the marks plus a constant.
    assert float(metrics["vocabulary"]["squared_correlation"]) == pytest.approx(0.9057, abs=1e-4)
    assert metrics["vocabulary"]["seen_in_training"] == "unknown"
    misspelt = cj("evaluate", "marked.csv", "--scorer", "vocabluary")
    assert misspelt.code == 2
    assert "no scorer named 'vocabluary'" in misspelt.err


@pytest.mark.parametrize(
    "model",
    [
        decoding.Message,
        decoding.Origin,
        incoming.Judgment,
        incoming.PairRequest,
        views.Assignment,
        views.Estimate,
        predictions.ScoringRequest,
        predictions.SubmissionText,
        predictions.Prediction,
        predictions.NamedScore,
    ],
)
def test_every_public_field_is_documented(model):
    names = model.__dataclass_fields__ if dataclasses.is_dataclass(model) else model.model_fields
    assert [name for name in names if name[0] != "_" and f"`{name}`" not in PAGE] == []

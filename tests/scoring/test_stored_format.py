"""Scorer directory format 1, and the CSV headers.

Release 0.1.0 wrote `format-v1/`, from tiny random models. Never regenerate it with later code.
The cards' model paths were made relative before the predictions were recorded.
"""

import csv
import json
from pathlib import Path

import numpy as np
import pytest
import safetensors.numpy

from cj_plugin.scoring.card import read_card
from cj_plugin.scoring.recipes import RECIPES
from cj_plugin.scoring.scorer import Scorer
from cj_plugin.scoring.settings import ScoringSettings
from tests.support.synthetic_essays import build_request

DIRECTORY = Path(__file__).parent / "format-v1"
EXPECTED = json.loads((DIRECTORY / "expected.json").read_text())


@pytest.fixture(autouse=True)
def working_directory(monkeypatch):
    monkeypatch.chdir(DIRECTORY)


def load_scorer(name):
    return Scorer(Path(name), ScoringSettings(device="cpu", precision="float32"))


@pytest.mark.parametrize("name", EXPECTED["scorers"])
def test_a_released_scorer_gives_the_same_predictions_and_version(name):
    request = build_request(EXPECTED["texts"], prompt=EXPECTED["prompt"])
    predictions = load_scorer(name).predict(request)
    # The frozen encoder rounds to float16, which can differ by one unit between processors.
    tolerance = 1e-2 if name == "frozen" else 1e-4
    for actual, expected in zip(predictions, EXPECTED["scorers"][name], strict=True):
        assert actual.scorer_version == expected["scorer_version"]
        assert actual.score == pytest.approx(expected["score"], abs=tolerance)
        assert actual.features == pytest.approx(expected["features"], abs=tolerance)


@pytest.mark.parametrize("name", EXPECTED["scorers"])
def test_tensors_are_exported_under_the_released_keys(name):
    expected = safetensors.numpy.load_file(Path(name, "head.safetensors"))
    np.testing.assert_equal(load_scorer(name).model.export_tensors(), expected)


@pytest.mark.parametrize("name", EXPECTED["scorers"])
def test_a_card_is_serialized_with_the_released_keys(name):
    expected = json.loads(Path(name, "card.json").read_text())
    assert json.loads(read_card(Path(name)).model_dump_json()) == expected


@pytest.mark.parametrize("name", EXPECTED["recipes"])
def test_a_recipe_is_serialized_as_released(name):
    assert RECIPES[name].model_dump_json() == EXPECTED["recipes"][name]


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("score", ("--scorer", "frozen")),
        ("evaluate", ("--scorer", "frozen")),
        ("augment", ("--method", "duplicate")),
    ],
)
def test_a_command_prints_the_released_csv_header(run_command, name, options):
    rows = run_command(name, "essays.csv", *options)
    assert list(rows[0]) == next(csv.reader([EXPECTED["headers"][name]]))

"""Tests that need a GPU. The other scoring tests also use one, if it is available."""

import numpy as np
import pytest
import torch
from structlog.testing import capture_logs

from cj_plugin.scoring.card import BUNDLED_SCORER_DIRECTORY
from cj_plugin.scoring.scorer import Scorer
from cj_plugin.scoring.settings import ScoringSettings
from tests.support.scored_essays import load_essays
from tests.support.synthetic_essays import build_request

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="there is no GPU")


@pytest.fixture
def scoring_request(shared):
    return build_request(essay.text for essay in load_essays([shared / "asap" / "set1.tsv"], 64))


def predict_scores(scorer, request):
    return np.array([prediction.score for prediction in scorer.predict(request)])


def test_half_precision_on_a_gpu_agrees_with_float32_on_a_cpu(scoring_request):
    exact = Scorer(BUNDLED_SCORER_DIRECTORY, ScoringSettings(device="cpu", precision="float32"))
    fast = Scorer(BUNDLED_SCORER_DIRECTORY, ScoringSettings(device="cuda"))
    assert predict_scores(fast, scoring_request) == pytest.approx(
        predict_scores(exact, scoring_request), abs=0.02
    )


def test_every_text_is_scored_when_memory_really_runs_out(scoring_request):
    scorer = Scorer(BUNDLED_SCORER_DIRECTORY, ScoringSettings(device="cuda"))
    expected = predict_scores(scorer, scoring_request)
    torch.cuda.empty_cache()
    memory_limit = torch.cuda.memory_reserved() + 200 * 2**20
    torch.cuda.set_per_process_memory_fraction(memory_limit / torch.cuda.mem_get_info()[1])
    try:
        with capture_logs() as logs:
            actual = predict_scores(scorer, scoring_request)
    finally:
        torch.cuda.set_per_process_memory_fraction(1.0)
    assert any("out of GPU memory" in line["event"] for line in logs)
    assert actual == pytest.approx(expected, abs=0.02)

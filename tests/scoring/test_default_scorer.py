"""The bundled scorer, with its real encoder."""

import base64
import random
import string
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from cj_plugin.errors import UserError
from cj_plugin.predictions import UnreadableText
from cj_plugin.scoring import extras, plugin
from cj_plugin.scoring.backend.batching import DynamicBatcher
from cj_plugin.scoring.card import BUNDLED_SCORER_DIRECTORY, read_card
from cj_plugin.scoring.datasets.essays import hash_essay
from cj_plugin.scoring.recipes import RECIPES
from cj_plugin.scoring.registry import get_registry
from cj_plugin.scoring.scorer import Scorer
from cj_plugin.scoring.settings import ScoringSettings
from cj_plugin.scoring.text.preprocessing import preprocess_text
from cj_plugin.scoring.text.prose import is_prose
from cj_plugin.testing import hooks_with
from tests.support.bundled_heads import HEAD_NAMES
from tests.support.padded_texts import UNRELATED
from tests.support.scored_essays import load_essays
from tests.support.synthetic_essays import build_request, write_table

DUTCH = [
    "ja goed",
    "ik vind donor zijn goed want dan help je mensen en dat is goed en daarom moet het",
    "Elk jaar sterven ruim honderd patiënten terwijl ze op een orgaan wachten. Toch legt bijna de "
    "helft van de volwassenen geen keuze vast, meestal uit gemakzucht. Een stelsel waarin iedereen "
    "donor is, tenzij hij bezwaar maakt, redt dus levens zonder iemand te dwingen. Tegenstanders "
    "vrezen voor hun zelfbeschikking, maar weigeren kost slechts twee minuten.",
]


def predict_texts(texts, **settings):
    return hooks_with(plugin).predict_scores(build_request(texts, **settings))


def predict_scores(texts):
    return np.array([prediction.score for prediction in predict_texts(texts)])


@pytest.fixture(scope="module")
def held_out(shared):
    """Essays from the end of the hash order in which training samples them, and their scores."""
    essays = sorted(load_essays([shared / "asap" / "set5.tsv"]), key=hash_essay)[-30:]
    return essays, predict_scores([essay.text for essay in essays])


def test_the_bundled_scorer_was_built_by_the_default_recipe():
    assert read_card(BUNDLED_SCORER_DIRECTORY).recipe == RECIPES["default"]
    (prediction,) = predict_texts(DUTCH[:1])
    assert [head.name for head in prediction.heads] == list(HEAD_NAMES.values())
    assert prediction.heads[0].version.startswith("default-1-32e78814fe51-")  # as in release 0.1.0


def test_predictions_correlate_with_raters_on_a_logit_scale(held_out):
    essays, scores = held_out
    assert np.corrcoef(scores, [essay.score for essay in essays])[0, 1] > 0.7
    assert 0.4 < scores.std() < 0.9


def test_dutch_texts_are_ranked_by_quality():
    assert list(np.argsort(predict_scores(DUTCH))) == [0, 1, 2]


def test_the_fast_path_agrees_with_float32(held_out):
    essays, scores = held_out
    exact = Scorer(BUNDLED_SCORER_DIRECTORY, ScoringSettings(precision="float32"))
    exact_scores = [p.score for p in exact.predict(build_request(e.text for e in essays[:10]))]
    assert np.corrcoef(scores[:10], exact_scores)[0, 1] > 0.995


def test_a_text_that_is_not_prose_or_is_out_of_range_is_unreadable():
    rng = random.Random(0)
    invented_words = ["".join(rng.choices(string.ascii_lowercase, k=9)) for _ in range(4000)]
    texts = [
        DUTCH[2],
        base64.b64encode(b"%PDF-1.7" + rng.randbytes(6000)).decode(),
        "Name: A. Janssens\nClass: 4B",
        ", the ".join(invented_words[:1500]),
    ]
    assert is_prose(texts[3])
    results = hooks_with(plugin).run_scorer(build_request(texts))
    assert [r.submission_id for r in results if isinstance(r, UnreadableText)] == ["1", "2", "3"]


def test_unusual_texts_do_not_affect_other_predictions():
    unusual_texts = [
        "",
        "?",
        "x" * 100_001,
        "x" * 900,
        "Привет, это короткое сочинение 你好 مرحبا 😀 </s> <pad> \x00",
        "ha " * 30_000,
    ]
    batched = {p.submission_id: p for p in predict_texts([DUTCH[2], *unusual_texts])}
    assert sorted(batched) == ["0", "5", "6"]
    unbatched = predict_texts([DUTCH[2]])[0]
    tolerance = 1e-2 if unbatched.scorer_version.endswith("float16") else 0
    assert batched["0"].score == pytest.approx(unbatched.score, abs=tolerance)
    assert batched["0"].features == pytest.approx(unbatched.features, abs=tolerance)
    assert all(-3 < batched[key].score < unbatched.score for key in "56")


def test_concurrent_predictions_match_batched_predictions(held_out):
    essays, scores = held_out
    with ThreadPoolExecutor(3) as pool:
        unbatched = list(pool.map(lambda essay: predict_scores([essay.text])[0], essays[:6]))
    assert unbatched == pytest.approx(scores[:6], abs=1e-2)


def test_worker_preprocessing_and_dynamic_batching_preserve_predictions(held_out):
    request = build_request(essay.text for essay in held_out[0][:6])
    scorer = Scorer(BUNDLED_SCORER_DIRECTORY, ScoringSettings(device="cpu", precision="float32"))
    unbatched = scorer.predict(request)
    encoder = scorer.model.extractor.encoder
    scorer._on_gpu, encoder._batcher = True, DynamicBatcher(encoder._compute_text_means)
    for batched, single in zip(scorer.predict(request), unbatched, strict=True):
        assert batched.score == pytest.approx(single.score, abs=1e-3)
        assert batched.features == pytest.approx(single.features, abs=1e-3)


def test_the_end_of_a_long_essay_affects_its_features(held_out):
    start = " ".join(essay.text for essay in held_out[0][:6])
    assert len(start.split()) > 512
    # The endings have the same words, so only the encoder can tell them apart.
    one, other = predict_texts([f"{start} the dog bit the man", f"{start} the man bit the dog"])
    assert one.features[:128] != other.features[:128]


def test_an_event_cannot_name_a_directory_as_its_scorer():
    with pytest.raises(UserError, match="no scorer named"):
        predict_texts(DUTCH, scorer=str(BUNDLED_SCORER_DIRECTORY))


def test_score_prints_the_scores_and_names_the_texts_without_one(run_command, tmp_path):
    texts = {"=a": DUTCH[2], "b": "...", "c": "", "d": DUTCH[0]}
    rows = [{"submission_id": name, "text": text} for name, text in texts.items()]
    output_rows = run_command("score", write_table(tmp_path / "essays.csv", rows))
    scores = {row["submission_id"]: row["score"] for row in output_rows}
    assert list(scores) == ["'=a", "d"]
    assert float(scores["'=a"]) > float(scores["d"])
    assert "line 4" in run_command.stderr
    assert "b got no prediction" in run_command.stderr


def test_without_the_extra_the_hook_returns_none_and_score_raises(
    run_command, tmp_path, monkeypatch
):
    monkeypatch.setattr(extras, "find_spec", lambda _: None)
    assert predict_texts(DUTCH) is None
    with pytest.raises(UserError, match="`scorer` extra"):
        run_command("score", write_table(tmp_path / "e.csv", [{"id": 1, "text": "word"}]))


def test_score_leaves_out_a_passage_that_only_the_class_shows_to_be_off_topic(
    run_command, held_out, tmp_path
):
    essays, scores = held_out
    model = get_registry()._scorers["default"].model
    padded = [f"{essay.text} {UNRELATED[0]} {UNRELATED[3]}" for essay in essays]
    results = model.extractor.filter_texts([preprocess_text(t) for t in padded], model.filters)
    index = next(
        index
        for index, (essay, result) in enumerate(zip(essays, results, strict=True))
        if result.suspect_run and result.suspect_run.remaining_text.text == essay.preprocessed.text
    )
    texts = [padded[index], *(essay.text for essay in essays[-8:])]
    rows = [{"submission_id": number, "text": text} for number, text in enumerate(texts)]
    alone, in_class = (
        float(run_command("score", write_table(tmp_path / "essays.csv", selection))[0]["score"])
        for selection in (rows[:1], rows)
    )
    assert in_class == pytest.approx(scores[index], abs=1e-2)
    assert alone > in_class

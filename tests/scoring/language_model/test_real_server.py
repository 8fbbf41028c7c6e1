"""The plugin against llama.cpp. A model this small shows only the protocol and absence of harm."""

import csv
from importlib.resources import files

import pytest

from cj_plugin.predictions import PredictorUnavailableError
from cj_plugin.scoring.language_model import plugin
from cj_plugin.testing import Events, hooks_with, run
from tests.conftest import skip_or_fail
from tests.support.length_predictors import build_request
from tests.support.llama_server import MODEL, describe_missing_tools, start_llama_server


@pytest.fixture(scope="module")
def server_settings(tmp_path_factory):
    if reason := describe_missing_tools():
        skip_or_fail(reason)
    directory = tmp_path_factory.mktemp("llama")
    (directory / "key").write_text("test-key\n")
    with start_llama_server(directory, directory / "key") as url:
        yield {"url": url, "model": MODEL, "api_key_file": directory / "key", "concurrency": 1}


@pytest.fixture
def hooks(server_settings, configure_language_model):
    configure_language_model(**server_settings)
    return hooks_with(plugin)


def test_ratings_are_expectations_and_a_text_beyond_the_context_costs_only_its_own(hooks, logs):
    texts = ["i lik dog", "word " * 2000, "Libraries give everyone free access to knowledge."]
    first, last = hooks.predict_named_scores(build_request(texts, prompt="What do you value?"))
    assert (first.submission_id, last.submission_id) == ("text-0", "text-2")
    assert (first.name, first.version) == (MODEL, last.version)
    assert first.score != last.score
    assert all(1 < item.score < 9 and item.score % 1 for item in (first, last))
    assert [entry["reason"] for entry in logs] == ["the endpoint returned HTTP 400"]


def test_wrong_key_is_reported(hooks, configure_language_model, tmp_path):
    (tmp_path / "key").write_text("wrong")
    configure_language_model(api_key_file=tmp_path / "key")
    with pytest.raises(PredictorUnavailableError, match="HTTP 401"):
        hooks.predict_named_scores(build_request(["An essay."]))


def test_uninformative_ratings_do_not_raise_the_reliability_or_cause_a_stop(hooks):
    with (files("cj_plugin.analysis.demo") / "essays.csv").open(encoding="utf-8") as table:
        texts = [row["text"][:120] for row in csv.DictReader(table)][:16]
    events = Events()
    submissions = [{"submission_id": f"s{i}", "text": text} for i, text in enumerate(texts)]
    # The order of the judgments' true scores is unrelated to the texts.
    order = [f"s{7 * i % 16}" for i in range(16)]
    index_pairs = [sorted((i, (i + step) % 16)) for step in (3, 7) for i in range(16)]
    inputs = [
        events.created(submissions=submissions),
        *(events.judgment(order[i], order[j], f"t{(i + j) % 3}") for i, j in index_pairs),
    ]
    without_model, with_model = run(inputs), run(inputs, plugin)
    (predictor,) = with_model.last().predictors
    assert (predictor.kind, MODEL in predictor.name) == ("scorer", True)
    assert with_model.last().reliability.mean < without_model.last().reliability.mean + 0.05
    assert not with_model.stop

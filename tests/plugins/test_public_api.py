"""The names that the documentation of release 0.1.0 gives to plugin authors."""

import inspect
from dataclasses import FrozenInstanceError
from importlib import import_module

import pytest

from cj_plugin import hookspecs
from cj_plugin.hookspecs import hookimpl
from cj_plugin.policies.working_estimate import get_working_estimate
from cj_plugin.testing import Events, hooks_with, run

RELEASED_IMPORTS = {
    "cj_plugin.hookspecs": ["hookimpl"],
    "cj_plugin.events.decoding": ["Message", "make_event", "RejectedError"],
    "cj_plugin.events.incoming": ["Event", "Judgment", "PairRequest", "Settings"],
    "cj_plugin.events.outgoing": ["CustomEvent", "Reason"],
    "cj_plugin.views": ["Assignment", "Estimate"],
    "cj_plugin.predictions": ["ScoringRequest", "Prediction"],
    "cj_plugin.errors": ["FaultyRow", "UserError"],
    "cj_plugin.testing": ["Events", "message", "run", "hooks_with"],
}
RELEASED_METHODS = {
    "decode_event": ["message"],
    "read_export": ["path"],
    "predict_scores": ["request"],
    "assignment_created": ["assignment"],
    "judgment_recorded": ["assignment", "judgment"],
    "estimate_updated": ["assignment", "estimate"],
    "reasons_to_continue": ["assignment", "estimate"],
    "suggest_pairs": ["assignment", "estimate", "request"],
}


@pytest.mark.parametrize(("module_name", "names"), RELEASED_IMPORTS.items(), ids=RELEASED_IMPORTS)
def test_released_names_are_exported(module_name, names):
    module = import_module(module_name)
    assert set(names) <= set(module.__all__) <= set(vars(module))


@pytest.mark.parametrize(("name", "parameters"), RELEASED_METHODS.items(), ids=RELEASED_METHODS)
def test_released_dispatcher_method_and_its_hook_keep_their_parameters(name, parameters):
    assert list(inspect.signature(getattr(hooks_with(), name)).parameters) == parameters
    assert set(parameters) <= set(inspect.signature(getattr(hookspecs, f"cj_{name}")).parameters)


@pytest.fixture(scope="module")
def estimate():
    estimates = []

    class EstimateRecorder:
        @hookimpl
        def cj_estimate_updated(self, estimate):
            estimates.append(estimate)

    builder = Events()
    submissions = [
        {"submission_id": "a", "author_ids": ["ann"], "initial_score": 1},
        {"submission_id": "b", "initial_score": 0},
    ]
    run([builder.created(submissions=submissions), builder.judgment("a", "b")], EstimateRecorder())
    return estimates[-1]


def test_estimate_arrays_are_read_only(estimate):
    draws = get_working_estimate(estimate).posterior.draws
    for array in estimate.scores, estimate.comparison_counts, draws:
        with pytest.raises(ValueError, match="read-only"):
            array[0] = 0


def test_estimate_mappings_are_read_only(estimate):
    assert estimate.submission_indices == {"a": 0, "b": 1}
    assert estimate.indices_by_author == {"ann": {0}}
    for mapping in estimate.submission_indices, estimate.indices_by_author:
        with pytest.raises(TypeError, match="item assignment"):
            mapping["a"] = 1
    assert isinstance(estimate.indices_by_author["ann"], frozenset)
    assert isinstance(estimate.judge_ids, frozenset)


def test_estimate_fields_are_read_only(estimate):
    with pytest.raises(FrozenInstanceError):
        estimate.probability = 1

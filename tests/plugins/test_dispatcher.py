"""A hook that raises or returns an invalid value loses no event and causes no stop."""

import asyncio
import itertools
import sys
from types import SimpleNamespace

import pytest
from structlog.testing import capture_logs

from cj_plugin.errors import FaultyRow, UserError
from cj_plugin.events.outgoing import CustomEvent, Reason
from cj_plugin.hookspecs import hookimpl
from cj_plugin.plugins.dispatcher import HookDispatcher
from cj_plugin.plugins.manager import create_manager
from cj_plugin.predictions import Prediction
from cj_plugin.testing import Events, hooks_with, message, run

ESSAY = "a private sentence from an essay"
PLUGIN_COUNTER = itertools.count()


def create_plugin(hook, get_result, **options):
    """Return a plugin whose implementation of `hook` returns `get_result()`."""
    implementation = hookimpl(**options)(lambda: get_result())
    return SimpleNamespace(__name__=f"plugin-{next(PLUGIN_COUNTER)}", **{hook: implementation})


def raise_error(error_type=ValueError):
    raise error_type(ESSAY)


def raise_during_iteration():
    yield from ()
    raise KeyError(ESSAY)


FAILURES = {
    "raises": raise_error,
    "raises while iterated": raise_during_iteration,
    "exits": lambda: sys.exit(ESSAY),
    "is cancelled": lambda: raise_error(asyncio.CancelledError),
    "number": lambda: 42,
    "false": lambda: False,
    "text": lambda: ESSAY,
    "mapping": lambda: {"text": ESSAY},
    "list of text": lambda: [ESSAY],
    "list of wrong mappings": lambda: [{"text": ESSAY}],
}
parametrize_failures = pytest.mark.parametrize("failure", FAILURES.values(), ids=FAILURES)


@pytest.fixture
def logs():
    with capture_logs() as entries:
        yield entries
    assert ESSAY not in str(entries)


def run_without_essay_leak(*arguments):
    outcome = run(*arguments)
    assert not any(ESSAY in event.model_dump_json() for event in outcome)
    return outcome


def get_failed_hooks(logs):
    return {entry["hook"] for entry in logs if entry["event"] == "hook failed"}


def test_reliable_assignment_stops_without_plugins():
    assert run(Events().until_reliable()).stop


@parametrize_failures
def test_failing_decoder_rejects_only_its_message(failure, logs):
    class Decoder:
        @hookimpl
        def cj_decode_event(self, message):
            return failure() if message.key == b"own" else None

    created, *judgments = Events().until_reliable()
    outcome = run_without_essay_leak(
        [message(created), message(ESSAY, b"own"), *map(message, judgments)], Decoder()
    )
    assert len(outcome.all("cj.event-rejected")) == 1
    assert outcome.last().judgments == len(judgments)


@pytest.mark.parametrize(
    "hook", ["cj_assignment_created", "cj_judgment_recorded", "cj_estimate_updated"]
)
@pytest.mark.parametrize(
    "failure",
    [
        *FAILURES.values(),
        lambda: [CustomEvent(type="cj.stopping-recommended", data={"stop": True})],
        lambda: [{"type": "x.nan", "data": {"value": float("nan")}}],
        lambda: [CustomEvent(type="x.large", data={"text": "x" * 2**20})],
        lambda: itertools.repeat(CustomEvent(type="x.endless")),
    ],
    ids=[*FAILURES, "forges an event", "nan", "too large", "infinite"],
)
def test_failing_listener_is_logged_and_loses_no_other_event(hook, failure, logs):
    events = Events()
    inputs = [events.created("ab"), events.judgment("a", "b")]
    first, last = (create_plugin(hook, lambda: [CustomEvent(type="x.note")]) for _ in range(2))
    outcome = run_without_essay_leak(inputs, first, create_plugin(hook, failure), last)
    assert len(outcome.all("x.note")) == 2
    assert {event.type for event in outcome} == {"x.note"} | {event.type for event in run(inputs)}
    assert (outcome.last().judgments, outcome.stop) == (1, False)
    assert get_failed_hooks(logs) == {hook}


@parametrize_failures
def test_failing_stopping_condition_blocks_the_stop(failure, logs):
    outcome = run_without_essay_leak(
        Events().until_reliable(), create_plugin("cj_reasons_to_continue", failure)
    )
    assert (outcome.stop, outcome.reason_codes) == (False, ["hook-failed"])


def test_failing_stopping_condition_does_not_hide_another(logs):
    blocking_plugin = create_plugin(
        "cj_reasons_to_continue", lambda: [Reason(code="wait", message="Wait.")]
    )
    outcome = run(
        Events().until_reliable(),
        blocking_plugin,
        create_plugin("cj_reasons_to_continue", raise_error),
    )
    assert sorted(outcome.reason_codes) == ["hook-failed", "wait"]


def test_neither_a_wrapper_nor_blocking_the_core_causes_a_stop():
    class ReasonDiscardingWrapper:
        @hookimpl(wrapper=True)
        def cj_reasons_to_continue(self):
            yield
            return []

    manager = create_manager(ReasonDiscardingWrapper())
    manager.set_blocked("core")
    assert HookDispatcher(manager).has_implementation("cj_decode_event")
    outcome = run([Events().created("abc")], ReasonDiscardingWrapper())
    assert not outcome.stop
    assert outcome.reason_codes == run([Events().created("abc")]).reason_codes != []


def test_hook_arguments_are_immutable():
    immutable_fields = []

    class MutatingPlugin:
        @hookimpl
        def cj_reasons_to_continue(self, assignment, estimate):
            for target, name in (assignment.settings, "confidence"), (estimate, "reliability"):
                with pytest.raises((AttributeError, TypeError, ValueError)):
                    setattr(target, name, 0.01)
                immutable_fields.append(name)

    run([Events().created("abc")], MutatingPlugin())
    assert set(immutable_fields) == {"confidence", "reliability"}


def build_prediction(submission_id, score=1.0):
    return Prediction.model_construct(submission_id=submission_id, score=score, scorer_version="1")


@pytest.mark.parametrize(
    "failure",
    [
        *FAILURES.values(),
        lambda: [build_prediction("a", float("nan"))],
        lambda: [build_prediction("unknown")],
        lambda: itertools.repeat(build_prediction("a")),
    ],
    ids=[*FAILURES, "nan", "unknown submission", "infinite"],
)
def test_failing_scorer_falls_back_to_a_cold_start(failure, logs):
    events = Events()
    texts = [{"submission_id": name, "text": ESSAY} for name in "ab"]
    inputs = [events.created(submissions=texts), events.judgment("a", "b")]
    estimate = run_without_essay_leak(inputs, create_plugin("cj_predict_scores", failure)).last()
    assert (estimate.predictions["failed"], estimate.judgments) == (2, 1)
    assert get_failed_hooks(logs) == {"cj_predict_scores"}


def request_pairs(*plugins):
    events = Events()
    submissions = [{"submission_id": name, "author_ids": [name.upper()]} for name in "abcd"]
    request = events.event("cj.pairs-requested", judge_id="A", count=2)
    outcome = run_without_essay_leak([events.created(submissions=submissions), request], *plugins)
    return outcome.last("cj.pairs-suggested").pairs


def test_plugin_pairs_replace_the_built_in_pairs():
    assert request_pairs(create_plugin("cj_suggest_pairs", lambda: [("d", "b")])) == (("d", "b"),)


@pytest.mark.parametrize(
    "failure",
    [
        *FAILURES.values(),
        lambda: [("b", "b")],
        lambda: [("b", "unknown")],
        lambda: [("a", "b")],
        lambda: itertools.repeat(("b", "c")),
    ],
    ids=[*FAILURES, "itself", "unknown submission", "own work", "repeated"],
)
def test_built_in_policy_answers_when_suggesting_pairs_fails(failure, logs):
    pairs = request_pairs(create_plugin("cj_suggest_pairs", failure))
    assert len(pairs) == 2
    assert pairs == request_pairs()
    assert get_failed_hooks(logs) == {"cj_suggest_pairs"}


@pytest.mark.parametrize(
    "failure",
    [*FAILURES.values(), lambda: [FaultyRow("first", None)]],
    ids=[*FAILURES, "wrong faulty row"],
)
def test_failing_export_reader_raises_a_user_error(failure, logs, tmp_path):
    with pytest.raises(UserError, match=r"failed in cj_read_export|not valid") as error_info:
        hooks_with(create_plugin("cj_read_export", failure)).read_export(tmp_path / "export")
    assert ESSAY not in str(error_info.value)


class PathOnlyReader:
    """An export reader with the signature of release 0.1.0."""

    @hookimpl(tryfirst=True)
    def cj_read_export(self, path):
        return [Events(path.name).created()]


class ColumnReader:
    @hookimpl
    def cj_read_export(self, columns):
        return [Events("mapped").created(metadata=dict(columns))]


def test_reader_without_columns_argument_is_called_when_no_columns_are_named(tmp_path):
    (event,) = hooks_with(PathOnlyReader(), ColumnReader()).read_export(tmp_path / "export")
    assert event.subject == "export"


def test_reader_without_columns_argument_is_skipped_when_columns_are_named(tmp_path):
    columns = {"winner": "Chosen"}
    assert hooks_with(PathOnlyReader()).read_export_with_errors(tmp_path, columns) is None
    hooks = hooks_with(PathOnlyReader(), ColumnReader())
    (event,) = hooks.read_export_with_errors(tmp_path, columns).events
    assert (event.subject, event.data.metadata) == ("mapped", columns)
    assert not hooks.failure_counts

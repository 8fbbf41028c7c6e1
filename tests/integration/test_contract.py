"""The event contract, which the Kafka service and the HTTP service must both meet."""

import pytest

from cj_plugin.testing import Events
from tests.support.deployment import Deployment, wait_until
from tests.support.http_deployment import HttpDeployment

PLUGIN = "tests.soak.receipts"


@pytest.fixture(scope="module", params=["kafka", "http"])
def platform(request, tmp_path_factory):
    directory = tmp_path_factory.mktemp(request.param)
    if request.param == "http":
        with HttpDeployment(directory, PLUGIN) as deployment:
            yield deployment.start_service()
        return
    with Deployment(request.getfixturevalue("broker"), directory).create_topics() as deployment:
        deployment.install_plugin(PLUGIN)
        for process in [deployment.start_process(command) for command in ("serve", "worker")]:
            process.wait_until_ready()
        yield deployment


def wait_for_final_scores(platform, subject, count=1):
    def get_final_scores():
        payloads = platform.estimates.get_events("cj.scores-updated", subject)
        return [payload for payload in payloads if payload["final"]][count - 1 :]

    return wait_until(get_final_scores)[0]


def wait_for_rejection(platform, event):
    def find_rejections():
        rejections = platform.rejected.get_events(subject=event.subject)
        return [rejection for rejection in rejections if rejection["id"] == event.id]

    return wait_until(find_rejections)[0]


def test_duplicates_corrections_and_exclusions_give_exact_counts(platform):
    events = Events("counts")
    first = events.judgment("a", "b")
    platform.send_events(
        first,  # before the creation
        events.created("abcd"),
        first,
        events.judgment("a", "c", judgment_id="corrected"),
        events.judgment("c", "b", judgment_id="corrected"),
        events.event("cj.judgment-retracted", judgment_id="retracted"),
        events.judgment("a", "c", judgment_id="retracted"),
        events.judgment("a", "c", "excluded judge"),
        events.event("cj.judge-excluded", judge_id="excluded judge"),
        events.judgment("a", "d"),
        events.event("cj.submission-withdrawn", submission_id="d"),
        events.judgment("a", "missing"),
        events.event("cj.assignment-closed"),
    )
    scores = wait_for_final_scores(platform, "counts")["scores"]
    assert {row["submission_id"]: row["comparisons"] for row in scores} == {"a": 1, "b": 2, "c": 1}
    uncounted = {"retracted": 1, "judge-excluded": 1, "withdrawn": 1}
    platform.wait_for_estimate("counts", judgments=2, pending=1, uncounted=uncounted)


def test_texts_are_scored_even_if_they_precede_the_creation(platform):
    events = Events("texts")
    platform.send_events(
        events.event("cj.submission-added", submission_id="a", text="An early essay."),
        events.created(submissions=[{"submission_id": "b", "text": "A second essay."}]),
        events.event("cj.submission-added", submission_id="c"),
    )
    platform.wait_for_estimate("texts", predictions={"predicted": 2, "no-text": 1})


def test_a_stop_is_recommended_and_then_withdrawn_for_a_late_submission(platform):
    events = Events("stop")
    platform.send_events(*events.until_reliable())
    platform.wait_for_estimate("stop", lambda e: e["recommendation"]["stop"], judgments=135)
    platform.send_events(events.event("cj.submission-added", submission_id="late"))
    platform.wait_for_estimate("stop", lambda e: not e["recommendation"]["stop"], submissions=11)


def test_a_pair_request_is_answered_without_the_judges_own_work(platform):
    events = Events("pairs")
    own_work = events.event("cj.submission-added", submission_id="c", author_ids=["t"])
    request = events.event("cj.pairs-requested", judge_id="t", count=1)
    platform.send_events(events.created("ab"), own_work, request, request)
    (answer,) = wait_until(lambda: platform.estimates.get_events("cj.pairs-suggested", "pairs"))
    assert (answer["request_id"], sorted(answer["pairs"][0])) == (request.id, ["a", "b"])


def test_a_closed_assignment_repeats_its_results_and_a_deleted_one_rejects_events(platform):
    events = Events("closed")
    late, too_late = events.judgment("b", "a"), events.judgment("b", "a")
    platform.send_events(
        events.created("ab"), events.judgment("a", "b"), events.event("cj.assignment-closed"), late
    )
    final_scores = wait_for_final_scores(platform, "closed")
    assert "closed" in wait_for_rejection(platform, late)["reason"]

    platform.send_events(events.event("cj.results-requested"))
    assert wait_for_final_scores(platform, "closed", 2) == final_scores
    platform.send_events(events.event("cj.assignment-deleted"), too_late)
    assert "deleted" in wait_for_rejection(platform, too_late)["reason"]

from cj_adapters.service.scoring_queue import ScoringTask
from cj_adapters.service.scoring_scheduler import ScoringScheduler
from cj_adapters.service.settings import WorkerSettings
from cj_plugin.plugins.predictors import PredictionResult
from cj_plugin.predictions import ScoringRequest, SubmissionText


def create_scheduler(*isolated_indices):
    """Return a scheduler with a task of its own assignment for each of `isolated_indices`."""
    scheduler = ScoringScheduler(lambda *_: PredictionResult(), WorkerSettings(threads=8))
    for source, isolated_index in enumerate(isolated_indices):
        texts = [SubmissionText(submission_id="s", text="text")]
        request = ScoringRequest(assignment_id=str(source), texts=texts)
        scheduler.queue.add_task(ScoringTask(source, request, isolated_index=isolated_index))
    return scheduler


def list_concurrent_sources(scheduler, **options):
    rounds = []
    while True:
        scheduler.start_calls(lambda tasks: rounds.append([t.source for t in tasks]), **options)
        if not scheduler:
            return rounds
        while scheduler:
            scheduler.wait_for_call(1)
            scheduler.collect_replies()


def test_an_isolated_task_runs_with_no_other():
    scheduler = create_scheduler(None, None, 0, 0, None, None)
    assert list_concurrent_sources(scheduler) == [[0, 1], [2], [3], [4, 5]]


def test_no_call_starts_without_capacity():
    scheduler = create_scheduler(None, None, None)
    rounds = list_concurrent_sources(scheduler, has_capacity=lambda tasks: len(tasks) < 2)
    assert rounds == [[0, 1], [2]]

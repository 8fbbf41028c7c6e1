from cj_adapters.service.scoring_queue import (
    RoundRobinQueue,
    ScoringTask,
    create_retry_tasks,
    merge_tasks,
)
from cj_plugin.predictions import ScoringRequest, SubmissionText


def create_request(assignment_id, submission_ids, text="text", **settings):
    texts = [
        SubmissionText(submission_id=str(submission_id), text=text)
        for submission_id in submission_ids
    ]
    return ScoringRequest(assignment_id=assignment_id, texts=texts, **settings)


def create_queue(*requests):
    queue = RoundRobinQueue()
    for index, item in enumerate(requests):
        queue.add_task(ScoringTask(index, item))
    return queue


def drain_queue(queue, now=0):
    batches = map(merge_tasks, iter(lambda: queue.pop_batch(now), []))
    return [(batch.assignment_id, len(batch.texts)) for batch in batches]


def test_assignments_are_scheduled_round_robin_and_single_texts_are_batched():
    queue = create_queue(
        *[create_request("huge", range(16))] * 3, *(create_request("class", [n]) for n in range(20))
    )
    assert queue.text_count == 68
    assert drain_queue(queue) == [
        ("huge", 16),
        ("class", 16),
        ("huge", 16),
        ("class", 4),
        ("huge", 16),
    ]
    assert queue.text_count == 0


def test_two_versions_of_a_text_or_of_the_settings_never_share_a_batch():
    queue = create_queue(
        create_request("a", [1]),
        create_request("a", [1], "new"),
        create_request("a", [2], language="nl"),
    )
    assert drain_queue(queue) == [("a", 1)] * 3


def test_failed_texts_are_retried_later_and_individually_without_blocking_others():
    queue = create_queue(create_request("a", range(3)), create_request("b", range(2)))
    for task in create_retry_tasks(queue.pop_batch(0)[0], not_before=10):
        queue.add_task(task)
    assert drain_queue(queue, now=9) == [("b", 2)]
    assert drain_queue(queue, now=10) == [("a", 1)] * 3


def test_the_tasks_of_a_revoked_partition_are_dropped():
    queue = create_queue(
        create_request("a", [1]), create_request("a", [2, 3]), create_request("b", [4])
    )
    queue.retain_tasks(lambda source: source == 1)
    assert drain_queue(queue) == [("a", 2)]

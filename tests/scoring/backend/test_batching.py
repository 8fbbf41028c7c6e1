import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
import torch

from cj_plugin.scoring.backend.batching import DynamicBatcher, TokenBudget


def test_batches_group_similar_lengths_within_the_token_budget():
    batches = []
    lengths = [10, 50, 10, 50, 10, 200]
    results = TokenBudget(100).map_batches(
        lambda b: batches.append(b) or [-n for n in b], lengths, lengths
    )
    assert batches == [[200], [50, 50], [10, 10, 10]]
    assert results == [-n for n in lengths]


def test_running_out_of_memory_shrinks_the_batches_and_loses_nothing():
    def process_batch(batch):
        if len(batch) > 3:
            raise torch.OutOfMemoryError
        return batch

    assert TokenBudget(1000).map_batches(process_batch, range(40), [10] * 40) == list(range(40))


def test_an_item_that_cannot_fit_alone_is_an_error_and_not_a_loop():
    def process_batch(_):
        raise torch.OutOfMemoryError

    with pytest.raises(torch.OutOfMemoryError):
        TokenBudget(1000).map_batches(process_batch, range(4), [10] * 4)


def test_pending_calls_are_batched_and_an_exception_reaches_only_its_caller():
    runs, release = [], threading.Event()

    def process_batch(items):
        runs.append(sorted(items))
        release.wait(30)
        return [12 // item for item in items]

    batcher = DynamicBatcher(process_batch)
    with ThreadPoolExecutor(4) as pool:
        first = pool.submit(batcher, [1])
        while not runs:
            time.sleep(0.01)
        second, failing, third = (pool.submit(batcher, items) for items in ([2, 3], [0], [4]))
        while len(batcher._pending_calls) < 3:
            time.sleep(0.01)
        release.set()
    assert runs[:2] == [[1], [0, 2, 3, 4]]
    assert (first.result(), second.result(), third.result()) == ([12], [6, 4], [3])
    assert isinstance(failing.exception(), ZeroDivisionError)

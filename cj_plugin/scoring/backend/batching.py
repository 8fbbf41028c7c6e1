"""Batching by token count and across threads, with recovery from out-of-memory errors."""

import threading
from collections.abc import Callable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from functools import cache
from typing import Generic, TypeVar

import structlog
import torch

log = structlog.get_logger()
Item = TypeVar("Item")
Result = TypeVar("Result")


def map_in_parallel(function: Callable[[Item], Result], items: Sequence[Item]) -> list[Result]:
    """Apply `function` to `items`, one per core, which is faster than intra-op parallelism."""
    return list(_get_thread_pool().map(function, items))


@cache
def _get_thread_pool() -> ThreadPoolExecutor:
    def limit_torch_threads() -> None:
        torch.get_num_threads()  # a thread's first call would reset an earlier setting
        torch.set_num_threads(1)

    return ThreadPoolExecutor(torch.get_num_threads(), "scoring", limit_torch_threads)


class TokenBudget:
    """The maximum tokens in a batch, padding included. An out-of-memory error lowers it."""

    RECOVERY_FACTOR = 1.01
    """A memory shortage may be transient, so each successful batch raises the budget again."""

    def __init__(self, tokens: int) -> None:
        self.tokens = self._max_tokens = float(tokens)

    def map_batches(
        self,
        function: Callable[[list[Item]], Sequence[Result]],
        items: Sequence[Item],
        lengths: Sequence[int],
    ) -> list[Result]:
        """Return the result of `function` for each of `items`, in order.

        Items are batched with others of similar `lengths`, which are in tokens.
        """
        longest_first = sorted(range(len(items)), key=lambda i: -lengths[i])
        results: dict[int, Result] = {}
        while len(results) < len(items):
            length = max(1, lengths[longest_first[len(results)]])
            batch_size = max(1, int(self.tokens // length))
            batch = longest_first[len(results) : len(results) + batch_size]
            try:
                results.update(zip(batch, function([items[i] for i in batch]), strict=True))
                self.tokens = min(self._max_tokens, self.tokens * self.RECOVERY_FACTOR)
                continue
            except torch.OutOfMemoryError:
                if len(batch) == 1:
                    raise
            # The traceback references the failed batch's tensors until the handler exits.
            torch.cuda.empty_cache()
            self.tokens = len(batch) * length / 2
            log.warning("out of GPU memory; batches are now smaller", tokens=int(self.tokens))
        return [results[i] for i in range(len(items))]


class DynamicBatcher(Generic[Item, Result]):
    """Runs one batch at a time. Calls that arrive meanwhile are merged into the next batch."""

    def __init__(self, function: Callable[[list[Item]], Sequence[Result]]) -> None:
        self._function = function
        self._condition = threading.Condition()
        self._is_running = False
        self._pending_calls: list[tuple[Sequence[Item], Future[Sequence[Result]]]] = []

    def __call__(self, items: Sequence[Item]) -> Sequence[Result]:
        """Return the results for `items`. Another caller's exception is not propagated."""
        future: Future[Sequence[Result]] = Future()
        with self._condition:
            self._pending_calls.append((items, future))
            self._condition.wait_for(lambda: future.done() or not self._is_running)
            if future.done():
                return future.result()
            self._is_running, calls, self._pending_calls = True, self._pending_calls, []
        try:
            self._run_calls(calls)
        finally:
            for _, pending_future in calls:
                pending_future.cancel()  # only an interrupt leaves a future pending
            with self._condition:
                self._is_running = False
                self._condition.notify_all()
        return future.result()

    def _run_calls(self, calls: list[tuple[Sequence[Item], Future[Sequence[Result]]]]) -> None:
        try:
            results = self._function([item for items, _ in calls for item in items])
        except Exception as error:
            if len(calls) == 1:
                calls[0][1].set_exception(error)
                return
        else:
            for items, future in calls:
                future.set_result(results[: len(items)])
                results = results[len(items) :]
            return
        for call in calls:
            self._run_calls([call])

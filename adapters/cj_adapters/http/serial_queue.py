"""A bounded queue for slow work that must stay off the event loop."""

import asyncio
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from http import HTTPStatus
from typing import TypeVar

from cj_adapters.http.problems import ProblemError

T = TypeVar("T")


class SerialQueue:
    """Runs calls in turn on one thread, and refuses more than `max_calls` of these `noun`."""

    def __init__(self, noun: str, max_calls: int) -> None:
        self._noun = noun
        self._max_calls = max_calls
        self._call_count = 0
        self._executor = ThreadPoolExecutor(1, noun)

    async def run_call(self, function: Callable[[], T]) -> T:
        """Return the result of `function`, or raise `ProblemError` if the queue is full."""
        if self._call_count >= self._max_calls:
            detail = f"Past the limit of {self._max_calls} {self._noun} in progress."
            raise ProblemError(HTTPStatus.TOO_MANY_REQUESTS, detail)
        self._call_count += 1
        try:
            return await asyncio.wrap_future(self._executor.submit(function))
        finally:
            self._call_count -= 1

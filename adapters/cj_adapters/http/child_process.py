"""A child process, for work that could crash, hang, or hold the GIL that requests need."""

import os
import sys
from collections.abc import Callable
from concurrent.futures import BrokenExecutor
from functools import cache
from threading import Lock
from typing import Any, TypeVar

from cj_plugin.runtime.logs import configure_logging
from cj_plugin.runtime.process_pool import create_process_pool

T = TypeVar("T")

_NICENESS = 5
"""Requests come first, but on a busy machine the child still gets a third of an equal share."""


class ChildProcess:
    """Runs one call at a time, each for at most `timeout` seconds. It starts on first use."""

    def __init__(self, timeout: float) -> None:
        # loky's tracker removes the pool's semaphores after this process has exited. Its warning
        # that it has done so is not JSON, and calls for no action.
        os.environ.setdefault("PYTHONWARNINGS", "ignore:resource_tracker")
        self._timeout = timeout
        self._lock = Lock()
        self._pool: Any = None

    def call_function(self, function: Callable[..., T], *arguments: object) -> T:
        """Return `function(*arguments)`, blocking this thread.

        Raise `BrokenExecutor` if the process dies, and `TimeoutError` after killing it. The next
        call then starts another.
        """
        with self._lock:
            self._pool = self._pool or create_process_pool(1)
            try:
                result: T = self._pool.submit(_run_call, function, arguments).result(self._timeout)
            except (BrokenExecutor, TimeoutError):
                self._pool.shutdown(kill_workers=True)
                self._pool = None
                raise
            return result


def _run_call(function: Callable[..., T], arguments: tuple[object, ...]) -> T:
    _initialize_process()
    return function(*arguments)


@cache
def _initialize_process() -> None:
    configure_logging()
    if sys.platform != "win32":
        os.nice(_NICENESS)

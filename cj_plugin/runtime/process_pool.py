"""Worker processes, for CPU-bound work that the GIL would limit to one core."""

import os
import signal
import threading
import time
from typing import Any

import loky

_SINGLE_THREAD_ENVIRONMENT = {"OPENBLAS_NUM_THREADS": "1", "PJRT_NPROC": "1"}
"""NumPy and XLA would otherwise start one thread per core in every worker process."""


def create_process_pool(max_workers: int) -> Any:
    """Return an executor with one process per available core, and at most `max_workers`.

    Unlike the standard library's, these processes do not import the main module again.
    """
    worker_count = min(max_workers, loky.cpu_count())
    return loky.ProcessPoolExecutor(
        worker_count,
        initializer=_initialize_worker,
        initargs=(os.getpid(),),
        env=_SINGLE_THREAD_ENVIRONMENT,
    )


def _initialize_worker(parent_pid: int) -> None:
    """Make this worker process ignore SIGINT, and exit once process `parent_pid` has exited."""

    def watch_parent() -> None:
        while os.getppid() == parent_pid:
            time.sleep(1)
        os._exit(0)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=watch_parent, daemon=True).start()

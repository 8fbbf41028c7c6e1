"""Transient progress bars on standard error, shown only on a terminal."""

import sys
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import cache
from typing import TYPE_CHECKING, TypeVar

import structlog

if TYPE_CHECKING:
    from rich.console import Console

T = TypeVar("T")
_LOG_INTERVAL_SECONDS = 30


def track_progress(items: Iterable[T], description: str, total: int | None = None) -> Iterator[T]:
    """Yield `items` under a bar labelled `description`, indeterminate if `total` is unknown."""
    if not sys.stderr.isatty():
        yield from items
        return
    from rich.progress import BarColumn, Progress, TextColumn, TimeElapsedColumn

    columns = TextColumn("{task.description}", markup=False), BarColumn(), TimeElapsedColumn()
    with Progress(
        *columns, console=_get_console(), transient=True, redirect_stdout=False
    ) as progress:
        yield from progress.track(items, total, description=description)


@contextmanager
def show_spinner(description: str) -> Iterator[None]:
    """Show an indeterminate bar labelled `description` while the block runs."""
    for _ in track_progress(iter([None]), description):
        yield


def iterate_batches(items: Sequence[T], batch_size: int, task: str) -> Iterator[list[T]]:
    """Yield `items` in lists of `batch_size`, and show or log the progress of `task`."""
    logged_at = time.monotonic()
    starts = range(0, len(items), batch_size)
    for start in track_progress(starts, task) if len(starts) > 1 else starts:
        if not sys.stderr.isatty() and time.monotonic() > logged_at + _LOG_INTERVAL_SECONDS:
            logged_at = time.monotonic()
            structlog.get_logger().info("progress", task=task, done=start, total=len(items))
        yield list(items[start : start + batch_size])


@cache
def _get_console() -> "Console":
    """Return the console that all bars share, so that a nested bar is drawn below its parent."""
    from rich.console import Console

    return Console(stderr=True)

"""How an assignment's reliability grew with its judgments."""

from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import replace
from typing import NamedTuple, Self

import numpy as np

from cj_plugin.analysis.results import AssignmentResult
from cj_plugin.console.progress import show_spinner
from cj_plugin.engine.update.estimation import SamplerCache, estimate_reliability
from cj_plugin.engine.update.snapshot import Snapshot
from cj_plugin.events.outgoing import Reliability, ReliabilityEstimated

_CHECKPOINT_PERCENTAGES = range(10, 100, 10)
"""The shares of the judgments at which reliability is estimated again."""
_LARGE_JUDGMENT_COUNT, _LARGE_CHECKPOINT_PERCENTAGES = 10_000, (10, 25, 45, 70)
"""Above this count the curve is smooth and each point is slow, so there are fewer, mostly where
it bends."""
_MAX_CONCURRENT_ROWS = 100_000
"""With more judgments, one sampler uses several cores, and two would double the peak memory."""


class ReliabilityPoint(NamedTuple):
    """The reliability and the SSR after a number of judgments."""

    judgments: int
    reliability: Reliability
    ssr: float | None

    @classmethod
    def from_estimate(cls, estimate: ReliabilityEstimated) -> "ReliabilityPoint":
        """Return the point that `estimate` reports."""
        return cls(estimate.judgments, estimate.reliability, estimate.ssr)


class HistoryEstimator:
    """A context manager that estimates histories on a thread, beside the published estimates."""

    def __init__(self) -> None:
        self._executor = ThreadPoolExecutor(1, "history")
        self._futures: dict[str, dict[int, Future[ReliabilityPoint | None]]] = {}

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._executor.shutdown(cancel_futures=True)

    def start_history(self, snapshot: Snapshot) -> None:
        """Start on the history of `snapshot`, unless it is too large to share the machine."""
        if len(snapshot.rows) <= _MAX_CONCURRENT_ROWS:
            self._futures[snapshot.assignment.assignment_id] = {
                end: self._executor.submit(_estimate_prefix, snapshot, end)
                for end in reversed(_select_checkpoints(snapshot))
            }

    def finish_history(self, result: AssignmentResult) -> list[ReliabilityPoint]:
        """Return the history of `result`. The caller estimates the points that have not started."""
        futures = self._futures.get(result.state.assignment_id, {})
        with show_spinner("Retracing reliability"):
            points = [
                futures[end].result()
                if end in futures and not futures[end].cancel()
                else _estimate_prefix(result.snapshot, end)
                for end in _select_checkpoints(result.snapshot)
            ]
        return [*filter(None, points), ReliabilityPoint.from_estimate(result.estimate)]


def compute_reliability_history(result: AssignmentResult) -> list[ReliabilityPoint]:
    """Return the reliability at several prefixes of `result`'s human judgments, and at the end."""
    with HistoryEstimator() as estimator:
        return estimator.finish_history(result)


def _select_checkpoints(snapshot: Snapshot) -> list[int]:
    """Return the numbers of human judgments at which to estimate `snapshot`, ascending."""
    judgment_count = len(snapshot.comparisons)
    is_large = judgment_count > _LARGE_JUDGMENT_COUNT
    percentages = _LARGE_CHECKPOINT_PERCENTAGES if is_large else _CHECKPOINT_PERCENTAGES
    return sorted({judgment_count * percentage // 100 for percentage in percentages} - {0})


def _estimate_prefix(snapshot: Snapshot, end: int) -> ReliabilityPoint | None:
    """Return the point after `end` human judgments of `snapshot`, if the sampler converges.

    It has all the predictions and machine judgments. It has its own sampler, so a report cannot
    change the result.
    """
    labels = snapshot.label_human_judgments()
    is_human = labels >= 0
    # With criteria, several rows make one judgment, which takes the position of the first.
    _, first_rows, judgment_indices = np.unique(
        labels[is_human], return_index=True, return_inverse=True
    )
    rows = snapshot.rows.copy()
    rows["retracted"][is_human] = first_rows.argsort().argsort()[judgment_indices] >= end
    prefix = replace(snapshot, assignment=replace(snapshot.assignment, closed=False), rows=rows)
    estimate = estimate_reliability(prefix, SamplerCache())
    if not estimate.converged:
        return None
    return ReliabilityPoint(estimate.judgment_count, estimate.reliability, estimate.ssr)

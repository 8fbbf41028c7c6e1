"""The Prometheus metrics. No label holds anything that a platform sent."""

from __future__ import annotations

from typing import TYPE_CHECKING

from prometheus_client import REGISTRY, Counter, Gauge, Histogram
from prometheus_client.core import CounterMetricFamily
from prometheus_client.registry import Collector

from cj_plugin.events.outgoing import EventRejected

if TYPE_CHECKING:
    from collections.abc import Callable, Iterator

    from cj_plugin.engine.change_set import ChangeSet
    from cj_plugin.plugins.dispatcher import HookDispatcher
    from cj_plugin.policies.working_estimate import WorkingEstimate

_DURATION_BUCKETS = (0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 10, 60, 600)


def _create_counter(name: str, description: str, label: str, *values: str) -> Counter:
    """Create a counter whose `label` has a series at zero for each of `values`.

    An alert on the increase of a series would otherwise miss its first increment.
    """
    counter = Counter(name, description, [label])
    for value in values:
        counter.labels(value)
    return counter


READY = Gauge("cj_ready", "1 while in the group, with every partition loaded")
PARTITIONS = Gauge("cj_partitions", "Assigned partitions", ["state"])
LAG = Gauge("cj_lag_records", "Offsets not yet read", ["topic", "partition"])
LOSSES = Counter("cj_input_losses", "Times that unread input was deleted or corrupt")
COMMIT_SECONDS = Histogram("cj_commit_seconds", "Time for a transaction", buckets=_DURATION_BUCKETS)
RECOVERIES = Counter("cj_recoveries", "Restarts from the last commit")
LONGEST_JOB = Gauge("cj_longest_job_seconds", "Age of the oldest running update or scorer call")

EVENTS = _create_counter(
    "cj_events", "Events consumed", "outcome", "applied", "repeated", "ignored"
)
REJECTIONS = Counter("cj_rejections", "Records sent to the rejected topic")
ASSIGNMENTS = Gauge("cj_assignments", "Assignments in memory")
SAMPLERS = Gauge("cj_samplers", "Assignments with a cached sampler")
ORPHANED_ASSIGNMENTS = Gauge("cj_stranded_assignments", "Assignments whose creation is overdue")
UPDATES = _create_counter("cj_updates", "Updates", "outcome", "published", "overtaken", "failed")
UPDATES_WAITING = Gauge("cj_updates_waiting", "Assignments that wait for an update")
UPDATE_SECONDS = Histogram(
    "cj_update_seconds", "Time for an update", ["size"], buckets=_DURATION_BUCKETS
)
UNCONVERGED = Counter("cj_unconverged_updates", "Updates whose diagnostics did not pass")
DIVERGENCES = Counter("cj_divergences", "Divergent transitions")
R_HAT = Histogram("cj_r_hat", "An update's maximum R-hat", buckets=(1.01, 1.02, 1.05, 1.1, 1.5))
TEXTS_REQUESTED = Counter("cj_texts_requested", "Texts sent to the worker")
REPLIES = _create_counter(
    "cj_replies", "Replies", "outcome", "predicted", "failed", "stale", "unreadable"
)

SCORING_QUEUE = Gauge("cj_scoring_queue_texts", "Texts queued for scoring")
SCORING_SECONDS = Histogram(
    "cj_scoring_seconds", "Time for a scorer call", buckets=_DURATION_BUCKETS
)
TEXTS = _create_counter("cj_texts", "Texts scored", "outcome", "predicted", "retried", "failed")
PURGE_FAILURES = Counter("cj_purge_failures", "Failures to delete requests or roll segments")


class HookFailureCollector(Collector):
    def __init__(self, hooks: HookDispatcher) -> None:
        self._hooks = hooks

    def collect(self) -> Iterator[CounterMetricFamily]:
        family = CounterMetricFamily("cj_hook_failures", "Failed calls", labels=["hook", "plugin"])
        for labels, count in dict(self._hooks.failure_counts).items():
            family.add_metric(labels, count)
        yield family


def register_collectors(hooks: HookDispatcher, get_oldest_job_age: Callable[[], float]) -> None:
    """Export the failure counts of `hooks`, and `get_oldest_job_age` in seconds, on each scrape."""
    REGISTRY.register(HookFailureCollector(hooks))
    LONGEST_JOB.set_function(get_oldest_job_age)


def set_partition_counts(*, active: int, loading: int) -> None:
    """Record how many assigned partitions are `active`, and how many are still `loading`."""
    PARTITIONS.labels("active").set(active)
    PARTITIONS.labels("loading").set(loading)


def count_changes(changes: ChangeSet) -> None:
    """Count the incoming events, the rejections and the requested texts of `changes`."""
    EVENTS.labels("applied").inc(changes.applied)
    EVENTS.labels("repeated").inc(changes.repeated)
    EVENTS.labels("ignored").inc(changes.ignored)
    REJECTIONS.inc(sum(event.type == EventRejected.type for event in changes.events))
    TEXTS_REQUESTED.inc(sum(len(request.texts) for request in changes.requests))


def observe_update_duration(seconds: float, *, is_large: bool) -> None:
    """Record an update that took `seconds`. `is_large` means larger than a school class."""
    UPDATE_SECONDS.labels("large" if is_large else "class").observe(seconds)


def observe_sampler(estimate: WorkingEstimate) -> None:
    """Record the convergence diagnostics of `estimate`."""
    UNCONVERGED.inc(not estimate.converged)
    DIVERGENCES.inc(estimate.diagnostics.divergences)
    R_HAT.observe(estimate.diagnostics.r_hat)

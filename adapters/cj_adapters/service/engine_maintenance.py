"""The work around an engine that every service does, whatever its transport."""

from collections.abc import Callable, Sequence

from cj_adapters.service import metrics
from cj_adapters.service.update_scheduler import EnginePartition
from cj_plugin.engine.prediction_replies import PredictionReply
from cj_plugin.events.decoding import Origin

MAINTENANCE_INTERVAL_SECONDS = 1


def run_maintenance(
    partitions: Sequence[EnginePartition], get_origin: Callable[[int], Origin], now: float
) -> None:
    """Expire requests, release samplers and report orphans at `now`, and set their gauges.

    `get_origin` gives the origin of a report from its partition's number.
    """
    sampler_count = orphan_count = 0
    for partition in partitions:
        engine, changes = partition.engine, partition.changes
        engine.expire_requests(now, changes)
        sampler_count += engine.release_idle_samplers(now)
        orphan_count += engine.report_orphans(now, changes, get_origin(partition.number))
    metrics.ASSIGNMENTS.set(sum(len(partition.engine) for partition in partitions))
    metrics.SAMPLERS.set(sampler_count)
    metrics.ORPHANED_ASSIGNMENTS.set(orphan_count)


def apply_reply(partition: EnginePartition, reply: PredictionReply, now: float) -> None:
    """Apply the scorer's `reply` to `partition` at `now`, and count its outcome."""
    outcome = "failed" if reply.prediction.score is None else "predicted"
    is_applied = partition.engine.apply_reply(reply, now, partition.changes)
    metrics.REPLIES.labels(outcome if is_applied else "stale").inc()

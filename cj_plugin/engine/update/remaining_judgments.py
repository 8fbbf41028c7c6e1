"""An update's forecast of the judgments until the stop."""

from functools import partial
from typing import NamedTuple

import numpy as np

from cj_plugin.btl.arrays import FloatArray
from cj_plugin.engine.update.snapshot import Snapshot
from cj_plugin.measures.forecast import (
    Forecast,
    simulate_remaining_comparisons,
    summarize_particles,
)
from cj_plugin.measures.judge_effects import JudgeEffects
from cj_plugin.measures.reliability import ReliabilityDraws
from cj_plugin.policies.stopping import (
    compute_required_comparisons,
    compute_required_probability,
    find_unresolved_conflicts,
)
from cj_plugin.policies.working_estimate import WorkingEstimate

_MAX_REUSE_FRACTION, _MAX_REUSE_COMPARISONS = 0.15, 0.5
"""A simulation is reused until this fraction of the judgments that it forecast has arrived, or this
many comparisons per submission. Until then they change it by far less than its range."""


class _Simulation(NamedTuple):
    key: tuple[object, ...]
    valid_judgment_counts: range
    stop_judgment_counts: FloatArray
    """Each particle's total number of judgments at the stop."""


class Forecaster:
    """Forecasts one assignment's stop, and keeps the latest simulation."""

    def __init__(self) -> None:
        self._simulation: _Simulation | None = None

    def forecast_judgments(
        self,
        snapshot: Snapshot,
        estimate: WorkingEstimate,
        reliability: ReliabilityDraws,
        judge_effects: JudgeEffects,
    ) -> Forecast:
        """Return the further judgments until `estimate`, which is that of `snapshot`, can stop.

        `reliability` and `judge_effects` are those of its posterior.
        """
        if estimate.submission_count < 2:
            return Forecast(None, None, None)
        settings, judgment_count = snapshot.submission_index.settings, estimate.judgment_count
        key = (
            estimate.posterior.prior.version,
            snapshot.stopping_fingerprint,
            snapshot.has_pair_requests,
            estimate.outlier_check is None,
        )
        simulation = self._simulation
        if not (
            simulation
            and estimate.posterior.is_reweighted
            and simulation.key == key
            and judgment_count in simulation.valid_judgment_counts
        ):
            required_counts = compute_required_comparisons(
                snapshot.assignment, find_unresolved_conflicts(estimate)
            )
            comparisons = simulate_remaining_comparisons(
                estimate.posterior,
                estimate.outlier_check.reliability if estimate.outlier_check else reliability,
                judge_effects,
                settings.target_reliability,
                partial(compute_required_probability, settings.confidence, False),
                estimate.comparison_counts,
                np.maximum(required_counts - estimate.comparison_counts, 0),
                snapshot.has_pair_requests,
            )
            counts = comparisons * estimate.submission_count / 2
            reuse_comparisons = min(
                _MAX_REUSE_FRACTION * float(np.median(comparisons)), _MAX_REUSE_COMPARISONS
            )
            reuse_count = round(reuse_comparisons * estimate.submission_count / 2)
            simulation = self._simulation = _Simulation(
                key,
                range(judgment_count, judgment_count + reuse_count + 1),
                judgment_count + counts,
            )
        required_links = estimate.weak_link.required_links if estimate.weak_link else 0
        totals = np.maximum(
            simulation.stop_judgment_counts,
            judgment_count + max(estimate.component_count - 1, required_links),
        )
        # Submissions that are still to come will need as many comparisons as the others.
        growth = 1 + estimate.awaited_submission_count / estimate.submission_count
        return summarize_particles(growth * totals - judgment_count)

"""Reliability as a function of comparisons per submission, averaged over runs."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from cj_plugin.btl.arrays import FloatArray, IntArray
from cj_plugin.btl.comparisons import Comparisons
from cj_plugin.measures.reliability import compute_squared_correlation
from cj_plugin.policies.working_estimate import WorkingEstimate

BOOTSTRAP_REPLICATE_COUNT = 500
_MIN_SCORE_VARIANCE = 1e-9
"""Prevents a division by zero when all scores are equal."""


class StepMetrics(NamedTuple):
    """The metrics of one update of one run. An undefined metric is NaN."""

    comparisons: float
    """The mean number of comparisons per submission."""
    reliability: float
    """Measured against the true scores or, for a real log, as in appendix D of De Vrindt et al."""
    estimated_reliability: float
    """The posterior mean reliability, which the engine publishes."""
    equation_7: float
    ssr: float
    held_out_accuracy: float
    is_stop_recommended: float
    """1 or 0."""


class Measurement(NamedTuple):
    """A value and its standard error. The value is NaN for a level that was not reached."""

    value: float
    standard_error: float

    def __format__(self, spec: str) -> str:
        if not np.isfinite(self.value):
            return "not reached"
        suffix = f" ± {self.standard_error:{spec.lstrip('+')}}" if self.standard_error >= 0 else ""
        return f"{self.value:{spec}}{suffix}"


def compute_equation_7(estimate: WorkingEstimate) -> float:
    """Return the SSR of De Vrindt et al., from the posterior means and variances of `estimate`.

    It is biased low, because the posterior means are shrunk.
    """
    score_variance = max(estimate.scores.var(ddof=1), _MIN_SCORE_VARIANCE)
    return float(1 - estimate.posterior.variance.mean() / score_variance)


def compute_accuracy(scores: FloatArray, judgments: Comparisons) -> float:
    """Return the fraction of the untied `judgments` whose winner has the higher of `scores`."""
    differences = judgments.compute_differences(scores)[judgments.outcome == 1]
    return float(np.mean(differences > 0)) if len(differences) else np.nan


def compute_step_metrics(
    estimate: WorkingEstimate,
    truth: FloatArray,
    reliability_factor: float = 1,
    held_out: Comparisons | None = None,
) -> StepMetrics:
    """Evaluate `estimate` against `truth`, shape (submission_count,), and `held_out` judgments.

    `reliability_factor` multiplies the squared correlation, for a `truth` that is itself estimated.
    """
    return StepMetrics(
        2 * estimate.judgment_count / estimate.submission_count,
        reliability_factor * compute_squared_correlation(estimate.scores, truth),
        estimate.reliability.mean,
        compute_equation_7(estimate),
        np.nan if estimate.ssr is None else estimate.ssr,
        np.nan if held_out is None else compute_accuracy(estimate.scores, held_out),
        bool(estimate.recommendation and estimate.recommendation.stop),
    )


@dataclass(frozen=True)
class Curves:
    """The runs of one condition, all with the same steps.

    The `bootstrap_*` methods return a statistic followed by its bootstrap replicates over the runs.
    All conditions use the same resampling, so ratios between conditions are paired.
    """

    runs: FloatArray
    """Shape (run_count, step_count, metric_count), with metrics in the order of `StepMetrics`."""

    @property
    def comparisons(self) -> FloatArray:
        """The comparisons per submission at each step."""
        return self.compute_mean("comparisons")

    def get_metric(self, metric: str) -> FloatArray:
        """Return the `StepMetrics` field named `metric`, with shape (run_count, step_count)."""
        return self.runs[:, :, StepMetrics._fields.index(metric)]

    def compute_mean(self, metric: str) -> FloatArray:
        """Return the mean of `metric` at each step; NaN where it is undefined in any run."""
        means: FloatArray = self.get_metric(metric).mean(axis=0)
        return means

    def bootstrap_crossing(self, level: float) -> FloatArray:
        """Return the comparisons per submission at which mean reliability first reaches `level`."""
        mean_curves = self.get_metric("reliability")[self._bootstrap_indices].mean(axis=1)
        monotone_curves = np.maximum.accumulate(mean_curves, axis=1)
        return np.array(
            [np.interp(level, curve, self.comparisons, right=np.nan) for curve in monotone_curves]
        )

    def bootstrap_median_stop(self) -> FloatArray:
        """Return the median, over the runs, of the comparisons per submission at the first stop."""
        is_stopped = self.get_metric("is_stop_recommended") > 0
        first_stops = np.where(is_stopped, self.get_metric("comparisons"), np.inf).min(axis=1)
        medians: FloatArray = np.median(first_stops[self._bootstrap_indices], axis=1)
        return np.where(np.isfinite(medians), medians, np.nan)

    @property
    def _bootstrap_indices(self) -> IntArray:
        """Run indices: the identity in row 0, then one row for each replicate."""
        run_count = len(self.runs)
        replicate_count = BOOTSTRAP_REPLICATE_COUNT if run_count > 1 else 0
        indices = np.random.default_rng(0).integers(run_count, size=(replicate_count, run_count))
        return np.vstack([np.arange(run_count), indices])


def summarize_bootstrap(values: FloatArray) -> Measurement:
    """Return `values[0]`, with the standard deviation of the finite replicates in `values[1:]`."""
    replicates = values[1:][np.isfinite(values[1:])]
    return Measurement(float(values[0]), float(replicates.std()) if len(replicates) > 1 else np.nan)

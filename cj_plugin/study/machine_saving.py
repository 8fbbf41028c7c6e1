"""What a machine judge saves on a real log, with half of the people held out as the truth."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from cj_plugin.btl.arrays import FloatArray, IntArray
from cj_plugin.btl.comparisons import Comparisons
from cj_plugin.measures.reliability import compute_squared_correlation
from cj_plugin.study.simulated_assignment import (
    PredictionArrays,
    SimulatedAssignment,
    fit_judgments,
)

COMPARISON_GRID = 0.5, 1, 2, 3, 4, 6, 8, 12, 16, 24, 32
"""The human comparisons per submission at which agreement is measured, as far as a log goes."""
PEOPLE_ALONE = ""
"""The key of the curve without a machine. No judge has an empty id."""


class MachineLog(NamedTuple):
    """One machine's judgments, and whether each winner was on the left (1, 0, or −1 if unknown)."""

    comparisons: Comparisons
    left: IntArray


class AgreementCurve(NamedTuple):
    """One run's results, with one entry for each of `comparisons`, per submission by people."""

    comparisons: FloatArray
    estimated: FloatArray
    """The engine's reliability."""
    observed: FloatArray
    """The squared correlation with a cold fit of the held-out people."""
    reference_reliability: float
    """That fit's own reliability. Dividing `observed` by it corrects for their unreliability."""


def measure_agreement(
    people: Comparisons,
    machines: Mapping[str, MachineLog],
    seed: int,
    predictions: PredictionArrays | None = None,
    is_declared: bool = True,
    grid: Sequence[float] = COMPARISON_GRID,
) -> dict[str, AgreementCurve]:
    """Return a curve for `PEOPLE_ALONE`, and one for each of `machines` beside the people.

    `seed` selects the half of `people` that is held out, and the order of the other half's
    judgments, of which each value of `grid` uses a prefix. A machine's judgments all come first,
    and it is named in `machine_judges` if `is_declared`.
    """
    rng, submission_count = np.random.default_rng(seed), people.submission_count
    judges = rng.permutation(np.unique(people.judge))
    is_held_out = np.isin(people.judge, judges[::2])
    reference = fit_judgments(people[is_held_out], "learned-prior")
    used = people[rng.permutation(np.flatnonzero(~is_held_out))]
    ends = [end for value in grid if (end := round(value * submission_count / 2)) <= len(used)]
    machine_judge, curves = int(judges.max()) + 1, {}
    for name in PEOPLE_ALONE, *machines:
        declared = [machine_judge] if is_declared else []
        assignment = SimulatedAssignment(submission_count, predictions, machine_judges=declared)
        if name != PEOPLE_ALONE:
            comparisons, left = machines[name]
            judge = np.full(len(comparisons), machine_judge)
            assignment.record_judgments(replace(comparisons, judge=judge), left)
        estimated, observed = [], []
        for start, end in zip([0, *ends], ends, strict=False):
            assignment.record_judgments(used[start:end])
            assignment.update_estimate()
            estimate = assignment.estimate
            estimated.append(estimate.reliability.mean)
            observed.append(compute_squared_correlation(estimate.scores, reference.scores))
        curves[name] = AgreementCurve(
            np.array(grid[: len(ends)], float),
            np.array(estimated),
            np.array(observed),
            reference.reliability.mean,
        )
    return curves


def average_curves(curves: Sequence[AgreementCurve]) -> AgreementCurve:
    """Return the mean of `curves` where all have values, corrected for the held-out people."""
    length = min(len(curve.comparisons) for curve in curves)
    estimated = np.mean([curve.estimated[:length] for curve in curves], axis=0)
    observed = np.mean([curve.observed[:length] for curve in curves], axis=0)
    reference_reliability = np.mean([curve.reference_reliability for curve in curves])
    corrected = np.minimum(observed / reference_reliability, 1)
    return AgreementCurve(curves[0].comparisons[:length], estimated, corrected, 1.0)


def find_crossing(curve: AgreementCurve, level: float) -> float:
    """Return the comparisons at which `curve.observed` reaches `level`, or NaN if it never does.

    It is the first of `curve.comparisons` if the level is already reached there.
    """
    if not len(curve.comparisons):
        return np.nan
    monotone_curve = np.maximum.accumulate(curve.observed)
    return float(np.interp(level, monotone_curve, curve.comparisons, right=np.nan))

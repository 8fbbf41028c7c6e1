"""Experiments that compare suggested with random pairs, for tests and benchmarks."""

from typing import NamedTuple

import numpy as np
from scipy.stats import zscore

from cj_plugin.measures.reliability import compute_squared_correlation
from cj_plugin.study.runs import simulate_judging
from cj_plugin.study.simulated_assignment import SimulatedAssignment, fit_judgments
from cj_plugin.study.simulated_judges import Panel
from tests.support.study_experiments import MAX_COMPARISONS

UPDATE_INTERVAL = 1
"""In comparisons per submission."""


class JudgesOnlyResult(NamedTuple):
    squared_correlation: float
    """Of the judges-only scores with the true scores."""
    prediction_weight: float
    """The predictions' standardized coefficient in a regression of the judges-only scores on them
    and the true scores. It is 0 if the predictions' errors do not affect the judges-only scores."""


def measure_judges_only_scores(seed, truth, predictions, pairing, comparisons):
    """Judge about `comparisons` per submission with `pairing`, and fit the judgments alone."""
    panel = Panel.create(truth, seed=seed)
    judgment_count = comparisons * (len(truth) // 2)
    if pairing == "random":  # no estimate affects these pairs, so one update is enough
        assignment, update_interval = SimulatedAssignment(len(truth)), comparisons
    else:
        assignment, update_interval = SimulatedAssignment(len(truth), predictions), UPDATE_INTERVAL
    estimates = simulate_judging(assignment, panel, pairing, comparisons, update_interval)
    judgments = next(e for e in estimates if e.judgment_count >= judgment_count).comparisons
    scores = fit_judgments(judgments[:judgment_count], "learned-prior").scores
    design = zscore(np.column_stack([truth, predictions.scores]))
    _, prediction_weight = np.linalg.lstsq(design, zscore(scores))[0]
    return JudgesOnlyResult(compute_squared_correlation(scores, truth), prediction_weight)


def measure_first_stop(seed, truth, predictions, pairing):
    """Return the comparisons per submission at the first stop, or about `MAX_COMPARISONS`."""
    assignment, panel = SimulatedAssignment(len(truth), predictions), Panel.create(truth, seed=seed)
    for estimate in simulate_judging(assignment, panel, pairing, MAX_COMPARISONS, UPDATE_INTERVAL):
        if estimate.recommendation.stop:
            break
    return 2 * estimate.judgment_count / len(truth)

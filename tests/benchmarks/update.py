"""The mean time of an update over whole assessments, against other samplers' sampling alone.

    python -m tests.benchmarks.update [CELL_INDEX ...]

Equal accuracy is a bulk effective sample size (ESS) of 400 for the median score, and 100 for the
worst score and for the reliability. Each baseline runs in its fastest configuration, for the
minimum number of iterations that reaches this according to a pilot run.
"""

import sys
import time

import numpy as np
from numpyro.diagnostics import effective_sample_size
from scipy.stats import gmean, norm, rankdata

from cj_plugin.btl.hmc.compilation import get_program_count
from cj_plugin.runtime.garbage_collection import collect_garbage_rarely
from cj_plugin.study.simulated_assignment import ASSIGNMENT_ID, format_submission_id
from cj_plugin.testing import Events, message
from tests.benchmarks.baselines import NumPyroSampler, StanSampler
from tests.benchmarks.common import print_table
from tests.benchmarks.update_cells import CELLS, create_assignment, generate_judgments
from tests.support.synthetic_data import fit_posterior

MAX_TIMED_UPDATES = 1600
WINDOW_COUNT, LEAD_IN_LENGTH, WINDOW_LENGTH = 8, 15, 40
"""A longer assessment is timed in evenly spaced windows. Each has a lead-in that is not timed,
because the first updates after a batch have fresh draws."""
BASELINE_UPDATE_COUNT = 3
PILOT_DRAW_COUNT = 600
NUMPYRO_CONFIGURATIONS = (True, True, 1), (True, False, 4), (False, False, 4)
"""Each is (centred, use_nuts, chain_count)."""
REQUIRED_ESS = np.array([400, 100, 100])


def compute_ess(draws):
    """Return the bulk ESS of the median score, the worst score and the reliability.

    `draws` has shape (chain_count, iteration_count, submission_count).
    """
    mean = draws.mean(axis=(0, 1))
    reliability = (draws @ mean) ** 2 / np.square(draws).sum(axis=2)
    values = np.dstack([draws, reliability])[:, : draws.shape[1] // 2 * 2]
    pooled = values.reshape(-1, values.shape[2])
    rank_normalized = norm.ppf((rankdata(pooled, axis=0) - 0.5) / len(pooled))
    ess = effective_sample_size(rank_normalized.reshape(2 * len(values), -1, values.shape[2]))
    ess[ess < 0] = len(pooled)  # the estimator is negative for strongly antithetic draws
    return np.array([np.median(ess[:-1]), ess[:-1].min(), ess[-1]])


def time_call(function, *arguments):
    """Return the duration of the call in seconds, and its result."""
    start = time.perf_counter()
    result = function(*arguments)
    return time.perf_counter() - start, result


def select_updates(judgment_count):
    """Return which judgments are followed by an update, and which of those are timed."""
    if judgment_count <= MAX_TIMED_UPDATES:
        return np.ones((2, judgment_count), bool)
    period = judgment_count // WINDOW_COUNT
    positions = (np.arange(judgment_count) - (period - WINDOW_LENGTH) // 2) % period
    is_timed = positions < WINDOW_LENGTH
    return is_timed | (positions >= period - LEAD_IN_LENGTH), is_timed


@collect_garbage_rarely()  # as `replay` does
def time_engine(cell, judgments):
    """Return the seconds of each update, from bytes to JSON, and the posteriors from halfway.

    With criteria, those are the two that a verdict changes: its criterion's and the total's.
    """
    assignment, _ = create_assignment(cell)
    assignment.update_estimate()
    events, durations, halfway = Events(ASSIGNMENT_ID), [], None

    def process_message(incoming_message, needs_update):
        outputs = assignment.runner.process_input(incoming_message)
        outputs += assignment.update_estimate() if needs_update else []
        return [event.model_dump_json() for event in outputs]

    needs_update, is_timed = select_updates(len(judgments))
    for row, (winner, loser, judge, criterion) in enumerate(judgments):
        pair = map(format_submission_id, (winner, loser))
        incoming_message = message(events.judgment(*pair, str(judge), criterion=criterion))
        seconds, _ = time_call(process_message, incoming_message, needs_update[row])
        durations += [seconds] * int(is_timed[row])
        if is_timed[row] and (row <= len(judgments) // 2 or halfway is None):
            total = assignment.estimate
            halfway = [*(c.estimate.posterior for c in total.criteria[:1]), total.posterior]
    return np.array(durations), halfway


def measure_realized_ess(posterior):
    """Return the ESS implied by the scores' error against a long run, without using the weights."""
    reference = fit_posterior(posterior.comparisons, posterior.prior, 4000, seed=1)
    return 1 / np.mean((posterior.mean - reference.mean) ** 2 / reference.variance)


def time_baseline(sampler, initial_count):
    """Return the mean seconds that `sampler` needs to reach `REQUIRED_ESS` after a judgment."""
    pilot_iterations = PILOT_DRAW_COUNT // sampler.chain_count
    pilot_ess = compute_ess(sampler.draw_scores(initial_count, pilot_iterations))
    iteration_count = int(np.ceil(pilot_iterations * (REQUIRED_ESS / pilot_ess).max()))
    # A configuration that mixes badly is timed on fewer iterations, and scaled.
    timed_count = min(iteration_count, 4 * pilot_iterations)
    durations = [
        time_call(sampler.draw_scores, initial_count + index + 1, timed_count)[0]
        for index in range(BASELINE_UPDATE_COUNT)
    ]
    return np.mean(durations) * iteration_count / timed_count


def time_baselines(posterior):
    """Return the seconds of the fastest configurations of Stan and of NumPyro for `posterior`."""
    initial_count = len(posterior.comparisons) - BASELINE_UPDATE_COUNT
    problem = posterior.prior, posterior.comparisons, initial_count
    baselines = (
        (StanSampler(*problem, centred, 2) for centred in (False, True)),
        (NumPyroSampler(*problem, *options) for options in NUMPYRO_CONFIGURATIONS),
    )
    return [min(time_baseline(s, initial_count) for s in samplers) for samplers in baselines]


def measure_cell(cell):
    """Return the engine's mean and median seconds and its ESS, then each baseline's seconds."""
    judgments, program_count = generate_judgments(cell), None
    while program_count != get_program_count():  # a run that compiles a sampler is repeated
        program_count = get_program_count()
        durations, posteriors = time_engine(cell, judgments)
    return (
        durations.mean(),
        np.median(durations),
        measure_realized_ess(posteriors[0]),
        *np.sum([time_baselines(posterior) for posterior in posteriors], axis=0),
    )


def main(*cell_indices):
    ratios = []

    def generate_rows():
        for cell in [CELLS[index] for index in cell_indices] or CELLS:
            mean, median, ess, *baselines = measure_cell(cell)
            ratios.append(np.array(baselines) / mean)
            durations = (f"{1000 * seconds:,.1f}" for seconds in (mean, median, *baselines))
            yield *cell, *durations, *(f"{ratio:.1f}" for ratio in ratios[-1]), f"{ess:.0f}"

    durations = "mean ms", "median ms", "Stan ms", "NumPyro ms"
    header = "submissions", "kind", "pairs", *durations, "× Stan", "× NumPyro", "realised ESS"
    print_table(header, generate_rows())
    print("\nGeometric means: {:.1f} times Stan, {:.1f} times NumPyro.".format(*gmean(ratios)))


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))

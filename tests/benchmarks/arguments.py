"""Calibration at the stop, and efficiency, on real texts with real judgments.

Each topic's judges are split in half. One half's judgments are replayed in a random order. A cold
fit of the other half's is the reference, and squared correlations with it are divided by its own
reliability.
"""

import sys
from collections import defaultdict
from functools import cache
from itertools import islice

import numpy as np

from cj_plugin.btl.comparisons import Comparisons
from cj_plugin.measures.reliability import compute_squared_correlation
from cj_plugin.study.curves import Curves, compute_step_metrics, summarize_bootstrap
from cj_plugin.study.designs import list_conditions
from cj_plugin.study.runs import replay_shuffled_log
from cj_plugin.study.simulated_assignment import (
    PredictionArrays,
    SimulatedAssignment,
    fit_judgments,
)
from tests.benchmarks.common import cache_on_disk, compute_mean, print_table
from tests.support import scored_essays
from tests.support.datasets import read_shared_table
from tests.support.study_experiments import split_judgments

CONDITIONS = list_conditions(include_warm=True, simulated_judges=False)

# The curves' grid, in comparisons per argument.
MAX_COMPARISONS = 24
UPDATE_INTERVAL = 2
ACCURACY_COMPARISONS = 2, 4, 8
STEP_COUNT = MAX_COMPARISONS // UPDATE_INTERVAL + 1


@cache
def load_topics():
    """Return (judgments, predictions) by topic."""
    rows_by_topic, arguments = defaultdict(list), scored_essays.load_argument_predictions()
    for row in read_shared_table("arguments/judgments.csv.gz"):
        pair = (row["a2"], row["a1"]) if row["value"] == "a2" else (row["a1"], row["a2"])
        rows_by_topic[row["topic"]].append((*pair, row["judge"], row["value"] == "equal"))
    topics = {}
    for topic, rows in rows_by_topic.items():
        in_topic = arguments["topic"] == topic
        indices = {argument_id: i for i, argument_id in enumerate(arguments["id"][in_topic])}
        winner_ids, loser_ids, judge_ids, is_tie = zip(*rows, strict=True)
        judgments = Comparisons(
            len(indices),
            np.array([indices[argument_id] for argument_id in winner_ids]),
            np.array([indices[argument_id] for argument_id in loser_ids]),
            1 - 0.5 * np.array(is_tie),
            np.unique(judge_ids, return_inverse=True)[1],
        )
        predictions = PredictionArrays(
            *(arguments[key][in_topic].astype(float) for key in ("score", "features"))
        )
        topics[topic] = judgments, predictions
    return topics


def split_topic(topic, seed):
    """Return the judgments to replay, the held-out ones, the latter's fit, and the predictions."""
    judgments, predictions = load_topics()[topic]
    replayed, held_out = split_judgments(judgments, seed)
    return replayed, held_out, fit_judgments(held_out, "learned-prior"), predictions


@cache_on_disk
def measure_first_stop(topic, seed):
    """Return comparisons, and the estimated, corrected and uncorrected reliability; or NaNs."""
    judgments, _, reference, predictions = split_topic(topic, seed)
    assignment = SimulatedAssignment(judgments.submission_count, predictions)
    for estimate, _ in replay_shuffled_log(assignment, judgments, seed, update_interval=0.25):
        if estimate.recommendation.stop:
            observed = compute_squared_correlation(estimate.scores, reference.scores)
            comparisons = 2 * estimate.judgment_count / assignment.submission_count
            corrected = observed / reference.reliability.mean
            return comparisons, estimate.reliability.mean, corrected, observed
    return (np.nan,) * 4


@cache_on_disk
def measure_curves(topic):
    """Return the metrics of up to `STEP_COUNT` steps for each of `CONDITIONS`."""
    judgments, held_out, reference, predictions = split_topic(topic, 0)
    correction, runs = 1 / reference.reliability.mean, []
    for condition in CONDITIONS:
        assignment = condition.create_assignment(judgments.submission_count, predictions)
        updates = replay_shuffled_log(assignment, judgments, 0, UPDATE_INTERVAL)
        runs.append(
            [
                tuple(compute_step_metrics(estimate, reference.scores, correction, held_out))
                for estimate, _ in islice(updates, STEP_COUNT)
            ]
        )
    return runs


def print_stops(split_count):
    stops = np.array(
        [
            [measure_first_stop(topic, seed) for seed in range(split_count)]
            for topic in load_topics()
        ]
    )
    has_stopped = np.isfinite(stops[..., 0])
    print(f"{has_stopped.sum()} of {has_stopped.size} runs stopped.")
    topic_means = np.nanmean(stops[has_stopped.any(axis=1)], axis=1)
    comparisons, estimated, corrected, uncorrected = topic_means.T
    print(
        f"At the stop ({compute_mean(comparisons):.1f} comparisons each): "
        f"estimated {compute_mean(estimated):.3f}, observed {compute_mean(corrected):.3f} "
        f"({compute_mean(uncorrected):.3f} before dividing), "
        f"estimated − observed {compute_mean(estimated - corrected):+.3f}."
    )


def print_curves():
    runs = [run for run in map(measure_curves, load_topics()) if len(run[0]) == STEP_COUNT]
    results = [Curves(steps) for steps in np.array(runs, float).swapaxes(0, 1)]
    baseline = results[0].bootstrap_crossing(0.7)

    def format_row(condition, curves):
        crossing = curves.bootstrap_crossing(0.7)
        accuracy = curves.get_metric("held_out_accuracy")
        return [
            condition,
            f"{summarize_bootstrap(crossing):.1f}",
            f"{summarize_bootstrap(crossing / baseline):.0%}",
            *(
                f"{compute_mean(accuracy[:, comparisons // UPDATE_INTERVAL]):.1%}"
                for comparisons in ACCURACY_COMPARISONS
            ),
        ]

    accuracy_headers = (f"accuracy at {comparisons}" for comparisons in ACCURACY_COMPARISONS)
    header = f"model ({len(runs)} topics)", "to 0.70", "of cold", *accuracy_headers
    print_table(header, map(format_row, CONDITIONS, results))


def main(split_count=2):
    print_stops(split_count)
    print_curves()


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))

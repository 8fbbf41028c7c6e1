"""The comparisons per essay that each model needs for the true reliability to reach a level."""

import sys

import numpy as np

from cj_plugin.measures.reliability import compute_squared_correlation
from cj_plugin.study.curves import Curves, compute_step_metrics, summarize_bootstrap
from cj_plugin.study.designs import Condition
from cj_plugin.study.runs import simulate_judging
from cj_plugin.study.simulated_judges import Panel
from tests.benchmarks.common import cache_on_disk, compute_mean, print_table
from tests.benchmarks.known_truth import sample_assignment
from tests.support.study_experiments import (
    DEFAULT_CONDITION,
    LEARNED_COLD,
    LEARNED_WARM,
    PAPER_COLD,
    PAPER_WARM,
)

CASES = [
    # condition, prediction_quality, max_comparisons, update_interval
    (PAPER_COLD, "good", 17, 1),
    (PAPER_WARM, "good", 11, 1),
    (LEARNED_COLD, "good", 17, 1),
    (LEARNED_WARM, "good", 9, 1),
    (Condition("learned-prior", True, "least-compared"), "good", 8, 1),
    (DEFAULT_CONDITION, "good", 7, 0.25),
    (LEARNED_WARM, "useless", 17, 1),
    (LEARNED_WARM, "reversed", 9, 1),
]


@cache_on_disk
def run_case(seed, condition, prediction_quality, max_comparisons, update_interval):
    truth, predictions = sample_assignment(seed, prediction_quality=prediction_quality)
    assignment = condition.create_assignment(len(truth), predictions)
    panel = Panel.create(truth, seed=seed)
    estimates = simulate_judging(
        assignment, panel, condition.pairing, max_comparisons, update_interval
    )
    return [tuple(compute_step_metrics(estimate, truth)) for estimate in estimates]


def main(run_count=24):
    squared_correlations = [
        compute_squared_correlation(predictions.scores, truth)
        for truth, predictions in map(sample_assignment, range(run_count))
    ]
    print(
        f"{run_count} assignments; "
        f"the predictions' squared correlation is {compute_mean(squared_correlations):.3f}."
    )
    curves = {
        case[:2]: Curves(np.array([run_case(seed, *case) for seed in range(run_count)], float))
        for case in CASES
    }

    def format_row(condition, quality):
        yield f"{condition}" + ("" if quality == "good" else f", {quality} predictions")
        for level in 0.7, 0.8:
            crossing = curves[condition, quality].bootstrap_crossing(level)
            yield f"{summarize_bootstrap(crossing):.2f}"
            for baseline in PAPER_COLD, PAPER_WARM:
                ratio = crossing / curves[baseline, "good"].bootstrap_crossing(level)
                yield f"{summarize_bootstrap(ratio):.0%}"

    header = "model", "to 0.70", "of cold", "of paper", "to 0.80", "of cold", "of paper"
    print_table(header, (format_row(*case) for case in curves))


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))

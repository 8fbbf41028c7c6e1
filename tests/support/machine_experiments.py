"""Real and simulated machine judges, shared by the tests and the benchmarks."""

from collections import defaultdict
from dataclasses import replace

import numpy as np

from cj_plugin.btl.comparisons import Comparisons
from cj_plugin.measures.reliability import compute_squared_correlation
from cj_plugin.study.machine_saving import MachineLog
from cj_plugin.study.simulated_assignment import SimulatedAssignment
from tests.support.datasets import read_shared_table
from tests.support.synthetic_data import draw_random_pairs, simulate_judgments

HUMAN_JUDGE_COUNT = MACHINE = 10
"""People are the judges from 0, and the machine is the next."""
MAX_COMPARISONS = 30
_MACHINE_STD, _SIDE_BIAS = 3.0, 1.0
"""In logits: a language model is more consistent than a person, and favours one side."""


def read_machine_logs(data_set):
    """Return (people, machines by id) for each assignment of `arts` or `llmfao`."""
    file_name = "arts.csv" if data_set == "arts" else "llmfao.csv.gz"
    rows_by_assignment = defaultdict(list)
    for row in read_shared_table(f"machine-judges/{file_name}"):
        rows_by_assignment[row.get("assignment")].append(row)
    return [_convert_rows(rows) for rows in rows_by_assignment.values()]


def _convert_rows(rows):
    columns = {name: np.array([row[name] for row in rows]) for name in rows[0]}
    if "winner" in columns:
        pairs, left = [columns["winner"], columns["loser"]], np.full(len(rows), -1)
        outcome = np.ones(len(rows))
    else:
        left, sides = (
            (columns["choice"] != "right").astype(int),
            (columns["left"], columns["right"]),
        )
        pairs, outcome = np.where(left, sides, sides[::-1]), 1 - 0.5 * (columns["choice"] == "tie")
    ids, indices = np.unique(pairs, return_inverse=True)
    judge = np.unique(columns["judge"], return_inverse=True)[1]
    judgments = Comparisons(len(ids), *indices.reshape(2, -1), outcome, judge)
    is_human = columns["judge_kind"] == "human"
    masks = {str(name): columns["judge"] == name for name in np.unique(columns["judge"][~is_human])}
    machines = {name: MachineLog(judgments[mask], left[mask]) for name, mask in masks.items()}
    return judgments[is_human], machines


def simulate_machine(truth, squared_correlation, judgment_count, rng):
    """Return the `MachineLog` of a machine whose scores have `squared_correlation` with `truth`.

    Their error is a length bias that is uncorrelated with `truth`: one skewed value for each
    submission, which repeats in every judgment of it.
    """
    signal = (truth - truth.mean()) / truth.std()
    length = rng.lognormal(0, 0.4, len(truth))
    length -= length.mean() + signal * (length @ signal) / len(truth)
    scores = (
        squared_correlation**0.5 * signal + (1 - squared_correlation) ** 0.5 * length / length.std()
    )
    left, right = draw_random_pairs(len(truth), judgment_count, rng)
    left_wins = (
        rng.logistic(size=judgment_count)
        < _MACHINE_STD * (scores[left] - scores[right]) + _SIDE_BIAS
    )
    pairs = np.where(left_wins, [left, right], [right, left])
    judge = np.full(judgment_count, MACHINE)
    return MachineLog(
        Comparisons(len(truth), *pairs, np.ones(judgment_count), judge), left_wins.astype(int)
    )


def run_with_machine(seed, submission_count, squared_correlation, share, is_declared):
    """Judge until a stop, with a machine making `share` of the judgments in each round.

    Return the human comparisons per submission (infinite without a stop) and the true reliability.
    People get balanced random pairs, and the same ones for a `seed` whatever the machine.
    """
    rng = np.random.default_rng(seed)
    truth = 1.5 * rng.standard_normal(submission_count)
    rounds = np.concatenate([rng.permutation(submission_count) for _ in range(MAX_COMPARISONS)])
    people = simulate_judgments(truth, rounds[0::2], rounds[1::2], rng)
    people = replace(people, judge=np.arange(len(people)) % HUMAN_JUDGE_COUNT)
    ratio, batch_size = round(share / (1 - share)), submission_count // 2
    machine = simulate_machine(truth, squared_correlation, ratio * len(people), rng)
    assignment = SimulatedAssignment(submission_count, machine_judges=[MACHINE] * is_declared)
    for comparisons in range(1, MAX_COMPARISONS + 1):
        start, end = (comparisons - 1) * batch_size, comparisons * batch_size
        rows = slice(ratio * start, ratio * end)
        assignment.record_judgments(machine.comparisons[rows], machine.left[rows])
        assignment.record_judgments(people[start:end])
        assignment.update_estimate()
        if assignment.estimate.recommendation.stop:
            return comparisons, compute_squared_correlation(assignment.estimate.scores, truth)
    return np.inf, np.nan

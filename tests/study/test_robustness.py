"""Quick, seeded versions of the benchmarks on groups, blank scripts and machine judges."""

import numpy as np
import pytest

from cj_plugin.study.machine_saving import (
    PEOPLE_ALONE,
    average_curves,
    find_crossing,
    measure_agreement,
)
from cj_plugin.study.simulated_assignment import SimulatedAssignment
from cj_plugin.testing import Outcome
from tests.support.group_experiments import relink_years, run_simulated_groups
from tests.support.machine_experiments import read_machine_logs, run_with_machine
from tests.support.study_experiments import BLANK_SCORE, evaluate_stop, run_until_stop
from tests.support.synthetic_data import draw_random_pairs, generate_assignment, simulate_judgments


@pytest.mark.parametrize("is_declared", [True, False])
def test_groups_stop_only_when_they_are_well_linked(is_declared):
    weak, strong = (
        [run_simulated_groups(s, 2, links, is_declared) for s in range(6)] for links in (1, 30)
    )
    assert not any(result.has_stopped for result in weak)
    assert all(result.has_stopped for result in strong)
    assert sum(result.true_reliability < 0.7 for result in strong) <= 1
    assert np.mean([result.coverage for result in weak + strong]) >= 0.75


def test_a_tenth_of_the_links_recovers_the_year_means(shared):
    whole, relinked = relink_years(0)
    assert [group.name for group in relinked] == ["1964", "1968", "1996", "2012"]
    assert all(cut.low < group.mean < cut.high for group, cut in zip(whole, relinked, strict=True))


def test_blank_scripts_do_not_cause_a_stop_for_an_unranked_class():
    outcomes = []
    for seed in range(8):
        rng = np.random.default_rng(seed)
        truth = np.append(np.full(4, BLANK_SCORE), 0.5 * rng.standard_normal(30))
        assignment = SimulatedAssignment(34)
        assignment.record_judgments(
            simulate_judgments(truth, *draw_random_pairs(34, 400, rng), rng)
        )
        outcomes.append(Outcome(assignment.update_estimate(scores=True)))
    assert not any(outcome.stop for outcome in outcomes)
    blocked = [each for each in outcomes if each.reason_codes == ["outliers-inflate-reliability"]]
    assert len(blocked) >= 4
    scores = blocked[0].last("cj.scores-updated").scores
    assert {0, 1, 2, 3} <= {int(row.submission_id) for row in scores if "outlier" in row.flags}


def test_blanks_are_left_out_of_most_stops_after_suggested_pairs():
    """Over 40 seeds at 35 submissions, 37 stops leave out all the blanks."""
    reliabilities, detections = [], []
    for submission_count, seed in *((35, seed) for seed in range(7)), (135, 0):
        blank_count = round(submission_count / 10)
        truth = generate_assignment(submission_count, 0, seed).truth
        truth[:blank_count] = BLANK_SCORE
        stop = run_until_stop(seed, truth, None, "suggested", update_interval=2)
        check = stop.outlier_check
        detections.append(check is not None and check.is_outlier[:blank_count].all())
        reliabilities.append(evaluate_stop(stop, truth, blank_count).true_reliability)
    assert sum(detections) >= 6
    assert np.mean(reliabilities) > 0.7


def test_gpt_4_saves_most_human_judgments_on_arts_without_an_overestimate(shared):
    ((people, machines),) = read_machine_logs("arts")
    name = "gpt-4-1106-preview"
    runs = [measure_agreement(people, {name: machines[name]}, s, grid=(1, 4, 8)) for s in range(3)]
    aided, alone = (average_curves([run[key] for run in runs]) for key in (name, PEOPLE_ALONE))
    assert find_crossing(aided, 0.75) == 1
    assert alone.observed[-1] < 0.75
    assert (aided.estimated < aided.observed + 0.05).all()


def test_a_good_machine_brings_the_stop_forward_and_a_useless_one_costs_little():
    def count_comparisons(*machine):
        return sum(run_with_machine(seed, 36, *machine)[0] for seed in range(4))

    unaided = count_comparisons(0, 0, True)
    assert count_comparisons(0.8, 0.9, True) < 0.7 * unaided
    assert count_comparisons(0, 0.9, False) < 1.2 * unaided


def test_simulate_reports_a_machines_saving(cj, tmp_path):
    rng, rows = np.random.default_rng(0), ["judge,winner,loser"]
    truth = np.linspace(-3, 3, 20)
    for judge, count in [("model", 400), *((f"t{number}", 30) for number in range(4))]:
        judgments = simulate_judgments(truth, *draw_random_pairs(20, count, rng), rng)
        rows += [
            f"{judge},s{w},s{k}" for w, k in zip(judgments.winner, judgments.loser, strict=True)
        ]
    (tmp_path / "log.csv").write_text("\n".join(rows))
    result = cj("simulate", "log.csv", "--machine-judge", "model", "--runs", 1)
    assert result.code == 0, result.err
    lines = [line.split() for line in result.out.splitlines()]
    alone, aided = (
        next(line for line in lines if line[:1] == [name]) for name in ("none", "model")
    )
    assert float(aided[2]) > float(alone[2]) + 0.2

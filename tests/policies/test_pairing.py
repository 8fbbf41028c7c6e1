from collections import Counter

import numpy as np
import pytest

from cj_plugin.btl.comparisons import Comparisons
from cj_plugin.measures.clusters import find_clusters
from cj_plugin.measures.connectivity import label_components
from cj_plugin.study.simulated_assignment import SimulatedAssignment
from cj_plugin.study.simulated_judges import Panel
from tests.support.pair_experiments import measure_first_stop, measure_judges_only_scores
from tests.support.synthetic_data import draw_random_pairs, generate_assignment, simulate_judgments


def get_unordered_pairs(suggestions):
    return [frozenset(pair) for _, *pair in suggestions]


def test_peer_assessment_connects_all_submissions_without_duplicates_or_own_work():
    simulation = SimulatedAssignment(200, generate_assignment(200, 0).predictions)
    for author in range(200):
        simulation.send_event(
            "cj.submission-updated", submission_id=f"{author:06d}", author_ids=[author]
        )
    suggestions = simulation.request_pairs((judge, 7) for judge in range(200))
    judge, first, second = np.array(suggestions).T
    assert Counter(judge.tolist()) == dict.fromkeys(range(200), 7)
    assert len(set(get_unordered_pairs(suggestions))) == 1400
    assert not np.any((judge == first) | (judge == second))
    assert np.bincount(np.append(first, second), minlength=200).min() >= 6
    assert label_components(200, first, second).max() == 0


def test_concurrent_judges_get_different_submissions():
    _, predicted, judgments = generate_assignment(135, 300)
    simulation = SimulatedAssignment(135, predicted)
    simulation.record_judgments(judgments)
    suggestions = [pair for judge in range(30) for pair in simulation.request_pairs([(judge, 1)])]
    judged_pairs = {frozenset(pair) for pair in zip(judgments.winner, judgments.loser, strict=True)}
    assert len(set(get_unordered_pairs(suggestions)) - judged_pairs) == 30
    assert len(frozenset().union(*get_unordered_pairs(suggestions))) >= 40


def test_pairs_are_about_a_logit_apart_and_uncompared_submissions_come_first():
    _, _, judgments = generate_assignment(50, 500)
    excludes_first_submission = (judgments.winner > 0) & (judgments.loser > 0)
    simulation = SimulatedAssignment(50)
    simulation.record_judgments(judgments[excludes_first_submission])
    _, first, second = np.array(simulation.request_pairs([(99, 20)])).T
    assert 0 in (first[0], second[0])
    scores = simulation.estimate.scores
    assert 0.7 < np.abs(scores[first] - scores[second]).mean() < 1.2


def test_first_suggestion_connects_a_disconnected_graph():
    simulation, panel = SimulatedAssignment(20), Panel.create(np.linspace(-2, 2, 20))
    for step in range(160):
        pair = 10 * (step % 2) + panel.rng.choice(10, 2, replace=False)
        simulation.record_judgment(step % 20, *panel.judge_pair(step % 20, *pair))
    ((_, first, second),) = simulation.request_pairs([(0, 1)])
    assert first // 10 != second // 10


def test_judges_only_scores_are_as_good_as_after_random_pairs():
    totals = Counter()
    for seed in range(2):
        truth, predictions, _ = generate_assignment(100, 0, seed)
        for pairing in "random", "suggested":
            result = measure_judges_only_scores(seed, truth, predictions, pairing, comparisons=4)
            totals[pairing] += result.squared_correlation
    assert totals["suggested"] >= 0.85 * totals["random"]


def test_suggested_pairs_without_texts_stop_no_later_than_random_pairs():
    truth = generate_assignment(135, 0).truth
    random, suggested = (measure_first_stop(0, truth, None, p) for p in ("random", "suggested"))
    assert suggested <= random


@pytest.mark.parametrize("has_texts", [False, True])
def test_one_large_batch_forms_no_clusters(has_texts):
    predictions = generate_assignment(300, 0).predictions if has_texts else None
    suggestions = SimulatedAssignment(300, predictions).request_pairs((j, 10) for j in range(90))
    judge, first, second = np.array(suggestions).T
    assert not find_clusters(Comparisons(300, first, second, np.ones(len(judge)), judge)).any()


@pytest.mark.parametrize("class_size", [20, 150])
def test_teacher_who_has_seen_their_whole_class_gets_links_to_the_other_class(class_size):
    rng = np.random.default_rng(0)
    truth = rng.normal(size=2 * class_size) + np.repeat([0, 2], class_size)
    simulation = SimulatedAssignment(2 * class_size)
    for teacher in range(2):
        pairs = np.array(draw_random_pairs(class_size, 6 * class_size, rng)) + teacher * class_size
        judgments = simulate_judgments(truth, *pairs, rng)
        for winner, loser in zip(judgments.winner, judgments.loser, strict=True):
            simulation.record_judgment(teacher, winner, loser)
    simulation.record_judgment(0, class_size, 0)
    _, first, second = np.array(simulation.request_pairs([(0, 8)])).T
    assert simulation.estimate.weak_link is not None
    assert np.all(first // class_size != second // class_size)


def test_machine_gets_the_submissions_that_its_own_scale_lacks():
    truth, _, human_judgments = generate_assignment(30, 150)
    simulation = SimulatedAssignment(30, machine_judges=["99"])
    simulation.record_judgments(human_judgments[human_judgments.winner * human_judgments.loser > 0])
    rng = np.random.default_rng(0)
    judgments = simulate_judgments(truth, *draw_random_pairs(24, 200, rng), rng)
    for winner, loser in zip(judgments.winner, judgments.loser, strict=True):
        simulation.record_judgment(99, winner, loser)
    suggestions = np.array(simulation.request_pairs([(99, 3), (98, 1)]))
    assert sorted(suggestions[:3, 1:].ravel()) == list(range(24, 30))
    assert 0 in suggestions[3, 1:]


def test_outstanding_pairs_of_a_machine_do_not_change_the_pairs_of_people():
    def request_human_pairs(machine_requests):
        simulation = SimulatedAssignment(30, machine_judges=["99"])
        simulation.record_judgments(generate_assignment(30, 40).judgments)
        return simulation.request_pairs([*machine_requests, (0, 5)])

    with_machine = request_human_pairs([(99, 15)])
    assert sorted(np.array(with_machine)[:15, 1:].ravel()) == list(range(30))
    assert with_machine[15:] == request_human_pairs([])

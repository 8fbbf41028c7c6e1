"""What the summary, the reliability history and `explain` say of predictors, groups and marks."""

import re
from itertools import combinations
from pathlib import Path

import pytest

from cj_plugin.analysis.history import HistoryEstimator, compute_reliability_history
from cj_plugin.analysis.output.explanation import print_explanation
from cj_plugin.analysis.output.terminal import print_analysis
from cj_plugin.analysis.predictors import compare_ranks, select_disagreements
from cj_plugin.analysis.results import run_analysis
from cj_plugin.errors import UserError
from cj_plugin.hookspecs import hookimpl
from cj_plugin.io.loading import LoadedInput
from cj_plugin.predictions import Prediction
from cj_plugin.testing import Events, hooks_with

IDS = [f"s{index}" for index in range(10)]
PAIRS = list(combinations(IDS, 2))
PANEL = {"ann": PAIRS, "bo": PAIRS}
MACHINE = {"machine_judges": ["gpt"]}
TEXTS = {submission_id: {"text": "word " * (20 - index)} for index, submission_id in enumerate(IDS)}
INITIAL_SCORES = {IDS[index]: {"initial_score": -index} for index in range(6)}


class LengthScorer:
    @hookimpl
    def cj_predict_scores(self, request):
        return [
            Prediction(
                submission_id=item.submission_id, score=len(item.text) / 20, scorer_version="1"
            )
            for item in request.texts
        ]


def build_input(pairs_by_judge, *submission_fields, **settings):
    """Return an assignment of `IDS`, in which the first of each pair wins."""
    events = Events()
    submissions = [{"submission_id": submission_id} for submission_id in IDS]
    for submission in submissions:
        for fields in submission_fields:
            submission |= fields.get(submission["submission_id"], {})
    log = [events.created(submissions=submissions, **settings)]
    for judge_id, pairs in pairs_by_judge.items():
        log += [events.judgment(*pair, judge_id) for pair in pairs]
    return LoadedInput(Path("log.jsonl"), log, [], {})


def reverse_pairs(pairs):
    return [pair[::-1] for pair in pairs]


@pytest.fixture
def capture_summary(capsys):
    def print_and_capture(loaded_input, *plugins):
        print_analysis(run_analysis(loaded_input, hooks_with(*plugins)))
        return capsys.readouterr().out

    return print_and_capture


@pytest.fixture
def capture_explanation(capsys):
    def print_and_capture(loaded_input, name):
        analysis = run_analysis(loaded_input, hooks_with())
        print_explanation(analysis, loaded_input.resolve_submission(name))
        return capsys.readouterr().out

    return print_and_capture


def test_machine_judgments_are_counted_beside_the_human_ones(capture_summary):
    summary = capture_summary(build_input(PANEL | {"gpt": PAIRS * 3}, **MACHINE))
    assert (
        "90 judgments by 2 human judges, 18.0 comparisons per submission, "
        "plus 135 machine judgments"
    ) in summary
    assert re.search(r"- Machine judge gpt: 0\.[789]\d \(90% interval \S+ to \S+\)\n", summary)
    assert "dominates" not in summary
    assert "judge's view" not in summary


def test_no_agreement_is_stated_before_any_human_judgment(capture_summary):
    summary = capture_summary(build_input({"gpt": PAIRS}, **MACHINE))
    assert "the scores rest only on 45 machine judgments" in summary
    assert "Agreement" not in summary
    assert "can stop" not in summary


def test_reversed_predictor_is_named(capture_summary):
    summary = capture_summary(build_input(PANEL | {"gpt": reverse_pairs(PAIRS)}, **MACHINE))
    assert re.search(r"Machine judge gpt: .*; reversed", summary)


@pytest.mark.parametrize(
    ("fields", "settings", "expected_basis", "unused_labels"),
    [
        (
            [TEXTS, INITIAL_SCORES],
            MACHINE,
            "Scores combine the human judgments with the texts of 10 of 10 submissions, the "
            "initial scores of 6 of 10 submissions and 45 machine judgments.",
            [],
        ),
        (
            [TEXTS, INITIAL_SCORES],
            MACHINE | {"prior": "fixed-prior"},
            "Scores combine the human judgments with the texts of 10 of 10 submissions.",
            ["Initial scores", "Machine judge gpt"],
        ),
        (
            [TEXTS],
            MACHINE | {"score_basis": "judges-only"},
            "Scores and advice rest on the human judgments alone, as asked.",
            ["Text model", "Machine judge gpt"],
        ),
        (
            [{submission_id: {"initial_score": 1} for submission_id in IDS}],
            {},
            "This is a cold start: no prediction is used, so all rests on the judgments.",
            ["Initial scores"],
        ),
        ([], {}, "This is a cold start: there are no texts, so all rests on the judgments.", []),
    ],
    ids=["all", "fixed-prior", "judges-only", "constant", "none"],
)
def test_score_basis_names_only_the_predictors_in_use(
    capture_summary, fields, settings, expected_basis, unused_labels
):
    summary = capture_summary(
        build_input(PANEL | {"gpt": PAIRS}, *fields, **settings), LengthScorer()
    )
    assert expected_basis in summary.splitlines()
    assert re.findall(r"- (.*?): .*not used in the scores", summary) == unused_labels


def test_unscored_texts_are_reported_beside_other_predictors(capture_summary):
    summary = capture_summary(build_input(PANEL, TEXTS, INITIAL_SCORES))
    assert "of 6 of 10 submissions. The texts were not used (no scorer is installed" in summary


def test_single_judge_limits_the_meaning_of_reliability(capture_summary):
    summary = capture_summary(build_input({"ann": PAIRS * 2}))
    assert "only one judge, so reliability describes that judge's view" in summary


def test_dominant_judge_is_named_even_at_a_stop(capture_summary):
    summary = capture_summary(build_input(PANEL | {"cy": PAIRS * 4}))
    assert "The judges can stop." in summary
    assert "Judge cy dominates, with 180 of the 270 judgments." in summary
    assert "all rests on the judgments" in summary


def test_history_has_every_machine_judgment_at_each_human_checkpoint():
    loaded_input = build_input({"ann": PAIRS[::3], "bo": PAIRS[1::3], "gpt": PAIRS * 5}, **MACHINE)
    (result,) = run_analysis(loaded_input, hooks_with()).results
    history = compute_reliability_history(result)
    assert [point.judgments for point in history] == list(range(3, 31, 3))
    (unaided,) = run_analysis(build_input({"ann": PAIRS[:9:3]}), hooks_with()).results
    assert history[0].reliability.mean > unaided.estimate.reliability.mean + 0.15


def test_history_with_criteria_follows_the_file_order_of_whole_judgments():
    """The file is sorted by criterion. Its first judge is consistent, and its last one guesses."""
    events, criteria = Events(), [{"name": "ideas"}, {"name": "style"}]
    log = [events.created(IDS, criteria=criteria)]
    guesses = [pair[:: 1 if index % 2 else -1] for index, pair in enumerate(PAIRS)]
    for criterion in ("ideas", "style"):
        for judge_id, pairs in ("zoe", PAIRS), ("yan", PAIRS), ("ann", guesses):
            log += [events.judgment(*pair, judge_id, criterion=criterion) for pair in pairs]
    (result,) = run_analysis(LoadedInput(Path("log"), log, [], {}), hooks_with()).results
    history = {point.judgments: point.reliability for point in compute_reliability_history(result)}
    assert set(history) <= {135 * step // 10 for step in range(1, 11)}
    assert history[81].mean > history[135].mean + 0.05


def test_history_on_a_thread_equals_the_later_one_and_uses_the_texts():
    loaded_input = build_input({"ann": PAIRS[::3], "bo": PAIRS[1::3]}, TEXTS)
    with HistoryEstimator() as estimator:
        analysis = run_analysis(loaded_input, hooks_with(LengthScorer()), estimator.start_history)
        history = estimator.finish_history(analysis.results[0])
    assert len(history) > 5
    assert history == compute_reliability_history(analysis.results[0])
    assert analysis.events == run_analysis(loaded_input, hooks_with(LengthScorer())).events


def test_largest_disagreement_is_the_submission_that_the_machine_misranks():
    machine_order = ["s9", *IDS[:9]]
    loaded_input = build_input(PANEL | {"gpt": list(combinations(machine_order, 2))}, **MACHINE)
    (result,) = run_analysis(loaded_input, hooks_with()).results
    first, _ = select_disagreements(compare_ranks(result.predictors[0], result.scores))
    assert (first.score.submission_id, first.judges_rank, first.predictor_rank) == ("s9", 10, 1)


def test_explanation_separates_machine_judgments_and_gives_each_part(capture_explanation):
    pairs_by_judge = {"ann": PAIRS[::3], "bo": PAIRS[1::3], "gpt": PAIRS * 2}
    text = capture_explanation(build_input(pairs_by_judge, INITIAL_SCORES, **MACHINE), "s9")
    assert "3 human comparisons counted: won 0, lost 3" in text
    assert "18 machine comparisons used only as a prediction: won 0, lost 18" in text
    assert text.count("gpt (machine)") == 18
    assert re.search(r"- Machine judge gpt: -\d\.\d\d\n", text)
    assert re.search(r"- Initial scores: \S+; it has no prediction for this submission", text)
    assert "The predictions moved it" in text


def test_explanation_gives_equal_records_one_rank(capture_explanation):
    loaded_input = build_input({"ann": [("s0", loser) for loser in IDS[1:]]})
    assert "rank 2 of 10, shared with 8 others" in capture_explanation(loaded_input, "s5")


def test_explanation_shows_whether_the_given_mark_stands(capture_explanation):
    given = {"s0": 9, "s2": 8, "s3": 75, "s5": 5.5, "s7": 4, "s9": 2}
    loaded_input = build_input(
        PANEL,
        {submission_id: {"mark": mark} for submission_id, mark in given.items()},
        grades=[{"name": "fail", "min_mark": 0}, {"name": "pass", "min_mark": 5.5}],
    )
    assert "own mark is 5.5. It stands, whatever the score.\nGrade pass.\n" in capture_explanation(
        loaded_input, "s5"
    )
    assert re.search(
        r"own mark is 75\. It is not used.*\nMark \d\.\d+ \(",
        capture_explanation(loaded_input, "s3"),
    )


def test_marks_from_the_middle_get_advice_to_mark_both_ends(capture_summary):
    summary = capture_summary(build_input(PANEL, {"s4": {"mark": 6}, "s5": {"mark": 5}}))
    assert re.search(r"both ends of the ranking, such as s0\b.* s9\.", summary)


def test_deleted_assignment_is_reported(capture_summary, capture_explanation):
    loaded_input = build_input({"ann": PAIRS[:3]})
    loaded_input.events.append(
        Events().event("cj.assignment-deleted").model_copy(update={"id": "x"})
    )
    assert "Assignment assignment was deleted" in capture_summary(loaded_input)
    with pytest.raises(UserError, match="was deleted"):
        capture_explanation(loaded_input, "s0")


def test_event_with_a_misspelt_setting_is_not_listed_as_left_out(capture_summary):
    summary = capture_summary(build_input(PANEL, target_reliabilty=0.9))
    assert re.search(r"- Used in part, .*target_reliabilty", summary)
    assert "Left out" not in summary


def test_loader_notes_are_printed_with_control_characters_escaped(
    capture_summary, capture_explanation
):
    loaded_input = build_input(PANEL)
    loaded_input.notes.append("Ignored: da\x1bte.")
    for text in capture_summary(loaded_input), capture_explanation(loaded_input, "s0"):
        assert "How the input was read\n- Ignored: da\\x1bte." in text

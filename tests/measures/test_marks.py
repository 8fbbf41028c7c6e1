import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from cj_plugin.measures.marks import MarkScale, calibrate_marks, suggest_submissions_to_mark
from tests.support.marked_classes import MarkOutcome, draw_gaussian_posterior, run_gaussian_case

QUALITY = np.linspace(-2, 2, 30)
TRUE_MARKS = 6.5 + 1.2 * QUALITY
SCORES, DRAWS = draw_gaussian_posterior(QUALITY, 0.9, np.random.default_rng(0))
GRADED = MarkScale(None, (0, 5.5, 7.5))
SPREAD_MARKS = {1: 4.5, 8: 5.5, 15: 6.5, 22: 7.5, 28: 9}


def create_marks(marks_by_index, default=np.nan):
    return np.array([marks_by_index.get(index, default) for index in range(30)], float)


def calibrate(marks_by_index, scale=GRADED, default=np.nan):
    """Return the published marks, and the indices of the outliers."""
    marks, is_outlier = calibrate_marks(SCORES, DRAWS, create_marks(marks_by_index, default), scale)
    return marks, np.flatnonzero(is_outlier).tolist()


@pytest.mark.parametrize("mark_count", [2, 3, 6, 12])
@pytest.mark.parametrize("selection", ["ends", "middle", "ranking ends"])
def test_intervals_and_expected_grade_accuracy_are_calibrated(selection, mark_count):
    results = [
        run_gaussian_case(seed, selection, mark_count, False, has_range=seed % 2)
        for seed in range(5000, 5080)
    ]
    outcomes = [outcome for outcome in results if outcome]
    mean = MarkOutcome(*np.mean(outcomes, axis=0))
    assert len(outcomes) >= 50
    assert mean.claimed_accuracy == pytest.approx(mean.accuracy, abs=0.05)
    assert 0.85 <= mean.coverage < 0.98
    assert mean.false_flag_rate < 0.01


@pytest.mark.parametrize("mark_count", [3, 6, 12])
def test_one_typo_is_flagged_and_leaves_the_result_calibrated(mark_count):
    results = [run_gaussian_case(s, "random", mark_count, True, False) for s in range(5000, 5080)]
    mean = MarkOutcome(*np.mean([outcome for outcome in results if outcome], axis=0))
    assert mean.is_typo_flagged > 0.95
    assert mean.claimed_accuracy == pytest.approx(mean.accuracy, abs=0.05)
    assert mean.coverage >= 0.85


def test_shrinkage_does_not_attenuate_the_slope():
    rng = np.random.default_rng(0)
    quality = rng.standard_normal(1500)
    scores, draws = draw_gaussian_posterior(quality, 0.6, rng)
    teacher_marks = np.where(np.arange(1500) < 1000, 12 + 2 * quality, np.nan)
    marks = calibrate_marks(scores, draws, teacher_marks, MarkScale()).marks.marks
    assert np.polyfit(scores[1000:], marks[1000:], 1) == pytest.approx([2, 12], rel=0.07)


def test_teachers_mark_is_kept_even_at_a_boundary_that_float32_cannot_represent():
    marks, outliers = calibrate(SPREAD_MARKS | {6: 5.1}, MarkScale(None, (0, 5.1)))
    assert (marks.marks[6], marks.low[6], marks.high[6]) == (5.1, 5.1, 5.1)
    assert (marks.grades.band[6], marks.grades.probability[6], outliers) == (1, 1, [])


@pytest.mark.parametrize(
    "wrong_marks", [{23: 75}, {29: 90}, {23: 0}, {23: 0.75}, {3: 45, 23: 75}, {3: -1, 23: -1}]
)
def test_outliers_are_flagged_and_treated_as_unmarked(wrong_marks):
    marks, outliers = calibrate(SPREAD_MARKS | wrong_marks)
    expected, _ = calibrate(SPREAD_MARKS)
    assert outliers == sorted(wrong_marks)
    assert marks.marks == pytest.approx(expected.marks, abs=0.1)
    assert marks.grades.probability == pytest.approx(expected.grades.probability, abs=0.1)


def test_half_of_the_marks_on_another_scale_are_flagged():
    _, outliers = calibrate({1: 4.5, 8: 55, 15: 6.5, 22: 75, 28: 9, 29: 90})
    assert outliers == [8, 22, 29]


@pytest.mark.parametrize("real_marks", [SPREAD_MARKS, {1: 4.5, 28: 9}])
def test_zeros_for_unmarked_work_are_flagged_where_they_are_a_majority(real_marks):
    marks, outliers = calibrate(real_marks, default=0)
    assert outliers == sorted(set(range(30)) - set(real_marks))
    assert np.abs(marks.marks - TRUE_MARKS).mean() < 0.5


def test_zeros_that_the_judgments_support_are_kept():
    rubric_marks = np.clip(np.round(1.5 + QUALITY), 0, 4)
    marks, is_outlier = calibrate_marks(SCORES, DRAWS, rubric_marks, MarkScale((0, 4)))
    assert not is_outlier.any()
    assert marks.marks.tolist() == rubric_marks.tolist()


def test_one_high_mark_beside_a_narrow_band_is_no_outlier():
    assert calibrate({6: 5.2, 7: 5.3, 8: 5.4, 9: 5.5, 10: 5.6, 29: 9})[1] == []


def test_mark_range_bounds_the_results_and_flags_a_mark_outside_it():
    marks, outliers = calibrate({8: 2, 15: 6, 20: 9.5, 22: 10.5}, MarkScale((1, 10)))
    assert outliers == [22]
    assert (marks.low.min(), marks.marks.min()) == (1, 1)
    assert (marks.high.max(), marks.marks.max()) == (10, 10)


def test_marks_are_negative_only_if_a_given_mark_is():
    assert calibrate({8: 1, 15: 4, 22: 7})[0].low.min() == 0
    assert calibrate({8: -1, 15: 0, 22: 1}, MarkScale())[0].marks.min() < -1


@pytest.mark.parametrize(
    ("marks_by_index", "expected_outliers"),
    [
        ({}, []),
        ({3: 5}, []),
        ({3: 5, 20: 5}, []),
        ({1: 9, 28: 2}, []),
        ({1: 6, 8: 5, 15: 3, 22: 2, 28: 1}, []),
        ({1: 4.5, 28: 90}, [28]),
        ({1: 5, 15: 5, 28: 90}, [28]),
    ],
)
def test_marks_that_set_no_scale_give_none(marks_by_index, expected_outliers):
    assert calibrate(marks_by_index) == (None, expected_outliers)


def test_a_grade_starts_at_its_lowest_mark_and_only_one_from_zero_has_no_lower_bound():
    given_marks = {0: -1, 8: 4.99, 15: 9.99, 16: 10, 28: 18}
    for min_marks, expected in ((0, 10), [0, 0, 0, 1, 1]), ((5, 10), [-1, -1, 0, 1, 1]):
        marks, _ = calibrate(given_marks, MarkScale(None, min_marks))
        assert marks.grades.band[list(given_marks)].tolist() == expected


def test_identical_submissions_get_identical_results():
    columns = np.array([*range(29), 9])
    teacher_marks = create_marks(SPREAD_MARKS)
    marks = calibrate_marks(SCORES[columns], DRAWS[:, columns], teacher_marks, GRADED).marks
    for values in (marks.marks, marks.low, marks.high, *marks.grades):
        assert values[9] == values[29]


def test_uncertain_link_between_groups_widens_the_unmarked_groups_intervals():
    offsets = np.random.default_rng(1).normal(0, 0.5, (len(DRAWS), 1)) * np.tile([1, -1], 15)
    teacher_marks = np.where(np.arange(30) % 2, np.nan, TRUE_MARKS)
    linked, unlinked = (
        calibrate_marks(SCORES, draws, teacher_marks, GRADED).marks
        for draws in (DRAWS, DRAWS + offsets)
    )
    assert (unlinked.high - unlinked.low).mean() > 2.5 * (linked.high - linked.low).mean()


@given(
    st.dictionaries(
        st.integers(0, 29), st.floats(-1e12, 1e12) | st.sampled_from([0, 5, 5.5, 75]), max_size=8
    ),
    st.sampled_from([GRADED, MarkScale(), MarkScale((0, 10), (2, 10, 12))]),
    st.sampled_from([1, 0]),
)
@pytest.mark.filterwarnings("error")
def test_any_marks_give_ordered_finite_results(marks_by_index, scale, score_factor):
    teacher_marks = create_marks(marks_by_index)
    marks = calibrate_marks(score_factor * SCORES, score_factor * DRAWS, teacher_marks, scale).marks
    if marks is not None:
        assert np.isfinite([marks.low, marks.high]).all()
        assert ((marks.low <= marks.marks) & (marks.marks <= marks.high)).all()
        assert ((marks.grades.probability >= 0) & (marks.grades.probability <= 1)).all()


@pytest.mark.parametrize(
    ("marks_by_index", "expected"),
    [
        ({13: 6, 14: 6.5, 15: 6.5, 16: 7}, [29, 28, 1, 0]),
        ({0: 4, 1: 4.5, 14: 6.5}, [29, 28, 3, 2]),
        ({2: 4.5, 27: 8.5}, []),
        (dict(enumerate(TRUE_MARKS)), []),
    ],
)
def test_both_ends_are_suggested_unless_the_marks_span_the_class(marks_by_index, expected):
    assert suggest_submissions_to_mark(QUALITY, create_marks(marks_by_index)) == expected

"""Seeded classes with known true marks, of which a simulated teacher marks a few."""

from typing import NamedTuple

import numpy as np

from cj_plugin.measures.marks import MarkScale, calibrate_marks

SCALES = (
    # The range, the step of the teacher's marks, and the grades' lower bounds.
    ((1, 10), 0.5, (0, 5.5, 7.5)),
    ((0, 10), 0.1, (0, 5.5)),
    ((0, 20), 1, (0, 10, 12, 14, 16)),
    ((0, 100), 1, (0, 40, 50, 60, 70)),
    ((0, 40), 1, (0, 20, 30)),
)
SELECTIONS = "ends", "middle", "pass mark", "random", "ranking ends", "ranking middle"
"""The first three select by true quality, and the last two by the published scores."""
DRAW_COUNT = 400


class MarkedClass(NamedTuple):
    quality: np.ndarray
    """Standard normal."""
    true_marks: np.ndarray
    possible_marks: np.ndarray
    """The mark that the teacher would give each submission."""
    scale: MarkScale


class MarkOutcome(NamedTuple):
    """One run. A valid teacher's mark is its submission's true mark."""

    claimed_accuracy: float
    accuracy: float
    coverage: float
    """Of the submissions without a valid teacher's mark."""
    false_flag_rate: float
    is_typo_flagged: bool


def generate_class(rng, submission_count):
    """Draw a scale, the class's mean and standard deviation on it, and the teacher's error."""
    (min_mark, max_mark), step, min_marks = SCALES[rng.integers(len(SCALES))]
    mean_fraction, std_fraction, error = rng.uniform([0.5, 0.08, 0], [0.7, 0.22, 0.5])
    quality, noise = rng.standard_normal((2, submission_count))
    fractions = mean_fraction + std_fraction * np.array([quality, quality + error * noise])
    true_marks, noisy_marks = min_mark + (max_mark - min_mark) * np.clip(fractions, 0, 1)
    possible_marks = (np.round(noisy_marks / step) * step).round(1)
    scale = MarkScale((min_mark, max_mark), min_marks)
    return MarkedClass(quality, true_marks, possible_marks, scale)


def draw_gaussian_posterior(quality, reliability, rng):
    """Return the exact posterior mean and draws after one noisy observation of each `quality`."""
    observed = quality + np.sqrt(1 / reliability - 1) * rng.standard_normal(len(quality))
    scores = reliability * observed
    return scores, scores + np.sqrt(1 - reliability) * rng.standard_normal(
        (DRAW_COUNT, len(scores))
    )


def give_marks(marked_class, scores, selection, mark_count, has_typo, rng):
    """Return the teacher's marks (NaN where there is none), and a mask of the typo.

    A typo multiplies a mark by 10, as a lost decimal point does.
    """
    values = scores if selection.startswith("ranking") else marked_class.quality
    if selection.endswith("ends"):
        order = np.argsort(values)
        indices = np.append(order[: mark_count // 2], order[mark_count // 2 - mark_count :])
    elif selection.endswith("middle"):
        indices = np.argsort(np.abs(values - np.median(values)))[:mark_count]
    elif selection == "pass mark":
        distances = np.abs(marked_class.true_marks - marked_class.scale.min_marks[1])
        indices = np.argsort(distances)[:mark_count]
    else:
        indices = rng.choice(len(scores), mark_count, replace=False)
    teacher_marks, is_typo = np.full(len(scores), np.nan), np.zeros(len(scores), bool)
    teacher_marks[indices] = marked_class.possible_marks[indices]
    if has_typo:
        is_typo[rng.choice(indices[teacher_marks[indices] > 0])] = True
    return np.where(is_typo, 10 * teacher_marks, teacher_marks), is_typo


def evaluate_marks(marked_class, teacher_marks, is_typo, calibration):
    """Return the `MarkOutcome` of `calibration`, or None if it has no marks."""
    marks, is_outlier = calibration
    if marks is None:
        return None
    is_valid = ~np.isnan(teacher_marks) & ~is_typo
    truth = np.where(is_valid, teacher_marks, marked_class.true_marks)
    true_bands = np.searchsorted(marked_class.scale.min_marks, truth, side="right") - 1
    return MarkOutcome(
        marks.grades.probability.mean(),
        np.mean(marks.grades.band == true_bands),
        np.mean(((marks.low <= truth) & (truth <= marks.high))[~is_valid]),
        is_outlier[is_valid].mean(),
        is_outlier[is_typo].any(),
    )


def run_gaussian_case(seed, selection, mark_count, has_typo, has_range):
    """Return the outcome for 25 to 80 submissions, at a reliability of 0.65 to 0.9."""
    rng = np.random.default_rng([seed, SELECTIONS.index(selection), mark_count, has_typo])
    marked_class = generate_class(rng, rng.integers(25, 81))
    scores, draws = draw_gaussian_posterior(marked_class.quality, rng.uniform(0.65, 0.9), rng)
    teacher_marks, is_typo = give_marks(marked_class, scores, selection, mark_count, has_typo, rng)
    scale = marked_class.scale if has_range else marked_class.scale._replace(mark_range=None)
    calibration = calibrate_marks(scores, draws, teacher_marks, scale)
    return evaluate_marks(marked_class, teacher_marks, is_typo, calibration)

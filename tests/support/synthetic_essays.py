"""Synthetic essays whose scores follow from their words, as tables and scoring requests."""

import csv
import random

from cj_plugin.predictions import ScoringRequest, SubmissionText

GOOD_WORDS = ["because", "evidence", "therefore", "however", "careful", "precise"]


POOR_WORDS = ["stuff", "thing", "whatever", "like", "dunno", "meh"]


NEUTRAL_WORDS = [
    "the",
    "school",
    "pupil",
    "teacher",
    "book",
    "reads",
    "writes",
    "a",
    "and",
    "class",
    "day",
    "we",
]


def generate_essay_rows(essay_count, seed=0, assignment="first", scale=1):
    """Yield essays of equal length, whose score from 0 to 3 counts their distinct good words."""
    rng = random.Random(seed)
    for index in range(essay_count):
        score = index % 4
        words = rng.sample(GOOD_WORDS, score) + rng.sample(POOR_WORDS, 3 - score)
        words = 2 * words + rng.choices(NEUTRAL_WORDS, k=6)
        rng.shuffle(words)
        yield {
            "assignment": assignment,
            "submission_id": f"{assignment}-{index}",
            "prompt": f"the teacher reads a {NEUTRAL_WORDS[seed]}",
            "text": " ".join(words) + " .",
            "score": score * scale,
        }


def write_table(path, rows):
    rows = list(rows)
    with path.open("w", newline="", encoding="utf-8") as file:
        writer = csv.DictWriter(file, list(rows[0]))
        writer.writeheader()
        writer.writerows(rows)
    return path


def build_request(texts, **settings):
    items = tuple(SubmissionText(submission_id=str(i), text=text) for i, text in enumerate(texts))
    return ScoringRequest(assignment_id="a", texts=items, **settings)


def get_metric(rows, name="squared_correlation"):
    return float(rows[0][name])

"""Assignments of real ASAP essays, whose true scores are the rescaled rater scores.

Predictions and features come from a scorer that was not trained on the essays' set.
"""

from functools import cache

import numpy as np

from cj_plugin.study.simulated_assignment import PredictionArrays
from tests.support import scored_essays

ESSAY_SET_COUNT = 8
_load_essay_set = cache(scored_essays.load_asap_predictions)


def sample_assignment(seed, submission_count=135, prediction_quality="good", std=1.5):
    """Return true scores with `std` logits, and predictions, for a random sample of essays.

    Successive seeds cycle through the essay sets. A `prediction_quality` of "useless" shuffles the
    predictions, and "reversed" negates the predicted scores.
    """
    essays = _load_essay_set(seed % ESSAY_SET_COUNT + 1)
    rng = np.random.default_rng([seed, 3])
    indices = rng.choice(len(essays["truth"]), submission_count, replace=False)
    truth = essays["truth"][indices].astype(float)
    if prediction_quality == "useless":
        indices = rng.permutation(indices)
    sign = -1 if prediction_quality == "reversed" else 1
    predictions = PredictionArrays(
        sign * essays["score"][indices].astype(float), essays["features"][indices].astype(float)
    )
    return std * (truth - truth.mean()) / truth.std(), predictions

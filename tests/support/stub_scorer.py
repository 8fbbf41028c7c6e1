"""A constant-time scorer, so that benchmarks time a warm start without running a model.

Each text is a true score. The prediction is that score plus noise, and the features are noise.
"""

import numpy as np

from cj_plugin.hashing import hash_values
from cj_plugin.hookspecs import hookimpl
from cj_plugin.predictions import Prediction

FEATURE_COUNT = 160  # as many as the bundled scorer gives


@hookimpl
def cj_predict_scores(request):
    for item in request.texts:
        noise = np.random.default_rng(hash_values(item.text)).standard_normal(FEATURE_COUNT + 1)
        yield Prediction(
            submission_id=item.submission_id,
            score=float(item.text) + 1.3 * noise[0],
            features=noise[1:].tolist(),
            scorer_version="noise",
        )

"""A plugin with a scorer and a named predictor. Each text starts with its true score."""

from cj_plugin.hookspecs import hookimpl
from cj_plugin.predictions import NamedScore, Prediction


def _read_true_scores(request, trigger):
    for item in request.texts:
        if trigger in item.text:
            raise RuntimeError(item.text)
        yield item.submission_id, float(item.text.split()[0])


@hookimpl
def cj_predict_scores(request):
    for submission_id, score in _read_true_scores(request, "fails in the scorer"):
        yield Prediction(submission_id=submission_id, score=round(score / 2), scorer_version="1")


@hookimpl
def cj_predict_named_scores(request):
    for submission_id, score in _read_true_scores(request, "fails in the named predictor"):
        yield NamedScore(submission_id=submission_id, name="truth", version="1", score=score)

"""Plugins that predict a text's length, and raise for a text that contains their `trigger`."""

from cj_plugin.hookspecs import hookimpl
from cj_plugin.predictions import NamedScore, Prediction, ScoringRequest, SubmissionText


def build_request(texts, **settings):
    items = [SubmissionText(submission_id=f"text-{i}", text=text) for i, text in enumerate(texts)]
    return ScoringRequest(assignment_id="class-7", texts=items, **settings)


class _LengthPredictor:
    def __init__(self, trigger="\0", error_type=ValueError):
        self.trigger, self.error_type = trigger, error_type
        self.call_count = 0

    def measure_texts(self, request):
        self.call_count += 1
        if any(self.trigger in item.text for item in request.texts):
            raise self.error_type("the predictor failed")
        return [(item.submission_id, len(item.text)) for item in request.texts]


class LengthScorer(_LengthPredictor):
    @hookimpl
    def cj_predict_scores(self, request):
        if request.scorer not in (None, "length"):
            return None
        return [
            Prediction(submission_id=submission_id, score=length, scorer_version="1")
            for submission_id, length in self.measure_texts(request)
        ]


class NamedLength(_LengthPredictor):
    version = "1"

    @hookimpl
    def cj_predict_named_scores(self, request):
        return [
            NamedScore(submission_id=submission_id, name="n", version=self.version, score=length)
            for submission_id, length in self.measure_texts(request)
        ]

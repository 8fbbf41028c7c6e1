"""The soak's plugin: a receipt for each applied judgment, and a scorer that counts characters."""

import os
import signal

from cj_plugin.events.outgoing import CustomEvent
from cj_plugin.hookspecs import hookimpl
from cj_plugin.predictions import Prediction


@hookimpl
def cj_judgment_recorded(judgment):
    return [CustomEvent(type="soak.receipt", data={"judgment_id": judgment.judgment_id})]


@hookimpl
def cj_predict_scores(request):
    if any(item.text == "kills the worker" for item in request.texts):
        os.kill(os.getpid(), signal.SIGKILL)
    return [
        Prediction(submission_id=item.submission_id, score=len(item.text) / 20, scorer_version="1")
        for item in request.texts
    ]

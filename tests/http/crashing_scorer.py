"""A plugin that ends the scorer's process on one text, as a segmentation fault would."""

import os

from cj_plugin.hookspecs import hookimpl


@hookimpl(tryfirst=True)
def cj_predict_scores(request):
    if any("ends the process" in item.text for item in request.texts):
        os._exit(1)

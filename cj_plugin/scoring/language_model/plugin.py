"""The language model's hook. Every command imports this module, so other imports are deferred."""

from __future__ import annotations

import threading
from functools import cache
from importlib.util import find_spec
from typing import TYPE_CHECKING

from cj_plugin.errors import UserError
from cj_plugin.hookspecs import hookimpl

if TYPE_CHECKING:
    from cj_plugin.predictions import NamedScore, ScoringRequest
    from cj_plugin.scoring.language_model.client import RatingClient

_lock = threading.Lock()


@hookimpl
def cj_predict_named_scores(request: ScoringRequest) -> list[NamedScore] | None:
    """Return the model's rating of each text in `request`, or None if no endpoint is configured."""
    from cj_plugin.predictions import PredictorUnavailableError

    try:
        with _lock:
            client = _create_client()
    except UserError as error:
        raise PredictorUnavailableError(str(error)) from None
    return None if client is None else client.rate_texts(request)


@cache
def _create_client() -> RatingClient | None:
    """Return the process's one client, so that its concurrency limit covers every thread."""
    from cj_plugin.runtime.settings import load_settings
    from cj_plugin.scoring.language_model.settings import LanguageModelSettings

    settings = load_settings(LanguageModelSettings)
    if settings.url is None:
        return None
    if not find_spec("openai"):
        raise UserError(
            "CJ_LANGUAGE_MODEL__URL is set. Install cj-plugin with its `language-model` extra."
        )
    from cj_plugin.scoring.language_model.client import RatingClient

    return RatingClient(settings)

"""Calls the scorer and the named predictors, so that no failure costs another prediction."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import TypeVar

import structlog

from cj_plugin.errors import UserError
from cj_plugin.hashing import hash_values
from cj_plugin.plugins.dispatcher import HookDispatcher, HookError
from cj_plugin.predictions import (
    PredictorUnavailableError,
    ScorerResult,
    ScoringRequest,
    SubmissionText,
    UnknownScorerError,
    format_predictor_name,
)

log = structlog.get_logger()
T = TypeVar("T")

MAX_INITIAL_FAILURES = 32
"""A predictor that fails on this many single texts, and succeeds on none, is not called again for
the request: the texts are not the cause."""

PROBE_REQUEST = ScoringRequest(
    assignment_id="start-up",
    texts=(SubmissionText(submission_id="start-up", text="A text to load the model with."),),
)
"""The request with which a predictor is tried before any real text."""

NamedScoresById = Mapping[str, Mapping[str, float]]
"""Scores by submission id, and then by predictor name."""


@dataclass(frozen=True)
class PredictionResult:
    """All predictors' results for one request."""

    predictions: Sequence[ScorerResult] | None = None
    """The scorer's. None if there is no scorer, or if it failed for every text."""
    scorer_error: UserError | None = None
    """The scorer's first failure. Its message is safe to show."""
    named_scores: NamedScoresById = field(default_factory=dict)


def predict_texts(
    hooks: HookDispatcher, request: ScoringRequest, can_retry: bool = False
) -> PredictionResult:
    """Return every predictor's results for `request`. A plugin's failure is never raised.

    With `can_retry`, a failure of the scorer returns only `scorer_error`, and the caller must retry
    the texts. The named predictors then still read each text once.
    """
    predictions, error = _call_predictor(hooks.run_scorer, request, not can_retry)
    if error and can_retry:
        return PredictionResult(scorer_error=error)
    return PredictionResult(predictions, error, collect_named_scores(hooks, request))


def collect_predictions(
    hooks: HookDispatcher, request: ScoringRequest
) -> Sequence[ScorerResult] | None:
    """Return the scorer's results for `request`, or None if there is no scorer.

    Raise its `UserError` if it fails for every text.
    """
    predictions, error = _call_predictor(hooks.run_scorer, request)
    if error and not predictions:
        raise error
    return predictions


def collect_named_scores(hooks: HookDispatcher, request: ScoringRequest) -> NamedScoresById:
    """Return every plugin's named scores for `request`. Failures are logged."""
    scores_by_id: dict[str, dict[str, float]] = {}
    for plugin_name in hooks.get_plugin_names("cj_predict_named_scores"):
        predict = partial(hooks.predict_named_scores, plugin_name=plugin_name)
        named_scores, error = _call_predictor(predict, request)
        if error:
            log.warning("named scores are missing", plugin=plugin_name, reason=str(error))
        for item in named_scores or ():
            name = format_predictor_name(plugin_name, item)
            scores_by_id.setdefault(item.submission_id, {})[name] = item.score
    return scores_by_id


def check_named_predictors(hooks: HookDispatcher) -> bool:
    """Return whether a named predictor is enabled. Raise the `UserError` of a misconfigured one."""
    request = PROBE_REQUEST.model_copy(update={"texts": ()})
    is_enabled = False
    for plugin_name in hooks.get_plugin_names("cj_predict_named_scores"):
        try:
            is_enabled |= hooks.predict_named_scores(request, plugin_name) is not None
        except HookError:  # it may yet succeed with texts
            is_enabled = True
    return is_enabled


def check_scorer_name(hooks: HookDispatcher, scorer_name: str | None) -> None:
    """Raise `UserError` if `scorer_name` is given and no plugin has a scorer of that name.

    A plugin need not implement `cj_list_scorers`, so an unlisted name is tried with one text.
    """
    if not scorer_name:
        return
    known_names = hooks.list_scorers()
    if scorer_name.lower() in map(str.lower, known_names):
        return
    request = PROBE_REQUEST.model_copy(update={"scorer": scorer_name})
    predictions, error = _call_predictor(hooks.run_scorer, request)
    if predictions is None and (error is None or isinstance(error, UnknownScorerError)):
        raise UserError(
            f"--scorer: there is no scorer named {scorer_name!r}. "
            f"The plugins and CJ_SCORING__SCORERS have: {', '.join(known_names) or 'none'}."
        )


def _call_predictor(
    predict: Callable[[ScoringRequest], Sequence[T] | None],
    request: ScoringRequest,
    isolate_texts: bool = True,
) -> tuple[Sequence[T] | None, UserError | None]:
    """Return the results of `predict` for `request`, and its first failure.

    With `isolate_texts`, a failure that a text may have caused is followed by a call for each text.
    """
    try:
        return predict(request), None
    except UserError as error:
        first_error = error
    is_unavailable = isinstance(first_error, PredictorUnavailableError)
    if is_unavailable or not isolate_texts or len(request.texts) < 2:
        return None, first_error
    results: list[T] | None = None
    # Hash order, so that adjacent invalid texts do not use up `MAX_INITIAL_FAILURES`.
    texts = sorted(request.texts, key=lambda text: hash_values(text.submission_id))
    for call_count, text in enumerate(texts, 1):
        text_results, text_error = _call_predictor(
            predict, request.model_copy(update={"texts": (text,)})
        )
        if text_results is not None:
            results = results or []
            results += text_results
        if isinstance(text_error, PredictorUnavailableError) or (
            results is None and call_count == MAX_INITIAL_FAILURES
        ):
            break
    return results, first_error

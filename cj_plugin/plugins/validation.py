"""Validation of the values that hook implementations return. Each function raises if invalid."""

from collections import Counter
from collections.abc import Iterable, Mapping
from itertools import islice
from typing import Any, NamedTuple, TypeVar

from pydantic import BaseModel, TypeAdapter, ValidationError

from cj_plugin import limits
from cj_plugin.errors import ExportNote, FaultyRow, Feedback, list_field_errors
from cj_plugin.events.decoding import parse_event
from cj_plugin.events.incoming import Event, PairRequest
from cj_plugin.events.outgoing import CustomEvent, Reason
from cj_plugin.localization.messages import DeferredText
from cj_plugin.predictions import (
    HeadScore,
    NamedScore,
    Prediction,
    ScorerResult,
    ScoringRequest,
    SuspectPassage,
    UnreadableText,
)
from cj_plugin.views import Estimate

M = TypeVar("M", bound=BaseModel)

_MAX_EVENTS = limits.JUDGMENTS + limits.SUBMISSIONS
_MAX_OUTPUTS = 1000
_MAX_PUBLISHED_REASONS = 20
"""For each plugin, so that an estimate fits in one Kafka record."""
_RESULT_MODELS: dict[str, type[BaseModel]] = {
    model.__name__: model
    for model in (CustomEvent, HeadScore, NamedScore, Prediction, Reason, SuspectPassage)
}


class InvalidResultError(ValueError):
    """A hook's result is invalid. The message quotes no value, so it is safe to show."""


class Export(NamedTuple):
    """The events in a platform's file, and the rows that could not become events."""

    events: list[Event]
    row_errors: list[FaultyRow]
    notes: tuple[str, ...] = ()
    feedback: tuple[Feedback, ...] = ()


def describe_invalid_result(error: BaseException) -> str | None:
    """Return the invalid fields that `error` reports, without values, or None for another error.

    A result model also raises inside the plugin that constructs it. Only its own field names are
    given, since the keys below them, and other models' messages, may quote an essay.
    """
    if isinstance(error, InvalidResultError):
        return str(error)
    if not isinstance(error, ValidationError) or error.title not in _RESULT_MODELS:
        return None
    field_names = _RESULT_MODELS[error.title].model_fields
    messages: dict[str, str] = {}
    for location, message in list_field_errors(error):
        field_path = [name for name in location[:1] if name in field_names]
        messages.setdefault(".".join([error.title, *field_path]), message)
    return "; ".join(f"{field}: {message}" for field, message in messages.items())


def validate_events(result: object) -> list[Event]:
    """Return the contract events in `result`, without those whose type is outside `cj.`."""
    events = map(parse_event, _collect_items(result, _MAX_EVENTS))
    return [event for event in events if event is not None]


def validate_export(result: object) -> Export:
    """Return the events, row errors, notes and feedback in a `result` of `cj_read_export`."""
    items = _collect_items(result, _MAX_EVENTS)
    row_errors = [item for item in items if isinstance(item, FaultyRow)]
    notes = tuple(str(item.text) for item in items if isinstance(item, ExportNote))
    feedback = tuple(item for item in items if isinstance(item, Feedback))
    if not all(isinstance(value, str) for item in feedback for value in (*item[:4], item[4] or "")):
        raise InvalidResultError("Feedback: its ids, text and criterion must be strings")
    events = validate_events(
        item for item in items if not isinstance(item, FaultyRow | ExportNote | Feedback)
    )
    try:
        valid_rows = TypeAdapter(list[FaultyRow]).validate_python(row_errors) if row_errors else []
    except ValidationError as error:
        (_, field, *_), message = list_field_errors(error)[0]
        field_name = FaultyRow._fields[int(field)] if field.isdigit() else field
        raise InvalidResultError(f"FaultyRow.{field_name}: {message}") from None
    row_errors = [  # validation drops the type of a `DeferredText`
        valid._replace(reason=row.reason) if isinstance(row.reason, DeferredText) else valid
        for row, valid in zip(row_errors, valid_rows, strict=True)
    ]
    return Export(events, row_errors, notes, feedback)


def validate_predictions(request: ScoringRequest, result: object) -> tuple[ScorerResult, ...]:
    """Return the scorer's results in `result`, each of which must be for a text in `request`."""
    items = _collect_items(result, len(request.texts))
    scored = (item for item in items if not isinstance(item, UnreadableText))
    results: tuple[ScorerResult, ...] = (
        *_validate_models(Prediction, scored, len(items)),
        *(item for item in items if isinstance(item, UnreadableText)),
    )
    _check_submission_ids(request, results)
    return results


def validate_named_scores(request: ScoringRequest, result: object) -> tuple[NamedScore, ...]:
    """Return the named scores in `result`: for each text in `request`, at most one of each name."""
    max_count = limits.NAMED_SCORES * len(request.texts)
    scores = tuple(_validate_models(NamedScore, result, max_count))
    _check_submission_ids(request, scores)
    if len({(score.submission_id, score.name) for score in scores}) < len(scores):
        raise InvalidResultError("NamedScore.name: repeated for one submission")
    counts = Counter(score.submission_id for score in scores)
    if (count := max(counts.values(), default=0)) > limits.NAMED_SCORES:
        raise InvalidResultError(
            f"NamedScore.name: {count} names for one submission; the limit is {limits.NAMED_SCORES}"
        )
    return scores


def validate_scorer_names(result: object) -> list[str]:
    """Return the scorer names in `result`."""
    names = _collect_items(result, _MAX_OUTPUTS)
    if not all(isinstance(name, str) for name in names):
        raise InvalidResultError("a scorer's name is not a string")
    return names


def validate_reasons(result: object) -> list[Reason]:
    """Return the first `_MAX_PUBLISHED_REASONS` reasons in `result`."""
    return _validate_models(Reason, result, _MAX_OUTPUTS)[:_MAX_PUBLISHED_REASONS]


def validate_pairs(
    estimate: Estimate, request: PairRequest, result: object
) -> list[tuple[str, str]]:
    """Return the first `request.count` pairs in `result`.

    They must be distinct, name submissions of `estimate`, and hold none of the judge's own work.
    """
    own_indices = estimate.indices_by_author.get(request.judge_id, frozenset())
    pairs = [_collect_items(pair, 2) for pair in islice(_check_iterable(result), request.count)]
    if any(len(pair) < 2 for pair in pairs):
        raise InvalidResultError("a pair holds fewer than two ids")
    for first, second in pairs:
        if first not in estimate.submission_indices or second not in estimate.submission_indices:
            raise InvalidResultError("a pair holds an id that is not in estimate.submission_ids")
        indices = {estimate.submission_indices[first], estimate.submission_indices[second]}
        if len(indices) < 2 or indices & own_indices:
            raise InvalidResultError("a pair holds one submission twice, or the judge's own work")
    if len(set(map(frozenset, pairs))) < len(pairs):
        raise InvalidResultError("a pair is repeated")
    return [(str(first), str(second)) for first, second in pairs]


def validate_custom_events(result: object) -> list[CustomEvent]:
    """Return the custom events in `result`."""
    events = _validate_models(CustomEvent, result, _MAX_OUTPUTS)
    for event in events:
        if event.type.startswith("cj."):
            raise InvalidResultError("CustomEvent.type: must not start with cj.")
        if (byte_count := len(event.model_dump_json().encode())) > limits.CUSTOM_EVENT_BYTES:
            raise InvalidResultError(
                f"CustomEvent.data: {byte_count} bytes; the limit is {limits.CUSTOM_EVENT_BYTES}"
            )
    return events


def _check_submission_ids(
    request: ScoringRequest, results: Iterable[ScorerResult | NamedScore]
) -> None:
    requested_ids = {text.submission_id for text in request.texts}
    for result in results:
        if result.submission_id not in requested_ids:
            raise InvalidResultError(f"{type(result).__name__}.submission_id: not in the request")


def _check_iterable(result: object) -> Iterable[Any]:
    if isinstance(result, str | bytes | Mapping | BaseModel) or not isinstance(result, Iterable):
        raise InvalidResultError(f"a hook must return a list or None, not {type(result).__name__}")
    return result


def _collect_items(result: object, max_count: int) -> list[Any]:
    """Return the items of `result`. `max_count` also ends an infinite generator."""
    items = list(islice(_check_iterable(result), max_count + 1))
    if len(items) > max_count:
        raise InvalidResultError(f"the result has more than the limit of {max_count} items")
    return items


def _validate_models(model: type[M], result: object, max_count: int) -> list[M]:
    return [
        model.model_validate(vars(item) if isinstance(item, model) else item)
        for item in _collect_items(result, max_count)
    ]

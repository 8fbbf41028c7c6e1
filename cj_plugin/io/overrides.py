"""Applying the options that override an assignment's settings and its judges."""

from collections import defaultdict
from typing import Any

from pydantic import ValidationError

from cj_plugin import limits
from cj_plugin.errors import UserError, list_field_errors
from cj_plugin.events import incoming
from cj_plugin.events.decoding import make_event
from cj_plugin.hashing import hash_values
from cj_plugin.io.event_log import SOURCE
from cj_plugin.io.numbers import parse_number
from cj_plugin.io.options import InputOptions


def parse_column_options(arguments: list[str]) -> tuple[dict[str, str], tuple[str, ...]]:
    """Return the header for each role in the `--column` `arguments`, and the headers to ignore."""
    ignored_headers, others = [], []
    for argument in arguments:
        role, separator, header = argument.partition("=")
        if separator and role.strip().lower() == "ignore":
            ignored_headers.append(header.strip())
        else:
            others.append(role.lower() + separator + header)
    return _parse_key_values("--column", others), tuple(ignored_headers)


def _parse_key_values(option: str, arguments: list[str]) -> dict[str, str]:
    """Return the `NAME=VALUE` `arguments` of `option` as a mapping."""
    pairs = {}
    for argument in arguments:
        name, separator, value = (part.strip() for part in argument.partition("="))
        if not separator or name in pairs:
            raise UserError(f"{option} takes NAME=VALUE, once for each name, and not {argument!r}.")
        pairs[name] = value
    return pairs


def parse_settings(inputs: InputOptions) -> dict[str, Any]:
    """Return the assignment settings that `inputs` overrides, validated and keyed by field."""
    grades = _parse_key_values("--grade", inputs.grade or []).items()
    mark_range = inputs.mark_range
    option_values = {
        "target_reliability": inputs.target,
        "confidence": inputs.confidence,
        "min_comparisons": inputs.min_comparisons,
        "prior": inputs.prior,
        "score_basis": inputs.score_basis,
        "scorer": inputs.scorer,
        "language": inputs.language,
        "grades": [{"name": name, "min_mark": parse_number(mark)} for name, mark in grades] or None,
        "mark_range": {"min": mark_range[0], "max": mark_range[1]} if mark_range else None,
    }
    try:
        settings = incoming.Settings.model_validate(option_values)
    except ValidationError as error:
        field_error = list_field_errors(error)[0]
        name = field_error.location[0]
        option = {"target_reliability": "target", "grades": "grade"}.get(name, name)
        message = field_error.message.lower()
        raise UserError(f"--{option.replace('_', '-')}: {message}.") from None
    return {
        name: getattr(settings, name) for name, value in option_values.items() if value is not None
    }


def apply_overrides(
    events: list[incoming.Event], settings: dict[str, Any], inputs: InputOptions
) -> list[incoming.Event]:
    """Return `events` with `settings`, and the machine and excluded judges of `inputs`.

    The options hold whatever the events say later.
    """
    if not (settings or inputs.machine_judge or inputs.exclude_judge):
        return events
    machine_judges = _group_judges("--machine-judge", inputs.machine_judge or [], events)
    excluded_judges = _group_judges("--exclude-judge", inputs.exclude_judge or [], events)
    # Prepended, because a log may end by closing its assignment. The engine keeps these events
    # pending until their assignment exists.
    exclusions = [
        _build_exclusion(assignment_id, judge_id)
        for assignment_id, judge_ids in excluded_judges.items()
        for judge_id in judge_ids
    ]
    return exclusions + [
        _override_settings(event, settings, machine_judges.get(event.subject, []))
        for event in events
        if not (
            isinstance(event, incoming.JudgeReinstated)
            and event.data.judge_id in excluded_judges.get(event.subject, ())
        )
    ]


def _group_judges(
    option: str, judge_ids: list[str], events: list[incoming.Event]
) -> dict[str, list[str]]:
    """Return, for each assignment id, those of `judge_ids` who judge in it."""
    judges_by_assignment = defaultdict(list)
    for judge_id in dict.fromkeys(judge_ids):
        assignment_ids = {
            event.subject
            for event in events
            if isinstance(event, incoming.JudgmentRecorded) and event.data.judge_id == judge_id
        }
        if not assignment_ids:
            raise UserError(f"{option}: there is no judge {judge_id!r}.")
        for assignment_id in sorted(assignment_ids):
            judges_by_assignment[assignment_id].append(judge_id)
    return dict(judges_by_assignment)


def _build_exclusion(assignment_id: str, judge_id: str) -> incoming.Event:
    event_type, data = "cj.judge-excluded", {"judge_id": judge_id}
    event_id = f"{hash_values(event_type, assignment_id, data):016x}"
    return make_event(event_type, assignment_id, event_id, SOURCE, **data)


def _override_settings(
    event: incoming.Event, settings: dict[str, Any], machine_judges: list[str]
) -> incoming.Event:
    if not isinstance(event, incoming.AssignmentCreated | incoming.AssignmentUpdated):
        return event
    is_creation = isinstance(event, incoming.AssignmentCreated)
    if machine_judges and (is_creation or "machine_judges" in event.data.model_fields_set):
        judge_ids = tuple(dict.fromkeys([*event.data.machine_judges, *machine_judges]))
        if len(judge_ids) > limits.MACHINE_JUDGES:
            raise UserError(
                f"--machine-judge: assignment {event.subject!r} would have {len(judge_ids)} "
                f"machine judges; the limit is {limits.MACHINE_JUDGES}."
            )
        settings = settings | {"machine_judges": judge_ids}
    return event.model_copy(update={"data": event.data.model_copy(update=settings)})

"""The weights that `--criterion` gives, and the note on the weights in force."""

import math
from collections import defaultdict
from collections.abc import Iterable, Iterator
from itertools import chain

from pydantic import ValidationError

from cj_plugin.errors import UserError, list_field_errors
from cj_plugin.events import incoming
from cj_plugin.io.numbers import parse_number
from cj_plugin.io.tables import normalize_category, quote_header, quote_headers
from cj_plugin.localization.messages import defer_gettext

_SettingsEvent = incoming.AssignmentCreated | incoming.AssignmentUpdated


def apply_criterion_weights(
    events: list[incoming.Event], arguments: list[str]
) -> list[incoming.Event]:
    """Return `events` with the weights of the `--criterion` `arguments`, whatever they say later.

    Every criterion needs one, unless the file leaves it out of the total: a weight of 1 beside
    percentages, or beside fractions, would be a guess.
    """
    if not arguments:
        return events
    weights, criteria_by_assignment = _parse_weights(arguments), _collect_criteria(events)
    names = list(dict.fromkeys(chain.from_iterable(criteria_by_assignment.values())))
    if unknown := sorted(weights.keys() - set(map(normalize_category, names))):
        known = (
            f"The criteria are {quote_headers(names)}."
            if names
            else "The file needs a criterion column with two or more values."
        )
        raise UserError(f"--criterion: there is no criterion {unknown[0]!r}. {known}")
    settings = {
        assignment_id: _build_criteria(criteria, weights)
        for assignment_id, criteria in criteria_by_assignment.items()
        if not weights.keys().isdisjoint(map(normalize_category, criteria))
    }

    def override_criteria(event: incoming.Event) -> incoming.Event:
        if isinstance(event, _SettingsEvent) and event.subject in settings:
            data = event.data.model_copy(update={"criteria": settings[event.subject]})
            return event.model_copy(update={"data": data})
        return event

    return list(map(override_criteria, events))


def describe_criteria(events: Iterable[incoming.Event]) -> Iterator[str]:
    """Yield a sentence on the criteria and their shares in each distinct setting of `events`."""
    for criteria in dict.fromkeys(_get_declared_criteria(events).values()):
        total = math.fsum(criterion.weight for criterion in criteria)
        shares = [
            defer_gettext(
                "{name} {percentage:.3g}%",
                name=quote_header(criterion.name),
                percentage=100 * criterion.weight / total,
            )
            for criterion in criteria
        ]
        if shares:
            yield defer_gettext(
                "Shares of the criteria in the total: {shares}. --criterion NAME=WEIGHT sets them.",
                shares=shares,
            )


def _parse_weights(arguments: list[str]) -> dict[str, float]:
    """Return the weight in each of the `NAME=WEIGHT` `arguments`, by normalized name."""
    weights = {}
    for argument in arguments:
        name, _, value = argument.rpartition("=")
        name, value = normalize_category(name), value.strip()
        weight = parse_number(value.removesuffix("%"))
        if not name or name in weights or weight is None or weight < 0:
            raise UserError(
                "--criterion takes NAME=WEIGHT, once for each name and with a number of 0 or more, "
                f"and not {argument!r}."
            )
        weights[name] = weight / 100 if value.endswith("%") else weight
    return weights


def _get_declared_criteria(
    events: Iterable[incoming.Event],
) -> dict[str, tuple[incoming.Criterion, ...]]:
    """Return the last setting `criteria` of each assignment in `events` that has one."""
    return {
        event.subject: event.data.criteria
        for event in events
        if isinstance(event, _SettingsEvent) and "criteria" in event.data.model_fields_set
    }


def _collect_criteria(events: list[incoming.Event]) -> dict[str, dict[str, bool]]:
    """Return each assignment's declared and judged criteria, and whether each needs a weight."""
    needs_weight = defaultdict[str, dict[str, bool]](dict)
    declared = _get_declared_criteria(events)
    for assignment_id, criteria in declared.items():
        needs_weight[assignment_id] = {
            criterion.name: criterion.weight > 0 for criterion in criteria
        }
    for event in events:
        if isinstance(event, incoming.JudgmentRecorded) and event.data.criterion is not None:
            needs_weight[event.subject].setdefault(event.data.criterion, True)
    return needs_weight


def _build_criteria(
    needs_weight: dict[str, bool], weights: dict[str, float]
) -> tuple[incoming.Criterion, ...]:
    """Return the setting `criteria` for the names in `needs_weight`, with `weights`."""
    given = {name: weights.get(normalize_category(name)) for name in needs_weight}
    if missing := [name for name, weight in given.items() if weight is None and needs_weight[name]]:
        raise UserError(
            f"--criterion: also give the weight of {quote_headers(missing)}. "
            "A weight of 0 leaves a criterion out of the total."
        )
    criteria = [{"name": name, "weight": weight or 0.0} for name, weight in given.items()]
    try:
        return incoming.Settings.model_validate({"criteria": criteria}).criteria
    except ValidationError as error:
        raise UserError(f"--criterion: {list_field_errors(error)[0].message.lower()}.") from None

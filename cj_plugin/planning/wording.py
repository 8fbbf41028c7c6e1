"""A plan in plain words."""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from cj_plugin.analysis.formatting import format_count, format_probability, format_target
from cj_plugin.events.outgoing import PredictorKind
from cj_plugin.measures.forecast import Forecast
from cj_plugin.planning.assumptions import Assumptions
from cj_plugin.planning.plan import REACHABLE_PROBABILITY, Assessment, Plan

_PAIRING_LABELS = {
    "random": "random pairs",
    "balanced": "random pairs with equal counts",
    "suggested": "suggested pairs",
}
_PREDICTOR_LABELS: dict[PredictorKind, str] = {
    "scorer": "The texts' predicted scores explain",
    "machine-judge": "The machine judge explains",
}
_MINUTES_PER_HOUR = _SECONDS_PER_MINUTE = 60
_MAX_MINUTES = 90
"""A longer time is given in hours."""


class Duration(NamedTuple):
    """The time for one judgment, and a phrase that says where it comes from."""

    seconds: float
    source: str


def format_headline(assessment: Assessment, plan: Plan) -> str:
    """Return whether the panel of `assessment` reaches its target according to `plan`."""
    target = f"a reliability of {format_target(assessment.settings.target_reliability)}"
    if plan.reach_probability >= REACHABLE_PROBABILITY:
        return f"This panel can reach {target}."
    outlook = "may not" if plan.judgments.median is not None else "is unlikely to"
    return (
        f"This panel {outlook} reach {target}: the probability is "
        f"{format_probability(plan.reach_probability)}, with up to "
        f"{format_count(assessment.max_comparisons, 'comparison')} of each submission."
    )


def list_workload(assessment: Assessment, judgments: Forecast, seconds: float) -> list[str]:
    """Return the work that `judgments` of `seconds` each mean; nothing without a median."""
    if judgments.median is None:
        return []
    judge_count = assessment.judge_count
    minutes = seconds / _SECONDS_PER_MINUTE / judge_count
    if judgments.median * minutes <= _MAX_MINUTES:
        time = _format_forecast(judgments, minutes, "minute", _round_count)
    else:
        time = _format_forecast(judgments, minutes / _MINUTES_PER_HOUR, "hour", _round_hours)
    per_submission = 2 / assessment.submission_count
    return [
        f"Each judge: {_format_forecast(judgments, 1 / judge_count, 'judgment', _round_count)}",
        f"Each judge's time: {time}",
        f"All judges together: {_format_forecast(judgments, 1, 'judgment', _round_count)}",
        f"Each submission: {_format_forecast(judgments, per_submission, 'comparison', round)}",
    ]


def list_advice(assessment: Assessment, plan: Plan, suggested: Forecast) -> list[str]:
    """Return what would improve `plan`. `suggested` is its forecast with suggested pairs."""
    advice = []
    if plan.sufficient_judge_count:
        advice.append(f"A panel of {plan.sufficient_judge_count} judges can reach the target.")
    if plan.reachable_target:
        advice.append(f"This panel can reach a target of {format_target(plan.reachable_target)}.")
    if plan.reach_probability < REACHABLE_PROBABILITY and not plan.sufficient_judge_count:
        advice.append(
            "More judges would not make the target certain: the submissions may be too few, or "
            "too alike in quality."
        )
    if suggested.median and suggested.median < (plan.judgments.median or math.inf):
        count = _format_forecast(suggested, 1 / assessment.judge_count, "judgment", _round_count)
        advice.append(f"With suggested pairs, each judge would make {count}.")
    return advice


def list_assumptions(
    assessment: Assessment, assumptions: Assumptions, duration: Duration
) -> list[str]:
    """Return what the plan of `assessment` rests on."""
    source = "from the export" if assumptions.judgment_count else "typical of published studies"
    low, std, high = np.sqrt(np.quantile(assumptions.variances, [0.1, 0.5, 0.9]))
    lines = [
        f"The platform shows {_PAIRING_LABELS[assessment.pairing]}, and the judges share the "
        "work equally.",
        f"The spread in quality is {std:.1f} logits ({low:.1f} to {high:.1f}), {source}. "
        "Less spread needs more judgments.",
    ]
    if assessment.judge_count == 1:
        lines.append("With one judge, reliability refers to that judge's view alone.")
    else:
        shared = 1 / (1 + np.exp(np.median(assumptions.log_ratios)))
        lines.append(
            f"The others share {shared:.0%} of the differences that one judge sees, {source}."
        )
    for kind in assessment.predictor_kinds:
        odds = np.median(assumptions.draw_predictor_odds([kind]))
        origin = "from the export" if kind in assumptions.measured_predictors else "a typical value"
        lines.append(
            f"{_PREDICTOR_LABELS[kind]} {odds / (1 + odds):.0%} of the differences in quality, "
            f"{origin}."
        )
    seconds = round(duration.seconds, 1)
    lines.append(f"A judgment takes {seconds:,.10g} seconds on average, {duration.source}.")
    return lines


def format_title(assessment: Assessment) -> str:
    """Return the sizes of `assessment`: `120 submissions and 8 judges`."""
    submissions = format_count(assessment.submission_count, "submission")
    return f"Plan for {submissions} and {format_count(assessment.judge_count, 'judge')}"


def _format_forecast(
    forecast: Forecast, factor: float, noun: str, round_value: Callable[[float], float]
) -> str:
    """Return `forecast` times `factor`, which has a median: `about 90 judgments (60 to 150)`."""
    low, median, high = (
        None if count is None else f"{round_value(count * factor):,.10g}" for count in forecast
    )
    bounds = f"at least {low}" if high is None else f"{low} to {high}"
    return f"about {median} {noun}{'' if median == '1' else 's'} ({bounds})"


def _round_count(value: float) -> float:
    """Return `value` as a whole number of at least 1, with two significant digits."""
    return float(f"{max(round(value), 1):.2g}")


def _round_hours(hours: float) -> float:
    return float(f"{hours:.2g}")

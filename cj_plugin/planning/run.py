"""Runs `cj-plugin plan`: checks the options, and prints the plan as text or JSON."""

import json
from dataclasses import replace
from pathlib import Path

import typer

from cj_plugin import limits
from cj_plugin.analysis.output.printing import print_listings, print_paragraph, print_section
from cj_plugin.errors import UserError
from cj_plugin.events.incoming import Settings
from cj_plugin.events.outgoing import PredictorKind
from cj_plugin.io.options import InputOptions
from cj_plugin.io.overrides import parse_settings
from cj_plugin.measures.forecast import summarize_particles
from cj_plugin.planning import wording
from cj_plugin.planning.assumptions import (
    TYPICAL_SECONDS,
    Assumptions,
    build_typical_assumptions,
)
from cj_plugin.planning.options import PlanOptions
from cj_plugin.planning.plan import (
    REACHABLE_PROBABILITY,
    Assessment,
    Plan,
    build_plan,
    simulate_judgments,
)

_SECONDS_PER_HOUR = 3600


def run_plan(options: PlanOptions) -> None:
    """Print the plan that `options` ask for. Raise `UserError` if one is invalid."""
    _check_options(options)
    assessment = _build_assessment(options)
    export = None
    if options.export is not None:
        from cj_plugin.planning.export import measure_export  # only this needs the engine

        export = measure_export(options.export, options.export_options)
    assumptions = export.assumptions if export else build_typical_assumptions()
    if options.seconds is not None:
        duration = wording.Duration(options.seconds, "as given")
    elif assumptions.seconds is not None:
        duration = wording.Duration(assumptions.seconds, "from the export")
    else:
        duration = wording.Duration(TYPICAL_SECONDS, "a typical value; --seconds sets it")
    plan = build_plan(assessment, assumptions)
    if options.json:
        typer.echo(json.dumps(_serialize_plan(assessment, plan, duration.seconds)))
    else:
        _print_plan(assessment, assumptions, plan, duration)
    if export:
        print_section("How the export was read", export.notes, err=options.json)
        print_listings("Input that was not used", export.problems, err=options.json)


def _check_options(options: PlanOptions) -> None:
    if options.seconds is not None and not 0 < options.seconds <= limits.NUMBER_MAGNITUDE:
        raise UserError(f"--seconds must be a positive number, and not {options.seconds:g}.")
    given_names = [name for name, value in options.export_options.items() if value]
    if given_names and options.export is None:
        raise UserError(
            f"--{given_names[0].replace('_', '-')} describes last term's export, and none is "
            "given. For the planned assessment, use --with-texts or --with-machine-judge."
        )


def _build_assessment(options: PlanOptions) -> Assessment:
    settings = parse_settings(
        InputOptions(
            Path(),
            target=options.target,
            confidence=options.confidence,
            min_comparisons=options.min_comparisons,
        )
    )
    is_used: dict[PredictorKind, bool] = {
        "scorer": options.with_texts or options.texts is not None,
        "machine-judge": options.with_machine_judge,
    }
    return Assessment(
        options.submission_count,
        options.judge_count,
        Settings(**settings),
        options.pairs,
        tuple(kind for kind in is_used if is_used[kind]),
    )


def _print_plan(
    assessment: Assessment, assumptions: Assumptions, plan: Plan, duration: wording.Duration
) -> None:
    suggested = simulate_judgments(replace(assessment, pairing="suggested"), assumptions)
    color = "green" if plan.reach_probability >= REACHABLE_PROBABILITY else "yellow"
    print_paragraph(wording.format_title(assessment))
    print_paragraph()
    print_paragraph(wording.format_headline(assessment, plan), bold=True, fg=color)
    print_section(
        "The work, with the range that holds in 8 assessments out of 10",
        wording.list_workload(assessment, plan.judgments, duration.seconds),
    )
    print_section(
        "What would help", wording.list_advice(assessment, plan, summarize_particles(suggested))
    )
    print_section("What this assumes", wording.list_assumptions(assessment, assumptions, duration))


def _serialize_plan(assessment: Assessment, plan: Plan, seconds: float) -> dict[str, object]:
    def scale_forecast(factor: float) -> dict[str, float | None]:
        counts = plan.judgments._asdict()
        return {name: count and round(count * factor, 2) for name, count in counts.items()}

    return {
        "reach_probability": round(plan.reach_probability, 2),
        "judgments": plan.judgments._asdict(),
        "judgments_per_judge": scale_forecast(1 / assessment.judge_count),
        "hours_per_judge": scale_forecast(seconds / _SECONDS_PER_HOUR / assessment.judge_count),
        "seconds_per_judgment": round(seconds, 1),
        "sufficient_judge_count": plan.sufficient_judge_count,
        "reachable_target": plan.reachable_target,
    }

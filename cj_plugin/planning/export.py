"""Measuring a plan's assumptions on last term's export."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

from cj_plugin.analysis.input_problems import Listing, list_input_problems
from cj_plugin.analysis.results import run_analysis
from cj_plugin.errors import UserError
from cj_plugin.io.loading import load_input
from cj_plugin.io.options import InputOptions
from cj_plugin.planning.assumptions import Assumptions, measure_assumptions
from cj_plugin.plugins.manager import load_plugins


class MeasuredExport(NamedTuple):
    """The assumptions from an export, how it was read, and what was not used of it."""

    assumptions: Assumptions
    notes: list[str]
    problems: list[Listing]


def measure_export(path: Path, options: Mapping[str, Any]) -> MeasuredExport:
    """Analyse the export at `path` by the default model. `options` are fields of `InputOptions`."""
    inputs = InputOptions(path, prior="learned-prior", score_basis="combined", **options)
    analysis = run_analysis(load_input(inputs, load_plugins()), load_plugins())
    estimates = [
        analysis.runner.inspect_assignment(result.state.assignment_id)[2]
        for result in analysis.results
        if result.estimate.judgments
    ]
    if not estimates:
        raise UserError(f"{path} has no judgments by people that count.")
    notes = [*analysis.notes, *analysis.runner.scoring_problems]
    return MeasuredExport(measure_assumptions(estimates), notes, list_input_problems(analysis))

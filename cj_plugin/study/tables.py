"""The tabular outputs of `simulate`: the summary table and curves.csv."""

import numpy as np
from rich.table import Table
from rich.text import Text

from cj_plugin.console.escaping import escape_control_characters
from cj_plugin.io.table_writer import format_csv
from cj_plugin.study.curves import Curves, summarize_bootstrap
from cj_plugin.study.designs import Condition
from cj_plugin.study.machine_saving import PEOPLE_ALONE, AgreementCurve, find_crossing

_RELIABILITY_LEVELS = 0.7, 0.8, 0.9
_MAX_AGREEMENT_COLUMNS = 7

_METRICS_BY_CSV_COLUMN = {
    "comparisons": "comparisons",
    "reliability": "reliability",
    "claimed": "estimated_reliability",
    "equation_7": "equation_7",
    "ssr": "ssr",
    "held_out": "held_out_accuracy",
    "stop": "is_stop_recommended",
}
"""The keys are released column names, in order. The values are fields of `StepMetrics`."""


def build_summary_table(results: dict[Condition, Curves], target_reliability: float) -> Table:
    """Tabulate the comparisons per submission that each condition needs to reach each level.

    Savings are relative to the first condition in `results`.
    """
    lowest_level = _RELIABILITY_LEVELS[0]
    table = Table(
        "model",
        *(f"to {level:.2f}" for level in _RELIABILITY_LEVELS),
        f"saved at {lowest_level:.2f}",
        f"median stop for {target_reliability:.2f}",
        title="Comparisons per submission, with standard errors",
        box=None,
    )
    baseline = next(iter(results.values())).bootstrap_crossing(lowest_level)
    for condition, curves in results.items():
        crossings = [curves.bootstrap_crossing(level) for level in _RELIABILITY_LEVELS]
        table.add_row(
            str(condition),
            *(f"{summarize_bootstrap(crossing):.1f}" for crossing in crossings),
            f"{summarize_bootstrap(1 - crossings[0] / baseline):.0%}",
            f"{summarize_bootstrap(curves.bootstrap_median_stop()):.1f}",
        )
    return table


def build_machine_table(curves: dict[str, AgreementCurve], level: float) -> Table:
    """Tabulate the agreement in `curves`, and the human comparisons needed to reach `level`."""
    shown = curves[PEOPLE_ALONE].comparisons[:_MAX_AGREEMENT_COLUMNS]
    table = Table(
        "machine judge",
        *(f"at {comparisons:g}" for comparisons in shown),
        f"to {level:.2f}",
        "saved",
        title="Agreement with held-out people, by human comparisons per submission",
        box=None,
    )
    baseline = find_crossing(curves[PEOPLE_ALONE], level)
    for name, curve in curves.items():
        crossing = find_crossing(curve, level)
        table.add_row(
            Text(escape_control_characters(name) or "none"),
            *(f"{agreement:.2f}" for agreement in curve.observed[: len(shown)]),
            "not reached" if np.isnan(crossing) else f"{crossing:.1f}",
            "–" if np.isnan(crossing / baseline) else f"{1 - crossing / baseline:.0%}",
        )
    return table


def format_curves_csv(results: dict[Condition, Curves]) -> str:
    """Return curves.csv: the mean metrics over the runs, for each condition and step."""
    rows: list[list[str | float | None]] = [["prior", "start", "pairing", *_METRICS_BY_CSV_COLUMN]]
    for (prior, is_warm, pairing), curves in results.items():
        means = np.column_stack([curves.compute_mean(m) for m in _METRICS_BY_CSV_COLUMN.values()])
        for step in np.round(means, 4).tolist():
            cells = [None if np.isnan(value) else value for value in step]
            rows.append([prior, "warm" if is_warm else "cold", pairing or "as logged", *cells])
    return format_csv(rows)

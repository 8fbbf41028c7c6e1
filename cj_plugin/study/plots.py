"""Plots modelled on figures 3 and 4 of De Vrindt et al. (2024)."""

from math import ceil
from pathlib import Path
from typing import NamedTuple

import numpy as np
from matplotlib.figure import Figure

from cj_plugin.btl.arrays import FloatArray
from cj_plugin.measures.intervals import Interval, compute_ranks
from cj_plugin.study.curves import Curves
from cj_plugin.study.designs import Condition

_COLORS = {
    ("fixed-prior", False): "#666666",
    ("fixed-prior", True): "#d55e00",
    ("learned-prior", False): "#56b4e9",
    ("learned-prior", True): "#0072b2",
}
"""By (prior, is_warm)."""
_MAX_PLOTTED_SUBMISSIONS = 60
"""More intervals than this overlap in one subplot."""
_DPI = 110


class ScoreSnapshot(NamedTuple):
    """The scores at one update of one run."""

    comparisons: float
    """Per submission."""
    scores: FloatArray
    interval: Interval


def plot_reliability(
    results: dict[Condition, Curves], target_reliability: float, path: Path
) -> None:
    """Plot `results` to `path`: a column per pairing, with measured above estimated reliability."""
    pairings = list(dict.fromkeys(condition.pairing for condition in results))
    figure = Figure(figsize=(1.5 + 5 * len(pairings), 8), layout="constrained")
    grid = figure.subplots(2, len(pairings), sharex=True, sharey=True, squeeze=False)
    for condition, curves in results.items():
        top, bottom = grid[:, pairings.index(condition.pairing)]
        color = _COLORS[condition.prior, condition.is_warm]
        model = str(condition._replace(pairing=None))
        top.plot(curves.comparisons, curves.compute_mean("reliability"), color=color, label=model)
        top.set_title(f"{condition.pairing} pairs" if condition.pairing else "real judgments")
        if condition.prior == "learned-prior":
            lines = [("estimated_reliability", "-", f"posterior reliability: {model}")]
        else:
            lines = [("equation_7", "--", f"equation 7: {model}")]
            if not condition.is_warm:
                lines.append(("ssr", ":", "classical SSR"))
        for metric, line_style, label in lines:
            means = curves.compute_mean(metric)
            bottom.plot(curves.comparisons, means, line_style, color=color, label=label)
        bottom.set_xlabel("comparisons per submission")
    for axes in grid.flat:
        axes.axhline(target_reliability, color="black", linewidth=0.6)
        axes.set_ylim(0, 1)
        axes.grid(alpha=0.2)
    for axes, label in zip(grid[:, 0], ("reliability", "estimated reliability"), strict=True):
        axes.set_ylabel(label)
        axes.legend(loc="lower right", fontsize="small")
    figure.savefig(path, dpi=_DPI)


def plot_scores(
    snapshots: dict[Condition, list[ScoreSnapshot]], truth: FloatArray, path: Path
) -> None:
    """Plot `snapshots` to `path`: scores with 90% intervals, in the order of `truth`.

    There is a row per condition. A darker point has a larger rank error.
    """
    column_count = max(map(len, snapshots.values()))
    figure = Figure(figsize=(4 * column_count, 3.2 * len(snapshots)), layout="constrained")
    grid = figure.subplots(len(snapshots), column_count, sharex=True, sharey=True, squeeze=False)
    indices = np.argsort(truth)[:: ceil(len(truth) / _MAX_PLOTTED_SUBMISSIONS)]
    x = np.arange(len(indices))
    for row, (condition, run_snapshots) in zip(grid, snapshots.items(), strict=True):
        for axes, (comparisons, scores, interval) in zip(row, run_snapshots, strict=False):
            rank_errors = np.abs(compute_ranks(scores) - compute_ranks(truth)) / len(truth)
            axes.vlines(x, *(bound[indices] for bound in interval), color="#bbbbbb")
            axes.scatter(
                x, scores[indices], 14, rank_errors[indices], cmap="Reds", vmin=-0.15, vmax=0.5
            ).set_zorder(3)
            axes.set_title(
                f"{condition}\n{comparisons:.1f} comparisons each; "
                f"mean rank error {rank_errors.mean() * len(truth):.1f}",
                fontsize="small",
            )
            axes.set_xticks([])
        row[0].set_ylabel("score (logits)")
    figure.supxlabel("submissions, from worst to best by the reference scores", fontsize="medium")
    figure.savefig(path, dpi=_DPI)

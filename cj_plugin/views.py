"""The read-only arguments that hooks receive. This module is public: see docs/plugins.md."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from collections.abc import Mapping

    import numpy as np
    from numpy.typing import NDArray

    from cj_plugin.events.incoming import Settings
    from cj_plugin.events.outgoing import Recommendation, Reliability

__all__ = ["Assignment", "Estimate"]


@dataclass(frozen=True)
class Assignment:
    """An assignment's id and settings, and whether it is closed."""

    assignment_id: str
    settings: Settings
    closed: bool = False


@dataclass(frozen=True)
class Estimate:
    """The result of one update. Arrays are read-only, and in the order of `submission_ids`."""

    submission_ids: tuple[str, ...] = field(repr=False)
    """The submissions that are added and not withdrawn, sorted by id."""
    submission_indices: Mapping[str, int] = field(repr=False)
    """Each id's index in `submission_ids`."""
    indices_by_author: Mapping[str, frozenset[int]] = field(repr=False)
    """The indices of each author's submissions."""
    scores: NDArray[np.floating] = field(repr=False)
    """Posterior means in logits, centred on zero."""
    comparison_counts: NDArray[np.integer] = field(repr=False)
    """The number of counted judgments that include each submission."""
    judgment_count: int
    """The number of judgments that count."""
    judge_ids: frozenset[str] = field(repr=False)
    """The judges with a judgment that counts."""
    reliability: Reliability
    probability: float
    """P(reliability ≥ target)."""
    ssr: float | None
    """The scale separation reliability, or None where it is undefined."""
    recommendation: Recommendation | None
    """None in `cj_reasons_to_continue`, whose results determine it."""
    _working_estimate: Any = field(repr=False, compare=False)
    """Private: the engine's full record, which the built-in hook implementations read."""

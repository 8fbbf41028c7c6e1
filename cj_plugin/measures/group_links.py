"""How well comparisons between groups have put them on one scale."""

from typing import NamedTuple

import numpy as np

from cj_plugin.btl.arrays import BoolArray, IntArray
from cj_plugin.btl.groups import Grouping
from cj_plugin.btl.posterior import Posterior

_MIN_GROUP_SIZE = 4
"""A smaller group's level is not distinguishable from its members' own errors."""
_GOAL_FRACTION = 0.5
"""Of the largest variance that a stop allows. A link this precise costs little reliability."""
_INFORMATION_PER_LINK = 0.15
"""A comparison's typical Fisher information, given the uncertainty of both scores."""


class NamedGrouping(NamedTuple):
    """A partition of the submissions, with a name for each group."""

    grouping: Grouping
    names: tuple[str, ...]
    """The empty name holds the submissions that declare no group."""
    is_declared: bool


class WeakLink(NamedTuple):
    """Groups whose level is uncertain for lack of comparisons with the others."""

    names: tuple[str, ...]
    labels: IntArray
    """Each submission's index into `names`."""
    is_weak: BoolArray
    """For each group."""
    blocks_stop: bool
    """Whether a level is less precise than the target requires a single score to be."""
    required_links: int
    """The forecast number of further comparisons between groups."""


def find_weak_link(posterior: Posterior, groups: NamedGrouping, target: float) -> WeakLink | None:
    """Return those of `groups` that are weakly linked in `posterior`.

    A group is weak if the error of its level, against all other submissions, has over half the
    variance that a reliability of `target` allows the error of one score.
    """
    grouping, names, _ = groups
    if len(grouping) < 2:
        return None
    shares = grouping.sizes / grouping.sizes.sum()
    means = grouping.compute_means(posterior.draws)
    variances = posterior.weights @ (means - posterior.weights @ means) ** 2
    independent = grouping.compute_means(posterior.local_variance) / grouping.sizes * (1 - shares)
    link_variances = np.maximum(variances - independent, 0)
    allowed = (1 - target) * (posterior.population_variance - shares @ link_variances)
    # Draws are centered, so a group's mean is its difference from the rest times their share.
    contrasts = link_variances / (1 - shares) ** 2 * (grouping.sizes >= _MIN_GROUP_SIZE)
    goal = _GOAL_FRACTION * allowed
    if not (is_weak := contrasts > goal).any():
        return None
    links = (1 / goal - 1 / contrasts[is_weak]) / _INFORMATION_PER_LINK
    required_links = int(np.ceil(max(links.max(), links.sum() / 2)))  # a link serves two groups
    return WeakLink(
        names, grouping.labels, is_weak, bool(contrasts.max() > allowed), required_links
    )

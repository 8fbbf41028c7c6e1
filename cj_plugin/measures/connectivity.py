"""Connected components of the comparison graph."""

from collections.abc import Iterable

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from cj_plugin.btl.arrays import IntArray
from cj_plugin.btl.comparisons import Comparisons

_MAX_JOINED_JUDGMENTS = 20
"""Each join takes a pass over the labels, so more are slower than labelling again."""


def label_components(submission_count: int, first: IntArray, second: IntArray) -> IntArray:
    """Return each submission's component label, from 0, in shape (`submission_count`,).

    `first` and `second` hold the submission indices of each compared pair.
    """
    edges = coo_array(
        (np.ones(len(first), bool), (first, second)), shape=(submission_count, submission_count)
    )
    labels: IntArray = connected_components(edges, directed=False)[1]
    return labels


def join_components(labels: IntArray, pairs: Iterable[tuple[int, int]]) -> int:
    """Modify the component `labels` for new `pairs`, and return the number of joins."""
    join_count = 0
    for first, second in pairs:
        if labels[first] != labels[second]:
            labels[labels == labels[second]] = labels[first]
            join_count += 1
    return join_count


class ComponentCounter:
    """Counts one assignment's components, incrementally while judgments are only appended."""

    def __init__(self) -> None:
        self._comparisons: Comparisons | None = None
        self._labels: IntArray = np.zeros(0, np.intp)
        self._component_count = 0

    def count_components(self, comparisons: Comparisons) -> int:
        """Return the number of connected components of `comparisons`."""
        earlier, self._comparisons = self._comparisons, comparisons
        if earlier is not None and comparisons.count_changes(earlier) <= _MAX_JOINED_JUDGMENTS:
            added = comparisons[len(earlier) :]
            pairs = zip(added.winner.tolist(), added.loser.tolist(), strict=True)
            self._component_count -= join_components(self._labels, pairs)
        else:
            self._labels = label_components(
                comparisons.submission_count, comparisons.winner, comparisons.loser
            )
            self._component_count = int(self._labels.max(initial=-1)) + 1
        return self._component_count

"""Clusters of submissions that few comparisons link, such as classes that were judged apart.

The graph is bisected recursively. A cut counts only if it is too sparse for random pairs, and
sparser than adaptive pairs make one: those link mostly neighbours in score, which also gives cuts.
"""

import numpy as np
from scipy.sparse import csr_array
from scipy.sparse.linalg import LinearOperator, eigsh
from scipy.special import entr

from cj_plugin.btl.arrays import BoolArray, FloatArray, IntArray
from cj_plugin.btl.comparisons import Comparisons

MIN_CLUSTER_SIZE = 4
MAX_CONDUCTANCE = 0.12
"""The share of the smaller side's comparisons that may cross a cut. The adaptive logs in the
public data have 0.147 or more."""
_EIGENVALUE_TOLERANCE = 1e-2
"""Loose, because a sparse cut's eigenvalue is well separated from the rest."""
_SMOOTHING_STEPS = 6
_REFINEMENT_STEPS = 5


def find_clusters(comparisons: Comparisons) -> IntArray:
    """Return a cluster label from 0 for each submission, with shape (submission_count,).

    All labels are 0 if `comparisons` have no sparse cut.
    """
    count = comparisons.submission_count
    ends = np.append(comparisons.winner, comparisons.loser)
    other_ends = np.append(comparisons.loser, comparisons.winner)
    adjacency = csr_array((np.ones(len(ends)), (ends, other_ends)), shape=(count, count))
    labels = np.zeros(count, np.intp)
    pending = [np.flatnonzero(comparisons.counts)]
    while pending:
        members = pending.pop()
        side = _find_sparse_cut(adjacency[members][:, members])
        if side is not None:
            labels[members[side]] = labels.max() + 1
            pending += [members[side], members[~side]]
    # Number the clusters in order of first member, so that equal partitions have equal labels.
    first_members = np.unique(labels, return_index=True)[1]
    ordered: IntArray = np.argsort(np.argsort(first_members))[labels]
    return ordered


def _find_sparse_cut(adjacency: csr_array) -> BoolArray | None:
    """Return one side of the sparsest cut that was found, or None if it is not sparse enough."""
    degrees = adjacency.sum(axis=1)
    # A graph with no more edges than nodes is mostly trees, which random pairs give too.
    if len(degrees) < 2 * MIN_CLUSTER_SIZE or degrees.sum() <= 2 * len(degrees):
        return None
    side = _sweep_cuts(adjacency, degrees, _compute_embedding(adjacency, degrees))
    for _ in range(_REFINEMENT_STEPS):  # each node joins the side of most of its opponents
        excess = 2 * (adjacency @ side) - degrees
        side = np.where(excess == 0, side, excess > 0)
    if min(side.sum(), (~side).sum()) < MIN_CLUSTER_SIZE:
        return None
    volume, link_count = degrees[side].sum(), (adjacency @ side)[~side].sum()
    volumes = np.array([volume, degrees.sum() - volume])
    is_sparse = link_count < MAX_CONDUCTANCE * volumes.min()
    return side if is_sparse and _compute_description_gain(side, volumes, link_count) > 0 else None


def _compute_embedding(adjacency: csr_array, degrees: FloatArray) -> FloatArray:
    """Return a value for each node that is nearly constant within a cluster.

    It is the leading eigenvector of the normalised modularity matrix. The mean degree is added to
    each degree, or a short chain of rarely compared nodes would take that eigenvector.
    """
    scales, node_count = (degrees + degrees.mean()) ** -0.5, len(degrees)

    def multiply_vector(vector: FloatArray) -> FloatArray:
        scaled = scales * vector
        expected = degrees * (degrees @ scaled) / degrees.sum()
        product: FloatArray = scales * (adjacency @ scaled - expected)
        return product

    operator = LinearOperator((node_count, node_count), multiply_vector, dtype=float)
    start = np.random.default_rng(0).standard_normal(node_count)
    _, vectors = eigsh(operator, 1, which="LA", tol=_EIGENVALUE_TOLERANCE, v0=start)
    values: FloatArray = scales * vectors[:, 0]
    for _ in range(_SMOOTHING_STEPS):
        values = (values + adjacency @ values) / (1 + degrees)
    return values


def _sweep_cuts(adjacency: csr_array, degrees: FloatArray, values: FloatArray) -> BoolArray:
    """Return the lower side of the threshold on `values` whose cut has the least conductance."""
    order = np.argsort(values)
    ranks = np.argsort(order)
    edges = adjacency.tocoo()
    changes = np.bincount(
        ranks[edges.row], edges.data * np.sign(ranks[edges.col] - ranks[edges.row]), len(ranks)
    )
    volumes = degrees[order].cumsum()
    conductances = (changes.cumsum() + 1) / (np.minimum(volumes, degrees.sum() - volumes) + 1)
    size = MIN_CLUSTER_SIZE + conductances[MIN_CLUSTER_SIZE - 1 : -MIN_CLUSTER_SIZE].argmin()
    side: BoolArray = ranks < size
    return side


def _compute_description_gain(side: BoolArray, volumes: FloatArray, link_count: float) -> float:
    """Return the log likelihood ratio of a two-block model, less the cost of encoding `side`.

    Random pairs give no cut with a positive gain (the minimum description length principle).
    """
    shares = (np.diag(volumes - 2 * link_count) + link_count) / volumes.sum()
    information = 2 * entr(volumes / volumes.sum()).sum() - entr(shares).sum()
    encoding = len(side) * entr([side.mean(), 1 - side.mean()]).sum()
    return float(volumes.sum() / 2 * information - encoding - np.log(len(side)))

"""The comparison graph in a few padded shapes, laid out so that the gradient needs no scatter.

Submissions are sorted by their number of opponents and split into blocks. A tile lists the next
`TILE_WIDTH` opponents of each submission in one block, so an anchor that is compared with every
submission adds tiles to its own block only. Repeats of a pair are merged.
"""

from typing import Generic, NamedTuple

import numpy as np

from cj_plugin.btl.arrays import ArrayT, HostArray, IntArray
from cj_plugin.btl.comparisons import Comparisons

TILE_WIDTH = 8
SMALL_BUCKETS = 64, 160, 256
_MIN_BLOCK_SIZE = 32


class Tiles(NamedTuple, Generic[ArrayT]):
    """Only the first `used_count` tiles are read, so adding judgments rarely changes a shape."""

    used_count: ArrayT
    start: ArrayT
    """Shape (capacity,): the row of each tile's first submission."""
    opponent: ArrayT
    """Shape (capacity, TILE_WIDTH, block_size): the opponents' rows."""
    pair_counts: ArrayT
    """The same shape: the number of judgments of each pair, or 0 for padding."""


class TiledComparisons(NamedTuple):
    """Judgments with their tiles."""

    comparisons: Comparisons
    tiles: Tiles[HostArray]
    permutation: IntArray
    """Each submission's row in the tiles' order."""


def get_bucket_size(submission_count: int) -> int:
    """Return `submission_count` rounded up to a small bucket, or one of four sizes per doubling."""
    for bucket_size in SMALL_BUCKETS:
        if submission_count <= bucket_size:
            return bucket_size
    granularity = 1 << ((submission_count - 1).bit_length() - 3)
    return -(-submission_count // granularity) * granularity


def tile_comparisons(comparisons: Comparisons) -> TiledComparisons:
    """Return `comparisons` laid out in tiles."""
    submission_count = comparisons.submission_count
    bucket_size = get_bucket_size(submission_count)
    block_size = max(_MIN_BLOCK_SIZE, 1 << (bucket_size - 1).bit_length() - 4)
    winner, loser = comparisons.winner.astype(np.int64), comparisons.loser.astype(np.int64)
    edges, pair_counts = np.unique(
        np.concatenate([winner * submission_count + loser, loser * submission_count + winner]),
        return_counts=True,
    )
    source, opponent = np.divmod(edges, submission_count)
    degree = np.bincount(source, minlength=submission_count)
    order = np.argsort(-degree, kind="stable")
    permutation = np.empty(submission_count, np.int32)
    permutation[order] = np.arange(submission_count)

    tiles_per_block = -(-degree[order[::block_size]] // TILE_WIDTH)
    used_count = int(tiles_per_block.sum())
    reserved_per_block = 32 if bucket_size <= SMALL_BUCKETS[-1] else 8
    capacity = bucket_size // block_size * min(bucket_size // TILE_WIDTH, reserved_per_block)
    while capacity < used_count:
        capacity *= 4
    edge_index = np.arange(len(edges)) - (np.cumsum(degree) - degree)[source]
    row = permutation[source]
    first_tile = (np.cumsum(tiles_per_block) - tiles_per_block)[row // block_size]
    cell = first_tile + edge_index // TILE_WIDTH, edge_index % TILE_WIDTH, row % block_size
    tiles: Tiles[HostArray] = Tiles(
        used_count=np.array(used_count, np.int32),
        start=np.zeros(capacity, np.int32),
        opponent=np.zeros((capacity, TILE_WIDTH, block_size), np.int32),
        pair_counts=np.zeros((capacity, TILE_WIDTH, block_size), np.float32),
    )
    block_starts = np.arange(len(tiles_per_block)) * block_size
    tiles.start[:used_count] = np.repeat(block_starts, tiles_per_block)
    tiles.opponent[cell] = permutation[opponent]
    tiles.pair_counts[cell] = pair_counts
    return TiledComparisons(comparisons, tiles, permutation)

"""The model's parameters by name, and their indices in the sampler's position vector.

The Gaussian approximation, the log density and the adaptation iterate over a `ParameterLayout`.
To add a term to the prior, add a `ColumnBlock` and its columns where the `Prior` is built.
"""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from types import ModuleType
from typing import Any, NamedTuple

import numpy as np

from cj_plugin.btl.arrays import ArrayT, FloatArray

_MAX_SCALE, _BOUND_POWER = 6.0, 4.0
"""A logarithmic scale approaches this bound smoothly, and is within 2% of exp(coordinate) below
half of it. Fully consistent judgments would otherwise raise τ without limit."""


@dataclass(frozen=True)
class Scale:
    """A sampled standard deviation, whose coordinate has a normal prior."""

    name: str
    prior_mean: float
    prior_std: float
    is_logarithmic: bool
    """Whether the coordinate is the logarithm. Otherwise it is the value, with an arbitrary sign,
    which lets the scale reach zero."""
    initial_value: float
    information_per_score: float
    """The precision that one exactly known score adds to the coordinate. It sets the first mass."""

    def compute_value(self, coordinate: ArrayT, xp: ModuleType) -> Any:
        """Return the scale at `coordinate`, using the array module `xp`."""
        if not self.is_logarithmic:
            return coordinate
        return (xp.exp(-_BOUND_POWER * coordinate) + _MAX_SCALE**-_BOUND_POWER) ** (
            -1 / _BOUND_POWER
        )

    def compute_coordinate(self, value: FloatArray | float) -> Any:
        """Return the coordinate of `value`, or its magnitude if its sign is arbitrary."""
        if not self.is_logarithmic:
            return np.abs(value)
        excess = np.maximum(np.power(value, -_BOUND_POWER) - _MAX_SCALE**-_BOUND_POWER, 1e-8)
        return -np.log(excess) / _BOUND_POWER


TAU = Scale("tau", -1.0, 1.0, is_logarithmic=True, initial_value=1.0, information_per_score=2.0)
"""The residuals' scale, and the unit of every other term, so it sets the scores' total spread. Its
prior is wide, with a median of 0.37 logits: a spread that looks larger than it is causes a false
stop, and one that looks smaller only delays it."""
GAMMA = Scale(
    "gamma", 0.0, 0.55, is_logarithmic=False, initial_value=0.4, information_per_score=0.5
)
"""The scale of the text components' coefficients, relative to τ."""


@dataclass(frozen=True)
class ColumnBlock:
    """Adjacent columns of the design matrix, whose coefficients have one prior std."""

    name: str
    column_count: int
    std_factor: float
    scales: tuple[Scale, ...] = ()

    def compute_std(self, scales: Mapping[str, ArrayT]) -> Any:
        """Return `std_factor` times the block's scales, whose values `scales` holds by name."""
        return math.prod((scales[scale.name] for scale in self.scales), start=self.std_factor)


INTERCEPT = ColumnBlock("intercept", 1, 30.0)
"""Its prior is effectively flat, because judgments carry no information about the mean score."""
PREDICTOR_BLOCKS = tuple(ColumnBlock("predictors", count, 1.0, (TAU,)) for count in (1, 3, 8))
"""Every model has one of these after its intercept. Each width is a compilation of its own."""
TEXT_COMPONENTS = ColumnBlock("text_components", 48, 1.0, (GAMMA, TAU))
GROUP_CAPACITIES = 0, 8, 64, 256, 1024
"""The padded numbers of group effects."""


class Hyperparameters(NamedTuple):
    """Point estimates of all that the Gaussian approximation conditions on."""

    scales: Mapping[str, float]
    predictor_coefficients: FloatArray
    group_effects: FloatArray
    """In logits, centered, with shape (group_capacity,)."""
    group_sum_of_squares: float
    """The posterior mean of the sum of the squared group effects."""


@dataclass(frozen=True)
class ParameterLayout:
    """A model's structure. It is hashable, and the sampler is compiled once for each.

    A position holds a coordinate for each of `scales`, then for each column, each group effect and
    each score. A hyperparameter draw holds the values of all but the scores, in the same order.
    """

    learned: bool
    """True for `learned-prior` (Student-t residuals), False for `fixed-prior`."""
    blocks: tuple[ColumnBlock, ...]
    """In column order: `INTERCEPT`, one of `PREDICTOR_BLOCKS`, and any others."""
    group_capacity: int = 0

    @cached_property
    def scales(self) -> tuple[Scale, ...]:
        """γ and τ, which every model has, then the scales of any other blocks."""
        block_scales = [scale for block in self.blocks for scale in block.scales]
        return tuple(dict.fromkeys([GAMMA, TAU, *block_scales]))

    @property
    def predictor_block(self) -> ColumnBlock:
        return self.blocks[1]

    @property
    def initial_hyperparameters(self) -> Hyperparameters:
        return Hyperparameters(
            {scale.name: scale.initial_value for scale in self.scales},
            np.zeros(self.predictor_block.column_count),
            np.zeros(self.group_capacity),
            0.0,
        )

    @cached_property
    def column_count(self) -> int:
        return sum(block.column_count for block in self.blocks)

    @property
    def scale_coordinates(self) -> slice:
        return slice(0, len(self.scales))

    @property
    def coefficient_coordinates(self) -> slice:
        return slice(len(self.scales), len(self.scales) + self.column_count)

    @property
    def group_coordinates(self) -> slice:
        return slice(self.coefficient_coordinates.stop, self.global_count)

    @property
    def score_coordinates(self) -> slice:
        return slice(self.global_count, None)

    @property
    def global_count(self) -> int:
        """The number of coordinates that precede the scores."""
        return len(self.scales) + self.column_count + self.group_capacity

    @property
    def non_intercept_columns(self) -> slice:
        return slice(INTERCEPT.column_count, None)

    def get_columns(self, block: ColumnBlock) -> slice:
        """Return the column indices of `block`, which are empty if the model lacks it."""
        if block not in self.blocks:
            return slice(0, 0)
        start = sum(earlier.column_count for earlier in self.blocks[: self.blocks.index(block)])
        return slice(start, start + block.column_count)

    def compute_coefficient_stds(self, scales: Mapping[str, ArrayT]) -> Any:
        """Return each coefficient's prior std at `scales`, which are floats or of shape (chains,).

        The result has shape (column_count, 1) or (column_count, chains).
        """
        block_indices = np.arange(len(self.blocks)).repeat([b.column_count for b in self.blocks])
        return sum(
            (block_indices == index)[:, None] * block.compute_std(scales)
            for index, block in enumerate(self.blocks)
        )

    def split_hyperparameters(
        self, draws: FloatArray
    ) -> tuple[dict[str, FloatArray], FloatArray, FloatArray]:
        """Return views of the scales by name, the coefficients and the group effects.

        `draws` has shape (global_count, draw_count).
        """
        scales = {scale.name: draws[index] for index, scale in enumerate(self.scales)}
        return scales, draws[self.coefficient_coordinates], draws[self.group_coordinates]

    def summarize_hyperparameters(self, draws: FloatArray, weights: FloatArray) -> Hyperparameters:
        """Return the means of `draws`, of shape (draw_count, global_count), under `weights`.

        A scale with an arbitrary sign gets its root mean square.
        """
        scales, coefficients, effects = self.split_hyperparameters(draws.T)
        return Hyperparameters(
            {
                scale.name: float(
                    values @ weights if scale.is_logarithmic else np.sqrt(values**2 @ weights)
                )
                for scale, values in zip(self.scales, scales.values(), strict=True)
            },
            coefficients[self.get_columns(self.predictor_block)] @ weights,
            effects @ weights,
            float(np.square(effects).sum(axis=0) @ weights),
        )

"""The parameters and results of one round of HMC iterations."""

from typing import Generic, NamedTuple

from cj_plugin.btl.arrays import ArrayT

MAX_ITERATIONS = 32
"""Per round. It fixes the shape of the compiled program's output."""


class HMCParameters(NamedTuple, Generic[ArrayT]):
    """Scalars, except `inverse_mass`. All are traced, so a new value causes no recompilation."""

    seed: ArrayT
    jitter_phase: ArrayT
    """In [0, 1): the start of the sequence that varies the trajectory length."""
    iteration_count: ArrayT
    step_size: ArrayT
    trajectory_length: ArrayT
    """The mean integration time. π/2 gives independent draws of a standard normal."""
    inverse_mass: ArrayT
    """The diagonal, of shape (coordinate_count,)."""
    learning_rate: ArrayT
    """For the log step size; 0 while draws are retained."""


class HMCSamples(NamedTuple, Generic[ArrayT]):
    """The chains' final state and their draws."""

    positions: ArrayT
    """Shape (chain_count, coordinate_count)."""
    scores: ArrayT
    """Shape (MAX_ITERATIONS, chain_count, bucket_size)."""
    hyperparameters: ArrayT
    """Shape (MAX_ITERATIONS, chain_count, global_count)."""
    step_size: ArrayT
    acceptance_rate: ArrayT
    divergence_count: ArrayT

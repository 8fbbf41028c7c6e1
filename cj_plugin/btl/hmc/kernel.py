"""One round of BlackJAX HMC on all chains, as a pure function."""

from collections.abc import Callable
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
from blackjax.mcmc import hmc, integrators, trajectory
from jax import Array, lax

from cj_plugin.btl.hmc.log_density import compute_gradient, compute_log_density, transform_positions
from cj_plugin.btl.hmc.model_arrays import ModelArrays
from cj_plugin.btl.hmc.types import MAX_ITERATIONS, HMCParameters, HMCSamples
from cj_plugin.btl.layout import ParameterLayout

TARGET_ACCEPTANCE_RATE = 0.85
MAX_STEPS = 128
MAX_STEP_SIZE = 1.5
"""Well inside the scheme's stability limit of 2.5 for a standard normal."""
_GOLDEN_RATIO_CONJUGATE = 0.618034


def run_round(
    positions: Array,
    model: ModelArrays[Array],
    parameters: HMCParameters[Array],
    layout: ParameterLayout,
) -> HMCSamples[Array]:
    """Advance every chain by `parameters.iteration_count` HMC iterations on `model`.

    `positions` has shape (chain_count, coordinate_count), with columns in the order of `layout`.
    """
    chain_count = len(positions)
    integrate = _vectorize_over_last_axis(partial(_integrate_trajectories, layout=layout))
    base_key = jax.random.key(parameters.seed, impl="threefry2x32")

    def run_iteration(
        index: Array, carry: tuple[Any, HMCSamples[Array]]
    ) -> tuple[Any, HMCSamples[Array]]:
        states, samples = carry
        # A trajectory of one fixed length can resonate, so lengths follow a low-discrepancy
        # sequence. All chains use the same length, so that they stay vectorized.
        jitter = (parameters.jitter_phase + index * _GOLDEN_RATIO_CONJUGATE) % 1
        trajectory_length = parameters.trajectory_length * (0.6 + 0.8 * jitter)
        step_count = jnp.clip(jnp.ceil(trajectory_length / samples.step_size), 1, MAX_STEPS).astype(
            int
        )
        step_size = jnp.minimum(trajectory_length / step_count, samples.step_size)
        integrator_args = step_size, step_count, parameters.inverse_mass, model
        # One step of this integrator is a whole trajectory, and it evaluates the density itself.
        kernel = hmc.build_kernel(lambda *_: lambda state, _: integrate(state, integrator_args))
        keys = jax.random.split(jax.random.fold_in(base_key, index), chain_count)
        states, info = jax.vmap(
            lambda key, state: kernel(key, state, None, step_size, parameters.inverse_mass, 1)
        )(keys, states)
        scores, hyperparameters, _ = transform_positions(states.position.T, model, layout)
        # The chains measure the acceptance rate well enough for a plain Robbins-Monro step,
        # which converges in a few iterations where dual averaging spends dozens exploring.
        acceptance_rate = info.acceptance_rate.mean()
        log_step_update = parameters.learning_rate * (acceptance_rate - TARGET_ACCEPTANCE_RATE)
        return states, HMCSamples(
            states.position,
            samples.scores.at[index].set(scores.T),
            samples.hyperparameters.at[index].set(hyperparameters.T),
            jnp.minimum(samples.step_size * jnp.exp(log_step_update), MAX_STEP_SIZE),
            samples.acceptance_rate + acceptance_rate / parameters.iteration_count,
            samples.divergence_count + info.is_divergent.sum(),
        )

    # BlackJAX's state caches the log density, so it is rebuilt for this round's data.
    states = hmc.HMCState(
        positions,
        compute_log_density(positions.T, model, layout),
        compute_gradient(positions.T, model, layout).T,
    )
    initial_samples = HMCSamples(
        positions,
        jnp.zeros((MAX_ITERATIONS, chain_count, len(model.wins))),
        jnp.zeros((MAX_ITERATIONS, chain_count, layout.global_count)),
        parameters.step_size,
        jnp.float32(0),
        jnp.int32(0),
    )
    result: HMCSamples[Array] = lax.fori_loop(
        0, parameters.iteration_count, run_iteration, (states, initial_samples)
    )[1]
    return result


def _integrate_trajectories(
    start: Any,
    integrator_args: tuple[Array, Array, Array, ModelArrays[Array]],
    layout: ParameterLayout,
) -> Any:
    """Return the final state of all chains, integrated as one system because they are independent.

    McLachlan's two-stage scheme takes steps about three times as long as the leapfrog's for twice
    the gradients. The density costs more than a gradient, so it is evaluated only at the end.
    """
    step_size, step_count, inverse_mass, model = integrator_args

    @jax.custom_jvp
    def evaluate_gradient_only_density(_: Array) -> Array:
        return jnp.zeros(())

    evaluate_gradient_only_density.defjvps(
        lambda tangent, _, primal: jnp.sum(tangent * compute_gradient(primal, model, layout))
    )
    step = integrators.mclachlan(
        evaluate_gradient_only_density, lambda p: 0.5 * jnp.sum(inverse_mass[:, None] * p**2)
    )
    start = start._replace(logdensity=evaluate_gradient_only_density(start.position))
    end = trajectory.static_integration(step)(start, step_size, step_count)
    return end._replace(logdensity=compute_log_density(end.position, model, layout))


def _vectorize_over_last_axis(batched: Callable[[Any, Any], Any]) -> Callable[[Any, Any], Any]:
    """Return a function of one chain's state that, under `vmap`, runs `batched` on all chains."""

    @jax.custom_batching.custom_vmap
    def apply_to_chain(state: Any, shared: Any) -> Any:
        result = batched(jax.tree.map(lambda leaf: leaf[..., None], state), shared)
        return jax.tree.map(lambda leaf: leaf[..., 0], result)

    @apply_to_chain.def_vmap
    def apply_to_batch(_chain_count: int, _axes: Any, states: Any, shared: Any) -> tuple[Any, Any]:
        result = batched(jax.tree.map(jnp.transpose, states), shared)
        return jax.tree.map(jnp.transpose, result), jax.tree.map(lambda _: True, result)

    return apply_to_chain

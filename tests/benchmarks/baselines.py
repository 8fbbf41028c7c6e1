"""Other samplers for the default model without groups, each reusing as much state as it can.

`draw_scores(judgment_count, iteration_count)` continues from the sampler's last state, on the first
`judgment_count` judgments. It returns shape (chain_count, iteration_count, submission_count).
"""

import logging
import shutil
import subprocess
from functools import cache, partial
from math import ceil
from pathlib import Path

import cmdstanpy
import jax
import numpy as np
from numpyro.infer import HMC, NUTS
from numpyro.infer.util import potential_energy

from cj_plugin.btl.hmc.compilation import get_cache_directory
from tests.support.conda import create_conda_environment
from tests.support.numpyro_models import bound_tau, sample_learned_model

ITERATIONS_PER_CALL = 25
"""Fixed, so that NumPyro's loop is compiled once."""
WARMUP_ITERATIONS = 400


def get_design(prior):
    """Return the first predictor and the text components of `prior`, with zeros for none."""
    z, components = (
        columns if columns.size else np.zeros((len(columns), 1))
        for columns in (prior.predictors.z_scores, prior.text_components)
    )
    return z[:, 0], components


def compute_scores(prior, centred, beta, gamma, tau, a, latent):
    """Return zero-mean score draws. `latent` is the scores if `centred`, or else the noise."""
    scores = latent
    if not centred:
        z, components = get_design(prior)
        prior_mean = beta[..., None] * z + (gamma[..., None] * a) @ components.T
        scores = bound_tau(tau)[..., None] * (prior_mean + latent)
    return scores - scores.mean(axis=-1, keepdims=True)


@cache
def build_stan_model():
    """Compile the model with conda-forge's CmdStan, installed in the cache on first use."""
    environment = get_cache_directory() / "cmdstan"
    micromamba = shutil.which("micromamba")
    if not micromamba:
        raise SystemExit("Timing Stan needs micromamba, to install conda-forge's cmdstan.")
    if not environment.exists():
        create_conda_environment(environment, "cmdstan", "cxx-compiler")
    source = Path(__file__).with_name("learned_prior.stan")
    executable = get_cache_directory() / "learned_prior"
    cached_source = executable.with_suffix(".stan")
    is_cached = executable.exists() and cached_source.exists()
    if not (is_cached and cached_source.read_text() == source.read_text()):
        shutil.copy(source, cached_source)
        make_command = ["make", "-s", "-C", environment / "bin" / "cmdstan", executable]
        make_command += ["STANCFLAGS=--O1", "STAN_NO_RANGE_CHECKS=true"]
        subprocess.run([micromamba, "run", "-p", environment, *make_command], check=True)
    cmdstanpy.set_cmdstan_path(str(environment / "bin" / "cmdstan"))
    cmdstanpy.utils.get_logger().setLevel(logging.ERROR)
    return cmdstanpy.CmdStanModel(exe_file=executable)


class StanSampler:
    """Adapts once, then restarts from the last draws with the adapted step size and metric."""

    def __init__(self, prior, judgments, initial_count, centred, chain_count):
        self.prior, self.judgments, self.centred = prior, judgments, centred
        self.chain_count = chain_count
        self._run_chains(initial_count, iter_warmup=WARMUP_ITERATIONS, iter_sampling=2)
        self._adapted_options = {
            "step_size": list(self._fit.step_size),
            "inv_metric": list(self._fit.inv_metric),
        }

    def draw_scores(self, judgment_count, iteration_count):
        return self._run_chains(
            judgment_count,
            iter_sampling=iteration_count,
            inits=self._last_draws,
            adapt_engaged=False,
            iter_warmup=0,
            **self._adapted_options,
        )

    def _run_chains(self, judgment_count, **options):
        z, components = get_design(self.prior)
        data = {
            "submission_count": self.judgments.submission_count,
            "judgment_count": judgment_count,
            "component_count": components.shape[1],
            "z": z.round(5),
            "components": components.round(5),
            "winner": self.judgments.winner[:judgment_count] + 1,
            "loser": self.judgments.loser[:judgment_count] + 1,
            "centred": int(self.centred),
        }
        defaults = {"chains": self.chain_count, "parallel_chains": 2, "show_progress": False}
        options = defaults | options
        self._fit = build_stan_model().sample(data, **options)
        draws = {
            name: values.reshape(options["chains"], -1, *values.shape[1:])
            for name, values in self._fit.stan_variables().items()
        }
        self._last_draws = [
            {name: values[chain, -1] for name, values in draws.items()}
            for chain in range(self.chain_count)
        ]
        return compute_scores(self.prior, self.centred, **draws)


class NumPyroSampler:
    """Adapts once. Later judgments are masked and not sliced off, which avoids recompilation."""

    def __init__(self, prior, judgments, initial_count, centred, use_nuts, chain_count):
        self.prior, self.centred, self.chain_count = prior, centred, chain_count
        self._judgment_indices = np.arange(len(judgments))
        data = *get_design(prior), 0, judgments.winner, judgments.loser, 1
        model = partial(sample_learned_model, *data, centred=centred)
        kernel = NUTS(model) if use_nuts else HMC(model, num_steps=10, trajectory_length=None)
        key, mask = jax.random.key(0), jax.device_put(self._judgment_indices < initial_count)
        keys = jax.random.split(key, chain_count) if chain_count > 1 else key
        self._state = kernel.init(keys, WARMUP_ITERATIONS, model_args=(mask,), model_kwargs={})

        @jax.jit
        def run_chains(state, mask):
            compute_energy = jax.value_and_grad(partial(potential_energy, model, (mask,), {}))
            if chain_count > 1:
                compute_energy = jax.vmap(compute_energy)
            energy, gradient = compute_energy(state.z)

            def run_iteration(state, _):
                state = kernel.sample(state, (mask,), {})
                return state, state.z

            state = state._replace(potential_energy=energy, z_grad=gradient)
            return jax.lax.scan(run_iteration, state, length=ITERATIONS_PER_CALL)

        self._run_chains = run_chains
        self.draw_scores(initial_count, WARMUP_ITERATIONS)  # the kernel adapts during these

    def draw_scores(self, judgment_count, iteration_count):
        chunks, mask = [], jax.device_put(self._judgment_indices < judgment_count)
        for _ in range(ceil(iteration_count / ITERATIONS_PER_CALL)):
            self._state, chunk = self._run_chains(self._state, mask)
            chunks.append(chunk)
        sites = {name: np.concatenate([chunk[name] for chunk in chunks]) for name in chunks[0]}
        latent = sites["theta" if self.centred else "noise"]
        gamma, tau = np.exp(sites["gamma"]), np.exp(sites["tau"])
        draws = compute_scores(
            self.prior, self.centred, sites["beta"], gamma, tau, sites["a"], latent
        )
        return draws.reshape(len(draws), self.chain_count, -1).swapaxes(0, 1)

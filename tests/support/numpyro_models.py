"""Reference NumPyro implementations of both models, written from their definitions alone."""

import jax.numpy as jnp
import numpyro
import numpyro.distributions as dist


def _observe_judgments(theta, winner, loser, outcome, mask=1.0):
    difference = theta[winner] - theta[loser]
    log_likelihood = outcome * difference - jnp.logaddexp(0, difference)
    numpyro.factor("judgments", (mask * log_likelihood).sum())
    numpyro.deterministic("scores", theta - theta.mean())


def bound_tau(unbounded_tau):
    """Return τ, which approaches 6 as `unbounded_tau` grows."""
    return (unbounded_tau**-4 + 6.0**-4) ** -0.25


def _sample_tau():
    return bound_tau(numpyro.sample("tau", dist.LogNormal(-1, 1)))


def sample_learned_model(z, components, is_text_missing, *judgments, centred=False):
    """Define `learned-prior`. `judgments` are the winner, loser, outcome and an optional mask."""
    beta = numpyro.sample("beta", dist.Normal(0.7, 1.1))
    gamma = numpyro.sample("gamma", dist.HalfNormal(0.55))
    tau = _sample_tau()
    a = numpyro.sample("a", dist.Normal().expand([components.shape[1]]))
    mean = tau * (beta * z + gamma * (components @ a))
    # The variance that a missing text would have explained is added to the noise.
    scale = tau * jnp.sqrt(1 + is_text_missing * (beta**2 + gamma**2) / 1.1**2)
    if centred:
        theta = numpyro.sample("theta", dist.StudentT(8, mean, scale))
    else:
        theta = mean + scale * numpyro.sample("noise", dist.StudentT(8).expand(z.shape))
    _observe_judgments(theta, *judgments)


def sample_grouped_model(groups, *judgments):
    """Define the cold `learned-prior` with an effect for each label in `groups`."""
    variance = numpyro.sample("variance", dist.InverseGamma(4 / 2, 4 * 1.3**2 / 2))
    effects = numpyro.sample("effects", dist.Normal().expand([groups.max() + 1]))
    noise = numpyro.sample("noise", dist.StudentT(8).expand(groups.shape))
    _observe_judgments(jnp.sqrt(variance) * effects[groups] + _sample_tau() * noise, *judgments)


def sample_fixed_model(predictions, *judgments):
    """Define `fixed-prior`, for `predictions` in logits."""
    prior = dist.TruncatedNormal(0.5, 0.1**0.5, low=0).expand(predictions.shape)
    variance = numpyro.sample("variance", prior)
    noise = numpyro.sample("noise", dist.Normal().expand(predictions.shape))
    _observe_judgments(predictions - predictions.mean() + jnp.sqrt(variance) * noise, *judgments)

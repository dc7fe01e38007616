"""The Bayesian models in NumPyro."""

from typing import Any

import jax.numpy as jnp
import numpy as np
import numpyro.distributions as dist
from jax import Array, lax
from jax.scipy.special import gammaln
from numpyro import factor, sample
from numpyro.distributions import constraints

Data = dict[str, Any]


def flat(name: str, support: constraints.Constraint, *shape: int) -> Array:
    return sample(name, dist.ImproperUniform(support, (), shape))


def eight_schools(d: Data) -> None:
    mu = sample("mu", dist.Normal(0, 5))
    tau = sample("tau", dist.HalfCauchy(5))
    z = sample("z", dist.Normal().expand([d["J"]]))
    sample("y", dist.Normal(mu + tau * z, d["sigma"]), obs=d["y"])


def kidiq(d: Data) -> None:
    hs, iq = d["mom_hs"], d["mom_iq"]
    beta = flat("beta", constraints.real, 4)
    sigma = sample("sigma", dist.HalfCauchy(2.5))
    x = np.stack([np.ones_like(iq), hs, iq, hs * iq])
    sample("kid_score", dist.Normal(beta @ x, sigma), obs=d["kid_score"])


def diamonds(d: Data) -> None:
    x = np.ascontiguousarray((d["X"] - d["X"].mean(0)).T[1:])
    b = sample("b", dist.Normal().expand([len(x)]))
    intercept = sample("Intercept", dist.StudentT(3, 8, 10))
    sigma = sample("sigma", dist.FoldedDistribution(dist.StudentT(3, 0, 10)))
    sample("Y", dist.Normal(intercept + b @ x, sigma), obs=d["Y"])


def ark(d: Data) -> None:
    y, order = d["y"], d["K"]
    lags = np.stack([y[order - k : -k] for k in range(1, order + 1)])
    alpha = sample("alpha", dist.Normal(0, 10))
    beta = sample("beta", dist.Normal(0, 10).expand([order]))
    sigma = sample("sigma", dist.HalfCauchy(2.5))
    sample("y", dist.Normal(alpha + beta @ lags, sigma), obs=y[order:])


def garch(d: Data) -> None:
    mu = flat("mu", constraints.real)
    alpha0 = flat("alpha0", constraints.positive)
    alpha1 = flat("alpha1", constraints.unit_interval)
    # Not flat(): ImproperUniform hides a parameter-dependent bound when draws are constrained.
    beta1 = sample("beta1", dist.Uniform(0, 1 - alpha1))
    factor("unnormalise_beta1", jnp.log1p(-alpha1))
    shocks = alpha0 + alpha1 * (d["y"] - mu) ** 2
    _, s2 = lax.scan(lambda s2, shock: (shock + beta1 * s2, s2), d["sigma1"] ** 2, shocks)
    sample("y", dist.Normal(mu, jnp.sqrt(s2)), obs=d["y"])


def gauss_mix(d: Data) -> None:
    mu = flat("mu", constraints.ordered_vector, 2)
    factor("mu_prior", dist.Normal(0, 2).log_prob(mu).sum())
    sigma = sample("sigma", dist.HalfNormal(2).expand([2]))
    theta = sample("theta", dist.Beta(5, 5))
    lp1 = jnp.log(theta) + dist.Normal(mu[0], sigma[0]).log_prob(d["y"])
    lp2 = jnp.log1p(-theta) + dist.Normal(mu[1], sigma[1]).log_prob(d["y"])
    factor("y", jnp.logaddexp(lp1, lp2).sum())


def hmm(d: Data) -> None:
    theta1 = flat("theta1", constraints.simplex, 2)
    theta2 = flat("theta2", constraints.simplex, 2)
    mu = flat("mu", constraints.positive_ordered_vector, 2)
    factor("mu_prior", dist.Normal(np.array([3.0, 10.0])).log_prob(mu).sum())
    lp1, lp2 = (-0.5 * (d["y"] - mu[k]) ** 2 for k in range(2))
    shift = lax.stop_gradient(jnp.maximum(lp1, lp2))
    e1, e2 = jnp.exp(lp1 - shift), jnp.exp(lp2 - shift)
    t1, t2 = theta1[0], theta2[0]

    def forward(p: Array, e: tuple[Array, Array]) -> tuple[Array, Array]:
        """Scaled forward algorithm; p is the predicted probability of state 1."""
        a, b = p * e[0], (1 - p) * e[1]
        return (a * t1 + b * t2) / (a + b), a + b

    _, scale = lax.scan(forward, 0.5, (e1, e2))
    factor("y", (shift + jnp.log(scale)).sum())


def gp_pois(d: Data) -> None:
    rho = sample("rho", dist.Gamma(25, 4))
    alpha = sample("alpha", dist.HalfNormal(2))
    f_tilde = sample("f_tilde", dist.Normal().expand([d["N"]]))
    dist2 = np.subtract.outer(d["x"], d["x"]) ** 2.0
    cov = alpha**2 * jnp.exp(-0.5 * dist2 / rho**2) + 1e-10 * np.eye(d["N"])
    sample("k", dist.Poisson(jnp.exp(jnp.linalg.cholesky(cov) @ f_tilde)), obs=d["k"])


def radon(d: Data) -> None:
    sigma_alpha = sample("sigma_alpha", dist.HalfNormal(1))
    sigma_y = sample("sigma_y", dist.HalfNormal(1))
    mu_alpha = sample("mu_alpha", dist.Normal(0, 10))
    beta = sample("beta", dist.Normal(0, 10).expand([2]))
    alpha = mu_alpha + sigma_alpha * sample("z", dist.Normal().expand([d["J"]]))
    mean = alpha[d["county_idx"] - 1] + beta[0] * d["log_uppm"] + beta[1] * d["floor_measure"]
    sample("log_radon", dist.Normal(mean, sigma_y), obs=d["log_radon"])


def wells(d: Data) -> None:
    far, arsenic = (d["dist"] - d["dist"].mean()) / 100, d["arsenic"] - d["arsenic"].mean()
    x = np.stack([far, arsenic, far * arsenic, d["assoc"], d["educ"] / 4])
    alpha = flat("alpha", constraints.real)
    beta = flat("beta", constraints.real, 5)
    sample("switched", dist.Bernoulli(logits=alpha + beta @ x), obs=d["switched"])


def irt(d: Data) -> None:
    sigma_theta = sample("sigma_theta", dist.HalfCauchy(2))
    sigma_a = sample("sigma_a", dist.HalfCauchy(2))
    sigma_b = sample("sigma_b", dist.HalfCauchy(2))
    mu_b = sample("mu_b", dist.Normal(0, 5))
    theta = sample("theta", dist.Normal(0, sigma_theta).expand([d["J"]]))
    a = sample("a", dist.LogNormal(0, sigma_a).expand([d["I"]]))
    b = sample("b", dist.Normal(mu_b, sigma_b).expand([d["I"]]))
    sample("y", dist.Bernoulli(logits=a[:, None] * (theta - b[:, None])), obs=d["y"])


def negative_binomial(d: Data) -> None:
    x = np.ascontiguousarray(d["X"].T)
    alpha = sample("alpha", dist.Normal(0, 5))
    beta = sample("beta", dist.Normal().expand([len(x)]))
    phi = sample("phi", dist.Exponential(0.2))
    # Written out, because NegativeBinomial2 goes through JAX's slow betaln.
    y, odds = d["y"], alpha + beta @ x - jnp.log(phi)
    factor("y", (gammaln(y + phi) - gammaln(phi) + y * odds - (y + phi) * jnp.logaddexp(0, odds)).sum())


def volatility(d: Data) -> None:
    mu = sample("mu", dist.Normal(0, 2))
    phi = sample("phi", dist.Beta(20, 1.5))
    sigma = sample("sigma", dist.HalfNormal(0.5))
    shocks = sigma * sample("z", dist.Normal().expand([len(d["y"])]))
    shocks = shocks.at[0].divide(jnp.sqrt(1 - phi**2))
    _, h = lax.scan(lambda last, shock: (phi * last + shock,) * 2, 0.0, shocks)
    sample("y", dist.Normal(0, jnp.exp((mu + h) / 2)), obs=d["y"])


def slopes(d: Data) -> None:
    mu = sample("mu", dist.Normal(0, 5).expand([2]))
    tau = sample("tau", dist.HalfNormal(1).expand([2]))
    factor_of_correlation = sample("L", dist.LKJCholesky(2, 2.0))
    z = sample("z", dist.Normal().expand([2, d["J"]]))
    sigma = sample("sigma", dist.HalfNormal(1))
    b, group = mu[:, None] + tau[:, None] * (factor_of_correlation @ z), d["group"] - 1
    sample("y", dist.Normal(b[0][group] + b[1][group] * d["x"], sigma), obs=d["y"])


def crossed(d: Data) -> None:
    alpha = sample("alpha", dist.Normal(0, 5))
    beta = sample("beta", dist.Normal(0, 5))
    sigma = sample("sigma", dist.HalfNormal(1))
    u = sample("sigma_subject", dist.HalfNormal(1)) * sample("z_subject", dist.Normal().expand([d["S"]]))
    w = sample("sigma_item", dist.HalfNormal(1)) * sample("z_item", dist.Normal().expand([d["I"]]))
    mean = alpha + beta * d["x"] + u[d["subject"] - 1] + w[d["item"] - 1]
    sample("y", dist.Normal(mean, sigma), obs=d["y"])

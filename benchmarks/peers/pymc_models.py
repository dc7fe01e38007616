"""The Bayesian models in PyMC. Call each function inside a `pm.Model()` context."""

from typing import Any

import numpy as np
import pymc as pm
import pytensor
import pytensor.tensor as pt
from pymc.distributions.transforms import Ordered

Data = dict[str, Any]


def eight_schools(d: Data) -> None:
    mu = pm.Normal("mu", 0, 5)
    tau = pm.HalfCauchy("tau", 5)
    z = pm.Normal("z", shape=d["J"])
    pm.Normal("y", mu + tau * z, d["sigma"], observed=d["y"])


def kidiq(d: Data) -> None:
    hs, iq = d["mom_hs"], d["mom_iq"]
    beta = pm.Flat("beta", shape=4)
    sigma = pm.HalfCauchy("sigma", 2.5)
    x = np.stack([np.ones_like(iq), hs, iq, hs * iq])
    pm.Normal("kid_score", beta @ x, sigma, observed=d["kid_score"])


def diamonds(d: Data) -> None:
    x = np.ascontiguousarray((d["X"] - d["X"].mean(0)).T[1:])
    b = pm.Normal("b", shape=len(x))
    intercept = pm.StudentT("Intercept", nu=3, mu=8, sigma=10)
    sigma = pm.HalfStudentT("sigma", nu=3, sigma=10)
    pm.Normal("Y", intercept + b @ x, sigma, observed=d["Y"])


def ark(d: Data) -> None:
    y, order = d["y"], d["K"]
    lags = np.stack([y[order - k : -k] for k in range(1, order + 1)])
    alpha = pm.Normal("alpha", 0, 10)
    beta = pm.Normal("beta", 0, 10, shape=order)
    sigma = pm.HalfCauchy("sigma", 2.5)
    pm.Normal("y", alpha + beta @ lags, sigma, observed=y[order:])


def garch(d: Data) -> None:
    mu = pm.Flat("mu")
    alpha0 = pm.HalfFlat("alpha0")
    alpha1 = pm.Uniform("alpha1", 0, 1)
    beta1 = pm.Uniform("beta1", 0, 1 - alpha1)
    pm.Potential("unnormalise_beta1", pt.log1p(-alpha1))
    # The recurrence as a convolution, because pytensor.scan has a high cost per step.
    shocks = pt.concatenate([[d["sigma1"] ** 2], alpha0 + alpha1 * (d["y"][:-1] - mu) ** 2])
    decay = pt.exp(pt.log(beta1) * np.arange(d["T"]))
    s2 = pt.signal.convolve1d(shocks, decay, mode="full")[: d["T"]]
    pm.Normal("y", mu, pt.sqrt(s2), observed=d["y"])


def gauss_mix(d: Data) -> None:
    mu = pm.Normal("mu", 0, 2, shape=2, transform=Ordered(), initval=[-1, 1])
    sigma = pm.HalfNormal("sigma", 2, shape=2)
    theta = pm.Beta("theta", 5, 5)
    lp1 = pt.log(theta / sigma[0]) - 0.5 * ((d["y"] - mu[0]) / sigma[0]) ** 2
    lp2 = pt.log((1 - theta) / sigma[1]) - 0.5 * ((d["y"] - mu[1]) / sigma[1]) ** 2
    pm.Potential("y", (lp1 + pt.softplus(lp2 - lp1)).sum())


def hmm(d: Data) -> None:
    theta1 = pm.Dirichlet("theta1", np.ones(2))
    theta2 = pm.Dirichlet("theta2", np.ones(2))
    mu = pm.Normal("mu", [3, 10], 1, transform=Ordered(positive=True), initval=[3, 10])
    lp1, lp2 = (-0.5 * (d["y"] - mu[k]) ** 2 for k in range(2))
    shift = pt.maximum(lp1, lp2)
    e1, e2 = pt.exp(lp1 - shift), pt.exp(lp2 - shift)
    # Scaled forward algorithm; p is the predicted probability of state 1.
    first = pt.constant(0.5, dtype="float64")
    rest = pytensor.scan(
        lambda a, b, p, t1, t2: (p * a * t1 + (1 - p) * b * t2) / (p * a + (1 - p) * b),
        sequences=[e1[:-1], e2[:-1]],
        outputs_info=first,
        non_sequences=[theta1[0], theta2[0]],
        return_updates=False,
    )
    p = pt.concatenate([first[None], rest])
    pm.Potential("y", (shift + pt.log(p * e1 + (1 - p) * e2)).sum())


def gp_pois(d: Data) -> None:
    rho = pm.Gamma("rho", alpha=25, beta=4)
    alpha = pm.HalfNormal("alpha", 2)
    f_tilde = pm.Normal("f_tilde", shape=d["N"])
    dist2 = np.subtract.outer(d["x"], d["x"]) ** 2.0
    cov = alpha**2 * pt.exp(-0.5 * dist2 / rho**2) + 1e-10 * np.eye(d["N"])
    pm.Poisson("k", pt.exp(pt.linalg.cholesky(cov) @ f_tilde), observed=d["k"])


def radon(d: Data) -> None:
    sigma_alpha = pm.HalfNormal("sigma_alpha", 1)
    sigma_y = pm.HalfNormal("sigma_y", 1)
    mu_alpha = pm.Normal("mu_alpha", 0, 10)
    beta = pm.Normal("beta", 0, 10, shape=2)
    alpha = mu_alpha + sigma_alpha * pm.Normal("z", shape=d["J"])
    mean = alpha[d["county_idx"] - 1] + beta[0] * d["log_uppm"] + beta[1] * d["floor_measure"]
    pm.Normal("log_radon", mean, sigma_y, observed=d["log_radon"])


def wells(d: Data) -> None:
    dist, arsenic = (d["dist"] - d["dist"].mean()) / 100, d["arsenic"] - d["arsenic"].mean()
    x = np.stack([dist, arsenic, dist * arsenic, d["assoc"], d["educ"] / 4])
    alpha = pm.Flat("alpha")
    beta = pm.Flat("beta", shape=5)
    pm.Bernoulli("switched", logit_p=alpha + beta @ x, observed=d["switched"])


def irt(d: Data) -> None:
    sigma_theta = pm.HalfCauchy("sigma_theta", 2)
    sigma_a = pm.HalfCauchy("sigma_a", 2)
    sigma_b = pm.HalfCauchy("sigma_b", 2)
    mu_b = pm.Normal("mu_b", 0, 5)
    theta = pm.Normal("theta", 0, sigma_theta, shape=d["J"])
    a = pm.LogNormal("a", 0, sigma_a, shape=d["I"])
    b = pm.Normal("b", mu_b, sigma_b, shape=d["I"])
    pm.Bernoulli("y", logit_p=a[:, None] * (theta - b[:, None]), observed=d["y"])


def negative_binomial(d: Data) -> None:
    x = np.ascontiguousarray(d["X"].T)
    alpha = pm.Normal("alpha", 0, 5)
    beta = pm.Normal("beta", shape=len(x))
    phi = pm.Exponential("phi", 0.2)
    pm.NegativeBinomial("y", mu=pt.exp(alpha + beta @ x), alpha=phi, observed=d["y"])


def volatility(d: Data) -> None:
    mu = pm.Normal("mu", 0, 2)
    phi = pm.Beta("phi", 20, 1.5)
    sigma = pm.HalfNormal("sigma", 0.5)
    z = pm.Normal("z", shape=len(d["y"]))
    shocks = sigma * pt.concatenate([z[:1] / pt.sqrt(1 - phi**2), z[1:]])
    h = pytensor.scan(
        lambda shock, last, phi: phi * last + shock,
        sequences=shocks,
        outputs_info=pt.constant(0, dtype="float64"),
        non_sequences=phi,
        return_updates=False,
    )
    pm.Normal("y", 0, pt.exp((mu + h) / 2), observed=d["y"])


def slopes(d: Data) -> None:
    mu = pm.Normal("mu", 0, 5, shape=2)
    tau = pm.HalfNormal("tau", 1, shape=2)
    rho = 2 * pm.Beta("half_rho", 2, 2) - 1  # LKJ(2) in two dimensions
    z = pm.Normal("z", shape=(2, d["J"]))
    sigma = pm.HalfNormal("sigma", 1)
    intercept = mu[0] + tau[0] * z[0]
    slope = mu[1] + tau[1] * (rho * z[0] + pt.sqrt(1 - rho**2) * z[1])
    group = d["group"] - 1
    pm.Normal("y", intercept[group] + slope[group] * d["x"], sigma, observed=d["y"])


def crossed(d: Data) -> None:
    alpha = pm.Normal("alpha", 0, 5)
    beta = pm.Normal("beta", 0, 5)
    sigma = pm.HalfNormal("sigma", 1)
    u = pm.HalfNormal("sigma_subject", 1) * pm.Normal("z_subject", shape=d["S"])
    w = pm.HalfNormal("sigma_item", 1) * pm.Normal("z_item", shape=d["I"])
    pm.Normal("y", alpha + beta * d["x"] + u[d["subject"] - 1] + w[d["item"] - 1], sigma, observed=d["y"])

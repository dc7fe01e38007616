"""Models whose log Z, and the mean of whose `f`, are known from closed forms, quadrature or enumeration."""

import math
from itertools import product
from typing import NamedTuple

import numpy as np
from scipy import integrate, special, stats


class Known(NamedTuple):
    text: str
    log_z: float
    mean: float


def _double_well():
    def density(x):
        return math.exp(-25 * (x**2 - 1) ** 2 - 0.5 * x)

    left, right = (integrate.quad(density, *ends)[0] for ends in ((-3, 0), (0, 3)))
    text = "param x\nenergy U = 25 * (x^2 - 1)^2 + 0.5 * x\nexpect f = x > 0"
    return Known(text, math.log(left + right), right / (left + right))


def _ising():
    spins = np.array(list(product((-1, 1), repeat=16)), np.int8).reshape(-1, 4, 4)
    bonds = (spins * (np.roll(spins, 1, 1) + np.roll(spins, 1, 2))).sum(axis=(1, 2))
    total = spins.sum(axis=(1, 2))
    log_weights = 1.0 * bonds + 0.03 * total
    text = """
        param s: {-1, 1}[4, 4]
        let bonds = sum(s[i, j] * (s[i % 4 + 1, j] + s[i, j % 4 + 1]) for i in 1..4 for j in 1..4)
        energy U = -bonds - 0.03 * sum(s)
        expect f = sum(s) > 0
    """
    return Known(text, special.logsumexp(log_weights), special.softmax(log_weights)[total > 0].sum())


def _mixed():
    evidence = np.array([0.3, 0.7]) * stats.norm.pdf(1, [-6, 6], math.hypot(3, 0.1))
    text = """
        prior k ~ Categorical([0.3, 0.7])
        prior x ~ Normal(12 * k - 18, 3)
        likelihood 1 ~ Normal(x, 0.1)
        expect f = k == 1
    """
    return Known(text, math.log(evidence.sum()), evidence[0] / evidence.sum())


def _hierarchy():
    y = np.array([2.8, 0.8, -0.3, 0.7, -0.1, 0.1, 1.8, 1.2])

    def density(tau):
        return stats.halfcauchy.pdf(tau) * stats.norm.pdf(y, 0, math.hypot(tau, 1)).prod()

    z, below = (integrate.quad(density, 0, end, epsabs=0)[0] for end in (100, 0.5))
    text = f"""
        prior tau ~ HalfCauchy(1)
        prior theta: [8] ~ Normal(0, tau)
        data y: [8] = {y.tolist()}
        likelihood y ~ Normal(theta, 1)
        expect f = tau < 0.5
    """
    return Known(text, math.log(z), below / z)


def _whole_numbers():
    k = np.arange(-200, 200)
    log_weights = np.logaddexp(-np.abs(k + 70) / 2, -np.abs(k - 90) / 3)
    text = "param k: int\nloglik logsumexp([-abs(k + 70) / 2, -abs(k - 90) / 3])\nexpect f = k > 0"
    return Known(text, special.logsumexp(log_weights), special.softmax(log_weights)[k > 0].sum())


KNOWN = {
    "double_well": _double_well(),
    "ising": _ising(),
    "mixed": _mixed(),
    "hierarchy": _hierarchy(),
    "whole_numbers": _whole_numbers(),
    "zero_likelihood": Known(
        "prior t ~ Uniform(0, 2)\nlikelihood 1 ~ Uniform(0, t)\nexpect f = t",
        math.log(math.log(2) / 2),
        1 / math.log(2),
    ),
    "invalid_prior": Known(  # the half of the prior with a negative sd has density zero
        "prior s ~ Normal(0, 1)\nprior x ~ Uniform(0, s)\nexpect f = s", math.log(0.5), math.sqrt(2 / math.pi)
    ),
    "simplex": Known(
        "prior p: simplex[3] ~ Dirichlet([0.1, 0.3, 0.6])\nlikelihood 1 ~ Categorical(p)\nexpect f = p[1]",
        math.log(0.1),
        0.55,
    ),
    "ordered": Known("prior x: ordered[2] ~ Normal(0, 1)\nexpect f = x[2]", 0, 1 / math.sqrt(math.pi)),
    "flat_positive": Known("param s: positive\nenergy U = s - 2 * log(s)\nexpect f = s", math.log(2), 3),
    "needle": Known(
        """
        param x: [2]
        let narrow = log(0.3) + sum(logpdf(Normal(-5, 0.05), x))
        loglik logsumexp([narrow, log(0.7) + sum(logpdf(Normal(5, 1), x))])
        expect f = x[1] < 0
        """,
        0,
        0.3,
    ),
    "periodic": Known(
        "param a: periodic(0, 2 * pi)\nenergy U = -20 * cos(2 * a)\nexpect f = cos(a) > 0",
        math.log(math.tau * special.i0(20)),
        0.5,
    ),
    "needle_without_gradient": Known(
        """
        param x: [4]
        let narrow = log(0.6) + sum(logpdf(Normal(-4, 0.3), x))
        loglik logsumexp([narrow, log(0.4) + sum(logpdf(Normal(4, 1), x))]) + 1e-12 * floor(x[1])
        expect f = x[1] < 0
        """,
        0,
        0.6,
    ),
    "slanted_needle": Known(
        """
        param x: [3]
        let thin = log(0.4) + logpdf(Normal(5, 1), x[1]) + sum(logpdf(Normal(x[1], 0.02), x[2..3]))
        loglik logsumexp([thin, log(0.6) + sum(logpdf(Normal(-5, 1), x))])
        expect f = x[1] > 0
        """,
        0,
        0.4,
    ),
    "mixed_widths": Known(
        """
        param s: {-1, 1}
        param x: [3]
        energy U = sum((x - 6 * s)^2) / (2 * (0.6 + 0.3 * s)^2)
        expect f = s > 0
        """,
        1.5 * math.log(math.tau) + math.log(0.9**3 + 0.3**3),
        27 / 28,
    ),
    "dependent_bounds": Known(
        "param s: positive\nparam x: interval(-s, s)\nenergy U = s\nexpect f = s", math.log(2), 2
    ),
    "two_boxes": Known(
        "param x\nenergy U = 0 if 0 < x < 1 or 10 < x < 12 else inf\nexpect f = x", math.log(3), 7.5
    ),
    "inflated": Known("prior d: [4] ~ ZeroInflated(0.3, Poisson(30))\nexpect f = mean(d)", 0, 21),
    "walls": Known(
        "param x: [3]\nenergy U = 0 if max(abs(x - 0.1)) < 0.2 else inf\nexpect f = x[1]",
        3 * math.log(0.4),
        0.1,
    ),
}

"""The peers' sequential Monte Carlo. Each program answers with (seconds, log Z) for a kernel and a seed."""

import os
import time
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

PARTICLES = 2000


def _line(d: dict[str, Any], xp: Any, beta: Any) -> Any:
    return -((d["y"] - xp.dot(d["X"], beta)) ** 2).sum() / 2 - len(d["y"]) * np.log(2 * np.pi) / 2


def _wells(d: dict[str, Any], xp: Any, x: Any) -> Any:
    return -(25 * (x**2 - 1) ** 2 + 0.5 * x).sum()


def _modes(d: dict[str, Any], xp: Any, x: Any) -> Any:
    terms = -2 * ((x[0] - d["centre"][:, 0]) ** 2 + (x[1] - d["centre"][:, 1]) ** 2)
    return terms.max() + xp.log(xp.exp(terms - terms.max()).sum())


# The dimension, the sd of the normal prior, and the log likelihood in an array library.
MODELS = {
    "evidence_line": (10, 5, _line),
    "evidence_wells": (10, 2, _wells),
    "evidence_modes": (2, 20, _modes),
}


def pymc_smc(job: Any) -> tuple[Callable[..., Any], float]:
    os.environ.update(PYTENSOR_FLAGS=f"base_compiledir={job.scratch}", NUMBA_CACHE_DIR=str(job.scratch))
    import pymc
    import pytensor.tensor
    from pymc.smc.kernels import IMH

    dim, sd, log_likelihood = MODELS[job.model]
    with pymc.Model() as model:
        pymc.Potential("y", log_likelihood(job.data(), pytensor.tensor, pymc.Normal("x", 0, sd, shape=dim)))
    smc = IMH(draws=PARTICLES, model=model, compile_kwargs={"mode": "NUMBA"})
    for function in (smc.prior_logp_func, smc.likelihood_logp_func):
        function(np.zeros(dim))  # compiles

    # The loop of pymc.sample_smc, without its compilation or its building of a trace.
    def run(kernel: str, seed: int, cores: int) -> tuple[float, float]:
        random = np.random.default_rng(seed)
        start = time.perf_counter()
        smc._reset_state()
        smc.start, smc.rng = {"x": random.normal(0, sd, (PARTICLES, dim))}, random
        smc._initialize_kernel()
        smc.setup_kernel()
        while smc.beta < 1:
            smc.update_beta_and_weights()
            smc.step()
        return time.perf_counter() - start, float(smc.log_marginal_likelihood)

    return run, 0


def blackjax_smc(job: Any) -> tuple[Callable[..., Any], float]:
    import blackjax
    import jax
    import jax.numpy as jnp
    from blackjax.mcmc import random_walk

    dim, sd, formula = MODELS[job.model]
    log_likelihood = partial(formula, job.data(), jnp)

    def log_prior(x: Any) -> Any:
        return -((x / sd) ** 2).sum() / 2

    def moves(kernel: str, covariance: Any, scale: Any) -> tuple[Any, Any, int]:
        if kernel == "hmc":
            tuned = {"step_size": scale, "inverse_mass_matrix": covariance, "num_integration_steps": 4}
            return partial(blackjax.hmc.build_kernel(), **tuned), blackjax.hmc.init, 2
        proposal = random_walk.normal(scale * jnp.linalg.cholesky(covariance))
        return partial(random_walk.build_additive_step(), random_step=proposal), random_walk.init, 10

    # Each stage takes its metric from the particles, and its step from the last stage's acceptance rate.
    def stage(kernel: str, carry: Any) -> Any:
        key, state, scale, log_z = carry
        key, spent = jax.random.split(key)
        step, init, count = moves(kernel, jnp.cov(state.particles.T), scale)
        resample = blackjax.smc.resampling.systematic
        smc = blackjax.adaptive_tempered_smc(
            log_prior, log_likelihood, step, init, {}, resample, 0.7, num_mcmc_steps=count
        )
        state, info = smc.step(spent, state)
        excess = info.update_info.acceptance_rate.mean() - (0.75 if kernel == "hmc" else 0.3)
        return key, state, scale * jnp.exp(2 * excess), log_z + info.log_likelihood_increment

    @partial(jax.jit, static_argnums=0)
    def anneal(kernel: str, key: Any) -> Any:
        key, spent = jax.random.split(key)
        state = blackjax.smc.tempered.init(sd * jax.random.normal(spent, (PARTICLES, dim)))
        first = key, state, jnp.array(1.5 / np.sqrt(dim)), jnp.array(0.0)
        return jax.lax.while_loop(lambda carry: carry[1].tempering_param < 1, partial(stage, kernel), first)[
            3
        ]

    compiled = {kernel: anneal.lower(kernel, jax.random.key(0)).compile() for kernel in ("rwmh", "hmc")}

    def run(kernel: str, seed: int, cores: int) -> tuple[float, float]:
        key = jax.random.key(seed)
        start = time.perf_counter()
        log_z = float(compiled[kernel](key))
        return time.perf_counter() - start, log_z

    return run, 0

"""How each peer compiles and runs a model.

A program returns a function that answers requests, and the seconds of any compilation that an earlier
process did for it. NUTS answers (seconds, draws, divergences), or None past the limit.
"""

import json
import os
import re
import shutil
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor, wait
from functools import partial
from hashlib import sha256
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from smc import blackjax_smc, pymc_smc

Program = tuple[Callable[..., Any], float]


class Job(NamedTuple):
    model: str
    data_file: Path
    scratch: Path
    cache: Path

    def data(self) -> dict[str, Any]:
        raw = json.loads(self.data_file.read_text())
        return {name: np.array(value) if isinstance(value, list) else value for name, value in raw.items()}


def stan(job: Job) -> Program:
    from cmdstanpy import CmdStanModel, cmdstan_path

    source = Path(__file__).parent / "stan" / f"{job.model}.stan"
    tuning = Path(cmdstan_path(), "make", "local")
    stamp = source.read_bytes() + cmdstan_path().encode() + (tuning.read_bytes() if tuning.exists() else b"")
    folder = job.cache / f"stan_{job.model}_{sha256(stamp).hexdigest()[:12]}"
    record = folder / "cpu_seconds"
    built_earlier = float(record.read_text()) if record.exists() else 0
    if not built_earlier:
        folder.mkdir(exist_ok=True)
        CmdStanModel(stan_file=shutil.copy(source, folder), stanc_options={"O1": True}, force_compile=True)
        record.write_text(str(os.times().children_user + os.times().children_system))
    model = CmdStanModel(exe_file=folder / job.model)

    def sample(seed: int, chains: int, cores: int, warmup: int, draws: int, limit: float) -> Any:
        try:
            fit = model.sample(
                job.data_file,
                chains=chains,
                parallel_chains=cores,
                seed=seed,
                iter_warmup=warmup,
                iter_sampling=draws,
                show_progress=False,
                output_dir=job.scratch / f"{seed}_{cores}",
                timeout=limit * cores / chains,
            )
        except TimeoutError:
            return None
        logs = "".join(Path(name).read_text() for name in fit.csv_files)
        totals = [float(total) for total in re.findall(r" ([\d.]+) seconds \(Total\)", logs)]
        seconds = max(sum(totals[core::cores]) for core in range(cores))
        values = [each.reshape(chains, draws, -1) for each in fit.stan_variables().values()]
        return seconds, values, int(sum(fit.divergences))

    return sample, built_earlier


def nutpie(job: Job) -> Program:
    os.environ.update(PYTENSOR_FLAGS=f"base_compiledir={job.scratch}", NUMBA_CACHE_DIR=str(job.scratch))
    import nutpie
    import pymc
    import pymc_models

    with pymc.Model() as model:
        getattr(pymc_models, job.model)(job.data())
    compiled = nutpie.compile_pymc_model(model, backend="numba")
    compiled.initial_point_func(0)  # or it would compile during the first run
    run = partial(nutpie.sample, compiled, progress_bar=False, return_raw_trace=True, blocking=False)

    def sample(warmup: int, limit: float, **options: Any) -> Any:
        start = time.perf_counter()
        sampler = run(tune=warmup, **options)
        try:
            trace = sampler.wait(timeout=limit)
        except TimeoutError:
            sampler.cancel()
            return None
        seconds = time.perf_counter() - start
        values, statistics = trace.get_arrow_trace()

        def column(chains: list[Any], name: str) -> np.ndarray:
            return np.array([chain.column(name).slice(warmup).to_pylist() for chain in chains])

        draws = [column(values, variable.name) for variable in model.free_RVs]
        return seconds, draws, int(column(statistics, "diverging").sum())

    return sample, 0


def numpyro(job: Job) -> Program:
    import jax
    import numpyro_models
    from numpyro.infer import NUTS

    kernel = NUTS(partial(getattr(numpyro_models, job.model), job.data()))
    lengths = 1000, 1000

    # The loop that numpyro.infer.MCMC runs, written out so that it compiles ahead of time.
    def chain(key: jax.Array, warmup: int, draws: int) -> tuple[Any, Any]:
        def step(state: Any, _: None) -> tuple[Any, Any]:
            state = kernel.sample(state, (), {})
            return state, (state.z, state.diverging)

        start = kernel.init(key, warmup, model_args=(), model_kwargs={})
        _, (free, diverging) = jax.lax.scan(step, start, length=warmup + draws)
        values = jax.vmap(kernel.postprocess_fn((), {}))({name: z[warmup:] for name, z in free.items()})
        return [values[name] for name in free], diverging[warmup:].sum()

    compiled = jax.jit(chain, static_argnums=(1, 2)).lower(jax.random.key(0), *lengths).compile()

    def sample(seed: int, chains: int, cores: int, warmup: int, draws: int, limit: float) -> Any:
        assert (warmup, draws) == lengths
        keys, pool = list(jax.random.split(jax.random.key(seed), chains)), ThreadPoolExecutor(cores)
        start = time.perf_counter()
        running = [pool.submit(lambda key: jax.block_until_ready(compiled(key)), key) for key in keys]
        if wait(running, limit).not_done:
            return None  # nothing stops XLA but the end of its process
        seconds = time.perf_counter() - start
        values, diverging = jax.tree.map(lambda *each: np.stack(each), *(each.result() for each in running))
        return seconds, values, int(diverging.sum())

    return sample, 0


def blackjax(job: Job) -> Program:
    import blackjax
    import blackjax_models
    import jax

    log_density, start = getattr(blackjax_models, job.model)(job.data())

    def paces(kernel: str, step_size: float, steps: int, store: bool, seeds: int, cores: int) -> Any:
        """Steps a second, and the acceptance rate, of each of some runs that follow a burn-in."""
        if kernel == "mala":
            mover = blackjax.mala(log_density, step_size / 2)  # its step is half of the textbook's eta
        else:
            proposal = blackjax.mcmc.random_walk.normal(jax.numpy.array(float(step_size)))
            mover = blackjax.additive_step_random_walk(log_density, proposal)

        def step(state: Any, key: jax.Array) -> tuple[Any, Any]:
            state, info = mover.step(key, state)
            return state, (info.is_accepted, state.position if store else None)

        @jax.jit
        def chain(key: jax.Array, position: jax.Array) -> Any:
            return jax.lax.scan(step, mover.init(position), jax.random.split(key, steps))

        found, position = [], jax.numpy.array(start)
        for key in jax.random.split(jax.random.key(0), seeds + 1):
            began = time.perf_counter()
            last, (accepted, _) = jax.block_until_ready(chain(key, position))
            found.append((steps / (time.perf_counter() - began), float(np.mean(accepted))))
            position = last.position
        return found[1:]

    return paces, 0


PROGRAMS = {
    program.__name__: program for program in (stan, nutpie, numpyro, blackjax, pymc_smc, blackjax_smc)
}

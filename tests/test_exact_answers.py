"""Each part of the language under every sampler. A line `#= NAME FORMULA` gives an exact mean, or log Z.

Estimates are held to 5 standard errors, which one of the 400 misses about once in 4,000 runs.
"""

import math
import re
from pathlib import Path

import numpy as np
import pytest
from checks import compiled, sections
from scipy import special, stats

MODELS = sections(Path(__file__).with_name("exact_answers.txt"))
QUICK = ("a switch on a coefficient",)


@pytest.mark.parametrize("sampler", ["auto", "mh", "rwmh", "mala", "nuts", "pt", "smc"])
@pytest.mark.parametrize(
    "title", [pytest.param(title, marks=[pytest.mark.slow] * (title not in QUICK)) for title in MODELS]
)
def test_means_and_log_z(title, sampler):
    fit = compiled(MODELS[title]).sample(sampler=sampler)
    assert fit.converged, fit.run.seed
    for name, formula in re.findall(r"^#= (\S+) (.*)", MODELS[title], re.MULTILINE):
        if name == "log_z" and sampler not in ("pt", "smc"):
            continue
        value, error = fit.log_z[:2] if name == "log_z" else fit.expect(name)
        exact = eval(formula, {"math": math, "np": np, "special": special, "stats": stats})
        assert abs(value - exact) <= 5 * error + 1e-6, (name, fit.run.seed)

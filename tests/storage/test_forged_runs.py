"""A run whose checksums are right, but whose parts disagree, never reaches native code."""

from dataclasses import replace

import numpy as np
import pytest

import mcmcdsl
from mcmcdsl.data.declarations import Size
from mcmcdsl.errors import Source
from mcmcdsl.storage.files import Destination

TEXT = """data g: category(J)[N]
data y: [N]
prior a: [J] ~ Normal(0, 1)
likelihood y ~ Normal(a[g], 1)"""
FORGERIES = {
    "a label past the end": {"values": {"g": np.array([1, 1e6]), "y": np.ones(2)}},
    "a short column": {"values": {"g": np.ones(2), "y": np.ones(1)}},
    "an absent column": {"values": {"g": np.ones(2)}},
    "an array of the sampler's": {"values": {"g": np.ones(2), "y": np.ones(2), "#centring": np.ones(1)}},
    "a size too large": {"sizes": {"J": Size(2, ""), "N": Size(10**6, "")}},
    "more parameters than draws": {"sizes": {"J": Size(10**5, ""), "N": Size(2, "")}},
}


@pytest.fixture(scope="module")
def fit():
    return mcmcdsl.compile(TEXT, {"g": ["p", "q"], "y": [1, 2]}).sample()


@pytest.mark.parametrize("forgery", FORGERIES)
def test_data_that_does_not_fit(fit, forgery, tmp_path):
    origin = replace(fit.origin, data=replace(fit.origin.data, **FORGERIES[forgery]))
    opened = mcmcdsl.open_run(Destination(tmp_path / "run.nc").write(fit.run, origin))
    for use in (opened.predict, opened.log_likelihood, lambda: opened.expect("a[1]")):
        with pytest.raises(mcmcdsl.DataError, match="damaged"):
            use()


def test_names_in_a_run_are_never_paths(fit, tmp_path, monkeypatch):
    (inner := tmp_path / "inner").mkdir()
    monkeypatch.chdir(inner)
    run = replace(fit.run, options=fit.run.options | {"output": "../out.nc"})
    Destination(inner / "run.nc").write(run, replace(fit.origin, source=Source(TEXT, "../out.model")))
    mcmcdsl.resume("run.nc", draws=1100)
    assert [path.name for path in tmp_path.rglob("*")] == ["inner", "run.nc"]

import subprocess
import sys
import tomllib
from pathlib import Path
from pkgutil import resolve_name

import pytest

import mcmcdsl
from mcmcdsl.runs.plan import JOINT_KERNELS

ROOT = Path(__file__).parents[2]
PACKAGE = ROOT / "tests" / "fixtures" / "barker_plugin"
GAMMA = "prior x ~ Gamma(3, 1)\n"


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    folder = tmp_path_factory.mktemp("site")
    offline = ["--no-index", "--no-deps", "--no-build-isolation", "--disable-pip-version-check"]
    subprocess.run(
        [sys.executable, "-m", "pip", "install", *offline, "--target", folder, PACKAGE], check=True
    )
    return folder


@pytest.fixture
def installed(site, monkeypatch):
    monkeypatch.syspath_prepend(site)


@pytest.mark.parametrize("options", [{"sampler": "barker"}, {"sampler": "pt", "kernel": "barker"}])
def test_an_installed_sampler_gives_right_answers(installed, options):
    """Five standard errors: a false alarm about once in a million."""
    fit = mcmcdsl.compile(GAMMA).sample(**options)
    row = fit.summary().loc["x"]
    assert fit.run.sampler == options["sampler"] and fit.converged
    assert abs(row["mean"] - 3) < 5 * row["mcse"]
    assert fit.run.acceptance_rate < 0.4  # its own tuning, and not rwmh's 0.5


@pytest.mark.filterwarnings("ignore::mcmcdsl.ConvergenceWarning")
def test_its_runs_can_be_extended(installed, tmp_path):
    model = mcmcdsl.compile(GAMMA)
    model.sample(sampler="barker", seed=1, draws=50, output=tmp_path / "run.nc")
    longer = mcmcdsl.resume(tmp_path / "run.nc", draws=80)
    assert (longer["x"] == model.sample(sampler="barker", seed=1, draws=80)["x"]).all()


def test_a_misspelling_finds_it(installed):
    with pytest.raises(mcmcdsl.ModelError, match="Did you mean `barker`"):
        mcmcdsl.compile(GAMMA).sample(sampler="barkr")


@pytest.mark.parametrize(
    ("offer", "message"),
    [
        ("lost = no_such_module:X", "Cannot load"),
        ("odd = math:pi", "not a JointKernel"),
        ("barker = a:b", "both"),
    ],
)
def test_a_broken_package_is_named(installed, tmp_path, monkeypatch, offer, message):
    (record := tmp_path / "broken-1.dist-info").mkdir()
    (record / "METADATA").write_text("Name: broken\nVersion: 1\n")
    (record / "entry_points.txt").write_text(f"[mcmcdsl.samplers]\n{offer}\n")
    monkeypatch.syspath_prepend(tmp_path)
    with pytest.raises(mcmcdsl.ModelError, match=message):
        mcmcdsl.compile(GAMMA).sample(sampler=offer.split()[0])


def test_our_own_kernels_are_entry_points_that_a_run_does_not_read(monkeypatch):
    offers = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["entry-points"][
        "mcmcdsl.samplers"
    ]
    assert {name: resolve_name(place) for name, place in offers.items()} == JOINT_KERNELS
    monkeypatch.delattr("mcmcdsl.runs.installed._entry_points")
    assert mcmcdsl.compile(GAMMA).sample(seed=1).run.sampler == "nuts"


def test_the_manual_shows_this_package():
    manual = (ROOT / "docs" / "plugins.md").read_text()
    assert (PACKAGE / "barker_walk.py").read_text() in manual

"""Kernels against closed forms and dense linear algebra."""

import json

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse
from scipy.io import mmwrite
from scipy.stats import binom, chisquare

import mcmcdsl
from mcmcdsl import DataError, Kernel, ModelError
from mcmcdsl.cli.main import run
from mcmcdsl.finite.worst_case import WorstCase
from mcmcdsl.resources import models_folder

WEATHER = np.array([[0.9, 0.3], [0.1, 0.7]])  # its second eigenvalue is 0.6, and its invariant law (3/4, 1/4)
WALK = """
data A: [N, N] = [[0, 1, 1, 1], [1, 0, 1, 0], [1, 1, 0, 0], [1, 0, 0, 0]]
param v: int(1, N)
energy U = -log(v)
proposal v' ~ Categorical(A[v])
"""


def cycle(size, stay=0.0, forward=0.5):
    shift = sparse.eye_array(size, k=-1) + sparse.eye_array(size, k=size - 1)
    return stay * sparse.eye_array(size) + (1 - stay) * (forward * shift + (1 - forward) * shift.T)


def test_two_states():
    kernel = Kernel(WEATHER)
    assert_allclose(kernel.stationary, [0.75, 0.25])
    assert_allclose(kernel.spectral_gap, 0.4)
    assert_allclose(kernel.distance(steps=5), 0.75 * 0.6 ** np.arange(6))
    assert_allclose(kernel.distance(0, 5), 0.25 * 0.6 ** np.arange(6))
    assert_allclose(kernel**7 @ [1, 3], np.linalg.matrix_power(WEATHER, 7) @ [0.25, 0.75])
    assert_allclose(kernel**0 @ 1, [0, 1])
    assert kernel.mixing_time == 3 and kernel.has_detailed_balance() and not kernel.is_invariant([1, 1])


def test_a_long_mixing_time_is_exact():
    leak = 1e-6
    kernel = Kernel([[1 - leak, leak], [leak, 1 - leak]])
    assert kernel.mixing_time == np.ceil(np.log(0.5) / np.log1p(-2 * leak))


@pytest.mark.parametrize(
    ("matrix", "irreducible", "period"),
    [(cycle(6), True, 2), (cycle(5), True, 1), (cycle(6, forward=1), True, 6), (np.eye(3), False, 1)]
    + [([[1, 0.5], [0, 0.5]], False, 1), (sparse.block_diag([cycle(4), cycle(3, forward=1)]), False, 6)],
)
def test_classes_and_periods(matrix, irreducible, period):
    kernel = Kernel(matrix)
    assert (kernel.irreducible, kernel.period) == (irreducible, period)
    assert kernel.is_invariant()
    moduli = np.sort(np.abs(np.linalg.eigvals(kernel.matrix.toarray())))
    assert_allclose(kernel.spectral_gap, 1 - moduli[-2], atol=1e-9)
    assert (kernel.mixing_time is None) == (moduli[-2] > 1 - 1e-9)


def test_a_product_has_the_structure_of_its_whole_matrix():
    turn = Kernel(cycle(6, forward=1))
    assert ((turn @ turn).irreducible, (turn @ turn).period) == (False, 3)
    assert not turn.has_detailed_balance() and (turn @ turn @ turn).has_detailed_balance()


def test_kernels_that_change_with_time():
    other = np.array([[0.2, 0.5], [0.8, 0.5]])
    sequence = Kernel.sequence([Kernel(WEATHER), Kernel(other)])
    assert_allclose(sequence.laws(0), [[1, 0], WEATHER[:, 0], (other @ WEATHER)[:, 0]])
    assert_allclose((Kernel(other) @ Kernel(WEATHER)).matrix.toarray(), other @ WEATHER)
    paths = sequence.paths(0, count=50_000, seed=1)
    expected = 50_000 * (other * WEATHER[:, 0]).T.ravel()
    assert chisquare(np.bincount(2 * paths[:, 1] + paths[:, 2]), expected).pvalue > 1e-6


def test_a_large_slow_chain():
    size = 5000
    up = 1 - np.arange(size) / size
    urn = Kernel(sparse.diags_array([up / 2, np.full(size + 1, 0.5), up[::-1] / 2], offsets=[-1, 0, 1]))
    assert_allclose(urn.stationary, binom(size, 0.5).pmf(np.arange(size + 1)), atol=1e-12)
    assert_allclose(urn.spectral_gap, 1 / size, rtol=1e-6)


def lopsided_graph():
    random, size = np.random.default_rng(3), 400
    weights = sparse.random_array((size, size), density=0.01, rng=random) + cycle(size, 0.2)
    weights += sparse.diags_array(3 * random.random(size) ** 8)
    return Kernel(weights / weights.sum(axis=0))


def from_text(text):
    return lambda: mcmcdsl.compile(text).kernel()


MANY_STARTS = {
    "a graph": lopsided_graph,
    "a cycle": lambda: Kernel(cycle(90, 0.3, 0.6)),
    "a period": lambda: Kernel(cycle(100)),
    "another target": lambda: Kernel(lopsided_graph().matrix, np.arange(400) % 7),
    "spins": from_text(
        "param s: {-1, 1}[9]\nenergy U = sum(sin(i * j) * s[i] * s[j] for i in 1..9 for j in 1..i-1)"
    ),
    "a walk": from_text("param a: int(1, 300)\nenergy U = abs(a - 200) / 3 + 2 * cos(a)"),
}


@pytest.mark.parametrize("title", MANY_STARTS)
def test_the_worst_of_many_starts_is_that_of_the_dense_matrix(monkeypatch, title):
    dense = MANY_STARTS[title]()
    expected, mixing_time = dense.distance(steps=150), dense.mixing_time
    monkeypatch.setattr("mcmcdsl.finite.kernel.MAX_DENSE_STATES", 0)
    monkeypatch.setattr(WorstCase, "_followed_cheaply", lambda *_: False)
    full, scant = MANY_STARTS[title](), MANY_STARTS[title]()
    assert full.mixing_time == mixing_time
    assert_allclose(full.distance(steps=150), expected, rtol=2e-7, atol=1e-11, equal_nan=False)

    scant.effort = 1e-5
    lower, upper = scant.distance_bounds(150)
    assert (lower <= expected + 1e-11).all() and (expected <= upper * (1 + 2e-7) + 1e-11).all()
    assert (np.isnan(scant.distance(steps=150)) == (lower < upper)).all()
    if mixing_time:
        least, most = scant.mixing_time_bounds
        assert least <= mixing_time <= (most or np.inf)
        assert scant.mixing_time == (mixing_time if least == most else None)


def test_the_command_shows_a_bound_as_one(tmp_path, capsys):
    (model := tmp_path / "m.model").write_text("param a: int(1, 3000)\nenergy U = sin(a / 7) + a / 3000")
    command = ["kernel", str(model), "--effort", "1e-4", "--steps", "50"]
    assert run([*command, "--json"]) == 0
    result = json.loads(capsys.readouterr().out)
    assert result["mixing_time"] is None and result["mixing_time_bounds"][0] > 50
    assert result["distance"][50] is None and 0.9 < result["distance_bounds"][50][0] < 1
    assert run(command) == 0
    shown = capsys.readouterr()
    assert "mixing time       between" in shown.out and "--effort" in shown.err


@pytest.mark.parametrize("side", [3, pytest.param(4, marks=pytest.mark.slow)])
def test_an_ising_sweep(side):
    kernel = mcmcdsl.load(models_folder() / "ising.model", constants={"L": side}).kernel()
    assert len(kernel) == 2 ** (side * side) and kernel.is_invariant() and kernel.irreducible
    assert not kernel.has_detailed_balance()
    distance = kernel.distance(steps=60)
    assert_allclose(1 - distance[-1] / distance[-2], kernel.spectral_gap, rtol=1e-5)
    assert distance[kernel.mixing_time] <= 0.25 < distance[kernel.mixing_time - 1]


@pytest.mark.parametrize(
    ("matrix", "words"),
    [
        (WEATHER.T, "rows sum to 1"),
        ([[1, 0]], "square"),
        ([[1.5, 0], [-0.5, 1]], "row 2, column 1"),
        ([[np.nan]], "missing"),
        ([["a"]], "numbers"),
    ],
)
def test_a_bad_matrix_is_refused(matrix, words):
    with pytest.raises(DataError, match=words):
        Kernel(matrix)


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("prior x ~ Normal(0, 1)", "continuous"),
        ("prior n ~ Poisson(1)", "bounds"),
        ("param s: {0, 1}[99]", "limit"),
    ],
)
def test_a_model_with_too_many_states_is_refused(text, words):
    with pytest.raises(ModelError, match=words):
        mcmcdsl.compile(text).kernel()


def test_the_command_on_a_model(tmp_path, capsys):
    (model := tmp_path / "walk.model").write_text(WALK)
    picture = ["--plot", str(tmp_path / "walk.png")]
    assert run(["kernel", str(model), "--json", "--start", "v=4", "--steps", "2", *picture]) == 0
    result = json.loads(capsys.readouterr().out)
    matrix = np.array([[0, 6, 4, 3], [12, 12, 12, 0], [12, 18, 20, 0], [12, 0, 0, 33]]) / 36
    assert_allclose(result["matrix"], matrix, atol=1e-15)
    assert_allclose(result["start"]["last"], (matrix @ matrix)[:, 3], atol=1e-15)
    assert result["states"][3] == {"v": 4} and result["mixing_time"] == 8
    assert (tmp_path / "walk.png").read_bytes().startswith(b"\x89PNG")
    for mistake in (picture, ["--start", "5"], ["--start", "v=9"], ["--start", "1,2"], ["--start", "x"]):
        assert run(["kernel", str(model), *mistake]) == 2


def test_the_command_on_matrix_files(tmp_path, capsys):
    (tmp_path / "k.csv").write_text("0,9;0,1\r\n0,3;0,7\r\n")
    (tmp_path / "k.json").write_text(json.dumps(WEATHER.T.tolist()))
    mmwrite(tmp_path / "k.mtx", sparse.coo_array(WEATHER.T))
    for path in tmp_path.glob("k.*"):
        assert run(["kernel", "--matrix", str(path), "--rows", "--start", "uniform"]) == 0
        assert "spectral gap      0.4\n" in capsys.readouterr().out
        assert run(["kernel", "--matrix", str(path)]) == 2

"""One model written in several ways: the gradient should cost about the same."""

import numpy as np

import mcmcdsl
from benchmarks.measure import gradient_seconds, pin
from benchmarks.report import row, start_table, verdict
from benchmarks.settings import Settings

_ROWS, _GROUPS = 3000, 50
_EACH = "for i in 1..N"
_REGRESSION = "data X: [N, K]\nprior b: [K] ~ Normal(0, 1)\n"
_TERMS = " + ".join(f"b[{k}] * X[:, {k}]" for k in range(1, 5))
_ROW_SUM = "sum(X[i, k] * b[k] for k in 1..K)"
_RESPONSE = "data y: [N]\nprior s ~ HalfNormal(1)\n"

# For each model: its declarations, then its likelihood in each spelling.
NAMES = {
    "linear": (
        _REGRESSION + _RESPONSE,
        "likelihood y ~ Normal(X @ b, s)",
        f"likelihood y[i] ~ Normal(dot(X[i], b), s) {_EACH}",
        f"likelihood y[i] ~ Normal({_ROW_SUM}, s) {_EACH}",
        f"likelihood y ~ Normal({_TERMS}, s)",
        "loglik logpdf(Normal(X @ b, s), y)",
        "loglik -((y - X @ b) / s)^2 / 2 - log(s)",
        "loglik -sum((y - X @ b)^2) / (2 * s^2) - N * log(s)",
    ),
    "logistic": (
        _REGRESSION + "data hit: int(0, 1)[N]\n",
        "likelihood hit ~ Bernoulli(logistic(X @ b))",
        f"likelihood hit[i] ~ Bernoulli(logistic({_ROW_SUM})) {_EACH}",
        f"likelihood hit ~ Bernoulli(logistic({_TERMS}))",
        "likelihood hit ~ Bernoulli(1 / (1 + exp(-X @ b)))",
        "loglik hit * (X @ b) - log(1 + exp(X @ b))",
        "let p = logistic(X @ b)\nloglik hit * log(p) + (1 - hit) * log(1 - p)",
    ),
    "grouped": (
        _RESPONSE
        + "data x: [N]\ndata g: int(1, J)[N]\nprior a: [J] ~ Normal(0, 1)\nprior b ~ Normal(0, 1)\n",
        "likelihood y ~ Normal(a[g] + b * x, s)",
        f"likelihood y[i] ~ Normal(a[g[i]] + b * x[i], s) {_EACH}",
        f"let fit[i] = a[g[i]] + b * x[i] {_EACH}\nlikelihood y ~ Normal(fit, s)",
        "loglik -((y - a[g] - b * x) / s)^2 / 2 - log(s)",
    ),
}


def run(settings: Settings) -> None:
    start_table(
        f"Spellings, on {_ROWS:,} rows", "Model", "Spelling", "µs a gradient", "Ratio to the quickest"
    )
    pin(1)
    random = np.random.default_rng(0)
    data = {
        "X": random.normal(size=(_ROWS, 4)),
        "x": random.normal(size=_ROWS),
        "y": random.normal(size=_ROWS),
        "g": random.integers(1, _GROUPS + 1, _ROWS),
        "hit": random.integers(2, size=_ROWS),
    }
    close, equal = {}, {}
    for name in settings.chosen(NAMES):
        declarations, *spellings = NAMES[name]
        models = [mcmcdsl.compile(declarations + spelling, data) for spelling in spellings]
        times = [gradient_seconds(model) for model in models]
        for spelling, seconds in zip(spellings, times, strict=True):
            row(name, "`" + spelling.replace("\n", "`, `") + "`", 1e6 * seconds, seconds / min(times))
        point = random.normal(0, 0.3, models[0].target.dim)
        gradients = [model.target.value_and_gradient(point).gradient for model in models]
        close[name], equal[name] = max(times) <= 2 * min(times), np.allclose(gradients, gradients[0])
    verdict("Target, all spellings within 2x", close)
    verdict("All spellings give the same gradient", equal)

"""The posterior predictive check: the data, among data sets drawn from the fitted model."""

from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from mcmcdsl.report.plots import canvas
from mcmcdsl.report.plots.canvas import BLUE, INK, PALE, RED
from mcmcdsl.report.subject import Comparison
from mcmcdsl.target import Floats

_CURVES = 50
_MOST_INTERVALS = 200


def predictive(comparisons: Sequence[Comparison]) -> Figure:
    figure, panels = canvas.grid(2 * len(comparisons), columns=2, height=2.3)
    for comparison, left, right in zip(comparisons, panels[::2], panels[1::2], strict=True):
        name, observed, replicated = comparison.name, completed(comparison), comparison.replicated
        if comparison.censoring is not None and (count := np.count_nonzero(comparison.censoring)):
            name += f" ({count:,} censored, filled in)"
        known = np.isfinite(observed) & np.isfinite(replicated).all(axis=0)
        canvas.entitle(left, name)
        if not known.any():
            canvas.say(left, "no finite values to compare")
            right.set_axis_off()
            continue
        observed, replicated = observed[known], replicated[:, known]
        few = canvas.is_whole(replicated) and canvas.is_whole(observed) and np.ptp(observed) <= 30
        (_counts if few else _distributions)(left, observed, replicated)
        if len(np.unique(replicated[:_CURVES])) <= 2:
            _calibration(right, observed, replicated)
        else:
            _intervals(right, observed, replicated)
    canvas.legend(figure, {"observed": INK, "replicated": PALE, "outside its 90% interval": RED})
    return figure


def completed(comparison: Comparison) -> Floats:
    """The data with a replica from its tail for each censored value, as the replicas are not censored.

    A value whose tail has no replica stays at its bound, which then lies outside its interval.
    """
    _, observed, replicated, sides = comparison
    if sides is None:
        return observed
    beyond = np.where(sides > 0, replicated > observed, (sides < 0) & (replicated <= observed))
    chosen = (beyond * (1 + np.random.default_rng(0).random(beyond.shape))).argmax(axis=0)
    return np.where(beyond.any(axis=0), replicated[chosen, np.arange(len(observed))], observed)


def _distributions(axes: Axes, observed: Floats, replicated: Floats) -> None:
    shown = canvas.spaced(len(observed), 300)
    shares = (np.arange(1, len(observed) + 1) / len(observed))[shown]
    curves = np.sort(replicated[canvas.spaced(len(replicated), _CURVES)])[:, shown]
    axes.step(curves.T, shares, where="post", color=PALE, linewidth=0.7, rasterized=True)
    axes.step(np.sort(observed)[shown], shares, where="post", color=INK, linewidth=1.5)
    low, high = canvas.bulk_range(curves)
    axes.set(xlim=(min(low, observed.min()), max(high, observed.max())), ylim=(0, 1.02))
    axes.set(xlabel="value", ylabel="share at or below")


def _counts(axes: Axes, observed: Floats, replicated: Floats) -> None:
    edges = canvas.bin_edges(np.concatenate([observed, np.round(np.quantile(replicated, [0.005, 0.995]))]))
    counts = np.array([np.histogram(each, edges)[0] for each in replicated])
    _against_intervals(axes, (edges[:-1] + edges[1:]) / 2, np.histogram(observed, edges)[0], counts)
    axes.set(xlabel="value", ylabel="count", ylim=(0, None), xlim=(edges[0], edges[-1]))
    canvas.whole_ticks(axes.xaxis, axes.yaxis)


def _intervals(axes: Axes, observed: Floats, replicated: Floats) -> None:
    low, median, high = _quantiles(replicated)
    canvas.entitle(axes, f"{np.mean((low <= observed) & (observed <= high)):.0%} inside their 90% intervals")
    shown = canvas.spaced(len(observed), _MOST_INTERVALS)
    order = np.argsort(median)[shown]
    _against_intervals(axes, np.arange(1.0, len(observed) + 1)[shown], observed[order], replicated[:, order])
    axes.set_xlabel("observations, in order of prediction" + f" (one in {shown.step:,})" * (shown.step > 1))
    canvas.whole_ticks(axes.xaxis)


def _calibration(axes: Axes, observed: Floats, replicated: Floats) -> None:
    """A yes or no is nearly always inside its interval, so like predictions are pooled."""
    # Replicas that chose the groups would agree with them too well.
    choosers, others = replicated[::2], replicated[len(replicated) > 1 :: 2]
    groups = np.array_split(np.argsort(choosers.mean(axis=0)), int(np.clip(len(observed) // 20, 1, 12)))
    at, seen, drawn = (
        np.stack([each[..., group].mean(axis=-1) for group in groups], axis=-1)
        for each in (others.mean(axis=0), observed, others)
    )
    canvas.entitle(axes, "Calibration")
    _against_intervals(axes, at, seen, drawn)
    axes.set(xlabel="predicted mean, in groups of like predictions", ylabel="mean")


def _against_intervals(axes: Axes, at: Floats, observed: Floats, replicated: Floats) -> None:
    low, median, high = _quantiles(replicated)
    width = float(np.clip(200 / len(at), 1.2, 9))
    axes.vlines(at, low, high, color=PALE, linewidth=width)
    axes.plot(at, median, "_", color=BLUE, markersize=width, markeredgewidth=0.8)
    inside = (low <= observed) & (observed <= high)
    for which, colour in ((inside, INK), (~inside, RED)):
        axes.plot(at[which], observed[which], "o", color=colour, markersize=1.8 + width / 4, clip_on=False)


def _quantiles(replicated: Floats) -> Floats:
    """At Weibull's positions, which hold a further replica 90% of the time, however few there are."""
    return np.asarray(np.quantile(replicated, [0.05, 0.5, 0.95], axis=0, method="weibull"))

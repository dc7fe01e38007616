"""What the draws say: marginals and pairs."""

from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from mcmcdsl.report.elements import Element
from mcmcdsl.report.plots import canvas
from mcmcdsl.report.plots.canvas import BLUE, INK, PALE, RED
from mcmcdsl.target import Floats

_MOST_POINTS = 4000


def marginal(axes: Axes, element: Element) -> None:
    """A histogram, over the median and the central 90% interval."""
    values, period = element.finite, element.variable.period
    whole = not period and canvas.is_whole(values)
    edges = np.linspace(*period, 41) if period else canvas.bin_edges(values)
    heights = canvas.densities(values, edges)
    if whole:
        axes.bar(
            (edges[:-1] + edges[1:]) / 2, heights, 0.8 * np.diff(edges), color=PALE, edgecolor=BLUE, lw=0.6
        )
        canvas.whole_ticks(axes.xaxis)
        axes.set_ylabel("probability")
        return
    axes.stairs(heights, edges, fill=True, facecolor=PALE, edgecolor=BLUE, linewidth=0.9)
    low, median, high = (element.statistics[name] for name in ("q5", "q50", "q95"))
    ends = [low, period[1], np.nan, period[0], high] if period and low > high else [low, high]
    level = -0.06 * heights.max()
    axes.plot(ends, [level] * len(ends), color=INK, linewidth=1.6)
    axes.plot(median, level, "o", color=INK, markersize=4)
    axes.set_ylim(bottom=2 * level)
    if (outside := np.mean((values < edges[0]) | (values > edges[-1]))) > 0.001:
        axes.set_xlabel(f"{100 * outside:.2g}% lie beyond the axis", color=canvas.GREY, size=7.5)
    canvas.without_y_axis(axes)


def pairs(elements: Sequence[Element]) -> Figure:
    """The lower triangle of scatter plots. Divergent draws are thinned only if they are thousands."""
    count, run = len(elements) - 1, elements[0].run
    side, left, below = min(4.0, (canvas.WIDTH - 1.0) / count), 0.9, 0.85
    left += (canvas.WIDTH - 1.0 - side * count) / 2
    height = side * count + below + 0.1
    figure = canvas.Sheet((canvas.WIDTH, height))
    points = [_dithered(element) for element in elements]
    shown = canvas.spaced(len(points[0]), _MOST_POINTS)
    divergent = np.flatnonzero(run.stats.get("diverging", ()))
    divergent = divergent[canvas.spaced(len(divergent), _MOST_POINTS)]
    for row, column in np.argwhere(np.tri(count)).tolist():
        x, y, inner = left + column * side, below + (count - 1 - row) * side, side - 0.14
        axes = canvas.styled(
            figure.add_axes((x / canvas.WIDTH, y / height, inner / canvas.WIDTH, inner / height))
        )
        across, up = points[column], points[row + 1]
        axes.plot(
            across[shown], up[shown], "o", color=BLUE, alpha=0.22, ms=1.4 + side / 3, mew=0, rasterized=True
        )
        axes.plot(across[divergent], up[divergent], "o", color=RED, ms=3.5, mew=0, rasterized=True)
        edges = ((axes.xaxis, column, row == count - 1), (axes.yaxis, row + 1, column == 0))
        for axis, k, outermost in edges:
            if outermost:
                axis.set_label_text(canvas.literal(elements[k].name, int(13 * side)), weight="bold")
            else:
                axis.set_ticks([])
    if len(divergent):
        canvas.legend(figure, {"draws": BLUE, "divergent": RED})
    return figure


def _dithered(element: Element) -> Floats:
    """Whole numbers are spread out, so that their counts show."""
    values = element.draws.ravel()
    if not (element.finite.size and canvas.is_whole(element.finite) and np.ptp(element.finite)):
        return values
    random = np.random.default_rng(element.variable.offset + element.position)
    return values + random.uniform(-0.3, 0.3, values.size)

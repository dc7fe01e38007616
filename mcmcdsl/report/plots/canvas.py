"""The look that all figures share."""

import io
import math
from collections.abc import Callable, Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import MaxNLocator

from mcmcdsl.report.elements import Element
from mcmcdsl.report.text import printable
from mcmcdsl.target import Floats

WIDTH = 10.0  # inches
INK, GREY, BLUE, PALE, RED = "#1f2933", "#7b8794", "#2b6cb0", "#bcd4ec", "#d1342f"
# After Okabe and Ito, for readers who are colour-blind. Chains beyond these get no line of their own.
CHAIN_COLOURS = ("#0072b2", "#e69f00", "#009e73", "#cc79a7", "#56b4e9", "#d55e00", "#999999", "#000000")

_MOST_BARS = 60


class Sheet(Figure):
    """A figure that a notebook shows even if pyplot was never loaded."""

    def _repr_png_(self) -> bytes:
        file = io.BytesIO()
        self.savefig(file, format="png")
        return file.getvalue()


def literal(text: str, most: int = 36) -> str:
    """Users' text, short enough for a title, and never read as mathematics."""
    text = printable(text).replace("\n", " ")
    if len(text) > most:
        text = f"{text[: most // 2]}…{text[1 - most // 2 :]}"
    return text.replace("$", r"\$")


def grid(
    count: int, columns: int = 3, height: float = 1.45, left: float = 0.7, right: float = 0.2
) -> tuple[Figure, list[Axes]]:
    """Margins are fixed, in inches, since measuring the text would take longer than drawing it."""
    rows, width, above, below = math.ceil(count / columns), WIDTH / columns, 0.3, 0.45
    total = rows * (above + height + below) + 0.25
    figure = Sheet((WIDTH, total))
    panels = []
    for k in range(count):
        x, y = k % columns * width + left, total - (k // columns + 1) * (above + height + below) + below
        box = (x / WIDTH, y / total, (width - left - right) / WIDTH, height / total)
        panels.append(styled(figure.add_axes(box)))
    return figure, panels


def styled(axes: Axes) -> Axes:
    axes.spines[["top", "right"]].set_visible(False)
    axes.spines[["left", "bottom"]].set(color=GREY, linewidth=0.6)
    axes.tick_params(labelsize=8, color=GREY, labelcolor=INK, length=2.5, width=0.6)
    axes.ticklabel_format(scilimits=(-3, 5))
    for axis in (axes.xaxis, axes.yaxis):
        axis.set_major_locator(MaxNLocator(5, steps=[1, 2, 5, 10]))
        axis.label.set(size=8.5, color=INK)
        axis.offsetText.set(size=7)
    return axes


def entitle(axes: Axes, text: str) -> None:
    axes.set_title(literal(text), size=9.5, color=INK, weight="bold", y=1.0)


def without_y_axis(axes: Axes) -> None:
    axes.set_yticks([])
    axes.spines["left"].set_visible(False)


def whole_ticks(*axes: Axis) -> None:
    for axis in axes:
        axis.set_major_locator(MaxNLocator(5, integer=True, steps=[1, 2, 5, 10], min_n_ticks=1))


def legend(figure: Figure, entries: dict[str, str]) -> None:
    """Of labels and their colours, below the panels."""
    lines = [Line2D([], [], color=colour, linewidth=3) for colour in entries.values()]
    figure.legend(
        lines, entries, loc="lower center", ncols=len(lines), frameon=False, fontsize=8.5, borderaxespad=0
    )


def panels(
    elements: Sequence[Element], draw: Callable[[Axes, Element], None], by_chain: bool = True
) -> Figure:
    """One for each element. Where there is nothing to draw, the panel says why."""
    figure, all_axes = grid(len(elements), 2, 2.0) if len(elements) in (1, 2, 4) else grid(len(elements))
    for axes, element in zip(all_axes, elements, strict=True):
        lost = element.draws.size - element.finite.size
        entitle(axes, element.name)
        if not element.finite.size:
            say(axes, "no finite draws")
        elif not lost and element.finite.min() == element.finite.max():
            say(axes, f"constant at {element.finite[0]:.10g}")
        else:
            draw(axes, element)
            if lost and axes.axison:
                axes.set_xlabel(f"{lost:,} draws are not finite", color=RED)
    chains = elements[0].run.shape[0]
    if by_chain and chains > 1:
        legend(figure, {f"chain {k + 1}": colour for k, colour in enumerate(CHAIN_COLOURS[:chains])})
    return figure


def say(axes: Axes, words: str) -> None:
    axes.set_axis_off()
    axes.text(0.5, 0.5, words, transform=axes.transAxes, ha="center", va="center", color=GREY, size=9)


def spaced(length: int, most: int) -> slice:
    """At most so many of a sequence, evenly spaced."""
    return slice(None, None, max(1, math.ceil(length / most)))


def is_whole(values: Floats) -> bool:
    return bool((values == np.round(values)).all() and np.abs(values).max() < 2**50)


def bulk_range(values: Floats) -> tuple[float, float]:
    """The range of finite values, short of any far tail that would squeeze the rest into a line."""
    least, low, high, most = np.quantile(values, [0, 0.025, 0.975, 1]).tolist()
    if low < high:
        least, most = max(least, low - (high - low)), min(most, high + (high - low))
    margin = max(abs(least) * 1e-12, 0.5 * (least == most))
    return least - margin, most + margin


def bin_edges(values: Floats, bins: int = 40) -> Floats:
    """Of finite values. Every bin of whole numbers holds equally many of them."""
    if not is_whole(values):
        return np.linspace(*bulk_range(values), bins + 1)
    low, high = (values.min(), values.max()) if np.ptp(values) < _MOST_BARS else np.round(bulk_range(values))
    step = math.ceil((high - low + 1) / _MOST_BARS)
    return np.arange(low - 0.5, high + step, step)


def densities(values: Floats, edges: Floats) -> Floats:
    """Values beyond the edges count in the total."""
    return np.asarray(np.histogram(values, edges)[0] / np.diff(edges) / max(1, values.size))

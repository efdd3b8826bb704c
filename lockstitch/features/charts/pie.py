"""Draws pies. The names stand in a list beside the ring, where long ones cannot collide."""

import math

from matplotlib.axes import Axes
from matplotlib.patches import Circle, Wedge

from lockstitch.features.charts import style
from lockstitch.features.charts.chart import Chart
from lockstitch.features.charts.lettering import fitted, text_width
from lockstitch.features.charts.numbers import value_text
from lockstitch.features.charts.plots import PLOT_HEIGHT, Plot

_MAX_SLICES = 8
_SMALL_SHARE = 0.02
# The axes are measured in inches.
_WIDTH = style.WIDTH - 2 * style.MARGIN
_RADIUS = 1.6
_RING = 0.72
_LIST_LEFT = 3.55
_SHARE_WIDTH = 0.78
_ROW = 0.49


def plot_pie(axes: Axes, chart: Chart) -> Plot:
    slices = _slices(chart)
    total = sum(value for _, value, _ in slices)
    axes.set(xlim=(0, _WIDTH), ylim=(-PLOT_HEIGHT / 2, PLOT_HEIGHT / 2), aspect="equal")
    axes.set_axis_off()
    in_percent = math.isclose(total, 100)  # Then each value would only repeat its share.
    values_width = max(text_width(value_text(value), style.TEXT_SIZE) for _, value, _ in slices) + 0.15
    name_width = _WIDTH - _LIST_LEFT - 0.18 - _SHARE_WIDTH - (0 if in_percent else values_width)
    angle = 90.0
    for at, (label, value, colour) in enumerate(slices):
        share = value / total
        start, angle = angle, angle - 360 * share
        edge = "white" if 0.005 < share < 1 else "none"
        if share:
            axes.add_patch(
                Wedge((_RADIUS, 0), _RADIUS, angle, start, width=_RING, fc=colour, ec=edge, lw=1.5)
            )
        if share >= 0.06:
            middle, reach = math.radians((start + angle) / 2), _RADIUS - _RING / 2
            ink = style.INK if colour in style.LIGHT else "white"
            x, y = _RADIUS + reach * math.cos(middle), reach * math.sin(middle)
            axes.text(x, y, _percent(share), color=ink, ha="center", va="center", weight="bold", size=10)

        y = ((len(slices) - 1) / 2 - at) * _ROW
        if at:
            axes.hlines(y + _ROW / 2, _LIST_LEFT - 0.08, _WIDTH, color=style.GRID, linewidth=0.8)
        name = fitted(label, name_width, style.TEXT_SIZE, 2)
        axes.add_patch(Circle((_LIST_LEFT, y), 0.08, color=colour))
        axes.text(_LIST_LEFT + 0.18, y, name, va="center", linespacing=1.05)
        axes.text(_WIDTH, y, _percent(share), ha="right", va="center", weight="bold")
        if not in_percent:
            axes.text(_WIDTH - _SHARE_WIDTH, y, value_text(value), ha="right", va="center", color=style.MUTED)
    return Plot(PLOT_HEIGHT)


def _slices(chart: Chart) -> list[tuple[str, float, str]]:
    """The slices, largest first, with the small ones gathered at the end."""
    pairs = zip(chart.labels, chart.series[0].values, strict=True)
    ranked = sorted(
        ((label, value) for label, value in pairs if value is not None), key=lambda pair: -pair[1]
    )
    kept = len(ranked)
    if kept > _MAX_SLICES:
        total = sum(value for _, value in ranked)
        kept = max(3, sum(value >= total * _SMALL_SHARE for _, value in ranked[: _MAX_SLICES - 1]))
    slices = [(label, value, style.COLOURS[at]) for at, (label, value) in enumerate(ranked[:kept])]
    if rest := ranked[kept:]:
        slices.append((f"{len(rest)} others", sum(value for _, value in rest), style.REST))
    return slices


def _percent(share: float) -> str:
    if 0 < share < 0.001:
        return "<0.1%"
    return f"{share:.1%}".replace(".0%", "%")

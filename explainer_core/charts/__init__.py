"""Building blocks for charts. Users' names go in values and titles, never in field names."""

from explainer_core.charts.curves import curve_chart, curve_panels
from explainer_core.charts.heatmap import heatmap
from explainer_core.charts.panel import Chart, Panel, arrange, as_panels
from explainer_core.charts.ranking import ranking
from explainer_core.charts.style import (
    ACCENT,
    MUTED,
    PALETTE,
    PRIMARY,
    colour_by,
    heading,
    plot,
    tooltips,
)
from explainer_core.charts.text import clean

__all__ = [
    "ACCENT",
    "MUTED",
    "PALETTE",
    "PRIMARY",
    "Chart",
    "Panel",
    "arrange",
    "as_panels",
    "clean",
    "colour_by",
    "curve_chart",
    "curve_panels",
    "heading",
    "heatmap",
    "plot",
    "ranking",
    "tooltips",
]

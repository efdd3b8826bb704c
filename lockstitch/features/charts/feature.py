"""Shows data in a reply, as a chart or a table."""

from lockstitch.feature import Feature
from lockstitch.features.charts.tools import DRAW_CHART, SHOW_TABLE

FEATURE = Feature(name="charts", tools=[DRAW_CHART, SHOW_TABLE])

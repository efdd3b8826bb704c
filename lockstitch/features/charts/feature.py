"""Shows data in a reply, as a chart or a table."""

from lockstitch.feature import Feature
from lockstitch.features.charts.table_tool import SHOW_TABLE
from lockstitch.features.charts.tools import DRAW_CHART

FEATURE = Feature(name="charts", tools=[DRAW_CHART, SHOW_TABLE])

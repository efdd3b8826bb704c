"""The `draw_chart` tool."""

from lockstitch.agent.tools.definition import Tool, ToolContext, ToolResult, typed
from lockstitch.agent.tools.made_files import (
    Made,
    can_show_files,
    file_stem,
    made_by,
    show_widget,
    store_made,
)
from lockstitch.conversations.models import SurfaceName
from lockstitch.features.charts.drawing import Chart, draw

# A script could otherwise flood a thread.
_MOST_CHARTS = 10
_SHOWN = "The chart is shown with your reply, so do not link to it."
_KEY = "Some text could not be drawn, and stands in it as numbers. Put this key in your reply:"


async def _draw(context: ToolContext, chart: Chart) -> ToolResult:
    if not (file := await context.database.read(made_by, context.call_id)):
        drawing = await draw(chart)
        name = file_stem(chart.title) or "chart"
        # The web chat draws it with the browser's fonts.
        needs_key = drawing.undrawable and context.attempt.conversation.surface is SurfaceName.SLACK
        key = "\n".join([_KEY, *drawing.undrawable]) if needs_key else ""
        made = Made(f"{name}.png", "image/png", drawing.png, chart.title, key, chart.model_dump_json())
        file = await context.database.write(store_made, context, made)
    await show_widget(context, file, "chart")
    return ToolResult(f"{_SHOWN} {file.remark}".strip(), is_outside_content=False)


DRAW_CHART = Tool(
    name="draw_chart",
    description="Post a chart as an image. Each series has one value for each label.",
    arguments=typed(Chart),
    run=_draw,
    title=lambda _: "Drawing a chart",
    is_idempotent=True,
    is_own=True,
    stays_inside=True,
    most_per_answer=lambda _: _MOST_CHARTS,
    is_offered=can_show_files,
)

"""Draws our own messages. Titles and reasons may be a model's words, so they go where nothing is parsed."""

from typing import Any

from lockstitch.delivery.models import Post
from lockstitch.runs.models import Run, RunState
from lockstitch.runs.queries import status_line
from lockstitch.surfaces.slack.formatting.blocks import CANCEL_ACTION, Block, paragraph, plain, section
from lockstitch.surfaces.slack.formatting.markdown import notification_text


def line_fields(text: str, *more: Block) -> dict[str, Any]:
    return {"text": notification_text(text), "blocks": [paragraph("rich_text_section", text), *more]}


def note_fields(post: Post) -> dict[str, Any]:
    below = [section(f"In <#{post.about_channel}>")] if post.about_channel else []
    if post.button and "url" in post.button:
        below.append(section("<{url}|{label}>".format_map(post.button)))
    elif post.button:
        below.append(_button(**post.button))
    return line_fields(post.text, *below)


def run_card_fields(run: Run, console_url: str) -> dict[str, Any]:
    below = [section(f"<{console_url}/runs/{run.id}|Open its page>")]
    if run.state is not RunState.ENDED:
        below.append(_button(CANCEL_ACTION, str(run.id), "Cancel"))
    return line_fields(f"Background task: {run.title}\n{status_line(run)}", *below)


def _button(action_id: str, value: str, label: str) -> Block:
    button = {"type": "button", "action_id": action_id, "value": value, "text": plain(label)}
    return {"type": "actions", "elements": [button]}

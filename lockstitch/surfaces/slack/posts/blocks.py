"""Draws our own messages. Titles and reasons may be a model's words, so they go where nothing is parsed."""

from typing import Any

from lockstitch.conversations.runs.records import status_line
from lockstitch.db.run_tables import Post, Run, RunState
from lockstitch.surfaces.slack.blocks import CANCEL_ACTION, Block, paragraph, plain, section
from lockstitch.surfaces.slack.markdown import notification_text


def line_fields(text: str, *more: Block) -> dict[str, Any]:
    return {"text": notification_text(text), "blocks": [paragraph("rich_text_section", text), *more]}


def note_fields(post: Post) -> dict[str, Any]:
    return line_fields(post.text, *([section(f"In <#{post.about_channel}>")] if post.about_channel else []))


def run_card_fields(run: Run, console_url: str) -> dict[str, Any]:
    below = [section(f"<{console_url}/runs/{run.id}|Open its page>")]
    if run.state is not RunState.ENDED:
        cancel = {"type": "button", "action_id": CANCEL_ACTION, "value": str(run.id), "text": plain("Cancel")}
        below.append({"type": "actions", "elements": [cancel]})
    return line_fields(f"Background task: {run.title}\n{status_line(run)}", *below)

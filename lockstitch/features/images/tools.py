"""The `generate_image` tool. An image is stored with its cost, so that a call made again only posts it."""

import asyncio

from pydantic import BaseModel, Field
from sqlalchemy.orm import Session

from lockstitch.agent.runtime import Runtime
from lockstitch.agent.tools.definition import Tool, ToolContext, ToolResult, typed
from lockstitch.agent.tools.helper_calls import pay, pay_for_lost_run, room_for
from lockstitch.agent.tools.made_files import MadeFile, can_show_files, made_by, show_file, store_made
from lockstitch.billing.caps import store_usage
from lockstitch.conversations.answer_models import Usage
from lockstitch.conversations.attempts import StepAttempt
from lockstitch.conversations.reply import NANO, round_dollars
from lockstitch.errors import LockstitchError
from lockstitch.features.images.image_model import ImageCall, choose, open_image_model
from lockstitch.features.images.settings import ImageSettings
from lockstitch.storage.models import File
from lockstitch.text import one_line, storable


class GenerateImage(BaseModel):
    prompt: str = Field(pattern=r"\S", max_length=4_000)


def _can_make_images(runtime: Runtime, attempt: StepAttempt) -> bool:
    return bool(
        attempt.settings.of(ImageSettings).answer_images
        and can_show_files(attempt)
        and choose(runtime.models, attempt.workspace)
    )


async def _generate(context: ToolContext, arguments: GenerateImage) -> ToolResult:
    file = await context.database.read(made_by, context.call_id) or await _make(context, arguments.prompt)
    await show_file(context, file)
    return ToolResult("The image has been posted in the conversation.", is_outside_content=False)


async def _make(context: ToolContext, prompt: str) -> File:
    attempt = context.attempt
    model = await open_image_model(context.runtime.models, attempt.workspace)
    reserve, room = attempt.settings.of(ImageSettings).image_reserve_usd, await room_for(context)
    # Even with no reserve, a budget or a cap that is used up pays for nothing more.
    if not room.has_left(max(round(reserve * NANO), 1)):
        why = room.funds.shortfall or "This answer has too little of its budget left."
        raise LockstitchError(f"No image was made: each needs {round_dollars(reserve)} to be left. {why}")
    call = ImageCall(model, prompt)
    await pay_for_lost_run(context, room, [call.estimated_usage()])
    try:
        image = await call.run()
    except BaseException:
        await pay(context, call.usage)
        raise
    # After a Slack search the prompt may quote what was found, which is not kept.
    caption = "" if attempt.answer.sealed_at_step else one_line(storable(prompt), 200)
    made = MadeFile(f"image.{image.format}", image.media_type, image.data, caption)
    return await asyncio.shield(context.database.write(_store, context, made, call.usage))


def _store(tx: Session, context: ToolContext, made: MadeFile, usage: list[Usage]) -> File:
    file = store_made(tx, context, made)
    store_usage(tx, context.attempt, usage)
    return file


GENERATE_IMAGE = Tool(
    name="generate_image",
    description="Generate a picture and post it.",
    arguments=typed(GenerateImage),
    run=_generate,
    title=lambda _: "Making an image",
    is_own=True,
    is_idempotent=True,
    stays_inside=True,
    spends=True,
    is_set_up=_can_make_images,
    most_per_answer=lambda settings: settings.of(ImageSettings).answer_images,
)
